/** One loopback server that speaks the three vendors' APIs, as far as their coding agents use them. */
import { json } from "node:stream/consumers";
import { listen, sendJson } from "../../support/model-server.js";

export type Vendor = "anthropic" | "openai" | "google";

export interface Asked {
  vendor: Vendor;
  body: any;
  /** All that the model was told, tool results included. */
  text: string;
  /** What it was told since it last spoke. */
  last: string;
  /** Whether that is the result of a call. */
  afterCall: boolean;
  effort?: string;
}

/** What the model does, in no vendor's terms. Paths are absolute. */
export type Move =
  | { say: string }
  | { covey: string; args: object }
  | { write: string; content: string }
  | { read: string }
  /** With the agent's own search, told to skip nothing, if it has one. Else with covey's. */
  | { grep: string }
  /** Codex only: some words, then a patch that does not apply. */
  | { fumble: string; phase?: string }
  | { run: string }
  | { fail: "limit" | "login" | "error" };

export const USAGE = { input: 1000, output: 100 };

export async function startVendors(script: (asked: Asked) => Move | Promise<Move>) {
  const requests: Asked[] = [];
  const billed = { steps: 0, input_tokens: 0, output_tokens: 0 };
  const { origin } = await listen(async (incoming, response) => {
    const path = incoming.url?.split("?")[0] ?? "";
    const dialect = DIALECTS.find(({ ending }) => path.endsWith(ending));
    if (!dialect || incoming.method !== "POST") return sendJson(response, 404, { error: { message: "Not found" } });
    const body = await json(incoming).catch(() => undefined);
    if (!body) return;
    const asked = { vendor: dialect.vendor, body, ...dialect.read(body) };
    const id = `id${requests.push(asked)}`;
    const move = await script(asked);
    if ("fail" in move) {
      const [status, error] = dialect.errors[move.fail];
      return sendJson(response, status, { type: "error", error }, { "x-should-retry": "false" });
    }
    billed.steps++;
    billed.input_tokens += USAGE.input;
    billed.output_tokens += USAGE.output;
    const events = dialect.reply(move, id, body);
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((e) => `${e.type ? `event: ${e.type}\n` : ""}data: ${JSON.stringify(e)}\n\n`).join(""));
  });
  return { origin, requests, billed };
}

interface Dialect {
  vendor: Vendor;
  ending: string;
  read(body: any): Omit<Asked, "vendor" | "body">;
  reply(move: Exclude<Move, { fail: string }>, id: string, body: any): any[];
  errors: Record<string, [number, object]>;
}

function strings(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return value && typeof value === "object" ? Object.values(value).flatMap(strings) : [];
}

function heard(items: any[], own: (item: any) => boolean, resultMark: string) {
  const last = items.slice(items.findLastIndex(own) + 1);
  return {
    text: strings(items.filter((item) => !own(item))).join("\n"),
    last: strings(last).join("\n"),
    afterCall: JSON.stringify(last).includes(resultMark),
  };
}

const anthropic: Dialect = {
  vendor: "anthropic",
  ending: "/v1/messages",
  read: (body) => ({
    ...heard(body.messages, ({ role }) => role === "assistant", '"tool_result"'),
    effort: body.output_config?.effort,
  }),
  reply(move, id, { model, tools }) {
    const use = (name: string, input: object) => [
      { type: "tool_use", id: `toolu_${id}`, name, input: {} },
      { type: "input_json_delta", partial_json: JSON.stringify(input) },
    ];
    let block: object[];
    if ("say" in move)
      block = [
        { type: "text", text: "" },
        { type: "text_delta", text: move.say },
      ];
    else if ("covey" in move) block = use(`mcp__covey__${move.covey}`, move.args);
    else if ("write" in move) block = use("Write", { file_path: move.write, content: move.content });
    else if ("read" in move) block = use("Read", { file_path: move.read });
    else if ("grep" in move) {
      const args = { pattern: move.grep, glob: "*" };
      const own = tools.some(({ name }) => name === "Grep");
      block = own ? use("Grep", { ...args, output_mode: "content" }) : use("mcp__covey__search", args);
    } else block = use("Bash", { command: move.run });
    const usage = { input_tokens: USAGE.input, output_tokens: 1 };
    const stop_reason = "say" in move ? "end_turn" : "tool_use";
    return [
      { type: "message_start", message: { id, type: "message", role: "assistant", model, content: [], usage } },
      { type: "content_block_start", index: 0, content_block: block[0] },
      { type: "content_block_delta", index: 0, delta: block[1] },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: USAGE.output } },
      { type: "message_stop" },
    ];
  },
  errors: {
    limit: [429, { type: "rate_limit_error", message: "You have reached your usage limit" }],
    login: [401, { type: "authentication_error", message: "invalid x-api-key" }],
    error: [400, { type: "invalid_request_error", message: "the request is malformed" }],
  },
};

