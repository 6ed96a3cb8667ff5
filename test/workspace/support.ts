import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { openWorktrees } from "../../src/workspace/worktrees/open.js";
import { tempDir, writeFiles } from "../support/files.js";

export const read = (...path: string[]) => readFileSync(join(...path), "utf8");

/** A repository with `files` committed (none: no commit), no identity set, and a run in its folder `sub`. */
export function repository(files = {}, sub = "") {
  const top = join(tempDir(), "my répo");
  mkdirSync(top);
  const env = { PATH: process.env.PATH, HOME: tempDir(), GIT_CONFIG_NOSYSTEM: "1" };
  const sh = (script: string, cwd = top) =>
    execFileSync(
      "/bin/sh",
      ["-ec", `git() { command git -c user.name=t -c user.email=t@example.com "$@"; }\n${script}`],
      {
        cwd,
        env,
        encoding: "utf8",
        stdio: "pipe",
      },
    ).trimEnd();
  writeFiles(top, files);
  sh("git init -qb main");
  if (Object.keys(files).length > 0) sh("git add -A; git commit -qm first");
  return { top, sh, ...runIn(join(top, sub), env) };
}

export function runIn(projectDir: string, env) {
  const run = { projectDir, runDir: join(projectDir, ".covey/runs/r1"), runId: "r1", env };
  writeFiles(projectDir, { ".covey/runs/.gitignore": "*\n", ".covey/runs/r1/journal.jsonl": "" });
  const open = async () => (await openWorktrees(run))!;
  /** A whole op, by an agent of the same name. `change` is files to write, or a function of the folder. */
  const work = async (id: string, change, bases: string[] = []) => {
    const [trees, op] = [await open(), { agentId: id, opId: id }];
    const { dir } = await trees.enter({ ...op, bases });
    if (typeof change === "function") change(dir);
    else writeFiles(dir, change);
    return trees.commit(op);
  };
  return { run, open, work };
}
