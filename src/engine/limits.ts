/** The limits that a plan puts on one op or group. They hold for all that it holds and spawns, inside the run's own. */
import { timeoutSeconds } from "../plan/schema.js";
import { withOwners } from "./nesting.js";
import type { Op, RunState } from "./state.js";
import { addUsage, type Usage } from "./usage.js";

/** Books a step against each limit over `op`. */
export function book(op: Op, account: "spent" | "reserved", usage: Usage, sign: 1 | -1 = 1): void {
  for (const { limited } of withOwners(op)) if (limited) addUsage(limited[account], usage, sign);
}

/** Gives an op its time and its steps afresh, for another try. What it has cost still counts. */
export function renewLimits(op: Op): void {
  op.attemptMs = 0;
  if (op.limited) op.limited.spent.steps = 0;
}

/** A container's clock runs while any op in it holds a slot. Call it as `op` takes a slot, and as it gives one up. */
export function keepTime(state: RunState, op: Op, change: 1 | -1): void {
  for (const owner of withOwners(op)) {
    if (!owner.contents) continue;
    const ms = sinceStart(state, owner);
    owner.activeMs += ms;
    owner.attemptMs += ms;
    owner.contents.running += change;
    if (owner.contents.running === Math.max(0, change)) state.changed.add(owner);
    owner.startedAt = state.lastAt;
  }
}

function sinceStart({ lastAt }: RunState, { contents, startedAt = lastAt }: Op): number {
  return contents?.running ? Math.max(0, lastAt - startedAt) : 0;
}

/** The time limit that `op` would reach first, if it has any: how long it has left, and what to say then. */
export function timeLimitOf(state: RunState, op: Op): { ms: number; error: string } | undefined {
  const owners = withOwners(op);
  const limits = owners.flatMap((owner, at) => {
    const seconds = timeoutSeconds(owner.spec.rules);
    if (seconds === undefined) return [];
    const whose = owner === op ? "its timeout" : `the timeout of "${owner.id}"`;
    // What tidies up must run even after a timeout, so it has the time of the groups round it afresh.
    const clock = owners.slice(0, at).findLast(({ spec }) => spec.rules.always) ?? owner;
    const ms = seconds * 1000 - clock.attemptMs - sinceStart(state, clock);
    return { ms, error: `it timed out after ${seconds} s (${whose})` };
  });
  const { opTimeout } = state.settings;
  if (opTimeout)
    limits.push({ ms: opTimeout * 1000 - op.attemptMs, error: `it timed out after ${opTimeout} s (--op-timeout)` });
  return limits.sort((a, b) => a.ms - b.ms)[0];
}
