/** Tells a run's watchers what came of each event. */

import type { Event } from "../engine/events.js";
import { optionalFailure } from "../engine/finish.js";
import type { Settings } from "../engine/settings.js";
import { lookUp, parentOf, type RunState, unanswered } from "../engine/state.js";
import { published } from "../plan/published.js";
import { remainingMs } from "./forecast.js";
import type { Progress, RunEvent } from "./progress.js";
import { capsOf, summariseOp, summariseQuestion, summariseUsage } from "./summaries.js";

/** A forecast looks at every op, so it is made no more often than this. */
const FORECAST_MS = 1000;

export class Announcer {
  /** The ops that have been given a model since the run was started or resumed. */
  private readonly started = new Set<string>();
  private announced = false;
  private forecast = { at: 0, known: false };
  /** As it was before the latest event. */
  private proposal: RunState["proposal"];

  constructor(
    private readonly state: RunState,
    private readonly progress: Progress,
  ) {
    this.proposal = state.proposal;
  }

  /** Takes an event that has just been applied. Returns the questions that it raises, to emit once it is stored. */
  observe(event: Event): RunEvent[] {
    const { state, progress, proposal } = this;
    this.proposal = state.proposal;
    if (event.type === "plan.accepted" && proposal) {
      progress.emit({ type: "plan", plan: published(proposal.plan), round: proposal.planner?.spec.round ?? 1 });
      this.forecast.at = 0;
    }
    if (event.type === "check.started")
      progress.emit({ type: "notice", level: "info", message: `Checking: ${state.settings.check}` });
    if (event.type === "check.started" || event.type === "check.ended")
      progress.emit({ type: "check", running: state.checking });
    for (const id of event.type === "message.received" ? event.ids : []) {
      const { number, receivedBy } = lookUp(state.messages, id);
      // A swarm would otherwise say so for each worker.
      const [first] = receivedBy;
      if (first) progress.info(`Your message ${number} has reached ${first.id}.`);
    }
    for (const decision of event.decided ?? []) {
      if (decision.type !== "escalated") continue;
      const why = lookUp(state.ops, decision.of).escalated?.from.failure.message.split("\n", 1)[0];
      progress.info(`"${decision.of}" starts over on ${decision.model}, as it failed: ${why}`);
    }
    if (event.type === "notice") progress.info(event.message);
    if (event.type === "warning") progress.warn(event.code, event.message);
    if ("model" in event && event.model) this.started.add(event.op);
    if (this.announced) this.announceOps();
    if (event.type !== "op.returned" || event.outcome.kind !== "suspended") return [];
    const op = lookUp(state.ops, event.op);
    return parentOf(op) ? [] : unanswered(op).map((each) => ({ type: "question", question: summariseQuestion(each) }));
  }

  /** Tells watchers that the run has started or resumed, and how its ops stand. */
  announce(): void {
    this.announceStart({ resumed: this.state.resumes > 0 });
    this.announceStanding();
  }

  /** `temporal` is the address of the run's cluster. `settings` are those of a resume that is not yet in the journal. */
  announceStart({ resumed, temporal, settings }: { resumed: boolean; temporal?: string; settings?: Settings }): void {
    const { id, ops, spent, activeMs } = this.state;
    const done = [...ops.values()].filter(({ status }) => status === "ok").length;
    const kept = resumed ? { ops: done, of: ops.size, usage: summariseUsage(spent) } : undefined;
    const caps = capsOf(settings ? { ...this.state, settings } : this.state);
    this.progress.emit({ type: "started", run_id: id, caps, elapsed_ms: activeMs, kept, temporal });
  }

  /** From now on, watchers are told how the ops stand. */
  announceStanding(): void {
    for (const op of this.state.ops.values()) if (op.status === "running") this.started.add(op.id);
    this.announced = true;
    this.announceOps();
  }

  private announceOps(): void {
    const { changed, stopping, spent } = this.state;
    for (const op of changed) {
      const summary = summariseOp(this.state, op, !stopping);
      // A resume may go on with another model, which is known once the op starts again.
      if (summary.status === "running" && !this.started.has(op.id)) summary.model = undefined;
      this.progress.emit({ type: "op", op: summary, usage: summariseUsage(spent) });
      const warning = optionalFailure(op);
      if (warning) this.progress.warn(warning.code, warning.message);
    }
    changed.clear();
    const { lastAt } = this.state;
    if (lastAt - this.forecast.at < FORECAST_MS) return;
    const remaining_ms = remainingMs(this.state);
    if (remaining_ms !== undefined || this.forecast.known) this.progress.emit({ type: "forecast", remaining_ms });
    this.forecast = { at: lastAt, known: remaining_ms !== undefined };
  }
}
