/** Where work is kept: each op's on a hidden ref, the result on the run's branch, and the rest on branches beside it. */
import { CoveyError } from "../../common/errors.js";
import { listOf } from "../../common/text.js";
import { originOf } from "./follow.js";
import { MERGE_SUBJECT, merge } from "./merge.js";
import { type Repository, safeName } from "./repository.js";

/** The `commit` that an op handed on, or else its files as they were last saved. */
export interface OpWork {
  id: string;
  commit?: string;
}

const WORK = "Save the work of op ";

export function workRef(repo: Repository, opId: string): string {
  return `${repo.hidden}/work/${safeName(opId)}`;
}

export function workSubject(opId: string): string {
  return WORK + opId;
}

/** Holds the result even if the user renames or deletes its branch. */
function resultRef(repo: Repository): string {
  return `${repo.hidden}/result`;
}

/** The run's branch, with any commits that the user has added to it. */
export async function findResult(repo: Repository): Promise<string | undefined> {
  return (await repo.resolve(`refs/heads/${repo.branch}`)) ?? repo.resolve(resultRef(repo));
}

export async function publish(commit: string, snapshot: string, repo: Repository): Promise<string | undefined> {
  const changed = (await repo.treeOf(commit)) !== (await repo.treeOf(snapshot));
  const old = await repo.resolve(`refs/heads/${repo.branch}`);
  const tip = old && old !== commit ? await withUsersCommits(commit, old, repo) : commit;
  // An earlier result must not stay there to be applied, even if the new one changes nothing.
  if (old !== tip && (changed || old)) {
    if (await isCheckedOut(repo.branch, repo)) {
      throw new CoveyError(`${repo.branch} is checked out, so it cannot move. Switch to another branch, then resume.`, {
        code: "git",
      });
    }
    if (old && !(await repo.contains(tip, old))) await repo.setRef(`${repo.hidden}/work/=${old.slice(0, 12)}`, old);
    await repo.setRef(`refs/heads/${repo.branch}`, tip);
  }
  await repo.setRef(resultRef(repo), commit);
  return changed ? repo.branch : undefined;
}

/** What the user has committed on the branch, whose tip is `old`, stays on it. */
async function withUsersCommits(commit: string, old: string, repo: Repository): Promise<string> {
  const args = [
    "rev-list",
    "--no-commit-header",
    "--format=%ce",
    old,
    "--not",
    commit,
    `--glob=${repo.hidden}/*`,
    "--",
  ];
  const committers = await repo.lines(args);
  if (committers.every((email) => email === "covey@localhost")) return commit;
  const merged = await merge(old, [commit], repo);
  if (merged.conflicts.length === 0) return merged.commit;
  const names = listOf(merged.conflicts.map((path) => repo.shown(path)));
  throw new CoveyError(
    `Your commits on ${repo.branch} conflict with the run's new result, in ${names}. ` +
      `Keep them under another name, then resume: git branch -m ${repo.branch} my-${safeName(repo.run.runId)}`,
  );
}

/** Puts the work that the result lacks on as few branches as hold it all, and returns their names. */
export async function branchLeftovers(snapshot: string, repo: Repository): Promise<string[]> {
  const result = await findResult(repo);
  // What a follow-up began with is the earlier run's to keep.
  const { base } = originOf(repo);
  const kept = [snapshot, result ?? [], (base && (await repo.resolve(base))) ?? []].flat();
  const args = ["rev-list", "--no-commit-header", "--format=%H %s", `--glob=${repo.hidden}/work/*`];
  const nameOf = new Map<string, string>();
  for (const line of await repo.lines([...args, "--not", ...kept, "--"])) {
    const [, commit = "", subject = ""] = /^(\S+) ?(.*)$/s.exec(line) ?? [];
    if (subject === MERGE_SUBJECT) continue;
    nameOf.set(commit, subject.startsWith(WORK) ? safeName(subject.slice(WORK.length)) : commit.slice(0, 7));
  }
  const untouched = await repo.treeOf(snapshot);
  const branches: string[] = [];
  for (const commit of await repo.heads([...nameOf.keys()])) {
    if ((await repo.treeOf(commit)) === untouched) continue;
    branches.push(await keepOnBranch(commit, `${repo.branch}-${nameOf.get(commit)}`, repo));
  }
  return branches.sort();
}

/** A branch that the user has added to, or is on, is not moved. */
async function keepOnBranch(commit: string, wanted: string, repo: Repository): Promise<string> {
  const old = await repo.resolve(`refs/heads/${wanted}`);
  if (old && (await repo.contains(old, commit))) return wanted;
  if (old && (!(await repo.contains(commit, old)) || (await isCheckedOut(wanted, repo)))) {
    return keepOnBranch(commit, `${wanted}-${commit.slice(0, 7)}`, repo);
  }
  await repo.setRef(`refs/heads/${wanted}`, commit);
  return wanted;
}

async function isCheckedOut(branch: string, repo: Repository): Promise<boolean> {
  return (await repo.git(["for-each-ref", "--format=%(worktreepath)", `refs/heads/${branch}`])) !== "";
}

export function branchesOfRun(repo: Repository): Promise<string[]> {
  const ref = `refs/heads/${repo.branch}`;
  return repo.lines(["for-each-ref", "--format=%(refname:lstrip=2)", ref, `${ref}-*`]);
}
