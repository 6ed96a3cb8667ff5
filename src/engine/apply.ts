/** The one fold. Running, resuming and looking at a run all get their state from here. */
import type { CheckResult, Event, EventOf, Outcome, SuspendedCall } from "./events.js";
import { mergeAll, mergeBefore } from "./merges.js";
import { freeSlot, handOn, requeue, takeSlot, wake } from "./queue.js";
import { acceptProposal, addPlanner, proposalOf, replanForCheck, replanForVerdict } from "./rounds.js";
import type { Wait } from "./state.js";
import {
  addOp,
  emptyState,
  ensureAgent,
  isFinished,
  lookUp,
  type Op,
  parentOf,
  type RunState,
  runningMs,
  SYNTHESIS,
} from "./state.js";
import { answerWorker, dismissWorkers, keepStepsFor, releaseSteps, spawn, starvedWorkers } from "./swarm.js";
import { addUsage, inFull, type Usage } from "./usage.js";

export function createState(created: EventOf<"run.created">): RunState {
  const state = emptyState(created);
  if (created.job.plan) state.proposal = { plan: created.job.plan };
  else addPlanner(state);
  requeue(state);
  return state;
}

/** Changes `state` in place. */
export function apply(state: RunState, event: Event): void {
  if (event.type === "run.resumed") reopen(state, event);
  if (state.running > 0) state.activeMs += Math.max(0, event.at - state.lastAt);
  state.lastAt = event.at;
  if ("op" in event) state.changed.add(lookUp(state.ops, event.op));

  switch (event.type) {
    case "run.created":
      throw new Error("the run was created twice");
    case "run.resumed":
    case "op.throttled":
    case "op.saved":
    case "notice":
      break;
    case "run.stopping":
      state.stopping = { status: event.status, reason: event.reason };
      break;
    case "run.ended":
      state.ending = { status: event.status, reason: event.reason };
      break;
    case "plan.edited": {
      const proposal = proposalOf(state);
      proposal.submitted ??= proposal.plan;
      proposal.plan = event.plan;
      break;
    }
    case "plan.declined":
      decline(state, event.feedback);
      break;
    case "plan.accepted":
      state.settings = { ...state.settings, access: event.access };
      for (const role of event.yoloRoles) state.yoloRoles.add(role);
      acceptProposal(state, event);
      requeue(state);
      break;
    case "work.joined":
      state.joined = { commit: event.commit };
      state.branch = event.branch ?? state.branch;
      if (!event.commit) mergeAll(state);
      requeue(state);
      break;
    case "check.started":
      state.checking = true;
      state.running++;
      break;
    case "check.ended":
      endCheck(state, event.result);
      break;
    case "synthesis.due":
      callSynthesis(state);
      break;
    case "op.started":
      start(state, lookUp(state.ops, event.op), event);
      break;
    case "op.placed":
      Object.assign(lookUp(state.ops, event.op), { model: event.model, startedAt: event.at });
      break;
    case "op.changed":
      lookUp(state.ops, event.op).whyRan = event.why;
      break;
    case "op.returned":
      returned(state, lookUp(state.ops, event.op), event);
      break;
    case "step.reserved":
      reserve(state, lookUp(state.ops, event.op), event.worst);
      break;
    case "step.settled":
      settle(state, lookUp(state.ops, event.op), event.usage);
      break;
    case "question.answered": {
      const question = lookUp(state.questions, event.id);
      question.answer = event.answer;
      state.changed.add(question.op);
      wake(state, question.op);
    }
  }
}

function decline(state: RunState, wish: string): void {
  const { planner, plan, submitted } = proposalOf(state);
  const feedback = submitted ? `${wish}\nStart from the user's own edit of your plan:\n${JSON.stringify(plan)}` : wish;
  if (!planner) throw new Error("no planner proposed the plan");
  state.proposal = undefined;
  Object.assign(planner, { status: "pending", feedback: [...(planner.feedback ?? []), feedback] });
  state.changed.add(planner);
  requeue(state);
}

function endCheck(state: RunState, result: CheckResult | undefined): void {
  state.checking = false;
  state.running--;
  state.check = result;
  if (!result || result.passed) return;
  replanForCheck(state, result);
  requeue(state);
}

function start(state: RunState, op: Op, { at, model }: EventOf<"op.started">): void {
  Object.assign(op, {
    status: "running",
    begun: true,
    startedAt: model === undefined ? undefined : at,
    model: model ?? op.model,
  });
  takeSlot(state, op);
}

function reserve(state: RunState, op: Op, worst: Usage): void {
  op.requests++;
  op.reservation = worst;
  addUsage(state.reserved, worst);
}

function settle(state: RunState, op: Op, usage: Usage): void {
  if (op.reservation) addUsage(state.reserved, op.reservation, -1);
  op.reservation = undefined;
  addUsage(state.spent, usage);
  addUsage(op.usage, usage);
  op.lastTokens = usage.input + usage.output || op.lastTokens;
  op.keptSteps = Math.max(0, op.keptSteps - usage.steps);
  if (op.keptSteps === 0) releaseSteps(state, op);
}

