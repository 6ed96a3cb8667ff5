/**
 * Keeps `state.ready` equal to the ops that need only a slot, and `state.due` to those that need a decision.
 * `wake` and `handOn` touch an op's neighbours alone; `requeue` starts over, for when the graph itself changes.
 */
import type { Failure } from "../common/codes.js";
import { topologicalOrder } from "../plan/graph.js";
import { withContents } from "./nesting.js";
import {
  type Agent,
  followsOnlyUnneeded,
  isFinished,
  type Op,
  opQueue,
  type Pool,
  parentOf,
  type RunState,
  unanswered,
  verdictOf,
  type Wait,
} from "./state.js";

export function swarmConcurrency({ settings, defaults }: RunState, spawned: boolean): number {
  return settings.swarmConcurrency ?? (spawned ? defaults.swarmConcurrency : Number.POSITIVE_INFINITY);
}

/** Whether a worker has got as far as it can without its parent. */
function hasReport(worker: Op): boolean {
  if (isFinished(worker) || worker.starved) return true;
  return unanswered(worker).length > 0 && allWaits(worker).every((wait) => wait.kind === "question" || isOver(wait));
}

function allWaits(op: Op): Wait[] {
  return op.late ? [...op.waits, op.late] : op.waits;
}

function isOver(wait: Wait): boolean {
  if (wait.kind === "question") return wait.question.answer !== undefined;
  return wait.kind === "refusal" || wait.workers.every(hasReport);
}

/** Whether all that it and its containers depend on has ended. */
function isFree(op: Op): boolean {
  return op.status === "pending" && !op.starved && op.unmet === 0 && (!op.container || isFree(op.container));
}

function isDue(op: Op): boolean {
  if (op.spec.executor === "engine") return !op.contents?.unfinished;
  return !op.needed && (op.spec.rules.when !== undefined || followsOnlyUnneeded(op));
}

function isReady(state: RunState, op: Op): boolean {
  if (op.agent.line.at(-1) !== op || !allWaits(op).every(isOver)) return false;
  if (op.spec.runsLast) return state.synthesisDue;
  // A re-plan is validated against the whole plan, so it waits until the one before it has joined.
  if (op.spec.returns === "plan" && state.proposal) return false;
  // What is left of a spent budget goes to work in hand. Spawned workers still start, so that each one reports.
  return !state.capReached || op.begun || parentOf(op) !== undefined;
}

/** Queues `op` if nothing but a slot or a decision stands in its way. */
export function wake(state: RunState, op: Op): void {
  if (op.queued || !isFree(op)) return;
  if (isDue(op)) state.due.add(op);
  else if (isReady(state, op)) {
    op.queued = true;
    state.changed.add(op);
    offer(state, op, op.pool);
  }
}

function offer(state: RunState, op: Op, pool: Pool | undefined): void {
  (pool?.held ?? state.ready).push(op);
  if (pool) state.touchedPools.add(pool);
}

/** Lets ops through the pools that have room. It comes last, so that the best of all that an event woke goes first. */
export function admit(state: RunState): void {
  for (const pool of state.touchedPools) {
    state.touchedPools.delete(pool);
    while (pool.admitted < (pool.width ?? swarmConcurrency(state, pool.parent !== undefined))) {
      const op = pool.held.pop();
      if (!op) break;
      pool.admitted++;
      offer(state, op, pool.outer);
    }
  }
}

export function takeSlot(state: RunState, op: Op): void {
  state.running++;
  leaveQueue(state, op);
}

/** For an op that ends while it may be waiting for a slot. Only starting over gives back its places in pools. */
export function unqueue(state: RunState, op: Op): void {
  state.reshaped ||= op.queued && op.pool !== undefined;
  leaveQueue(state, op);
}

function leaveQueue(state: RunState, op: Op): void {
  op.queued = false;
  while (state.ready.peek()?.queued === false) state.ready.pop();
}

export function freeSlot(state: RunState, op: Op): void {
  state.running--;
  for (let { pool } = op; pool; pool = pool.outer) {
    pool.admitted--;
    state.touchedPools.add(pool);
  }
}

/** Why a dependant of a finished op can never run, if that is so. */
function obstacle(op: Op, dependant: Op): Failure | undefined {
  if (dependant.spec.rules.always) return undefined;
  if (op.status === "skipped") return op.failure;
  const { optional, always } = op.spec.rules;
  if (op.status === "failed" && !optional) return { code: "dependency-failed", message: `"${op.id}" failed` };
  const objects = verdictOf(op)?.approved === false && !op.replan;
  if ((objects || op.rejected) && !dependant.spec.merges) {
    return { code: "not-approved", message: `"${op.id}" ${objects ? "did not approve" : "was rejected"}` };
  }
  // It ran whatever happened before it, which does not clear the way for what follows.
  return always && isFinished(op) ? op.dependsOn.map((from) => obstacle(from, dependant)).find(Boolean) : undefined;
}

export function skip(state: RunState, op: Op, why: Failure): void {
  op.status = "skipped";
  op.failure = why;
  state.changed.add(op);
  // A container that was to be done again holds ops, which must not keep their agents waiting.
  for (const held of op.contents?.ops ?? []) {
    if (isFinished(held)) continue;
    skip(state, held, why);
    state.reshaped = true;
  }
}

