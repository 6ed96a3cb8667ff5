import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { liveOwner, lockRun } from "../../src/store/lock.js";
import { createRunFolder } from "../../src/store/runs.js";
import { tempDir } from "../support/files.js";

test("a lock excludes even its own process, until it is released", () => {
  const folder = createRunFolder(tempDir());
  const lock = lockRun(folder);
  expect(() => lockRun(folder)).toThrow(`already running, in process ${process.pid}`);
  lock.release();
  expect(liveOwner(folder)).toBeUndefined();
  expect(lockRun(folder).inbox).not.toBe(lock.inbox);
});

test("a process that has a dead owner's pid does not own the run", () => {
  const folder = createRunFolder(tempDir());
  lockRun(folder);
  writeFileSync(join(folder.owners, "1"), `${process.pid}\nan earlier boot\n`);
  expect(liveOwner(folder)).toBeUndefined();
  expect(lockRun(folder).pid).toBe(process.pid);
});
