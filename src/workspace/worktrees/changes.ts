/** What the user does with a run's changes: see them, bring them in, or drop the run. */
import { join } from "node:path";
import { CoveyError } from "../../common/errors.js";
import { removeTree } from "../files.js";
import { git } from "../git.js";
import { apply } from "./apply.js";
import { branchesOfRun, findResult } from "./branches.js";
import { worktreesOf } from "./open.js";
import { Repository, type RunPlace } from "./repository.js";
import { findSnapshot } from "./snapshot.js";

/** From the snapshot to the run's branch, with paths from the repository's top. Empty if the run changed nothing. */
export async function diffRun(run: RunPlace): Promise<Buffer> {
  const found = await findChanges(run);
  if (!found) return Buffer.alloc(0);
  const args = ["diff-tree", "--patch", "--binary", "--find-renames", found.snapshot, found.result];
  return Buffer.from(await git(args, { ...found.repo.options, encoding: "latin1" }), "latin1");
}

/** `files` are those that this call changed, from the project's folder: none, if the changes were already there. */
export async function applyRun(run: RunPlace): Promise<{ files: string[] }> {
  const found = await findChanges(run);
  if (!found) throw new CoveyError(`Run ${run.runId} changed nothing on a branch, so there is nothing to apply.`);
  return { files: await apply(found.snapshot, found.result, found.repo) };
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

async function findChanges(run: RunPlace) {
  const repo = await Repository.find(run);
  const [snapshot, result] = repo ? await Promise.all([findSnapshot(repo), findResult(repo)]) : [];
  if (!repo || !snapshot || !result) return undefined;
  return (await repo.treeOf(snapshot)) === (await repo.treeOf(result)) ? undefined : { repo, snapshot, result };
}
