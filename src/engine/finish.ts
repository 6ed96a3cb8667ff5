/** The part of the fold by which an op ends, or is made ready for another try. */

import type { Failure, Warning } from "../common/codes.js";
import { isMapping } from "../plan/schema.js";
import type { OpEnded } from "./decisions.js";
import { type Outcome, VALUES } from "./events.js";
import { renewLimits } from "./limits.js";
import { outputOf } from "./output.js";
import { skip } from "./queue.js";
import { isFinished, isSatisfied, type Op, parentOf, type RunState, verdictOf } from "./state.js";
import { dismissWorkers, releaseSteps, starvedWorkers } from "./swarm.js";
import { noUsage } from "./usage.js";

/** What a gate takes where its plan names no options. Only then does the second reject. */
export const GATE_OPTIONS = ["approve", "reject"] as const;

export function succeed(state: RunState, op: Op, outcome: Extract<Outcome, { kind: "ok" }>): void {
  op.artifacts = outcome.artifacts;
  // A conclusion drawn while the budget held workers back is partial: it is delivered, and drawn again on resume.
  op.starved = starvedWorkers(op).length > 0 ? state.capReached : undefined;
  if (op.starved) return;

  const { returns, rules } = op.spec;
  const submitted = returns && VALUES[returns].parse(outcome.value);
  const value = outputOf(state, op.id)?.wrapped && isMapping(submitted) ? submitted.value : submitted;
  Object.assign(op, { status: "ok", value, failure: undefined, reused: outcome.reused ?? false });
  op.checkFailed = outcome.checkFailed;
  if (returns === "answer") op.rejected = !rules.options && VALUES.answer.parse(value).answer === GATE_OPTIONS[1];
  dismissWorkers(state, op);
  op.agent.lastDone = op;
  if (verdictOf(op)) state.judged.push(op);
  const { synthesis } = state;
  if (synthesis && synthesis !== op && !parentOf(op)) retry(state, synthesis);
  if (returns === "plan") Object.assign(state, { proposal: { plan: value, planner: op }, reshaped: true });
}

/** One that has `retries` left is pending again at once. */
export function fail(state: RunState, op: Op, failure: Failure): void {
  // An op that a resume can try again keeps its workers, and the answers and reports that it has yet to read.
  if (parentOf(op)) dismissWorkers(state, op);
  releaseSteps(state, op);
  Object.assign(op, { status: "failed", failure, begun: false });
  const { retries = 0 } = op.spec.rules;
  if (op.retries < retries && !hasRunOut(op)) {
    op.retries++;
    reopenOp(state, op, false);
  }
  const warning = optionalFailure(op);
  if (warning) state.warnings.set(warning.message, warning);
}

export function optionalFailure({ id, spec, status, failure }: Op): Warning | undefined {
  if (status !== "failed" || !spec.rules.optional) return undefined;
  return { code: "optional-failed", message: `"${id}" is optional, and failed: ${failure?.message}` };
}

/** Ends an op that never held a slot: a container, or one whose condition was false or broken. */
export function endOp(state: RunState, op: Op, { status, failure }: OpEnded): void {
  const held = op.contents?.ops ?? [];
  op.rejected = held.some(({ rejected }) => rejected) || undefined;
  op.begun = false;
  if (failure) (status === "failed" ? fail : skip)(state, op, failure);
  else Object.assign(op, { status, failure: undefined });
  if (status !== "ok") return;
  const values = held.flatMap((each) => (each.status === "ok" ? [each.value ?? null] : []));
  if (op.won) op.value = op.won.op.value;
  else if (op.spec.repeats === "list") op.value = values;
  else op.value = op.spec.repeats === "loop" ? held.at(-1)?.value : values.at(-1);
}

/** Makes an op pending for a new attempt. */
export function retry(state: RunState, op: Op): void {
  // It starts with no memory, and so with no call to take a result.
  if (op.spec.runsLast || op.spec.rules.fresh) op.waits = [];
  state.changed.add(op);
  Object.assign(op, { status: "pending", begun: op.contents !== undefined, attempt: op.attempt + 1 });
  Object.assign(op, { artifacts: [], value: undefined });
  renewLimits(op);
}

function hasRunOut({ spec, contents, failure }: Op): boolean {
  return spec.repeats === "loop" && failure?.code === "max-rounds" && contents?.ops.length === spec.rules.max_rounds;
}

/** What a container holds, without the rounds and attempts that it has left behind. */
function inHand({ spec, contents, won }: Op): Op[] {
  const held = contents?.ops ?? [];
  if (won) return [won.op];
  if (spec.repeats === "attempts") {
    const picker = held.findLast(({ spec, status }) => spec.among && status === "failed");
    return picker ? [picker] : held.filter(({ status }) => status === "failed");
  }
  return spec.repeats === "loop" ? held.slice(-1) : held;
}

/**
 * Makes pending whatever has not ended well in `op`, and `op` itself. Finished rounds are left alone, and so is an
 * optional failure inside it. The user's own `resume` also gives back retries and money, which a retry does not.
 */
function reopenOp(state: RunState, op: Op, byUser: boolean): void {
  if (hasRunOut(op)) return;
  // An attempt that has failed is tried again only once the op has.
  if (op.spec.repeats === "attempts" && op.status === "pending") return;
  if (op.status === "skipped")
    Object.assign(op, { status: "pending", failure: undefined, begun: op.contents !== undefined });
  if (op.status === "failed") {
    retry(state, op);
    if (byUser) op.retries = 0;
    if (byUser && op.limited) op.limited.spent = noUsage();
  }
  reopenAmong(state, inHand(op), byUser);
}

/** Reopens those of `siblings` that did not end well. What tidied up after them must do so again after the next try. */
export function reopenAmong(state: RunState, siblings: Op[], byUser: boolean): void {
  const unmet = siblings.filter((op) => !isSatisfied(op));
  // A rejection stands, so what it skipped will only be skipped again.
  const again = new Set(unmet.filter((op) => op.failure?.code !== "not-approved" && !hasRunOut(op)));
  for (const op of unmet) reopenOp(state, op, byUser);
  const tidying = new Set<Op>();
  const follow = (op: Op) => {
    for (const next of op.dependants) if (next.spec.rules.always && next.container === op.container) tidying.add(next);
  };
  again.forEach(follow);
  // A set is read in order, with what is added to it meanwhile.
  for (const op of tidying) if (startOver(state, op)) follow(op);
}

const AGAIN = "the ops before it had failed and have now been tried again, so it must be done again too";

/** False where how it ended stands. */
function startOver(state: RunState, op: Op): boolean {
  // Were a gate asked again because another was answered, two of them could take turns for ever.
  const answered = op.spec.executor === "gate" && op.status === "ok";
  if ((answered && (op.rejected || state.ending?.status === "needs_user_input")) || hasRunOut(op)) return false;
  // An agent in the middle of it is let go, as the ops that it now waits for may be that agent's too.
  if (isFinished(op) || (op.begun && !op.spec.executor)) {
    retry(state, op);
    Object.assign(op, { needed: false, retries: 0, failure: { code: "dependency-failed", message: AGAIN } });
  }
  for (const each of inHand(op)) startOver(state, each);
  return true;
}
