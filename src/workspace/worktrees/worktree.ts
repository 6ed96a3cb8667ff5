/**
 * One agent's worktree. Its `holder` file names the op whose work the files are. That file is removed only once the work
 * is on the op's ref, and written only once the files are whole. So a worktree without it can always be made anew,
 * and that file without its worktree means that work was lost.
 */

import { existsSync, lstatSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { CoveyError } from "../../common/errors.js";
import { removeTree, writeAtomically } from "../files.js";
import { git, records, tryGit } from "../git.js";
import { isSecretFile } from "../secret-files.js";
import { borrowedNames, lend, lentFolder, submodulesIn, unlentNames } from "./borrowed.js";
import { workRef, workSubject } from "./branches.js";
import { settle } from "./conflicts.js";
import { Contents } from "./contents.js";
import { droppedFiles } from "./dropped.js";
import { merge } from "./merge.js";
import { entryAt, foldersAbove } from "./paths.js";
import { Registration } from "./registration.js";
import { type Repository, safeName } from "./repository.js";
import { makeWorktreeRoot } from "./root.js";
import { LISTING, secretsAmong, versionsIn, withholds } from "./withheld.js";

/** An op's files, and those of them in which a merge left conflicts. */
export interface Work {
  commit: string;
  conflicts: string[];
}

export class Worktree {
  private readonly folder: string;
  private readonly holderFile: string;
  /** It exists while the holder's files are all on its ref, and it is not at work. */
  private readonly savedFile: string;
  private readonly registration: Registration;
  readonly contents: Contents;

  constructor(
    private readonly repo: Repository,
    private readonly snapshot: string,
    name: string,
    root = makeWorktreeRoot(repo),
  ) {
    this.folder = join(root, name);
    this.holderFile = join(repo.stateDir, "agents", name, "holder");
    this.savedFile = join(repo.stateDir, "agents", name, "saved");
    this.contents = new Contents(repo, this.folder, dirname(this.holderFile));
    this.registration = new Registration(repo, this.folder);
  }

  async enter(opId: string, bases: readonly string[], guest: boolean): Promise<{ dir: string; conflicts: string[] }> {
    const { repo } = this;
    this.refuseLost(opId);
    const holder = this.holder();
    await this.undo();
    const saved = await repo.resolve(workRef(repo, opId));
    // An op that came to work may have done some, so it never becomes a guest.
    if (!guest) rmSync(this.guestFile(opId), { force: true });
    else if (!saved) writeAtomically(this.guestFile(opId), "");
    const complete = saved && (await repo.heads([saved, ...bases])).join() === saved;
    if (holder === opId && complete) {
      await this.registration.repair(saved, this.contents.index);
    } else await this.moveTo(opId, bases, holder, saved);
    rmSync(this.savedFile, { force: true });
    const dir = join(this.folder, repo.prefix);
    mkdirSync(dir, { recursive: true });
    return { dir, conflicts: await this.unresolved(opId) };
  }

  async unresolved(opId: string): Promise<string[]> {
    const paths = this.conflictsOf(opId);
    this.refuseLost(opId);
    if (paths.length > 0 && this.holder() !== opId) throw new Error(`Op ${opId} is not in its worktree.`);
    return (await settle(paths, this.folder, this.repo)).map((path) => this.repo.shown(path));
  }

  async whyNotSaved(name: string): Promise<string | undefined> {
    const path = join(this.repo.prefix, name);
    const options = { ...this.repo.optionsIn(this.folder), index: this.contents.index };
    const way = [...foldersAbove(path), path];
    const lost = "so a change to it would be lost with this worktree";
    const tree = await git(["ls-tree", "-z", this.snapshot, "--", ...way.map((each) => `:(literal)${each}`)], options);
    if (submodulesIn(tree).some((each) => way.includes(each))) {
      return `${name} is in a submodule, ${lost}. Say in your reply what it needs.`;
    }
    if (this.contents.isFromSetup(path)) {
      return `${name} was made by the worktree's setup, ${lost}. Say in your reply what it needs.`;
    }
    const lent = borrowedNames(this.repo).some((each) => way.includes(each));
    if (!lent && (await tryGit(["check-ignore", "--", `./${path}`], options)) === undefined) return undefined;
    return `${name} is ignored by git, ${lost}. Use a path that is not ignored, or say in your reply what it needs.`;
  }

  /** What has been written since the holder came, other than during `spans`, where no commit will take it. */
  async dropped(spans: readonly [number, number][]): Promise<string[]> {
    if (this.holder() === undefined) return [];
    const names = await droppedFiles(
      { ...this.repo.optionsIn(this.folder), index: this.contents.index },
      lentFolder(this.repo),
      this.recentOutside(spans),
    );
    return names.map((name) => this.repo.shown(name));
  }

  /** The secret files that have been written so, if they must stay on this machine. */
  async withheld(spans: readonly [number, number][]): Promise<string[]> {
    if (!withholds(this.repo) || this.holder() === undefined) return [];
    const options = { ...this.repo.optionsIn(this.folder), index: this.contents.index };
    const names = records(await git(["ls-files", "--cached", "--others", "--exclude-standard", "-z"], options));
    const isRecent = this.recentOutside(spans);
    const written = names.filter((name) => isSecretFile(name) && isRecent(entryAt(this.folder, name)?.ctimeMs ?? 0));
    return written.map((name) => this.repo.shown(name));
  }

  private recentOutside(spans: readonly [number, number][]): (ms: number) => boolean {
    const marks = [this.holderFile, this.contents.setupFile].map((path) => lstatSync(path, { throwIfNoEntry: false }));
    const since = Math.max(...marks.map((stats) => stats?.ctimeMs ?? 0));
    return (ms) => ms > since && !spans.some(([from, to]) => ms >= from && ms <= to);
  }

  /** What the user's tree has and this does not, named from the project's folder. */
  lacks(): string[] {
    const absent = unlentNames(this.repo).filter((name) => !existsSync(join(this.folder, name)));
    return [...new Set(absent)].map((name) => this.repo.shown(name));
  }

  /** A check may use git here, as to stage files. It cannot reach the user's files or refs. */
  async bounds(): Promise<{ readOnly: string[]; writable: string[] }> {
    const { top, commonDir, run } = this.repo;
    const listed = records(await this.repo.git(["worktree", "list", "--porcelain", "-z"]));
    const trees = listed.flatMap((line) => /^worktree (.+)$/s.exec(line)?.[1] ?? []);
    const stores = ["objects", "lfs"].map((name) => join(commonDir, name));
    return {
      readOnly: [...new Set([top, commonDir, ...trees.filter((tree) => dirname(tree) !== dirname(this.folder))])],
      writable: [this.folder, this.registration.gitDir, ...stores, join(run.runDir, "artifacts")].filter(existsSync),
    };
  }

  others(): { hidden: string[]; shown: string[] } {
    const { gitDir } = this.registration;
    const refs = join(this.repo.commonDir, this.repo.hidden);
    // The project's folder is writable, and may be only a part of the worktree.
    const shown = this.repo.prefix ? [gitDir, this.folder] : [gitDir];
    return { hidden: [dirname(this.folder), dirname(gitDir), refs], shown };
  }

  /** Notes the files, for `undo`. */
  async mark(opId: string): Promise<void> {
    this.refuseLost(opId);
    await this.contents.mark(await this.tipOf(opId));
  }

  /** As `Contents.undo`, unless the worktree is gone. */
  async undo(keepEdits = false): Promise<void> {
    if (this.holder() !== undefined) await this.contents.undo(keepEdits);
  }

  async commit(opId: string): Promise<string> {
    this.refuseLost(opId);
    if (this.holder() !== opId) return this.tipOf(opId);
    const commit = await this.save(opId);
    await this.registration.reset(commit, this.contents.index);
    writeAtomically(this.savedFile, "");
    return commit;
  }

  async shelve(): Promise<void> {
    if (this.holder() === undefined) return;
    try {
      await this.saveHeld();
      writeAtomically(this.savedFile, "");
    } catch (error) {
      // The files are still here, and must not hide why the op stopped. A release saves them, or says why it cannot.
      if (!(error instanceof CoveyError)) throw error;
    }
  }

  async checkpoint(opId: string): Promise<Work | undefined> {
    const { repo } = this;
    let commit = existsSync(this.guestFile(opId)) ? undefined : await repo.resolve(workRef(repo, opId));
    if (commit && this.holder() === opId) {
      const tree = await this.contents.peek(commit);
      // With no time of its own, the same files make the same commit.
      const time = await repo.git(["rev-list", "-1", "--no-commit-header", "--format=%ct", commit]);
      commit = await this.commitOf(tree, opId, commit, `@${time} +0000`);
    }
    return commit && commit !== this.snapshot ? { commit, conflicts: this.conflictsOf(opId) } : undefined;
  }

  async adopt(opId: string, work: Work | undefined): Promise<void> {
    const { repo } = this;
    rmSync(this.holderFile, { force: true });
    rmSync(this.lostFile(opId), { force: true });
    rmSync(this.conflictsFile(opId), { force: true });
    if (work?.conflicts.length) writeAtomically(this.conflictsFile(opId), JSON.stringify(work.conflicts));
    if (work) await repo.setRef(workRef(repo, opId), work.commit);
    else if (await repo.resolve(workRef(repo, opId))) await repo.git(["update-ref", "-d", workRef(repo, opId)]);
  }

  async release(justSaved = false): Promise<void> {
    this.noteLoss();
    if (!justSaved || !existsSync(this.savedFile)) await this.saveHeld();
    rmSync(this.holderFile, { force: true });
    await this.registration.remove();
    await removeTree(this.folder);
    await removeTree(dirname(this.holderFile));
  }

  /** The op whose work the files are. */
  holder(): string | undefined {
    return existsSync(this.holderFile) && !this.isRemoved() ? readFileSync(this.holderFile, "utf8") : undefined;
  }

  /** The folder alone proves nothing: a write to a file in it makes it again. */
  private isRemoved(): boolean {
    return !lstatSync(this.folder, { throwIfNoEntry: false }) || this.registration.isGone();
  }

  private noteLoss(): void {
    if (!existsSync(this.holderFile) || !this.isRemoved()) return;
    const holder = readFileSync(this.holderFile, "utf8");
    if (!existsSync(this.savedFile) && !existsSync(this.guestFile(holder))) writeAtomically(this.lostFile(holder), "");
    rmSync(this.holderFile);
  }

  /** Throws once, so that the op fails and its agent, which remembers its edits, is told on its next try. */
  private refuseLost(opId: string): void {
    this.noteLoss();
    if (!existsSync(this.lostFile(opId))) return;
    rmSync(this.lostFile(opId));
    throw new CoveyError(
      "its worktree was removed with work that had not been saved, so its edits are gone and must be made again",
      { code: "worktree-lost" },
    );
  }

  private async tipOf(opId: string): Promise<string> {
    const tip = await this.repo.resolve(workRef(this.repo, opId));
    if (!tip) throw new Error(`Op ${opId} has not entered a worktree.`);
    return tip;
  }

  private async moveTo(opId: string, bases: readonly string[], holder?: string, saved?: string): Promise<void> {
    const { repo, folder } = this;
    const held = await this.saveHeld();
    const start = (holder === opId && held) || saved || this.snapshot;
    const { commit, conflicts } = await merge(start, bases, repo);
    rmSync(this.holderFile, { force: true });
    const known = [...new Set([...this.conflictsOf(opId), ...conflicts])].sort();
    if (conflicts.length > 0) writeAtomically(this.conflictsFile(opId), JSON.stringify(known));
    await repo.setRef(workRef(repo, opId), commit);

    if (holder === undefined) {
      await this.release();
      mkdirSync(dirname(this.contents.index), { recursive: true });
      mkdirSync(folder, { recursive: true });
    }
    await this.contents.checkOut(commit);
    if (holder === undefined) await lend(repo, folder);
    await this.registration.reset(commit, this.contents.index);
    rmSync(this.savedFile, { force: true });
    writeAtomically(this.holderFile, opId);
  }

  private async saveHeld(): Promise<string | undefined> {
    const holder = this.holder();
    return holder === undefined || existsSync(this.guestFile(holder)) ? undefined : this.save(holder);
  }

  /** Puts the files on the op's ref. */
  private async save(opId: string): Promise<string> {
    await this.undo();
    await this.unresolved(opId);
    const tip = await this.tipOf(opId);
    const tree = await this.contents.record(tip);
    const commit = await this.commitOf(tree, opId, tip);
    if (commit !== tip) await this.repo.setRef(workRef(this.repo, opId), commit);
    return commit;
  }

  /** Commits that the agent made on top of the snapshot stay in the history, unless they would carry a secret file away. */
  private async commitOf(tree: string, opId: string, tip: string, date?: string): Promise<string> {
    const { repo } = this;
    const head = await this.registration.head();
    const leaks = async () =>
      withholds(repo) &&
      secretsAmong(await versionsIn([`${head}`, `^${tip}`], { ...repo.options, ...LISTING })).names.size > 0;
    const own = head && head !== tip && (await repo.contains(head, this.snapshot)) && !(await leaks()) ? [head] : [];
    const parents = await repo.heads([tip, ...own]);
    const [first = tip] = parents;
    const unchanged = parents.length === 1 && (await repo.treeOf(first)) === tree;
    return unchanged ? first : repo.commitTree(tree, parents, workSubject(opId), date);
  }

  private guestFile(opId: string): string {
    return join(this.repo.stateDir, "guests", safeName(opId));
  }

  private lostFile(opId: string): string {
    return join(this.repo.stateDir, "lost", safeName(opId));
  }

  private conflictsFile(opId: string): string {
    return join(this.repo.stateDir, "conflicts", `${safeName(opId)}.json`);
  }

  private conflictsOf(opId: string): string[] {
    const path = this.conflictsFile(opId);
    return existsSync(path) ? z.array(z.string()).parse(JSON.parse(readFileSync(path, "utf8"))) : [];
  }
}
