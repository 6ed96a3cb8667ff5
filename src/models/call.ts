import type { LanguageModelV3CallOptions, LanguageModelV3StreamPart } from "@ai-sdk/provider";
import type { Feed } from "./feed.js";
import type { ModelRequest } from "./model.js";

/** What the budget asks of a call. */
export type Terms = Pick<ModelRequest, "sparing" | "ceiling" | "seed" | "uncached">;

export type Call = LanguageModelV3CallOptions & { maxOutputTokens: number };

/** Sends a call. Resolves to the parts of its reply, once the server has taken it. */
export type StreamCall = (call: Call) => Promise<Feed<LanguageModelV3StreamPart>>;
