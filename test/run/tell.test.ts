import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test, vi } from "vitest";
import { unlessOvertaken } from "../../src/engine/messages.js";
import { agent, flow, redoRun, resume, runPlan, showRun, tellRun } from "../../src/index.js";
import { stepper } from "../engine/stepper.js";
import { barrier, type ServerRequest } from "../support/model-server.js";
import { call, planOf, project, statuses, verdict, write } from "../support/project.js";

const WORDS = 'Use "tabs",\n  ¡always! {{item}} ../a/ $&';
const times = ({ text }: ServerRequest, words = WORDS) => text.split(words).length - 1;
const look = call("list_files", {});
const refusal = (told: Promise<unknown>) =>
  told.then(
    () => "taken",
    ({ code, message }) => `${code}: ${message}`,
  );

test("a message for all reaches each unfinished op once: before its next step, or with its brief", async () => {
  let told: any;
  const { options, requestsOf } = await project(async ({ op, turn }) => {
    if (op === "now" && turn === 0) told = await tellRun("last", WORDS, { cwd: options.cwd, env: options.env });
    return op === "now" && turn < 2 ? look : op;
  });
  const plan = planOf({
    done: {},
    now: { depends_on: ["done"] },
    next: { depends_on: ["now"] },
    same: { agent_id: "now", depends_on: ["now"] },
    each: { depends_on: ["now"], for_each: ["x", "y"] },
  });
  const result = await runPlan({ ...plan, synthesis: true }, options);
  expect(told).toMatchObject({ status: "running", ops: ["now", "next", "same", "each", "_synthesis"] });
  const ops = ["done", "now", "next", "same", "each.1", "each.2", "_synthesis"];
  expect(ops.map((op) => requestsOf(op).map((each) => times(each)))).toEqual([[0], [0, 1, 1], [1], [1], [1], [1], [1]]);
  expect(requestsOf("same")[0].last).toContain("hold for this task too");
  expect(result).toMatchObject({ status: "ok", warnings: [], messages: [{ id: told.message.id, text: WORDS }] });
  expect(result.messages[0].received_by.toSorted()).toEqual(ops.slice(1).toSorted());
});

test.each([
  ["a reply", {}, "old", "new"],
  ["submit_result", { returns: { n: "integer" } }, call("submit_result", { n: 1 }), call("submit_result", { n: 2 })],
  [
    "write_artifact",
    {},
    ...["old", "new"].map((content) => call("write_artifact", { name: "r.md", content, done: true })),
  ],
  ["give_up", {}, call("give_up", { reason: "No way." }), "new"],
])("one that comes during a last step, which is %s, gives the op another", async (_, fields, first, second) => {
  const { options, server } = await project(async ({ turn }) => {
    if (turn === 0) await tellRun("last", WORDS, { ...options, op: "a" });
    return turn === 0 ? first : second;
  });
  const result = await runPlan(planOf({ a: fields }), options);
  expect(result).toMatchObject({ status: "ok", ...("returns" in fields ? { value: { n: 2 } } : { result: "new" }) });
  expect(server.requests.map((each) => times(each))).toEqual([0, 1]);
});

test("so does one that comes during its check, which then runs again", async () => {
  const { options, cwd, server } = await project(({ turn }) => `reply ${turn}`);
  const check = "echo >> checks; until [ -e go ]; do sleep 0.02; done";
  const run = runPlan(planOf({ a: { check } }), options);
  await vi.waitFor(() => readFileSync(join(cwd, "checks")), 20_000);
  await tellRun("last", WORDS, options);
  writeFileSync(join(cwd, "go"), "");
  expect(await run).toMatchObject({ status: "ok", result: "reply 1" });
  expect(server.requests.map((each) => times(each))).toEqual([0, 1]);
  expect(readFileSync(join(cwd, "checks"), "utf8")).toBe("\n\n");
});

test("a step that is tried again is sent with what came meanwhile, and costs no step more", async () => {
  const { options, server } = await project(async () => {
    if (server.requests.length > 1) return "done";
    await tellRun("last", WORDS, options);
    return { status: 429, headers: { "retry-after": "0" } };
  });
  expect(await agent("Go", options)).toMatchObject({ status: "ok", usage: { steps: 1 } });
  expect(server.requests.map((each) => times(each))).toEqual([0, 1]);
});

