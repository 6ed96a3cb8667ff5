import type {
  LanguageModelV3FinishReason,
  LanguageModelV3StreamPart,
  LanguageModelV3Usage,
  SharedV3ProviderMetadata,
} from "@ai-sdk/provider";
import { head } from "../common/text.js";
import { categoriesIn } from "./categories.js";
import type { Feed } from "./feed.js";
import type { ModelReply, ReplyPart, Tokens } from "./model.js";
import { reportedCost } from "./reported-cost.js";

type StreamPart = LanguageModelV3StreamPart;
type Block = Exclude<ReplyPart, { type: "tool-call" }>;

/** How long a stream is read after an error, for the usage that may follow it. */
const LAST_WORDS_MS = 1000;
/** No call has this many tokens. */
const MOST_TOKENS = 1e9;

/** Whether a part adds to the reply. Servers send empty ones to keep a connection alive. */
export function isProgress(part: StreamPart): boolean {
  if ("delta" in part) return part.delta.trim() !== "";
  return part.type === "tool-input-start" || part.type === "tool-call" || part.type === "reasoning-end";
}

/** Reads a stream to its end. Throws unless the provider said that the reply is over: half a reply is no reply. */
export async function readReply(
  stream: Feed<StreamPart>,
  onPart: (part: StreamPart) => void,
): Promise<{ reply: ModelReply; metadata: SharedV3ProviderMetadata | undefined }> {
  const parts: ReplyPart[] = [];
  const blocks = new Map<string, Block>();
  let end: Extract<StreamPart, { type: "finish" }> | undefined;
  let failed: { error: unknown; timer: NodeJS.Timeout } | undefined;

  const write = (part: StreamPart) => {
    onPart(part);
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const type = part.type.startsWith("text") ? "text" : "reasoning";
        const key = `${type} ${part.id}`;
        let block = blocks.get(key);
        if (!block || part.type.endsWith("start")) {
          block = type === "text" ? { type: "text", text: "" } : { type: "reasoning", text: "" };
          blocks.set(key, block);
          parts.push(block);
        }
        if ("delta" in part) block.text += part.delta;
        keepMetadata(block, part.providerMetadata);
        break;
      }
      case "tool-call": {
        const { type, toolCallId, toolName, input } = part;
        parts.push(keepMetadata({ type, toolCallId, toolName, input }, part.providerMetadata));
        break;
      }
      case "finish":
        end = part;
        break;
      case "error":
        failed ??= { error: part.error, timer: setTimeout(() => stream.cancel(), LAST_WORDS_MS) };
    }
  };
  try {
    await stream.read(write);
  } catch (error) {
    if (!failed) throw error;
  } finally {
    clearTimeout(failed?.timer);
    if (!end) stream.cancel();
  }

  if (failed) throw failed.error;
  if (!end) throw new Error("The stream ended with no finish reason.");
  if (end.finishReason.unified === "tool-calls" && !parts.some((part) => part.type === "tool-call")) {
    throw new Error("The stream announced a tool call and held none.");
  }
  const kept = parts.filter((part) => part.type !== "text" || part.text !== "");
  const finish = finishOf(end.finishReason);
  const bill = billOf(
    end.usage,
    kept.some((part) => part.type !== "reasoning" || part.text),
    end.providerMetadata,
  );
  const category = finish === "filtered" ? end.finishReason.raw : undefined;
  return {
    reply: { ok: true, parts: kept, finish, ...bill, category },
    metadata: end.providerMetadata,
  };
}

/** Says why a reply was filtered, from its finish reason and the JSON that came with it. */
export function categoryOf({ category: reason, parts }: ModelReply, json: string): string {
  const named = [...new Set([reason ?? "", ...categoriesIn(json)])].filter((name) => !/^(stop|completed|)$/.test(name));
  if (named.length > 0) return head(named.join(": "), 300);
  // OpenAI's models end as usual, and give their refusal in words.
  const words = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  return `refusal: ${head(words, 300).replace(/[\s\p{Cc}]+/gu, " ")}`;
}

/** `wrote`: the model is known to have written something. */
export function billOf(usage: LanguageModelV3Usage, wrote: boolean, metadata?: SharedV3ProviderMetadata) {
  return { tokens: tokensOf(usage, wrote), cost: reportedCost(usage, metadata) };
}

function keepMetadata(part: ReplyPart, metadata: SharedV3ProviderMetadata | undefined): ReplyPart {
  for (const [provider, values] of Object.entries(metadata ?? {})) {
    part.providerOptions = { ...part.providerOptions, [provider]: { ...part.providerOptions?.[provider], ...values } };
  }
  return part;
}

/** The finish reasons of other APIs, which gateways pass on as they are. */
const FILTERED = /refusal|safety|sensitive|content_filter|prohibited|blocklist|recitation|guardrail/i;

function finishOf({ unified, raw }: LanguageModelV3FinishReason): ModelReply["finish"] {
  if (unified === "stop" || unified === "tool-calls") return "done";
  if (unified === "content-filter" || FILTERED.test(raw ?? "")) return "filtered";
  // Chat-completions servers have words of their own, and some of those mean that the server gave up.
  if (unified === "length" || /length|max_tokens/i.test(raw ?? "")) return "cut";
  if (unified === "other" && /^(stop|eos|end|tool|complete)/i.test(raw ?? "")) return "done";
  throw new Error(raw ? `The reply was broken off (${raw}).` : "The stream ended with no finish reason.");
}

/** Counts that cannot be true come from a server that does not count, and are not a free call. */
function tokensOf({ inputTokens, outputTokens }: LanguageModelV3Usage, wrote: boolean): Tokens | undefined {
  const { total: input, cacheRead = 0, cacheWrite = 0 } = inputTokens;
  const output = outputTokens.total;
  if (input === undefined || output === undefined) return undefined;
  if (input + cacheRead + cacheWrite === 0 || (output === 0 && wrote)) return undefined;
  if (![input, output, cacheRead, cacheWrite].every((n) => Number.isSafeInteger(n) && n >= 0 && n < MOST_TOKENS))
    return undefined;
  return { input: Math.max(input, cacheRead + cacheWrite), output, cacheRead, cacheWrite };
}
