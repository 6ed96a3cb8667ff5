/**
 * What builds need and git does not check out: ignored files and submodules. The run copies them once, so that no write
 * reaches the user's. Worktrees get hard links to that copy's packages (see packages.ts), and copies of the rest.
 */
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { isClosed, nameIn } from "../confine.js";
import { MB, removeFile, removeTree, writeAtomically } from "../files.js";
import { git, records } from "../git.js";
import { includeFlag } from "../included.js";
import { isSecretFile } from "../secret-files.js";
import { copy, copyTree, entriesIn, link } from "./copy-tree.js";
import { isSecretInPackage, lendPackages, stockPackages } from "./packages.js";
import { entryAt, foldersAbove, obstacleTo } from "./paths.js";
import { Repository, type RunPlace } from "./repository.js";

const PACKAGES = /(^|\/)(node_modules|bower_components|\.yarn|\.?venv|vendor|Pods|deps)$/;
/** For all else that is ignored, which may be a data set or a build cache. A file counts as at least one block. */
const MOST_BYTES_EACH = 64 * MB;
const MOST_BYTES_IN_ALL = 256 * MB;
const BLOCK = 4096;

const Listing = z.array(z.object({ name: z.string(), packages: z.boolean(), included: z.boolean().optional() }));
type Listing = z.infer<typeof Listing>;

/** The paths, from the repository's top, that worktrees are lent. */
export function borrowedNames(repo: Repository): string[] {
  return readListing(repo)?.map(({ name }) => name) ?? [];
}

/** Those of them that `.worktreeinclude` asks for. Each is a file. */
export function includedNames(repo: Repository): string[] {
  return readListing(repo)?.flatMap(({ name, included }) => (included ? name : [])) ?? [];
}

/** What the user's tree had that was neither in the snapshot nor lent: secret files, large folders, other repositories. */
export function unlentNames(repo: Repository): string[] {
  const path = join(repo.stateDir, "borrowed", "unlent.json");
  return fs.existsSync(path) ? z.array(z.string()).parse(JSON.parse(fs.readFileSync(path, "utf8"))) : [];
}

function readListing(repo: Repository): Listing | undefined {
  const path = join(repo.stateDir, "borrowed", "listing.json");
  return fs.existsSync(path) ? Listing.parse(JSON.parse(fs.readFileSync(path, "utf8"))) : undefined;
}

/** Makes the run's copy, unless it is there. It appears whole or not at all. */
export async function borrow(repo: Repository, snapshot: string): Promise<void> {
  if (readListing(repo)) return;
  const { listing, unlent, stocked } = await choose(repo, snapshot);
  await stockPackages(repo, stocked);
  fs.mkdirSync(repo.stateDir, { recursive: true });
  const draft = fs.mkdtempSync(join(repo.stateDir, "borrowing-"));
  try {
    for (const { name, packages, included } of listing) {
      if (included) {
        copyIncluded(join(repo.top, name), join(draft, "files", name));
        continue;
      }
      if (stocked.includes(name)) continue;
      const secret = packages ? isSecretInPackage : isSecretFile;
      const copying = {
        from: repo.top,
        to: join(draft, "files"),
        wanted(each: string) {
          if (secret(each) && !packages) unlent.push(each);
          return !secret(each);
        },
        place: copy,
      };
      await copyTree(name, packages ? fs.statSync(join(repo.top, name)) : fs.lstatSync(join(repo.top, name)), copying);
    }
    writeAtomically(join(draft, "unlent.json"), JSON.stringify(unlent));
    writeAtomically(join(draft, "listing.json"), JSON.stringify(listing));
    fs.renameSync(draft, join(repo.stateDir, "borrowed"));
  } catch (error) {
    await removeTree(draft);
    // Another process may have finished first.
    if (!readListing(repo)) throw error;
  }
}

/** Copies the packages ahead of `borrow`, which then need only see that none has been added or removed since. */
export async function borrowAhead(run: RunPlace, signal: AbortSignal): Promise<void> {
  const repo = await Repository.find(run);
  if (!repo || readListing(repo)) return;
  const args = ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z"];
  const ignored = records(await git(args, repo.options)).filter(isNotCoveys);
  const names = outermost(ignored, repo.top).filter((name) => holdsPackages(repo.top, name) && !holdsRun(repo, name));
  await stockPackages(repo, names, signal);
}

const isNotCoveys = (name: string) => !/(^|\/)\.covey(\/|$)/.test(name);

function holdsRun({ top, run }: Repository, name: string): boolean {
  return nameIn(join(top, name), fs.realpathSync(run.runDir)) !== undefined;
}

/** A link is followed, so that no write reaches the user's file. */
function copyIncluded(from: string, to: string): void {
  fs.mkdirSync(dirname(to), { recursive: true });
  removeFile(to);
  copy(from, to);
}

export function lentFolder(repo: Repository): string {
  return join(repo.stateDir, "borrowed", "files");
}

