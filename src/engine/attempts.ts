/** Decides an op that has `attempts`: which are made, when the rest stop, whether a picker is asked, and which wins. */
import * as z from "zod";
import type { Code, Failure } from "../common/codes.js";
import { count, head } from "../common/text.js";
import { attemptCount, pickOf } from "../plan/attempts.js";
import type { Decision, NewOp, OpsAdded, Won } from "./decisions.js";
import { escalationOf, mayEscalate } from "./escalation.js";
import { ownOp } from "./own-ops.js";
import { contestOf, isFinished, lookUp, type Op, type RunState } from "./state.js";

/** What a picker submits. With no `attempt`, it refuses them all. */
export const Choice = z.object({ attempt: z.int().nullable(), reason: z.string() });

/** An attempt that the budget stops fails with one of these, where another has passed. */
const BUDGET_CODES: (Code | undefined)[] = ["max-steps", "max-tokens", "max-cost"];
const FAILURE_BYTES = 1200;

export function attemptsIn(contest: Op): Op[] {
  return contest.contents?.ops.filter(({ spec }) => spec.copy) ?? [];
}

export function choiceOf(picker: Op): z.output<typeof Choice> | undefined {
  return picker.spec.among && picker.status === "ok" ? Choice.parse(picker.value) : undefined;
}

/** Why a picker refused this attempt, if one did. */
function refusalOf(attempt: Op): string | undefined {
  const picker = attempt.container?.contents?.ops.findLast(({ spec }) => spec.among?.includes(attempt.id));
  const choice = picker && choiceOf(picker);
  return choice?.attempt === null ? choice.reason : undefined;
}

/** The attempts that can still win. */
export function candidatesIn(contest: Op): Op[] {
  return attemptsIn(contest).filter((op) => op.status === "ok" && refusalOf(op) === undefined);
}

/** Whether `op` works on an attempt, and one on another provider can still win. */
export function hasRivalElsewhere({ agent: { attempt } }: Op): boolean {
  if (!attempt?.container) return false;
  const providerOf = ({ spec }: Op) => spec.model?.split("/")[0];
  const unfinished = attemptsIn(attempt.container).filter((op) => !isFinished(op));
  return [...unfinished, ...candidatesIn(attempt.container)].some((op) => providerOf(op) !== providerOf(attempt));
}

/** An op's own check. Under `covey agent` an attempt's is the run's, which a resume or a redo may have replaced. */
export function checkOf({ job, settings }: RunState, { spec: { check } }: Op): string | undefined {
  return check && job.command === "agent" ? (settings.check ?? check) : check;
}

const isDoubted = ({ attempted }: Op) => Boolean(attempted?.doubts?.length);

/** The attempts to make now. A run that reuses another first tries only the one that won there. */
export function nextAttempts(state: RunState, contest: Op): Pick<NewOp, "copy" | "model">[] {
  const { attempts = 1 } = contest.spec.rules;
  const made = new Set(attemptsIn(contest).map(({ spec }) => spec.copy?.number));
  const all = Array.from({ length: attemptCount(attempts) }, (_, at) => ({
    copy: { number: at + 1 },
    model: Array.isArray(attempts) ? attempts[at] : undefined,
  })).filter(({ copy }) => !made.has(copy.number));
  const earlier = made.size === 0 && state.job.winners?.find(({ op }) => op === contest.id);
  const kept = earlier ? all.filter(({ copy }) => copy.number === earlier.attempt) : [];
  return kept.length > 0 ? kept : all;
}

/** What follows at once from the return of an attempt: the others may have no more reason to go on. */
export function* afterAttempt(op: Op): Generator<Decision> {
  const contest = contestOf(op);
  if (!contest || contest.won) return;
  const candidates = candidatesIn(contest);
  const others = attemptsIn(contest).filter((each) => !isFinished(each));
  const stop = (ops: Op[]) => ({ type: "attempts.stopped" as const, of: contest.id, ops: ops.map(({ id }) => id) });
  const first = pickOf(contest.spec.rules) === "first" && op.status === "ok" && !candidates.some(isDoubted);
  if (first && others.length > 0) yield { ...stop(others), won: { op: op.id, by: "first" } };
  else if (candidates.length > 0) {
    const unpaid = attemptsIn(contest).filter(
      ({ starved, status, failure }) => starved || (status === "failed" && BUDGET_CODES.includes(failure?.code)),
    );
    if (unpaid.length > 0) yield stop(unpaid);
  }
}

