/**
 * Faster writing for a model that mostly copies its prompt. A CPU reads a batch of tokens about three times as fast as
 * it writes them singly, so the tokens that followed the same text earlier are read as a guess, and each is kept only
 * if the model picks it too. The runtime's own predictor keeps just one token of each guess.
 */
import type { SampleOptions, Sequence } from "./llama-cpp.js";

const SHORTEST_MATCH = 3;
const LONGEST_GUESS = 15;

/** The model's tokens after `prompt`, until they fill the `context`. `options` is asked for each, as a seed serves once. */
export async function* drafted(
  sequence: Pick<Sequence, "adaptStateToTokens" | "controlledEvaluate">,
  prompt: number[],
  context: number,
  options: () => SampleOptions,
): AsyncGenerator<number> {
  const tokens = [...prompt];
  while (tokens.length < context) {
    await sequence.adaptStateToTokens(tokens.slice(0, -1), false);
    const guess = guessAfter(tokens).slice(0, context - tokens.length - 1);
    const picks = await sequence.controlledEvaluate(
      [...tokens.slice(-1), ...guess].map((token) => [token, { generateNext: { token: true, options: options() } }]),
    );
    for (const [at, pick] of picks.entries()) {
      const token = pick?.next.token;
      if (typeof token !== "number") throw new Error("the runtime picked no token.");
      tokens.push(token);
      yield token;
      if (token !== guess[at]) break;
    }
  }
}

/** What followed the longest earlier match of the last tokens. A longer match earns a longer guess. */
function guessAfter(tokens: number[]): number[] {
  let [longest, next] = [0, 0];
  for (let end = tokens.length - 1; end > 0 && longest < LONGEST_GUESS; end--) {
    let length = 0;
    while (length < Math.min(end, LONGEST_GUESS) && tokens[end - 1 - length] === tokens.at(-1 - length)) length++;
    if (length > longest) [longest, next] = [length, end];
  }
  return longest < SHORTEST_MATCH ? [] : tokens.slice(next, next + longest);
}
