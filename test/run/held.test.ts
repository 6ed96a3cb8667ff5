/** A brief points to what the agent's conversation holds, and gives it again once that is gone. */
import { expect, test } from "vitest";
import { repeatsIn } from "../../bench/repeats.js";
import { type Held, inputReader, renderInputs } from "../../src/agents/inputs.js";
import { flow, runPlan } from "../../src/index.js";
import { tempDir } from "../support/files.js";
import { call, planOf, project } from "../support/project.js";

const prose = (subject: string, lines = 6) =>
  Array.from({ length: lines }, (_, n) => `Point ${n} of ${subject} states one more plain fact.`).join("\n");
const times = (text: string, part: string) => text.split(part).length - 1;

test("a flow with a second round sends nothing twice, and loses nothing", async () => {
  const op = (id: string, agent_id: string, more = {}) => ({ id, agent_id, instruction: prose(`task ${id}`), ...more });
  const plan = {
    agents: ["generalist", "critic"].map((role) => ({ id: role, role })),
    operations: [op("draft", "generalist"), op("judge", "critic", { depends_on: ["draft"], control: true })],
    synthesis: true,
  };
  const mend = op("mend", "generalist", { depends_on: ["draft", "judge"] });
  const replies = {
    _plan: [call("read_file", { path: "a.md" }), call("add_context", { paths: ["a.md"] }), call("submit_plan", plan)],
    draft: [call("write_artifact", { name: "draft.md", content: prose("the draft"), done: true })],
    judge: [call("submit_verdict", { should_continue: true, reason: prose("the objection") })],
    "_plan-2": [call("submit_plan", { agents: [], operations: [mend] })],
    mend: [prose("the mending")],
    "judge-2": [call("submit_verdict", { should_continue: false, reason: "Good now." })],
    _synthesis: ["Joined."],
  };
  const { options, server, requestsOf } = await project(({ op }) => replies[op].shift(), { "a.md": prose("the file") });
  expect((await flow(prose("the goal"), options)).status).toBe("ok");
  expect(repeatsIn(server.requests.map(({ op, body }) => ({ op, request: JSON.stringify(body) })))).toEqual([]);
  const replan = requestsOf("_plan-2")[0].text;
  for (const part of ["the goal", "the draft", "the objection"]) expect(times(replan, prose(part))).toBe(1);
  expect(times(requestsOf("_synthesis")[0].text, "Good now.")).toBe(1);
});

test("the benchmark finds a passage that is sent anew", () => {
  const said = (role: string) => ({ role, content: prose("the roster") });
  const messages = [said("user"), { role: "assistant", content: "Yes." }, said("user")];
  expect(repeatsIn([{ op: "b", request: JSON.stringify({ messages }) }])).toHaveLength(1);
});

test("only the last task is pointed to, and an agent that starts afresh is told all", async () => {
  const { options, server } = await project(() => "Done.");
  const tasks = ["one", "one", "two", "one", "one"].map((name) => prose(`task ${name}`));
  const ops = tasks.map((instruction, n) => [
    `op${n}`,
    { agent_id: "a", instruction, depends_on: n ? [`op${n - 1}`] : [], fresh: n === 4 },
  ]);
  await runPlan(planOf(Object.fromEntries(ops)), options);
  expect(server.requests.map(({ last }, n) => last.includes(tasks[n]))).toEqual([true, false, true, true, true]);
});

test("after a summary, the brief holds what it pointed to", async () => {
  const [goal, instruction] = [prose("the goal"), prose("the task")];
  let refusals = 1;
  const { options, requestsOf } = await project(({ op, tools }) => {
    if (tools.length === 0) return "A summary.";
    if (op === "a") return prose("the long reply", 100);
    return refusals-- > 0 ? { status: 400, error: { code: "context_length_exceeded", message: "Too long." } } : "Done.";
  });
  const plan = planOf({ a: { instruction }, b: { agent_id: "a", instruction, depends_on: ["a"] } }, { goal });
  await runPlan(plan, options);
  const [before, after] = [requestsOf("b")[0].last, requestsOf("b").at(-1).last];
  expect([before, after].map((text) => text.includes(goal) && text.includes(instruction))).toEqual([false, true]);
});

test("a later diff shows only the files whose changes are new, and a copy of an input is named", () => {
  const patch = (name: string, subject = name) => `diff --git a/${name} b/${name}\n${prose(subject)}\n`;
  const root = tempDir({
    "1.diff": patch("a") + patch("b"),
    "2.diff": patch("a") + patch("b", "its mending"),
    "x.md": prose("x"),
    "y.md": prose("x"),
  });
  const shown: string[] = [];
  const render = (paths: string[], held?: Held) =>
    renderInputs(inputReader(root, held, [])(paths), { root, base: "..", room: 1e6, shown, folder: "me" });
  expect(render(["1.diff", "x.md", "y.md"])).toContain('"../y.md">[The same as ../x.md.]');
  const second = render(["2.diff"], {
    shown: new Set(shown),
    passages: [],
    said: new Set(),
    results: new Set(),
    replies: new Set(),
  });
  expect(second).toContain(`diff --git a/a b/a\n[As in ../1.diff.]\n${patch("b", "its mending")}`);
});

test("a file that has changed back is not called unchanged", async () => {
  const states = ["Failing", "Passing", "Failing", "Failing"];
  const { options, requestsOf } = await project(({ op }) =>
    op[0] === "w" ? call("write_artifact", { name: "s.md", content: states[op[1]], done: true }) : "Seen.",
  );
  const ops = states.flatMap((_, n) => [
    [`w${n}`, { agent_id: "w", outputs: ["s.md"], depends_on: n ? [`r${n - 1}`] : [] }],
    [`r${n}`, { agent_id: "r", depends_on: [`w${n}`] }],
  ]);
  await runPlan(planOf(Object.fromEntries(ops)), options);
  const told = states.map((_, n) => /s\.md">\W*(\w+)/.exec(requestsOf(`r${n}`)[0].last)[1]);
  expect(told).toEqual(["Failing", "Passing", "Failing", "Unchanged"]);
});

test("a task that the agent once read in a file outlasts the dropping of old results", async () => {
  const instruction = prose("the task");
  const tooLong = { status: 400, error: { code: "context_length_exceeded", message: "Too long." } };
  const replies = [call("read_file", { path: "task.md" }), "Read.", tooLong, "Done."];
  const { options, requestsOf } = await project(() => replies.shift(), { "task.md": instruction });
  await runPlan(planOf({ a: {}, b: { agent_id: "a", instruction, depends_on: ["a"] } }), options);
  expect(times(requestsOf("b")[1].text, instruction)).toBe(1);
});
