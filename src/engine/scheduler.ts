/** The scheduler: what a host should do next, decided from state alone. */
import { count, listOf } from "../common/text.js";
import { describeCap } from "./budget.js";
import type { Ending, Stop } from "./events.js";
import { isFinished, type Op, openQuestions, parentOf, plannedOps, type RunState, SYNTHESIS } from "./state.js";

export type Decision =
  /** Record `op.started`, run the op, and record `op.returned`. */
  | { kind: "start"; op: Op }
  /** Get the user's leave for `state.proposal`, and record `plan.accepted` or `run.stopping`. */
  | { kind: "review" }
  /** Merge the commits of the finished ops, and record `work.joined`. */
  | { kind: "join" }
  /** Record `check.started`, run the command on the joined work, and record `check.ended`. */
  | { kind: "check"; command: string }
  /** Record `synthesis.due`. */
  | { kind: "synthesize" }
  /** Nothing until an op returns or a question is answered. */
  | { kind: "wait" }
  /** Nothing can run. Unless a question is about to be answered, record `run.ended`. */
  | { kind: "end"; ending: Ending };

export function decide(state: RunState): Decision {
  if (!state.stopping) {
    const op = state.ready.peek();
    if (op && state.running < state.settings.concurrency) return { kind: "start", op };
    if (state.proposal && !state.dryRun) return { kind: "review" };
  }
  if (state.running > 0) return { kind: "wait" };
  // Even a run that is stopping puts what it has finished on its branch.
  if (state.hasCommits && !state.joined) return { kind: "join" };
  if (!state.stopping) {
    const command = owedCheck(state);
    if (command) return { kind: "check", command };
    if (needsSynthesis(state)) return { kind: "synthesize" };
  }
  return { kind: "end", ending: ending(state) };
}

export const CANCELLED: Stop = { status: "cancelled", reason: "It was cancelled." };

/** Whether a run that ends so has come to its result, and is not expected to go on. */
export function isFinal({ status }: Ending): boolean {
  return status === "ok" || status === "failed" || status === "rejected";
}

export function timedOut({ settings }: RunState): Stop {
  return { status: "paused", reason: `The run reached its --timeout of ${settings.timeout} s.` };
}

/** Whether to record `stop`: the first reason stands, unless the run is then cancelled. */
export function overrules(stop: Stop, { stopping }: RunState): boolean {
  return !stopping || (stop.status === "cancelled" && stopping.status !== "cancelled");
}

/** Milliseconds until the run's timeout, which counts only while some op runs. */
export function timeLeft({ settings, running, activeMs, lastAt }: RunState, now: number): number {
  return (settings.timeout ?? Number.POSITIVE_INFINITY) * 1000 - activeMs - (running > 0 ? now - lastAt : 0);
}

/** The run's check, once it alone stands between the work and success. */
function owedCheck(state: RunState): string | undefined {
  const { settings, check, proposal, ops } = state;
  if (!settings.check || check || proposal || objections(state).length > 0) return undefined;
  const done = (op: Op) => op.status === "ok" || op.kind === "synthesis" || parentOf(op);
  return [...ops.values()].every(done) ? settings.check : undefined;
}

function needsSynthesis(state: RunState): boolean {
  if (!state.wantsSynthesis || state.synthesisDue || openQuestions(state).length > 0) return false;
  const synthesis = state.ops.get(SYNTHESIS);
  return !(synthesis && isFinished(synthesis)) && plannedOps(state).some((op) => op.artifacts.length > 0);
}

/** The control ops whose verdicts stand and do not approve. */
export function objections(state: RunState): Op[] {
  return state.judged.filter((critic) => !critic.verdict?.approved && !critic.nextRound?.verdict);
}

function ending(state: RunState): Ending {
  const ops = [...state.ops.values()].filter((op) => !parentOf(op));
  const undone = ops.filter((op) => !isFinished(op)).map(({ id }) => id);
  const left = undone.length > 0 ? ` Left undone: ${listOf(undone)}.` : "";
  const { stopping, capReached, proposal } = state;
  if (stopping && (undone.length > 0 || proposal || owedCheck(state) || needsSynthesis(state))) {
    return { status: stopping.status, reason: stopping.reason + left };
  }
  if (capReached && undone.length > 0) {
    const reason = `The budget (${describeCap(state, capReached)}) cannot pay for the most that the next step could use.${left}`;
    return { status: "paused", reason };
  }

  const questions = openQuestions(state);
  if (questions.length > 0) {
    return { status: "needs_user_input", reason: `Waiting for ${count(questions.length, "answer")}.` };
  }

  const unmended = state.check?.passed === false ? state.check : ops.find((op) => op.status === "failed")?.failure;
  if (unmended) {
    const reason = `The check \`${unmended.command}\` failed on the final result:\n${unmended.output.trimEnd().slice(-1000)}`;
    return { status: "failed", reason };
  }

  const [failed, ...others] = ops.filter((op) => op.status === "failed");
  if (failed) {
    const more = others.length > 0 ? `\nAlso failed: ${listOf(others.map(({ id }) => id))}.` : "";
    return { status: "failed", reason: `"${failed.id}" failed: ${failed.error}${more}` };
  }

  const critic = objections(state).at(-1);
  if (critic?.verdict) {
    const { should_continue, reason } = critic.verdict;
    const capped = should_continue ? `, and the caps allow no more work after ${count(state.rounds, "round")}` : "";
    return { status: "rejected", reason: `"${critic.id}" did not approve${capped}: ${reason}` };
  }
  if (undone.length > 0) return { status: "failed", reason: `No op can run.${left}` };
  return { status: "ok" };
}
