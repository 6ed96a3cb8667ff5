/** `write_artifact {done}` ends an op in one step, and skips nothing that the op owes. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { resume, runPlan } from "../../src/index.js";
import { tempDir } from "../support/files.js";
import { artifact, call, cleanEnv, planOf, project } from "../support/project.js";
import { anthropic } from "../support/vendors/anthropic.js";
import { deepseek, llamaServer, mistral } from "../support/vendors/chat.js";
import { google } from "../support/vendors/google.js";
import { openai } from "../support/vendors/openai.js";
import { startVendor } from "../support/vendors/vendor.js";

const done = (name: string, content = `All about ${name}.`) => call("write_artifact", { name, content, done: true });
const shell = (command: string) => call("shell", { command });
const together = (...replies: any[]) => ({ calls: replies.flatMap(({ calls }) => calls) });

/** Runs one op whose model gives `replies` in order. */
async function oneOp(op: object, replies: any[], more = {}) {
  const { options, server } = await project(({ turn }) => replies[turn] ?? replies.at(-1));
  const result = await runPlan(planOf({ a: op }), { ...options, ...more });
  return { result, op: result.ops[0], requests: server.requests };
}

test("one call writes a report, which is the reply and is handed on once", async () => {
  const { options, server, requestsOf } = await project(({ op }) => done(`${op}.md`));
  const result = await runPlan(planOf({ a: { outputs: ["a.md"] }, b: {}, c: { depends_on: ["a", "b"] } }), options);
  expect([result.status, server.requests.length]).toEqual(["ok", 3]);
  expect(requestsOf("a")[0].text).toContain("done: true");
  expect(requestsOf("c")[0].text.match(/All about \w/g)).toEqual(["All about a", "All about b"]);
  expect(artifact(result, "b/b.reply.md").trim()).toBe("All about b.md.");
  expect(result.result.match(/All about c/g)).toHaveLength(1);
});

test("text beside the call is the reply", async () => {
  const { result, requests } = await oneOp({}, [{ text: "See the file.", ...done("a.md") }]);
  expect([artifact(result, "a/a.reply.md").trim(), requests.length]).toEqual(["See the file.", 1]);
});

test.each([
  ["other outputs", { outputs: ["a.md", "b.md", "c.md"] }, [done("a.md"), done("b.md"), done("c.md")], "c.md"],
  ["a result", { returns: { n: "integer" } }, [done("a.md"), call("submit_result", { n: 1 })], "submit_result"],
  [
    "a verdict",
    { control: true },
    [done("a.md"), call("submit_verdict", { should_continue: false, reason: "Good." })],
    "submit_verdict",
  ],
  ["a look at a refusal", {}, [together(call("read_file", { path: "nowhere" }), done("a.md")), "Gone."], "Wrote"],
  [
    "a look at a failed command",
    {},
    [together(shell("exit 1"), done("a.md")), together(shell("true"), done("a.md"))],
    "Wrote",
  ],
  [
    "a look at a failed command, before its result",
    { returns: { n: "integer" } },
    [together(shell("exit 1"), call("submit_result", { n: 1 })), call("submit_result", { n: 2 })],
    "not taken",
  ],
  ["more than empty files", {}, [together(done("a.md", ""), done("b.md", " ")), "Here."], "empty"],
  ["anything to show", {}, [done("a.md", " "), "Here."], "empty"],
  ["a look at an answer", {}, [together(call("ask_user", { question: "Which?" }), done("a.md")), "Red."], "Wrote"],
])("an op that owes %s goes on", async (_, spec, replies, told) => {
  const { op, requests } = await oneOp(spec, replies, { access: "full", user: { ask: async () => "Red" } });
  expect([op.status, requests.length]).toEqual(["ok", replies.length]);
  expect(requests.at(-1).last).toContain(told);
});

test.each([
  ["missing-output", { outputs: ["a.md", "b.md"] }, 2],
  ["check-failed", { check: "false" }, 3],
])("saying done again does not get past %s", async (code, spec, calls) => {
  const { op, requests } = await oneOp(spec, [done("a.md")]);
  expect([op.code, requests.length]).toEqual([code, calls]);
});

test("a change to a protected file is not got past either", async () => {
  const edit = together(call("write_file", { path: "kept.txt", content: "new" }), done("a.md"));
  const { op } = await oneOp({}, [edit, done("a.md")], { access: "edit", protect: ["kept.txt"] });
  expect(op.code).toBe("protected");
});

test.each(["reply", "result"])("a kill just after the %s costs no further call", async (type) => {
  const { options, server } = await project(() => done("a.md"));
  const first = await runPlan(planOf({ a: { outputs: ["a.md"] } }), options);
  const cut = (file: string, keep: (lines: string[]) => number) => {
    const path = join(first.artifact_root, "..", file);
    const lines = readFileSync(path, "utf8").split(/(?<=\n)/);
    expect(keep(lines)).toBeGreaterThan(0);
    writeFileSync(path, lines.slice(0, keep(lines)).join(""));
  };
  cut("journal.jsonl", (lines) => lines.findIndex((line) => line.includes('"step.reserved"')) + 1);
  cut("transcripts/a.jsonl", (lines) => lines.findIndex((line) => line.includes(`"type":"${type}"`)) + 1);
  const result = await resume(first.run_id, options);
  expect([result.status, server.requests.length]).toEqual(["ok", 1]);
});

test.each([anthropic, openai, google, mistral, deepseek, llamaServer].map((vendor) => vendor(100_000)))(
  "the agent's next op has a conversation that $spec accepts",
  async (vendor) => {
    const server = await startVendor(vendor, ({ op }) => done(`${op}.md`));
    const plan = planOf({ a: {}, b: { agent_id: "a", depends_on: ["a"] } });
    const result = await runPlan(plan, { cwd: tempDir(), env: cleanEnv(server.env), model: server.spec });
    expect([result.status, server.accepted.length]).toEqual(["ok", 2]);
  },
);
