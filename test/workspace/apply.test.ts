import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { applyRun, discardWorktrees } from "../../src/workspace/worktrees/changes.js";
import { startOfFollowUp } from "../../src/workspace/worktrees/starts.js";
import { contents, diffRun, finished, lines, read, repository, runIn } from "./support.js";

const TEN = lines(10);
const edit = (file: string, from: number | string, to: string) =>
  `sed 's/^${from}/${to}/' ${file} > .edited; cat .edited > ${file}; rm .edited`;

describe("merges", () => {
  test("edits to other lines, from before and after the start, and leaves what is staged", async () => {
    const { top, sh, run } = await finished({ a: TEN }, edit("a", 5, "run"), { before: edit("a", 3, "dirty") });
    sh(`${edit("a", 7, "staged")}; git add a; ${edit("a", 9, "later")}`);
    const [before, index] = [contents(top), sh("cksum .git/index")];
    expect(await applyRun(run)).toEqual({ files: ["a"] });
    expect(read(top, "a")).toBe(lines(10, { 3: "dirty", 5: "run", 7: "staged", 9: "later" }));
    expect(await applyRun(run, { undo: true })).toEqual({ files: ["a"] });
    expect([contents(top), sh("cksum .git/index")]).toEqual([before, index]);
  });

  test.each([
    ["the run's rename with the user's edit", `mv a b; ${edit("b", 2, "run")}`, edit("a", 8, "mine")],
    ["the user's rename with the run's edit", edit("a", 2, "run"), `mv a b; ${edit("b", 8, "mine")}`],
    ["the same rename on both sides", `mv a b; ${edit("b", 2, "run")}`, `git mv a b; ${edit("b", 8, "mine")}`],
  ])("%s", async (_, script, mine) => {
    const { top, sh, run } = await finished({ a: TEN }, script);
    sh(mine);
    const before = contents(top);
    await applyRun(run);
    expect([sh("ls"), read(top, "b")]).toEqual(["b", lines(10, { 2: "run", 8: "mine" })]);
    await applyRun(run, { undo: true });
    expect(contents(top)).toEqual(before);
  });

  test("a mode with an edit, and by the project's merge driver", async () => {
    const files = { ".gitattributes": "log merge=union\n", log: "1\n", tool: "1\n" };
    const { sh, run } = await finished(files, "echo run >> log; chmod +x tool");
    sh("echo mine | tee -a log >> tool; chmod 640 tool");
    await applyRun(run);
    expect(sh("cat log tool; ls -l tool | cut -c1-10")).toBe("1\nmine\nrun\n1\nmine\n-rwxr-x---");
  });

  test("before the first commit, with odd names, from a subfolder", async () => {
    const names = ["-n", "a\nb", "*", ':(top)"x"', "é "];
    const each = (script: string) => `for f in ./*; do ${script}; done`;
    const before = `cd app; for f in ${names.map((name) => `'./${name}'`).join(" ")}; do seq 9 > "$f"; done`;
    const { top, sh, run } = await finished({}, each(edit('"$f"', 2, "run")), { sub: "app", before });
    sh(`cd app; ${each(edit('"$f"', 8, "mine"))}`);
    expect((await applyRun(run)).files).toEqual(names.toSorted());
    for (const name of names) expect(read(top, "app", name)).toBe(lines(9, { 2: "run", 8: "mine" }));
  });

  test.runIf(process.platform === "linux")("a name that is not UTF-8", async () => {
    const { sh, run } = await finished({ a: "1" }, `echo run > "$(printf 'caf\\351')"`);
    await applyRun(run);
    expect(sh("cat caf*")).toBe("run");
  });
});

