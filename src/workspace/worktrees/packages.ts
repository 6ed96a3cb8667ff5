/**
 * The run's copy of the project's installed packages. Worktrees get hard links to it, so agents can spoil it, and never
 * the user's. A run that ends compares it with the user's, byte for byte, and stamps the files that are the same. The
 * next run takes the copy for itself alone, and uses only what still has its stamp on both sides.
 */
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { setImmediate as breathe } from "node:timers/promises";
import * as z from "zod";
import { hasCode, ignoring } from "../../common/errors.js";
import { MB, removeTree } from "../files.js";
import { isSecretFile } from "../secret-files.js";
import { copy, copyTree, entriesIn, link, unlessUnreadable } from "./copy-tree.js";
import { entryAt } from "./paths.js";
import { type Repository, type RunPlace, stateDirOf } from "./repository.js";

const MOST_KEPT_BYTES = 4096 * MB;

/** In a copy: the packages, and a tree of links to them that the first worktree takes whole. */
const FILES = "files";
const SPARE = "spare";

/** Each is a name, then its stamp in the user's tree, then in the copy. */
const Stamps = z.array(z.tuple([z.string(), z.string(), z.string()]));
type Stamps = z.infer<typeof Stamps>;

/** What was copied. Adding, removing or renaming an entry changes the stamp of its folder. */
const Source = z.object({ top: z.string(), names: z.array(z.string()), folders: Stamps });
/** What the comparison found to be the same, and if that was all, the stamps of the spare's folders. */
const Seal = z.object({ files: Stamps, spare: z.array(z.string()).optional() });

const ownCopy = (run: RunPlace) => join(stateDirOf(run), "packages");
/** Beside the runs, where neither an agent's commands nor a check can write. */
const keptCopy = ({ runDir }: RunPlace) => join(dirname(runDir), ".packages");

/** Packages ship certificates and test keys that they need. A user's own secrets there are dotfiles. */
export const isSecretInPackage = (name: string) => basename(name).startsWith(".") && isSecretFile(name);

/** No program can set a change time, so a stamp cannot be forged by one that edits a file, or by a cloned project. */
function stampOf(path: string): string {
  const stats = ignoring(["ENOENT", "ENOTDIR", "EACCES", "ELOOP"], () => fs.lstatSync(path));
  return stats ? `${stats.ino} ${stats.size} ${stats.ctimeMs}` : "";
}

/** A folder of packages may be a link to one. */
const folderStamp = (top: string, name: string) => stampOf(`${top}/${name}/`);

