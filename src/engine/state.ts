/** A run's state: what `apply` folds the journal into. */
import TinyQueue from "tinyqueue";
import type { FlowAgent, FlowPlan } from "../plan/schema.js";
import type { Artifact, Cap, CheckResult, Ending, EventOf, Job, Stop, Verdict } from "./events.js";
import type { Settings } from "./settings.js";
import { noUsage, type Usage } from "./usage.js";

export interface RunState {
  readonly id: string;
  readonly job: Job;
  readonly createdAt: number;
  settings: Settings;
  goal: string | undefined;
  dryRun: boolean;
  /** How often the run has been resumed. */
  resumes: number;
  /** Roles whose `yolo: true` the user agreed to. */
  readonly yoloRoles: Set<string>;

  readonly agents: Map<string, Agent>;
  readonly ops: Map<string, Op>;
  readonly questions: Map<string, Question>;
  /** The ops that events have added or changed, for a watcher to drain. */
  readonly changed: Set<Op>;
  /** Control ops, in the order of their verdicts. */
  readonly judged: Op[];
  /** The first plan and the re-plans asked for so far. */
  rounds: number;
  /** How often a planner has held a slot and given it up. */
  plannerTurns: number;
  /** A valid plan that waits for the user's leave to run. `submitted` is the planner's, once the user has edited it. */
  proposal?: { plan: FlowPlan; planner?: Op; submitted?: FlowPlan };
  /** Whether any op has changed the project in a worktree. */
  hasCommits: boolean;
  /** The merge of all finished work, and the verdict of `settings.check` on it. More work makes both out of date. */
  joined?: { commit?: string };
  check?: CheckResult;
  checking: boolean;
  branch?: string;
  wantsSynthesis: boolean;
  synthesisMs: number;
  /** Set once nothing else can run. */
  synthesisDue: boolean;

  /** Ops that need only a slot. An entry whose op is no longer `queued` is stale. */
  ready: TinyQueue<Op>;
  /** Ops that hold a slot, and the run's check while it runs. */
  running: number;

  readonly spent: Usage;
  /** The worst case of the steps in flight. */
  readonly reserved: Usage;
  /** Ops that the budget keeps steps back for. */
  readonly parents: Set<Op>;
  capReached?: Cap;
  /** Time during which some op ran, up to `lastAt`. */
  activeMs: number;
  lastAt: number;

  stopping?: Stop;
  ending?: Ending;
}

export interface Agent extends FlowAgent {
  /** Its unfinished ops, last first. Only the one at the end may run. */
  line: Op[];
  /** The workers that it has spawned, by child id. */
  readonly workers: Map<string, Op>;
  /** Its last op that ended well. */
  lastDone?: Op;
}

export interface Op {
  readonly id: string;
  readonly kind: "work" | "control" | "plan" | "merge" | "synthesis";
  readonly agent: Agent;
  readonly instruction: string;
  readonly guidance?: string;
  readonly outputs: readonly string[];
  readonly check?: string;
  readonly round: number;
  /** How many spawns lie above it. */
  readonly depth: number;
  readonly member?: Membership;
  /** A commit that it starts from, besides those of the ops before it. */
  base?: string;
  readonly dependsOn: Op[];
  readonly dependants: Op[];

  /** A suspended op is `pending`, with `waits`. */
  status: "pending" | "running" | "ok" | "failed" | "skipped";
  /** Started and not finished: its agent's memory is in the middle of it. */
  begun: boolean;
  /** Goes up when it must be tried afresh. */
  attempt: number;
  waits: Wait[];
  /** Workers that went on after it had already been told that the budget stopped them. */
  late?: WorkersWait;
  starved?: Cap;
  unmet: number;
  queued: boolean;
  /** Its place in the topological order, and the time of the longest path that starts with it. */
  order: number;
  rank: number;
  /** Absent where past runs say nothing: all ops then count the same. */
  expectedMs?: number;

  model?: string;
  error?: string;
  artifacts: readonly Artifact[];
  commit?: string;
  reused: boolean;
  whyRan?: string;
  questionsAsked: number;

  verdict?: Verdict;
  /** On a control op: the planner op that its verdict started, and the round that followed. */
  replan?: Op;
  nextRound?: Op;
  /** On a re-plan, and on a later round of a control op: the control op that asked for it. */
  readonly askedBy?: Op;
  /** On a planner: the failed check that it must answer, and what the user wanted changed in its plans. */
  failure?: CheckResult;
  feedback?: string[];

  readonly usage: Usage;
  /** How many steps it has reserved. The latest step has this number. */
  requests: number;
  reservation?: Usage;
  /** The size of its conversation at its last step. */
  lastTokens: number;
  keptSteps: number;
  /** Absent while it waits for a Temporal worker: that time is not its own. */
  startedAt?: number;
  /** Time spent running: in all, and in this attempt. */
  activeMs: number;
  attemptMs: number;
}

export interface Swarm {
  /** Absent where the user gave the goals. */
  readonly parent?: Op;
  readonly context?: string;
  /** Workers that are ready or running, and those held back by the swarm's own limit. */
  admitted: number;
  held: TinyQueue<Op>;
}

