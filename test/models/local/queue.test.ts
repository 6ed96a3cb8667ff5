import { expect, test } from "vitest";
import { Queue } from "../../../src/models/local/queue.js";

const { signal } = new AbortController();
const HOUR = 3_600_000;

function barrier() {
  let open = () => {};
  const passed = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, passed };
}

test("an op that comes straight back goes ahead of those that wait", async () => {
  const [queue, order] = [new Queue(HOUR), [] as string[]];
  const run = (op: string) => queue.run(op, signal, async () => order.push(op));
  const [first, other] = [run("a"), run("b")];
  await first;
  await run("a");
  await queue.drain();
  await other;
  await queue.drain();
  expect(order).toEqual(["a", "a", "b"]);
});

test("an abort is prompt, yet jobs never overlap and an aborted waiter never runs", async () => {
  const [queue, stop, stopped, order] = [new Queue(0), new AbortController(), barrier(), [] as string[]];
  const running = queue.run("a", stop.signal, () => stopped.passed.then(() => order.push("a")));
  const waiting = queue.run("b", stop.signal, async () => order.push("b"));
  const next = queue.run("c", signal, async () => order.push("c"));
  stop.abort();
  await Promise.all([running, waiting].map((call) => expect(call).rejects.toThrow(/abort/)));
  expect(order).toEqual([]);
  stopped.open();
  await next;
  expect(order).toEqual(["a", "c"]);
});

test("a job that fails does not stop the next", async () => {
  const queue = new Queue(0);
  await expect(queue.run("a", signal, () => Promise.reject(new Error("boom")))).rejects.toThrow("boom");
  expect(await queue.run("b", signal, async () => "ok")).toBe("ok");
});
