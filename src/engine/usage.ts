import * as z from "zod";

const amount = z.int().nonnegative().default(0);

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
});
export type Usage = z.output<typeof Usage>;

export const COST_PER_DOLLAR = 1e9;

export function noUsage(): Usage {
  return { steps: 0, input: 0, output: 0, cached: 0, cost: 0, unpriced: 0, assumed: 0 };
}

export function addUsage(total: Usage, more: Usage, sign: 1 | -1 = 1): void {
  for (const key of Object.keys(total) as (keyof Usage)[]) total[key] += sign * more[key];
}

/** The charge for a step whose usage never arrived. */
export function inFull(worst: Usage): Usage {
  return { ...worst, assumed: 1 };
}