test("a conflict changes nothing, and its advice works", async () => {
  const files = { a: "1\n", bin: "\x001", gone: "1\n", other: "1\n", ".gitignore": "*.log\n" };
  const script = `echo run | tee a other > out.log; printf '\\0run' > bin; rm gone .gitignore; mkdir new; echo made > new/n`;
  const made = await finished(files, script, { before: "echo dirty > other" });
  for (const [kind, mine, path, look, marked] of [
    ["the same line", "echo mine > a", "a", "cat a", "<<<<<<< yours\nmine\n=======\nrun\n>>>>>>> covey/r1"],
    ["a deletion", "rm a", "a", "cat a", "run"],
    ["an edit to what the run deletes", "echo mine > gone", "gone", "cat gone", "mine"],
    ["a binary file", "printf '\\0mine' > bin", "bin", "cat bin bin~covey", "\0mine\0run"],
    ["a link for a file", "ln -sf gone a", "a", "readlink a; cat a~covey", "gone\nrun"],
    ["an ignored file", "echo mine > out.log", "out.log", "grep -v '^[<=>]' out.log", "mine\nrun"],
    ["a file for a folder", "echo mine > new", "new", "cat new new~covey/n", "mine\nmade"],
    ["a link for a folder", "mkdir ../away; ln -s ../away new", "new", "ls new/; cat new~covey/n", "made"],
    ["a folder for a file", "mkdir -p new/n; echo mine > new/n/x", "new/n/x", "cat new/n/x new/n~covey", "mine\nmade"],
  ]) {
    const top = join(made.top, "..", kind);
    made.sh(`cp -a . '${top}'; cd '${top}'; ${mine}`);
    const { run } = runIn(top, made.run.env);
    const before = contents(top);
    const refusal = await applyRun(run).catch((error) => error.message);
    expect(refusal, kind).toContain(`because of ${path} (`);
    expect(refusal).toMatch(/run: covey apply r1 --conflicts$/);
    expect(contents(top)).toEqual(before);
    expect((await applyRun(run, { conflicts: true })).conflicts).toMatchObject([{ path }]);
    expect([made.sh(look, top), read(top, "other")], kind).toEqual([marked, "run\n"]);
    expect(await applyRun(run)).toEqual({ files: [] });
    await applyRun(run, { undo: true });
    expect(contents(top), kind).toEqual(before);
  }
});

