import { existsSync, readdirSync, readlinkSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packCommit, packProject, unpackCommit, unpackProject } from "../../src/workspace/worktrees/packs.js";
import { Repository } from "../../src/workspace/worktrees/repository.js";
import { tempDir, writeFiles } from "../support/files.js";
import { read, repository, runIn } from "./support.js";

/** The run's project on another machine. */
async function elsewhere({ project, pack }, env) {
  const top = tempDir();
  const there = runIn(join(top, project.prefix), env);
  return { top, ...there, repo: await unpackProject(project, pack, top, there.run) };
}

test("a project travels as it stands, without its history or ignored files, and work on it comes back", async () => {
  const { top, sh, run } = repository({ "sub/a.txt": "first\n", ".gitignore": "*.log\n" }, "sub");
  const old = sh("git rev-parse HEAD:sub/a.txt");
  sh("echo second > sub/a.txt; git commit -qam second; echo third > sub/a.txt");
  sh("echo : > run.sh; chmod +x run.sh; ln -s run.sh link; echo noise > x.log");
  const packed = await packProject(run);
  const there = await elsewhere(packed, run.env);
  expect([read(there.top, "sub/a.txt"), readlinkSync(join(there.top, "link"))]).toEqual(["third\n", "run.sh"]);
  expect([statSync(join(there.top, "run.sh")).mode & 0o100, existsSync(join(there.top, "x.log"))]).toEqual([64, false]);
  expect(sh("git show HEAD:sub/a.txt", there.top)).toBe("second");
  expect(() => sh(`git cat-file -e ${old}`, there.top)).toThrow();

  const commit = await there.work("w", { "b.txt": "made\n" });
  await unpackCommit(await packCommit(commit, [packed.project.snapshot], there.repo), await Repository.find(run));
  expect(sh(`git show ${commit}:sub/b.txt`)).toBe("made");
  expect([existsSync(join(top, ".git/shallow")), sh("git fsck --no-dangling")]).toEqual([false, ""]);
});

test.for(["no repository", "no commit"])("a project with %s travels, and is left as it was", async (kind) => {
  const made = repository();
  const { run } = kind === "no commit" ? made : runIn(tempDir(), made.run.env);
  writeFiles(run.projectDir, { "a.txt": "loose\n" });
  const before = readdirSync(run.projectDir);
  const there = await elsewhere(await packProject(run), run.env);
  const commit = await there.work("w", { "b.txt": "made\n" });
  expect(made.sh(`git ls-tree -r --name-only ${commit}`, there.top)).toBe("a.txt\nb.txt");
  expect(readdirSync(run.projectDir)).toEqual(before);
});
