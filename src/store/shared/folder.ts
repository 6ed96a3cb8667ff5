import { randomUUID } from "node:crypto";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { hasCode } from "../../common/errors.js";
import { removeTree } from "../../workspace/files.js";
import type { Storage } from "./storage.js";

export function folderStorage(root: string): Storage {
  return {
    get: (key) =>
      readFile(join(root, key)).catch((error: unknown) => {
        if (hasCode(error, "ENOENT")) return undefined;
        throw error;
      }),
    async put(key, value) {
      const path = join(root, key);
      // Several machines may put one key at once.
      const draft = `${path}.${randomUUID()}.tmp`;
      await mkdir(dirname(path), { recursive: true });
      await writeFile(draft, value, { flush: true });
      await rename(draft, path);
    },
    removeFolder: (key) => removeTree(join(root, key)),
  };
}
