/** Turns a run's state, and each part of it, into the shapes that users see. */

import type { Code } from "../common/codes.js";
import type { Access } from "../common/levels.js";
import { takesOptionsOnly } from "../engine/answers.js";
import { attemptsIn, choiceOf } from "../engine/attempts.js";
import { maxSteps } from "../engine/budget.js";
import type { Won } from "../engine/decisions.js";
import type { Job } from "../engine/events.js";
import { predecessorsOf } from "../engine/predecessors.js";
import { plannersChecks } from "../engine/rounds.js";
import {
  type Op,
  parentOf,
  type Question,
  type RunState,
  type UserMessage,
  unanswered,
  verdictOf,
  workersOf,
} from "../engine/state.js";
import { addUsage, assumedCost, COST_PER_DOLLAR, noUsage, type Usage } from "../engine/usage.js";
import { asText, replacePlaceholders } from "../plan/placeholders.js";
import { inputValues } from "../plan/schema.js";
import { allOps } from "../plan/size.js";
import { isOnTemporal, readLink } from "../store/link.js";
import type { RunFolder } from "../store/runs.js";
import type {
  AttemptSummary,
  Caps,
  MessageSummary,
  OpenQuestion,
  OpStatus,
  OpSummary,
  RunSummary,
  UsageSummary,
  Winner,
} from "./result.js";

export function summariseUsage(usage: Usage): UsageSummary {
  const { steps, input, output, cached, cost, unpriced, assumed } = usage;
  return {
    steps,
    input_tokens: input,
    output_tokens: output,
    cached_tokens: cached,
    cost_usd: unpriced > 0 ? null : cost / COST_PER_DOLLAR,
    assumed_cost_usd: unpriced > 0 ? null : assumedCost(usage) / COST_PER_DOLLAR,
    ...(assumed > 0 && { assumed_steps: assumed }),
  };
}

function statusOf(op: Op, live: boolean): OpStatus {
  if (op.status !== "pending" && op.status !== "running") return op.status;
  if (unanswered(op).length > 0) return "needs_user_input";
  const atWork = op.contents ? op.contents.running > 0 : op.begun && !op.starved;
  return live && atWork ? "running" : "pending";
}

/** `live` says whether a process is running the run. */
export function summariseOp(state: RunState, op: Op, live: boolean): OpSummary {
  const status = statusOf(op, live);
  const { kind, returns, askedBy, round } = op.spec;
  const failure = status === "failed" || status === "skipped" ? op.failure : undefined;
  const dependencies = op.dependsOn.flatMap(({ id, spec }) => (spec.returns === "plan" ? [] : id));
  return {
    id: op.id,
    agent_id: op.agent.id,
    role: op.agent.role,
    kind,
    status,
    code: failure?.code,
    error: failure?.message,
    value: returns === "plan" ? null : (op.value ?? null),
    artifacts: (op.won?.op ?? op).artifacts.map(({ path }) => path),
    reused: op.reused,
    why_ran: op.whyRan,
    model: op.model || undefined,
    depends_on: returns === "plan" && askedBy ? [askedBy] : dependencies,
    after: predecessorsOf(state, op).map(({ id }) => id),
    round,
    control: returns === "verdict" || undefined,
    approved: verdictOf(op)?.approved,
    parent: parentOf(op)?.id,
    container: op.container?.id,
    optional: op.spec.rules.optional || undefined,
    attempts: op.spec.repeats === "attempts" ? summariseAttempts(op, live) : summariseEscalation(op, live),
    winner: winnerOf(op),
    duration_ms: op.activeMs,
    usage: summariseUsage(op.usage),
  };
}

function summariseTry(op: Op, live: boolean, usage: Usage, won: boolean): AttemptSummary {
  const status = statusOf(op, live);
  const { code, message: error } = (status === "failed" && op.failure) || {};
  const { id, model, activeMs: duration_ms } = op;
  return { id, model: model || op.spec.model, status, code, error, won, duration_ms, usage: summariseUsage(usage) };
}

function summariseAttempts(contest: Op, live: boolean): AttemptSummary[] {
  return attemptsIn(contest).map((op) => {
    const usage = noUsage();
    for (const each of withWorkers(op)) addUsage(usage, each.usage);
    return {
      ...summariseTry(op, live, usage, contest.won?.op === op),
      escalation: op.spec.follows !== undefined || undefined,
      doubts: op.attempted?.doubts?.length ? op.attempted.doubts : undefined,
    };
  });
}

function summariseEscalation(op: Op, live: boolean): AttemptSummary[] | undefined {
  if (!op.escalated) return undefined;
  const { usage, ...before } = op.escalated.from;
  const since = { ...op.usage };
  addUsage(since, usage, -1);
  const model = op.model === before.model ? op.escalated.model : op.model;
  const after = { ...op, model, activeMs: op.activeMs - before.activeMs };
  return [
    summariseTry({ ...op, ...before, status: "failed" }, live, usage, false),
    { ...summariseTry(after, live, since, op.status === "ok"), escalation: true },
  ];
}

const WINS: Record<Won["by"], string> = {
  first: "It was the first to pass.",
  only: "It was the only one that passed.",
  identical: "All that passed came to the same result.",
  picker: "The picker chose it.",
  reused: "It won in the run that this one reuses.",
};

