import { expect, test } from "vitest";
import { agent, answerRun, resume, runPlan, swarm } from "../../src/index.js";
import { barrier } from "../support/model-server.js";
import { call, planOf, project, statuses } from "../support/project.js";

const ask = (question: string, options?: string[]) => call("ask_user", { question, options });

test("only the askers' branches wait, and each goes on with its memory and its own answer", async () => {
  const { options, server } = await project(({ op, turn, results }) =>
    op.startsWith("ask") ? (turn === 0 ? ask(`${op}?`, ["x"]) : results[0]) : op,
  );
  const plan = planOf({ ask1: {}, ask2: {}, after: { depends_on: ["ask1"] }, free: {} });
  const first = await runPlan(plan, { ...options, concurrency: 1 });
  expect(first.status).toBe("needs_user_input");
  expect(statuses(first)).toEqual({ ask1: "needs_user_input", ask2: "needs_user_input", after: "pending", free: "ok" });
  expect(first.questions).toEqual([
    { id: "ask1-q1", op_id: "ask1", question: "ask1?", options: ["x"] },
    { id: "ask2-q1", op_id: "ask2", question: "ask2?", options: ["x"] },
  ]);

  const second = await resume("last", { ...options, answers: { "ask2-q1": "two" } });
  expect(second.questions).toEqual([first.questions[0]]);
  await expect(resume("last", { ...options, answers: { "ask2-q1": "again" } })).rejects.toThrow(
    /has been answered.*Open: ask1-q1/,
  );
  const third = await resume("last", { ...options, answers: { "ask1-q1": "one" } });
  expect(third).toMatchObject({ status: "ok", result: expect.stringContaining("## ask2\n\ntwo") });
  expect(server.requests).toHaveLength(6);
});

test("one reply may write, spawn and ask twice: nothing runs again, and results keep their order", async () => {
  const calls = [
    { name: "ask_user", args: { question: "A?" }, id: "same" },
    { name: "write_artifact", args: { name: "x.md", content: "x" } },
    { name: "swarm_spawn", args: { goals: ["g"] } },
    { name: "ask_user", args: { question: "B?" }, id: "same" },
  ];
  const { options, requestsOf } = await project(({ op, turn }) => (op === "main" && turn === 0 ? { calls } : "done"));
  await agent("Go", { ...options, user: { ask: async ({ question }) => `about ${question}` } });
  expect(requestsOf("main")[1].results).toEqual([
    "about A?",
    expect.stringContaining("Wrote"),
    expect.stringContaining('"w1"'),
    "about B?",
  ]);
});

test("a live run takes an answer from outside, and drops its own prompt", async () => {
  const [asked, answered] = [barrier(), barrier()];
  const { options } = await project(({ turn, results }) => (turn === 0 ? ask("Which?") : results[0]));
  const prompt = async (_: unknown, signal: AbortSignal) => {
    signal.addEventListener("abort", answered.open);
    asked.open();
    await answered.promise;
    return undefined;
  };
  const run = runPlan(planOf({ a: {} }), { ...options, user: { ask: prompt } });
  await asked.promise;
  expect(await answerRun("last", "a-q1", "this one", options)).toBe(true);
  expect(await run).toMatchObject({ status: "ok", result: "this one" });
});

test("a worker's question goes to its parent, who asks the user and passes the answer on", async () => {
  const { options, requestsOf } = await project(({ op, turn, results }) => {
    if (op !== "main") return turn === 0 ? ask("Tabs?", ["yes", "no"]) : `heard ${results[0]}`;
    const passOn = (child_id: string) => ({ name: "swarm_answer", args: { child_id, answer: results[0] } });
    return (
      [call("swarm_spawn", { goals: ["g"] }), ask("It asks: tabs?"), { calls: [passOn("w9"), passOn("w1")] }][turn] ??
      results[1]
    );
  });
  const first = await agent("Go", options);
  expect(JSON.parse(requestsOf("main")[1].results[0])).toEqual([
    {
      goal_index: 0,
      child_id: "w1",
      status: "needs_user_input",
      question: "Tabs?",
      options: ["yes", "no"],
      tool_call_id: "call_0",
    },
  ]);
  expect(first.questions.map(({ id }) => id)).toEqual(["main-q1"]);
  const { result } = await resume("last", { ...options, answers: { "main-q1": "no" } });
  expect(requestsOf("main")[3].results[0]).toMatch(/^error: "w9".*w1/);
  expect(JSON.parse(result)).toEqual({ goal_index: 0, child_id: "w1", status: "ok", summary: "heard no" });
});

test("a parent that ends without answering leaves nothing waiting", async () => {
  const { options } = await project(({ op, turn }) =>
    op !== "main" ? ask("?") : turn === 0 ? call("swarm_spawn", { goals: ["g"] }) : "done",
  );
  const result = await agent("Go", options);
  expect([result.status, statuses(result)]).toEqual(["ok", { main: "ok", "main.w1": "skipped" }]);
});

test("in a user's swarm a question goes straight to the user", async () => {
  const { options } = await project(({ op }) => (op === "w1" ? ask("Which?") : "done"));
  expect(await swarm(["a", "b"], options)).toMatchObject({
    status: "needs_user_input",
    questions: [{ id: "w1-q1" }],
    reports: [{ status: "needs_user_input", question: "Which?" }, { status: "ok" }],
  });
});

test("a parent that failed can still answer its worker on its next try", async () => {
  let down = true;
  const { options } = await project(({ op, turn, results }) => {
    if (op !== "main") return turn === 0 ? ask("Which?") : `heard ${results[0]}`;
    if (turn === 1) return down ? { status: 400 } : call("swarm_answer", { child_id: "w1", answer: "this" });
    return turn === 0 ? call("swarm_spawn", { goals: ["g"] }) : results[0];
  });
  expect((await agent("Go", options)).status).toBe("failed");
  down = false;
  expect((await resume("last", options)).result).toContain("heard this");
});

test("a synthesis that must start afresh is told the answer to its question", async () => {
  let down = true;
  const { options, requestsOf } = await project(
    ({ op, turn, results }) => {
      if (op !== "_synthesis") return op === "b" && down ? { status: 400 } : op;
      return down ? ask("Format?") : turn === 0 ? call("read_file", { path: "f.txt" }) : results[0];
    },
    { "f.txt": "FILE" },
  );
  await runPlan(planOf({ a: {}, b: {} }, { synthesis: true }), options);
  down = false;
  expect((await resume("last", { ...options, answers: { "_synthesis-q1": "A table" } })).result).toBe("FILE");
  expect(requestsOf("_synthesis")[1].text).toMatch(/Format\?.*A table/s);
});
