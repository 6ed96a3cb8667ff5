import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { meaningOf } from "../../src/agents/reply/meaning.js";
import { agent, resume, runPlan } from "../../src/index.js";
import { artifact, call, planOf, project } from "../support/project.js";

const schema = (properties: object): any => ({ type: "object", properties });
const TOOLS = [
  { name: "read_file", description: "", inputSchema: schema({ path: { type: "string" }, limit: { type: "integer" } }) },
  {
    name: "write_file",
    description: "",
    inputSchema: schema({ path: { type: "string" }, content: { type: "string" } }),
  },
];

async function read(text: string, tools = TOOLS) {
  const reply = { ok: true, parts: [{ type: "text", text }], finish: "done", tokens: undefined };
  const { parts, unrun } = await meaningOf(reply as any, tools);
  const textOf = (type: string) => parts.flatMap((part: any) => (part.type === type ? part.text : [])).join("|");
  const calls = parts.flatMap((part) => (part.type === "tool-call" ? [[part.toolName, JSON.parse(part.input)]] : []));
  return { text: textOf("text"), reasoning: textOf("reasoning"), calls, unrun };
}

const ARGS = '{"path": "12", "limit": 5}';
const JSON_CALL = `{"name": "read_file", "arguments": ${ARGS}}`;
const HERMES = `<tool_call>\n${JSON_CALL}\n</tool_call>`;
const INLINE = `<tool_call>${JSON_CALL}</tool_call>`;
const READ = ["read_file", { path: "12", limit: 5 }];
const fenced = (text: string, language = "") => `\`\`\`${language}\n${text}\n\`\`\``;

test.for([
  "<think>Hm.</think>Yes.",
  "\n<THINK>\r\nHm.\r\n</THINK>\r\n\r\nYes.",
  "<thinking>Hm.</thinking>\nYes.",
  "<reasoning>Hm.</reasoning>Yes.",
  "<seed:think>Hm.</seed:think>Yes.",
  "[THINK]Hm.[/THINK]Yes.",
  "◁think▷Hm.◁/think▷Yes.",
  "<|channel>thought\nHm.<channel|>Yes.",
  "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
  "Hm.\n</think>\n\nYes.",
  "Hm.</think>Yes.",
  "Hm. </think> Yes.",
  "<think> Hm. </think> Yes.",
  "Yes.\n<think>Hm.</think>",
  "Yes. <think>Hm.",
])("%j has reasoning and an answer", async (text) => {
  expect(await read(text)).toMatchObject({ reasoning: "Hm.", text: "Yes.", calls: [] });
});

test.for([
  [`<think>I could ${INLINE}</think>No.`, "No."],
  [`<think>${INLINE}</think>No.`, "No."],
  ["<thinking>\n<plan>Approve.</plan>\n</thinking>\nNo.", "No."],
  [`Draft:\n${HERMES}\nNo, wait.\n</think>\nNo.`, "No."],
  ["<think>It strips `</think>` tags.</think>It strips `<think>`.", "It strips `<think>`."],
  ["Draft:\n```js\nlet a\n</think>\nNo.", "No."],
  ["<think>A</think>One.\n<think>B</think>Two.", "One.\nTwo."],
  [`<think>Never ends. ${INLINE}`, ""],
  ["</think>", ""],
])("nothing in the reasoning of %j counts", async ([text, answer]) => {
  expect(await read(text)).toMatchObject({ text: answer, calls: [], unrun: undefined });
});

