/** Which commits an op starts from, and the ops that covey adds to resolve conflicts between them. */
import { addOp, ensureAgent, isFinished, link, type Op, parentOf, type RunState, workersOf } from "./state.js";

const MERGER = "_merge";
export const MERGE_ROLE = "implementer";

/** The ops whose changes `op` sees: its dependencies, its agent's last op, its parent, and its finished workers. */
function opsBefore(op: Op): Op[] {
  const workers = workersOf(op).filter(({ status }) => status === "ok");
  return [...new Set([op.agent.lastDone ?? [], op.dependsOn, parentOf(op) ?? [], workers].flat())];
}

function commitsOf(ops: readonly Op[]): string[] {
  return [...new Set(ops.flatMap(({ commit }) => commit ?? []))];
}

export function basesOf(op: Op): string[] {
  return [...new Set([...(op.base ? [op.base] : []), ...commitsOf(opsBefore(op))])];
}

/** A worker's changes reach the result through its parent. */
function finishedWork(state: RunState): Op[] {
  return [...state.ops.values()].filter((op) => op.status === "ok" && op.commit && !parentOf(op));
}

export function finishedCommits(state: RunState): string[] {
  return commitsOf(finishedWork(state));
}

function addMerge(state: RunState, over: readonly Op[], base?: string): Op {
  let id = MERGER;
  for (let number = 2; state.ops.has(id); number++) id = `${MERGER}-${number}`;
  const instruction =
    "Agents changed the same parts of the project side by side. Join their changes, so that the intent of each is kept.";
  const merge = addOp(state, {
    id,
    kind: "merge",
    agent: ensureAgent(state, { id, role: MERGE_ROLE }),
    instruction,
    base,
  });
  for (const op of over) link(op, merge);
  return merge;
}

/**
 * Puts a merge before an op that cannot resolve its own conflicts. Ops with the same conflicts share one, whatever
 * has become of it: a second would pay for the same work again, and conflict with the first.
 */
export function mergeBefore(state: RunState, op: Op): void {
  op.begun = false;
  const over = opsBefore(op).filter(({ status, commit }) => status === "ok" && commit);
  const work = (ops: readonly Op[]) => commitsOf(ops).sort().join();
  const serves = (merge: Op) =>
    merge.kind === "merge" &&
    merge.base === op.base &&
    !op.dependsOn.includes(merge) &&
    work(merge.dependsOn) === work(over);
  link([...state.ops.values()].find(serves) ?? addMerge(state, over, op.base), op);
}

/** Adds a merge of all the work, once all is finished, unless a merge has already failed. */
export function mergeAll(state: RunState): void {
  const blocked = (op: Op) =>
    op.kind !== "synthesis" && (!isFinished(op) || (op.kind === "merge" && op.status !== "ok"));
  if (![...state.ops.values()].some(blocked)) addMerge(state, finishedWork(state));
}
