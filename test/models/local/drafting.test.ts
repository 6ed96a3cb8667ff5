import fc from "fast-check";
import { expect, test } from "vitest";
import { drafted } from "../../../src/models/local/drafting.js";

/** Writes until the context is full, on a model that picks by `next`. Gives the tokens, and the batches that it took. */
async function write(prompt: number[], context: number, next: (tokens: number[]) => number) {
  let state = prompt.slice(0, -1);
  let batches = 0;
  const sequence = {
    async adaptStateToTokens(tokens: number[]) {
      expect(state.slice(0, tokens.length)).toEqual(tokens);
      state = [...tokens];
    },
    async controlledEvaluate(input: any[]) {
      batches++;
      expect(state.length + input.length).toBeLessThan(context);
      return input.map(([token]) => state.push(token) && { next: { token: next(state) } });
    },
  };
  const tokens: number[] = [];
  for await (const token of drafted(sequence as any, prompt, context, () => ({}) as any)) tokens.push(token);
  return { tokens, batches };
}

test("guesses never change what the model writes", async () => {
  const prompts = fc.array(fc.nat(2), { minLength: 1, maxLength: 40 });
  const property = fc.asyncProperty(prompts, async (prompt) => {
    const next = (tokens: number[]) => (tokens.length % 11 === 0 ? 2 : (tokens.at(-5) ?? 0));
    const singly = [...prompt];
    while (singly.length < 80) singly.push(next(singly));
    expect((await write(prompt, 80, next)).tokens).toEqual(singly.slice(prompt.length));
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test("a copy of the prompt is written in batches", async () => {
  const prompt = Array.from({ length: 160 }, (_, at) => at);
  const { tokens, batches } = await write(prompt, 320, (tokens) => tokens.length - 160);
  expect(tokens).toEqual(prompt);
  expect(batches).toBeLessThan(20);
});
