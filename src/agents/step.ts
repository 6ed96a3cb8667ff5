/** One step: paced, reserved, sent, recorded and settled. This is the only place that retries. */

import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Failure } from "../common/codes.js";
import type { Outcome } from "../engine/events.js";
import { noUsage, type Usage } from "../engine/usage.js";
import type { Model, ModelFailure, ModelReply, ModelRequest } from "../models/model.js";
import { backoffMs, type Pacer } from "../models/pacer.js";
import { charge } from "./charge.js";
import type { CounterTrial } from "./counter-trial.js";
import type { Assignment, OpHost } from "./executor.js";
import { reserve } from "./reserve.js";
import { outputLimit, type Prompt, type Size } from "./size.js";
import type { CacheWarmer } from "./warm-cache.js";

/** About 16 seconds of backoff in all. */
const MOST_TRIES = 7;
/** Cool-downs in a row, with no success between them, after which a rate limit is taken for a spent quota. */
const MOST_STALLS = 12;
const NOTABLE_WAIT_MS = 100;
const LONGEST_WAIT_MS = 15 * 60_000;
/** While other steps are in flight, a step waits for them before it accepts a lower output limit than this. */
const AMPLE_OUTPUT = 4096;

/** What all of a run's calls to one provider share. */
export interface ProviderGate {
  pacer: Pacer;
  warmer: CacheWarmer;
  trial: CounterTrial;
  /** Why no call to it can succeed. */
  exhausted?: Failure;
}

export interface Route {
  model: Model;
  gate: ProviderGate;
}

export interface Step extends Pick<ModelRequest, "turn" | "facts" | "effort" | "onStart"> {
  prompt: Prompt;
  size: Size;
  /** Wait for the whole output limit, if steps in flight may free it. */
  needsRoom: boolean;
  /** Asked once it has waited its turn. If so, nothing is sent, and the result is `replied`, for the caller to go round again. */
  isOutdated?(): boolean;
  /** Stores the reply. It runs before the step is settled, so a crash in between loses nothing. */
  record(reply: ModelReply, paid: { step: number; model: string; usage: Usage }): Promise<void>;
}

export type StepResult =
  | { kind: "replied" }
  | { kind: "overflow"; message: string }
  /** This model cannot serve the op. If `exhausted`, it can serve no other op either. */
  | ({ kind: "unavailable"; exhausted?: true } & Failure)
  | Outcome;

export async function takeStep(step: Step, route: Route, assignment: Assignment, host: OpHost): Promise<StepResult> {
  const { gate } = route;
  for (let failures = 0; ; ) {
    const result = await tryOnce(step, route, assignment, host);
    if (!("ok" in result)) return result;
    if (result.ok && result.warning) host.warn("setting-dropped", result.warning);
    if (result.ok) return { kind: "replied" };

    const { kind, message, retryAfterMs = 0 } = result;
    if (kind === "aborted") return { kind: "halted" };
    if (kind === "context") return { kind: "overflow", message };
    if (gate.exhausted) return { kind: "unavailable", ...gate.exhausted, exhausted: true };
    if (kind === "filtered") return { kind: "unavailable", code: "refused", message };
    if (kind === "fatal") return { kind: "unavailable", code: "provider", message };
    // After a rate limit the pacer does the waiting, for all ops at once.
    if (kind === "rate-limit") continue;
    if (++failures === MOST_TRIES || retryAfterMs > LONGEST_WAIT_MS) {
      return { kind: "unavailable", code: "provider", message: `${message} (tried ${failures} times)` };
    }
    host.report(`retrying after: ${message}`);
    const wait = () => sleep(Math.max(retryAfterMs, backoffMs(failures)), true, { signal: host.draining });
    if (!(await host.during("retry", () => wait().catch(() => false)))) return { kind: "halted" };
  }
}

/** Whether the step concludes from others' work, or follows a reply that was cut off. */
function mustAnswer(needsRoom: boolean, { runsLast, awaited, news }: Assignment): boolean {
  return runsLast || needsRoom || awaited.size + news.length > 0;
}

