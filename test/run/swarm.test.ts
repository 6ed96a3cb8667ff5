import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { agent, fanout, runSwarm, showOp, swarm } from "../../src/index.js";
import { swarmSpawnTool } from "../../src/tools/swarm-spawn.js";
import { barrier } from "../support/model-server.js";
import { call, project, statuses } from "../support/project.js";

const spawn = (goals: string[], context?: string) => call("swarm_spawn", { goals, context });
const goals = (n: number) => Array.from({ length: n }, (_, i) => `goal ${i}`);

test("reports come in goal order, and one worker's failure or timeout stops no other", async () => {
  const lastDone = barrier();
  const { options, requestsOf } = await project(async ({ op, turn, results, closed }) => {
    if (op === "main") return turn === 0 ? spawn(goals(4), "SHARED") : results[0];
    if (op === "main.w1") await lastDone.promise;
    if (op === "main.w2") return { status: 400, error: "bad request" };
    if (op === "main.w3") await closed;
    lastDone.open();
    return `from ${op}`;
  });
  const result = await agent("PARENT PROMPT", { ...options, opTimeout: 3 });
  expect(result.status).toBe("ok");
  expect(JSON.parse(result.result)).toEqual([
    { goal_index: 0, child_id: "w1", status: "ok", summary: "from main.w1" },
    { goal_index: 1, child_id: "w2", status: "failed", error: expect.stringContaining("bad request") },
    { goal_index: 2, child_id: "w3", status: "failed", error: expect.stringContaining("timed out") },
    { goal_index: 3, child_id: "w4", status: "ok", summary: "from main.w4" },
  ]);
  const [{ text, tools }] = requestsOf("main.w1");
  expect(text).toMatch(/SHARED.*goal 0/s);
  expect(text).not.toMatch(/PARENT PROMPT|goal 1/);
  expect(tools).not.toContain("swarm_spawn");
  expect(existsSync(join(result.artifact_root, "../transcripts/main/w1.jsonl"))).toBe(true);
});

test("a freed slot refills at once, within the swarm's own limit, and ids count on", async () => {
  const third = barrier();
  const { options, server } = await project(async ({ op, turn, results }) => {
    if (op === "main") return turn < 2 ? spawn(goals(3 - turn)) : results[0];
    if (op === "main.w1") await third.promise;
    if (op === "main.w3") third.open();
    return "done";
  });
  const { result } = await agent("Go", { ...options, swarmConcurrency: 2, maxGoals: 5 });
  expect(JSON.parse(result).map((report: any) => [report.goal_index, report.child_id])).toEqual([
    [0, "w4"],
    [1, "w5"],
  ]);
  expect(server.peak).toBe(2);
  expect(JSON.stringify(server.requests[0].body.tools)).toMatch(/two or more independent.*5 goals a call, 2 at once/);
});

test.for([
  [0, {}, /^error: no goals.*1 to 8 goals/],
  [9, { maxSteps: 5 }, /^error: 9 goals are over the cap of 8/],
  [3, { maxSteps: 6 }, /^error: the budget has 5 steps left, and 3 goals need 6.*1 to 2 goals/],
] as const)("a spawn of %i goals with %o is refused before any worker starts", async ([n, caps, refusal]) => {
  const { options, server } = await project(({ turn, results }) => (turn === 0 ? spawn(goals(n)) : results[0]));
  expect((await agent("Go", { ...options, ...caps })).result).toMatch(refusal);
  expect(server.requests).toHaveLength(2);
});

test("nested swarms finish with one slot, and the deepest workers get no tool", async () => {
  const { options, server } = await project(({ turn, tools }) =>
    turn === 0 && tools.includes("swarm_spawn") ? spawn(goals(2)) : "done",
  );
  const result = await agent("Go", { ...options, maxDepth: 3, concurrency: 1 });
  expect(Object.keys(statuses(result)).sort()).toEqual([
    "main",
    "main.w1",
    "main.w1.w1",
    "main.w1.w2",
    "main.w2",
    "main.w2.w1",
    "main.w2.w2",
  ]);
  expect([result.status, server.peak]).toEqual(["ok", 1]);
});

