import { describe, expect, test } from "vitest";
import { partsOf } from "../../src/models/chat/stream.js";
import { Channel } from "../../src/models/feed.js";
import { readReply } from "../../src/models/reply.js";
import { MOST_HELD_BYTES } from "../../src/models/transport.js";
import { barrier, listen } from "../support/model-server.js";
import { open, replayed, request, SIZED, user, wired } from "./wire.js";

const delta = (delta: object, finish_reason?: string) => ({ choices: [{ index: 0, delta, finish_reason }] });
const events = (...all: object[]) => all.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
const STOP = delta({}, "stop");
const USAGE = { choices: [], usage: { prompt_tokens: 70, completion_tokens: 5 } };
const text = (text: string) => ({ type: "text", text });
const thought = (text: string) => ({ type: "reasoning", text });

/** The first piece arrives before the reader does, and the others after. */
async function read(first: string | Buffer, ...rest: Buffer[]) {
  const body = new Channel<Uint8Array>(() => {});
  body.write(Buffer.from(first));
  const reading = readReply(partsOf(body), () => {});
  for (const piece of rest) body.write(piece);
  body.close();
  return (await reading).reply;
}

test.each(["\n", "\r\n", "\r"])("a stream whose lines end in %j may be split at any byte", async (end) => {
  const lines = [
    '\uFEFFdata:{"choices":[{"delta":',
    'data: {"content":"é🙂\uFEFF"}}]}',
    "",
    ": wait",
    "retry: x",
    "?",
    "",
  ];
  const bytes = Buffer.from(`${lines.join("\n")}\n${events(STOP, USAGE)}data: [DONE]\n\n`.replaceAll("\n", end));
  for (let at = 0; at <= bytes.length; at++) {
    const reply = await read(bytes.subarray(0, at), bytes.subarray(at));
    expect(reply).toMatchObject({ parts: [text("é🙂\uFEFF")], finish: "done", tokens: { input: 70, output: 5 } });
  }
});

test.each([
  [
    [{ reasoning: "a" }, { reasoning_content: "b", content: "c" }, { reasoning: "d" }, { content: "e" }],
    [thought("ab"), text("c"), thought("d"), text("e")],
  ],
  [[{ reasoning: "a", reasoning_content: "a" }], [thought("a")]],
  [
    [{ content: [{ type: "thinking", thinking: [text("a"), null, text("b")] }, { type: "reference" }, text("c")] }],
    [thought("ab"), text("c")],
  ],
  [[{ role: "model", content: "a", refusal: false, reasoning: null, tool_calls: null }], [text("a")]],
])("the deltas %j", async (deltas, parts) => {
  const reply = await read(events(...deltas.map((each) => delta(each)), STOP));
  expect([reply.finish, reply.parts]).toEqual(["done", parts]);
});

test("empty fields in later events take nothing back", async () => {
  const last = { ...delta({}, ""), usage: null, error: null };
  const reply = await read(events(delta({ content: "a" }, "length"), USAGE, last));
  expect(reply).toMatchObject({ finish: "cut", tokens: { output: 5 } });
});

test.each(["{oops", "null", '{"choices":[{"delta":{"content":5}}]}'])(
  "a reply that holds the event %s is no reply",
  async (data) => {
    await expect(read(`data: ${data}\n\n${events(delta({ content: "a" }), STOP)}`)).rejects.toThrow(/failed/);
  },
);

/** One call to a server that sends `stream`, and then ends the response or breaks the connection. */
async function served(stream: string, ending: "end" | "destroy" = "end") {
  const { origin } = await listen((incoming, response) =>
    incoming.resume().on("end", () => response.write(stream, () => response[ending]())),
  );
  return (await open("compat/m", { COVEY_BASE_URL: origin }, SIZED)).call(request());
}

const SAID = delta({ content: "a" });
const DONE = "data: [DONE]\n\n";
const WHOLE = { ok: true, parts: [text("a")], tokens: { input: 70, output: 5 } };

