/** Where work is kept: each op's on a hidden ref, the result on the run's branch, and the rest on branches beside it. */
import { basename } from "node:path";
import { CoveyError } from "../../common/errors.js";
import { MERGE_SUBJECT } from "./merge.js";
import { type Repository, safeName } from "./repository.js";

const WORK = "Save the work of op ";

export function workRef(repo: Repository, opId: string): string {
  return `${repo.hidden}/work/${safeName(opId)}`;
}

export function workSubject(opId: string): string {
  return WORK + opId;
}

export function findResult(repo: Repository): Promise<string | undefined> {
  return repo.resolve(`refs/heads/${repo.branch}`);
}

export async function publish(commit: string, snapshot: string, repo: Repository): Promise<string | undefined> {
  const changed = (await repo.treeOf(commit)) !== (await repo.treeOf(snapshot));
  const old = await findResult(repo);
  // An earlier result must not stay there to be applied, even if the new one changes nothing.
  if (old !== commit && (changed || old)) {
    if (await isCheckedOut(repo.branch, repo)) {
      throw new CoveyError(`${repo.branch} is checked out, so it cannot move. Switch to another branch, then resume.`);
    }
    if (old && !(await repo.contains(commit, old))) await repo.setRef(`${repo.hidden}/work/=${old.slice(0, 12)}`, old);
    await repo.setRef(`refs/heads/${repo.branch}`, commit);
  }
  return changed ? repo.branch : undefined;
}

/** Puts the work that the result lacks on as few branches as hold it all, and returns their names. */
export async function branchLeftovers(snapshot: string, repo: Repository): Promise<string[]> {
  const result = await findResult(repo);
  const args = ["rev-list", "--no-commit-header", "--format=%H %S %s", `--glob=${repo.hidden}/work/*`];
  const nameOf = new Map<string, string>();
  for (const line of await repo.lines([...args, "--not", snapshot, ...(result ? [result] : []), "--"])) {
    const [, commit = "", ref = "", subject = ""] = /^(\S+) (\S+) ?(.*)$/s.exec(line) ?? [];
    if (subject === MERGE_SUBJECT) continue;
    nameOf.set(commit, subject.startsWith(WORK) ? safeName(subject.slice(WORK.length)) : basename(ref));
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
