import { describe, expect, test } from "vitest";
import { KEY, replayed, user, wired } from "./wire.js";

const block = (index: number, content_block: object, ...deltas: object[]) => [
  { type: "content_block_start", index, content_block },
  ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
  { type: "content_block_stop", index },
];
const anthropic = (stop_reason = "tool_use") => [
  {
    type: "message_start",
    message: { id: "m", usage: { input_tokens: 10, cache_read_input_tokens: 70, cache_creation_input_tokens: 20 } },
  },
  ...block(
    0,
    { type: "thinking", thinking: "" },
    { type: "thinking_delta", thinking: "Hm." },
    { type: "signature_delta", signature: "SIG" },
  ),
  ...block(1, { type: "redacted_thinking", data: "HIDDEN" }),
  ...block(2, { type: "text", text: "" }, { type: "text_delta", text: "Reading." }),
  ...block(
    3,
    { type: "tool_use", id: "toolu_1", name: "read_file", input: {} },
    { type: "input_json_delta", partial_json: '{"path":"a.txt"}' },
  ),
  { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 30 } },
  { type: "message_stop" },
];

const fn = { type: "function_call", id: "fc_1", call_id: "call_a", name: "read_file" };
const openai = (reason?: string) => [
  { type: "response.created", response: { id: "r", created_at: 1, model: "m" } },
  { type: "response.output_item.added", output_index: 0, item: { type: "reasoning", id: "rs_1" } },
  {
    type: "response.output_item.done",
    output_index: 0,
    item: { type: "reasoning", id: "rs_1", encrypted_content: "SIG" },
  },
  { type: "response.output_item.added", output_index: 1, item: { type: "message", id: "msg_1" } },
  { type: "response.output_text.delta", item_id: "msg_1", output_index: 1, delta: "Reading." },
  { type: "response.output_item.done", output_index: 1, item: { type: "message", id: "msg_1" } },
  { type: "response.output_item.added", output_index: 2, item: { ...fn, arguments: "" } },
  {
    type: "response.output_item.done",
    output_index: 2,
    item: { ...fn, arguments: '{"path":"a.txt"}', status: "completed" },
  },
  {
    type: reason ? "response.incomplete" : "response.completed",
    response: {
      incomplete_details: reason && { reason },
      usage: {
        input_tokens: 100,
        input_tokens_details: { cached_tokens: 70, cache_write_tokens: 20 },
        output_tokens: 30,
      },
    },
  },
];

const gemini = (...parts: object[]) => ({ candidates: [{ content: { role: "model", parts } }] });
const google = (finishReason = "STOP") => [
  gemini({ text: "Hm.", thought: true }, { text: "Reading." }),
  gemini({ functionCall: { name: "read_file", args: { path: "a.txt" } }, thoughtSignature: "SIG" }),
  {
    candidates: [{ finishReason }],
    usageMetadata: {
      promptTokenCount: 100,
      cachedContentTokenCount: 70,
      candidatesTokenCount: 10,
      thoughtsTokenCount: 20,
    },
  },
];

const delta = (delta: object, finish_reason?: string) => ({ choices: [{ delta, finish_reason }] });
const thought = (more: object) => ({ type: "reasoning.text", index: 0, ...more });
const chat = (finish = "tool_calls") => [
  delta({ reasoning: "H", reasoning_details: [thought({ text: "H" })] }),
  delta({ reasoning: "m.", reasoning_details: [thought({ text: "m." }), thought({ signature: "SIG" })] }),
  delta({ content: "Reading." }),
  delta({
    tool_calls: [
      {
        index: 0,
        id: "call_0",
        function: { name: "read_file", arguments: '{"path":' },
        extra_content: { google: { thought_signature: "GSIG" } },
      },
    ],
  }),
  delta({ tool_calls: [{ index: 0, function: { arguments: '"a.txt"}' } }] }),
  {
    ...delta({}, finish),
    usage: {
      prompt_tokens: 100,
      completion_tokens: 10,
      total_tokens: 130,
      prompt_tokens_details: { cached_tokens: 70, cache_write_tokens: 20 },
    },
  },
];

