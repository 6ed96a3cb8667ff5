import { createGoogleGenerativeAI } from "@ai-sdk/google";
import type { JSONObject } from "@ai-sdk/provider";
import type { Effort } from "../../common/levels.js";
import type { Call } from "../call.js";
import type { Connection, Target } from "../connection.js";
import { counter } from "../counter.js";
import { joinUserMessages } from "../prompt.js";
import { fetchOver, streamOf } from "../sdk.js";
import { atMost, thinkingBudget } from "./effort.js";

/** Asked for more than one request can give, the provider sends further requests, whose input no budget has reserved. */
const MOST_OUTPUT = 65_536;
const LEAST_BUDGET = 512;

export function connect(target: Target): Connection {
  const { id, url, key } = target;
  const baseURL = /\/v1(alpha|beta)?$/.test(url) ? url : `${url}/v1beta`;
  const modelWith = (fetch: typeof globalThis.fetch) => createGoogleGenerativeAI({ apiKey: key, baseURL, fetch })(id);
  const count = counter(target, modelWith, {
    url: (url) => url.replace(/:streamGenerateContent.*/, ":countTokens"),
    // Only in this form are the system prompt and the tools counted.
    body: (body) => ({ generateContentRequest: { model: id.includes("/") ? id : `models/${id}`, ...body } }),
    field: "totalTokens",
  });
  const thinks = id.includes("gemini-") && !/gemini-(1|2\.0)|image|tts|audio/.test(id);

  const shape = (call: Call, effort: Effort | undefined): Call => {
    const maxOutputTokens = Math.min(call.maxOutputTokens, MOST_OUTPUT);
    // Summaries of its thoughts keep a model that thinks for minutes from looking idle.
    const thinkingConfig = { includeThoughts: true, ...(effort && depth(id, effort, maxOutputTokens)) };
    return {
      ...call,
      maxOutputTokens,
      prompt: joinUserMessages(call.prompt),
      providerOptions: thinks ? { google: { thinkingConfig } } : undefined,
    };
  };
  // Gemma's context is far below the 1,000,000 tokens that are assumed of Gemini.
  return {
    stream: streamOf(modelWith(fetchOver(target.send))),
    dialect: { shape, count },
    maxOutput: thinks ? 32_000 : 8192,
    context: id.includes("gemma") ? 32_000 : undefined,
  };
}

function depth(id: string, effort: Effort, maxOutput: number): JSONObject {
  if (id.includes("gemini-2.5")) return { thinkingBudget: Math.max(LEAST_BUDGET, thinkingBudget(effort, maxOutput)) };
  if (id.includes("gemini-3-pro")) return { thinkingLevel: effort === "low" ? "low" : "high" };
  return { thinkingLevel: atMost(effort, /gemini-4-(hydrogen|neon)/.test(id) ? "xhigh" : "high") };
}
