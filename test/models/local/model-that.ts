import type { Decoder } from "../../../src/models/local/decoder.js";

/** A model with one token a character, which goes on from its prompt with what `say` gives for it. */
export function modelThat(say: (prompt: string) => string): Decoder {
  const tokenize = (text: string) => [...text].map((char) => char.codePointAt(0)!);
  return {
    context: 100_000,
    tokenize,
    prompt: (turns) => tokenize(turns.map(({ content }) => `${content}\n`).join("")),
    cached: () => 0,
    async *generate(tokens) {
      yield* say(String.fromCodePoint(...tokens));
    },
    close: async () => {},
  };
}
