import { count, head } from "../common/text.js";

/** The longest end of `text` that takes at most `bytes` as UTF-8. */
function tail(text: string, bytes: number): string {
  const encoded = Buffer.from(text.slice(-bytes - 1));
  let start = Math.max(0, encoded.length - bytes);
  while (((encoded[start] ?? 0) & 0xc0) === 0x80) start++; // The middle of a character.
  return encoded.toString("utf8", start);
}

/** The two ends of a stream of text, in bounded memory. */
export class Excerpt {
  #start = "";
  #end = "";
  #bytes = 0;

  constructor(private readonly bytesEachEnd: number) {}

  add(text: string): void {
    this.#bytes += Buffer.byteLength(text);
    if (this.#start.length < this.bytesEachEnd) this.#start += text;
    this.#end += text;
    if (this.#end.length > 4 * this.bytesEachEnd) this.#end = this.#end.slice(-2 * this.bytesEachEnd);
  }

  /** The whole text if it fits, else its ends with the cut marked. */
  toString(): string {
    if (this.#bytes <= 2 * this.bytesEachEnd) return this.#end;
    const [start, end] = [head(this.#start, this.bytesEachEnd), tail(this.#end, this.bytesEachEnd)];
    return `${start}\n[${count(this.#bytes - Buffer.byteLength(start + end), "byte")} left out]\n${end}`;
  }
}
