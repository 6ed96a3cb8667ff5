/** Turns a stopped run's changes, made in worktrees or in place, into one commit of the user's. */

import type { Warning } from "../common/codes.js";
import { CoveyError } from "../common/errors.js";
import { listOf } from "../common/text.js";
import { workIdOf } from "../engine/escalation.js";
import type { RunState } from "../engine/state.js";
import { InPlace } from "../workspace/in-place.js";
import type { OpWork } from "../workspace/worktrees/branches.js";
import { changesOfOp, findChanges } from "../workspace/worktrees/changes.js";
import { commitTree, newBranch } from "../workspace/worktrees/commit/commit.js";
import { blobsBetween, pick } from "../workspace/worktrees/commit/pick.js";
import { appliedInstead, stepsToCommit } from "../workspace/worktrees/lineage.js";
import { isIgnored } from "../workspace/worktrees/open.js";
import { packCommit, unpackCommit } from "../workspace/worktrees/packs.js";
import { ownGitDir, Repository, type RunPlace } from "../workspace/worktrees/repository.js";
import { uncommittedIn } from "../workspace/worktrees/uncommitted.js";
import { branchFor, commitMessage } from "./commit-message.js";

/** A file's time is from a coarser clock than an event's. */
const CLOCK_MS = 10;

interface Request {
  branch?: string;
  message?: string;
  /** In place of the run's result. */
  work?: OpWork;
  verify?: boolean;
  signal?: AbortSignal;
}

export async function commitChanges(state: RunState, run: RunPlace, request: Request) {
  const repo = await Repository.find(run);
  if (!repo || repo.commonDir === ownGitDir(run) || (await isIgnored(repo))) {
    throw new CoveyError("The project is not tracked by git, so there is nowhere to commit.", { code: "git" });
  }
  const head = await repo.resolve("HEAD");
  const start = head ?? (await repo.git(["mktree"]));
  const { work } = request;
  const inPlace = !work && InPlace.wasUsed(run);
  const { steps, reader, uncommitted } = await (inPlace ? madeInPlace(start, repo) : madeOnBranch(state, work, repo));
  const [first] = steps;
  if (!first) {
    const next = state.ending?.status === "ok" ? "" : ` To finish it, run: covey resume ${run.runId}`;
    throw new CoveyError(`Run ${run.runId} has no finished changes to commit.${next}`, { code: "no-changes" });
  }
  const { tree, lacks, changesNothing } = await pick(steps, head, uncommitted, reader);
  if (changesNothing) {
    throw new CoveyError(`There is nothing to commit: run ${run.runId} changes nothing in HEAD.`, {
      code: "no-changes",
    });
  }
  if (inPlace) {
    const carrier = await reader.commitTree(tree, head ? [head] : [], "Carry changes over");
    await unpackCommit(await packCommit(carrier, head ? [head] : [], reader), repo);
  }
  const changed = new Set<string>();
  for (const { from, to } of steps) for (const [path] of await blobsBetween(from, to, reader)) changed.add(path);
  const shown = (paths: Iterable<string>) => Array.from(paths, (path) => repo.shown(path));
  const filesOf = async (made: string) => shown((await blobsBetween(start, made, repo)).keys());

  // The run's check was of its result.
  const message = request.message ?? commitMessage(work ? { ...state, check: undefined } : state, await filesOf(tree));
  const branch = await newBranch(request.branch, branchFor(message), repo);
  const unconfined = inPlace || state.settings.access !== "read";
  const reach: [number, number] | undefined = unconfined ? [state.createdAt, state.lastAt - CLOCK_MS] : undefined;
  const hooks = request.verify === false ? undefined : { changed, before: first.from, reach };
  const made = await commitTree({ tree, head, branch, message, hooks, signal: request.signal }, repo, reader);

  const warnings: Warning[] = [];
  const applied = work || inPlace ? undefined : await otherOpApplied(state, steps.at(-1)?.to ?? first.to, repo);
  if (applied) {
    const message = `You applied "${applied}", but this commit holds the run's result. To commit what you applied, run: covey commit ${run.runId} --op ${applied}`;
    warnings.push({ code: "other-op-applied", message });
  }
  if (lacks.length > 0) {
    const message = `The run began with your uncommitted work in ${listOf(shown(lacks))}. The commit lacks that, and has not been checked without it.`;
    warnings.push({ code: "uncommitted-left-out", message });
  }
  if (made.unchanged.length > 0) {
    const message = `The run changed ${listOf(shown(made.unchanged))}, which your hooks use. They ran as they were before it.`;
    warnings.push({ code: "hooks-changed", message });
  }
  if (inPlace) {
    const message =
      "The run edited in place, so any edit that you made while one of its ops worked is in the commit too.";
    warnings.push({ code: "in-place", message });
  }
  return { branch, commit: made.commit, files: await filesOf(made.commit), output: made.output, warnings };
}

async function otherOpApplied({ ops }: RunState, result: string, repo: Repository): Promise<string | undefined> {
  const works = Array.from(ops.values(), (op) => ({ id: workIdOf(op), commit: op.commit, name: op.id }));
  return (await appliedInstead(works, result, repo))?.name;
}

async function madeOnBranch(state: RunState, work: OpWork | undefined, repo: Repository) {
  const found = await (work
    ? changesOfOp(repo.run, work, "commit")
    : findChanges(repo.run, () => state.joined?.commit));
  const steps = found ? await stepsToCommit(found.snapshot, found.result, repo) : [];
  return { steps, reader: repo, uncommitted: found ? await uncommittedIn(found.result, repo) : [] };
}

/** Its states are in the run's folder, where only `reader` finds them. */
async function madeInPlace(head: string, repo: Repository) {
  const files = await InPlace.open(repo.run);
  const reader = repo.withEnv(files.env);
  const steps = files.steps();
  const uncommitted: string[] = [];
  let before = head;
  for (const { from, to } of steps) {
    for (const [path] of await blobsBetween(before, from, reader)) uncommitted.push(path);
    before = to;
  }
  return { steps, reader, uncommitted };
}