const FORMS = {
  Hermes: HERMES,
  "Hermes with no end": `<tool_call>${JSON_CALL}`,
  "arguments as a string": `<tool_call>${JSON.stringify({ name: "read_file", arguments: ARGS })}</tool_call>`,
  "a fence in a wrapper": `<tool_call>\n${fenced(JSON_CALL, "json")}\n</tool_call>`,
  "Qwen3-Coder":
    "<tool_call>\n<function=read_file>\n<parameter=path>\n12\n</parameter>\n<parameter=limit>\n5\n</parameter>\n</function>\n</tool_call>",
  "Llama's function": `<function=read_file>${ARGS}</function>`,
  "Llama's tag": `<|python_tag|>{"type": "function", "name": "read_file", "parameters": ${ARGS}}<|eom_id|>`,
  "bare JSON": JSON_CALL,
  "OpenAI's JSON": `{"tool_calls": [{"id": "a", "type": "function", "function": ${JSON_CALL}}]}`,
  "a Python list": '[read_file(path="12", limit=5)]',
  Python: "read_file('12', limit=5)",
  "Python after a lone end of reasoning": '</think>\n\n<code>\nread_file(path="12", limit=5)\n</code>',
  "older Mistral": `[TOOL_CALLS] [${JSON_CALL}]`,
  Mistral: `[TOOL_CALLS]read_file[ARGS]${ARGS}`,
  "DeepSeek V3": `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>read_file\n${fenced(ARGS, "json")}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  "DeepSeek V3.1": `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read_file<｜tool▁sep｜>${ARGS}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  "DeepSeek V3.2":
    '<｜DSML｜function_calls>\n<｜DSML｜invoke name="read_file">\n<｜DSML｜parameter name="path" string="true">12</｜DSML｜parameter>\n<｜DSML｜parameter name="limit" string="false">5</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜function_calls>',
  GLM: "<tool_call>read_file\n<arg_key>path</arg_key>\n<arg_value>12</arg_value><arg_key>limit</arg_key><arg_value>5</arg_value>\n</tool_call>",
  Kimi: `<|tool_calls_section_begin|><|tool_call_begin|>functions.read_file:0<|tool_call_argument_begin|>${ARGS}<|tool_call_end|><|tool_calls_section_end|>`,
  harmony: `<|start|>assistant<|channel|>commentary to=functions.read_file <|constrain|>json<|message|>${ARGS}<|call|>`,
  "Qwen2.5-Coder": `<tools>\n${JSON_CALL}\n</tools>`,
  "Phi-4": `functools[${JSON_CALL}]`,
  "a name in the wrapper": `<tool_call name="read_file">${ARGS}</tool_call>`,
  "OpenAI's older JSON": `{"function_call": ${JSON_CALL}}`,
  JavaScript: `functions.read_file(${ARGS})`,
  "a name and JSON": `read_file ${ARGS}`,
  "named elements": "<read_file>\n<path>12</path>\n<limit>5</limit>\n</read_file>",
};

test.for(Object.entries(FORMS))("%s is a call, alone or twice, and an answer when quoted", async ([name, text]) => {
  expect(await read(text)).toMatchObject({ text: "", calls: [READ], unrun: undefined });
  if (name.includes("reasoning")) return;
  expect((await read(`${text}\n${text}`)).calls).toEqual([READ, READ]);
  const quoted = `Models write:\n\`${fenced(text)}\`\nThat is all.`;
  expect(await read(quoted)).toMatchObject({ text: quoted, calls: [], unrun: undefined });
});

test.for([
  [`I'll read it.\n${HERMES}`, "I'll read it."],
  [`Reading it: ${INLINE}`, "Reading it:"],
  [`${HERMES}\nOne moment.`, "One moment."],
  [`${INLINE}.`, "."],
  [fenced(JSON_CALL, "json"), ""],
  [fenced(HERMES, "xml"), ""],
  [fenced('print(default_api.read_file(path="12", limit=5))', "tool_code"), ""],
])("%j makes its call", async ([text, prose]) => {
  expect(await read(text)).toMatchObject({ text: prose, calls: [READ] });
});

test("markup in a call's arguments is written as it is", async () => {
  const content = `# Notes\n<think>\nHm.\n</think>\n${fenced(INLINE)}\n\`\`\`\nlast line\n`;
  for (const text of [
    `<tool_call>${JSON.stringify({ name: "write_file", arguments: { content } })}</tool_call>`,
    `<function=write_file>\n<parameter=content>\n${content}\n</parameter>\n</function>`,
    `write_file(content='''${content}''')`,
  ]) {
    expect((await read(text)).calls).toEqual([["write_file", { content }]]);
  }
});

