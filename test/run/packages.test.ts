/** A run's copy of the packages is kept for the next, which must get exactly what the user has. */
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { flow, removeRun, resume, runPlan } from "../../src/index.js";
import { writeFiles } from "../support/files.js";
import { call, project } from "../support/project.js";

const FILES = {
  ".gitignore": "node_modules\n",
  "node_modules/a/index.js": "one\n",
  "node_modules/b/index.js": "two\n",
};
const LOOK = "cd node_modules; grep -r . . | sort; find . -type l -o -type f -perm -u+x";
const AS_INSTALLED = "./a/index.js:one\n./b/index.js:two";

async function repository(handler: Parameters<typeof project>[0] = () => "unused") {
  const { cwd, env, options } = await project(handler, FILES);
  const sh = (script: string) => execFileSync("sh", ["-ec", script], { cwd, env, encoding: "utf8" }).trim();
  sh("git init -q");
  const editing = { ...options, access: "edit" as const };
  /** Runs `script` in a worktree. */
  const run = async (script: string) => {
    const result = await runPlan({ operations: [{ id: "op", run: script }] }, editing);
    return { id: result.run_id, out: result.ops[0].value.stdout.trim() };
  };
  return { cwd, sh, run, editing, kept: join(cwd, ".covey/runs/.packages") };
}

test("a later run copies only what the user has changed, and covey rm removes the copy", async () => {
  const { run, sh, cwd, kept, editing } = await repository();
  await run("true");
  const inode = (name: string) => statSync(join(kept, "files/node_modules", name)).ino;
  const [folder, file] = [inode("a"), inode("b/index.js")];
  expect(file).not.toBe(statSync(join(cwd, "node_modules/b/index.js")).ino);
  expect((await run(LOOK)).out).toBe(AS_INSTALLED);
  expect(inode("a")).toBe(folder);

  sh("cd node_modules/a; touch -r index.js ../../time; echo eno > index.js; touch -r ../../time index.js");
  expect((await run(LOOK)).out).toBe(sh(LOOK));
  sh("cd node_modules; mv a c");
  const { id, out } = await run(LOOK);
  expect([out, inode("b/index.js")]).toEqual([sh(LOOK), file]);

  await removeRun(id, editing);
  expect(existsSync(kept)).toBe(false);
});

test("nothing that a run does to its packages reaches the user or the next run", async () => {
  const { run, sh } = await repository();
  await run(
    "cd node_modules; touch -r a/index.js t; echo eno > a/index.js; touch -r t a/index.js; chmod +x b/index.js; ln -s a l",
  );
  expect([sh(LOOK), (await run(LOOK)).out]).toEqual([AS_INSTALLED, AS_INSTALLED]);
});

test.each([
  "echo eno > files/node_modules/a/index.js",
  "echo extra > files/node_modules/a/more.js",
  "echo extra > spare/node_modules/a/more.js",
  "echo '{' > seal.json",
])("a kept copy is not trusted after: %s", async (change) => {
  const { run, sh, kept } = await repository();
  await run("true");
  sh(`cd '${kept}'; ${change}`);
  expect((await run(LOOK)).out).toBe(AS_INSTALLED);
});

test("a link in the kept copy's place leads covey to nothing of the user's", async () => {
  const { run, sh, cwd, kept } = await repository();
  writeFiles(cwd, { ".covey/runs/.gitignore": "*\n" });
  symlinkSync("../../node_modules", kept);
  expect([(await run(LOOK)).out, sh(LOOK)]).toEqual([AS_INSTALLED, AS_INSTALLED]);
});

test("the copy is made while the planner works, and a package installed meanwhile is not missed", async () => {
  const plan = {
    agents: [{ id: "coder", role: "implementer" }],
    operations: [{ id: "edit", agent_id: "coder", instruction: "Edit." }],
  };
  const { cwd, editing } = await repository(async ({ op, turn }) => {
    if (op !== "_plan") return turn === 0 ? call("write_file", { path: "new.txt", content: "new" }) : "Done.";
    const runs = join(cwd, ".covey/runs");
    const copy = join(runs, readdirSync(runs).sort().at(-1), "worktree-state/packages/files/node_modules/a/index.js");
    await vi.waitFor(() => readFileSync(copy), { timeout: 20_000 });
    writeFiles(cwd, { "node_modules/c/index.js": "three\n" });
    return call("submit_plan", plan);
  });
  const result = await flow("Edit", { ...editing, check: "test -f node_modules/c/index.js" });
  expect(result.status).toBe("ok");
});

test("no copy stays once the project has no packages, nor one that a kill left half made", async () => {
  const { run, sh, kept, editing } = await repository();
  const { id } = await run("true");
  const half = `.covey/runs/${id}/worktree-state/borrowing-half`;
  sh(`mkdir -p ${half}; sed -i.old '/"run.ended"/d' .covey/runs/${id}/journal.jsonl`);
  expect((await resume(id, editing)).status).toBe("ok");
  expect(existsSync(join(editing.cwd, half))).toBe(false);

  await run("true");
  sh("rm -r node_modules");
  await run("true");
  expect(existsSync(kept)).toBe(false);
});
