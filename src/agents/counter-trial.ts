/**
 * A call that is reserved on a provider's count is only as safe as that count. So until a bill has shown whether the
 * counter is sound, one such call goes at a time, and one that falls short cannot take several calls past a cap.
 * The others wait unreserved, as a crash charges every reservation in full.
 */
import { unlessAborted } from "../common/abort.js";
import type { StepRequest } from "../engine/budget.js";
import type { Outcome } from "../engine/events.js";
import { noUsage, type Usage } from "../engine/usage.js";
import type { OpHost, Reservation } from "./executor.js";

/**
 * How long a step that asks for its reservation holds the others back. The budget may have it wait for one of them, as
 * it does an attempt for those before it, so without a limit neither would ever go.
 */
const LONGEST_ASKING_MS = 2000;

export interface Admitted extends Reservation {
  /** To be called when the call is over. */
  endTrial?(): void;
}

export class CounterTrial {
  private verdict?: "sound" | "short";
  /** One for each step that the others wait for. It resolves as it is removed. */
  private readonly holds = new Set<Promise<void>>();
  private inFlight = false;

  /** Whether a bill has been above its count by more than the margin. */
  get failed(): boolean {
    return this.verdict === "short";
  }

  /** Reserves a counted step once it may be sent. Resolves to undefined if the counter has failed by then. */
  async reserve(request: StepRequest, host: OpHost): Promise<Admitted | Outcome | undefined> {
    const { draining } = host;
    for (;;) {
      while (!this.verdict && this.holds.size > 0 && !draining.aborted) {
        // Only the signal rejects it.
        await unlessAborted(Promise.all(this.holds), draining).catch(() => {});
      }
      if (draining.aborted) return { kind: "halted" };
      if (this.failed) return undefined;
      const release = this.hold();
      const timer = setTimeout(release, LONGEST_ASKING_MS);
      try {
        const answer = await host.reserve(request);
        if (answer.kind !== "reserved" || this.verdict === "sound") return answer;
        if (!this.failed && !this.inFlight) return { ...answer, endTrial: this.begin() };
        // Another step went while this one waited for the budget.
        host.settle(noUsage());
      } finally {
        clearTimeout(timer);
        release();
      }
    }
  }

  /** Takes the charge for a call that reserved `worst`. Returns whether its count fell short. */
  judge(usage: Usage, worst: Usage): boolean {
    const short = usage.input > worst.input;
    if (short) this.verdict = "short";
    else if (usage.input > 0 && !usage.assumed) this.verdict ??= "sound";
    return short;
  }

  private begin(): () => void {
    const release = this.hold();
    this.inFlight = true;
    return () => {
      this.inFlight = false;
      release();
    };
  }

  private hold(): () => void {
    let resolve = () => {};
    const held = new Promise<void>((done) => {
      resolve = done;
    });
    this.holds.add(held);
    return () => {
      this.holds.delete(held);
      resolve();
    };
  }
}
