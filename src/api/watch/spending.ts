/** What each model has used. An op knows only its latest model, so its usage is booked as it grows. */
import type { Op } from "../../engine/state.js";
import { addUsage, noUsage, type Usage } from "../../engine/usage.js";
import type { UsageSummary } from "../../runtime/result.js";
import { summariseUsage } from "../../runtime/summaries.js";

export class Spending {
  private readonly booked = new Map<Op, Usage>();
  private readonly models = new Map<string, Usage>();

  /** Takes the ops that an event has just changed. */
  record(changed: Iterable<Op>): void {
    for (const op of changed) {
      if (op.model === undefined) continue;
      const total = this.models.get(op.model) ?? noUsage();
      addUsage(total, op.usage);
      addUsage(total, this.booked.get(op) ?? noUsage(), -1);
      this.models.set(op.model, total);
      this.booked.set(op, { ...op.usage });
    }
  }

  byModel(): { model: string; usage: UsageSummary }[] {
    return [...this.models].flatMap(([model, usage]) =>
      usage.steps > 0 ? { model, usage: summariseUsage(usage) } : [],
    );
  }
}
