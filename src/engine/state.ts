/** A run's state: what `apply` folds the journal into. */

import TinyQueue from "tinyqueue";
import type { Failure } from "../common/codes.js";
import type { FlowAgent, FlowOp, FlowPlan } from "../plan/schema.js";
import type { ChangeSet } from "./changes.js";
import type { CheckResult, OpSpec, RoundCap, Won } from "./decisions.js";
import type { Estimate } from "./estimate.js";
import type { Artifact, Attempted, Cap, Ending, EventOf, Job, Stop, Verdict } from "./events.js";
import { MODES, type Mode } from "./presets.js";
import type { Defaults, Settings } from "./settings.js";
import { noUsage, type Usage } from "./usage.js";

export interface RunState {
  readonly id: string;
  /** Of the journal's first line. */
  readonly version: number;
  readonly job: Job;
  readonly mode: Mode;
  readonly createdAt: number;
  readonly defaults: Defaults;
  settings: Settings;
  readonly goal: string | undefined;
  /** It runs no plan until it has ended by showing one, and has been resumed. */
  dryRun: boolean;
  /** Of a dry run's plan. */
  estimate?: Estimate;
  /** How often the run has been resumed. */
  resumes: number;
  /** Roles whose `yolo: true` the user agreed to. */
  readonly yoloRoles: Set<string>;
  /** Roles that can change the project's files. Older runs did not record them. */
  editingRoles?: Set<string>;

  readonly declared: Declared;
  readonly agents: Map<string, Agent>;
  readonly ops: Map<string, Op>;
  /** How many of them count against `maxOps`: those of a plan that take a slot. */
  opCount: number;
  readonly questions: Map<string, Question>;
  /** By id, oldest first. */
  readonly messages: Map<string, UserMessage>;
  /** By message, as each is given once. */
  readonly warnings: Map<string, { code: string; message: string }>;
  /** The ops that events have added or changed, for a watcher to drain. */
  readonly changed: Set<Op>;
  /** Control ops, in the order of their verdicts. */
  readonly judged: Op[];
  /** The first plan and the re-plans asked for so far. */
  rounds: number;
  /** The cap that has refused another round. */
  roundCap?: RoundCap;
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
  /** The check's last verdict if it was a failure, even one that is out of date. */
  failedCheck?: CheckResult;
  /** It was resumed with repairs to make, which the check may no longer need. */
  recheck?: boolean;
  changes?: ChangeSet;
  branch?: string;
  wantsSynthesis: boolean;
  synthesisMs: number;
  /** Set once nothing else can run. */
  synthesisDue: boolean;
  synthesis?: Op;

  /** Ops that need only a slot. An entry whose op is no longer `queued` is stale. */
  ready: TinyQueue<Op>;
  /** Within one event: ops that need a decision, and pools that may have room. */
  readonly due: Set<Op>;
  readonly touchedPools: Set<Pool>;
  /** The event being applied has changed the graph, so `ready` is made anew at its end. */
  reshaped: boolean;
  /** Ops that hold a slot, and the run's check while it runs. */
  running: number;
  /** Those of them that are no longer needed, for their host to halt. */
  readonly unwanted: Set<Op>;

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

/** What the accepted plans say, by the ids that they use. Ops are here only from plans with expressions. */
export interface Declared extends Pick<FlowPlan, "result" | "fail_when"> {
  readonly agents: Map<string, FlowAgent>;
  readonly ops: Map<string, FlowOp>;
  inputs: Record<string, unknown>;
}

export interface Agent extends FlowAgent {
  /** Its unfinished ops, last first. Only the one at the end may run. */
  line: Op[];
  /** The workers that it has spawned, by child id. */
  readonly workers: Map<string, Op>;
  /** Its last op that ended well. */
  lastDone?: Op;
  /** The attempt that it exists for, to make it or as its worker. The one that makes it is a copy of the op's agent. */
  attempt?: Op;
  copyOf?: string;
  /** Its copies that have won attempts. */
  standIns?: string[];
}

/** A spec, a state and a value. */
export interface Op {
  readonly id: string;
  readonly spec: OpSpec;
  readonly agent: Agent;
  /** The innermost limit on how many run at once that it must pass, and that same pool if it is a swarm. */
  readonly pool?: Pool;
  readonly swarm?: Pool;
  readonly container?: Op;
  /** Of a group, list or loop that has begun. */
  contents?: { readonly ops: Op[]; unfinished: number; running: number };
  readonly dependsOn: Op[];
  readonly dependants: Op[];