test("no limit gives way to a message, and an op that has not read one is not ok", async () => {
  const { options, server } = await project(async ({ turn }) => {
    if (turn === 0) await tellRun("last", WORDS, options);
    return `reply ${turn}`;
  });
  const first = await runPlan(planOf({ a: { check: "true" } }), { ...options, opSteps: 1 });
  expect(first).toMatchObject({ status: "failed", code: "op-steps", messages: [{ received_by: [] }] });
  expect(await resume("last", options)).toMatchObject({ status: "ok", messages: [{ received_by: ["a"] }] });
  expect(server.requests.map((each) => times(each))).toEqual([0, 1]);
});

test("a message for one op is shown to critics, later planners and the synthesis, and to no other op", async () => {
  const plan = planOf(
    { a: {}, b: { depends_on: ["a"] }, critic: { depends_on: ["b"], control: true } },
    { synthesis: true },
  );
  const { options, server } = await project(async ({ op, turn }) => {
    if (op.startsWith("_plan")) return call("submit_plan", op === "_plan" ? plan : planOf({ c: {} }));
    if (op === "a" && turn === 0) await tellRun("last", WORDS, { ...options, op: "a" });
    return op.startsWith("critic") ? verdict(op !== "critic") : op;
  });
  expect((await flow("Go", options)).status).toBe("ok");
  const last = Object.fromEntries(server.requests.map((request) => [request.op, request]));
  const got = Object.fromEntries(
    Object.entries(last).map(([op, request]) => [op.replace(/critic.+/, "again"), times(request)]),
  );
  expect(got).toEqual({ _plan: 0, a: 1, b: 0, critic: 1, "_plan-2": 1, c: 0, again: 1, _synthesis: 1 });
  expect(last.critic.last).toContain('The user sent this message to "a"');
});

test("a group stands for what it holds, a name for its copies and rounds, and a copy for itself", async () => {
  const to = { list: "LIST", draft: "DRAFT", again: "ROUNDS" };
  const { options, server } = await project(async ({ op, turn }) => {
    if (op === "first" && turn === 0)
      for (const [op, text] of Object.entries(to)) await tellRun("last", text, { ...options, op });
    if (op === "list.2.draft" && turn === 0) await tellRun("last", "COPY", { ...options, op: "list.2" });
    return "done";
  });
  const step = (id: string, more = {}) => ({ id, agent_id: id, instruction: "Go.", ...more });
  const plan = {
    agents: ["first", "draft", "audit", "again"].map((id) => ({ id, role: "generalist" })),
    operations: [
      step("first"),
      {
        id: "list",
        depends_on: ["first"],
        for_each: [1, 2],
        operations: [step("draft"), step("audit", { depends_on: ["draft"] })],
      },
      step("again", { depends_on: ["first"], until: "round == 2", max_rounds: 2, fresh: true }),
    ],
  };
  expect((await runPlan(plan, options)).status).toBe("ok");
  expect(
    Object.fromEntries(server.requests.map(({ op, text }) => [op, text.match(/LIST|DRAFT|ROUNDS|COPY/g)?.join()])),
  ).toEqual({
    first: undefined,
    "list.1.draft": "LIST,DRAFT",
    "list.1.audit": "LIST",
    "list.2.draft": "LIST,DRAFT,COPY",
    "list.2.audit": "LIST,COPY",
    "again.1": "ROUNDS",
    "again.2": "ROUNDS",
  });
});

test("workers are shown what their parent is told, and a parent what its worker is", async () => {
  const { options, server } = await project(async ({ op, turn }) => {
    if (op === "main") return turn === 0 ? call("swarm_spawn", { goals: ["g", "h"] }) : "done";
    if (op === "main.w1" && turn === 0) {
      await tellRun("last", "PARENT", { ...options, op: "main" });
      await tellRun("last", "WORKER", { ...options, op });
    }
    return "done";
  });
  expect((await agent("Go", { ...options, concurrency: 1 })).status).toBe("ok");
  expect(Object.fromEntries(server.requests.map(({ op, text }) => [op, text.match(/PARENT|WORKER/g)?.join()]))).toEqual(
    {
      main: "PARENT,WORKER",
      "main.w1": "PARENT,WORKER",
      "main.w2": "PARENT",
    },
  );
});