const bearer = { authorization: `Bearer ${KEY}` };
const PROTOCOLS = [
  {
    spec: "anthropic/claude-haiku-4-5",
    path: "/v1/messages",
    auth: { "x-api-key": KEY },
    events: anthropic(),
    cut: anthropic("max_tokens"),
    filtered: anthropic("refusal"),
    limit: (body: any) => body.max_tokens,
  },
  {
    spec: "anthropic",
    path: "/v1/messages",
    auth: { "x-api-key": KEY },
    events: anthropic(),
    cut: anthropic("max_tokens"),
    filtered: anthropic("refusal"),
    limit: (body: any) => body.max_tokens,
  },
  {
    spec: "openai",
    path: "/v1/responses",
    auth: bearer,
    events: openai(),
    cut: openai("max_output_tokens"),
    filtered: openai("content_filter"),
    limit: (body: any) => body.max_output_tokens,
  },
  {
    spec: "google/gemini-3.8-flash",
    path: "/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse",
    auth: { "x-goog-api-key": KEY },
    events: google(),
    cut: google("MAX_TOKENS"),
    filtered: google("SAFETY"),
    limit: (body: any) => body.generationConfig.maxOutputTokens,
  },
  {
    spec: "openrouter",
    path: "/api/v1/chat/completions",
    auth: bearer,
    events: chat(),
    cut: chat("length"),
    filtered: chat("content_filter"),
    limit: (body: any) => body.max_tokens,
  },
  {
    spec: "compat/m",
    path: "/v1/chat/completions",
    auth: bearer,
    events: chat(),
    cut: chat("length"),
    filtered: chat("content_filter"),
    limit: (body: any) => body.max_tokens,
  },
];

describe.each(PROTOCOLS)("$spec", ({ spec, path, auth, events, cut, filtered, limit }) => {
  test("streams text, a tool call and usage in one request", async () => {
    const { call, sent } = await wired(spec, events);
    let started = false;
    const reply = await call({ onStart: () => (started = true) });
    expect(reply).toMatchObject({ ok: true, finish: "done" });
    expect(reply.tokens).toEqual({
      input: 100,
      output: 30,
      cacheRead: 70,
      cacheWrite: spec.startsWith("google") ? 0 : 20,
    });
    expect(reply.parts.slice(-2)).toMatchObject([
      { type: "text", text: "Reading." },
      { type: "tool-call", toolName: "read_file", input: '{"path":"a.txt"}' },
    ]);
    expect(started).toBe(true);
    expect(sent).toMatchObject([{ path, headers: { ...auth, "x-covey-run": "run-1", "x-covey-op": "survey" } }]);
  });

  test("asks for exactly maxOutput, reasoning included", async () => {
    const { call, sent } = await wired(spec, events);
    for (const effort of [undefined, "low", "high", "max"] as const) {
      for (const maxOutput of [100, 1400, 32_000]) {
        await call({ effort, maxOutput });
        expect(limit(sent.at(-1)!.body)).toBe(maxOutput);
      }
    }
  });

  test("reports a reply that was cut or filtered", async () => {
    expect(await (await wired(spec, cut)).call()).toMatchObject({ ok: true, finish: "cut" });
    expect(await (await wired(spec, filtered)).call()).toMatchObject({ ok: true, finish: "filtered" });
  });

  test("a stream that ends early is never a reply", async () => {
    for (let length = 0; length < events.length; length++) {
      const { call } = await wired(spec, events.slice(0, length));
      expect(await call()).toMatchObject({ ok: false, kind: "transient", billed: "unknown" });
    }
  });

  test("is sent another model's turns without their reasoning, and leaves them unchanged", async () => {
    const { call, sent } = await wired(spec, events);
    for (const [other, stream] of [
      ["anthropic/claude-opus-5", anthropic()],
      ["openai/o3", openai()],
      ["google/gemini-2.5-pro", google()],
      ["openrouter/x/y", chat()],
    ] as const) {
      const { parts } = await (await wired(other, stream)).call();
      const messages = [user("Shared", "Go"), ...replayed(parts), user("One"), user("Two")];
      const before = structuredClone(messages);
      expect(await call({ messages, effort: "high" })).toMatchObject({ ok: true });
      const wire = JSON.stringify(sent.at(-1)!.body);
      expect(wire).not.toMatch(/SIG|HIDDEN|Hm\.|rs_1|fc_1|msg_1|"covey"/);
      expect(wire).toMatch(/Reading\..*a\.txt.*alpha.*One.*Two/);
      expect(messages).toEqual(before);
    }
  });
});

/** The second request of a conversation whose first reply was `events`. */
async function secondRequest(spec: string, events: object[]) {
  const { call, sent } = await wired(spec, events);
  const brief = user("Shared", "Go");
  const { parts } = await call({ messages: [brief], effort: "high" });
  await call({ messages: [brief, ...replayed(parts)], effort: "high" });
  return sent[1]!.body;
}

