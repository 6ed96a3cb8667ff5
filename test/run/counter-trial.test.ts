/** A crash charges every reservation, so while a counter is on trial only the call in flight may hold one. */
import { setImmediate as idle } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { CounterTrial } from "../../src/agents/counter-trial.js";
import { takeStep } from "../../src/agents/step.js";
import { noUsage } from "../../src/engine/usage.js";
import { Pacer } from "../../src/models/pacer.js";
import { barrier } from "../support/model-server.js";

const SIZE = { bytes: 200_000, head: "", atMost: 200_000, likely: 66_000, billed: 0 };
const COUNT = 50_000;

/** Steps on one provider. Nothing here does I/O, so after `idle` each has gone as far as it can. */
function provider() {
  const gate = { pacer: new Pacer(), trial: new CounterTrial() };
  const reserved = new Map<string, number>();
  const sent: string[] = [];
  const start = (opId: string, { budget = Promise.resolve(), billed = COUNT } = {}) => {
    const [replied, drain] = [barrier(), new AbortController()];
    const model = {
      ...{ spec: "p/m", context: 1e6, maxOutput: 100, rates: () => undefined, count: async () => COUNT },
      async call() {
        sent.push(opId);
        await replied.promise;
        return { ok: true, parts: [], tokens: { input: billed, output: 1, cacheRead: 0, cacheWrite: 0 } };
      },
    };
    const host = {
      ...{ draining: drain.signal, fitsWhole: () => false, report() {}, warn() {}, throttled() {} },
      async reserve({ input, maxOutput }) {
        await budget;
        reserved.set(opId, input);
        return { kind: "reserved", step: 1, worst: { ...noUsage(), steps: 1, input, output: maxOutput } };
      },
      settle: () => reserved.delete(opId),
      trace: { step: (_, call) => call() },
    };
    const step = { prompt: {}, size: SIZE, async record() {} };
    const done = takeStep(step as any, { model, gate } as any, { opId, context: {} } as any, host as any);
    return { done, reply: replied.open, halt: () => drain.abort() };
  };
  const now = async () => {
    await idle();
    return { reserved: [...reserved.keys()], sent };
  };
  return { start, now, reserved };
}

test("steps wait for the first counted call with nothing reserved, and one can be halted there", async () => {
  const { start, now } = provider();
  const [a, b] = ["a", "b", "c", "d"].map((id) => start(id));
  expect(await now()).toEqual({ reserved: ["a"], sent: ["a"] });
  b.halt();
  expect(await b.done).toEqual({ kind: "halted" });
  a.reply();
  expect(await now()).toEqual({ reserved: ["c", "d"], sent: ["a", "c", "d"] });
});

test("a step that waited for a count which fell short reserves a token for each byte", async () => {
  const { start, now, reserved } = provider();
  start("a", { billed: 2 * COUNT }).reply();
  start("b");
  await now();
  expect([...reserved]).toEqual([["b", SIZE.atMost]]);
});

test("a step that the budget keeps waiting lets another go first, and then waits for it unreserved", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const { start, now } = provider();
  const budget = barrier();
  start("later", { budget: budget.promise });
  const first = start("first");
  await now();
  vi.runAllTimers();
  expect(await now()).toEqual({ reserved: ["first"], sent: ["first"] });
  budget.open();
  expect(await now()).toEqual({ reserved: ["first"], sent: ["first"] });
  first.reply();
  expect(await now()).toEqual({ reserved: ["later"], sent: ["first", "later"] });
});
