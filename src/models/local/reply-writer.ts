import type { Decoder } from "./decoder.js";
import type { Turn } from "./prompt.js";
import { TurnWriter } from "./turn-writer.js";

/** The turns that the model takes to make one reply. They share its output limit. */
export class ReplyWriter {
  readonly #turns: TurnWriter[] = [];
  readonly #decoder: Decoder;
  readonly #limit: number;
  readonly #signal: AbortSignal;

  constructor(decoder: Decoder, limit: number, signal: AbortSignal) {
    this.#decoder = decoder;
    this.#limit = limit;
    this.#signal = signal;
  }

  get used(): number {
    return this.#turns.reduce((sum, turn) => sum + turn.used, 0);
  }

  /** What the latest turn holds. */
  get text(): string {
    return this.#turns.at(-1)?.text ?? "";
  }

  /** Begins the model's turn after `turns`. `lead` is put in its mouth, and counts as prompt. */
  start(turns: Turn[], lead = ""): TurnWriter {
    const prompt = [...this.#decoder.prompt(turns), ...this.#decoder.tokenize(lead)];
    const limit = Math.min(this.#limit - this.used, this.#decoder.context - prompt.length);
    const turn = new TurnWriter(this.#decoder, prompt, limit, this.#signal);
    this.#turns.push(turn);
    return turn;
  }
}