const cache_control = { type: "ephemeral" };

test("Anthropic gets its thinking back, and three cache breakpoints", async () => {
  const body = await secondRequest("anthropic/claude-haiku-4-5", anthropic());
  expect(body.thinking).toEqual({ type: "enabled", budget_tokens: 6000 });
  expect(body.system).toEqual([{ type: "text", text: "Be brief.", cache_control }]);
  expect(body.messages.map((message: any) => message.content)).toEqual([
    [
      { type: "text", text: "Shared", cache_control },
      { type: "text", text: "Go" },
    ],
    [
      { type: "thinking", thinking: "Hm.", signature: "SIG" },
      { type: "redacted_thinking", data: "HIDDEN" },
      { type: "text", text: "Reading." },
      { type: "tool_use", id: "toolu_1", name: "read_file", input: { path: "a.txt" } },
    ],
    [{ type: "tool_result", tool_use_id: "toolu_1", content: "alpha", cache_control }],
  ]);
});

test("Anthropic gets a breakpoint after a brief's inputs, and never more than four", async () => {
  const { call, sent } = await wired("anthropic/claude-haiku-4-5", anthropic());
  await call({ messages: [user("Shared", "Inputs", "Go"), user("Shared", "Other inputs", "Go on")] });
  const { system, messages } = sent[0]!.body;
  const marked = [...system, ...messages.flatMap(({ content }: any) => content)].filter((part) => part.cache_control);
  expect(marked.map(({ text }) => text)).toEqual(["Be brief.", "Shared", "Inputs", "Go on"]);
});

test("Anthropic takes over a turn whose call ids repeat and which has no thinking", async () => {
  const { parts } = await (await wired("compat/m", chat())).call();
  const { call, sent } = await wired("anthropic/claude-haiku-4-5", anthropic());
  await call({ messages: [user("Go"), ...replayed(parts), ...replayed(parts)], effort: "high" });
  const blocks = sent[0]!.body.messages.flatMap((message: any) => message.content);
  expect(blocks.flatMap((block: any) => block.id ?? block.tool_use_id ?? [])).toEqual([
    "call_0",
    "call_0",
    "covey_1",
    "covey_1",
  ]);
  expect(sent[0]!.body.thinking).toBeUndefined();
});

test("OpenAI stores nothing, and gets its encrypted reasoning back", async () => {
  const body = await secondRequest("openai", openai());
  expect(body).toMatchObject({ store: false, include: ["reasoning.encrypted_content"], tools: [{ strict: false }] });
  expect(body.reasoning).toEqual({ effort: "high" });
  expect(body.input.slice(1)).toMatchObject([
    { role: "user", content: [{ text: "Shared", prompt_cache_breakpoint: { mode: "explicit" } }, { text: "Go" }] },
    { type: "reasoning", encrypted_content: "SIG" },
    { role: "assistant" },
    { type: "function_call", call_id: "call_a", arguments: '{"path":"a.txt"}' },
    { type: "function_call_output", call_id: "call_a", output: "alpha" },
  ]);
});

test("OpenAI's cache key depends on the tools and system prompt alone", async () => {
  const { call, sent } = await wired("openai/gpt-5", openai());
  for (const more of [{}, { opId: "other", messages: [user("Else")] }, { system: "Else" }, { tools: [] }])
    await call(more);
  const keys = sent.map(({ body }) => body.prompt_cache_key);
  expect(keys[1]).toBe(keys[0]);
  expect(new Set(keys).size).toBe(3);
  expect(JSON.stringify(sent)).not.toContain("breakpoint");
});

test("Gemini gets its thought signature back", async () => {
  expect((await secondRequest("google", google())).contents[1].parts.at(-1)).toMatchObject({
    functionCall: { name: "read_file", args: { path: "a.txt" } },
    thoughtSignature: "SIG",
  });
});

test("OpenRouter gets its reasoning details back whole, and breakpoints for Claude", async () => {
  const { messages } = await secondRequest("openrouter", chat());
  expect(messages[2].reasoning_details).toEqual([thought({ text: "Hm.", signature: "SIG" })]);
  expect([messages[0], messages[1].content[0], messages[3]]).toMatchObject(Array(3).fill({ cache_control }));
});

test("a chat-completions server gets plain strings, its reasoning back, and a request for usage", async () => {
  const body = await secondRequest("compat/m", chat());
  expect(body.stream_options).toEqual({ include_usage: true });
  expect(body.messages.slice(1, 3)).toMatchObject([
    { role: "user", content: "Shared\n\nGo" },
    {
      reasoning_content: "Hm.",
      tool_calls: [{ id: "call_0", extra_content: { google: { thought_signature: "GSIG" } } }],
    },
  ]);
});