test.each([
  ["a ping", events(SAID, { type: "ping" }, STOP, USAGE)],
  ["usage with null for choices", events(SAID, STOP, { ...USAGE, choices: null })],
  ["usage with no choices", events(SAID, STOP, { usage: USAGE.usage })],
  ["an empty event", `${events(SAID)}data:\n\n${events(STOP, USAGE)}`],
  ["more after [DONE]", `${events(SAID, STOP, USAGE)}${DONE}${events({ cost: "0" }, SAID)}data: {oops\n\n`],
  ["an error after [DONE]", events(SAID, STOP, USAGE) + DONE + events({ error: { message: "Closed" } })],
])("%s does the reply no harm", async (_, stream) => {
  expect(await served(stream + DONE)).toMatchObject(WHOLE);
});

test.each([
  events({ error: { message: "WORDS" } }),
  events({ type: "error", message: "WORDS" }),
  events({ object: "error", message: "WORDS" }),
  events({ detail: "WORDS" }),
  events({ choices: null, base_resp: { status_code: 1013, status_msg: "WORDS" } }),
  `event: error\n${events({ reason: "WORDS" })}`,
])("the error %j fails a reply that goes on to finish", async (error) => {
  const result = await served(events(SAID) + error + events(STOP, USAGE) + DONE);
  expect(result).toMatchObject({ ok: false, message: expect.stringContaining("WORDS") });
});

test("a finish reason after [DONE] finishes nothing", async () => {
  expect(await served(events(SAID, { type: "ping" }, USAGE) + DONE + events(STOP))).toMatchObject({ ok: false });
});

test.each([
  SAID,
  delta({ reasoning: "a" }),
  delta({ tool_calls: [{ index: 0, id: "a", function: { name: "f", arguments: "{}" } }] }),
])("usage that %j follows is not the bill", async (more) => {
  const [kept, failed] = [await served(events(USAGE, more, STOP)), await served(events(USAGE, more), "destroy")];
  expect([kept.ok, kept.tokens, failed.ok, failed.tokens]).toEqual([true, undefined, false, undefined]);
});

test("usage that comes with the last text is the bill", async () => {
  expect(await served(events({ ...USAGE, ...SAID }, STOP))).toMatchObject(WHOLE);
});

test("a connection may break before [DONE], but not before the finish reason and the final usage", async () => {
  expect(await served(events(SAID, STOP, USAGE), "destroy")).toMatchObject(WHOLE);
  for (const early of [events(SAID, USAGE), events(USAGE, SAID, STOP), events(STOP, { ...USAGE, ...SAID })]) {
    expect(await served(early, "destroy")).toMatchObject({ ok: false, kind: "transient" });
  }
});

test("an event with no end is refused at the limit", async () => {
  const megabyte = Buffer.alloc(2 ** 20, "x");
  await expect(read("data: ", ...Array(MOST_HELD_BYTES / 2 ** 20).fill(megabyte))).rejects.toThrow(/buffer size/);
});

