import { createHash } from "node:crypto";
import { createOpenAI } from "@ai-sdk/openai";
import type { Effort } from "../../common/levels.js";
import type { Call, Terms } from "../call.js";
import type { Connection, Target } from "../connection.js";
import { type Counting, counter, only } from "../counter.js";
import { markShared, uniqueCallIds } from "../prompt.js";
import { fetchOver, streamOf } from "../sdk.js";
import { atMost } from "./effort.js";

const BREAKPOINT = { openai: { promptCacheBreakpoint: { mode: "explicit" } } };

const COUNTING: Counting = {
  url: (url) => `${url}/input_tokens`,
  body: only("model", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "reasoning", "text"),
  field: "input_tokens",
};

export function connect(target: Target): Connection {
  const { id, url, key } = target;
  const modelWith = (fetch: typeof globalThis.fetch) =>
    createOpenAI({ apiKey: key, baseURL: url, fetch }).responses(id);
  const version = Number(/^gpt-(\d+(?:\.\d+)?)/.exec(id)?.[1] ?? 0);
  const reasons = (version >= 5 && !id.includes("-chat")) || /^o\d(?!-preview)/.test(id);

  const shape = (call: Call, effort: Effort | undefined, { uncached }: Terms): Call => {
    const prompt = uniqueCallIds(call.prompt);
    const prefix = JSON.stringify([call.tools, prompt.find(({ role }) => role === "system")?.content]);
    return {
      ...call,
      // From GPT-5.6 on, the cache is written only at the latest message and where it is marked.
      prompt: version >= 5.6 && !uncached ? markShared(prompt, BREAKPOINT) : prompt,
      // Left unsaid, the API makes each schema strict, and so every optional argument required.
      tools: call.tools?.map((tool) => ({ ...tool, strict: false })),
      providerOptions: {
        openai: {
          // Nothing is kept on the server: reasoning comes back encrypted, and is stored with the agent's memory.
          store: false,
          promptCacheKey: createHash("sha256").update(prefix).digest("hex").slice(0, 32),
          // With no breakpoint marked, this mode caches nothing.
          promptCacheOptions: uncached ? { mode: "explicit" } : undefined,
          reasoningEffort: effort && reasons ? levelFor(id, version, effort) : undefined,
        },
      },
    };
  };
  const dialect = {
    shape,
    count: counter(target, modelWith, COUNTING),
    optionalCache: version >= 5.6 && !target.custom,
  };
  return {
    stream: streamOf(modelWith(fetchOver(target.send))),
    dialect,
    maxOutput: reasons ? 32_000 : /gpt-4o|gpt-4\.1|-chat/.test(id) ? 16_384 : 4096,
  };
}

function levelFor(id: string, version: number, effort: Effort): Effort {
  if (version >= 5.6) return effort;
  if (id.startsWith("gpt-5-pro")) return "high";
  if (id.includes("-pro") && effort === "low") return "medium";
  return atMost(effort, version >= 5.2 || id.includes("codex-max") ? "xhigh" : "high");
}
