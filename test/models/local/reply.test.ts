import fc from "fast-check";
import { expect, test } from "vitest";
import * as z from "zod";
import type { Decoder } from "../../../src/models/local/decoder.js";
import { reply } from "../../../src/models/local/reply.js";
import { FlowPlan } from "../../../src/plan/schema.js";
import { shownPlan } from "../../../src/tools/submit-plan.js";
import { withFacts } from "./facts.js";

const ALPHABET = [...'abzAZ019_-./ ,:"\\nt{}[]<é😀\n'];

/** A text that matches a one-rule GBNF grammar, chosen by `roll`. */
function derive(grammar: string, roll: (sides: number) => number): string {
  const tokens = grammar.replace("root ::= ", "").match(/"(\\.|[^"])*"|\[(\\.|[^\]])*\]|\{[\d,]+\}|\S/g)!;
  const oneOf = <T>(items: T[]) => items[roll(items.length)]!;
  const atom = (token: string): (() => string) => {
    if (token === "(") return choice();
    if (token[0] === '"') return () => JSON.parse(token);
    return () => oneOf(ALPHABET.filter((char) => new RegExp(token, "u").test(char)));
  };
  const choice = () => {
    const branches: (() => string)[][] = [[]];
    for (let token = tokens.shift(); token && token !== ")"; token = tokens.shift()) {
      if (token === "|") {
        branches.push([]);
        continue;
      }
      const item = atom(token);
      const count = /^[*+?{]/.test(tokens[0] ?? "") ? tokens.shift()! : "{1,1}";
      const [least, most] = ({ "*": "0,", "+": "1,", "?": "0,1" }[count] ?? count.slice(1, -1)).split(",");
      const times = () => Number(least) + roll(most ? Number(most) - Number(least) + 1 : 30);
      branches.at(-1)!.push(() => Array.from({ length: times() }, item).join(""));
    }
    return () => oneOf(branches).reduce((text, item) => text + item(), "");
  };
  return choice()();
}

/** A model with one token a character, which writes anything that its grammar allows. */
function randomModel(seed: number, context = 100_000): Decoder {
  const rolls = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 997 });
  let next = 0;
  const tokenize = (text: string) => [...text].map((char) => char.codePointAt(0)!);
  return {
    context,
    tokenize,
    prompt: (turns) => tokenize(turns.map(({ content }) => content).join("")),
    cached: () => 0,
    async *generate(_, { grammar }) {
      yield* derive(grammar, (sides) => rolls[next++ % rolls.length]! % sides);
    },
    close: async () => {},
  };
}

const tool = (name: string, schema: z.ZodType) => ({
  name,
  description: "",
  inputSchema: z.toJSONSchema(schema, { io: "input" }),
});
const READ = tool("read_file", z.object({ path: z.string() }));
const WRITE = tool("write_artifact", z.object({ name: z.string(), content: z.string() }));
const VERDICT = tool("submit_verdict", z.object({ should_continue: z.boolean(), reason: z.string() }));
const USER = { role: "user", content: [{ type: "text", text: "Go through src/ and notes.txt." }] };
const SEEDS = Array.from({ length: 40 }, (_, seed) => seed);

function ask(model: Decoder, request: any): Promise<any> {
  const signal = new AbortController().signal;
  return reply(model, withFacts({ system: "", messages: [USER], tools: [], maxOutput: 5000, signal, ...request }));
}

async function partsOf(request: any) {
  return (await Promise.all(SEEDS.map((seed) => ask(randomModel(seed), request)))).map(({ parts }) => parts[0]);
}

async function moves(request: any) {
  return [...new Set((await partsOf(request)).map((part) => part.toolName ?? part.type))].sort();
}

async function inputsOf(name: string, schema: z.ZodType, more = {}): Promise<any[]> {
  const parts = await partsOf({ tools: [tool(name, schema)], owed: { tool: name, files: [] }, ...more });
  return parts.map(({ input }) => schema.parse(JSON.parse(input)));
}

