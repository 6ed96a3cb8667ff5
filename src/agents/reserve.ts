/** Reserves a step at the lowest worst case that can be had, with no more trouble than the budget calls for. */
import type { StepRequest } from "../engine/budget.js";
import type { Outcome } from "../engine/events.js";
import type { Model } from "../models/model.js";
import { worstPrices } from "./charge.js";
import type { Admitted, CounterTrial } from "./counter-trial.js";
import type { OpHost, Reservation } from "./executor.js";
import type { Size } from "./size.js";

/** Providers call their counts estimates. */
const MARGIN = { share: 0.05, tokens: 256 };
/** A count that implies more is taken for a stub's. */
const MOST_BYTES_PER_TOKEN = 20;
/** While a step can go without a count, one is asked for only if it is likely to free this much of its reservation. */
const LEAST_GAIN = 0.25;

export interface Reserved extends Admitted {
  /** It rests on the provider's count, or on a request that writes no cache. */
  counted: boolean;
  uncached: boolean;
}

const withMargin = (tokens: number) => Math.ceil(tokens * (1 + MARGIN.share)) + MARGIN.tokens;

function isRefusal(answer: Reservation | Outcome): boolean {
  return (
    (answer.kind === "starved" && answer.cap !== "steps") || (answer.kind === "failed" && answer.code === "op-cost")
  );
}

/** `count` asks the provider's token counter, if it has one. */
export async function reserve(
  size: Size,
  output: Pick<StepRequest, "maxOutput" | "minOutput">,
  model: Model,
  count: (() => Promise<number | undefined>) | undefined,
  trial: CounterTrial,
  host: OpHost,
): Promise<Reserved | Outcome> {
  const requestFor = (input: number, uncached = false) => ({
    ...output,
    input,
    prices: worstPrices(model, input, uncached),
  });
  const ask = async (input: number, uncached = false): Promise<Reserved | Outcome> => {
    const [request, counted] = [requestFor(input, uncached), input < size.atMost];
    const answer = await (counted ? trial.reserve(request, host) : host.reserve(request));
    if (!answer) return ask(size.atMost, uncached);
    return answer.kind === "reserved" ? { ...answer, counted, uncached } : answer;
  };
  const gains = count && withMargin(size.likely) < size.atMost * (1 - LEAST_GAIN);
  let answer = gains && !host.fitsWhole(requestFor(size.atMost)) ? undefined : await ask(size.atMost);
  if (answer && !isRefusal(answer)) return answer;

  const tokens = await count?.();
  const believed =
    tokens !== undefined && tokens * MOST_BYTES_PER_TOKEN >= size.bytes && withMargin(tokens) >= size.billed;
  const input = believed ? Math.min(size.atMost, withMargin(tokens)) : size.atMost;
  if (!answer || input < size.atMost) answer = await ask(input);
  // A write to the cache costs more than plain input, and is of no use to a run that is about to stop.
  if (isRefusal(answer) && model.optionalCache) answer = await ask(input, true);
  if (isRefusal(answer) && gains && !believed) host.warn("not-counted", notCounted(model));
  return answer;
}

function notCounted({ spec }: Model): string {
  return (
    `The token counter of ${spec} gave no usable count, so a call needed room for a token for each byte. ` +
    "If the counter works again, a resume may go on under the same cap."
  );
}
