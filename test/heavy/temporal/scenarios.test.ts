/** The engine's scenarios, with the same assertions on both hosts. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { agent, fanout, flow, resume, runPlan, showOp, showRun, swarm } from "../../../src/index.js";
import { useCli } from "../../support/cli.js";
import { barrier, type ServerRequest } from "../../support/model-server.js";
import { artifact, call, project as localProject, planOf, statuses, write } from "../../support/project.js";
import { useWorker } from "./shared-worker.js";

const temporalProject = useWorker(useCli());
const ask = (question: string, options?: string[]) => call("ask_user", { question, options });
const opsOf = ({ requests }) => requests.map(({ op }) => op);

describe.each([
  { host: "this machine", project: localProject, linked: false },
  { host: "Temporal", project: temporalProject, linked: true },
])("on $host", ({ project, linked }) => {
  test("ops run side by side, and hand their files to those that depend on them", async () => {
    const both = barrier();
    const { options, server, requestsOf } = await project(
      async ({ op, turn, results }) => {
        if (op === "join") return "Joined.";
        if (server.open === 2) both.open();
        await both.promise;
        return [call("read_file", { path: `${op}.txt` }), write("notes.md", `Saw ${results[0]}`)][turn] ?? "Done.";
      },
      { "left.txt": "PORT", "right.txt": "STARBOARD" },
    );
    const outputs = ["notes.md"];
    const plan = planOf({ left: { outputs }, right: { outputs }, join: { depends_on: ["left", "right"] } });
    const result = await runPlan(plan, options);

    expect(result).toMatchObject({ status: "ok", result: "Joined.", usage: { steps: 7 } });
    expect(existsSync(join(result.artifact_root, "../temporal.json"))).toBe(linked);
    expect(requestsOf("join")[0].text).toMatch(/Saw PORT.*Saw STARBOARD/s);
    expect(artifact(result, "right/notes.md")).toBe("Saw STARBOARD");
    expect(await showRun("last", options)).toEqual(result);
    const transcript = await showOp("last", "left", options);
    expect(transcript.map(({ type }) => type)).toEqual(["brief", "call", "result", "call", "result", "reply"]);
  });

  test("a failure skips only its dependants, and a resume tries only the failed op again", async () => {
    let down = true;
    const { options, server } = await project(({ op }) => (op === "b" && down ? { status: 400, error: "no" } : op));
    const plan = planOf({ a: {}, b: { depends_on: ["a"] }, c: { depends_on: ["b"] }, free: {} });
    const failed = await runPlan(plan, options);
    expect([failed.status, statuses(failed)]).toEqual(["failed", { a: "ok", b: "failed", c: "skipped", free: "ok" }]);
    expect(opsOf(server).sort()).toEqual(["a", "b", "free"]);

    down = false;
    const mended = await resume("last", options);
    expect([mended.status, statuses(mended)]).toEqual(["ok", { a: "ok", b: "ok", c: "ok", free: "ok" }]);
    expect(opsOf(server).slice(3)).toEqual(["b", "c"]);
  });

  test("a goal becomes a plan, which a critic sends back for a re-plan", async () => {
    const outputs = ["inventory.md"];
    const survey = { instruction: "List the modules in inventory.md.", outputs };
    const plan = planOf({ survey, judge: { depends_on: ["survey"], control: true } }, { synthesis: true });
    const mend = { id: "mend", agent_id: "survey", depends_on: ["judge"], instruction: "Add b to inventory.md." };
    const { options, requestsOf } = await project(
      ({ op, results }) => {
        if (op === "_plan") return call("submit_plan", plan);
        if (op === "_plan-2") return call("submit_plan", { agents: [], operations: [{ ...mend, outputs }] });
        if (op === "judge") return call("submit_verdict", { should_continue: true, reason: "b is missing" });
        if (op === "judge-2") return call("submit_verdict", { should_continue: false, reason: "complete" });
        if (op === "_synthesis") return "The modules are a and b.";
        return results.length > 0 ? "Done." : write("inventory.md", op === "mend" ? "a, b" : "only a");
      },
      { "src/a.js": "a" },
    );
    const result = await flow("List the modules", options);

    expect(result).toMatchObject({ status: "ok", result: "The modules are a and b.", usage: { steps: 9 } });
    expect(Object.keys(statuses(result)).join(" ")).toBe("_plan survey judge _plan-2 mend judge-2 _synthesis");
    expect(result.verdicts.map(({ approved }) => approved)).toEqual([false, true]);
    expect(requestsOf("_plan")[0].text).toContain("src/a.js");
    expect(requestsOf("mend")[0]).toMatchObject({ turn: 2, text: expect.stringContaining("b is missing") });
    expect(requestsOf("judge-2")[0].last).toContain("a, b");
    expect(artifact(result, "../plan.yaml")).toContain("id: judge-2");
  });

  test("a model spawns a swarm, in which one worker fails and another asks its parent", async () => {
    const { options, requestsOf } = await project(({ op, turn, results }) => {
      if (op === "main.w1") return "one";
      if (op === "main.w2") return { status: 400, error: "bad request" };
      if (op === "main.w3") return turn === 0 ? ask("Tabs?") : `heard ${results[0]}`;
      const spawn = call("swarm_spawn", { goals: ["x", "y", "z"], context: "SHARED" });
      return [spawn, call("swarm_answer", { child_id: "w3", answer: "spaces" })][turn] ?? results[0];
    });
    const result = await agent("Go", options);

    expect(JSON.parse(requestsOf("main")[1].results[0])).toMatchObject([
      { child_id: "w1", status: "ok", summary: "one" },
      { child_id: "w2", status: "failed", error: expect.stringContaining("bad request") },
      { child_id: "w3", status: "needs_user_input", question: "Tabs?" },
    ]);
    expect(requestsOf("main.w1")[0].text).toContain("SHARED");
    expect(result).toMatchObject({ status: "ok", questions: [] });
    expect(JSON.parse(result.result)).toMatchObject({ child_id: "w3", status: "ok", summary: "heard spaces" });
  });

  test("a user's swarm keeps to its concurrency, and reports in goal order", async () => {
    const full = barrier();
    const { options, server } = await project(async ({ text }) => {
      if (server.open === 3) full.open();
      await full.promise;
      return `Did ${/goal-\d/.exec(text)}.`;
    });
    const goals = Array.from({ length: 7 }, (_, n) => `goal-${n}`);
    const { status, reports } = await swarm(goals, { ...options, concurrency: 3 });
    expect([status, server.peak]).toEqual(["ok", 3]);
    expect(reports.map(({ summary }) => summary)).toEqual(goals.map((goal) => `Did ${goal}.`));
  });

  test("a fan-out gives each part its role, and joins them", async () => {
    const goals = [
      { goal: "Find X", role: "explorer" },
      { goal: "Judge Y", role: "reviewer" },
    ];
    const { options, requestsOf } = await project(({ op }) =>
      op === "_plan" ? call("submit_goals", { goals }) : `from ${op}`,
    );
    const result = await fanout("Look", { ...options, parts: 2, synthesis: true });
    expect(result.ops.map(({ role }) => role)).toEqual(["orchestrator", "explorer", "reviewer", "synthesizer"]);
    expect(requestsOf("_synthesis")[0].text).toMatch(/from w1.*from w2/s);
    expect(result).toMatchObject({ result: "from _synthesis", reports: [{ child_id: "w1" }, { child_id: "w2" }] });
  });

  const asking = ({ op, turn, results }: ServerRequest) =>
    op.startsWith("ask") ? (turn === 0 ? ask(`${op}?`, ["x"]) : results[0]) : op;
  const questioning = planOf({ ask1: {}, ask2: {}, after: { depends_on: ["ask1"] }, free: {} });

  test("with nobody to ask, only the askers' branches wait, and a resume brings each its answer", async () => {
    const { options, server, requestsOf } = await project(asking);
    const first = await runPlan(questioning, { ...options, concurrency: 1 });
    const waiting = "needs_user_input";
    expect(first.status).toBe(waiting);
    expect(statuses(first)).toEqual({ ask1: waiting, ask2: waiting, after: "pending", free: "ok" });
    expect(first.questions[0]).toEqual({ id: "ask1-q1", op_id: "ask1", question: "ask1?", options: ["x"] });

    const second = await resume("last", { ...options, answers: { "ask2-q1": "two" } });
    expect(second).toMatchObject({ status: waiting, questions: [first.questions[0]] });
    await expect(resume("last", { ...options, answers: { "ask2-q1": "again" } })).rejects.toThrow("has been answered");
    const third = await resume("last", { ...options, answers: { "ask1-q1": "FIRST" } });
    expect(third).toMatchObject({ status: "ok", result: expect.stringContaining("## ask2\n\ntwo") });
    expect(requestsOf("after")[0].text).toContain("FIRST");
    expect(server.requests).toHaveLength(6);
  });

  test("a user is asked each question once, and may leave one open", async () => {
    const { options, requestsOf } = await project(asking);
    const asked: string[] = [];
    const answer = async ({ id }) => {
      asked.push(id);
      return id === "ask1-q1" ? "FIRST" : undefined;
    };
    const result = await runPlan(questioning, { ...options, user: { ask: answer } });
    expect(asked.sort()).toEqual(["ask1-q1", "ask2-q1"]);
    expect(statuses(result)).toEqual({ ask1: "ok", ask2: "needs_user_input", after: "ok", free: "ok" });
    expect(requestsOf("after")[0].text).toContain("FIRST");
  });

  test.for([
    { cap: "maxSteps", limit: 7, ample: 100, spent: (requests) => requests.length },
    {
      cap: "maxTokens",
      limit: 50_000,
      ample: 1e6,
      spent: (requests) => requests.reduce((sum, { usage }) => sum + usage.input + usage.output, 0),
    },
  ])("$cap is never crossed, and a higher one repeats nothing", async ({ cap, limit, ample, spent }) => {
    // A provider at its most expensive: a token for each byte, and all the output that it is allowed.
    const { options, server } = await project(
      ({ turn, bytes, body }) => ({
        ...(turn < 3 ? call("search", { pattern: `x${turn}` }) : { text: "done" }),
        usage: { input: bytes, output: body.max_tokens },
      }),
      { ".covey/config.yaml": "models:\n  compat/test: {max_output: 2000}\n" },
    );
    const paused = await runPlan(planOf({ a: {}, b: {}, c: {}, d: {} }), { ...options, [cap]: limit });
    expect(paused).toMatchObject({ status: "paused", reason: expect.stringContaining("Left undone") });
    expect(await resume("last", options)).toMatchObject({ status: "paused" });
    expect(spent(server.requests)).toBeLessThanOrEqual(limit);
    expect(spent(server.requests)).toBeGreaterThan(limit / 2);

    expect(await resume("last", { ...options, [cap]: ample })).toMatchObject({ status: "ok", usage: { steps: 16 } });
    const steps = server.requests.map(({ op, turn }) => `${op}${turn}`).sort();
    expect(steps).toEqual([..."abcd"].flatMap((op) => [0, 1, 2, 3].map((turn) => op + turn)));
  });
});