/** Passes a finished op's result on: to its dependants, through those that it makes skip, to its container and its agent. */
export function handOn(state: RunState, finished: Op): void {
  const done = [finished];
  for (const op of done) {
    for (const dependant of op.dependants) {
      if (isFinished(dependant)) continue;
      const why = obstacle(op, dependant);
      if (why === undefined) {
        dependant.unmet--;
        // Only after a resume can a container that has begun still wait, with all that it holds.
        state.reshaped ||= dependant.contents !== undefined;
        wake(state, dependant);
      } else {
        skip(state, dependant, why);
        done.push(dependant);
      }
    }
  }
  for (const { agent, container } of done) {
    let next = agent.line.at(-1);
    for (; next && isFinished(next); next = agent.line.at(-1)) agent.line.pop();
    if (next) wake(state, next);
    if (container?.contents && --container.contents.unfinished === 0) wake(state, container);
  }
}

/**
 * Queues ops that were spawned or put in a container, with no `requeue`. They depend only on each other, so they can go
 * before all that their agents have yet to begin.
 */
export function enqueue(state: RunState, ops: Op[], owner: Op): void {
  const inOrder = ops.some(({ dependsOn }) => dependsOn.length > 0) ? sorted(ops) : ops;
  for (const op of inOrder.toReversed()) {
    op.unmet = op.dependsOn.length;
    op.rank = rankUnder(owner, op);
    putFirst(op);
  }
  for (const op of ops) wake(state, op);
}

function putFirst(op: Op): void {
  if (op.spec.executor === "engine") return;
  const { line } = op.agent;
  const first = line.at(-1);
  line.splice(line.length - (first?.begun || first?.queued ? 1 : 0), 0, op);
}

/** `requeue` for one container that is being tried again, so that a retry costs no more than what the container holds. */
export function requeueWithin(state: RunState, container: Op): void {
  const ops = sorted(withContents(container));
  const held = new Set(ops);
  // A merge follows ops from outside their container.
  state.reshaped ||= ops.some((op) => op.dependants.some(({ spec }) => spec.merges));
  for (const op of ops) recount(state, op);
  const agents = new Set(ops.map(({ agent }) => agent));
  for (const agent of agents) agent.line = agent.line.filter((op) => !held.has(op));
  for (const op of ops.toReversed()) if (!isFinished(op)) putFirst(op);
  for (const op of ops) wake(state, op);
}

/** What it waits for, or why it is skipped. All that comes before it has been recounted. */
function recount(state: RunState, op: Op): void {
  op.unmet = op.dependsOn.filter((from) => !isFinished(from) || state.proposal?.planner === from).length;
  const why = op.status === "pending" ? op.dependsOn.map((from) => obstacle(from, op)).find(Boolean) : undefined;
  if (why) skip(state, op, why);
  if (op.contents) op.contents.unfinished = op.contents.ops.filter((held) => !isFinished(held)).length;
}

/** Each after its dependencies, and what a container holds between its start and its end. */
function sorted(ops: Op[]): Op[] {
  const startOf = (op: Op) => `${op.id} starts`;
  const nodes = ops.flatMap((op): { op?: Op; id: string; depends_on: string[] }[] => {
    const before = op.dependsOn.map(({ id }) => id).concat(op.container ? startOf(op.container) : []);
    if (!op.contents) return [{ op, id: op.id, depends_on: before }];
    const held = op.contents.ops.map(({ id }) => id);
    return [
      { id: startOf(op), depends_on: before },
      { op, id: op.id, depends_on: [startOf(op), ...held] },
    ];
  });
  return topologicalOrder(nodes).flatMap(({ op }) => op ?? []);
}

export function requeue(state: RunState): void {
  const ops = sorted([...state.ops.values()]);
  state.ready = opQueue();
  state.due.clear();
  state.reshaped = false;
  for (const [order, op] of ops.entries()) {
    op.order = order;
    op.queued = false;
    op.agent.line = [];
    for (let { pool } = op; pool; pool = pool.outer) Object.assign(pool, { admitted: 0, held: opQueue() });
    recount(state, op);
  }
  lineUp(ops.filter((op) => !isFinished(op)).reverse());
  for (const op of ops) {
    for (let { pool } = op; pool && op.status === "running"; pool = pool.outer) pool.admitted++;
    wake(state, op);
  }
}

/**
 * Ranks unfinished ops and chains each agent's along the topological order, so that memory never depends on timing.
 * An op that has begun keeps its agent.
 */
function lineUp(lastFirst: Op[]): void {
  const begun = new Map<Agent, Op>();
  for (const op of lastFirst) {
    const after = op.dependants.reduce((most, { rank }) => Math.max(most, rank), op.agent.line.at(-1)?.rank ?? 0);
    op.rank = op.container ? rankUnder(op.container, op) : after + (op.spec.expectedMs ?? 1);
    if (op.spec.executor === "engine") continue;
    if (op.begun) begun.set(op.agent, op);
    else op.agent.line.push(op);
  }
  for (const [agent, op] of begun) agent.line.push(op);
  for (const op of lastFirst.toReversed()) {
    const parent = parentOf(op);
    if (parent) op.rank = rankUnder(parent, op);
  }
}

/** Workers and contents go before their owner's equals, so that what has begun is finished before more begins. */
function rankUnder(owner: Op, op: Op): number {
  return owner.rank + (op.container && owner.container ? 0 : 1);
}