function exchange(path: string, value: string, toolName = "read_file", facts = {}) {
  const call = { toolCallId: "1", toolName };
  return [
    { role: "assistant", content: [{ type: "tool-call", ...call, input: { path } }] },
    { role: "tool", content: [{ type: "tool-result", ...call, facts, output: { type: "text", value } }] },
  ];
}

test("whatever the model writes fits the schema, and optional fields stay optional", async () => {
  const schema = z.strictObject({
    first: z.boolean().optional(),
    title: z.string().min(2).max(9),
    id: z.string().regex(/^[a-z]{1,4}\.[a-z]+$/),
    kind: z.enum(["a", "ab", 'q"\\']),
    stars: z.int().min(1).max(5),
    price: z.number().positive(),
    parts: z
      .array(z.strictObject({ text: z.string(), tag: z.literal("x").nullish() }))
      .min(1)
      .max(2),
    last: z.array(z.string()).nullish(),
  });
  const inputs = await inputsOf("rate", schema);
  expect(new Set(inputs.map((input) => `${"first" in input} ${"last" in input}`)).size).toBe(4);
  expect(new Set(inputs.map((input) => input.kind)).size).toBe(3);
});

test("a plan's ids are unique, and its ops name only its agents and earlier ops", async () => {
  const plans = await inputsOf("submit_plan", shownPlan("full", { offered: ["analyst", "reviewer"], models: [] }));
  for (const { agents, operations } of plans.map((plan) => FlowPlan.parse(plan))) {
    const [agentIds, opIds] = [agents, operations].map((list) => list.map(({ id }: any) => id));
    for (const ids of [agentIds, opIds]) expect(ids).toEqual([...new Set(ids)]);
    for (const [index, op] of operations.entries()) {
      expect(agentIds).toContain(op.agent_id);
      expect(op.instruction).toMatch(/\S/);
      for (const id of op.depends_on ?? []) expect(opIds.slice(0, index)).toContain(id);
    }
  }
  expect(plans.filter(({ operations, synthesis }) => synthesis && operations.length === 1)).toEqual([]);
  expect(plans.some(({ operations }) => operations.at(-1).depends_on?.length)).toBe(true);
});

test("a later plan takes no id that the run already has", async () => {
  const schema = shownPlan("read", { offered: ["analyst"], models: [] });
  const firstIds = async (more = {}) =>
    (await inputsOf("submit_plan", schema, more)).map((plan) => plan.operations[0].id);
  const takenIds = await firstIds();
  expect((await firstIds({ takenIds })).filter((id) => takenIds.includes(id))).toEqual([]);
});

test("there is no final answer while something is owed, and files come before the tool that ends the op", async () => {
  const tools = [READ, WRITE, VERDICT];
  expect(await moves({ tools: [VERDICT] })).toEqual(["submit_verdict", "text"]);
  expect(await moves({ tools, owed: { tool: VERDICT.name, files: [] } })).not.toContain("text");
  const messages = [USER, ...exchange("notes.txt", "text")];
  expect(await moves({ tools, messages, owed: { tool: VERDICT.name, files: ["a.md"] } })).toEqual(["write_artifact"]);
});

test("it reads only files that it was told of, and each once until something changes", async () => {
  const pathsAfter = async (...steps: any[]) => {
    const parts = await partsOf({ tools: [READ], messages: [USER, ...steps.flat()] });
    return [...new Set(parts.flatMap(({ input }) => (input ? JSON.parse(input).path : [])))].sort();
  };
  const read = exchange("notes.txt", "cart.length");
  expect(await pathsAfter()).toEqual(["notes.txt"]);
  expect(await pathsAfter(read)).toEqual([]);
  expect(await pathsAfter(read, exchange(".", "Makefile\nsrc/a.js", "list_files"))).toEqual(["Makefile", "src/a.js"]);
  expect(await pathsAfter(read, exchange("notes.txt", "Edited", "edit_file"))).toEqual(["notes.txt"]);
});

