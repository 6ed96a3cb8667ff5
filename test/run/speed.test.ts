import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as z from "zod";
import { flow, runPlan, swarm } from "../../src/index.js";
import { History } from "../../src/store/history.js";
import { barrier } from "../support/model-server.js";
import { call, planOf, project } from "../support/project.js";

const PRICED = { ".covey/config.yaml": "models:\n  compat/test: {price: {input: 1, output: 1}}\n" };

function remember(cwd: string, plan: any, taken: Record<string, [number, number]>) {
  const done = plan.operations
    .filter(({ id }) => taken[id])
    .map((op) => ({ role: "generalist", model: "compat/test", op, taken: taken[op.id] }));
  new History(cwd).learn(done);
}

test("the op whose path took longest before goes first, and the time left is told", async () => {
  const { options, server, cwd } = await project(() => "done");
  const plan = planOf({ first: {}, second: { depends_on: ["first"] }, slow: {} });
  remember(cwd, plan, { first: [1000, 0], second: [1000, 0], slow: [60_000, 0] });
  const run = runPlan(plan, { ...options, concurrency: 1 });
  const left: unknown[] = [];
  for await (const event of run.events) if (event.type === "forecast") left.push(event.remaining_ms);
  expect(server.requests.map(({ op }) => op)).toEqual(["slow", "first", "second"]);
  expect(left[0]).toBe(62_000);
});

test("a preview estimates by op, else by role and model, and only from runs that happened", async () => {
  const plan = planOf({
    a: { instruction: "Write a.md." },
    b: { instruction: "Write b.md.", depends_on: ["a"] },
    c: { instruction: "Write c.md." },
  });
  const { options } = await project(
    ({ op }) => (op === "_plan" ? call("submit_plan", plan) : { text: "done", usage: { input: 900, output: 100 } }),
    PRICED,
  );
  const estimate = async (action: any) => {
    let seen: any;
    const preview = async (shown: any) => {
      seen = shown.estimate;
      return { action };
    };
    await flow("Work", { ...options, user: { preview } });
    return seen;
  };
  expect(await estimate("run")).toBeUndefined();
  expect(await estimate("quit")).toEqual({ duration_ms: expect.any(Number), cost_usd: 0.003 });

  const fresh = await project(() => call("submit_plan", plan));
  remember(fresh.cwd, plan, { a: [1000, 1e9], b: [5000, 3e9] });
  Object.assign(options, fresh.options);
  expect(await estimate("quit")).toEqual({ duration_ms: 6000, cost_usd: 6 });
});

test("a damaged history costs only a warning", async () => {
  const { options } = await project(() => "done", { ".covey/runs/.history.json": "[[" });
  expect((await runPlan(planOf({ a: {} }), options)).status).toBe("ok");
  expect(new History(options.cwd).damaged).toBe(false);
});

test("siblings with a long shared prefix let the first warm the cache, then go together", async () => {
  const rest = barrier();
  const events: string[] = [];
  const { options, server } = await project(
    async ({ run }) => {
      if (server.requests.length === 1) {
        // Steps are reserved before they are sent, so the journal shows who else was let go.
        events.push(
          ...readFileSync(join(options.cwd, ".covey/runs", run, "journal.jsonl"), "utf8").match(/step\.reserved/g)!,
        );
        return "done";
      }
      if (server.open === 3) rest.open();
      await rest.promise;
      return "done";
    },
    { "big.md": "shared words ".repeat(2000) },
  );
  await swarm(["a", "b", "c", "d"], { ...options, contextPaths: ["big.md"] });
  expect([events.length, server.peak]).toEqual([1, 3]);
  const prefixes = server.requests.map(
    ({ body }) => JSON.stringify([body.tools, body.messages]).split("# Your task")[0],
  );
  expect(new Set(prefixes).size).toBe(1);
});

test("a long role prompt is a shared prefix too", async () => {
  let reserved = 0;
  const { options, server } = await project(
    ({ run }) => {
      const journal = readFileSync(join(options.cwd, ".covey/runs", run, "journal.jsonl"), "utf8");
      if (server.requests.length === 1) reserved = journal.match(/step\.reserved/g)!.length;
      return "done";
    },
    { ".claude/agents/generalist.md": "Work with care. ".repeat(1000) },
  );
  await runPlan(planOf({ a: {}, b: {}, c: {} }), options);
  expect([reserved, server.requests.length]).toEqual([1, 3]);
});

test("read-only calls of one reply run together, and a call that changes things runs alone", async () => {
  const calls = ["look", "look", "look", "send", "look"].map((name, n) => ({ name, args: { n } }));
  const { options, server } = await project(({ turn }) => (turn === 0 ? { calls } : "done"));
  const third = barrier();
  const running = new Set<number>();
  const atStart: number[][] = [];
  const execute = async ({ n }) => {
    atStart.push([...running.add(n)]);
    if (n === 2) third.open();
    await third.promise;
    running.delete(n);
    return `result ${n}`;
  };
  const tool = { inputSchema: z.object({ n: z.number() }), execute };
  await runPlan(planOf({ a: {} }), { ...options, tools: { look: { ...tool, readOnly: true }, send: tool } });
  expect(atStart).toEqual([[0], [0, 1], [0, 1, 2], [3], [4]]);
  expect(server.requests[1].results).toEqual(calls.map((_, n) => `result ${n}`));
});
