/** Holds the ops that wait for budget, and asks the engine again for them whenever a step settles. */
import type { Reservation } from "../../agents/worker.js";
import { grant, type StepRequest } from "../../engine/budget.js";
import type { Fact, Outcome } from "../../engine/events.js";
import type { Op, RunState } from "../../engine/state.js";

interface Waiter {
  op: Op;
  request: StepRequest;
  draining: AbortSignal;
  resolve(answer: Reservation | Outcome): void;
}

export class Reservations {
  private readonly waiters = new Set<Waiter>();

  constructor(
    private readonly state: RunState,
    private readonly record: (fact: Fact) => void,
  ) {}

  request(op: Op, request: StepRequest, draining: AbortSignal): Promise<Reservation | Outcome> {
    return new Promise((resolve) => {
      const waiter = { op, request, draining, resolve };
      if (this.serve(waiter)) return;
      this.waiters.add(waiter);
      draining.addEventListener("abort", this.retry);
    });
  }

  /** Longest waiting first. */
  readonly retry = (): void => {
    for (const waiter of this.waiters) if (this.serve(waiter)) this.waiters.delete(waiter);
  };

  private serve({ op, request, draining, resolve }: Waiter): boolean {
    const answer = draining.aborted ? undefined : grant(this.state, op, request);
    if (answer?.kind === "wait") return false;
    if (answer?.kind === "go") {
      this.record({ type: "step.reserved", op: op.id, worst: answer.worst });
      resolve({ kind: "reserved", step: op.requests, worst: answer.worst });
    } else {
      resolve(answer ? { kind: "starved", cap: answer.cap } : { kind: "halted" });
    }
    return true;
  }
}
