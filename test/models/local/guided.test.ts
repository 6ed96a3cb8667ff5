import { expect, test } from "vitest";
import type { Decoder } from "../../../src/models/local/decoder.js";
import { functionsIn } from "../../../src/models/local/functions.js";
import { reply } from "../../../src/models/local/reply.js";
import { checkPlan } from "../../../src/plan/validate.js";
import { withFacts } from "./facts.js";
import { modelThat } from "./model-that.js";

const { signal } = new AbortController();
const user = (text: string) => ({ role: "user", content: [{ type: "text", text }] });
const tool = (name: string) => ({ name, description: "", inputSchema: { type: "object" } });
const ask = (model: Decoder, request: any, guided = true): Promise<any> =>
  reply(model, { system: "", maxOutput: 1000, signal, ...withFacts(request) }, guided);

const MEAN = [
  "function mean(xs) {",
  "  // Sum first.",
  "  let sum = 1;",
  "",
  "  for (const x of xs) sum += x;",
  "  log('all added');",
  "  return sum / xs.length;",
  "}",
].join("\n");

/** Reviews a file that has been read, with a model that rewrites `MEAN` by `edit`. */
async function review(
  edit: (code: string) => string,
  { text = `// Stats\n${MEAN}\n`, guided = true, ...rest }: any = {},
) {
  const call = { toolCallId: "1", toolName: "read_file" };
  const messages = [
    user("Review it."),
    { role: "assistant", content: [{ type: "tool-call", ...call, input: { path: "stats.js" } }] },
    { role: "tool", content: [{ type: "tool-result", ...call, output: { type: "text", value: text } }] },
  ];
  const model = modelThat((prompt) =>
    prompt.includes("corrected code") ? `${edit(MEAN).slice(MEAN.indexOf("\n"))}\n\`\`\`\nmore` : "Free text.",
  );
  const request = { role: "reviewer", messages, tools: [tool("write_artifact")], owed: { files: ["r.md"] }, ...rest };
  const { parts, tokens } = await ask(model, request, guided);
  expect(tokens.output).toBeLessThanOrEqual(rest.maxOutput ?? 1000);
  return parts[0].text ?? JSON.parse(parts[0].input).content;
}

const fix = (code: string) => code.replace("sum = 1", "sum = 0");

test("a review gives each line that the model changed or added, with its place", async () => {
  const edit = (code: string) => fix(code).replace("  return", "  if (!xs.length) return 0;\n  return");
  const report = await review(edit);
  expect(report.match(/^(## stats|[-+]).*/gm)).toEqual([
    "## stats.js:4: this may be wrong",
    "-  let sum = 1;",
    "+  let sum = 0;",
    "## stats.js:7: something may be missing after this line",
    "+  if (!xs.length) return 0;",
  ]);
  expect(report).toContain("Checked: stats.js:2-9.");
  expect(await review(edit, { text: `// Stats\n${MEAN}\n`.replaceAll("\n", "\r\n") })).toBe(report);
  expect(await review(edit, { owed: { files: [] } })).toBe(report.trim());
});

test.each([
  ["layout", (code: string) => code.replace("sum = 1;\n", "sum=1")],
  ["a comment", (code: string) => code.replace("Sum first.", "Add.").replace("x;", "x; // each")],
  ["a message", (code: string) => code.replace("'all added'", '"They were added"')],
  ["the design", (code: string) => code.replace("let sum = 1;", "let sum;\n  a();\n  b();")],
  ["nesting", (code: string) => code.replace(/( {2}log.*)/, "  a();\n  b();\n  if (c) {\n  $1\n  }")],
  ["what follows the function", (code: string) => `${code}\n\nmean([1]);`],
])("a change of %s is no finding", async (_, edit) => {
  expect(await review(edit)).toContain("It changed none.");
});

test("a function that does not fit the output limit is named as left out", async () => {
  const report = await review(fix, { text: `${MEAN}\n${MEAN}`, maxOutput: 400 });
  expect(report).toMatch(/Checked: stats.js:1-8\..*Left out.*: stats.js:9-16\./s);
});

test.each([{ role: "analyst" }, { guided: false }, { text: "No code here." }])(
  "with %o it writes freely",
  async (how) => {
    expect(await review(fix, how)).toBe("Free text.\n");
  },
);

test.each([
  [
    "class A(B):\n    def f(self):\n        if x:\n            y()\n\n    def g(\n        a,\n    ):\n        pass\nz()",
    "2+3 6+4",
  ],
  ['import (\n\t"os"\n)\n\nfunc f() error {\n\treturn nil\n}\n', "5+3"],
  ['{\n  "a (b)": {\n    "c": 1\n  }\n}', ""],
])("finds the functions of %j", (source, places) => {
  expect(
    functionsIn(source)
      .map(({ line, lines }) => `${line}+${lines.length}`)
      .join(" "),
  ).toBe(places);
});

test("it is not offered questions or swarms, and answers once it has read all that it was told of", async () => {
  const prompts: string[] = [];
  const model = modelThat((prompt) => {
    prompts.push(prompt);
    return prompt.includes("Now give your answer") ? "Six." : '<tool_call>[{"name"';
  });
  const call = { toolCallId: "1", toolName: "read_file" };
  const messages = [
    user("How long is a.js?"),
    { role: "assistant", content: [{ type: "tool-call", ...call, input: { path: "a.js" } }] },
    { role: "tool", content: [{ type: "tool-result", ...call, output: { type: "text", value: "let a;" } }] },
  ];
  const request = { messages, tools: ["search", "ask_user", "swarm_spawn"].map(tool), owed: { files: [] } };
  expect((await ask(model, request)).parts).toEqual([{ type: "text", text: "Six." }]);
  expect(prompts).toEqual(["\na.js:\nlet a;\nHow long is a.js?\nNow give your answer, in plain text.\n"]);
  const offered = { ...request, messages: [user("Hello.")] };
  expect((await ask(model, offered)).parts[0].toolName).toBe("search");
  expect(prompts.join()).not.toMatch(/ask_user|swarm_spawn/);
  expect((await ask(model, { ...request, tools: [tool("search")] }, false)).parts[0].toolName).toBe("search");
});

async function plan(size: string) {
  const roles = Object.entries({ critic: "Judges.", scout: "Maps. Read-only.", coder: "Codes." });
  const planning = { goal: "Map it", roles: roles.map(([name, description]) => ({ name, description })) };
  const model = modelThat((prompt) => {
    if (prompt.endsWith("asks for")) return size;
    return prompt.endsWith("file is") ? " `map.md`." : " scout\n\n";
  });
  const request = {
    planning,
    messages: [user("Plan.")],
    tools: [tool("submit_plan")],
    owed: { tool: "submit_plan", files: [] },
  };
  return JSON.parse((await ask(model, request)).parts[0].input);
}

test("a goal of one thing gets one agent, with the role and file that the model chose", async () => {
  const solo = await plan(" one thing");
  expect(solo).toMatchObject({
    agents: [{ role: "scout" }],
    operations: [{ instruction: expect.stringMatching(/^Map it\n/), outputs: ["map.md"] }],
  });
  expect(checkPlan(solo, { roles: ["scout"], maxAgents: 1 }).problems).toEqual([]);
});

test("any other goal is planned by the tool's schema", async () => {
  expect(await plan(" two things")).toEqual({});
});
