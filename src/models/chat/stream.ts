/** The events of a chat-completions stream, as the parts that every provider's reply is read from. */
import { StringDecoder } from "node:string_decoder";
import {
  JSONParseError,
  type LanguageModelV3FinishReason,
  type LanguageModelV3StreamPart,
  type SharedV3ProviderMetadata,
  TypeValidationError,
} from "@ai-sdk/provider";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import type { Feed } from "../feed.js";
import { errorIn } from "../received.js";
import { MOST_HELD_BYTES } from "../transport.js";
import { usageFrom } from "../usage.js";
import { addsOutput, type CallDelta, Chunk, type Delta } from "./chunk.js";
import { joinCalls } from "./tool-calls.js";

type Part = LanguageModelV3StreamPart;

/** Collects what one server adds to a reply's events. */
export interface Gatherer {
  add(event: unknown): void;
  metadata(): SharedV3ProviderMetadata | undefined;
}

/** How long a response may go on after `[DONE]`. One that ends by itself leaves its connection for the next call. */
const CLOSING_MS = 250;

const FINISHES = new Map<string, LanguageModelV3FinishReason["unified"]>([
  ["stop", "stop"],
  ["length", "length"],
  ["content_filter", "content-filter"],
  ["function_call", "tool-calls"],
  ["tool_calls", "tool-calls"],
]);

export function partsOf(body: Feed<Uint8Array>, gatherer?: Gatherer): Feed<Part> {
  return {
    async read(each) {
      const reply = new ReplyEvents(each, gatherer);
      await readEvents(body, reply);
      reply.end();
    },
    cancel: () => body.cancel(),
  };
}

/** A reply that is over is paid for, so it is kept whatever follows `[DONE]`, and even if the connection then breaks. */
async function readEvents(body: Feed<Uint8Array>, reply: ReplyEvents): Promise<void> {
  let closing: NodeJS.Timeout | undefined;
  const parser = createParser({
    maxBufferSize: MOST_HELD_BYTES,
    onEvent(event) {
      if (closing) return;
      if (event.data.trim() === "[DONE]") closing = setTimeout(() => body.cancel(), CLOSING_MS);
      else reply.add(event);
    },
    onError(error) {
      // The others are of lines that the standard says to ignore.
      if (error.type === "max-buffer-size-exceeded") throw error;
    },
  });
  const decoder = new StringDecoder();
  let begun = false;
  try {
    await body.read((bytes) => {
      const text = decoder.write(bytes);
      parser.feed(begun ? text : text.replace(/^\uFEFF/, ""));
      begun ||= text !== "";
    });
  } catch (error) {
    if (!closing && !reply.isOver) throw error;
  } finally {
    clearTimeout(closing);
  }
}

class ReplyEvents {
  /** The kind of block that is being written. */
  #open?: "text" | "reasoning";
  readonly #calls: CallDelta[] = [];
  #refused = false;
  #reason?: string;
  /** These two hold only while the model writes no more. */
  #finished = false;
  #usage?: object;

  constructor(
    private readonly emit: (part: Part) => void,
    private readonly gatherer?: Gatherer,
  ) {}

  /** Whether its finish reason and its final usage have both come. */
  get isOver(): boolean {
    return this.#finished && this.#usage !== undefined;
  }

  /** A bad event fails the reply, but not the reading: its usage may follow. */
  add({ event, data }: EventSourceMessage): void {
    if (event === "error") {
      this.emit({ type: "error", error: new Error(data) });
      return;
    }
    if (!data.trim()) return;
    let value: Record<string, unknown> | null;
    try {
      value = JSON.parse(data);
    } catch (cause) {
      this.emit({ type: "error", error: new JSONParseError({ text: data, cause }) });
      return;
    }
    const { data: chunk, error: cause } = Chunk.safeParse(value);
    // An event with no choices is harmless, unless it is an error in one of the forms that servers have.
    const error = value && (value.error || (!chunk?.choices && errorIn(value, false)));
    if (!chunk || error) {
      this.emit({ type: "error", error: error || new TypeValidationError({ value, cause }) });
      return;
    }
    this.gatherer?.add(value);
    const choice = chunk.choices?.[0];
    const wrote = addsOutput(chunk);
    this.#usage = chunk.usage ?? (wrote ? undefined : this.#usage);
    this.#finished = Boolean(choice?.finish_reason) || (this.#finished && !wrote);
    this.#reason = choice?.finish_reason || this.#reason;
    if (choice?.delta) this.#addDelta(choice.delta);
  }

  end(): void {
    const raw = this.#reason;
    if (!raw) return;
    for (const call of joinCalls(this.#calls)) this.emit(call);
    // OpenAI's models end a refusal as they do an answer.
    const unified = raw === "stop" && this.#refused ? "content-filter" : (FINISHES.get(raw) ?? "other");
    const [usage, providerMetadata] = [usageFrom(this.#usage), this.gatherer?.metadata()];
    this.emit({ type: "finish", finishReason: { unified, raw }, usage, providerMetadata });
  }

  #addDelta({ content, refusal, reasoning_content, reasoning, tool_calls }: Delta): void {
    this.#write("reasoning", reasoning_content ?? reasoning);
    if (Array.isArray(content)) for (const { type, text } of content) this.#write(type, text);
    else this.#write("text", content);
    this.#write("text", refusal);
    if (refusal) this.#refused = true;
    for (const call of tool_calls ?? []) {
      if (this.#open === "reasoning") this.#open = undefined;
      // These two only show that the model is at work. Which call a piece belongs to is settled at the end.
      if (this.#calls.length === 0) this.emit({ type: "tool-input-start", id: "", toolName: "" });
      this.emit({ type: "tool-input-delta", id: "", delta: call.function?.arguments ?? "" });
      this.#calls.push(call);
    }
  }

  #write(kind: "text" | "reasoning", delta: string | null | undefined): void {
    if (!delta) return;
    if (this.#open !== kind) this.emit({ type: `${kind}-start`, id: "" });
    this.#open = kind;
    this.emit({ type: `${kind}-delta`, id: "", delta });
  }
}
