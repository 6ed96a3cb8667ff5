/** The project may be a folder of its repository, with the sandbox's mounts between the two. */
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runPlan } from "../../src/index.js";
import { writeFiles } from "../support/files.js";
import { call, planOf, project } from "../support/project.js";

test.each([
  ["under the cache folder, as on a Temporal worker", {}],
  ["of an attempt", { attempts: 2, check: "true" }],
])("commands see git and the rest of a worktree %s", async (_, op) => {
  const look = call("shell", { command: "git rev-parse --show-prefix; cat ../lib.txt" });
  const files = { "app/a.txt": "a\n", "lib.txt": "library\n" };
  const { options, cwd, env, server } = await project(({ turn }) => (turn ? "Seen." : look), files);
  execFileSync("git", ["init", "-q"], { cwd, env });
  writeFiles(env.HOME, { ".cache/other": "" });
  const XDG_STATE_HOME = join(env.HOME, ".cache/state");
  await runPlan(planOf({ a: op }), {
    ...options,
    cwd: join(cwd, "app"),
    env: { ...env, XDG_STATE_HOME },
    access: "full",
  });
  expect(server.requests.find(({ turn }) => turn === 1)?.last).toBe("app/\nlibrary\n[exit code 0]");
});