const openai: Dialect = {
  vendor: "openai",
  ending: "/responses",
  read: (body) => ({
    ...heard(body.input, ({ role, type }) => role === "assistant" || type?.endsWith("_call"), '_call_output"'),
    effort: body.reasoning?.effort,
  }),
  reply(move, id) {
    const message = (text: string) => ({
      type: "message",
      role: "assistant",
      content: [{ type: "output_text", text }],
    });
    const call = (name: string, args: object, namespace?: string) => ({
      type: "function_call",
      call_id: `call_${id}`,
      namespace,
      name,
      arguments: JSON.stringify(args),
    });
    let item: object;
    if ("say" in move) item = message(move.say);
    else if ("grep" in move) item = call("search", { pattern: move.grep, glob: "*" }, "mcp__covey");
    else if ("covey" in move) item = call(move.covey, move.args, "mcp__covey");
    else if ("read" in move) item = call("read_file", { path: move.read }, "mcp__covey");
    else if ("run" in move) item = call("exec_command", { cmd: move.run, yield_time_ms: 30_000 });
    else {
      const change =
        "fumble" in move ? "Update File: absent\n@@\n-a\n+b" : `Add File: ${move.write}\n+${move.content.trimEnd()}`;
      const input = `*** Begin Patch\n*** ${change}\n*** End Patch\n`;
      item = { type: "custom_tool_call", call_id: `call_${id}`, name: "apply_patch", input };
    }
    const usage = { input_tokens: USAGE.input, output_tokens: USAGE.output, total_tokens: USAGE.input + USAGE.output };
    const words = "fumble" in move ? [{ id: `words_${id}`, ...message(move.fumble), phase: move.phase }] : [];
    return [
      { type: "response.created", response: { id } },
      ...words.map((item) => ({ type: "response.output_item.done", item })),
      { type: "response.output_item.done", item: { id: `item_${id}`, ...item } },
      { type: "response.completed", response: { id, usage } },
    ];
  },
  errors: {
    limit: [429, { type: "usage_limit_reached", message: "You have reached your usage limit" }],
    login: [401, { code: "invalid_api_key", message: "Incorrect API key provided" }],
    error: [400, { type: "invalid_request_error", message: "the request is malformed" }],
  },
};

const google: Dialect = {
  vendor: "google",
  ending: ":streamGenerateContent",
  read: (body) => ({
    ...heard(body.contents, ({ role }) => role === "model", '"functionResponse"'),
    effort: body.generationConfig?.thinkingConfig?.thinkingLevel?.toLowerCase(),
  }),
  reply(move, _id, { tools }) {
    const call = (name: string, args: object) => ({ functionCall: { name, args } });
    let part: object;
    if ("say" in move) part = { text: move.say };
    else if ("covey" in move) part = call(`mcp_covey_${move.covey.replace("ask_user", "covey_ask_user")}`, move.args);
    else if ("write" in move) part = call("write_file", { file_path: move.write, content: move.content });
    else if ("read" in move) part = call("read_file", { file_path: move.read });
    else if ("grep" in move) {
      const own = JSON.stringify(tools).includes('"name":"grep_search"');
      const pattern = move.grep;
      part = own ? call("grep_search", { pattern, no_ignore: true }) : call("mcp_covey_search", { pattern, glob: "*" });
    } else part = call("run_shell_command", { command: move.run });
    const usageMetadata = {
      promptTokenCount: USAGE.input,
      candidatesTokenCount: USAGE.output,
      totalTokenCount: USAGE.input + USAGE.output,
    };
    return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }], usageMetadata }];
  },
  errors: {
    limit: [
      429,
      {
        code: 429,
        status: "RESOURCE_EXHAUSTED",
        message: "You have reached your usage limit",
        details: [
          { "@type": "type.googleapis.com/google.rpc.QuotaFailure", violations: [{ quotaId: "RequestsPerDay" }] },
        ],
      },
    ],
    login: [400, { code: 400, status: "INVALID_ARGUMENT", message: "API key not valid. Please pass a valid API key." }],
    error: [400, { code: 400, status: "INVALID_ARGUMENT", message: "the request is malformed" }],
  },
};

const DIALECTS = [anthropic, openai, google];