function winnerOf({ won, contents }: Op): Winner | undefined {
  const last = won?.by === "picker" ? contents?.ops.at(-1) : undefined;
  return won && { id: won.op.id, by: won.by, reason: (last && choiceOf(last)?.reason) ?? WINS[won.by] };
}

export function summariseQuestion(asked: Question): OpenQuestion {
  const { id, op, question, options } = asked;
  return { id, op_id: op.id, question, options, ...(takesOptionsOnly(asked) && { options_only: true }) };
}

export function summariseMessage({ id, text, to, sentAt, receivedBy }: UserMessage): MessageSummary {
  return {
    id,
    text,
    op_id: to,
    sent_at: new Date(sentAt).toISOString(),
    received_by: [...receivedBy].map((op) => op.id),
  };
}

export function capsOf(state: RunState): Caps {
  const { maxTokens, maxCost, timeout, concurrency } = state.settings;
  return { max_steps: maxSteps(state), max_tokens: maxTokens, max_cost_usd: maxCost, timeout_s: timeout, concurrency };
}

type Standing = Pick<RunSummary, "status" | "code" | "reason" | "temporal">;

function standingHere({ ending }: RunState, live: boolean): Standing {
  if (ending) return ending;
  return live
    ? { status: "running", reason: "It is still running." }
    : { status: "interrupted", code: "interrupted", reason: "Its process died before it ended." };
}

function standingOnTemporal({ ending, proposal }: RunState, folder: RunFolder, live: boolean): Standing {
  const { address: temporal, whole } = readLink(folder);
  if (ending && (whole || !live)) return { ...ending, temporal };
  if (!live) {
    return {
      status: "interrupted",
      code: "interrupted",
      reason: `Its workflow on ${temporal} was terminated, or is gone.`,
      temporal,
    };
  }
  const reason = ending
    ? "It has been resumed, and waits for a worker."
    : proposal
      ? "Its plan waits to be reviewed. Attach to the run in a terminal to do that."
      : `It is still running, on Temporal at ${temporal}.`;
  return { status: "running", reason, temporal };
}

/** A plan's review refuses it for its implementers or its planner's commands. Checks are only left out, with a warning. */
function accessToGrant(state: RunState): Access | undefined {
  const { ending, proposal, settings } = state;
  const refused = proposal && ending && "code" in ending && ending.code === "needs-access";
  if (refused && settings.access !== "full" && plannersChecks(state, "run").length > 0) return "full";
  return refused && settings.access === "read" ? "edit" : undefined;
}

function originOf({ reuse, redo, follows }: Job): RunSummary["from"] {
  if (reuse !== undefined) return redo ? { run_id: reuse, how: "redo", op: redo.op } : { run_id: reuse, how: "reuse" };
  return follows && { run_id: follows.run, how: "follow-up" };
}

function limitReached(state: RunState): number | undefined {
  const { ending, settings, defaults, ops, opCount } = state;
  if (!ending || !("code" in ending) || !ending.code) return undefined;
  const stopped = [...ops.values()].filter(({ failure }) => failure?.code === "op-steps");
  const limits: Partial<Record<Code, number>> = {
    "max-steps": maxSteps(state),
    "max-tokens": settings.maxTokens,
    "max-cost": settings.maxCost,
    timeout: settings.timeout,
    "max-rounds": ending.status === "failed" ? undefined : settings.maxRounds,
    "max-ops": settings.maxOps ?? opCount,
    // A coding agent's default is higher.
    "op-steps": settings.opSteps ?? stopped.reduce((most, { usage }) => Math.max(most, usage.steps), defaults.opSteps),
    "op-timeout": settings.opTimeout,
  };
  return limits[ending.code];
}

export function summariseRun(state: RunState, folder: RunFolder, live: boolean): RunSummary {
  return {
    run_id: state.id,
    ...(isOnTemporal(folder) ? standingOnTemporal(state, folder, live) : standingHere(state, live)),
    limit: limitReached(state),
    needs_access: accessToGrant(state),
    command: state.job.command,
    goal: state.goal ?? firstTaskOf(state.job),
    started_at: new Date(state.createdAt).toISOString(),
    duration_ms: state.activeMs,
    usage: summariseUsage(state.spent),
    caps: capsOf(state),
    ...(state.messages.size > 0 && { messages: [...state.messages.values()].map(summariseMessage) }),
    from: originOf(state.job),
    dry_run: state.dryRun || undefined,
  };
}

export function withWorkers(op: Op): Op[] {
  return [op, ...workersOf(op).flatMap(withWorkers)];
}

/** Stands for the goal of a plan that has none: its first instruction, or else its first command or question. */
function firstTaskOf({ plan }: Job): string | undefined {
  const ops = plan ? allOps(plan) : [];
  const op = ops.find(({ instruction }) => instruction) ?? ops.find(({ run, ask }) => run ?? ask);
  const text = op?.instruction ?? op?.ask;
  if (!plan?.inputs || text === undefined) return text ?? op?.run;
  const inputs = new Map(Object.entries(inputValues(plan)));
  return replacePlaceholders(text, (inside, written) => asText(inputs.get(inside.replace(/^inputs\./, "")) ?? written));
}
