/** How long the model is kept for the op that just used it, while that op runs its tool. */
const HOLD_MS = 1000;

interface Waiter {
  owner: string;
  start(): void;
}

/**
 * Runs calls one at a time. The model's cache holds one conversation, and reading another costs far more than a
 * reply, so an op that comes straight back goes ahead of those that wait.
 */
export class Queue {
  readonly #waiting: Waiter[] = [];
  readonly #holdMs: number;
  #running: Promise<unknown> | undefined;
  #held: { owner: string; timer: NodeJS.Timeout } | undefined;

  constructor(holdMs = HOLD_MS) {
    this.#holdMs = holdMs;
  }

  /** Rejects as soon as `signal` fires. The next job still waits until this one has really stopped. */
  run<T>(owner: string, signal: AbortSignal, job: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const abort = () => {
        const index = this.#waiting.indexOf(waiter);
        if (index >= 0) this.#waiting.splice(index, 1);
        reject(signal.reason);
      };
      const start = () => {
        this.#running = job()
          .then(resolve, reject)
          .finally(() => {
            signal.removeEventListener("abort", abort);
            this.#running = undefined;
            this.#held = { owner, timer: setTimeout(() => this.#release(), this.#holdMs) };
            this.#advance();
          });
      };
      const waiter = { owner, start };
      signal.addEventListener("abort", abort, { once: true });
      this.#waiting.push(waiter);
      this.#advance();
    });
  }

  /** Waits for the job that is running. Abort the others first. */
  async drain(): Promise<void> {
    await this.#running;
    this.#release();
  }

  #release(): void {
    clearTimeout(this.#held?.timer);
    this.#held = undefined;
    this.#advance();
  }

  #advance(): void {
    if (this.#running) return;
    const index = this.#waiting.findIndex(({ owner }) => !this.#held || owner === this.#held.owner);
    if (index < 0) return;
    clearTimeout(this.#held?.timer);
    this.#held = undefined;
    this.#waiting.splice(index, 1)[0]?.start();
  }
}
