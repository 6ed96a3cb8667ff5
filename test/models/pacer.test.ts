import { setTimeout as work } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import type { ModelFailure, ModelReply } from "../../src/models/model.js";
import { backoffMs, Pacer, type Permit } from "../../src/models/pacer.js";
import { startModelServer } from "../support/model-server.js";
import { open, request } from "./wire.js";

const OK: ModelReply = { ok: true, parts: [], finish: "done", tokens: undefined };
const LIMITED: ModelFailure = { ok: false, kind: "rate-limit", message: "", billed: "nothing", retryAfterMs: 1000 };

test.for([
  { calls: 1, most: 60, retryAfter: "1" },
  { calls: 1, most: 60 },
  { calls: 3, most: 100, retryAfter: "1" },
  { calls: 3, most: 100 },
])("20 workers against a server that admits 3: %j", async ({ calls, most, retryAfter }, { annotate }) => {
  let busy = 0;
  const server = await startModelServer(async () => {
    if (busy >= 3) return { status: 429, headers: retryAfter ? { "retry-after": retryAfter } : undefined };
    busy++;
    await work(30);
    busy--;
    return "Done";
  });
  const model = await open("compat/m", { COVEY_BASE_URL: server.url });
  const pacer = new Pacer();
  const { signal } = new AbortController();
  const worker = async () => {
    for (let done = 0; done < calls; ) {
      const permit = await pacer.acquire(signal);
      const result = await model.call(request({ signal }));
      permit!.release(result);
      if (result.ok) done++;
      else expect(result.kind).toBe("rate-limit");
    }
  };
  await Promise.all(Array.from({ length: 20 }, worker));
  await annotate(`${server.requests.length} requests`);
  expect(server.requests.length).toBeLessThanOrEqual(most);
});

/** A pacer on a fake clock with `callers` in line. `held` collects their permits. */
async function queued(callers: number) {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const pacer = new Pacer();
  const controller = new AbortController();
  const held: Permit[] = [];
  const join = async (n: number) => {
    for (let i = 0; i < n; i++) void pacer.acquire(controller.signal).then((permit) => permit && held.push(permit));
    await vi.advanceTimersByTimeAsync(0);
  };
  await join(callers);
  return { pacer, controller, held, join };
}

test("a burst makes one cool-down, then the width is what was admitted, and grows back", async () => {
  const { pacer, held, join } = await queued(20);
  expect(held).toHaveLength(20);
  for (const permit of held.splice(3)) permit.release(LIMITED);
  expect(pacer.stalled).toBe(1);
  for (const permit of held.splice(0)) permit.release(OK);
  expect(pacer.stalled).toBe(0);

  await join(500);
  await vi.advanceTimersByTimeAsync(999);
  expect(held).toHaveLength(0);
  await vi.advanceTimersByTimeAsync(1);
  expect(held).toHaveLength(3);
  for (let round = 0; round < 17; round++) {
    for (const permit of held.splice(0)) permit.release(OK);
    await vi.advanceTimersByTimeAsync(0);
  }
  expect(held).toHaveLength(20);
});

test("counts cool-downs in a row, and leaves no timer once no one waits", async () => {
  const { pacer, controller, held, join } = await queued(1);
  held.pop()!.release(LIMITED);
  expect(vi.getTimerCount()).toBe(0);
  await join(3);
  await vi.advanceTimersByTimeAsync(1000);
  const [unused] = held.splice(0);
  unused!.release(undefined);
  unused!.release(undefined);
  await vi.advanceTimersByTimeAsync(0);
  expect(held).toHaveLength(1);
  held.pop()!.release(LIMITED);
  expect([pacer.stalled, vi.getTimerCount()]).toEqual([2, 1]);

  const waiting = pacer.acquire(controller.signal);
  controller.abort();
  expect([await waiting, await pacer.acquire(controller.signal), vi.getTimerCount()]).toEqual([
    undefined,
    undefined,
    0,
  ]);
});

test("backoff starts near 250 ms, doubles, and stays within 30 s", () => {
  for (const [attempt, middle] of [
    [1, 250],
    [2, 500],
    [5, 4000],
    [5000, 24_000],
  ] as const) {
    expect(Math.abs(backoffMs(attempt) - middle)).toBeLessThanOrEqual(middle / 4 + 1);
  }
});
