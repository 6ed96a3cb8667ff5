/** The part of the fold that records decisions, by which a run's graph grows. */

import { type Decision, dueOpOf, type NewOp, type OpSpec, type OpsAdded } from "./decisions.js";
import { endOp } from "./finish.js";
import { renewLimits } from "./limits.js";
import { agentsNamed } from "./nesting.js";
import { outputOf } from "./output.js";
import { rulesOf } from "./plan-ops.js";
import { PRESETS } from "./presets.js";
import { enqueue, handOn, requeueWithin, wake } from "./queue.js";
import { askerOf } from "./rounds.js";
import { contestOf, isFinished, isPlanned, lookUp, type Op, opQueue, type Pool, type RunState } from "./state.js";
import { escalate, recordWin, stopAttempts } from "./stopping.js";
import { dismissWorkers, keepStepsFor } from "./swarm.js";
import { noUsage } from "./usage.js";

export function recordDecision(state: RunState, decision: Decision): void {
  const due = dueOpOf(decision);
  if (due !== undefined) recordOnDue(state, lookUp(state.ops, due), decision);
  else if (decision.type === "ops.added") addOps(state, decision);
  else if (decision.type === "ops.dropped") for (const id of decision.ops) drop(state, lookUp(state.ops, id));
  else if (decision.type === "attempts.stopped") stopAttempts(state, decision);
  else if (decision.type === "escalated") escalate(state, lookUp(state.ops, decision.of), decision.model);
  else if (decision.type === "round.started") state.rounds = decision.round;
  else if (decision.type === "round.refused") state.roundCap = decision.cap;
  else if (decision.type === "spawn.refused") {
    const { spawn, message } = decision;
    lookUp(state.ops, spawn.op).waits.push({ kind: "refusal", key: spawn.key, message });
  }
}

function recordOnDue(state: RunState, op: Op, decision: Decision): void {
  state.due.delete(op);
  state.changed.add(op);
  if (decision.type === "op.ended" && decision.won) recordWin(state, op, decision.won);
  if (decision.type === "ops.added") addOps(state, decision, op);
  else if (decision.type === "op.ended") endOp(state, op, decision);
  else if (decision.type === "op.needed") op.needed = true;
  else op.starved = "ops";
  if (isFinished(op)) handOn(state, op);
  else if (decision.type === "op.ended" && op.contents) requeueWithin(state, op);
  else wake(state, op);
}

function drop(state: RunState, op: Op): void {
  dismissWorkers(state, op);
  Object.assign(op, { status: "not_needed", begun: false, waits: [], commit: undefined, failure: undefined });
  for (const [id, question] of state.questions) if (question.op === op) state.questions.delete(id);
  if (state.proposal?.planner === op) state.proposal = undefined;
  state.changed.add(op);
  state.reshaped = true;
}

function addOps(state: RunState, { agents, ops, edges, swarm: formed }: OpsAdded, container?: Op): void {
  for (const { id, role, model, guidance } of agents) {
    if (!state.agents.has(id)) state.agents.set(id, { id, role, model, guidance, line: [], workers: new Map() });
  }
  const parent = formed?.spawn && lookUp(state.ops, formed.spawn.op);
  const swarm = formed && { parent, context: formed.context, outer: parent?.pool, admitted: 0, held: opQueue() };
  const added = ops.map((op) => addOp(state, op, op.member && swarm, container));
  for (const op of added) {
    const contest = contestOf(op);
    op.agent.attempt ??= contest ? op : parent?.agent.attempt;
    const written = contest && lookUp(state.declared.ops, op.spec.name ?? "").agent_id;
    if (contest && written) op.agent.copyOf = agentsNamed(state, contest, written).at(-1);
  }
  for (const [first, second] of edges) {
    const [from, to] = [lookUp(state.ops, first), lookUp(state.ops, second)];
    from.dependants.push(to);
    to.dependsOn.push(from);
  }
  if (parent && formed.spawn) {
    parent.waits.push({ kind: "workers", key: formed.spawn.key, workers: added });
    keepStepsFor(state, parent);
    for (const worker of added) parent.agent.workers.set(worker.spec.member?.childId ?? worker.id, worker);
  } else if (container) {
    container.begun = true;
    container.contents ??= { ops: [], unfinished: 0, running: 0 };
    for (const op of added) container.contents.ops.push(op);
    container.contents.unfinished += added.length;
    if (ops[0]?.follows !== undefined) renewLimits(container);
  }
  const owner = parent ?? container;
  if (owner) enqueue(state, added, owner);
  else state.reshaped = true;
}

const NO_RULES = {};

function addOp(state: RunState, given: NewOp, swarm: Pool | undefined, container: Op | undefined): Op {
  const { name, copy, kind, askedBy } = given;
  const rules = name === undefined ? NO_RULES : rulesOf(lookUp(state.declared.ops, name), copy !== undefined);
  const spec: OpSpec = { rules, ...PRESETS[kind], ...given };
  const { returns, concurrency: width, max_steps, max_cost } = spec.rules;
  if (returns || outputOf(state, spec.id)) Object.assign(spec, { returns: "data" });
  const outer = swarm ?? container?.pool;
  const op: Op = {
    id: spec.id,
    spec,
    agent: lookUp(state.agents, spec.agent),
    pool: width ? { width, outer, admitted: 0, held: opQueue() } : outer,
    swarm,
    container,
    path: container && [...(container.path ?? [container.order]), state.ops.size],
    limited: (max_steps ?? max_cost) ? { spent: noUsage(), reserved: noUsage() } : undefined,
    // A critic's later round follows from its first, whatever its condition would now say.
    needed: askedBy !== undefined,
    dependsOn: [],
    dependants: [],
    status: "pending",
    begun: false,
    attempt: 1,
    retries: 0,
    waits: [],
    questionsAsked: 0,
    unmet: 0,
    queued: false,
    order: state.ops.size,
    rank: 0,
    artifacts: [],
    edited: [],
    reused: false,
    usage: noUsage(),
    requests: 0,
    lastTokens: 0,
    keptSteps: 0,
    startedAt: undefined,
    activeMs: 0,
    attemptMs: 0,
  };
  state.ops.set(op.id, op);
  state.changed.add(op);
  if (isPlanned(op) && spec.executor !== "engine") state.opCount++;
  if (spec.runsLast) state.synthesis = op;
  const critic = askerOf(state, op);
  if (critic) critic[spec.returns === "plan" ? "replan" : "nextRound"] = op;
  return op;
}
