/** A stream that calls its one reader. It stands in for web streams, which cost more CPU than the rest of a call. */
export interface Feed<T> {
  /** Gives `each` every item from the first on. Rejects if the source fails, or `each` throws. */
  read(each: (item: T) => void): Promise<void>;
  /** Frees the source. `read` then ends as if there were no more. */
  cancel(): void;
}

/** The writing end of a feed, which keeps what comes before its reader does. Only its first ending counts. */
export class Channel<T> implements Feed<T> {
  #early: T[] = [];
  #each?: (item: T) => void;
  #ending?: { error: unknown } | "whole";
  #settle?: () => void;

  /** `free` stops the source, if the feed ends before it does. */
  constructor(private readonly free: () => void) {}

  write(item: T): void {
    if (this.#ending) return;
    if (!this.#each) return void this.#early.push(item);
    try {
      this.#each(item);
    } catch (error) {
      this.fail(error);
    }
  }

  close(): void {
    this.#ending ??= "whole";
    this.#settle?.();
  }

  fail(error: unknown): void {
    if (this.#ending) return;
    this.#ending = { error };
    this.cancel();
  }

  cancel(): void {
    this.close();
    this.free();
  }

  async read(each: (item: T) => void): Promise<void> {
    try {
      for (const item of this.#early.splice(0)) each(item);
    } catch (error) {
      this.cancel();
      throw error;
    }
    this.#each = each;
    if (!this.#ending) await new Promise<void>((resolve) => (this.#settle = resolve));
    if (typeof this.#ending === "object") throw this.#ending.error;
  }
}