function exhausts({ kind }: ModelFailure, pacer: Pacer): boolean {
  return kind === "exhausted" || (kind === "rate-limit" && pacer.stalled >= MOST_STALLS);
}

async function tryOnce(
  { prompt, size, needsRoom, record, turn, facts, effort, onStart, isOutdated }: Step,
  { model, gate }: Route,
  assignment: Assignment,
  host: OpHost,
): Promise<ModelReply | ModelFailure | StepResult> {
  const { opId, idleMs, context } = assignment;
  const asked = Date.now();
  const permit = await gate.pacer.acquire(host.draining);
  if (Date.now() - asked >= NOTABLE_WAIT_MS) host.throttled(Date.now() - asked);
  if (!permit) return { kind: "halted" };
  let result: ModelReply | ModelFailure | undefined;
  let endTrial: (() => void) | undefined;
  try {
    if (gate.exhausted) return { kind: "unavailable", ...gate.exhausted, exhausted: true };
    const limit = outputLimit(model);
    const { runId, signal } = context;
    const { system, tools, messages } = prompt;
    const toCount = () => ({ runId, opId, turn, system, tools, messages, effort, maxOutput: limit, idleMs });
    const { count } = model;
    const counter = count && !gate.trial.failed ? () => count({ ...toCount(), signal: host.draining }) : undefined;
    const output = { maxOutput: limit, minOutput: needsRoom ? limit : Math.min(limit, AMPLE_OUTPUT) };
    const reserved = await reserve(size, output, model, counter, gate.trial, host);
    if (reserved.kind !== "reserved") return reserved;
    endTrial = reserved.endTrial;
    if (isOutdated?.()) {
      host.settle(noUsage());
      return { kind: host.draining.aborted ? "halted" : "replied" };
    }

    host.report("thinking");
    const maxOutput = reserved.worst.output;
    // Thinking counts against the output limit, so it could take all that the budget has left for the answer.
    const sparing = maxOutput < limit && mustAnswer(needsRoom, assignment);
    const request: ModelRequest = {
      runId,
      opId,
      turn,
      step: reserved.step,
      system,
      tools,
      messages,
      facts,
      effort: sparing ? "low" : effort,
      sparing,
      seed: assignment.varies ? randomInt(2 ** 31) : undefined,
      ceiling: host.capsCost ? model.rates(reserved.worst.input) : undefined,
      uncached: reserved.uncached,
      maxOutput,
      idleMs,
      signal,
      onStart,
    };
    result = await host.trace.step(model, () => model.call(request));
    const usage = charge(model, result, size, reserved.worst);
    if (usage.billedAt && (host.capsCost || usage.cost > reserved.worst.cost))
      host.warn("billed-more", billedMore(model));
    if (reserved.counted && gate.trial.judge(usage, reserved.worst)) host.warn("billed-more", miscounted(model));
    if (result.ok) await record(result, { step: reserved.step, model: model.spec, usage });
    else if (exhausts(result, gate.pacer))
      gate.exhausted ??= { code: result.unauthorized ? "unauthorized" : "quota", message: result.message };
    else if (result.kind === "rate-limit") host.report("waiting out a rate limit");
    host.settle(usage);
    return result;
  } finally {
    endTrial?.();
    // Ops that wait for a provider which is exhausted should learn so now, not after its cool-down.
    permit.release(gate.exhausted ? undefined : result);
  }
}

function miscounted({ spec }: Model): string {
  return (
    `${spec} billed more input tokens than it had counted. Further calls reserve a token for each byte, but those ` +
    "already sent can pass a cap."
  );
}

function billedMore({ spec }: Model): string {
  return (
    `${spec} reported a cost above the price that its call was reserved at. Further calls reserve at the higher ` +
    "rate, but those already sent can pass --max-cost. Give its real price in your config, under models."
  );
}
