/** Notices an agent that has gone silent while no tool runs and nothing holds it back. */
export class Watch {
  private readonly excuses = new Set<unknown>();
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly idleMs: number,
    private readonly onIdle: () => void,
  ) {}

  async during<T>(work: () => Promise<T>): Promise<T> {
    this.timer = setTimeout(() => this.excuses.size === 0 && this.onIdle(), this.idleMs);
    try {
      return await work();
    } finally {
      clearTimeout(this.timer);
      this.timer = undefined;
      this.excuses.clear();
    }
  }

  heard(): void {
    this.timer?.refresh();
  }

  excuse(reason: unknown, holds: boolean): void {
    if (holds) this.excuses.add(reason);
    else this.excuses.delete(reason);
    this.heard();
  }

  async excusing<T>(wait: T): Promise<Awaited<T>> {
    this.excuse(wait, true);
    try {
      return await wait;
    } finally {
      this.excuse(wait, false);
    }
  }
}
