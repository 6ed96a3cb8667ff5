/** One machine's copy of a run's artifacts, kept equal to what the journal says that storage holds. */
import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, relative } from "node:path";
import pLimit from "p-limit";
import type { StoredFile, StoredFiles } from "../../engine/saved.js";
import { isSecretCopy } from "../../workspace/secret-files.js";
import { hashOf } from "../artifacts.js";
import type { SharedRun } from "./shared-run.js";

const TRANSFERS_AT_ONCE = 16;

const folderIn = (path: string) => path.split("/", 1)[0] ?? "";
const same = (a: StoredFile | undefined, b: StoredFile | undefined) =>
  a?.hash === b?.hash && a?.mtime === b?.mtime && a?.executable === b?.executable;

/** Whether an artifact is the copy of a secret file that the user gave as context. It stays on their machine. */
export function isSecretContext(path: string): boolean {
  const name = /^(?:artifacts\/)?_context\/(.+)/s.exec(path)?.[1];
  return name !== undefined && isSecretCopy(name);
}

export class ArtifactCopy {
  /** By folder, then by path. */
  private readonly stored = new Map<string, Map<string, StoredFile>>();
  /** What each file held when it last had this stamp, so that it is read and sent once. */
  private readonly seen = new Map<string, { stamp: string; file: StoredFile }>();
  private readonly limit = pLimit(TRANSFERS_AT_ONCE);

  constructor(
    private readonly root: string,
    private readonly shared: SharedRun,
  ) {}

  /** Takes changes in the journal's order. */
  async receive(changes: readonly StoredFiles[]): Promise<void> {
    for (const [path, file] of changes.flatMap((files) => Object.entries(files))) {
      const files = this.storedIn(folderIn(path));
      if (file) files.set(path, file);
      else files.delete(path);
    }
    await this.restore(changes.flatMap((files) => Object.keys(files)));
  }

  /** Undoes whatever was done in a folder that the journal does not hold. */
  reset(folder: string): Promise<void> {
    return this.restore([...this.storedIn(folder).keys(), ...this.list(folder)]);
  }

  /** Stores the files of a folder that differ from the journal's, and names them. Only regular files travel. */
  async send(folder: string): Promise<StoredFiles> {
    const stored = this.storedIn(folder);
    const changes: StoredFiles = {};
    await this.limit.map(new Set([...stored.keys(), ...this.list(folder)]), async (path) => {
      if (isSecretContext(path) && !stored.has(path)) return;
      const now = this.look(path);
      let file = this.known(path);
      if (now && !file) {
        const content = readFileSync(join(this.root, path));
        file = { hash: hashOf(content), mtime: now.mtime, executable: now.executable };
        if (file.hash !== stored.get(path)?.hash) await this.shared.putBlob(content);
        this.seen.set(path, { stamp: now.stamp, file });
      }
      if (!same(file, stored.get(path))) changes[path] = file ?? null;
    });
    return changes;
  }

  private async restore(paths: readonly string[]): Promise<void> {
    const due = [...new Set(paths)].map((path) => ({ path, file: this.storedIn(folderIn(path)).get(path) }));
    // First, as a file may have given way to a folder.
    for (const { path, file } of due) if (!file && this.look(path)) rmSync(join(this.root, path));
    await this.limit.map(due, async ({ path, file }) => {
      if (!file || same(file, this.known(path))) return;
      const content = await this.shared.getBlob(file.hash);
      const target = join(this.root, path);
      rmSync(target, { recursive: true, force: true });
      mkdirSync(dirname(target), { recursive: true });
      writeFileSync(target, content, { mode: file.executable ? 0o777 : 0o666 });
      // By its time, an op tells a file that it wrote from one that was there before.
      utimesSync(target, file.mtime / 1000, file.mtime / 1000);
      this.seen.set(path, { stamp: this.look(path)?.stamp ?? "", file });
    });
  }

  private storedIn(folder: string): Map<string, StoredFile> {
    const files = this.stored.get(folder) ?? new Map();
    this.stored.set(folder, files);
    return files;
  }

  private known(path: string): StoredFile | undefined {
    const seen = this.seen.get(path);
    return seen?.stamp === this.look(path)?.stamp ? seen?.file : undefined;
  }

  private look(path: string): ({ stamp: string } & Omit<StoredFile, "hash">) | undefined {
    const target = join(this.root, path);
    const stats = existsSync(target) ? lstatSync(target) : undefined;
    if (!stats?.isFile()) return undefined;
    return {
      stamp: `${stats.ino}:${stats.size}:${stats.ctimeMs}`,
      mtime: Math.round(stats.mtimeMs),
      executable: stats.mode & 0o100 ? true : undefined,
    };
  }

  private list(folder: string): string[] {
    const dir = join(this.root, folder);
    if (!existsSync(dir)) return [];
    return readdirSync(dir, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => relative(this.root, join(entry.parentPath, entry.name)));
  }
}
