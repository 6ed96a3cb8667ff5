import { mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tempDir } from "./files.js";
import { startModelServer } from "./model-server.js";

/** A clean environment: a throwaway HOME, no key, and no program but the system's and Node. */
export function cleanEnv(more: Record<string, string> = {}) {
  const home = tempDir();
  mkdirSync(join(home, "tmp"));
  const PATH = `${dirname(process.execPath)}:/usr/bin:/bin`;
  // Without it, a bucket that has no keys would ask this machine's metadata service for some.
  return { HOME: home, TMPDIR: join(home, "tmp"), PATH, AWS_EC2_METADATA_DISABLED: "true", ...more };
}

/** A project of `files`, with a model server that `handler` drives. `options` start a run in it. */
export async function project(handler: Parameters<typeof startModelServer>[0], files: Record<string, string> = {}) {
  const server = await startModelServer(handler);
  const cwd = tempDir(files);
  const env = cleanEnv({ COVEY_BASE_URL: server.url });
  return {
    server,
    cwd,
    env,
    options: { cwd, env, model: "compat/test" },
    /** The requests of one op, in order. */
    requestsOf: (op: string) => server.requests.filter((request) => request.op === op),
  };
}

/** A plan with one generalist for each op, unless the op names its agent. */
export function planOf(ops: Record<string, any>, more: Record<string, any> = {}) {
  const operations = Object.entries(ops).map(([id, op]) => ({ id, agent_id: id, instruction: `Do ${id}.`, ...op }));
  const agents = [...new Set(operations.map((op) => op.agent_id))].map((id) => ({ id, role: "generalist" }));
  return { agents, operations, ...more };
}

export const call = (name: string, args: object | string) => ({ calls: [{ name, args }] });
export const write = (name: string, content: string) => call("write_artifact", { name, content });
export const verdict = (approved: boolean) =>
  call("submit_verdict", {
    approved,
    should_continue: !approved,
    reason: "So.",
    next_steps: approved ? [] : ["More."],
  });
export const statuses = (result: any) => Object.fromEntries(result.ops.map((op: any) => [op.id, op.status]));
export const artifact = (result: any, path: string) => readFileSync(join(result.artifact_root, path), "utf8");
