/** A cap is nearly used, and never passed, where the provider can count a request. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { runPlan } from "../../src/index.js";
import { tempDir, writeFiles } from "../support/files.js";
import { png } from "../support/png.js";
import { call, cleanEnv, planOf, project } from "../support/project.js";
import { anthropic } from "../support/vendors/anthropic.js";
import { google } from "../support/vendors/google.js";
import { openai } from "../support/vendors/openai.js";
import { KEY, Refusal, startVendor } from "../support/vendors/vendor.js";

const VENDORS = [anthropic, openai, google].map((vendor) => vendor(1e6));
const [CLAUDE] = VENDORS;
const PROSE = "One more plain fact.\n".repeat(10_000);

/** Four ASCII characters are a token, any other character is two, and an image is 1,000. */
function tokensIn(body: object): number {
  const text = JSON.stringify(body).replace(/iVBOR[\w+/=]+/g, "x".repeat(4000));
  const ascii = text.replace(/[^ -~]/g, "").length;
  return Math.ceil(ascii / 4) + 2 * [...text.replace(/[ -~]/g, "")].length;
}

/** An agent that never ends, with `text` as its context. A token costs a millionth of a dollar. */
async function capped(
  vendor: any,
  cap: object,
  { text = PROSE, count = undefined as any, config = {} as any, ops = { a: {} } as any } = {},
) {
  let step = 0;
  const server = await startVendor(vendor, () => call("search", { pattern: `absent${step++}` }), { tokensIn, count });
  const cwd = tempDir({ "notes.md": text, "shot.png": png(800, 600) });
  const env = cleanEnv(server.env);
  const model = config.model ?? server.spec;
  const models = { [model]: { context: 1e6, price: { input: 1, output: 5, cache_write: 1.25 } } };
  const providers = config.providers?.(server.env);
  writeFiles(join(env.HOME, ".config/covey"), { "config.yaml": JSON.stringify({ models, providers }) });
  const result = await runPlan(planOf(ops), { cwd, env, model, contextPaths: ["notes.md", "shot.png"], ...cap });
  const tokens = server.billed.reduce((sum, { input, output }) => sum + input + output, 0);
  return { ...server, result, tokens };
}

const TEXTS = [
  { text: PROSE, each: 58_000 },
  { text: "事実がもう一つ。\n".repeat(8000), each: 135_000 },
  { text: "😀".repeat(50_000), each: 103_000 },
];

test.each(VENDORS.map((vendor, at) => ({ vendor, ...TEXTS[at] })))(
  "$vendor.spec is asked for a count, and most of the cap is used",
  async ({ vendor, text, each }) => {
    const maxTokens = Math.round(3.3 * each);
    const { result, tokens, refused } = await capped(
      vendor,
      { maxTokens },
      { text, count: (n) => Math.floor(n * 0.97) },
    );
    expect([result.code, refused]).toEqual(["max-tokens", []]);
    expect(tokens / maxTokens).toBeGreaterThan(0.8);
    expect(tokens).toBeLessThanOrEqual(maxTokens);
  },
);

test.each(VENDORS.slice(0, 2))(
  "the last call to $spec writes no cache, if only that can be paid for",
  async (vendor) => {
    const { result, accepted } = await capped(vendor, { maxCost: 0.185 });
    const marked = accepted.map(({ body }) => /cache_control|prompt_cache_breakpoint/.test(JSON.stringify(body)));
    expect(marked).toEqual([true, true, false]);
    expect(accepted[2].body.prompt_cache_options).toEqual(vendor === CLAUDE ? undefined : { mode: "explicit" });
    expect(result.usage.cost_usd).toBeLessThanOrEqual(0.185);
  },
);

test("an ample cap asks for no count", async () => {
  const { counted, accepted } = await capped(CLAUDE, { maxCost: 100, maxSteps: 2 });
  expect([counted.length, accepted.length]).toEqual([0, 2]);
});

const failing = (status: number) => () => {
  throw new Refusal({ error: { message: "No." } }, status);
};

test.each([
  ["is absent", failing(404)],
  ["fails", failing(500)],
  ["is a stub", () => 1],
  ["gives no number", () => "many"],
])("a counter that %s leaves the safe bound", async (_, count) => {
  const { result, counted, accepted } = await capped(CLAUDE, { maxTokens: 190_000 }, { count });
  expect([result.code, counted.length, accepted.length]).toEqual(["max-tokens", 1, 0]);
  expect(result.warnings.at(-1).code).toBe("not-counted");
});

test("a counter that is busy is asked again", async () => {
  const busy = new Refusal({ error: { details: [{ retryDelay: "0.001s" }] } }, 429);
  let asked = 0;
  const count = (tokens: number) => {
    if (asked++ === 0) throw busy;
    return tokens;
  };
  const { accepted } = await capped(CLAUDE, { maxTokens: 100_000 }, { count });
  expect(accepted).toHaveLength(1);
});

test("ops side by side do not all go on a count that falls short", async () => {
  const ops = { a: {}, b: {}, c: {}, d: {} };
  const { tokens } = await capped(CLAUDE, { maxTokens: 190_000 }, { ops, count: (n) => n >> 1 });
  expect(tokens).toBeGreaterThan(0);
  expect(tokens).toBeLessThanOrEqual(190_000);
});

test("a count below what the conversation was billed is not believed", async () => {
  const { tokens, counted } = await capped(CLAUDE, { maxTokens: 275_000 }, { count: (n) => n >> 1 });
  expect([counted.length, tokens <= 275_000]).toEqual([1, true]);
});

test("a counter that falls far short is not asked again", async () => {
  const { result, counted, tokens } = await capped(CLAUDE, { maxTokens: 150_000 }, { count: (n) => n >> 1 });
  expect([counted.length, result.warnings.at(-1).code]).toEqual([1, "billed-more"]);
  expect(tokens).toBeLessThanOrEqual(150_000);
});

test("a named provider's own fields are counted where they are input, and left out where they are not", async () => {
  const body = { metadata: { user_id: "me" }, system: "Be brief." };
  const providers = ({ ANTHROPIC_BASE_URL: base_url }: any) => ({
    work: { api: "anthropic", base_url, headers: { "x-api-key": KEY }, body },
  });
  const config = { model: "work/claude-sonnet-5-5", providers };
  const { counted, refused, accepted } = await capped(CLAUDE, { maxTokens: 100_000 }, { config });
  expect([counted[0].system, refused, accepted.length]).toEqual(["Be brief.", [], 1]);
});

test("with no counter, an agent's next op goes by what its last was billed", async () => {
  const { options } = await project(() => "Done.", {
    "notes.md": PROSE,
    ".covey/config.yaml": "models: {compat/test: {context: 1000000}}",
  });
  const plan = planOf({ a: {}, b: { agent_id: "a", depends_on: ["a"] } });
  const result = await runPlan(plan, { ...options, contextPaths: ["notes.md"], maxTokens: 240_000 });
  expect(result.status).toBe("ok");
});