export interface Membership {
  readonly swarm: Swarm;
  readonly goalIndex: number;
  readonly childId: string;
}

export interface Question {
  readonly id: string;
  readonly op: Op;
  readonly question: string;
  readonly options: string[];
  readonly callId: string;
  answer?: string;
}

export interface WorkersWait {
  kind: "workers";
  key: string;
  workers: Op[];
}

/** What one suspended call waits for. */
export type Wait =
  | { kind: "question"; key: string; question: Question }
  | { kind: "refusal"; key: string; error: string }
  | { kind: "worker"; key: string; workers: [Op] }
  | WorkersWait;

export const PLANNER = "_plan";
export const SYNTHESIS = "_synthesis";

/** The op on the longest remaining path goes first, which keeps slots full to the end. */
export function opQueue(): TinyQueue<Op> {
  return new TinyQueue<Op>([], (a, b) => b.rank - a.rank || a.order - b.order);
}

export function emptyState({ id, job, settings, at }: EventOf<"run.created">): RunState {
  return {
    id,
    job,
    settings,
    createdAt: at,
    goal: job.goal ?? job.plan?.goal,
    dryRun: job.dryRun ?? false,
    resumes: 0,
    yoloRoles: new Set(),
    agents: new Map(),
    ops: new Map(),
    questions: new Map(),
    changed: new Set(),
    judged: [],
    hasCommits: false,
    checking: false,
    rounds: 1,
    plannerTurns: 0,
    wantsSynthesis: false,
    synthesisMs: 0,
    synthesisDue: false,
    ready: opQueue(),
    running: 0,
    spent: noUsage(),
    reserved: noUsage(),
    parents: new Set(),
    activeMs: 0,
    lastAt: at,
  };
}

/** The agent with this id, added if it is new. */
export function ensureAgent(state: RunState, spec: FlowAgent): Agent {
  const agent = state.agents.get(spec.id) ?? {
    id: spec.id,
    role: spec.role,
    model: spec.model,
    guidance: spec.guidance,
    line: [],
    workers: new Map(),
  };
  state.agents.set(agent.id, agent);
  return agent;
}

type OpSpec = Pick<Op, "id" | "kind" | "agent"> &
  Partial<
    Pick<Op, "instruction" | "guidance" | "outputs" | "check" | "round" | "depth" | "member" | "askedBy" | "base">
  >;

export function addOp(state: RunState, spec: OpSpec): Op {
  const op: Op = {
    id: spec.id,
    kind: spec.kind,
    agent: spec.agent,
    instruction: spec.instruction ?? "",
    guidance: spec.guidance,
    outputs: spec.outputs ?? [],
    check: spec.check,
    round: spec.round ?? state.rounds,
    depth: spec.depth ?? state.job.depth,
    member: spec.member,
    askedBy: spec.askedBy,
    base: spec.base ?? state.job.base,
    dependsOn: [],
    dependants: [],
    status: "pending",
    begun: false,
    attempt: 1,
    waits: [],
    unmet: 0,
    queued: false,
    order: state.ops.size,
    rank: 0,
    artifacts: [],
    reused: false,
    questionsAsked: 0,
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
  return op;
}

export function link(from: Op, to: Op): void {
  from.dependants.push(to);
  to.dependsOn.push(from);
}

/** Looks up what an event names. A miss means that the journal is not one that covey wrote. */
export function lookUp<T>(map: ReadonlyMap<string, T>, id: string): T {
  const found = map.get(id);
  if (found === undefined) throw new Error(`"${id}" is not part of this run`);
  return found;
}

/** How long it has been at work since it last took a slot. */
export function runningMs({ lastAt }: RunState, { status, startedAt = lastAt }: Op): number {
  return status === "running" ? Math.max(0, lastAt - startedAt) : 0;
}

export function isFinished(op: Op): boolean {
  return op.status !== "pending" && op.status !== "running";
}

/** The op that spawned this one, if a model did. */
export function parentOf(op: Op): Op | undefined {
  return op.member?.swarm.parent;
}

/** The workers that this op has spawned. */
export function workersOf(op: Op): Op[] {
  return [...op.agent.workers.values()].filter((worker) => parentOf(worker) === op);
}

/** Whether a plan declared it: it is not covey's own, and was not spawned. */
export function isPlanned(op: Op): boolean {
  return (op.kind === "work" || op.kind === "control") && !parentOf(op);
}

export function plannedOps(state: RunState): Op[] {
  return [...state.ops.values()].filter(isPlanned);
}

export function skip(state: RunState, op: Op, why: string): void {
  op.status = "skipped";
  op.error = why;
  state.changed.add(op);
}

export function unanswered(op: Op): Question[] {
  return op.waits.flatMap((wait) =>
    wait.kind === "question" && wait.question.answer === undefined ? [wait.question] : [],
  );
}

export function isOpen(state: RunState, questionId: string): boolean {
  return openQuestions(state).some(({ id }) => id === questionId);
}

/** The questions that wait for the user. Those of spawned workers wait for their parents. */
export function openQuestions(state: RunState): Question[] {
  return [...state.questions.values()].filter(({ op, answer }) => answer === undefined && !parentOf(op));
}
