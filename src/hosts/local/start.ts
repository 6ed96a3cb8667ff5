/** Starts a new run. Whatever can be refused is refused before the run exists. */
import { rmSync } from "node:fs";
import { roleNamed } from "../../agents/assign.js";
import { CoveyError } from "../../common/errors.js";
import { createState } from "../../engine/apply.js";
import { type EventOf, JOURNAL_VERSION, type Job } from "../../engine/events.js";
import type { Settings } from "../../engine/settings.js";
import { Journal } from "../../store/journal.js";
import type { Position } from "../../store/lines.js";
import { type Lock, lockRun } from "../../store/lock.js";
import { createRunFolder, type RunFolder } from "../../store/runs.js";
import type { StartOptions } from "../options.js";
import { type Run, watchable } from "../progress.js";
import { inheritedDepth, openProject, type Project, settingsFrom } from "../project.js";
import type { RunResult } from "../result.js";
import { checkWorktrees, review } from "../review.js";
import { inSession, type Session } from "../session.js";
import { drive } from "./driver.js";
import { Ledger } from "./ledger.js";

export interface Setting {
  project: Project;
  settings: Settings;
  /** The depth that the covey which started this one passed down, or 0. */
  depth: number;
  warn(message: string): void;
}

export interface Start {
  job: Job;
  /** The job reads the diff, so it is copied in unless the caller says otherwise. */
  diff?: boolean;
  /** Puts into the new run's folder what it starts with. */
  furnish?(folder: RunFolder): void;
}

/** `describe` says what to run, or throws a `CoveyError`. */
export function startRun(
  options: StartOptions,
  describe: (setting: Setting) => Job | Start | Promise<Job | Start>,
): Run {
  return watchable(async (progress) => {
    const project = await openProject(options);
    const settings = settingsFrom(project.config.settings, options, project.env);
    return inSession(project, settings, options, progress, async (session) => {
      for (const role of Object.keys(options.roleModels ?? {})) roleNamed(project.roles, role);
      const warn = (message: string) => progress.notice("warning", message);
      const described = await describe({ project, settings, depth: inheritedDepth(project.env), warn });
      const { job, furnish, diff }: Start = "job" in described ? described : { job: described };
      if (job.depth >= settings.maxDepth) {
        throw new CoveyError(
          `This run would be at depth ${job.depth}, and the max depth is ${settings.maxDepth}. ` +
            "Do the work here, or raise --max-depth on the outermost covey.",
        );
      }
      return start({ job, furnish }, settings, { ...options, diff: options.diff ?? diff }, session);
    });
  });
}

async function start(
  { job, furnish }: Start,
  settings: Settings,
  options: StartOptions,
  session: Session,
): Promise<RunResult> {
  const { project, crew, progress, signal } = session;
  const { plan } = job;
  const leave = plan && (await review({ plan, talk: job.command === "agent", settings }, session, signal));
  // The planner is not paid for a plan whose workers, on the run's model, could not start.
  if (!plan && settings.access !== "read") await checkWorktrees(settings, session);
  if (!plan) await crew.prepare([{ role: "orchestrator" }, { role: "generalist" }]);

  const folder = createRunFolder(project.dir);
  const created: EventOf<"run.created"> = {
    type: "run.created",
    version: JOURNAL_VERSION,
    at: Date.now(),
    id: folder.id,
    settings: { ...settings, model: crew.defaultSpec },
    job: {
      ...job,
      givenModel: typeof options.model === "object" ? settings.model : undefined,
      givenTools: options.tools && Object.keys(options.tools),
    },
  };
  const { lock, end } = await fill(folder, created, options, project, furnish);
  try {
    const ledger = new Ledger(createState(created), folder, end, progress);
    ledger.announce();
    if (leave) ledger.record({ type: "plan.accepted", ...leave });
    return await drive(ledger, lock, session);
  } finally {
    lock.release();
  }
}

/** Gives a new folder its context and its journal, or leaves nothing behind. */
async function fill(
  folder: RunFolder,
  created: EventOf<"run.created">,
  { contextPaths: paths = [], base, diff = base !== undefined }: StartOptions,
  { dir: projectDir, env }: Project,
  furnish: Start["furnish"],
): Promise<{ lock: Lock; end: Position }> {
  try {
    const lock = lockRun(folder);
    furnish?.(folder);
    if (paths.length > 0 || diff) {
      const { addContext } = await import("../../workspace/context.js");
      await addContext({ paths, diff, base, by: "user" }, { projectDir, artifactRoot: folder.artifacts, env });
    }
    return { lock, end: await Journal.create(folder.journal, created) };
  } catch (error) {
    rmSync(folder.dir, { recursive: true, force: true });
    throw error;
  }
}
