/** How much of a run's result the user has had already, through this run or one that shares work with it. */
import { git, records, tryGit } from "../git.js";
import { type OpWork, workRef } from "./branches.js";
import { originOf } from "./follow.js";
import { merge } from "./merge.js";
import { type Repository, safeName } from "./repository.js";

/** How far a search for a run's changes among the user's commits goes. */
const MOST_COMMITS = 20;
const MOST_PATHS = 100;

/** The changes between two commits. */
export interface Step {
  from: string;
  to: string;
}

/** Names the result that was applied last, until it is undone. */
export function appliedRef(repo: Repository): string {
  return `${repo.hidden}/applied`;
}

/** The one of `ops` whose work the user applied last, if that is no part of `result`. */
export async function appliedInstead<Work extends OpWork>(ops: Work[], result: string, repo: Repository) {
  const commit = ops.length > 0 && (await repo.resolve(appliedRef(repo)));
  if (!commit || (await repo.contains(result, commit))) return undefined;
  if ((await repo.treeOf(commit)) === (await repo.treeOf(result))) return undefined;
  const refs = await repo.lines(["for-each-ref", "--format=%(refname)", `--points-at=${commit}`, repo.hidden]);
  const op = ops.find((op) => op.commit === commit || refs.includes(workRef(repo, op.id)));
  return op && { ...op, commit };
}

/**
 * The snapshot, with those commits of `result` that an apply has brought in, or that the user has merged or committed.
 * A follow-up's result holds the commits of the run before it, so to apply either brings in some of both.
 * `counts` says which applies do, by their refs.
 */
export async function broughtIn(
  snapshot: string,
  result: string,
  repo: Repository,
  counts = (_ref: string) => true,
): Promise<string> {
  const lines = await repo.lines(["rev-list", "--parents", result, "--not", snapshot, "--"]);
  const commits = lines.map((line) => line.split(" "));
  const own = new Set(commits.map(([commit]) => commit));
  const firsts = commits.filter(([, ...parents]) => !parents.some((parent) => own.has(parent)));
  if (firsts.length === 0) return snapshot;
  const related = firsts.map(([commit]) => `--contains=${commit}`);
  const refs = await repo.lines(["for-each-ref", "--format=%(refname)", ...related, "refs/covey/*/applied"]);

  const shared = async (name: string) => {
    const bases = await tryGit(["merge-base", "--all", name, result], repo.options);
    return bases?.split("\n").filter((commit) => own.has(commit)) ?? [];
  };
  const brought = (await repo.resolve("HEAD")) ? await shared("HEAD") : [];
  for (const ref of refs.filter(counts)) {
    // What a run started from is no part of what it brought.
    const start = await repo.resolve(ref.replace(/applied$/, "snapshot"));
    for (const commit of await shared(ref)) if (!start || !(await repo.contains(start, commit))) brought.push(commit);
  }
  for (const id of [...originOf(repo).earlier, repo.run.runId]) {
    const step = await stepOf(id, repo);
    if (step && own.has(step.to) && !brought.includes(step.to) && (await isCommitted(step, repo)))
      brought.push(step.to);
  }
  return (await merge(snapshot, brought, repo)).commit;
}

/** What a run's diff is against: its snapshot, with what the user has since had of the runs that it follows up. */
export async function startOfDiff(snapshot: string, repo: Repository): Promise<string> {
  const { base } = originOf(repo);
  if (!base || !(await repo.resolve(base))) return snapshot;
  return broughtIn(snapshot, base, repo, (ref) => ref !== appliedRef(repo));
}

/**
 * What HEAD lacks of a run's work, as steps to make in order. A run that it follows up comes first if it was applied and
 * never committed: those changes are in this run's snapshot, and are not the user's own.
 */
export async function stepsToCommit(snapshot: string, result: string, repo: Repository): Promise<Step[]> {
  const steps: Step[] = [];
  const had: string[] = [];
  const head = await repo.resolve("HEAD");
  const add = async ({ from, to }: Step) => {
    const within = [];
    for (const commit of had) if (await repo.contains(to, commit)) within.push(commit);
    steps.push({ from: (await merge(from, within, repo)).commit, to });
  };
  for (const id of originOf(repo).earlier) {
    const step = await stepOf(id, repo);
    if (!step) continue;
    if (!(await isCommitted(step, repo))) {
      if (!(await repo.resolve(`refs/covey/${safeName(id)}/applied`))) continue;
      // What the user has thrown away stays away, and what they have committed with edits of their own is theirs.
      const left = new Set(await pathsOf({ from: step.from, to: result }, repo));
      const uncommitted = new Set(head ? await pathsOf({ from: head, to: snapshot }, repo) : left);
      if (!(await pathsOf(step, repo)).some((path) => left.has(path) && uncommitted.has(path))) continue;
      await add(step);
    }
    had.push(step.to);
  }
  await add({ from: snapshot, to: result });
  return steps;
}

/** From a run's snapshot to its result, or to the attempt that the user preferred. Undefined if it has been removed. */
async function stepOf(runId: string, repo: Repository): Promise<Step | undefined> {
  const name = `covey/${safeName(runId)}`;
  const from = await repo.resolve(`refs/${name}/snapshot`);
  const to = from && ((await repo.resolve(`refs/${name}/result`)) ?? (await repo.resolve(`refs/heads/${name}`)));
  return from && to ? { from, to: originOf(repo).preferred?.[runId] ?? to } : undefined;
}

async function pathsOf({ from, to }: Step, repo: Repository): Promise<string[]> {
  return records(await git(["diff-tree", "-r", "--name-only", "-z", from, to], repo.options));
}

/** Whether a commit that HEAD has gained holds all of the step, however it got there: by a merge, a squash or a patch. */
async function isCommitted(step: Step, repo: Repository): Promise<boolean> {
  const head = await repo.resolve("HEAD");
  if (!head || head === step.from) return false;
  if (await repo.contains(head, step.to)) return true;
  const paths = (await pathsOf(step, repo)).slice(0, MOST_PATHS).map((path) => `:(literal)${path}`);
  const since =
    paths.length > 0 ? await repo.lines(["rev-list", "--reverse", head, `^${step.from}`, "--", ...paths]) : [];
  for (const commit of since.slice(0, MOST_COMMITS)) {
    const tree = await repo.treeOf(commit);
    const probe = await repo.commitTree(tree, [step.from], "Compare a commit with a run's result", "@0 +0000");
    const merged = await merge(probe, [step.to], repo);
    if (merged.conflicts.length === 0 && (await repo.treeOf(merged.commit)) === tree) return true;
  }
  return false;
}
