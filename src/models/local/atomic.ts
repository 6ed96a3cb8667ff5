import { mkdir, mkdtemp, readdir, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { hasCode } from "../../common/errors.js";

const DRAFT = ".partial-";
/** No download lasts this long, so an older draft was left by a process that died. */
const ABANDONED_MS = 24 * 60 * 60 * 1000;

/**
 * Has `build` make a file or folder at a private path, then moves it to `target`.
 * So `target` is whole or absent, whatever is interrupted and however many processes build it at once.
 */
export async function buildAtomically(target: string, build: (draft: string) => Promise<void>): Promise<void> {
  const parent = dirname(target);
  await mkdir(parent, { recursive: true });
  await removeAbandoned(parent);
  const folder = await mkdtemp(join(parent, DRAFT));
  try {
    const draft = join(folder, "draft");
    await build(draft);
    await rename(draft, target).catch((error: unknown) => {
      const builtByAnother = hasCode(error, "ENOTEMPTY", "EEXIST");
      if (!builtByAnother) throw error;
    });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function removeAbandoned(parent: string): Promise<void> {
  for (const name of await readdir(parent)) {
    if (!name.startsWith(DRAFT)) continue;
    // Its owner may finish and remove it at any moment.
    const info = await stat(join(parent, name)).catch(() => undefined);
    if (info && Date.now() - info.mtimeMs > ABANDONED_MS)
      await rm(join(parent, name), { recursive: true, force: true });
  }
}