/** Fills a new worktree. What git has put there stays. */
export async function lend(repo: Repository, folder: string): Promise<void> {
  const from = lentFolder(repo);
  for (const { name, packages } of readListing(repo) ?? []) {
    const [source, there] = [entryAt(from, name), entryAt(folder, name)];
    const taken = there && !(there.isDirectory() && fs.readdirSync(join(folder, name)).length === 0);
    if (taken || obstacleTo(folder, name)) continue;
    const stocked = packages && (await lendPackages(repo, name, folder));
    if (source && !stocked)
      await copyTree(name, source, { from, to: folder, wanted: () => true, place: packages ? link : copy });
    if (isVirtualEnv(join(folder, name))) await relocate(join(folder, name), repo.top, folder);
  }
}

/** `tree` is the output of `git ls-tree -z`. */
export function submodulesIn(tree: string): string[] {
  return records(tree).flatMap((entry) => /^160000 .*?\t(.+)$/s.exec(entry)?.[1] ?? []);
}

/** `stocked` are the ignored folders of packages. */
async function choose(repo: Repository, snapshot: string) {
  const [folders, { ignored, others, included }] = await Promise.all([
    git(["ls-tree", "-r", "-d", "-z", snapshot], repo.options),
    namesOutside(repo, snapshot),
  ]);
  const submodules = submodulesIn(folders);
  const listing: Listing = [];
  const unlent = others.filter((name) => name.endsWith("/") || isSecretFile(name));
  let room = MOST_BYTES_IN_ALL;
  for (const name of [...submodules, ...outermost(ignored, repo.top)]) {
    const path = join(repo.top, name);
    if (!fs.existsSync(path) || holdsRun(repo, name)) continue;
    const packages = holdsPackages(repo.top, name);
    if (!packages && !submodules.includes(name)) {
      const most = Math.min(room, MOST_BYTES_EACH);
      const barred = isClosed(name) || nameIn(repo.top, fs.realpathSync(path)) === undefined;
      const size = barred ? Number.POSITIVE_INFINITY : sizeOf(path, most);
      if (size > most) {
        unlent.push(name);
        continue;
      }
      room -= size;
    }
    listing.push({ name, packages });
  }
  for (const name of included) {
    const isFile = fs.statSync(join(repo.top, name), { throwIfNoEntry: false })?.isFile();
    if (isFile) listing.push({ name, packages: false, included: true });
  }
  const stocked = listing.flatMap(({ name, packages }) => (packages && !submodules.includes(name) ? name : []));
  return { listing, unlent, stocked };
}

/** What the user's tree has beyond the snapshot: what git ignores, what it does not, and what is to be included. */
export async function namesOutside(repo: Repository, snapshot: string) {
  return repo.withIndex(async (index) => {
    const options = { ...repo.optionsIn(repo.top), index };
    const list = async (...flags: string[]) =>
      records(await git(["ls-files", "--others", "-z", ...flags], options)).filter(isNotCoveys);
    await git(["read-tree", snapshot], options);
    const includes = includeFlag(repo.top, repo.prefix);
    const [ignored, others, included] = await Promise.all([
      list("--ignored", "--exclude-standard", "--directory"),
      list("--exclude-standard"),
      includes ? list("--ignored", includes) : [],
    ]);
    return { ignored, others, included };
  });
}

/** Git also lists a folder that is not itself ignored, if all in it is. New files there are work, so it is not lent. */
function outermost(ignored: string[], top: string): string[] {
  const names = ignored.map((name) => name.replace(/\/$/, ""));
  const parents = new Set(names.flatMap(foldersAbove));
  const whole = new Set(names.filter((name) => !parents.has(name) || holdsPackages(top, name)));
  return [...whole].filter((name) => !foldersAbove(name).some((folder) => whole.has(folder)));
}

function holdsPackages(top: string, name: string): boolean {
  const path = join(top, name);
  return isVirtualEnv(path) || (PACKAGES.test(name) && fs.existsSync(`${path}/`));
}

/** Stops counting once past `most`. */
function sizeOf(path: string, most: number): number {
  const stats = fs.lstatSync(path, { throwIfNoEntry: false });
  let size = Math.max(stats?.size ?? 0, BLOCK);
  for (const { name } of stats?.isDirectory() ? entriesIn(path) : []) {
    if (size > most) break;
    size += sizeOf(join(path, name), most - size);
  }
  return size;
}

function isVirtualEnv(folder: string): boolean {
  return fs.existsSync(join(folder, "pyvenv.cfg"));
}

/** A Python environment names its own place and the project's. Left so, its pip would install into the user's. */
async function relocate(environment: string, from: string, to: string): Promise<void> {
  const { glob } = await import("tinyglobby");
  const patterns = ["bin/*", "lib/*/site-packages/{*.pth,*.egg-link,__editable__*.py}"];
  const old = new RegExp(`(?<![\\w./-])${from.replace(/[^\w/]/g, "\\$&")}(?![\\w.-])`, "g");
  for (const path of await glob(patterns, { cwd: environment, absolute: true, followSymbolicLinks: false })) {
    const stats = fs.lstatSync(path);
    const text = stats.isFile() && stats.size < MB ? fs.readFileSync(path, "utf8") : "";
    const moved = text.replace(old, () => to);
    if (moved === text || text.includes("\0")) continue;
    fs.rmSync(path);
    fs.writeFileSync(path, moved, { mode: stats.mode });
  }
}