test("it looks at the project before it writes a report, and stops once that is written", async () => {
  const tools = [READ, tool("list_files", z.object({})), WRITE];
  const messages: any[] = [{ role: "user", content: [{ type: "text", text: "Review src/." }] }];
  const movesAfter = (step: any[], files = ["a.md"]) => {
    messages.push(...step);
    return moves({ tools, messages, owed: { files } });
  };
  expect(await movesAfter([])).toEqual(["list_files"]);
  expect(await movesAfter(exchange(".", "a.js\nb.js\nc.js", "list_files"))).toEqual(["read_file"]);
  expect(await movesAfter(exchange("a.js", "code"))).toEqual(["read_file"]);
  expect(await movesAfter(exchange("b.js", "code"))).toEqual(["list_files", "read_file", "write_artifact"]);
  expect(await movesAfter(exchange("a.md", "Wrote it.", "write_artifact"), [])).toEqual(["text"]);
});

test("it reads the files that its task names before it answers, and writes no file that is not owed", async () => {
  expect(await moves({ tools: [READ, WRITE] })).toEqual(["read_file"]);
  expect(await moves({ tools: [READ, WRITE], messages: [USER, ...exchange("notes.txt", "text")] })).toEqual(["text"]);
});

test("a file that the brief shows whole is not read again", async () => {
  const messages = [{ role: "user", content: [{ type: "text", text: "Join ../a/b.md." }] }];
  expect(await moves({ tools: [READ], messages, shown: ["../a/b.md"] })).toEqual(["text"]);
  expect(await moves({ tools: [READ], messages })).toEqual(["read_file"]);
});

test("it may read on only where a page follows, whatever the file says", async () => {
  const after = (hasMore: boolean) =>
    moves({ tools: [READ], messages: [USER, ...exchange("notes.txt", "error: offset: 2", "read_file", { hasMore })] });
  expect(await after(true)).toEqual(["read_file"]);
  expect(await after(false)).toEqual(["text"]);
});

test("it cannot give up, and its prompt does not say that it can", async () => {
  const tools = [READ, tool("give_up", z.object({ reason: z.string() }))];
  expect(await moves({ tools, messages: [USER, ...exchange("notes.txt", "Notes.")] })).toEqual(["text"]);
  const [offered, not] = await Promise.all([tools, [READ]].map((tools) => ask(randomModel(1), { tools })));
  expect(offered.tokens.input).toBe(not.tokens.input);
});

test("an artifact takes a name that is owed", async () => {
  for (const { input } of await partsOf({ tools: [WRITE], owed: { files: ["a.md"] } })) {
    expect(JSON.parse(input)).toEqual({ name: "a.md", content: expect.stringMatching(/\S/) });
  }
});

test.each([
  ["repeats a call", [...exchange("a", "text"), ...exchange("a", "text")]],
  [
    "is refused three times",
    ["a", "b", "c"].flatMap((path) => exchange(path, "No such file.", "read_file", { failed: true })),
  ],
])("a model that %s may only end its op", async (_, steps) => {
  const request = { tools: [READ, VERDICT], messages: [USER, ...steps] };
  expect(await moves(request)).toEqual(["text"]);
  expect(await moves({ ...request, owed: { tool: VERDICT.name, files: [] } })).toEqual(["submit_verdict"]);
  expect(await moves({ ...request, messages: [USER, ...steps, USER] })).toContain("read_file");
});

test("no reply passes the output limit, and one that is cut holds no call", async () => {
  const finishes = new Set();
  for (const seed of SEEDS) {
    const maxOutput = 1 + seed * 4;
    const request = { tools: [VERDICT], owed: { tool: VERDICT.name, files: [] }, maxOutput };
    const { finish, parts, tokens } = await ask(randomModel(seed), request);
    expect(tokens.output).toBeLessThanOrEqual(maxOutput);
    expect(parts[0].type).toBe(finish === "cut" ? "text" : "tool-call");
    finishes.add(finish);
  }
  expect(finishes.size).toBe(2);
});

test("a prompt past the context is refused", async () => {
  const failure = await ask(randomModel(1, 1000), { system: "x".repeat(1000) });
  expect(failure).toMatchObject({ ok: false, kind: "context", billed: "nothing" });
});