test("a summary of its memory keeps the message word for word, and once", async () => {
  let summaries = 0;
  const { options, server } = await project(async ({ system, body }) => {
    if (system.startsWith("Summarise")) return `Summary ${++summaries}.`;
    const step = server.requests.length - summaries;
    if (step === 1) await tellRun("last", WORDS, options);
    if (body.messages.length > 9)
      return { status: 400, error: { message: "maximum context length", code: "context_length_exceeded" } };
    return summaries < 2 ? { text: `${step} ${"words ".repeat(300)}`, ...write(`${step}.md`, "x") } : "done";
  });
  expect((await agent("Go", options)).status).toBe("ok");
  const steps = server.requests.filter(({ system }) => !system.startsWith("Summarise"));
  expect(steps.at(-1)?.text).toContain("Summary 2.");
  expect(new Set(steps.slice(1).map((each) => times(each)))).toEqual(new Set([1]));
});

test("a stopped run keeps messages for its resume, also for an op that failed, and holds no key", async () => {
  const { options, requestsOf, env } = await project(({ op, turn }) =>
    op === "bad" && turn === 0 ? call("give_up", { reason: "No way." }) : op,
  );
  const keyed = { ...options, env: { ...env, COVEY_API_KEY: "sk-very-secret-key" } };
  const first = await runPlan(planOf({ bad: {}, after: { depends_on: ["bad"] } }), options);
  const told = await Promise.all([
    tellRun("last", WORDS, { ...options, op: "bad" }),
    tellRun("last", "Try sk-very-secret-key.", { ...keyed, op: "after" }),
  ]);
  expect(told.map(({ status, ops }) => [status, ops])).toEqual([
    ["failed", ["bad"]],
    ["failed", ["after"]],
  ]);
  expect(await showRun("last", options)).toMatchObject({ status: "failed", duration_ms: first.duration_ms });
  expect(statuses(await resume("last", options))).toEqual({ bad: "ok", after: "ok" });
  expect(requestsOf("bad").map((each) => times(each))).toEqual([0, 1]);
  expect(requestsOf("after")[0].last).toContain("Try [COVEY_API_KEY].");
  expect(readFileSync(join(dirname(first.artifact_root), "journal.jsonl"), "utf8")).not.toContain("very-secret");
});

test("the run's own keys are hidden too, though the sender does not have them", async () => {
  const { options, env } = await project(async ({ turn }) => {
    if (turn === 0) await tellRun("last", "Try sk-very-secret-key.", options);
    return "done";
  });
  const { messages } = await agent("Go", { ...options, env: { ...env, COVEY_API_KEY: "sk-very-secret-key" } });
  expect(messages).toMatchObject([{ text: "Try [COVEY_API_KEY]." }]);
});

test("a redo and a follow-up's planner know the earlier run's messages, and nothing is paid for again", async () => {
  const { options, server } = await project(async ({ op }) => {
    if (server.requests.length === 1) await tellRun("last", WORDS, { ...options, op: "a" });
    return op === "critic" ? verdict(true) : op === "_plan" ? call("submit_plan", planOf({ b: {} })) : op;
  });
  const first = await runPlan(planOf({ a: {}, critic: { depends_on: ["a"], control: true } }), options);
  const again = await redoRun("last", { cwd: options.cwd, env: options.env, op: "critic", note: "NOTED" });
  expect(again).toMatchObject({ status: "ok", warnings: [] });
  expect(again.from?.run_id).toBe(first.run_id);
  await flow("More", { ...options, run: "last" });
  await flow("Yet more", { ...options, run: "last", dryRun: true });
  const planners = server.requests.filter(({ op, turn }) => op === "_plan" && turn === 0);
  expect(planners.map((each) => `${times(each)} ${times(each, "NOTED")}`)).toEqual(["1 1", "1 1"]);
  expect(server.requests.slice(3, 5).map((each) => `${each.op} ${times(each)}`)).toEqual(["critic 1", "_plan 1"]);
});

test("the attempts at an op get its message, and their picker also sees one for a single attempt", async () => {
  const { options, server } = await project(async ({ op }) => {
    if (server.requests.length === 1) {
      await tellRun("last", "EACH", { ...options, op: "a" });
      await tellRun("last", "SECOND", { ...options, op: "a.2" });
    }
    return op === "a.pick" ? call("submit_result", { attempt: 1, reason: "So." }) : op;
  });
  const result = await runPlan(planOf({ a: { attempts: 2, pick: "best" } }), { ...options, concurrency: 1 });
  expect(result).toMatchObject({ status: "ok", warnings: [] });
  const heard = server.requests.map(({ op, text }) => [op, ...(text.match(/EACH|SECOND/g) ?? [])].join());
  expect(heard).toEqual(["a.1", "a.1,EACH", "a.2,EACH,SECOND", "a.pick,EACH,SECOND"]);
});

