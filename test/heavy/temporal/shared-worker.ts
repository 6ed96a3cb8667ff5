import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, inject } from "vitest";
import type { useCli } from "../../support/cli.js";
import { tempDir } from "../../support/files.js";
import { type Handler, type ModelServer, startModelServer } from "../../support/model-server.js";
import { cleanEnv } from "../../support/project.js";

/**
 * One worker and one model server for all the tests of a file. Call it at the file's top level, after `useCli`.
 * Returns the function that makes a test's project, as `project` does for a local run.
 */
export function useWorker(covey: ReturnType<typeof useCli>) {
  const queue = { TEMPORAL_TASK_QUEUE: `test-${randomUUID()}` };
  let server: ModelServer;
  let current: Handler;
  let stop = async () => {};

  beforeAll(async () => {
    server = await startModelServer((request) => current(request));
    const home = mkdtempSync(join(tmpdir(), "covey-worker-"));
    mkdirSync(join(home, "tmp"));
    const PATH = `${dirname(process.execPath)}:/usr/bin:/bin`;
    const env = { ...queue, HOME: home, TMPDIR: join(home, "tmp"), PATH, COVEY_BASE_URL: server.url };
    const args = [covey.main(), "worker", "--temporal", inject("temporal"), "--access", "full"];
    const worker = spawn(process.execPath, args, { cwd: home, env, stdio: ["ignore", "ignore", "pipe"] });
    const exited = once(worker, "exit");
    stop = async () => {
      worker.kill("SIGKILL");
      await Promise.all([exited, server.close()]);
      rmSync(home, { recursive: true, force: true, maxRetries: 3 });
    };
    let said = "";
    await new Promise<void>((resolve, reject) => {
      worker.stderr.on("data", (text) => {
        said += text;
        if (/Worker \S+ is ready/.test(said)) resolve();
      });
      exited.then(() => reject(new Error(said)));
    });
  });
  afterAll(() => stop());

  return async (handler: Handler, files: Record<string, string> = {}) => {
    current = handler;
    server.requests.length = 0;
    server.peak = 0;
    const [cwd, env, temporal] = [tempDir(files), cleanEnv(queue), inject("temporal") as string];
    return {
      server,
      cwd,
      env,
      temporal,
      options: { cwd, env, model: "compat/test", temporal },
      requestsOf: (op: string) => server.requests.filter((request) => request.op === op),
      client: (...args: string[]) => covey(args, { cwd, env }),
      /** Starts a run through the CLI. */
      start: (...args: string[]) => covey([...args, "--model", "compat/test", "--temporal", temporal], { cwd, env }),
    };
  };
}
