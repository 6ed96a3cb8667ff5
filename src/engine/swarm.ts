/** The swarm rules: when a spawn is allowed, what it adds to the run, and what its workers report. */
import { count, listOf } from "../common/text.js";
import type { FlowPlan } from "../plan/schema.js";
import { describeCap, stepsLeft } from "./budget.js";
import type { OpsAdded } from "./decisions.js";
import type { Request } from "./events.js";
import { skip, wake } from "./queue.js";
import { isFinished, type Op, parentOf, type RunState, unanswered, type Wait, workersOf } from "./state.js";

export const WORKER_ROLE = "generalist";

/** What one worker of a swarm came back with. Empty fields are left out. */
export interface ChildReport {
  goal_index: number;
  child_id: string;
  status: "ok" | "failed" | "needs_user_input";
  /** The worker's final answer. */
  summary?: string;
  error?: string;
  question?: string;
  options?: string[];
  tool_call_id?: string;
  /** The files that it wrote, as `read_file` takes them. */
  artifacts?: string[];
}

export function maxGoals({ settings, defaults }: Pick<RunState, "settings" | "defaults">): number {
  return settings.maxGoals ?? defaults.maxGoals;
}

export function maySpawn(state: RunState, op: Op): boolean {
  return op.spec.depth + 1 < state.settings.maxDepth;
}

export interface Spawn {
  depth: number;
  maxDepth: number;
  goals: number;
  maxGoals: number;
  stepsLeft: number;
  /** Steps to keep for the conclusion. */
  kept: number;
}

/** The three checks before any worker starts, in their order. */
export function checkSpawn(spawn: Spawn): { check: "depth" | "goals" | "budget"; message: string } | undefined {
  const { depth, maxDepth, goals, maxGoals, stepsLeft, kept } = spawn;
  if (depth >= maxDepth) {
    return { check: "depth", message: `a swarm at depth ${depth} is not allowed, as the max depth is ${maxDepth}.` };
  }
  if (goals === 0) return { check: "goals", message: "no goals were given." };
  if (goals > maxGoals) return { check: "goals", message: `${goals} goals are over the cap of ${maxGoals} goals.` };
  if (goals + kept > stepsLeft) {
    const needs = `one step a goal${kept > 0 ? ` and ${kept} for the conclusion` : ""}`;
    const left = count(Math.max(0, stepsLeft), "step");
    return {
      check: "budget",
      message: `the budget has ${left} left, and ${count(goals, "goal")} need ${goals + kept}: ${needs}.`,
    };
  }
  return undefined;
}

/** Why `parent` may not spawn this many workers, if it may not. */
export function refuseSpawn(state: RunState, parent: Op, goals: number): string | undefined {
  const { settings } = state;
  const promised = workersOf(parent).filter((worker) => !worker.begun && !isFinished(worker)).length;
  const spawn = {
    depth: parent.spec.depth + 1,
    maxDepth: settings.maxDepth,
    goals,
    maxGoals: maxGoals(state),
    stepsLeft: stepsLeft(state, parent) - promised,
    kept: state.defaults.parentSteps,
  };
  const refusal = checkSpawn(spawn);
  if (!refusal) return state.capReached && "the budget is spent, so no worker can start. Conclude with what you have.";
  const most = Math.min(spawn.maxGoals, spawn.stepsLeft - spawn.kept);
  const hopeless = refusal.check === "depth" || most < 1;
  const advice = `Spawn again with 1 to ${most} goals, each a complete brief, or do the work yourself.`;
  return `${refusal.message} ${hopeless ? "Do the work yourself." : advice}`;
}

export function keepStepsFor(state: RunState, parent: Op): void {
  parent.keptSteps = state.defaults.parentSteps;
  state.parents.add(parent);
}

export function releaseSteps(state: RunState, parent: Op): void {
  parent.keptSteps = 0;
  state.parents.delete(parent);
}

/** The op's workers that the budget has stopped, or stopped a worker of. */
export function starvedWorkers(op: Op): Op[] {
  return workersOf(op).filter((worker) => worker.starved || starvedWorkers(worker).length > 0);
}