test.each([
  ["anthropic/claude-opus-5-5", "xhigh", { type: "adaptive", effort: "xhigh" }],
  ["anthropic/claude-opus-4-6", "xhigh", { type: "adaptive", effort: "high" }],
  ["anthropic/claude-sonnet-4-20250514", "medium", { type: "enabled", budget_tokens: 4096 }],
  ["anthropic/claude-3-haiku-20240307", "high", {}],
  ["openai/gpt-6-sol", "max", { effort: "max" }],
  ["openai/gpt-5.4", "max", { effort: "xhigh" }],
  ["openai/o3", "max", { effort: "high" }],
  ["openai/gpt-5-pro", "low", { effort: "high" }],
  ["openai/gpt-4.1", "high", {}],
  ["openai/gpt-5.2-chat-latest", "high", {}],
  ["google/gemini-4-neon", "max", { includeThoughts: true, thinkingLevel: "xhigh" }],
  ["google/gemini-3-pro-preview", "medium", { includeThoughts: true, thinkingLevel: "high" }],
  ["google/gemini-2.5-flash", "medium", { includeThoughts: true, thinkingBudget: 4096 }],
  ["google/gemini-2.0-flash", "high", {}],
  ["openrouter/x/y", "max", { effort: "xhigh" }],
  ["compat/m", "max", { reasoning_effort: "high" }],
] as const)("%s at effort %s", async (spec, effort, expected) => {
  const { call, sent } = await wired(spec, []);
  await call({ effort });
  const { thinking, output_config, reasoning, generationConfig, reasoning_effort } = sent[0]!.body;
  expect({
    ...thinking,
    ...output_config,
    ...reasoning,
    ...generationConfig?.thinkingConfig,
    reasoning_effort,
  }).toEqual(expected);
});

test("sloppy tool calls arrive as tool calls", async () => {
  const calls = [
    { id: "a", function: { name: "read_file", arguments: "{path: a.txt" } },
    { id: "b", function: { name: "read_file", arguments: "" } },
    { id: "c", function: { name: "read_file" } },
    { function: { name: "read_file", arguments: '"{}"' } },
    { id: "a", function: { name: "no_such_tool", arguments: "{}" } },
  ];
  const { call } = await wired("compat/m", [
    ...calls.map((one, index) => delta({ tool_calls: [{ index, ...one }] })),
    delta({}, "stop"),
  ]);
  const reply = await call();
  expect(reply).toMatchObject({ finish: "done", tokens: undefined });
  expect(reply.parts.map((part: any) => [part.toolName, part.input])).toEqual(
    calls.map(({ function: f }) => [f.name, f.arguments ?? ""]),
  );
  expect(new Set(reply.parts.map((part: any) => part.toolCallId)).size).toBe(5);
});

test.each([
  ["eos", { finish: "done" }],
  ["model_length", { finish: "cut" }],
  ["abort", { kind: "transient" }],
  ["", { kind: "transient" }],
  ["tool_calls", { kind: "transient" }],
])("text that finishes with %j", async (reason, expected) => {
  expect(await (await wired("compat/m", [delta({ content: "Hi" }, reason)])).call()).toMatchObject(expected);
});

test.each([
  [
    "anthropic",
    [...anthropic().slice(0, 3), { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }],
    "transient",
  ],
  [
    "anthropic",
    [...anthropic().slice(0, 3), { type: "error", error: { type: "rate_limit_error", message: "Slow" } }],
    "rate-limit",
  ],
  [
    "openai",
    [
      ...openai().slice(0, 5),
      {
        type: "error",
        sequence_number: 5,
        error: { type: "insufficient_quota", code: "insufficient_quota", message: "No" },
      },
    ],
    "exhausted",
  ],
  [
    "google",
    [google()[0]!, { error: { code: 503, status: "UNAVAILABLE", message: "The model is overloaded." } }],
    "transient",
  ],
  [
    "openrouter",
    [chat()[0]!, { ...delta({}, "error"), error: { code: 429, message: "Upstream is busy" } }],
    "rate-limit",
  ],
  ["compat/m", [chat()[0]!, { error: { message: "the request exceeds the available context size" } }], "context"],
])("an error in mid-stream from %s (%#)", async (spec, events, kind) => {
  expect(await (await wired(spec, events)).call()).toMatchObject({ ok: false, kind, billed: "unknown" });
});
