/** A disk that is really full: a small tmpfs. It needs leave to mount one, so Linux and root. */
import { execFileSync, spawnSync } from "node:child_process";
import { rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { filesIn, range } from "../../durability/support.js";
import { useCli } from "../../support/cli.js";
import { tempDir } from "../../support/files.js";
import { planOf, project, write } from "../../support/project.js";

const covey = useCli();
const PAGE = 4096;
const CONTENT = "a line of notes\n".repeat(400);

/** A run of four ops, on a disk that has `pages` free until `filler` is deleted. */
async function runOnSmallDisk(pages: number, skip: (note: string) => never) {
  const { env, server } = await project(({ turn }) => (turn === 0 ? write("notes.md", CONTENT) : "Done."));
  const cwd = tempDir();
  if (spawnSync("mount", ["-t", "tmpfs", "-o", "size=1m", "tmpfs", cwd]).status !== 0) skip("cannot mount a tmpfs");
  onTestFinished(() => void execFileSync("umount", [cwd]));
  const plan = planOf(Object.fromEntries(range(4).map((n) => [`op${n}`, { outputs: ["notes.md"] }])));
  writeFileSync(join(cwd, "plan.json"), JSON.stringify(plan));
  const filler = join(cwd, "filler");
  const { bavail, bsize } = statfsSync(cwd);
  writeFileSync(filler, Buffer.alloc(bavail * bsize - pages * PAGE));

  const run = (...args: string[]) => covey(args, { cwd, env });
  const ended = await run("run", "plan.json", "--model", "compat/test", "--concurrency", "2");
  return { run, ended, filler, server };
}

test.for([3, 4, 5, 7, 9, 11, 14, 17, 20])(
  "with %i pages free, a run pauses and later resumes",
  async (pages, { skip }) => {
    const { run, ended, filler, server } = await runOnSmallDisk(pages, skip);
    expect(ended).toMatchObject({ code: 4, stderr: expect.stringMatching(/The disk is full.*covey resume/s) });

    rmSync(filler);
    const { json } = await run("resume", "--json");
    expect(json.status).toBe("ok");
    const artifacts = filesIn(json.artifact_root);
    for (const n of range(4)) expect(artifacts[`op${n}/notes.md`]).toBe(CONTENT);
    // Only the two calls in flight can have been lost.
    expect(server.requests.length).toBeLessThanOrEqual(8 + 2);
  },
);

test.for([0, 1, 2])("with %i pages free, no run begins", async (pages, { skip }) => {
  const { ended, server } = await runOnSmallDisk(pages, skip);
  expect(ended).toMatchObject({ code: 2, stderr: expect.stringContaining("no space left on device") });
  expect(server.requests).toEqual([]);
});

test("a run can be deleted from a disk that is still full", async ({ skip }) => {
  const { run, filler } = await runOnSmallDisk(7, skip);
  expect(() => writeFileSync(`${filler}2`, Buffer.alloc(8 * PAGE))).toThrow("ENOSPC");
  expect((await run("resume")).stderr).toContain("no space left on device");
  expect((await run("rm", "last")).code).toBe(0);
});
