import { setMaxListeners } from "node:events";
import type { ModelFailure, ModelReply } from "./model.js";

/** A longer delay would make `setTimeout` fire at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;
const MOST_PATIENCE = 16;

export interface Permit {
  /** `undefined`: no request was made. Only the first release counts. */
  release(result: ModelReply | ModelFailure | undefined): void;
}

/** The wait after the `attempt`th failure in a row: about 250 ms after the first, doubling, at most 30 s. */
export function backoffMs(attempt: number): number {
  const base = Math.min(24_000, 250 * 2 ** Math.max(0, attempt - 1));
  return Math.round(base * (0.75 + Math.random() / 2));
}

/**
 * Paces all of a run's calls to one provider, first come first served.
 *
 * Any number may go at once until one is rate-limited. Then all wait out one cool-down, and the width falls to the
 * number of calls that the provider did admit. It grows back by one for each round of successes.
 */
export class Pacer {
  /** Cool-downs in a row with no success in between. */
  stalled = 0;

  #width = Infinity;
  #active = 0;
  /** Counts cool-downs. A call that began before the latest one belongs to the burst that caused it. */
  #epoch = 0;
  #coolUntil = 0;
  /** Successes still needed before the width grows. */
  #owed = 0;
  /** Rounds to hold the width after a cool-down. It doubles while growing keeps failing, so a fixed limit is seldom hit. */
  #patience = 1;
  #growing = false;
  #timer: NodeJS.Timeout | undefined;
  readonly #waiting = new Set<() => void>();

  /** Resolves when a call may start, or to undefined once `signal` fires. */
  acquire(signal: AbortSignal): Promise<Permit | undefined> {
    if (signal.aborted) return Promise.resolve(undefined);
    const free = this.#waiting.size === 0 && this.#active < this.#width && this.#coolUntil <= performance.now();
    if (free) return Promise.resolve(this.#permit());
    return new Promise((resolve) => {
      const admit = () => {
        signal.removeEventListener("abort", leave);
        resolve(this.#permit());
      };
      const leave = () => {
        this.#waiting.delete(admit);
        resolve(undefined);
        this.#advance();
      };
      setMaxListeners(0, signal);
      signal.addEventListener("abort", leave, { once: true });
      this.#waiting.add(admit);
      this.#advance();
    });
  }

  #permit(): Permit {
    const epoch = this.#epoch;
    let held = true;
    this.#active++;
    return {
      release: (result) => {
        if (!held) return;
        held = false;
        if (result?.ok) this.#succeeded();
        else if (result?.kind === "rate-limit") this.#limited(epoch, result.retryAfterMs);
        this.#active--;
        this.#advance();
      },
    };
  }

  #succeeded(): void {
    this.stalled = 0;
    if (--this.#owed > 0) return;
    if (this.#growing) this.#patience = 1;
    this.#growing = true;
    this.#owed = this.#width === Infinity ? 0 : ++this.#width;
  }

  #limited(epoch: number, retryAfterMs: number | undefined): void {
    const fresh = epoch === this.#epoch;
    if (fresh) {
      this.#epoch++;
      this.stalled++;
      this.#width = Math.min(this.#width, this.#active);
      this.#patience = Math.min(MOST_PATIENCE, this.#patience * 2);
    }
    this.#width = Math.max(1, this.#width - 1);
    this.#owed = this.#width * this.#patience;
    this.#growing = false;
    const wait = retryAfterMs ?? (fresh ? backoffMs(this.stalled) : 0);
    this.#coolUntil = Math.max(this.#coolUntil, performance.now() + wait);
  }

  /** Admits whoever may go. A timer runs only while someone waits out a cool-down. */
  #advance(): void {
    clearTimeout(this.#timer);
    if (this.#waiting.size === 0) return;
    const cooling = this.#coolUntil - performance.now();
    if (cooling > 0) {
      this.#timer = setTimeout(() => this.#advance(), Math.min(Math.ceil(cooling), LONGEST_TIMER_MS));
      return;
    }
    for (const admit of this.#waiting) {
      if (this.#active >= this.#width) break;
      this.#waiting.delete(admit);
      admit();
    }
  }
}
