import type { Decoder, Sampling } from "./decoder.js";

/** Thrown when a reply reaches the output limit. */
export class OutOfTokens extends Error {}

/** Tokenizers join a run of punctuation into one token, so a model must be let to write the whole run itself. */
const LAST_PUNCTUATION = / ?[!-/:-@[-`{-~]*$/;
/** The share of the output limit after which a reply is steered to its end. */
const WIND_DOWN = 0.75;

/** Whether to stop after `text`. It is `late` once the reply should be steered to its end. */
type Enough = (text: string, late: boolean) => boolean;

/**
 * One turn of the model's, being written. Text that has no alternative is appended without sampling, which is several times faster,
 * and the model is asked, under a grammar, only where there is a choice.
 */
export class TurnWriter {
  text = "";
  readonly #decoder: Decoder;
  readonly #prompt: number[];
  readonly #limit: number;
  readonly #signal: AbortSignal;

  constructor(decoder: Decoder, prompt: number[], limit: number, signal: AbortSignal) {
    this.#decoder = decoder;
    this.#prompt = prompt;
    this.#limit = limit;
    this.#signal = signal;
  }

  get used(): number {
    return this.#decoder.tokenize(this.text).length;
  }

  /** Whether it is time to add only what is required. */
  get windingDown(): boolean {
    return this.used >= this.#limit * WIND_DOWN;
  }

  /** Whether the model could still write `text`, in the output limit and in the context that its prompt leaves. */
  hasRoomFor(text: string): boolean {
    return this.used + this.#decoder.tokenize(text).length <= this.#limit;
  }

  append(text: string): void {
    this.text += text;
    if (this.used > this.#limit) throw new OutOfTokens();
  }

  /** Which of `options` the model would write next. Appends nothing. An empty option stands for anything else. */
  async choose(options: string[]): Promise<string> {
    const open = (text: string) => options.filter((option) => option.startsWith(text) || text.startsWith(option));
    const settled = (text: string) => open(text).length < 2 || open(text).every((option) => text.startsWith(option));
    const text = settled("") ? "" : await this.sample(`(${options.map(literal).join(" | ")}) .+`, settled);
    const [longest = ""] = open(text).sort((a, b) => b.length - a.length);
    return longest;
  }

  /** What the model would write next under the GBNF expression `rule`, up to where `enough`. Appends nothing. */
  sample(rule: string, enough: Enough, prose = false): Promise<string> {
    const again = this.text.slice(-8).match(LAST_PUNCTUATION)?.[0] ?? "";
    return this.#generate({ grammar: `root ::= ${literal(again)} ${rule}`, prose }, enough, again);
  }

  /** Appends the model's own version of code that its prompt holds, up to where `enough`. */
  async rewrite(enough: Enough, varied = false): Promise<void> {
    this.append(await this.#generate({ prose: false, varied }, enough));
  }

  /** `again` is the end of the text so far, which the model writes once more. */
  async #generate(how: Omit<Sampling, "signal">, enough: Enough, again = ""): Promise<string> {
    const kept = this.#decoder.tokenize(this.text.slice(0, this.text.length - again.length));
    const sampling = { ...how, signal: this.#signal };
    let [written, used] = ["", kept.length];
    for await (const piece of this.#decoder.generate([...this.#prompt, ...kept], sampling)) {
      if (++used > this.#limit) {
        this.text += written.slice(again.length);
        throw new OutOfTokens();
      }
      written += piece;
      if (written.length > again.length && enough(written.slice(again.length), used >= this.#limit * WIND_DOWN)) break;
    }
    return written.slice(again.length);
  }

  /** Appends free text and returns it, until the model ends its turn or, near the limit, a line or sentence. */
  async prose({ oneLine }: { oneLine?: boolean } = {}): Promise<string> {
    const enough = (text: string, late: boolean) =>
      (oneLine && text.includes("\n")) || (late && /(\n|[a-z]{2}\.)$/.test(text));
    this.append(await this.sample(String.raw`[^<"\n ] .*`, enough, true));
    return this.text.trim();
  }
}

function literal(text: string): string {
  return `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}
