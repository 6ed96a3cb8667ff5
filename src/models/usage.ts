/** The token counts of each API, in the AI SDK's form. */
import type { JSONObject, LanguageModelV3Usage } from "@ai-sdk/provider";
import * as z from "zod";

const zero = z.number().default(0).catch(0);
const cached = z.object({ cached_tokens: zero, cache_write_tokens: zero }).nullish();
const cacheOf = (details: z.output<typeof cached>) => ({
  cacheRead: details?.cached_tokens ?? 0,
  cacheWrite: details?.cache_write_tokens ?? 0,
});

/** Chat completions, then Messages and Responses, then Gemini. */
const Counts = z.union([
  z
    .object({ prompt_tokens: z.number(), completion_tokens: zero, total_tokens: zero, prompt_tokens_details: cached })
    .transform((usage) => ({
      input: usage.prompt_tokens,
      // Some servers leave reasoning out of `completion_tokens`, though they bill it and count it in the total.
      output: Math.max(usage.completion_tokens, usage.total_tokens - usage.prompt_tokens),
      ...cacheOf(usage.prompt_tokens_details),
    })),
  z
    .object({
      input_tokens: z.number(),
      output_tokens: zero,
      cache_read_input_tokens: zero,
      cache_creation_input_tokens: zero,
      input_tokens_details: cached,
    })
    .transform(({ cache_read_input_tokens: cacheRead, cache_creation_input_tokens: cacheWrite, ...usage }) => ({
      input: usage.input_tokens + cacheRead + cacheWrite,
      output: usage.output_tokens,
      ...(usage.input_tokens_details ? cacheOf(usage.input_tokens_details) : { cacheRead, cacheWrite }),
    })),
  z
    .object({
      promptTokenCount: z.number(),
      candidatesTokenCount: zero,
      thoughtsTokenCount: zero,
      cachedContentTokenCount: zero,
    })
    .transform((usage) => ({
      input: usage.promptTokenCount,
      output: usage.candidatesTokenCount + usage.thoughtsTokenCount,
      cacheRead: usage.cachedContentTokenCount,
      cacheWrite: 0,
    })),
]);

export function usageFrom(raw: object | null | undefined): LanguageModelV3Usage {
  const { input, output, cacheRead, cacheWrite } = Counts.safeParse(raw).data ?? {};
  return {
    inputTokens: { total: input, noCache: undefined, cacheRead, cacheWrite },
    outputTokens: { total: output, text: undefined, reasoning: undefined },
    raw: (raw ?? undefined) as JSONObject | undefined,
  };
}
