import * as z from "zod";

const amount = z.int().nonnegative().default(0);

/** What a token costs, in whole units of `Usage.cost`. */
const Prices = z.object({ input: amount, output: amount });
export type Prices = z.output<typeof Prices>;

/** What steps used, or at worst may use. All whole numbers, so that sums are exact. */
export const Usage = z.object({
  steps: amount,
  input: amount,
  output: amount,
  cached: amount,
  /** Billionths of a US dollar, for the steps whose price is known. */
  cost: amount,
  /** Steps whose price is unknown. */
  unpriced: amount,
  /** Steps charged at their worst case, because their usage never arrived. */
  assumed: amount,
  /** The part of `cost` that is a worst case. Read it with `assumedCost`, as older runs do not store it. */
  assumedCost: z.int().nonnegative().optional(),
  /** By model: the highest prices that a gateway billed, where they passed those that a step was reserved at. */
  billedAt: z.record(z.string(), Prices).optional(),
});
export type Usage = z.output<typeof Usage>;

export const COST_PER_DOLLAR = 1e9;

export function noUsage(): Usage {
  return { steps: 0, input: 0, output: 0, cached: 0, cost: 0, unpriced: 0, assumed: 0 };
}

export function addUsage(total: Usage, more: Usage, sign: 1 | -1 = 1): void {
  if (more.assumed > 0) total.assumedCost = assumedCost(total) + sign * assumedCost(more);
  total.steps += sign * more.steps;
  total.input += sign * more.input;
  total.output += sign * more.output;
  total.cached += sign * more.cached;
  total.cost += sign * more.cost;
  total.unpriced += sign * more.unpriced;
  total.assumed += sign * more.assumed;
  if (!more.billedAt) return;
  for (const [model, prices] of Object.entries(more.billedAt)) {
    total.billedAt = { ...total.billedAt, [model]: dearer(prices, total.billedAt?.[model]) };
  }
}

export function assumedCost(usage: Usage): number {
  return usage.assumedCost ?? (usage.assumed > 0 ? usage.cost : 0);
}

export function dearer(prices: Prices, other: Prices = prices): Prices {
  return { input: Math.max(prices.input, other.input), output: Math.max(prices.output, other.output) };
}

export function costAt(prices: Prices, { input, output }: Pick<Usage, "input" | "output">): number {
  return input * prices.input + output * prices.output;
}

/** The charge for a step whose usage never arrived. */
export function inFull(worst: Usage): Usage {
  return { ...worst, assumed: 1 };
}
