import type { LanguageModelV3Message } from "@ai-sdk/provider";
import * as z from "zod";
import { chatStream } from "../chat/client.js";
import type { Gatherer } from "../chat/stream.js";
import { CHAT_WORKAROUNDS } from "../chat/workarounds.js";
import type { Connection, Target } from "../connection.js";
import type { Dialect } from "../dialect.js";
import { listedLimits } from "../probe.js";
import { joinUserMessages, markForClaude, withOptions } from "../prompt.js";
import { atMost, thinksOnlyIfAsked } from "./effort.js";

const BREAKPOINT = { members: { cache_control: { type: "ephemeral" } } };
const MOST_OUTPUT = 16_384;

const Detail = z.record(z.string(), z.json());
const Chunk = z.object({ choices: z.array(z.object({ delta: z.object({ reasoning_details: z.array(Detail) }) })) });

export async function connect(target: Target): Promise<Connection> {
  const dialect: Dialect = {
    shape(call, effort, { sparing, ceiling }) {
      let prompt = call.prompt.map(withDetails);
      if (target.id.includes("anthropic/")) prompt = markForClaude(prompt, BREAKPOINT);
      // OpenRouter translates the level for each model, and drops it for those that do not reason.
      const asks = effort && !(sparing && thinksOnlyIfAsked(target.id));
      const members = {
        reasoning: asks ? { effort: atMost(effort, "xhigh") } : undefined,
        // Its hosts serve one model at very different prices.
        provider: ceiling && { max_price: { prompt: ceiling.input, completion: ceiling.output } },
      };
      return { ...call, prompt: joinUserMessages(prompt), providerOptions: { members } };
    },
    advise: (message, { ceiling }) =>
      ceiling && /max.price/i.test(message)
        ? `To keep --max-cost, covey accepts only hosts that charge at most $${ceiling.input} for a million input ` +
          `tokens and $${ceiling.output} for output, and OpenRouter has none. Run covey doctor --update-prices, or ` +
          `allow more in your config:\n  models:\n    openrouter/${target.id}: ` +
          `{price: {input: ${ceiling.input * 2}, output: ${ceiling.output * 2}}}`
        : undefined,
    workarounds: CHAT_WORKAROUNDS,
    lateParts: (metadata) =>
      metadata?.openrouter
        ? [{ type: "reasoning", text: "", providerOptions: { openrouter: metadata.openrouter } }]
        : [],
  };
  return { stream: chatStream(target, reasoningDetails), dialect, ...(await listedLimits(target, MOST_OUTPUT)) };
}

/** Collects `reasoning_details`: the signed reasoning that the model behind OpenRouter needs back. */
function reasoningDetails(): Gatherer {
  const details: z.infer<typeof Detail>[] = [];
  return {
    add(chunk) {
      for (const piece of Chunk.safeParse(chunk).data?.choices[0]?.delta.reasoning_details ?? []) {
        // A block of text or summary arrives in pieces, and its signature with the last.
        const last = details.at(-1);
        const field = piece.type === "reasoning.text" ? "text" : piece.type === "reasoning.summary" && "summary";
        if (field && last && last.type === piece.type && last.index === piece.index && !last.signature) {
          Object.assign(last, piece, { [field]: `${last[field] ?? ""}${piece[field] ?? ""}` });
        } else {
          details.push(piece);
        }
      }
    },
    metadata: () => (details.length > 0 ? { openrouter: { reasoning_details: details } } : undefined),
  };
}

function withDetails(message: LanguageModelV3Message): LanguageModelV3Message {
  if (message.role !== "assistant") return message;
  const details = message.content.find((part) => part.providerOptions?.openrouter)?.providerOptions?.openrouter;
  if (!details) return message;
  const content = message.content.filter((part) => part.type !== "reasoning");
  return withOptions({ ...message, content }, { members: details });
}
