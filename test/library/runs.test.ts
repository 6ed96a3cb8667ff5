import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import * as z from "zod";
import { CoveyError, listRuns, resume, runPlan, runSwarm, swarm } from "../../src/index.js";
import { barrier } from "../support/model-server.js";
import { planOf, project } from "../support/project.js";

const chain = planOf({ a: { instruction: "Write a.md." }, b: { instruction: "Write b.md.", depends_on: ["a"] } });

test("events tell the run in order, and leaving the loop does not stop it", async () => {
  const { options } = await project(({ op }) => op);
  const run = runPlan(chain, options);
  const leaver = (async () => {
    for await (const _ of run.events) break;
  })();
  const events = [];
  for await (const event of run.events) events.push(event);
  await leaver;
  const { run_id, status, usage } = await run;
  expect(status).toBe("ok");
  expect(events[0]).toMatchObject({ type: "started", run_id });
  const changes = events.filter(({ type, op }) => type === "op" && op.status !== "pending");
  expect([...new Set(changes.map(({ op }) => `${op.id} ${op.status}`))]).toEqual([
    "a running",
    "a ok",
    "b running",
    "b ok",
  ]);
  expect(changes.at(-1).usage).toEqual(usage);
});

test("a run that cannot start ends its events, and rejects", async () => {
  const { options } = await project(() => "");
  const run = runPlan(chain, { ...options, concurrency: 0 });
  for await (const event of run.events) expect.unreachable(event.type);
  await expect(run).rejects.toThrow(CoveyError);
});

test("a signal cancels the call in flight, and a resume goes on from there", async () => {
  const stop = new AbortController();
  const { options, server } = await project(({ op }) => {
    if (op === "a" || stop.signal.aborted) return op;
    stop.abort();
    return barrier().promise;
  });
  expect(await runPlan(chain, { ...options, signal: stop.signal })).toMatchObject({ status: "cancelled" });
  await server.requests[1].closed;
  expect(await resume("last", options)).toMatchObject({ status: "ok", result: "b" });
  expect(server.requests.map(({ op }) => op)).toEqual(["a", "b", "b"]);
});

test("a signal that has already fired costs nothing, and one that never does keeps no listener", async () => {
  const { options, server } = await project(() => "Done.");
  expect(await runPlan(chain, { ...options, signal: AbortSignal.abort() })).toMatchObject({ status: "cancelled" });
  expect(server.requests).toEqual([]);
  const { signal } = new AbortController();
  await runPlan(chain, { ...options, signal });
  expect(getEventListeners(signal, "abort")).toEqual([]);
});

test("two runs in one process and one project share no key, tool, budget or fate", async () => {
  const both = barrier();
  const { options, server } = await project(async ({ headers }) => {
    if (server.requests.length === 2) both.open();
    await both.promise;
    return headers.authorization === "Bearer revoked-key" ? { status: 401 } : "Done.";
  });
  const withKey = (key) => ({ ...options, env: { ...options.env, COVEY_API_KEY: key } });
  const tools = { mine: { inputSchema: z.object({}), execute() {} } };
  const [bad, good] = await Promise.all([
    runPlan(chain, { ...withKey("revoked-key"), tools, maxSteps: 1 }),
    runPlan(chain, withKey("working-key")),
  ]);
  expect(bad.status).toBe("paused");
  expect(good).toMatchObject({ status: "ok", usage: { steps: 2 } });
  const offered = ({ run_id }) =>
    server.requests.filter(({ run }) => run === run_id).map((r) => r.tools.includes("mine"));
  expect([offered(bad), offered(good)]).toEqual([[true], [false, false]]);
  expect(await swarm(["Go"], withKey("working-key"))).toMatchObject({ status: "ok" });
});

test("runSwarm gives reports in goal order, whatever becomes of a worker", async () => {
  const { options } = await project(({ op }) => {
    if (op === "w3") return { calls: [{ name: "ask_user", args: { question: "Which?" } }] };
    return op === "w1" ? { status: 400, error: "broken" } : "Fine.";
  });
  expect(await runSwarm(options, ["A", "B", "C"])).toMatchObject([
    { goal_index: 0, status: "failed", error: expect.stringContaining("broken") },
    { goal_index: 1, status: "ok", summary: "Fine." },
    { goal_index: 2, status: "needs_user_input", question: "Which?" },
  ]);
});

test.each([
  [{ maxDepth: 1 }, ["A"], "depth"],
  [{}, [], "no goals"],
  [{}, ["A", " "], "position 2 is empty"],
  [{ maxGoals: 1 }, ["A", "B"], "over the cap"],
  [{ maxSteps: 4 }, ["A", "B"], "budget"],
])("runSwarm resolves to the refusal of %j %j", async (caps, goals, why) => {
  const { options } = await project(() => "");
  expect(await runSwarm({ ...options, ...caps }, goals)).toMatch(new RegExp(`^error: .*${why}`));
  expect((await listRuns(options)).runs).toEqual([]);
});

test("runSwarm hands over the run, so that its question can be answered", async () => {
  const { options } = await project(({ turn }) =>
    turn === 0 ? { calls: [{ name: "ask_user", args: { question: "Which?" } }] } : "Fine.",
  );
  const runs = [];
  await runSwarm({ ...options, onRun: (run) => runs.push(run) }, ["A"]);
  const [{ run_id, questions }] = runs;
  expect((await resume(run_id, { ...options, answers: { [questions[0].id]: "That." } })).status).toBe("ok");
});

test.each([{ synthesis: true }, { check: "false" }])("runSwarm refuses %j, which no report shows", async (more) => {
  const { options, server } = await project(() => "Fine.");
  await expect(runSwarm({ ...options, ...more }, ["A"])).rejects.toThrow("Use swarm");
  expect(server.requests).toEqual([]);
});
