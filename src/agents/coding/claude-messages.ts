/** The parts of Claude Code's stream-json that covey reads. */
import * as z from "zod";
import type { Rates } from "../../models/model.js";

const tokens = z.int().nonnegative().catch(0);
const fields = z.record(z.string(), z.unknown());

const WireUsage = z.object({
  input_tokens: tokens,
  output_tokens: tokens,
  cache_read_input_tokens: tokens,
  cache_creation_input_tokens: tokens,
});
export type WireUsage = z.output<typeof WireUsage>;

const texts = z
  .array(z.object({ text: z.string().catch("") }))
  .transform((parts) => parts.map(({ text }) => text).join("\n"));

/** Undefined for a kind that is of no interest. */
const Block = z
  .discriminatedUnion("type", [
    z.object({ type: z.literal("text"), text: z.string() }),
    z.object({ type: z.literal("thinking"), thinking: z.string() }),
    z.object({ type: z.literal("tool_use"), id: z.string(), name: z.string(), input: z.unknown() }),
    z.object({ type: z.literal("tool_result"), tool_use_id: z.string(), content: z.string().or(texts).catch("") }),
  ])
  .optional()
  .catch(undefined);
export type Block = z.output<typeof Block>;

const Request = z
  .discriminatedUnion("subtype", [
    z.object({ subtype: z.literal("can_use_tool"), tool_name: z.string(), input: fields }),
    z.object({
      subtype: z.literal("hook_callback"),
      callback_id: z.string(),
      input: z.object({ tool_name: z.string().optional(), tool_input: fields.optional() }).catch({}),
    }),
  ])
  .optional()
  .catch(undefined);
export type Request = z.output<typeof Request>;

/** An API error comes with the subtype `success`. */
const Result = z.object({
  type: z.literal("result"),
  subtype: z.string(),
  is_error: z.boolean(),
  result: z.string().nullish(),
  errors: z.array(z.string()).optional().catch(undefined),
  api_error_status: z.number().nullish().catch(undefined),
});
export type Result = z.output<typeof Result>;

export const Message = z.discriminatedUnion("type", [
  Result,
  z.object({ type: z.literal("control_request"), request_id: z.string(), request: Request }),
  z.object({
    type: z.literal("control_response"),
    response: z.object({ request_id: z.string(), response: z.unknown().optional() }),
  }),
  z.object({
    type: z.literal("user"),
    message: z.object({
      content: z.array(Block).transform((blocks) => blocks.filter((block) => block?.type === "tool_result")),
    }),
  }),
  z.object({
    type: z.literal("assistant"),
    error: z.string().nullish(),
    message: z.object({ id: z.string(), model: z.string(), usage: WireUsage, content: z.array(Block) }),
  }),
  z.object({
    type: z.literal("stream_event"),
    event: z.discriminatedUnion("type", [
      z.object({ type: z.literal("message_start"), message: z.object({ id: z.string(), usage: WireUsage }) }),
      z.object({ type: z.literal("message_delta"), usage: WireUsage }),
    ]),
  }),
]);
export type Message = z.output<typeof Message>;

export const Settings = z.object({ applied: z.object({ model: z.string() }) });

const Menu = z.object({ models: z.array(z.object({ resolvedModel: z.string().optional(), description: z.string() })) });

/** Claude Code knows the prices of models that are newer than covey's list, and shows them to those who pay by use. */
export function quotedRates(initialized: unknown, model: string | undefined): Rates | undefined {
  const entry = Menu.safeParse(initialized).data?.models.find(({ resolvedModel }) => resolvedModel === model);
  const quote = /\$(\d+(?:\.\d+)?)\/\$(\d+(?:\.\d+)?) per Mtok/.exec(entry?.description ?? "");
  if (!model || !quote) return undefined;
  const input = Number(quote[1]);
  return { input, output: Number(quote[2]), cacheRead: input * 0.1, cacheWrite: input * 1.25 };
}