describe("git's settings", () => {
  test("what a clean filter hides is kept, and stays out of the repository", async () => {
    const before = "git config filter.hide.clean 'grep -v private'";
    const files = { ".gitattributes": "* filter=hide\n", a: TEN, gone: "1\n" };
    const { top, sh, run } = await finished(files, `${edit("a", 2, "run")}; rm gone`, { before });
    sh("echo private | tee -a a >> gone");
    await expect(applyRun(run)).rejects.toThrow("because of gone (");
    sh("rm gone");
    await applyRun(run);
    expect(read(top, "a")).toBe(`${lines(10, { 2: "run" })}private\n`);
    expect(sh("git cat-file --batch --batch-all-objects")).not.toContain("private");
  });

  test("files are merged as a smudge filter writes them", async () => {
    const before = "for way in clean smudge; do git config filter.r.$way 'tr a-z n-za-m'; done; rm a; git checkout a";
    const files = { ".gitattributes": "a filter=r\n", a: `abc\n${TEN}` };
    const { top, sh, run } = await finished(files, edit("a", 2, "run"), { before });
    sh(edit("a", 8, "mine"));
    await applyRun(run);
    expect(read(top, "a")).toBe(`nop\n${lines(10, { 2: "run", 8: "mine" })}`);
  });

  test.each([
    ["true", "a\nb\nc\n", "a\nrun\nc\n"],
    ["true", "a\r\nb\r\nc\r\n", "a\r\nrun\r\nc\r\n"],
    ["input", "a\r\nb\r\nc\r\n", "a\r\nrun\r\nc\r\n"],
    ["true", "a\r\nb\nc\nd\n", "a\r\nrun\nc\nd\n"],
  ])("under autocrlf=%s, %j keeps its line endings", async (autocrlf, text, after) => {
    const before = `git config core.autocrlf ${autocrlf}; printf '${text}' > f`;
    const { top, run } = await finished({ f: text.replaceAll("\r", "") }, edit("f", "b", "run"), { before });
    await applyRun(run);
    expect(read(top, "f")).toBe(after);
  });

  test("a run may convert line endings", async () => {
    const { top, run } = await finished({ f: "a\r\nb\r\n" }, "printf 'a\\nb\\n' > f");
    await applyRun(run);
    expect(read(top, "f")).toBe("a\nb\n");
  });

  test("under ignorecase, a name can change its case", async () => {
    const before = "git config core.ignorecase true";
    const files = { "button.js": TEN, "lib/x": "x" };
    const { sh, run } = await finished(files, "mv button.js Button.js; mv lib Lib", { before });
    await applyRun(run);
    expect(sh("echo *.js */*; wc -l < Button.js | tr -d ' '")).toBe("Button.js Lib/x\n10");
    await applyRun(run, { undo: true });
    expect(sh("echo *.js */*")).toBe("button.js lib/x");
  });

  test.each(["assume-unchanged", "skip-worktree"])("a run sees an edit hidden by %s", async (bit) => {
    const before = `git update-index --${bit} a .env; echo local | tee -a .env >> a`;
    const { top, sh, run } = await finished({ a: "1\n", ".env": "K=" }, "echo run >> a", { before });
    await applyRun(run);
    expect([read(top, "a"), sh("git status --short; git show covey/r1:.env")]).toEqual(["1\nlocal\nrun\n", "K="]);
  });

  test.each(["--sparse-index", "--no-sparse-index"])("a file outside a sparse checkout (%s)", async (flag) => {
    const files = { "in/a": "1\n", "out/b": "1\n", "out/c": "2\n" };
    const before = `git sparse-checkout set ${flag} in`;
    const { sh, run, more } = await finished(files, "echo run | tee in/a > out/b", { before });
    await applyRun(run);
    expect(sh("git status --short; cat out/b")).toBe(" M in/a\n M out/b\nrun");
    await applyRun(run, { undo: true });
    expect(sh("git status --short")).toBe("");
    await more("rm out/c");
    await expect(applyRun(run)).rejects.toThrow(/out\/c .*outside the sparse checkout.*git sparse-checkout disable/);
    sh("git sparse-checkout disable");
    await applyRun(run);
    expect(sh("git status --short")).toBe(" M in/a\n M out/b\n D out/c");
  });
});