describe("tool calls", () => {
  const piece = (index?: number, id?: string, name?: string, args?: string, more = {}) =>
    delta({ tool_calls: [{ index, id, function: { name, arguments: args }, ...more }] });
  const none = undefined;

  test.each([
    ["interleaved", [piece(1, "b", "g"), piece(0, "a", "f", "{"), piece(1, none, none, "[]"), piece(0, "", "", "}")]],
    ["with no index", [piece(none, "a", "f", "{"), piece(none, none, none, "}"), piece(none, "b", "g", "[]")]],
    ["all at index 0", [piece(0, "a", "f", "{}"), piece(0, "b", "g", "[]")]],
    [
      "begun with no function",
      [delta({ tool_calls: [{ index: 0, id: "a" }] }), piece(0, none, "f", "{}"), piece(1, "b", "g", "[]")],
    ],
    ["with a new id on each piece", [piece(0, "a", "f", "{"), piece(0, "x", "f", "}"), piece(1, "b", "g", "[]")]],
    ["named on each piece", [piece(0, "a", "f", "{"), piece(0, "a", "f", "}"), piece(1, "b", "g", "[]")]],
    ["told apart by id alone", [piece(none, "a", "f"), piece(none, "b", "g", "[]"), piece(none, "a", none, "{}")]],
    ["named late", [piece(0, "a", none, "{"), piece(1, "b", "g", "[]"), piece(0, none, "f", "}")]],
  ])("%s", async (_, pieces) => {
    expect((await read(events(...pieces, delta({}, "tool_calls")))).parts).toEqual([
      { type: "tool-call", toolCallId: "a", toolName: "f", input: "{}" },
      { type: "tool-call", toolCallId: "b", toolName: "g", input: "[]" },
    ]);
  });

  test.each([none, 0])("two of one tool, each a header and then its arguments, at the index %s", async (index) => {
    const call = (id: string, ...args: string[]) => [
      piece(index, id, "f", ""),
      ...args.map((each) => piece(index, none, none, each)),
    ];
    const { parts } = await read(events(...call("a", '{"n":', "{}}"), ...call("b", '{"n":', "2}"), STOP));
    expect(parts).toMatchObject([
      { toolCallId: "a", input: '{"n":{}}' },
      { toolCallId: "b", input: '{"n":2}' },
    ]);
  });

  test.each([none, "a"])("whole calls that all have the id %s each get their own", async (id) => {
    const { parts } = await read(events(piece(0, id, "f", "{}"), piece(0, id, "f", "[]"), STOP));
    expect(parts).toMatchObject([{ input: "{}" }, { input: "[]" }]);
    expect(new Set(parts.map((part: any) => part.toolCallId)).size).toBe(2);
  });

  test("one that never gets a name fails the reply, at the cost that the server gives", async () => {
    const { call } = await wired("compat/m", [piece(none, "a", none, "{}"), STOP, USAGE]);
    expect(await call()).toMatchObject({ kind: "transient", tokens: { input: 70, output: 5 } });
  });

  test("a thought signature is stored in the released form, and sent back", async () => {
    const extra_content = { google: { thought_signature: "SIGNED" } };
    const { call, sent } = await wired("compat/m", [
      piece(0, "a", none, "{}", { extra_content }),
      piece(0, "a", "f"),
      STOP,
    ]);
    const { parts } = await call();
    expect(parts[0].providerOptions.chat).toEqual({ thoughtSignature: "SIGNED" });
    await call({ messages: [user("Go"), ...replayed(parts)] });
    expect(sent[1].body.messages[2]).toEqual({
      role: "assistant",
      content: null,
      tool_calls: [{ id: "a", type: "function", function: { name: "f", arguments: "{}" }, extra_content }],
    });
  });

  test("a reply begins with the first piece of a call, while the stream is open", async () => {
    const started = barrier();
    const { origin } = await listen(async (_, response) => {
      response.write(events(piece(0, "a", "f", "{")));
      await started.promise;
      response.end(events(piece(0, none, none, "}"), STOP));
    });
    const model = await open("compat/m", { COVEY_BASE_URL: origin }, SIZED);
    expect(await model.call(request({ onStart: started.open }))).toMatchObject({ parts: [{ input: "{}" }] });
  });
});

test("a refusal whose body is cut off keeps its status and its wait", async () => {
  const { origin } = await listen((incoming, response) =>
    incoming
      .resume()
      .on("end", () => response.writeHead(429, { "Retry-After": "2" }).write("{", () => response.destroy())),
  );
  const model = await open("compat/m", { COVEY_BASE_URL: origin }, SIZED);
  expect(await model.call(request())).toMatchObject({ kind: "rate-limit", billed: "nothing", retryAfterMs: 2000 });
});

test.each([
  ["stays open", () => {}],
  ["breaks", (response) => response.destroy()],
])("a reply counts if its connection %s after [DONE], and half a reply does not", async (_, then) => {
  const answers = [events(delta({ content: "a" }), STOP, USAGE), events(delta({ content: "a" }))];
  const { origin } = await listen((incoming, response) =>
    incoming.resume().on("end", () => response.write(`${answers.shift()}data: [DONE]\n\n`, () => then(response))),
  );
  const model = await open("compat/m", { COVEY_BASE_URL: origin }, SIZED);
  expect(await model.call(request())).toMatchObject({ parts: [text("a")], tokens: { input: 70, output: 5 } });
  expect(await model.call(request())).toMatchObject({ kind: "transient", billed: "unknown" });
});

test("early hints are not taken for the response", async () => {
  const { origin } = await listen((_, response) => {
    response.writeEarlyHints({ link: "</a>; rel=preload" });
    response.end(events(delta({ content: "a" }, "stop")));
  });
  const model = await open("compat/m", { COVEY_BASE_URL: origin }, SIZED);
  expect(await model.call(request())).toMatchObject({ parts: [text("a")] });
});