test("large reports spill whole, and their preview shows each status", async () => {
  const { options } = await project(({ op, turn, results }) => {
    if (op !== "main") return op === "main.w2" ? { status: 400 } : "x".repeat(30_000);
    if (turn === 0) return spawn(goals(2));
    return turn === 1
      ? call("search", { pattern: '"child_id":"w2"', path: /\.\.\/\S+\.txt/.exec(results[0])?.[0] })
      : "done";
  });
  const run = await agent("Go", options);
  const [preview, found] = (await showOp(run.run_id, "main", options)).filter(({ type }) => type === "result");
  expect(preview.text.length).toBeLessThan(16_384);
  expect(preview.text).toMatch(/"w1","status":"ok".*"w2","status":"failed"/);
  expect(found.text).toContain("_results/swarm_spawn-");
});

test("cancelling the parent ends every worker's request", async () => {
  const controller = new AbortController();
  const { options, server } = await project(async ({ op, closed }) => {
    if (op === "main") return spawn(goals(6));
    if (server.open === 4) controller.abort();
    await closed;
    return "late";
  });
  expect((await agent("Go", { ...options, signal: controller.signal })).status).toBe("cancelled");
  await Promise.all(server.requests.slice(1).map(({ closed }) => closed));
  expect(server.requests).toHaveLength(5);
});

test("a user's batch of 120 goals needs no flag, and runs at the run's concurrency", async () => {
  const full = barrier();
  const { options, server } = await project(async ({ op }) => {
    if (server.open === 8) full.open();
    await full.promise;
    return op;
  });
  const { status, reports } = await swarm(goals(120), options);
  expect([status, server.peak]).toEqual(["ok", 8]);
  expect(reports.map(({ summary }) => summary)).toEqual(goals(120).map((_, i) => `w${i + 1}`));
});

test("runSwarm resolves to reports, or to the refusal, checked in order", async () => {
  const { options } = await project(({ op }) => (op === "w1" ? { status: 400, error: "no" } : "fine"));
  expect(await runSwarm(options, goals(2))).toMatchObject([{ status: "failed" }, { status: "ok", summary: "fine" }]);
  expect(await runSwarm({ ...options, maxDepth: 1, maxSteps: 1 }, [])).toMatch(/^error: .*depth/);
  expect(await runSwarm({ ...options, maxGoals: 1, maxSteps: 1 }, goals(2))).toMatch(/^error: .*over the cap/);
  expect(await runSwarm({ ...options, maxSteps: 4 }, goals(2))).toMatch(/^error: the budget/);
});

test("the tool hands its runner the call's context, and explains itself outside an agent", async () => {
  const tool = swarmSpawnTool({ maxGoals: 8, concurrency: 4, maxDepth: 2 }, async (input, caller) => [input, caller]);
  expect(await tool.run({ goals: ["a"] }, { opId: "p" })).toEqual([{ goals: ["a"] }, { opId: "p" }]);
  expect(await tool.run({ goals: ["a"] })).toMatch(/^error: .*outside an agent/);
});

test("a fan-out gives each part its role, keeps to its number, and joins them", async () => {
  const parts = [
    { goal: "Find X", role: "explorer" },
    { goal: "Judge Y", role: "reviewer" },
  ];
  const { options, requestsOf } = await project(({ op, turn }) => {
    if (op === "_plan")
      return call("submit_goals", { goals: turn === 0 ? [...parts, { goal: "Z", role: "wizard" }] : parts });
    return `from ${op}`;
  });
  const result = await fanout("Look", { ...options, parts: 2, synthesis: true });
  expect(requestsOf("_plan")[1].last).toMatch(/no role "wizard".*at most 2/s);
  expect(result.ops.map(({ role }) => role)).toEqual(["orchestrator", "explorer", "reviewer", "synthesizer"]);
  expect(requestsOf("_synthesis")[0].text).toMatch(/from w1.*from w2/s);
  expect(result).toMatchObject({ result: "from _synthesis", reports: [{ child_id: "w1" }, { child_id: "w2" }] });
});
