/** What one process needs to run a run, gathered from the caller's options. */
import type { Settings } from "../engine/settings.js";
import { Crew } from "./crew.js";
import type { RunOptions, User } from "./options.js";
import type { Progress } from "./progress.js";
import type { Project } from "./project.js";

export interface Session {
  project: Project;
  crew: Crew;
  progress: Progress;
  user: User;
  signal: AbortSignal;
}

/** Resolves to what `work` does, and frees the session's models afterwards. */
export async function inSession<T>(
  project: Project,
  settings: Settings,
  options: RunOptions,
  progress: Progress,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const { signal = new AbortController().signal } = options;
  const user = oneAtATime(options.user ?? {});
  for (const warning of project.warnings) progress.notice("warning", warning);
  const crew = new Crew({
    project,
    settings,
    progress,
    signal,
    model: typeof options.model === "object" ? options.model : undefined,
    downloads: {
      confirm: async (message) => options.download || ((await user.confirm?.(message, signal)) ?? false),
      progress: (update) => progress.emit({ type: "download", ...update }),
    },
  });
  try {
    return await work({ project, crew, progress, user, signal });
  } finally {
    await crew.close();
  }
}

function oneAtATime(user: User): User {
  let last: Promise<unknown> = Promise.resolve();
  const inTurn = <Subject, Reply>(prompt: (subject: Subject, signal: AbortSignal) => Promise<Reply>, moot: Reply) => {
    return (subject: Subject, signal: AbortSignal) => {
      const reply = last.then(() => (signal.aborted ? moot : prompt.call(user, subject, signal)));
      last = Promise.allSettled([reply]);
      return reply;
    };
  };
  return { ask: user.ask && inTurn(user.ask, undefined), confirm: user.confirm && inTurn(user.confirm, false) };
}
