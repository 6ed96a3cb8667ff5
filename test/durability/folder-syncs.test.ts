/** What covey has said is stored must outlast a power cut, names included. */
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { folderStorage } from "../../src/store/shared/folder.js";
import { syncFolders, syncNow } from "../../src/workspace/sync.js";
import { tempDir } from "../support/files.js";
import { project } from "../tools/support.js";

vi.mock("../../src/workspace/sync.js", { spy: true });

test("a write syncs the folders that name its file and each new folder", async () => {
  const top = tempDir();
  const storage = folderStorage(join(top, "root"));
  await storage.put("run/a", "1");
  await storage.create("run/b", "2");
  const [run, root] = [join(top, "root/run"), join(top, "root")];
  expect(vi.mocked(syncFolders).mock.calls).toEqual([[[run, root, top]], [[run]]]);
});

test("a move and a deletion sync the folders that they change", async () => {
  const { call, context } = project({ "old/a": "1", "gone/b": "2" });
  await call("move_file", { from: "old/a", to: "new/deep/a" });
  await call("delete_file", { path: "gone/b" });
  const changed = ["new/deep", "new", ".", "old", "gone"].map((name) => join(context.projectDir, name));
  expect(vi.mocked(syncNow).mock.calls.flat()).toEqual(expect.arrayContaining(changed));
});
