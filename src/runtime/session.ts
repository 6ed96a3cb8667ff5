/** What one process needs to run a run, gathered from the caller's options. */

import { setMaxListeners } from "node:events";
import { resolve } from "node:path";
import pLimit from "p-limit";
import type { Warn } from "../common/codes.js";
import { rethrowAs } from "../common/errors.js";
import type { Config } from "../config/load.js";
import { parseSandbox, type SandboxSetting } from "../config/sandbox.js";
import type { Settings } from "../engine/settings.js";
import type { AgentTool } from "../tools/agent-tool.js";
import type { OutputSchema } from "../tools/output-schema.js";
import { userTools } from "../tools/user-tool.js";
import { asSpecs, givenModel, namesOfGiven } from "./given-model.js";
import { ModelPool } from "./model-pool.js";
import type { RunOptions, User } from "./options.js";
import type { Progress } from "./progress.js";
import type { Project } from "./project.js";

/** One call of the library that starts or resumes a run. */
export interface Call<Options extends RunOptions = RunOptions> {
  options: Options & Pick<Session, "output">;
  project: Project;
  progress: Progress;
}

export interface Session {
  project: Project;
  models: ModelPool;
  progress: Progress;
  user: User;
  /** Tools beyond covey's own, and the MCP servers that have more. */
  tools: AgentTool[];
  servers: Config["mcpServers"];
  sandbox?: SandboxSetting;
  /** The schema of an agent's result, as the caller gave it. */
  output?: OutputSchema;
  signal: AbortSignal;
  /** The project's repository has been found fit to give worktrees. */
  hasWorktrees?: boolean;
}

/** Resolves to what `work` does, and frees the session's models afterwards. */
export async function inSession<T>(settings: Settings, call: Call, work: (session: Session) => Promise<T>): Promise<T> {
  const session = await openSession(settings, call);
  try {
    return await work(session);
  } finally {
    await session.models.close();
  }
}

/** The caller closes its `models`. */
export async function openSession(settings: Settings, { options, project, progress }: Call): Promise<Session> {
  // A signal of its own, which any number may listen to.
  const signal = AbortSignal.any(options.signal ? [options.signal] : []);
  setMaxListeners(0, signal);
  const sandbox = options.sandbox === undefined ? project.config.sandbox : parseSandbox(options.sandbox);
  const user = oneAtATime(options.user ?? {});
  const tools = await userTools(options.tools, user.confirm);
  const servers = {
    ...project.config.mcpServers,
    ...(await serversIn(settings.mcpConfig, project.dir, progress.warn)),
  };
  const models = new ModelPool({
    project,
    settings,
    progress,
    signal,
    given: await Promise.all(Array.from(namesOfGiven(options), ([model, spec]) => givenModel(model, project, spec))),
    agentModels: asSpecs(options).agentModels,
    downloads: {
      confirm: async (message) => options.download || ((await user.confirm?.(message, signal)) ?? false),
      progress: (update) => progress.emit({ type: "download", ...update }),
    },
  });
  return { project, models, progress, user, signal, tools, servers, sandbox, output: options.output };
}

export async function serversIn(file: string | undefined, dir: string, warn: Warn) {
  if (file === undefined) return {};
  const { readMcpConfig } = await import("../config/mcp-file.js");
  return readMcpConfig(resolve(dir, file), warn).catch(rethrowAs("bad-config"));
}

/** Starts the session's MCP servers, if it has any, as processes of this run. */
export async function connectServers({ servers = {}, project, progress, signal }: Session, runId: string) {
  if (Object.keys(servers).length === 0) return undefined;
  const { openMcpTools } = await import("../tools/mcp/open.js");
  return openMcpTools({ servers, cwd: project.dir, env: project.env, runId, warn: progress.warn, signal });
}

export function oneAtATime(user: User): User {
  const limit = pLimit(1);
  const inTurn = <Subject, Reply>(prompt: (subject: Subject, signal: AbortSignal) => Promise<Reply>, moot: Reply) => {
    return (subject: Subject, signal: AbortSignal) =>
      limit(() => (signal.aborted ? moot : prompt.call(user, subject, signal)));
  };
  return {
    ask: user.ask && inTurn(user.ask, undefined),
    confirm: user.confirm && inTurn(user.confirm, false),
    preview: user.preview && inTurn(user.preview, { action: "quit" }),
  };
}
