import { expect, test } from "vitest";
import { repair } from "../../../src/models/local/repair.js";
import { reply } from "../../../src/models/local/reply.js";
import { ReplyWriter } from "../../../src/models/local/reply-writer.js";
import { modelThat } from "./model-that.js";

const ADD = "function add(a, b) {\n  return a - b;\n}";
const SOURCE = `function one() {\n  return 1;\n}\n\n${ADD}\n`;
const FIXED = ADD.replace("-", "+");
const FAILURE = "test/sum.js: add(1, 1) is 0, in src/sum.js";

const check = { tool: "run_check", input: {}, text: `$ npm test\n${FAILURE}`, commandFailed: true };
const read = { tool: "read_file", input: { path: "src/sum.js" }, text: SOURCE };
const edit = { tool: "edit_file", input: { path: "src/sum.js" }, text: "Edited." };

/** A request after `calls`, and a model that blames src/sum.js and writes `code` for it. */
function after(calls: object[], how: any = {}) {
  const { code = `${FIXED}\n\`\`\`\n`, task = "Fix the sum.", owed = { files: [] }, maxOutput = 1000 } = how;
  const { tools = ["read_file", "edit_file", "run_check"] } = how;
  const prompts: string[] = [];
  const model = modelThat((prompt) => {
    prompts.push(prompt);
    if (prompt.endsWith("The bug is in `")) return "src/sum.js`.";
    const [, written] = prompt.split("corrected code:\n\n```js\n");
    return written === undefined ? "By itself." : code.slice(written.length);
  });
  if (how.context) Object.assign(model, { context: how.context });
  const request: any = {
    system: "",
    maxOutput,
    signal: new AbortController().signal,
    messages: [{ role: "user", content: [{ type: "text", text: "Go." }] }],
    tools: tools.map((name) => ({ name, description: "", inputSchema: { type: "object" } })),
    facts: () => ({ task, owed, shown: [], calls }),
  };
  return { model, request, prompts };
}

async function next(calls: object[], how: any = {}) {
  const { model, request, prompts } = after(calls, how);
  const { parts }: any = await reply(model, request, how.guided ?? true);
  return { step: parts[0].text ?? [parts[0].toolName, JSON.parse(parts[0].input)], prompts };
}

test("a repair runs the check, reads the file that the model blames, and edits the function that it rewrites", async () => {
  expect(await next([])).toEqual({ step: ["run_check", {}], prompts: [] });
  expect((await next([check])).step).toEqual(["read_file", { path: "src/sum.js" }]);
  const edited = ["edit_file", { path: "src/sum.js", old_text: ADD, new_text: FIXED }];
  expect((await next([check, read])).step).toEqual(edited);
  expect((await next([check, { ...read, text: SOURCE.replaceAll("\n", "\r\n") }])).step).toEqual(edited);
  expect((await next([check, read], { code: `${FIXED}\n\nadd(1, 1);\n` })).step).toEqual(edited);
  expect((await next([check, read, edit])).step).toMatch(/^Rewrote a function in src\/sum.js/);
});

test("an edit quotes only the lines around its change, unless the file has those twice", async () => {
  const long = "function add(a, b) {\n  x();\n  y();\n  a -= b;\n  z();\n  return a;\n}";
  const how = { code: `${long.replace("-", "+")}\n\`\`\`` };
  const quoted = async (text: string) => (await next([check, { ...read, text }], how)).step[1];
  expect(await quoted(long)).toMatchObject({
    old_text: "  y();\n  a -= b;\n  z();",
    new_text: "  y();\n  a += b;\n  z();",
  });
  expect((await quoted(`${long}\n${long.replace("add", "sub")}`)).old_text).toBe(long);
});

test("of two functions that begin alike, the edit is to the one that the model rewrote", async () => {
  const second = "function add(a, b) {\n  x();\n  return a - b;\n}";
  const text = `function add(a, b) {\n  return 1;\n}\n${second}\n`;
  const { step } = await next([check, { ...read, text }], { code: `${second.replace("-", "+")}\n\`\`\`` });
  expect(step[1]).toMatchObject({ old_text: "  x();\n  return a - b;\n}", new_text: "  x();\n  return a + b;\n}" });
});

test("a fence inside a function does not end its rewrite", async () => {
  const text = 'function add(a, b) {\n  a += "```";\n  return a - b;\n}';
  const { step } = await next([check, { ...read, text }], { code: `${text.replace("-", "+")}\n\`\`\`` });
  expect(step[1].new_text).toBe('  a += "```";\n  return a + b;\n}');
});

test.each([
  ["the same", `${ADD.replace("a - b", "a-b")}\n\`\`\``],
  ["half", "function add(a, b) {\n  return a + b;\n"],
  ["left open", "function add(a, b) {\n  return a + b;\n```"],
  ["joined to its fence", `${FIXED}\`\`\`\nDone.`],
  ["a redesign", `function add(a, b) {\n${"  a++;\n".repeat(40)}}\n\`\`\``],
  ["endless", `function add(a, b) {\n${"  a++;\n".repeat(500)}`],
])("a rewrite that is %s changes nothing, and says so", async (_, code) => {
  expect((await next([check, read], { code })).step).toBe("Found no fix in src/sum.js, and changed nothing.");
});

test.each(["Fix the sum.", `Fix: ${FAILURE}`])("the model reads its task %j, and the failure once", async (task) => {
  const [prompt] = (await next([check, read], { task })).prompts;
  expect(prompt!.split(FAILURE)).toHaveLength(2);
  expect(prompt).toContain(task);
});

test.each([
  ["the check passes", [{ ...check, commandFailed: undefined }], {}],
  ["there is no check", [], { tools: ["read_file", "edit_file"] }],
  ["only a test and a package are named", [{ ...check, text: "$ t\nat a.test.js, node_modules/t/index.js" }], {}],
  ["the failure fills the context", [check], { context: 100 }],
  ["a result is still owed", [check, read, edit], { owed: { files: [], tool: "submit_result" } }],
  ["the file has no function", [check, { ...read, text: "a = 1\n" }], {}],
  ["the only function may go on in the next page", [check, { ...read, text: ADD, hasMore: true }], {}],
  ["the edit was refused", [check, read, { ...edit, failed: true }], {}],
])("the model goes on by itself if %s", async (_, calls, how) => {
  const { model, request } = after(calls, how);
  const writer = new ReplyWriter(model, request.maxOutput, request.signal);
  expect(await repair(writer, request, request.facts())).toBeUndefined();
});

test.each([{ maxOutput: 50 }, { context: 300 }])("with %o no function fits, and it says so", async (how) => {
  const { model, request } = after([check, read], how);
  const step = await repair(new ReplyWriter(model, request.maxOutput, request.signal), request, request.facts());
  expect(step).toEqual({ text: expect.stringContaining("too long to rewrite") });
});

test("only the default model is led", async () => {
  expect((await next([], { guided: false })).step).toBe("By itself.");
});
