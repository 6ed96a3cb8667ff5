import { randomUUID } from "node:crypto";
import { inject } from "vitest";
import type { useCli } from "../../support/cli.js";
import { tempDir } from "../../support/files.js";
import { cleanEnv, project } from "../../support/project.js";

interface More {
  files?: Record<string, string>;
  /** For the client and the workers alike. */
  env?: Record<string, string>;
  /** Another server than the suite's. */
  temporal?: string;
}

/** A project with a model server, and a task queue of its own. Only workers know where the model server is. */
export async function cluster(
  covey: ReturnType<typeof useCli>,
  handler: Parameters<typeof project>[0],
  more: More = {},
) {
  const { server, cwd, requestsOf } = await project(handler, more.files);
  const temporal: string = more.temporal ?? inject("temporal");
  const common = { TEMPORAL_TASK_QUEUE: `test-${randomUUID()}`, ...more.env };
  const env = cleanEnv(common);

  /** Starts a worker process with a home and a folder of its own, and resolves once it polls. */
  async function addWorker(args: string[] = [], ownEnv: Record<string, string> = {}) {
    const place = { cwd: tempDir(), env: cleanEnv({ ...common, COVEY_BASE_URL: server.url, ...ownEnv }) };
    const ended = covey(["worker", "--temporal", temporal, ...args], place);
    let said = "";
    const name = await new Promise<string>((resolve, reject) => {
      ended.child.stderr.on("data", (text) => {
        said += text;
        const ready = /Worker (\S+) is ready/.exec(said);
        if (ready) resolve(ready[1]);
      });
      ended.then(({ stderr }) => reject(new Error(stderr)));
    });
    return { ...place, name, child: ended.child, ended, said: () => said };
  }

  return {
    server,
    requestsOf,
    cwd,
    env,
    temporal,
    addWorker,
    /** Starts a run through the library. */
    options: { cwd, env, model: "compat/test", temporal },
    /** Runs the CLI in the project. */
    client: (...args: string[]) => covey(args, { cwd, env }),
  };
}