test("an op that would be reused is done again for a message", async () => {
  const { options, requestsOf } = await project(async ({ op, text }) => {
    if (text.includes("Changed.") && !text.includes(WORDS)) await tellRun("last", WORDS, { ...options, op: "b" });
    return op;
  });
  const { run_id } = await runPlan(planOf({ a: {}, b: { depends_on: ["a"] } }), options);
  const plan = planOf({ a: { instruction: "Changed." }, b: { depends_on: ["a"] } });
  const { ops } = await runPlan(plan, { ...options, reuse: run_id });
  expect(ops[1]).toMatchObject({ reused: false, why_ran: "the user sent it a message" });
  expect(requestsOf("b").map((each) => times(each))).toEqual([0, 1]);
});

test("a dry run keeps one for its plan, and the run warns of one that reached nobody", async () => {
  const { options, requestsOf } = await project(() => "done");
  await runPlan(planOf({ a: {}, never: { when: "false" } }), { ...options, dryRun: true });
  for (const op of ["a", "never"]) await tellRun("last", WORDS, { ...options, op });
  const { warnings } = await resume("last", options);
  expect(warnings).toEqual([{ code: "message-not-received", message: 'Your message 2 never reached "never".' }]);
  expect(requestsOf("a").map((each) => times(each))).toEqual([1]);
});

test("what cannot be delivered is refused, with what to do instead, and leaves no trace", async () => {
  const [reached, release] = [barrier(), barrier()];
  const { options } = await project(async ({ op }) => {
    if (op !== "slow") return op;
    reached.open();
    await release.promise;
    return op;
  });
  const plan = planOf({ done: {}, slow: { depends_on: ["done"] } });
  plan.operations.push(
    { id: "test", run: "true", depends_on: ["slow"] },
    { id: "gate", ask: "Keep?", depends_on: ["slow"] },
  );
  const run = runPlan(plan, { ...options, user: { ask: async () => "approve" } });
  await reached.promise;
  const tell = (text: any, op?: string) => refusal(tellRun("last", text, { ...options, op }));
  expect(await tell("x", "done")).toMatch(/^ended: "done" has ended.* covey redo \S+ --op done/);
  expect(await tell("x", "slwo")).toMatch(/^no-such-op: .*Did you mean "slow"/);
  expect(await tell("x", "test")).toMatch(/^bad-input: "test" is a command.*: slow\.$/);
  expect(await tell("x", "gate")).toMatch(/^bad-input: "gate" is a gate.*covey answer/);
  expect(await tell("x", " ")).toMatch(/^bad-input: Give the op's id/);
  for (const empty of [" \n", undefined]) expect(await tell(empty)).toMatch(/^bad-input: The message is empty/);
  expect(await tell("é".repeat(8001))).toMatch(/^bad-input: .*16002 bytes, over the limit of 16000/);
  release.open();
  expect((await run).status).toBe("ok");
  expect(await tell("x")).toMatch(/^ended: .*covey flow.*covey redo/s);
  expect(await tell("x", "slow")).toMatch(/^ended: .*covey redo/);
  expect(await showRun("last", options)).not.toHaveProperty("messages");
});

test("an op whose end crosses a message is only halted, and hands nothing on", () => {
  const { state, accept, record } = stepper({ plan: planOf({ a: {} }) });
  accept();
  const ok = { type: "op.returned", op: "a", outcome: { kind: "ok", artifacts: [] }, commit: "c" } as const;
  record({ type: "op.started", op: "a", model: "m" });
  expect(unlessOvertaken(state, ok)).toBe(ok);
  record({ type: "message.sent", id: "1", text: "x", sentAt: 0 });
  expect(unlessOvertaken(state, ok)).toEqual({ type: "op.returned", op: "a", outcome: { kind: "halted" } });
  record({ type: "message.received", op: "a", ids: ["1"] });
  expect(unlessOvertaken(state, ok)).toBe(ok);
});
