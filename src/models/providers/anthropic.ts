import { createAnthropic } from "@ai-sdk/anthropic";
import type { Effort } from "../../common/levels.js";
import type { Call, Terms } from "../call.js";
import type { Connection, Target } from "../connection.js";
import { type Counting, counter, only } from "../counter.js";
import { markForClaude, uniqueCallIds } from "../prompt.js";
import { fetchOver, streamOf } from "../sdk.js";
import { claudeVersion } from "../thinking.js";
import { thinkingBudget, thinksOnlyIfAsked } from "./effort.js";

const BREAKPOINT = { anthropic: { cacheControl: { type: "ephemeral" } } };
const LEAST_BUDGET = 1024;

const COUNTING: Counting = {
  url: (url) => `${url}/count_tokens`,
  body: only("model", "messages", "system", "tools", "tool_choice", "thinking", "output_config"),
  field: "input_tokens",
};

export function connect(target: Target): Connection {
  const { id, url, key, env } = target;
  const credentials = env.ANTHROPIC_API_KEY?.trim() ? { apiKey: key } : { authToken: key };
  const modelWith = (fetch: typeof globalThis.fetch) =>
    createAnthropic({ ...credentials, baseURL: `${url.replace(/\/v1$/, "")}/v1`, fetch })(id);
  const version = claudeVersion(id);
  const shape = (call: Call, effort: Effort | undefined, { sparing, uncached }: Terms): Call => ({
    ...call,
    prompt: uncached ? uniqueCallIds(call.prompt) : markForClaude(uniqueCallIds(call.prompt), BREAKPOINT),
    ...(effort && !(sparing && thinksOnlyIfAsked(id)) && thinking(version, effort, call)),
  });
  // A gateway may add breakpoints of its own.
  const dialect = { shape, count: counter(target, modelWith, COUNTING), optionalCache: !target.custom };
  return { stream: streamOf(modelWith(fetchOver(target.send))), dialect, maxOutput: version >= 3.7 ? 32_000 : 4096 };
}

function thinking(version: number, effort: Effort, call: Call): Partial<Call> {
  if (version >= 4.6) {
    const level = version === 4.6 && effort === "xhigh" ? "high" : effort;
    return { providerOptions: { anthropic: { thinking: { type: "adaptive" }, effort: level } } };
  }
  const budgetTokens = thinkingBudget(effort, call.maxOutputTokens);
  if (version < 3.7 || budgetTokens < LEAST_BUDGET || inUnthinkingTurn(call)) return {};
  return {
    // The provider adds the thinking budget to this limit.
    maxOutputTokens: call.maxOutputTokens - budgetTokens,
    providerOptions: { anthropic: { thinking: { type: "enabled", budgetTokens } } },
  };
}

/** A run of tool calls that began with no thinking block, as on another model, cannot have thinking turned on. */
function inUnthinkingTurn({ prompt }: Call): boolean {
  const turn = prompt.slice(
    prompt.findLastIndex(
      ({ role, content }) => role === "assistant" && content.every(({ type }) => type !== "tool-call"),
    ) + 1,
  );
  const first = turn.find((message) => message.role === "assistant");
  return first?.content.every(({ type }) => type !== "reasoning") ?? false;
}
