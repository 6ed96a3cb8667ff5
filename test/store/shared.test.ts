import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ArtifactCopy } from "../../src/store/shared/artifact-copy.js";
import { SharedRun } from "../../src/store/shared/shared-run.js";
import { tempDir, writeFiles } from "../support/files.js";

const listed = (dir: string) => readdirSync(dir, { recursive: true }).sort();

/** Two machines' copies of one run's artifacts. `hand` takes the first's changes through the journal to both. */
function machines(files = {}) {
  const shared = new SharedRun("r1", tempDir(), {});
  const [here, there] = [tempDir(files), tempDir()];
  const [ours, theirs] = [here, there].map((dir) => new ArtifactCopy(dir, shared));
  const hand = async () => {
    const changes = await ours.send("a");
    await Promise.all([ours.receive([changes]), theirs.receive([changes])]);
    return Object.keys(changes).sort();
  };
  return { here, there, ours, hand };
}

test("a folder holds each run apart, gives its journal up to the first gap, and notices damage", async () => {
  const root = tempDir();
  const [one, other] = ["r1", "r10"].map((id) => new SharedRun(id, root, {}));
  const numbers = Array.from({ length: 70 }, (_, n) => n);
  await Promise.all([...numbers, 71].map((n) => one.put(`journal/${n}`, String(n))));
  expect((await one.segmentsFrom(2)).map((segment) => Number(segment.toString()))).toEqual(numbers.slice(2));
  await expect(other.get("journal/0")).rejects.toThrow(/covey-r10\/journal\/0 is not there.*--storage/);

  expect([await one.create("journal/70", "first"), await one.create("journal/70", "late")]).toEqual([true, false]);
  expect(String(await one.get("journal/70"))).toBe("first");

  const hash = await other.putBlob(Buffer.from("whole"));
  writeFileSync(join(root, "covey-r10/blobs", hash), "who");
  await expect(other.getBlob(hash)).rejects.toThrow("is damaged");
  await one.remove();
  expect(readdirSync(root)).toEqual(["covey-r10"]);
});

test("only a folder's changed regular files travel, with their bytes and times", async () => {
  const bytes = Buffer.from([0, 255, 254]);
  const { here, there, hand } = machines({ "a/deep/x.bin": bytes, "a/same.md": "same", "b/other.md": "other" });
  symlinkSync(join(here, "b/other.md"), join(here, "a/link"));
  expect(await hand()).toEqual(["a/deep/x.bin", "a/same.md"]);
  expect(readFileSync(join(there, "a/deep/x.bin"))).toEqual(bytes);
  const [sent, received] = [here, there].map((dir) => Math.round(statSync(join(dir, "a/same.md")).mtimeMs));
  expect(received).toBe(sent);
  expect(await hand()).toEqual([]);

  rmSync(join(here, "a/deep/x.bin"));
  expect(await hand()).toEqual(["a/deep/x.bin"]);
  expect(listed(join(there, "a/deep"))).toEqual([]);
});

test("a file may give way to a folder, and a folder to a file", async () => {
  const { here, there, hand } = machines({ "a/file": "1", "a/folder/inner": "2" });
  await hand();
  rmSync(join(here, "a"), { recursive: true });
  writeFiles(here, { "a/file/inner": "3", "a/folder": "4" });
  await hand();
  expect(listed(join(there, "a"))).toEqual(["file", "file/inner", "folder"]);
});

test("what the journal never took is undone, even if it was sent", async () => {
  const { here, ours, hand } = machines({ "a/changed": "kept", "a/removed": "kept", "a/replaced": "kept" });
  await hand();
  for (const name of ["removed", "replaced"]) rmSync(join(here, "a", name));
  mkdirSync(join(here, "a/replaced"));
  writeFiles(here, { "a/changed": "late", "a/added": "late", "a/replaced/inner": "late" });
  await ours.send("a");
  await ours.reset("a");
  const names = ["changed", "removed", "replaced"];
  expect(listed(join(here, "a"))).toEqual(names);
  expect(names.map((name) => readFileSync(join(here, "a", name), "utf8"))).toEqual(["kept", "kept", "kept"]);
});
