/** `swarm_spawn` for an agent that covey does not run. */
import type * as z from "zod";
import { CoveyError } from "../common/errors.js";
import { DEFAULT_SWARM_CONCURRENCY } from "../engine/queue.js";
import { Settings } from "../engine/settings.js";
import { type ChildReport, maxGoals } from "../engine/swarm.js";
import { swarmSpawnTool } from "../tools/swarm-spawn.js";
import { type SwarmOptions, swarm } from "./jobs.js";

/** A tool as the AI SDK takes it. */
export interface SwarmTool {
  description: string;
  inputSchema: z.ZodType<{ goals: string[]; context?: string }>;
  execute(
    input: { goals: string[]; context?: string },
    call?: { abortSignal?: AbortSignal },
  ): Promise<ChildReport[] | string>;
}

const CAPS = ["maxSteps", "maxTokens", "maxCost"] as const;

/**
 * Each call is a run of its own, and gives its reports or a refusal that starts with `error: `.
 * The caps in `options` hold for all calls together, so calls take turns.
 */
export function swarmTool(options: SwarmOptions = {}): SwarmTool {
  const defaults = Settings.parse({});
  const { swarmConcurrency = DEFAULT_SWARM_CONCURRENCY, maxDepth = defaults.maxDepth } = options;
  const limits = { maxGoals: options.maxGoals ?? maxGoals(defaults), swarmConcurrency };
  const left = { maxSteps: options.maxSteps, maxTokens: options.maxTokens, maxCost: options.maxCost };
  let last: Promise<unknown> = Promise.resolve();

  async function spawn(goals: string[], context: string | undefined, signal: AbortSignal) {
    if (CAPS.some((cap) => (left[cap] ?? 1) <= 0))
      return "error: the budget for workers is spent. Do the work yourself.";
    try {
      const { reports, usage } = await swarm(goals, {
        ...options,
        ...limits,
        ...left,
        context: [options.context, context].filter(Boolean).join("\n\n") || undefined,
        signal,
      });
      const used = {
        maxSteps: usage.steps,
        maxTokens: usage.input_tokens + usage.output_tokens,
        maxCost: usage.cost_usd ?? 0,
      };
      for (const cap of CAPS) left[cap] = left[cap] && left[cap] - used[cap];
      return reports;
    } catch (error) {
      if (error instanceof CoveyError) return `error: ${error.message}`;
      throw error;
    }
  }

  const caps = { maxGoals: limits.maxGoals, concurrency: swarmConcurrency, maxDepth };
  const { description, input, run } = swarmSpawnTool(
    caps,
    ({ goals, context }, call: { abortSignal?: AbortSignal }) => {
      const signal = AbortSignal.any([call.abortSignal ?? [], options.signal ?? []].flat());
      const reports = last.then(() => spawn(goals, context, signal));
      last = Promise.allSettled([reports]);
      return reports;
    },
  );
  return { description, inputSchema: input, execute: run };
}
