/** Brings a run's result into the user's files, and leaves their index alone. */
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { CoveyError, messageOf } from "../../common/errors.js";
import { listOf } from "../../common/text.js";
import { removeTree } from "../files.js";
import { git, records } from "../git.js";
import { entryAt, foldersAbove, obstacleTo } from "./paths.js";
import type { Repository } from "./repository.js";

/** A version is `MODE BLOB`, or undefined for no file. */
interface Change {
  path: string;
  /** The versions that hold no edit of the user's: the snapshot's, and that of an earlier apply. */
  from: (string | undefined)[];
  to: string | undefined;
}

export async function apply(snapshot: string, result: string, repo: Repository): Promise<string[]> {
  const appliedRef = `${repo.hidden}/applied`;
  const applied = await repo.resolve(appliedRef);
  const changes = await changesTo(result, applied ? [snapshot, applied] : [snapshot], repo);
  const stage = join(repo.stateDir, "applying");
  await removeTree(stage);
  try {
    await checkOut(changes, result, join(stage, "new"), repo);
    const now = await versionsNow(changes, snapshot, repo);
    const due = changes.filter(({ path, to }) => now.get(path) !== to);
    const removed = new Set(due.filter(({ to }) => !to).map(({ path }) => path));
    const edited = due.flatMap(({ path, from, to }) => {
      if (!from.includes(now.get(path))) return [path];
      return to ? inTheWay(path, removed, repo.top) : [];
    });
    if (edited.length > 0) {
      const names = listOf(
        [...new Set(edited)].map((path) => repo.shown(path)),
        50,
      );
      throw new CoveyError(
        `Nothing was applied: you have changed ${names} since the run began. Set those edits aside and apply again, or commit them and run: git merge ${repo.branch}`,
      );
    }
    swapIn(due, stage, repo);
    await repo.setRef(appliedRef, result);
    return due.map(({ path }) => repo.shown(path));
  } finally {
    await removeTree(stage);
  }
}

async function changesTo(result: string, starts: string[], repo: Repository): Promise<Change[]> {
  const changes = new Map<string, Change>();
  const version = (mode = "", blob = "") => (mode === "000000" ? undefined : `${mode} ${blob}`);
  for (const start of starts) {
    const raw = await git(
      ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules", start, result],
      repo.options,
    );
    for (const [, oldMode, mode, oldBlob, blob, path = ""] of raw.matchAll(
      /:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/g,
    )) {
      if (path.includes("\uFFFD")) throw new CoveyError(`The name ${path} is not UTF-8. Use: git merge ${repo.branch}`);
      const from = [...(changes.get(path)?.from ?? []), version(oldMode, oldBlob)];
      changes.set(path, { path, from, to: version(mode, blob) });
    }
  }
  return [...changes.values()];
}

/** Git writes the new files, so that line endings and filters are as for any checkout. */
function checkOut(changes: Change[], result: string, folder: string, repo: Repository): Promise<void> {
  return repo.withIndex(async (index) => {
    const input = changes.map(({ path, to }) => (to ? `${path}\0` : "")).join("");
    const options = { ...repo.optionsIn(repo.top), index };
    await git(["read-tree", result], options);
    await git(["checkout-index", `--prefix=${folder}/`, "-z", "--stdin"], { ...options, input });
  });
}

/** The user's files as git would record them now. */
function versionsNow(changes: Change[], snapshot: string, repo: Repository): Promise<Map<string, string>> {
  const present = new Set(
    changes.map(({ path }) => path).filter((path) => entryAt(repo.top, path)?.isDirectory() === false),
  );
  return repo.withIndex(async (index) => {
    const input = [...present].map((path) => `${path}\0`).join("");
    const options = { ...repo.optionsIn(repo.top), index };
    await git(["read-tree", snapshot], options);
    await git(["update-index", "--add", "--replace", "--info-only", "-z", "--stdin"], { ...options, input });
    const versions = new Map<string, string>();
    for (const record of records(await git(["ls-files", "--stage", "-z"], options))) {
      const [, version = "", path = ""] = /^(\d+ \w+) \d\t(.+)$/s.exec(record) ?? [];
      if (present.has(path)) versions.set(path, version);
    }
    return versions;
  });
}

/** The user's files that a file at `path` would displace: one where it needs a folder, or those in a folder there. */
function inTheWay(path: string, removed: Set<string>, top: string): string[] {
  const obstacle = obstacleTo(top, path);
  const found = obstacle ? [obstacle] : entryAt(top, path)?.isDirectory() ? filesUnder(path, top) : [];
  return found.filter((each) => !removed.has(each));
}

function filesUnder(path: string, top: string): string[] {
  const entries = fs.readdirSync(join(top, path), { withFileTypes: true });
  return entries.flatMap((each) =>
    each.isDirectory() ? filesUnder(join(path, each.name), top) : join(path, each.name),
  );
}

/**
 * A failure undoes all. Synchronous, so that no signal handler runs part way. After a kill each file is whole, old or
 * new, and the next apply finishes the job.
 */
function swapIn(due: Change[], stage: string, repo: Repository): void {
  const undo: (() => void)[] = [];
  const removalsFirst = due.toSorted((a, b) => Number(Boolean(a.to)) - Number(Boolean(b.to)));
  for (const [n, { path, to }] of removalsFirst.entries()) {
    const [target, backup] = [join(repo.top, path), join(stage, `old-${n}`)];
    try {
      const existed = backUp(target, backup, entryAt(repo.top, path));
      if (to) put(join(stage, "new", path), target);
      else fs.unlinkSync(target);
      undo.push(() => (existed ? put(backup, target) : remove(path, repo)));
    } catch (error) {
      for (const step of undo.reverse()) step();
      throw new CoveyError(`Nothing was applied: cannot write ${repo.shown(path)} (${messageOf(error)}).`, {
        cause: error,
      });
    }
  }
  for (const { path, to } of due) if (!to) pruneAbove(path, repo);
}

function backUp(path: string, backup: string, stats: fs.Stats | undefined): boolean {
  if (!stats || stats.isDirectory()) return false;
  fs.mkdirSync(dirname(backup), { recursive: true });
  if (stats.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(path), backup);
  else fs.copyFileSync(path, backup);
  return true;
}

/** Git knows only the executable bit, so a replaced file keeps its other permissions. A folder there holds no file. */
function put(source: string, target: string): void {
  fs.mkdirSync(dirname(target), { recursive: true });
  const [old, fresh] = [fs.lstatSync(target, { throwIfNoEntry: false }), fs.lstatSync(source)];
  if (old?.isDirectory()) fs.rmSync(target, { recursive: true });
  if (old?.isFile() && fresh.isFile()) {
    fs.chmodSync(source, (old.mode & 0o666) | (fresh.mode & 0o100 ? (old.mode & 0o444) >> 2 : 0));
  }
  fs.renameSync(source, target);
}

function remove(path: string, repo: Repository): void {
  fs.unlinkSync(join(repo.top, path));
  pruneAbove(path, repo);
}

/** As git does, leaves no folder that a removal emptied. */
function pruneAbove(path: string, { top }: Repository): void {
  for (const name of foldersAbove(path).reverse()) {
    const folder = join(top, name);
    if (entryAt(top, name)?.isDirectory() && fs.readdirSync(folder).length === 0) fs.rmdirSync(folder);
  }
}