/** One worker for each goal of the call with this key. They are numbered on from those that the agent had before. */
export function addWorkers(
  state: RunState,
  parent: Op,
  key: string,
  { goals, context }: Extract<Request, { kind: "spawn" }>,
): OpsAdded {
  const { base, spawned = 0 } = state.job;
  const { round, depth } = parent.spec;
  const before = (parentOf(parent) ? 0 : spawned) + parent.agent.workers.size;
  const ops = goals.map((instruction, goalIndex) => {
    const member = { childId: `w${before + goalIndex + 1}`, goalIndex };
    const id = `${parent.agent.id}.${member.childId}`;
    return { id, kind: "work" as const, agent: id, instruction, round, depth: depth + 1, base, member };
  });
  const agents = ops.map(({ id }) => ({ id, role: WORKER_ROLE }));
  return { type: "ops.added", agents, ops, edges: [], swarm: { context, spawn: { op: parent.id, key } } };
}

/** Passes a parent's answer to the worker that asked. */
export function answerWorker(state: RunState, parent: Op, key: string, childId: string, answer: string): Wait {
  const asking = workersOf(parent).filter((op) => unanswered(op).length > 0);
  const worker = asking.find(({ spec }) => spec.member?.childId === childId.trim().toLowerCase());
  const [question] = worker ? unanswered(worker) : [];
  if (!worker || !question) {
    const ids = asking.flatMap(({ spec }) => spec.member?.childId ?? []);
    const others =
      ids.length > 0
        ? `These wait for one: ${listOf(ids)}.`
        : "None of your workers does. To give your own answer, reply with no tool call.";
    return { kind: "refusal", key, message: `"${childId}" is not a worker that waits for an answer. ${others}` };
  }
  question.answer = answer;
  state.changed.add(worker);
  keepStepsFor(state, parent);
  wake(state, worker);
  return { kind: "worker", key, workers: [worker] };
}

/** Ends the workers that a finished parent leaves waiting, and theirs. */
export function dismissWorkers(state: RunState, parent: Op): void {
  const ended = [parent];
  for (const op of ended) {
    releaseSteps(state, op);
    Object.assign(op, { begun: false, waits: [], late: undefined, starved: undefined });
    for (const worker of workersOf(op)) {
      if (isFinished(worker)) continue;
      skip(state, worker, { code: "parent-ended", message: `its parent "${op.id}" ended without it` });
      ended.push(worker);
    }
  }
}

/** A worker's report, given its last reply. */
export function reportOf(state: RunState, worker: Op, reply: string | undefined): ChildReport {
  const { goalIndex = 0, childId = worker.id } = worker.spec.member ?? {};
  const report = { goal_index: goalIndex, child_id: childId };
  const summary = reply ? { summary: reply } : {};
  if (worker.status === "ok") return { ...report, status: "ok", ...summary };
  const [asked] = unanswered(worker);
  if (asked) {
    const options = asked.options.length > 0 ? { options: asked.options } : {};
    return { ...report, status: "needs_user_input", question: asked.question, ...options, tool_call_id: asked.callId };
  }
  const cap = worker.starved === "ops" ? undefined : (worker.starved ?? state.capReached);
  const unfinished = cap ? `the run's budget ran out (${describeCap(state, cap)})` : "it has not finished";
  return {
    ...report,
    status: "failed",
    ...summary,
    error: (isFinished(worker) && worker.failure?.message) || unfinished,
  };
}

/** The plan of a swarm that the user starts, or of a fan-out: one agent and one op for each goal. */
export function flatPlan(parts: readonly { goal: string; role?: string }[], synthesis: boolean): FlowPlan {
  const id = (index: number) => `w${index + 1}`;
  return {
    agents: parts.map(({ role = WORKER_ROLE }, index) => ({ id: id(index), role })),
    operations: parts.map(({ goal }, index) => ({ id: id(index), agent_id: id(index), instruction: goal })),
    synthesis,
  };
}