/** Takes a running op off its slot. A step that it leaves in flight may have been billed. */
function stop(state: RunState, op: Op): void {
  if (op.reservation) settle(state, op, inFull(op.reservation));
  const ms = runningMs(state, op);
  op.activeMs += ms;
  op.attemptMs += ms;
  op.status = "pending";
  if (op.kind === "plan") state.plannerTurns++;
  freeSlot(state, op);
}

function returned(state: RunState, op: Op, { outcome, commit }: EventOf<"op.returned">): void {
  stop(state, op);
  op.commit = commit ?? op.commit;
  state.hasCommits ||= commit !== undefined;
  switch (outcome.kind) {
    case "ok":
      succeed(state, op, outcome);
      break;
    case "failed":
      fail(state, op, outcome.error);
      break;
    case "suspended":
      op.waits = outcome.calls.map((call) => waitFor(state, op, call));
      break;
    case "starved":
      op.starved = outcome.cap;
      if (!state.capReached) {
        state.capReached = outcome.cap;
        requeue(state);
      }
      break;
    case "conflicted":
      mergeBefore(state, op);
      requeue(state);
      break;
    case "halted":
      break;
  }
  if (isFinished(op) && op.kind !== "synthesis" && op.kind !== "plan") state.joined = state.check = undefined;
  if (op.starved) releaseSteps(state, op);
  for (let next: Op | undefined = op; next; next = parentOf(next)) wake(state, next);
}

function fail(state: RunState, op: Op, error: string): void {
  // An op that a resume can try again keeps its workers, and the answers and reports that it has yet to read.
  if (parentOf(op)) dismissWorkers(state, op);
  releaseSteps(state, op);
  Object.assign(op, { status: "failed", error, begun: false });
  handOn(state, op);
}

function succeed(state: RunState, op: Op, outcome: Extract<Outcome, { kind: "ok" }>): void {
  op.artifacts = outcome.artifacts;
  // A conclusion drawn while the budget held workers back is partial: it is delivered, and drawn again on resume.
  op.starved = starvedWorkers(op).length > 0 ? state.capReached : undefined;
  if (op.starved) return;

  Object.assign(op, { status: "ok", error: undefined, reused: outcome.reused ?? false, verdict: outcome.verdict });
  dismissWorkers(state, op);
  op.agent.lastDone = op;
  if (op.verdict) state.judged.push(op);
  const synthesis = state.ops.get(SYNTHESIS);
  if (synthesis && synthesis !== op && !parentOf(op)) retry(state, synthesis);
  if (outcome.plan) state.proposal = { plan: outcome.plan, planner: op };
  if (outcome.plan || replanForVerdict(state, op)) requeue(state);
  else handOn(state, op);
}

function waitFor(state: RunState, op: Op, { key, callId, request }: SuspendedCall): Wait {
  if (request.kind === "spawn") return spawn(state, op, key, request);
  if (request.kind === "answer") return answerWorker(state, op, key, request.childId, request.answer);
  const id = `${op.id}-q${++op.questionsAsked}`;
  const question = { id, op, callId, question: request.question, options: request.options };
  state.questions.set(id, question);
  return { kind: "question", key, question };
}

function callSynthesis(state: RunState): void {
  const agent = ensureAgent(state, { id: SYNTHESIS, role: "synthesizer" });
  const op = state.ops.get(SYNTHESIS) ?? addOp(state, { id: SYNTHESIS, kind: "synthesis", agent });
  state.synthesisDue = true;
  op.base = state.joined?.commit;
  agent.line = [op];
  wake(state, op);
}

/** Makes an op pending for a new attempt. Its error stays, for its agent to be told. */
function retry(state: RunState, op: Op): void {
  // Synthesis starts afresh, with no call to take a result.
  if (op.kind === "synthesis") op.waits = [];
  state.changed.add(op);
  Object.assign(op, { status: "pending", begun: false, attempt: op.attempt + 1, attemptMs: 0, artifacts: [] });
}

/** Sets up a stopped or dead run to go on: all that did not end well is pending again. */
function reopen(state: RunState, { settings }: EventOf<"run.resumed">): void {
  const ops = [...state.ops.values()];
  for (const op of ops) if (op.status === "running") stop(state, op);
  if (state.checking) endCheck(state, undefined);
  // The user may have mended what failed the check, or have named another.
  if (!state.check?.passed || settings.check !== state.settings.check) state.joined = state.check = undefined;
  Object.assign(state, { settings, dryRun: false, synthesisDue: false, resumes: state.resumes + 1 });
  state.capReached = state.stopping = state.ending = undefined;

  for (const op of ops) {
    const starved = starvedWorkers(op);
    if (starved.length === 0) continue;
    const workers = [...new Set([...(op.late?.workers ?? []), ...starved])];
    op.late = { kind: "workers", key: `late-${state.resumes}`, workers };
    keepStepsFor(state, op);
  }
  for (const op of ops) {
    op.starved = undefined;
    state.changed.add(op);
    // A parent has already judged its workers.
    if (parentOf(op)) continue;
    if (op.status === "failed") retry(state, op);
    if (op.status === "skipped") Object.assign(op, { status: "pending", error: undefined });
  }
  for (const critic of state.judged) if (!critic.verdict?.approved) replanForVerdict(state, critic);
  requeue(state);
}