  /** A suspended op is `pending`, with `waits`. */
  status: "pending" | "running" | "ok" | "failed" | "skipped" | "not_needed";
  /** Its `when` has been found true. */
  needed?: boolean;
  /** Started and not finished: its agent's memory is in the middle of it. */
  begun: boolean;
  /** Goes up when it must be tried afresh. */
  attempt: number;
  /** How many of its `retries` it has used. */
  retries: number;
  waits: Wait[];
  /** Workers that went on after it had already been told that the budget stopped them. */
  late?: WorkersWait;
  starved?: Cap | "ops";
  questionsAsked: number;
  /** How many messages the run had when it last took a slot. */
  messagesAtStart?: number;
  /** What the user wanted changed in what it submitted. */
  feedback?: string[];

  /** For the queue: dependencies that are not yet ok, and whether it needs only a slot. */
  unmet: number;
  queued: boolean;
  /** Its place in the topological order, and the time of the longest path that starts with it. */
  order: number;
  rank: number;
  /** Inside containers: the position of each of them, outermost first, and then its own. */
  readonly path?: readonly number[];

  value?: unknown;
  artifacts: readonly Artifact[];
  commit?: string;
  /** Files that it or its workers changed, and whether anything looked for them. */
  edited: readonly string[];
  compared?: boolean;
  /** It ended well with its tries at the run's check spent. */
  checkFailed?: boolean;
  /** It is a gate that the user rejected, or holds one. */
  rejected?: boolean;
  /** Why it failed or was skipped. It stays during the next attempt, for its agent to be told. */
  failure?: Failure;
  model?: string;
  reused: boolean;
  whyRan?: string;
  /** On a critic's op: the re-plan that it asked for, and its own round that followed. */
  replan?: Op;
  nextRound?: Op;
  /** On an op with `attempts`, and on each attempt that has passed. */
  won?: { op: Op; by: Won["by"] };
  attempted?: Attempted;
  /** Since `attempt`, it is on `model`. `from` is how it stood when it had failed. */
  escalated?: {
    model: string;
    attempt: number;
    from: { model: string | undefined; failure: Failure; usage: Usage; activeMs: number };
  };