/** All that it holds has ended. Gives the decision on it, or the attempts to add. */
export function afterAttempts(state: RunState, contest: Op): Decision | Partial<NewOp>[] {
  const win = (op: Op, by: Won["by"]): Decision => ({
    type: "op.ended",
    op: contest.id,
    status: "ok",
    won: { op: op.id, by },
  });
  const fail = (failure: Failure): Decision => ({ type: "op.ended", op: contest.id, status: "failed", failure });
  if (contest.won?.op.status === "ok") return win(contest.won.op, contest.won.by);

  const candidates = candidatesIn(contest);
  const [first] = candidates;
  const unmade = nextAttempts(state, contest);
  if (unmade.length > 0) return first?.reused ? win(first, "reused") : unmade;

  const last = contest.contents?.ops.at(-1);
  if (last?.spec.among && last.failure)
    return fail({ ...last.failure, message: `"${last.id}" failed: ${last.failure.message}` });
  const chosen = candidates.find(({ spec }) => last && spec.copy?.number === choiceOf(last)?.attempt);
  if (chosen) return win(chosen, "picker");
  if (first && !candidates.some(isDoubted)) {
    if (candidates.length === 1) return win(first, pickOf(contest.spec.rules) === "first" ? "first" : "only");
    if (new Set(candidates.map(resultOf)).size === 1) return win(first, "identical");
  }
  if (first) return addPicker(state, contest, candidates);

  const attempts = attemptsIn(contest);
  const failure = noneWon(attempts);
  const model = escalationOf(state, contest);
  const spent = attempts.some(({ spec, failure }) => spec.follows || failure?.code === "op-cost");
  const mendable = attempts.some(({ failure }) => !failure || mayEscalate(failure));
  if (!model || spent || !mendable || contest.retries < (contest.spec.rules.retries ?? 0)) return fail(failure);
  return [{ copy: { number: attempts.length + 1 }, model, follows: failure.message }];
}

/** What tells two results apart. Where files were changed, the words that report it do not. */
function resultOf({ attempted, edited, artifacts, value, agent, id }: Op): string {
  const files = artifacts.flatMap(({ path, hash }) => {
    const name = path.slice(agent.id.length + 1);
    if (name !== `${id}.reply.md`) return [[name, hash]];
    return edited.length > 0 || value !== undefined ? [] : [["", hash]];
  });
  return JSON.stringify([attempted?.tree, value, files.sort()]);
}

function noneWon(attempts: Op[]): Failure {
  const lines = attempts.map((op) => {
    const how =
      op.failure?.message ?? (op.status === "ok" ? `the picker refused it: ${refusalOf(op)}` : "it was stopped");
    return `- ${op.id}${op.model ? ` (${op.model})` : ""}: ${head(how, FAILURE_BYTES)}`;
  });
  const codes = attempts.flatMap(({ failure }) => failure?.code ?? []);
  const refused = attempts.some(({ status }) => status === "ok");
  return {
    code: refused ? "none-picked" : (codes.find((code) => code === "check-failed") ?? codes[0] ?? "no-result"),
    message: `none of its ${count(attempts.length, "attempt")} ${refused ? "was picked" : "passed"}.\n${lines.join("\n")}`,
  };
}

function addPicker(state: RunState, contest: Op, candidates: Op[]): OpsAdded {
  let id = `${contest.id}.pick`;
  for (let number = 2; state.ops.has(id); number++) id = `${contest.id}.pick-${number}`;
  const place = ({ id }: Op) => scrambled(`${id} ${state.id} ${state.lastAt}`);
  const among = candidates.toSorted((a, b) => place(a) - place(b)).map(({ id }) => id);
  const { round, depth, base } = contest.spec;
  return { ...ownOp(state, { id, kind: "pick", agent: id, among, round, depth, base }), into: contest.id };
}

/** Stands in for a random number, which the engine may not ask for. */
function scrambled(text: string): number {
  let hash = 0;
  for (const char of text) {
    hash = Math.imul(hash ^ char.charCodeAt(0), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash;
}

/** The attempts that a picker chooses among, in the order that it sees them. */
export function shownTo(state: RunState, picker: Op): Op[] {
  return picker.spec.among?.map((id) => lookUp(state.ops, id)) ?? [];
}