describe("again, and undone", () => {
  test("a second apply leaves what the user did to the first, unless they threw it all away", async () => {
    const { sh, run, more } = await finished({ a: "1\n", b: "1\n" }, "echo run | tee a b > made");
    await applyRun(run);
    sh("echo mine > a; git checkout b; rm made");
    expect(await applyRun(run)).toEqual({ files: [] });
    await more("echo run > c");
    expect(await applyRun(run)).toEqual({ files: ["c"] });
    expect(sh("cat a b; ls")).toBe("mine\n1\na\nb\nc");
    sh("git checkout a; rm c");
    expect(await applyRun(run)).toEqual({ files: ["a", "b", "c", "made"] });
  });

  test("undo keeps later edits, refuses a conflict, and works once", async () => {
    const { top, sh, run } = await finished({ a: TEN }, `${edit("a", 2, "run")}; echo run > new`);
    await expect(applyRun(run, { undo: true })).rejects.toThrow("nothing to undo");
    await applyRun(run);
    sh(`${edit("a", 8, "mine")}; echo mine >> new`);
    const before = contents(top);
    await expect(applyRun(run, { undo: true })).rejects.toThrow(/^Nothing was undone.* new .*r1 --undo --conflicts$/);
    expect(contents(top)).toEqual(before);
    expect((await applyRun(run, { undo: true, conflicts: true })).conflicts).toMatchObject([{ path: "new" }]);
    expect([read(top, "a"), read(top, "new")]).toEqual([lines(10, { 8: "mine" }), "run\nmine\n"]);
    await expect(applyRun(run, { undo: true })).rejects.toThrow("nothing to undo");
  });

  test("undo leaves a change that the user had made too", async () => {
    const { sh, run } = await finished({ a: "1\n", b: "1\n" }, "echo 2 | tee a > b");
    sh("echo 2 > a");
    await applyRun(run);
    await applyRun(run, { undo: true });
    expect(sh("cat a b")).toBe("2\n1");
  });

  test("an apply that kept no record is undone from the branch", async () => {
    const { top, sh, run } = await finished({ a: TEN }, edit("a", 2, "run"));
    sh(`git show covey/r1:a > a; git update-ref refs/covey/r1/applied covey/r1; ${edit("a", 8, "mine")}`);
    await applyRun(run, { undo: true });
    expect(read(top, "a")).toBe(lines(10, { 8: "mine" }));
  });

  test("of two runs applied at once, one is whole and the other is refused", async () => {
    const all = (word: string) => `for n in $(seq 20); do echo ${word} > $n; done`;
    const { top, sh, run } = await finished({ a: "1" }, all("one"));
    const other = runIn(top, run.env, "r2");
    await (await other.open()).publish(await other.work("x", (dir) => sh(all("two"), dir)));
    const ends = await Promise.allSettled([applyRun(run), applyRun(other.run), applyRun(run)]);
    const winner = ends[1].status === "fulfilled" ? "two" : "one";
    expect(ends.map(({ status }) => status === "fulfilled")).toEqual(["one", "two", "one"].map((w) => w === winner));
    expect(sh("cat [0-9]* | uniq -c").trim()).toBe(`20 ${winner}`);
  });

  /** A copy of the project as a kill would leave it, before each write to the user's files. */
  async function cutsOf(top: string, run, mode) {
    const cuts: string[] = [];
    const real = { renameSync: fs.renameSync, unlinkSync: fs.unlinkSync };
    for (const name of Object.keys(real)) {
      fs[name] = (...paths) => {
        if (!/\/\.(covey|git)\//.test(String(paths.at(-1)))) {
          cuts.push(`${top}-${Object.keys(mode)}${cuts.length}`);
          spawnSync("cp", ["-a", top, cuts.at(-1)!]);
          // Its holder, this process, is not dead.
          real.unlinkSync(join(cuts.at(-1)!, ".git/covey-apply.lock"));
        }
        return real[name](...paths);
      };
    }
    syncBuiltinESMExports();
    await applyRun(run, mode).finally(() => {
      Object.assign(fs, real);
      syncBuiltinESMExports();
    });
    return cuts;
  }

  test("after a kill at any write, apply finishes and undo goes back", async () => {
    const { top, sh, run } = await finished({ a: TEN, c: "1\n" }, "mv a b; echo run > c");
    sh(edit("a", 8, "mine"));
    const before = contents(top);
    const applying = await cutsOf(top, run, {});
    const after = contents(top);
    const undoing = await cutsOf(top, run, { undo: true });
    expect([applying.length, undoing.length]).toEqual([3, 3]);
    for (const cut of [...applying, ...undoing]) {
      sh(`cp -a '${cut}' '${cut}+'`);
      await applyRun(runIn(cut, run.env).run);
      await applyRun(runIn(`${cut}+`, run.env).run, { undo: true });
      expect([contents(cut), contents(`${cut}+`)]).toEqual([after, before]);
    }
  });
});