/** Undefined for a record that a crash has damaged, or that covey did not write. */
function read<T>(schema: z.ZodType<T>, copied: string, name: string): T | undefined {
  if (!entryAt(dirname(copied), `${basename(copied)}/${name}`)?.isFile()) return undefined;
  try {
    return schema.safeParse(JSON.parse(fs.readFileSync(join(copied, name), "utf8"))).data;
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/** Whether the copy has the same entries as the user's `names` now have. */
function isCurrent(copied: string, top: string, names: string[]): boolean {
  const source = read(Source, copied, "source.json");
  if (source?.top !== top || source.names.toSorted().join("\0") !== names.toSorted().join("\0")) return false;
  const files = join(copied, FILES);
  const same = ([name, user, own]: Stamps[number]) =>
    folderStamp(top, name) === user && folderStamp(files, name) === own;
  return names.every((name) => source.folders.some(([each]) => each === name)) && source.folders.every(same);
}

/** Gives the run a copy of the folders `names`, unless it has one. It appears whole or not at all. */
export async function stockPackages({ run, top }: Repository, names: string[], signal?: AbortSignal): Promise<void> {
  const own = ownCopy(run);
  if (isCurrent(own, top, names) || (names.length === 0 && ![own, keptCopy(run)].some(fs.existsSync))) return;
  fs.mkdirSync(dirname(own), { recursive: true });
  const work = fs.mkdtempSync(join(dirname(own), "borrowing-"));
  try {
    const [old, fresh] = [join(work, "old"), join(work, "new")];
    ignoring(["ENOENT"], () => fs.renameSync(own, join(work, "outdated")));
    ignoring(["ENOENT"], () => fs.renameSync(keptCopy(run), old));
    if (names.length === 0) return;
    const { whole, sound } = verify(old, top, names);
    if (whole) fs.rmSync(join(old, "seal.json"));
    else await build(fresh, top, names, (name) => (sound.has(name) ? join(old, FILES, name) : undefined), signal);
    // Another process may have finished first.
    ignoring(["ENOTEMPTY", "EEXIST"], () => fs.renameSync(whole ? old : fresh, own));
  } finally {
    await removeTree(work);
  }
}

/** Which files of a kept copy can be used, and whether all of it can, as it stands. */
function verify(kept: string, top: string, names: string[]): { whole: boolean; sound: Set<string> } {
  const { files = [], spare } = read(Seal, kept, "seal.json") ?? {};
  const same = ([name, user, own]: Stamps[number]) =>
    stampOf(`${top}/${name}`) === user && stampOf(`${kept}/${FILES}/${name}`) === own && own !== "";
  const sound = new Set(files.filter(same).map(([name]) => name));
  const whole =
    sound.size === files.length && isCurrent(kept, top, names) && spare?.join() === spareStamps(kept).join();
  return { whole, sound };
}

function spareStamps(copied: string): string[] {
  return read(Source, copied, "source.json")?.folders.map(([name]) => folderStamp(join(copied, SPARE), name)) ?? [];
}

/** `reusable` gives the place of a file that can be moved here instead of copied. */
async function build(
  copied: string,
  top: string,
  names: string[],
  reusable: (name: string) => string | undefined,
  signal?: AbortSignal,
): Promise<void> {
  const to = join(copied, FILES);
  const seen: [string, string][] = [];
  for (const name of names) {
    await copyTree(name, fs.statSync(join(top, name)), {
      from: top,
      to,
      signal,
      wanted: (each) => !isSecretInPackage(each),
      onFolder: (each) => seen.push([each, folderStamp(top, each)]),
      place(from, path, each) {
        const there = reusable(each);
        if (there) fs.renameSync(there, path);
        else copy(from, path);
      },
    });
  }
  const folders = seen.map(([name, user]) => [name, user, folderStamp(to, name)]);
  await makeSpare(copied, names, signal);
  fs.writeFileSync(join(copied, "source.json"), JSON.stringify({ top, names, folders }));
}

async function makeSpare(copied: string, names: string[], signal?: AbortSignal): Promise<void> {
  await removeTree(join(copied, SPARE));
  for (const name of names) await linkTree(copied, name, join(copied, SPARE), signal);
}

/** Resolves to whether the copy has that folder. */
async function linkTree(copied: string, name: string, to: string, signal?: AbortSignal): Promise<boolean> {
  const from = join(copied, FILES);
  const source = entryAt(from, name);
  if (source) await copyTree(name, source, { from, to, signal, wanted: () => true, place: link });
  return source !== undefined;
}

/** Puts the packages `name` in a new worktree. Resolves to whether the run's copy has them. */
export async function lendPackages({ run }: Repository, name: string, worktree: string): Promise<boolean> {
  const [spare, to] = [join(ownCopy(run), SPARE, name), join(worktree, name)];
  if (fs.existsSync(spare)) {
    fs.mkdirSync(dirname(to), { recursive: true });
    try {
      fs.renameSync(spare, to);
      return true;
    } catch (error) {
      if (!hasCode(error, "EXDEV", "ENOENT")) throw error;
    }
  }
  return linkTree(ownCopy(run), name, worktree);
}

/** Leaves the run's copy for the next run, in place of any other. Its worktrees and commands must be gone. */
export async function keepPackages(run: RunPlace): Promise<void> {
  const own = ownCopy(run);
  // What a kill left half made.
  for (const { name } of entriesIn(dirname(own))) {
    if (name.startsWith("borrowing-")) await removeTree(join(dirname(own), name));
  }
  if (!fs.existsSync(own)) return;
  const work = fs.mkdtempSync(join(dirname(own), "borrowing-"));
  const copied = join(work, "copy");
  try {
    fs.renameSync(own, copied);
    if (!(await seal(copied))) return;
    ignoring(["ENOENT"], () => fs.renameSync(keptCopy(run), join(work, "replaced")));
    fs.renameSync(copied, keptCopy(run));
  } catch (error) {
    // A full disk, or a copy that commands have wrecked, costs only the next run's time.
    if (!(error instanceof Error && "errno" in error)) throw error;
  } finally {
    await removeTree(work);
  }
}

/** Resolves to whether the copy is worth keeping. */
async function seal(copied: string): Promise<boolean> {
  const source = read(Source, copied, "source.json");
  if (!source) return false;
  const { top, names, folders } = source;
  // A new link changes a file's stamp, so this comes first.
  await makeSpare(copied, names);
  const files: Stamps = [];
  let [bytes, whole] = [0, true];
  for (const [folder] of folders) {
    await breathe();
    // Each of the user's files is looked for, so that one which could not be read before is not lacking for ever.
    const entries = unlessUnreadable(() => fs.readdirSync(join(top, folder), { withFileTypes: true })) ?? [];
    const there = entryAt(join(copied, FILES), folder)?.isDirectory();
    for (const entry of entries) {
      const name = `${folder}/${entry.name}`;
      if (!entry.isFile() || entry.name === ".git" || isSecretInPackage(name)) continue;
      const [user, own] = [join(top, name), join(copied, FILES, name)];
      const stamps: Stamps[number] = [name, stampOf(user), stampOf(own)];
      const size = there ? unlessUnreadable(() => sizeIfSame(user, own)) : undefined;
      if (size === undefined) whole = false;
      else files.push(stamps);
      bytes += size ?? 0;
      if (bytes > MOST_KEPT_BYTES) return false;
    }
  }
  fs.writeFileSync(
    join(copied, "seal.json"),
    JSON.stringify({ files, spare: whole ? spareStamps(copied) : undefined }),
  );
  return true;
}

const [CHUNK, OTHER_CHUNK] = [Buffer.allocUnsafeSlow(MB / 4), Buffer.allocUnsafeSlow(MB / 4)];

/** Undefined unless the files have the same content, mode and time, and nothing but the spare links to the copy. */
function sizeIfSame(user: string, own: string): number | undefined {
  const [theirs, ours] = [fs.lstatSync(user), fs.lstatSync(own)];
  const alike = ours.mode === theirs.mode && ours.size === theirs.size && Math.abs(ours.mtimeMs - theirs.mtimeMs) < 2;
  if (!alike || ours.nlink > 2 || (ours.ino === theirs.ino && ours.dev === theirs.dev)) return undefined;
  const same = withOpen(user, (a) =>
    withOpen(own, (b) => {
      for (let at = 0; at < ours.size; ) {
        const length = fs.readSync(a, CHUNK);
        if (length === 0 || fs.readSync(b, OTHER_CHUNK) !== length) return false;
        if (CHUNK.compare(OTHER_CHUNK, 0, length, 0, length) !== 0) return false;
        at += length;
      }
      return true;
    }),
  );
  return same ? ours.size : undefined;
}

function withOpen<T>(path: string, work: (file: number) => T): T {
  const file = fs.openSync(path, "r");
  try {
    return work(file);
  } finally {
    fs.closeSync(file);
  }
}

/** It is first moved into `run`, so that no other run takes it while it is being removed. */
export async function removeKeptPackages(run: RunPlace): Promise<void> {
  const dropped = join(run.runDir, "dropped-packages");
  await removeTree(dropped);
  ignoring(["ENOENT"], () => fs.renameSync(keptCopy(run), dropped));
  await removeTree(dropped);
}
