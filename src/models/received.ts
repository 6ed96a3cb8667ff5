/**
 * The body of a response as it arrived. A protocol's parser reads only its own vendor's errors, drops a body that is no
 * event stream, and loses the usage of a reply that fails. Servers report all of that under a status of 200.
 */
import { APICallError, type LanguageModelV3Usage } from "@ai-sdk/provider";
import * as z from "zod";
import { addsOutput, Chunk } from "./chat/chunk.js";
import type { Arrival } from "./transport.js";
import { usageFrom } from "./usage.js";

/** Errors and usage come first or last, so the middle of a long reply is not kept. */
const KEPT_BYTES = 256 * 1024;

const Fields = z.record(z.string(), z.any());
type Fields = z.output<typeof Fields>;

/** One event of a stream, or a whole body. */
interface Frame {
  source: string;
  fields: Fields;
  error?: Fields;
}

const MAY_BE_ERROR = /"error":\s*[{"]|^(event: ?error|error:)/m;
const ENDS_REPLY = /"(finish_reason|finishReason|stop_reason)":\s*"|"choices":\s*\[]|"response\.(failed|(in)?complete)/;

export class Received {
  #head?: Exclude<Arrival, Uint8Array>;
  readonly #chunks: Uint8Array[] = [];
  #bytes = 0;

  add(arrival: Arrival): void {
    if ("status" in arrival) {
      this.#head = arrival;
      return;
    }
    this.#chunks.push(arrival);
    this.#bytes += arrival.length;
    // Half goes at a time, so that the cost of dropping is spread.
    if (this.#bytes < 2 * KEPT_BYTES) return;
    let dropped = 0;
    while (this.#bytes - (this.#chunks[dropped + 1]?.length ?? 0) > KEPT_BYTES && dropped + 2 < this.#chunks.length) {
      this.#bytes -= this.#chunks[++dropped]?.length ?? 0;
    }
    this.#chunks.splice(1, dropped);
  }

  get text(): string {
    return new TextDecoder().decode(Buffer.concat(this.#chunks));
  }

  /** Whether the server ignored the request for a stream, and sent a model's whole reply at once. */
  get unstreamed(): boolean {
    const { choices, candidates, content, output } = parsed(this.text) ?? {};
    return Boolean(choices?.[0]?.message ?? candidates?.[0] ?? content?.[0] ?? output?.[0]);
  }

  /** The error that a 200 held, as the AI SDK would have thrown it under its own status. */
  error(replied: boolean): APICallError | undefined {
    if (!this.#head || this.#head.status >= 300) return undefined;
    const { text } = this;
    if (replied && !MAY_BE_ERROR.test(text)) return undefined;
    const error = framesOf(text).find(({ error }) => error)?.error ?? (replied ? undefined : notAStream(text));
    if (!error) return undefined;
    const responseBody = JSON.stringify(error);
    const { message, msg, status_msg, detail, code, status, status_code, statusCode, http_status } = error;
    return new APICallError({
      message: [message, msg, status_msg, detail].find((each) => each && typeof each === "string") ?? responseBody,
      statusCode: [code, status, status_code, statusCode, http_status].map(Number).find((n) => n >= 400 && n < 600),
      responseHeaders: this.#head.headers,
      responseBody,
      url: "",
      requestBodyValues: undefined,
    });
  }

  /** The usage of a reply that failed. A running count is no use if the model wrote on after it. */
  usage(): LanguageModelV3Usage | undefined {
    const frames = framesOf(this.text).filter(({ fields }) => fields.type !== "ping");
    const at = frames.findLastIndex(usageIn);
    const last = frames[at];
    if (!last || !(ENDS_REPLY.test(last.source) || frames.slice(0, at + 2).some(({ error }) => error)))
      return undefined;
    if (frames.slice(at + 1).some(writes)) return undefined;
    const counts = frames.flatMap((frame) => Object.entries(usageIn(frame) ?? {}));
    return usageFrom(Object.fromEntries(counts.filter(([, value]) => value !== null)));
  }
}

function parsed(source: string): Fields | undefined {
  try {
    // Google sends a list of frames where it is not asked for events.
    return Fields.safeParse([JSON.parse(source)].flat().at(-1)).data;
  } catch {
    return undefined;
  }
}

function framesOf(text: string): Frame[] {
  const whole = parsed(text);
  if (whole) return [{ source: text, fields: whole, error: errorIn(whole, true) }];
  let named = false;
  const lines = text.split(/\r\n?|\n/);
  const done = lines.findIndex((line) => /^data:\s*\[DONE]\s*$/.test(line));
  return (done < 0 ? lines : lines.slice(0, done)).flatMap((line): Frame | [] => {
    const [, field, source = line] = /^(data|error|event): ?(.*)/s.exec(line) ?? [];
    if (field === "event" || !line) named = source.trim() === "error";
    if (field === "event" || !source.trim()) return [];
    const fields = parsed(source);
    // Older llama-server has a field named `error`, which is no part of the standard.
    if (field === "error" || (field && named)) {
      return {
        source,
        fields: fields ?? {},
        error: (fields && errorIn(fields, true)) ?? fields ?? { message: source },
      };
    }
    return fields ? { source, fields, error: errorIn(fields, !field) } : [];
  });
}

/** `alone`: the frame is not one of a stream's events, so a message is all that it can have to say. */
export function errorIn(frame: Fields, alone: boolean): Fields | undefined {
  const held = frame.error || frame.response?.error || frame.choices?.[0]?.error || frame.errors?.[0];
  if (held && typeof held === "object")
    return Object.keys(held).length > 0 ? { code: frame.code, status: frame.status, ...held } : undefined;
  if (typeof held === "string") return { ...frame, message: [held, frame.message].filter(Boolean).join(": ") };
  if (frame.base_resp?.status_code) return frame.base_resp;
  const speaks = frame.detail || typeof (frame.message ?? frame.msg) === "string";
  const isEvent = frame.choices || frame.candidates || (frame.type && !alone);
  return held || frame.type === "error" || frame.object === "error" || (speaks && !isEvent) ? frame : undefined;
}

/** A web page or a whole reply at once, which no retry would turn into a stream. */
function notAStream(text: string): Fields | undefined {
  const whole = parsed(text);
  if (!/^\s*</.test(text) && !whole) return undefined;
  return { type: "not_a_stream", message: `It is no event stream, so check the base URL: ${text.slice(0, 300)}` };
}

function usageIn({ fields }: Frame): Fields | undefined {
  return Fields.safeParse(fields.usage ?? fields.usageMetadata ?? fields.response?.usage ?? fields.message?.usage).data;
}

function writes({ fields }: Frame): boolean {
  const chunk = Chunk.safeParse(fields).data;
  return chunk !== undefined && addsOutput(chunk);
}
