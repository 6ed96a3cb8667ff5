import { randomUUID } from "node:crypto";
import { link, mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { hasCode } from "../../common/errors.js";
import { removeTree } from "../../workspace/files.js";
import { foldersUpTo, syncFolders } from "../../workspace/sync.js";
import type { Storage } from "./storage.js";

export function folderStorage(root: string): Storage {
  async function write(key: string, value: Uint8Array | string, place: (draft: string, path: string) => Promise<void>) {
    const path = join(root, key);
    // Several machines may write one key at once.
    const draft = `${path}.${randomUUID()}.tmp`;
    const made = await mkdir(dirname(path), { recursive: true });
    try {
      await writeFile(draft, value, { flush: true });
      await place(draft, path);
    } finally {
      await rm(draft, { force: true });
    }
    await syncFolders(foldersUpTo(dirname(path), dirname(made ?? path)));
  }

  return {
    get: (key) => readFile(join(root, key)).catch(unless("ENOENT", undefined)),
    put: (key, value) => write(key, value, rename),
    create: (key, value) => write(key, value, link).then(() => true, unless("EEXIST", false)),
    removeFolder: (key) => removeTree(join(root, key)),
  };
}

function unless<Result>(code: string, instead: Result) {
  return (error: unknown): Result => {
    if (hasCode(error, code)) return instead;
    throw error;
  };
}
