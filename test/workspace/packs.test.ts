import { execFileSync } from "node:child_process";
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

test("a project travels as it stands, with its history and without ignored files, and work on it comes back", async () => {
  const { top, sh, run } = repository({ "sub/a.txt": "first\n", ".gitignore": "*.log\n" }, "sub");
  sh("git tag -am one v1; git checkout -qb topic");
  sh("echo second > sub/a.txt; git commit -qam second; echo third > sub/a.txt");
  sh("echo : > run.sh; chmod +x run.sh; ln -s run.sh link; echo noise > x.log");
  const packed = await packProject(run);
  const there = await elsewhere(packed, run.env);
  expect([read(there.top, "sub/a.txt"), readlinkSync(join(there.top, "link"))]).toEqual(["third\n", "run.sh"]);
  expect([statSync(join(there.top, "run.sh")).mode & 0o100, existsSync(join(there.top, "x.log"))]).toEqual([64, false]);
  expect(sh("git show HEAD:sub/a.txt", there.top)).toBe("second");
  const history = "git log --format=%H%s; git describe; git branch --show-current; git diff main HEAD";
  expect(sh(history, there.top)).toBe(sh(history));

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

test("a shallow clone's history travels as far as it goes, and one that is too large or not all here stays", async () => {
  const { top, sh, run } = repository({ a: "1\n" });
  sh("for n in 2 3; do echo $n > a; git commit -qam $n; done; git config uploadpack.allowFilter true");
  const logOf = async (packed) => sh("git log --format=%s", (await elsewhere(packed, run.env)).top);
  const clone = (flag: string) => {
    const dir = tempDir();
    sh(`git clone -q ${flag} "file://${top}" ${dir}`);
    return packProject(runIn(dir, run.env).run);
  };
  expect(await logOf(await clone("--depth=2"))).toBe("3\n2");
  const [partial, large] = [await clone("--filter=blob:none"), await packProject(run, {}, 0)];
  expect([partial.leftOut.history, large.leftOut.history]).toEqual([
    expect.stringContaining("partial"),
    "it is over 0 MB",
  ]);
  expect([await logOf(partial), await logOf(large)]).toEqual(["3", "3"]);
});

/** All that the packs hold, as text. */
function unpacked(packs: Buffer[], env) {
  const cwd = tempDir();
  const git = (args: string, input?: Buffer) => String(execFileSync("git", args.split(" "), { cwd, env, input }));
  git("init -q --bare --template= -b main");
  for (const pack of packs) git("unpack-objects -q", pack);
  return git("cat-file --batch-all-objects --batch");
}

test("no version of a secret file is in any pack, git works without them, and the user's stay as they are", async () => {
  const { sh, run } = repository({
    ...{ "a.txt": "plain\n", "old.pem": "SECRET 1\n", "app/.env": "SECRET 2\n", ".npmrc": "", "empty.txt": "" },
    ...{ ".gitignore": "local.*\n", ".worktreeinclude": "local.*\n" },
  });
  sh("echo SECRET 0 > local.json; git add -f local.json; git commit -qm slip");
  sh(`git rm -q old.pem local.json; git commit -qm second; echo SECRET 3 > app/.env; echo SECRET 4 > staged.key; git add staged.key
      echo SECRET 5 > id_rsa; echo SECRET 6 > local.env; echo SECRET 7 > local.json`);
  const packed = await packProject(run);
  expect(packed.leftOut).toEqual({
    secrets: [".npmrc", "app/.env", "id_rsa", "local.env", "staged.key"],
    formerSecrets: ["local.json", "old.pem"],
    included: ["local.json"],
  });
  const { snapshot } = packed.project;
  const there = await elsewhere(packed, run.env);
  const [trees, op] = [await there.open(), { agentId: "w", opId: "w" }];
  const { dir } = await trees.enter({ ...op, bases: [] });
  expect([there.top, dir].filter((folder) => existsSync(join(folder, "app/.env")))).toEqual([]);
  expect(sh("git status --short; git log -p -- old.pem", dir)).toMatch(/^commit .*\+\[A secret file/s);

  await trees.setUp(op, "setup", async () => writeFiles(dir, { ".npmrc": "SECRET 8\n", ".env.test": "SECRET 9\n" }));
  sh("echo made > b.txt; git add b.txt; git commit -qm own", dir);
  const checkpoint = (await trees.checkpoint(op))!.commit;
  expect(sh(`git log -1 --format=%s ${checkpoint}`, dir)).toBe("own");
  sh("echo SECRET 10 > new.key; git add new.key; git commit -qm leak; mkdir -p app; echo SECRET 11 > app/.env", dir);
  await trees.sweepingAfter(op, async () => {});
  const commits = [checkpoint, (await trees.checkpoint(op))!.commit, await trees.commit(op)];
  expect(trees.withheld(op).sort()).toEqual(["app/.env", "new.key"]);
  const packs = await Promise.all(commits.map((commit) => packCommit(commit, [snapshot], there.repo)));
  const held = unpacked([packed.pack, ...packs], run.env);
  expect([held.includes("plain"), held.includes("made"), held.match(/SECRET \d+/g)]).toEqual([true, true, null]);

  await unpackCommit(packs[2], await Repository.find(run));
  expect(sh(`git diff --name-only ${snapshot} ${commits[2]}; git show ${commits[2]}:app/.env`)).toBe("b.txt\nSECRET 3");
  expect(sh(`git fsck --no-dangling ${commits[2]}`)).toBe("");
  await trees.enter({ agentId: "w", opId: "next", bases: [commits[2]] });
  expect(read(dir, ".npmrc") + read(dir, ".env.test")).toBe("SECRET 8\nSECRET 9\n");
});

test("what .worktreeinclude lists stays out of the history though it is gone, but tracked files and work travel", async () => {
  const { sh, run } = repository({
    ...{ "sub/local.json": "SECRET 1\n", "sub/local.d": "SECRET 2\n", "sub/local.kept": "tracked\n" },
    ...{ "private/a.txt": "SECRET 3\n", ".worktreeinclude": "local.*\n/private/\n" },
  });
  sh(`git rm -qr sub/local.json sub/local.d private; mkdir sub/local.d; echo SECRET 4 > sub/local.d/b
      git add sub; git commit -qm second; git rm -qr sub/local.d; echo local.json > .gitignore; git add .; git commit -qm third
      git checkout -qb earlier; echo paid for > local.ts; echo SECRET 5 > local.json; git add -f local.*; git commit -qm work
      git checkout -q main`);
  const { pack, leftOut } = await packProject(run, { base: sh("git rev-parse earlier") });
  const held = unpacked([pack], run.env);
  expect([held.includes("tracked\n"), held.includes("paid for"), held.match(/SECRET \d/g)]).toEqual([true, true, null]);
  expect(leftOut.formerSecrets).toEqual([
    "local.json",
    "private/a.txt",
    "sub/local.d",
    "sub/local.d/b",
    "sub/local.json",
  ]);
});
