/** One step: paced, reserved, sent, recorded and settled. This is the only place that retries. */
import { setTimeout as sleep } from "node:timers/promises";
import type { TokenPrices } from "../engine/budget.js";
import type { Outcome } from "../engine/events.js";
import { COST_PER_DOLLAR, inFull, noUsage, type Usage } from "../engine/usage.js";
import type { Model, ModelFailure, ModelReply, ModelRequest, Tokens } from "../models/model.js";
import { backoffMs, type Pacer } from "../models/pacer.js";
import { outputLimit, type Prompt, type Size } from "./size.js";
import type { CacheWarmer } from "./warm-cache.js";
import type { Assignment, OpHost } from "./worker.js";

/** About 16 seconds of backoff in all. */
const MOST_TRIES = 7;
/** Cool-downs in a row, with no success between them, after which a rate limit is taken for a spent quota. */
const MOST_STALLS = 12;
const NOTABLE_WAIT_MS = 100;
const LONGEST_WAIT_MS = 15 * 60_000;
/** While other steps are in flight, a step waits for them before it accepts a lower output limit than this. */
const AMPLE_OUTPUT = 4096;

/** A price per million tokens, as `Usage.cost` per token. */
const PER_TOKEN = COST_PER_DOLLAR / 1e6;

/** What all of a run's calls to one provider share. */
export interface ProviderGate {
  pacer: Pacer;
  warmer: CacheWarmer;
  /** Why no call to it can succeed. */
  exhausted?: string;
}

export interface Route {
  model: Model;
  gate: ProviderGate;
}

export interface Step extends Pick<ModelRequest, "turn" | "owed" | "effort" | "role" | "onStart"> {
  prompt: Prompt;
  size: Size;
  /** Wait for the whole output limit, if steps in flight may free it. */
  needsRoom: boolean;
  /** Stores the reply. It runs before the step is settled, so a crash in between loses nothing. */
  record(reply: ModelReply, paid: { step: number; model: string; usage: Usage }): Promise<void>;
}

export type StepResult =
  | { kind: "replied" }
  | { kind: "overflow"; message: string }
  /** This model cannot serve the op. If `exhausted`, it can serve no other op either. */
  | { kind: "unavailable"; message: string; exhausted: boolean }
  | Outcome;

export function worstPrices(model: Pick<Model, "rates">, input: number): TokenPrices | undefined {
  const rates = model.rates(input);
  const whole = (rate: number) => Math.ceil(rate * PER_TOKEN - 1e-9);
  return (
    rates && { input: whole(Math.max(rates.input, rates.cacheRead, rates.cacheWrite)), output: whole(rates.output) }
  );
}

function charge(model: Model, result: ModelReply | ModelFailure, worst: Usage): Usage {
  if (!result.ok) {
    return result.billed === "unknown" ? inFull(worst) : { ...noUsage(), steps: result.billed === "step" ? 1 : 0 };
  }
  return result.tokens ? usageOf(model, result.tokens) : inFull(worst);
}

/** The charge for one step that used these tokens. */
export function usageOf(model: Pick<Model, "rates">, { input, output, cacheRead, cacheWrite }: Tokens): Usage {
  const used = { ...noUsage(), steps: 1, input, output, cached: cacheRead };
  const rates = model.rates(input);
  if (!rates) return { ...used, unpriced: 1 };
  const inputCost =
    Math.max(0, input - cacheRead - cacheWrite) * rates.input +
    cacheRead * rates.cacheRead +
    cacheWrite * rates.cacheWrite;
  return { ...used, cost: Math.round((inputCost + output * rates.output) * PER_TOKEN) };
}

export async function takeStep(step: Step, route: Route, assignment: Assignment, host: OpHost): Promise<StepResult> {
  const { gate } = route;
  for (let failures = 0; ; ) {
    const result = await tryOnce(step, route, assignment, host);
    if (!("ok" in result)) return result;
    if (result.ok) return { kind: "replied" };

    const { kind, message, retryAfterMs = 0 } = result;
    if (result.warning) host.warn(result.warning);
    if (kind === "aborted") return { kind: "halted" };
    if (kind === "context") return { kind: "overflow", message };
    if (gate.exhausted) return { kind: "unavailable", message: gate.exhausted, exhausted: true };
    if (kind === "fatal") return { kind: "unavailable", message, exhausted: false };
    // After a rate limit the pacer does the waiting, for all ops at once.
    if (kind === "rate-limit") continue;
    if (++failures === MOST_TRIES || retryAfterMs > LONGEST_WAIT_MS) {
      return { kind: "unavailable", message: `${message} (tried ${failures} times)`, exhausted: false };
    }
    host.report(`retrying after: ${message}`);
    const waited = sleep(Math.max(retryAfterMs, backoffMs(failures)), true, { signal: host.draining });
    if (!(await waited.catch(() => false))) return { kind: "halted" };
  }
}

function exhausts({ kind }: ModelFailure, pacer: Pacer): boolean {
  return kind === "exhausted" || (kind === "rate-limit" && pacer.stalled >= MOST_STALLS);
}

async function tryOnce(
  { prompt, size, needsRoom, record, turn, owed, effort, role, onStart }: Step,
  { model, gate }: Route,
  { opId, idleMs, context }: Assignment,
  host: OpHost,
): Promise<ModelReply | ModelFailure | StepResult> {
  const asked = Date.now();
  const permit = await gate.pacer.acquire(host.draining);
  if (Date.now() - asked >= NOTABLE_WAIT_MS) host.throttled(Date.now() - asked);
  if (!permit) return { kind: "halted" };
  let result: ModelReply | ModelFailure | undefined;
  try {
    if (gate.exhausted) return { kind: "unavailable", message: gate.exhausted, exhausted: true };
    const limit = outputLimit(model);
    const reserved = await host.reserve({
      input: size.atMost,
      maxOutput: limit,
      minOutput: needsRoom ? limit : Math.min(limit, AMPLE_OUTPUT),
      prices: worstPrices(model, size.atMost),
    });
    if (reserved.kind !== "reserved") return reserved;

    host.report("thinking");
    const { runId, signal } = context;
    const { system, tools, messages } = prompt;
    const maxOutput = reserved.worst.output;
    const request = {
      runId,
      opId,
      turn,
      system,
      tools,
      messages,
      owed,
      role,
      effort,
      maxOutput,
      idleMs,
      signal,
      onStart,
    };
    result = await host.trace.step(model, () => model.call(request));
    const usage = charge(model, result, reserved.worst);
    if (result.ok) await record(result, { step: reserved.step, model: model.spec, usage });
    else if (exhausts(result, gate.pacer)) gate.exhausted ??= result.message;
    else if (result.kind === "rate-limit") host.report("waiting out a rate limit");
    host.settle(usage);
    return result;
  } finally {
    // Ops that wait for a provider which is exhausted should learn so now, not after its cool-down.
    permit.release(gate.exhausted ? undefined : result);
  }
}
