/** What covey reads of one event of a chat-completions stream. */
import * as z from "zod";

const text = z.string().nullish();

const CallDelta = z.object({
  /** Gemini sends none. */
  index: z.number().nullish(),
  id: text,
  function: z.object({ name: text, arguments: text }).nullish(),
  extra_content: z.object({ google: z.object({ thought_signature: text }).nullish() }).nullish(),
});
export type CallDelta = z.output<typeof CallDelta>;

const TextPiece = z.object({ type: z.literal("text"), text: z.string() });
const Thoughts = z
  .array(TextPiece.optional().catch(undefined))
  .transform((pieces) => pieces.map((piece) => piece?.text).join(""));
/** Mistral's content is a list of these. Those of other kinds are passed over. */
const Piece = z.union([
  TextPiece,
  z
    .object({ type: z.literal("thinking"), thinking: Thoughts })
    .transform(({ thinking }) => ({ type: "reasoning" as const, text: thinking })),
  z.object({ type: z.string() }).transform(() => ({ type: "text" as const, text: "" })),
]);

const Delta = z.object({
  content: z.union([z.string(), z.array(Piece)]).nullish(),
  /** Some servers send `false`. */
  refusal: text.catch(undefined),
  reasoning_content: text,
  reasoning: text,
  tool_calls: z.array(CallDelta).nullish(),
});
export type Delta = z.output<typeof Delta>;

export const Chunk = z.object({
  /** A keep-alive has none, and the event with the usage may have none. */
  choices: z.array(z.object({ delta: Delta.nullish(), finish_reason: text })).nullish(),
  usage: z.looseObject({}).nullish(),
});
export type Chunk = z.output<typeof Chunk>;

/** Whether the model wrote something in this event, which an earlier count of its tokens then lacks. */
export function addsOutput({ choices }: Chunk): boolean {
  const { content, refusal, reasoning_content, reasoning, tool_calls } = choices?.[0]?.delta ?? {};
  const said = Array.isArray(content) ? content.some((piece) => piece.text) : content;
  const called = tool_calls?.some((call) => call.function?.name || call.function?.arguments);
  return Boolean(said || refusal || reasoning_content || reasoning || called);
}
