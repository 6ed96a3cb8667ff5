/** A run's state and journal, kept in step by the process that owns the run. */
import { apply } from "../../engine/apply.js";
import type { Event, Fact } from "../../engine/events.js";
import { lookUp, parentOf, type RunState, unanswered } from "../../engine/state.js";
import { Journal } from "../../store/journal.js";
import type { Position } from "../../store/lines.js";
import type { RunFolder } from "../../store/runs.js";
import { remainingMs } from "../forecast.js";
import type { Progress } from "../progress.js";
import { capsOf, summariseOp, summariseQuestion, summariseUsage } from "../result.js";

/** A forecast looks at every op, so it is made no more often than this. */
const FORECAST_MS = 1000;

export class Ledger {
  private readonly journal: Journal;
  /** The ops that this process has started. */
  private readonly started = new Set<string>();
  private announced = false;
  private forecast = { at: 0, known: false };
  /** Hears of each failure to write the journal. */
  onFailure: (error: unknown) => void = () => {};

  constructor(
    readonly state: RunState,
    readonly folder: RunFolder,
    end: Position,
    private readonly progress: Progress,
  ) {
    this.journal = new Journal(folder.journal, end, (error) => this.onFailure(error));
  }

  /** The state changes at once. Wait for `synced` before doing anything that the journal must know of. */
  readonly record = (fact: Fact, at = Date.now()): void => {
    const { state, progress } = this;
    const event: Event = { ...fact, at };
    if (fact.type === "plan.accepted" && state.proposal) {
      progress.emit({ type: "plan", plan: state.proposal.plan, round: state.proposal.planner?.round ?? 1 });
    }
    if (fact.type === "plan.accepted") this.forecast.at = 0;
    apply(state, event);
    this.journal.append(event);
    if (fact.type === "check.started" || fact.type === "check.ended")
      progress.emit({ type: "check", running: state.checking });
    if (fact.type === "op.started") this.started.add(fact.op);
    if (this.announced) this.announceOps();
    if (fact.type !== "op.returned" || fact.outcome.kind !== "suspended") return;
    const op = lookUp(state.ops, fact.op);
    if (parentOf(op)) return;
    const questions = unanswered(op).map(summariseQuestion);
    // Whoever hears of a question may answer it through the journal. A failure to write has gone to `onFailure`.
    this.synced().then(
      () => {
        for (const question of questions) progress.emit({ type: "question", question });
      },
      () => {},
    );
  };

  /** Tells watchers that the run has started or resumed, and how its ops stand. */
  announce(): void {
    const { id, ops, spent, activeMs, resumes } = this.state;
    const done = [...ops.values()].filter(({ status }) => status === "ok").length;
    const kept = resumes > 0 ? { ops: done, of: ops.size, usage: summariseUsage(spent) } : undefined;
    this.progress.emit({ type: "started", run_id: id, caps: capsOf(this.state), elapsed_ms: activeMs, kept });
    this.announced = true;
    this.announceOps();
  }

  private announceOps(): void {
    const { changed, stopping, spent } = this.state;
    for (const op of changed) {
      const summary = summariseOp(op, !stopping);
      // A resume may go on with another model, which is known once the op starts again.
      if (summary.status === "running" && !this.started.has(op.id)) summary.model = undefined;
      this.progress.emit({ type: "op", op: summary, usage: summariseUsage(spent) });
    }
    changed.clear();
    const { lastAt } = this.state;
    if (lastAt - this.forecast.at < FORECAST_MS) return;
    const remaining_ms = remainingMs(this.state);
    if (remaining_ms !== undefined || this.forecast.known) this.progress.emit({ type: "forecast", remaining_ms });
    this.forecast = { at: lastAt, known: remaining_ms !== undefined };
  }

  synced(): Promise<void> {
    return this.journal.synced();
  }

  close(): Promise<void> {
    return this.journal.close();
  }
}