describe("a follow-up", () => {
  async function followUp({ top, sh, run }, earlier, id: string, script: string) {
    const next = runIn(top, run.env, id);
    const carried = await startOfFollowUp(earlier, sh(`git rev-parse covey/${earlier.runId}`), []);
    carried?.fill(next.run.runDir);
    const commit = await next.work("x", (dir) => sh(script, dir), carried?.base ? [carried.base] : []);
    await (await next.open()).publish(commit);
    return next.run;
  }

  test("after an apply starts from the user's files alone", async () => {
    const first = await finished({ a: "1\n" }, "echo one | tee a > made");
    await applyRun(first.run);
    first.sh("rm made");
    await applyRun(await followUp(first, first.run, "r2", "echo two > a; ls > seen"));
    expect(first.sh("cat a seen; ls")).toBe("two\na\nseen\na\nseen");
  });

  test("without an apply has the earlier changes, and none of the work that the user has dropped", async () => {
    const first = await finished({ a: TEN }, edit("a", 2, "one"), { before: `echo x > tmp; ${edit("a", 5, "dirty")}` });
    first.sh(`rm tmp; git checkout a; ${edit("a", 8, "mine")}`);
    await applyRun(await followUp(first, first.run, "r2", edit("a", "one", "two")));
    expect([first.sh("ls"), read(first.top, "a")]).toEqual(["a", lines(10, { 2: "two", 8: "mine" })]);
    expect(await applyRun(first.run)).toEqual({ files: [] });
  });

  test("is applied whole after the earlier run was applied and thrown away", async () => {
    const first = await finished({ a: "1\n", b: "1\n" }, "echo one > a");
    const second = await followUp(first, first.run, "r2", "echo two > b");
    await applyRun(first.run);
    first.sh("git checkout .");
    expect(await applyRun(second)).toEqual({ files: ["a", "b"] });
  });

  test("applies over the runs before it, whenever those were applied", async () => {
    const first = await finished({ a: "1\n" }, "echo one | tee a > made");
    const second = await followUp(first, first.run, "r2", "echo two > a");
    const third = await followUp(first, second, "r3", "echo three > a");
    await applyRun(first.run);
    await applyRun(third);
    expect(first.sh("cat a")).toBe("three");
    await applyRun(third, { undo: true });
    first.sh("rm made");
    await applyRun(await followUp(first, second, "r4", "echo four >> a"));
    expect(first.sh("ls; cat a")).toBe("a\ntwo\nfour");
  });
});

describe("the result's branch", () => {
  test("is not said to be empty when unfinished work lies beside it", async () => {
    const { run, open, work } = repository({ a: "1" });
    await work("x", { a: "2" });
    await (await open()).releaseAll();
    await expect(applyRun(run)).rejects.toThrow("unfinished work is on covey/r1-x");
  });

  test("may be renamed", async () => {
    const { sh, run } = await finished({ a: "1\n" }, "echo run > a");
    sh("git branch -m covey/r1 feature");
    expect(await applyRun(run)).toEqual({ files: ["a"] });
    expect(await discardWorktrees(run)).toEqual([]);
  });

  test("is found from the journal where no ref names it, and is never said to be empty", async () => {
    const { sh, run } = await finished({ a: "1\n" }, "echo run > a");
    sh("git branch -m covey/r1 feature; git update-ref -d refs/covey/r1/result");
    expect(String(await diffRun(run, () => sh("git rev-parse feature")))).toContain("+run");
    await expect(applyRun(run, {}, () => "1".repeat(40))).rejects.toThrow("no longer has its result");
  });

  test("keeps the user's commits when the run goes on", async () => {
    const { sh, run, more } = await finished({ a: "1\n" }, "echo run > a");
    sh("git switch -q covey/r1; echo mine > b; git add b; git commit -qm mine; git switch -q main");
    await more("echo again > a");
    expect(sh("git show covey/r1:a covey/r1:b")).toBe("again\nmine");
    const refusal = await more("echo run > b").catch((error) => error.message);
    expect(refusal).toMatch(/^Your commits on covey\/r1 conflict .* in b\./);
    sh(refusal.split(": ").at(-1));
    await more("");
    expect(sh("git show covey/r1:b my-r1:b")).toBe("run\nmine");
    expect(await discardWorktrees(run)).toEqual(["covey/r1"]);
  });
});
