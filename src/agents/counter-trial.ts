/**
 * A call that is reserved on a provider's count is only as safe as that count. So until a bill has shown whether the
 * counter is sound, one such call goes at a time, and one that falls short cannot take several calls past a cap.
 */
import { unlessAborted } from "../common/abort.js";
import type { Usage } from "../engine/usage.js";

export class CounterTrial {
  private verdict?: "sound" | "short";
  private inFlight?: Promise<void>;

  /** Whether a bill has been above its count by more than the margin. */
  get failed(): boolean {
    return this.verdict === "short";
  }

  /** Resolves to the function to call when the call is over, or to undefined if it must not go. */
  async admit(signal: AbortSignal): Promise<(() => void) | undefined> {
    while (!this.verdict && this.inFlight && !signal.aborted) {
      // Only the signal rejects it.
      await unlessAborted(this.inFlight, signal).catch(() => {});
    }
    if (this.failed || signal.aborted) return undefined;
    let over = () => {};
    if (this.verdict) return over;
    this.inFlight = new Promise((resolve) => {
      over = () => {
        this.inFlight = undefined;
        resolve();
      };
    });
    return over;
  }

  /** Takes the charge for a call that reserved `worst`. Returns whether its count fell short. */
  judge(usage: Usage, worst: Usage): boolean {
    const short = usage.input > worst.input;
    if (short) this.verdict = "short";
    else if (usage.input > 0 && !usage.assumed) this.verdict ??= "sound";
    return short;
  }
}