test.for([
  "Qwen wraps reasoning in `<think>` and `</think>`.",
  "Qwen wraps reasoning in <think>...</think> tags.",
  "The parser looks for </think> and drops what is before it.",
  'It ends at "</think>".',
  "<think> tags hold reasoning.",
  "<think> opens it.\n</think> closes it.",
  "The end (</think>) is stripped.",
  "Each reply opens with <think>\nand goes on from there.",
  `Like so:\n${fenced("<think>\nHm.\n</think>")}`,
  "The score is 3.\n<reasoning>It is short.</reasoning>",
  '{"note": "Ends.</think>Here"}',
  `Hermes writes \`${INLINE}\`.`,
  `Hermes writes ${INLINE} to read a file.`,
  `For example:\n${HERMES}\nThe server parses that.`,
  `${INLINE} is how Hermes reads a file.`,
  "<tools>\n<tool>read_file</tool>\n</tools>",
  '{"search": {"hits": 3}}',
  `It wrote:\n> ${INLINE}`,
  `It wrote:\n\n    ${INLINE}`,
  `A call is:\n${fenced(HERMES)}`,
  "The <tool_call> tag opens a call, and [TOOL_CALLS] does for Mistral.",
  '{"name": "get_weather", "arguments": {"city": "Oslo"}}',
  '{"name": "read_file", "description": "Reads.", "parameters": {"type": "object"}}',
  fenced("read_file(path)", "python"),
  'read_file(path="a") returns the text of a.',
])("%j is an answer", async (text) => {
  expect(await read(text)).toEqual({ text, reasoning: "", calls: [], unrun: undefined });
});

test.for([
  ['<tool_call>{"name": "write_file", "arguments": {"path": "a", "content": "ha', /incomplete/],
  ['<tool_call>{"name": "write_file", "arguments": {"path": "a"}</tool_call>', /incomplete/],
  [`${HERMES}\n<tool_call>\n{"name": "read_`, /incomplete/],
  ["<function=write_file>\n<parameter=path>\na\n</parameter>", /incomplete/],
  ['{"name": "write_file", "arguments": {"path": "a", "content": "ha', /incomplete/],
  ['[write_file(path="a", content="ha', /incomplete/],
  ["Reading.\n<tool_call>", /incomplete/],
  ["<tool_call>\n</tool_call>", /incomplete/],
  ["<tool_call>read the file a.txt</tool_call>", /incomplete/],
  ['<|tool_call>call:read_file{path:<|"|>a<|"|>}<tool_call|>', /incomplete/],
  [`${HERMES}<tool_call>{"name": "read_fil", "arguments": {}}</tool_call>`, /no tool "read_fil".*"read_file"/],
  ['{"name": "shell", "arguments": {"command": "ls"}}', /no tool "shell"/],
  [`A call looks like this:\n${HERMES}`, /call alone/],
  [`${HERMES}\n<tool_response>Made up</tool_response>\n${HERMES}`, /call alone/],
  [`Let me read it:\n${fenced(JSON_CALL, "json")}`, /call alone/],
  [`Reading it.\n${JSON_CALL}`, /call alone/],
  [`Let me check the date format:\n${HERMES}\nOne moment.`, /call alone/],
  [`Let me read the example file.\n${JSON_CALL}`, /call alone/],
  [`${INLINE} and then I will answer.`, /call alone/],
  ['{"name": "read_file", "path": "a"}', /cannot be read/],
  ['{"read_file": {"path": "a"}}', /cannot be read/],
  ['<read_file path="a"/>', /cannot be read/],
  [`Action: read_file\nAction Input: ${ARGS}`, /cannot be read/],
] as const)("%j is sent back", async ([text, why]) => {
  expect(await read(text)).toMatchObject({ calls: [], unrun: expect.stringMatching(why) });
});

test("much markup that never closes is read to its end, and runs nothing", async () => {
  for (const piece of [
    "<tool_call>{",
    "<function=a><parameter=b>",
    "\n[",
    "\nf('",
    "`</think>` ",
    "\n",
    "<tool_call>",
  ]) {
    expect((await read(`.\n${piece.repeat(2e5 / piece.length)}.`)).calls).toEqual([]);
  }
});

const hermes = (name: string, args: object) => `<tool_call>${JSON.stringify({ name, arguments: args })}</tool_call>`;

