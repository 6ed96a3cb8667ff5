/** Where a run's ops are at work, folded from its journal. */
import type { Event } from "../../engine/events.js";
import { lookUp, type RunState } from "../../engine/state.js";

export interface Placement {
  ticket: number;
  /** Absent while it waits in a task queue. */
  worker?: string;
}

export class Placements {
  /** By op. */
  readonly running = new Map<string, Placement>();
  /** By coding agent: the worker whose machine holds its memory. */
  readonly homes = new Map<string, string>();
  private position = 0;

  /** Takes every event from the first, once it has been applied. */
  record(event: Event, state: RunState): void {
    if (event.type === "op.started") this.running.set(event.op, { ticket: this.position });
    else if (event.type === "op.returned") this.running.delete(event.op);
    else if (event.type === "run.resumed") this.running.clear();
    else if (event.type === "op.placed") {
      lookUp(this.running, event.op).worker = event.worker;
      if (event.stays) this.homes.set(lookUp(state.ops, event.op).agent.id, event.worker);
    }
    this.position++;
  }

  /** Whether this is the ticket under which the op now runs. Any other is stale, and what comes with it is ignored. */
  holds({ op, ticket }: { op: string; ticket: number }): boolean {
    return this.running.get(op)?.ticket === ticket;
  }
}