  readonly usage: Usage;
  /** Where its plan limits its steps or cost: what counts against those. */
  readonly limited?: { spent: Usage; reserved: Usage };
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

/** A limit on how many ops run at once: an op's `concurrency`, or a swarm's. */
export interface Pool {
  /** Absent for a swarm, whose limit is a setting. */
  readonly width?: number;
  readonly outer?: Pool;
  /** Ops that have passed it and not yet given up their slots, and those that it holds back. */
  admitted: number;
  held: TinyQueue<Op>;
  /** Of a swarm. It has no parent where the user gave the goals. */
  readonly parent?: Op;
  readonly context?: string;
}

export interface Question {
  readonly id: string;
  readonly op: Op;
  readonly question: string;
  readonly options: string[];
  readonly callId: string;
  answer?: string;
}

export interface UserMessage extends Pick<EventOf<"message.sent">, "id" | "text" | "to" | "sentAt"> {
  /** From 1. */
  readonly number: number;
  readonly receivedBy: Set<Op>;
}

export interface WorkersWait {
  kind: "workers";
  key: string;
  workers: Op[];
}

/** What one suspended call waits for. */
export type Wait =
  | { kind: "question"; key: string; question: Question }
  | { kind: "refusal"; key: string; message: string }
  | { kind: "worker"; key: string; workers: [Op] }
  | WorkersWait;

/** The op on the longest remaining path goes first, which keeps slots full to the end. */
export function opQueue(): TinyQueue<Op> {
  return new TinyQueue<Op>([], (a, b) => b.rank - a.rank || byPath(a, b) || a.order - b.order);
}

/** So that one item of a list is finished before the next is begun. */
function byPath({ path: a }: Op, { path: b }: Op): number {
  if (!a || !b) return Number(!a) - Number(!b);
  const at = a.findIndex((position, depth) => position !== b[depth]);
  return (a[at] ?? 0) - (b[at] ?? 0);
}

/** The state to which `created` is the first event to be applied. */
export function emptyState({
  id,
  version,
  job,
  settings,
  defaults,
  at,
}: Omit<EventOf<"run.created">, "type">): RunState {
  return {
    id,
    version,
    job,
    mode: MODES[job.command],
    defaults,
    settings,
    createdAt: at,
    goal: job.goal ?? job.plan?.goal,
    dryRun: job.dryRun ?? false,
    resumes: 0,
    yoloRoles: new Set(),
    declared: { agents: new Map(), ops: new Map(), inputs: {} },
    agents: new Map(),
    ops: new Map(),
    opCount: 0,
    questions: new Map(),
    messages: new Map(),
    warnings: new Map(),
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
    due: new Set(),
    touchedPools: new Set(),
    reshaped: false,
    running: 0,
    unwanted: new Set(),
    spent: noUsage(),
    reserved: noUsage(),
    parents: new Set(),
    activeMs: 0,
    lastAt: at,
  };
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

/** Whether it has ended in a way that lets its run be ok. */
export function isSatisfied({ status, spec }: Op): boolean {
  return status === "ok" || status === "not_needed" || (status === "failed" && spec.rules.optional === true);
}

/** Whether an op of a plan is not needed because none of its dependencies was. */
export function followsOnlyUnneeded({ dependsOn, spec }: Op): boolean {
  const unneeded = dependsOn.length > 0 && dependsOn.every(({ status }) => status === "not_needed");
  return unneeded && spec.name !== undefined && !spec.rules.always;
}

/** The op that spawned this one, if a model did. */
export function parentOf(op: Op): Op | undefined {
  return op.swarm?.parent;
}

/** The workers that this op has spawned. */
export function workersOf(op: Op): Op[] {
  return [...op.agent.workers.values()].filter((worker) => parentOf(worker) === op);
}

/** Whether a plan declared it: it is not covey's own, and was not spawned. */
export function isPlanned(op: Op): boolean {
  return !op.spec.ownRole && !parentOf(op);
}

/** The op with `attempts` of which this is one. */
export function contestOf({ container, spec }: Op): Op | undefined {
  return spec.copy && container?.spec.repeats === "attempts" ? container : undefined;
}

/** Whether it is an attempt that has not won, so that nothing of it goes on. */
export function isSetAside(op: Op): boolean {
  const contest = contestOf(op);
  return contest !== undefined && contest.won?.op !== op;
}

/** Whether it is planned, and its work is the run's. */
export function isCounted(op: Op): boolean {
  return isPlanned(op) && !isSetAside(op);
}

export function plannedOps(state: RunState): Op[] {
  return [...state.ops.values()].filter(isCounted);
}

export function verdictOf(op: Op | undefined): Verdict | undefined {
  // The fold has parsed it by its spec.
  return op?.spec.returns === "verdict" ? (op.value as Verdict | undefined) : undefined;
}

/** A critic's last round that has a verdict. Of any other op, the op itself. */
export function lastRound(op: Op): Op {
  let last = op;
  while (last.nextRound?.status === "ok") last = last.nextRound;
  return last;
}

/** The verdicts that no later round has replaced. */
export function standingVerdicts(state: RunState): { critic: Op; verdict: Verdict }[] {
  return state.judged.flatMap((critic) => {
    const verdict = verdictOf(critic);
    return verdict && lastRound(critic) === critic ? { critic, verdict } : [];
  });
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
