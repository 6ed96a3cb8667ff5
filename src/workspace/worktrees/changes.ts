/** What the user does with a run's changes: see them, bring them in, or drop the run. */
import { join } from "node:path";
import { CoveyError } from "../../common/errors.js";
import { listOf } from "../../common/text.js";
import { removeTree } from "../files.js";
import { apply } from "./apply/apply.js";
import type { Applied, ApplyMode } from "./apply/report.js";
import { branchesOfRun, findResult, type OpWork, workRef } from "./branches.js";
import { worktreesOf } from "./open.js";
import { Repository, type RunPlace } from "./repository.js";
import { findSnapshot } from "./snapshot.js";

/** Gives the result that the journal names. Asked where no ref does, as when an old run's branch was renamed. */
type Joined = () => string | undefined;

export async function applyRun(run: RunPlace, mode: ApplyMode = {}, joined?: Joined): Promise<Applied> {
  const found = await findChanges(run, joined);
  if (found) return apply(found.snapshot, found.result, mode, found.repo);
  const repo = await Repository.find(run);
  // One op's work may have been applied, though the run has no result.
  const snapshot = mode.undo && repo && (await findSnapshot(repo));
  if (snapshot) return apply(snapshot, snapshot, mode, repo);
  const aside = repo ? (await branchesOfRun(repo)).filter((name) => name !== repo.branch) : [];
  throw new CoveyError(
    aside.length > 0
      ? `Run ${run.runId} has no result to apply. Its unfinished work is on ${listOf(aside)}. To finish it, run: covey resume ${run.runId}`
      : `Run ${run.runId} changed nothing on a branch, so there is nothing to apply.`,
  );
}

export async function applyOp(run: RunPlace, op: OpWork, mode: ApplyMode): Promise<Applied> {
  const { snapshot, result, repo } = await changesOfOp(run, op, "apply");
  return apply(snapshot, result, mode, repo);
}

/** As `findChanges`, with the op's work for the result. Rejects if there is none to `use`. */
export async function changesOfOp(run: RunPlace, op: OpWork, use: "apply" | "commit") {
  const repo = await Repository.find(run);
  const snapshot = repo && (await findSnapshot(repo));
  const work = snapshot && (await repo.resolve(op.commit ?? workRef(repo, op.id)));
  if (work && (await repo.treeOf(work)) !== (await repo.treeOf(snapshot))) return { repo, snapshot, result: work };
  throw new CoveyError(`"${op.id}" left no changes in a worktree of run ${run.runId}, so there is nothing to ${use}.`);
}

/** Removes the run's worktrees and hidden refs. Returns the branches that hold its work, which stay. */
export async function discardWorktrees(run: RunPlace): Promise<string[]> {
  const repo = await Repository.find(run);
  if (!repo) return [];
  const snapshot = await findSnapshot(repo);
  if (snapshot) await worktreesOf(repo, snapshot).releaseAll();
  // Git deletes a ref under a lock on all the user's packed refs, which a crash would leave. Loose ones need none.
  await removeTree(join(repo.commonDir, repo.hidden, "work"));
  await removeTree(join(repo.commonDir, repo.hidden));
  const packed = await repo.git(["for-each-ref", "--format=delete %(refname)", repo.hidden]);
  if (packed) await repo.git(["update-ref", "--stdin"], { input: `${packed}\n` });
  await removeTree(repo.stateDir);
  return branchesOfRun(repo);
}

/** The run's result, and the snapshot that it is compared with. Undefined if there is none, or it changes nothing. */
export async function findChanges(run: RunPlace, fromJournal?: Joined) {
  const repo = await Repository.find(run);
  const [snapshot, found] = repo ? await Promise.all([findSnapshot(repo), findResult(repo)]) : [];
  const joined = found ?? fromJournal?.();
  const result = found ?? (joined && (await repo?.resolve(joined)));
  if (!repo || !snapshot || !result) {
    if (!joined) return undefined;
    const lacks = result ? `what it started from. Its result is commit ${result}` : `its result, commit ${joined}`;
    throw new CoveyError(`Run ${run.runId} made changes, but the project's repository no longer has ${lacks}.`);
  }
  return (await repo.treeOf(snapshot)) === (await repo.treeOf(result)) ? undefined : { repo, snapshot, result };
}
