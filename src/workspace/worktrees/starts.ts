/** What a follow-up or a redo needs of the earlier run's commits. Each `fill` takes the new run's folder. */
import { CoveyError } from "../../common/errors.js";
import type { OpWork } from "./branches.js";
import { findChanges } from "./changes.js";
import { originOf, setOrigin } from "./follow.js";
import { appliedInstead, appliedRef, broughtIn } from "./lineage.js";
import { existing } from "./packs.js";
import { Repository, type RunPlace } from "./repository.js";
import { findSnapshot } from "./snapshot.js";

export interface FollowUpStart {
  /** The run's result, unless the user's files have had all of it. */
  base?: string;
  fill(runDir: string): void;
}

/** Undefined if the run changed nothing. If the user has applied one of its `losers`, that stands for its result. */
export async function startOfFollowUp(
  run: RunPlace,
  joined: string | undefined,
  losers: OpWork[],
): Promise<FollowUpStart | undefined> {
  const found = await findChanges(run, () => joined);
  if (!found) return undefined;
  const { repo, snapshot } = found;
  const loser = await appliedInstead(losers, found.result, repo);
  const result = loser?.commit ?? found.result;
  const { earlier, preferred } = originOf(repo);
  const brought = await broughtIn(snapshot, result, repo);
  const lacking = (await repo.treeOf(brought)) !== (await repo.treeOf(result));
  const origin = {
    earlier: [...earlier, run.runId],
    preferred: loser ? { ...preferred, [run.runId]: loser.commit } : preferred,
    base: lacking ? result : undefined,
    ancestor: lacking ? brought : undefined,
  };
  return { base: origin.base, fill: (runDir: string) => setOrigin(runDir, origin, repo) };
}

/** Undefined if the run had no worktrees. Throws a `CoveyError` if the `commits` of its ops are gone. */
export async function startOfRedo(run: RunPlace, commits: string[]) {
  const repo = await Repository.find(run);
  const snapshot = repo && (await findSnapshot(repo));
  if (!snapshot && commits.length === 0) return undefined;
  if (!snapshot || (await existing(commits, repo)).length < commits.length) {
    const message = `The project's repository no longer has the work of run ${run.runId}. Start a new run.`;
    throw new CoveyError(message, { code: "git" });
  }
  const origin = { ...originOf(repo), snapshot };
  const applied = (await repo.resolve(appliedRef(repo))) !== undefined;
  return { snapshot, applied, fill: (runDir: string) => setOrigin(runDir, origin, repo) };
}