test("a written call runs once across a resume, and goes back to the server as a real one", async () => {
  const calls = hermes("shell", { command: "echo ran >> log" }) + hermes("ask_user", { question: "More?" });
  const { options, server, cwd } = await project(({ turn }) => (turn === 0 ? `<think>Hm.</think>${calls}` : "Done."));
  await runPlan(planOf({ a: {} }), { ...options, access: "full", inPlace: true });
  expect(await resume("last", { ...options, answers: { "a-q1": "No" } })).toMatchObject({
    status: "ok",
    result: "Done.",
  });
  expect(readFileSync(join(cwd, "log"), "utf8")).toBe("ran\n");
  const [assistant, ...results] = server.requests[1].body.messages.slice(2);
  const ids = assistant.tool_calls.map(({ id }: any) => id);
  expect(results.map(({ tool_call_id }: any) => tool_call_id)).toEqual(ids);
  expect(ids.join()).toMatch(/^\w{9},\w{9}$/);
  expect(JSON.stringify(assistant)).not.toMatch(/<tool_call>|Hm\./);
});

test("a call that is sent back, then fenced and claimed to have run, is no answer, though an example is", async () => {
  const list = hermes("list_files", {});
  const claim = `Here it is:\n${fenced(list)}\nI ran it, and there are no files.`;
  const example = `For example:\n${fenced(list)}`;
  const first = `${list} and then I will answer.`;
  const replies = { claims: [first, claim, list, "One file."], shows: [first, example] };
  const { options, requestsOf } = await project(({ op, turn }) => replies[op][turn], { "a.txt": "" });
  const result = await runPlan(planOf({ claims: {}, shows: {} }), options);
  expect(
    requestsOf("claims")
      .map(({ last }) => /nothing ran|a\.txt/.exec(last)?.[0])
      .slice(1),
  ).toEqual(["nothing ran", "nothing ran", "a.txt"]);
  expect(artifact(result, "claims/claims.reply.md")).toContain("One file.");
  expect(artifact(result, "shows/shows.reply.md")).toContain(example);
});

test("a written call is replayed by a run that reuses it", async () => {
  const write = hermes("write_artifact", { name: "x.md", content: "text" });
  const { options, server } = await project(({ turn }) => ["<tool_call>{", write, "Done."][turn]);
  const plan = planOf({ a: { outputs: ["x.md"] } });
  const { run_id } = await runPlan(plan, options);
  const again = await runPlan(plan, { ...options, reuse: run_id });
  expect([again.status, artifact(again, "a/x.md"), server.requests.length]).toEqual(["ok", "text", 3]);
});

test.for([
  ["cannot be read", '<tool_call>{"name": "write_artifact", "arguments": {"name": "x.md", "content": "ha'],
  ["is always the same", hermes("list_files", {})],
])("a model whose written call %s fails, and its server is blamed", async ([, text]) => {
  const result = await agent("Look.", (await project(() => text)).options);
  expect(result).toMatchObject({ status: "failed", result: "" });
  expect(result.ops[0].error).toContain("its server is not parsing tool calls");
  expect(existsSync(join(result.artifact_root, "main/x.md"))).toBe(false);
});

test("a synthesis with no tools that writes a call does not deliver it", async () => {
  const { options, requestsOf } = await project(({ tools }) => (tools.length > 0 ? "Found." : HERMES));
  const result = await runPlan(planOf({ a: {}, b: {} }, { synthesis: true }), { ...options, maxSteps: 3 });
  expect(requestsOf("_synthesis").map(({ tools }) => tools)).toEqual([[]]);
  expect(result.result).not.toContain("tool_call");
  expect(result.status).not.toBe("ok");
});

test("a critic's draft in its reasoning is no verdict, and reasoning reaches no later brief", async () => {
  const verdict = { should_continue: false, reason: "fine" };
  const { options, requestsOf } = await project(({ op, turn }) => {
    if (op === "work") return "<think>SECRET</think>Done.";
    if (turn === 0) return `<think>\n${JSON.stringify(verdict)}\n</think>\nI cannot approve.`;
    return call("submit_verdict", { ...verdict, approved: false });
  });
  const result = await runPlan(planOf({ work: {}, judge: { depends_on: ["work"], control: true } }), options);
  expect(result.status).toBe("rejected");
  expect(requestsOf("judge")[0].text).toContain("Done.");
  expect(requestsOf("judge")[0].text + result.result).not.toContain("SECRET");
});
