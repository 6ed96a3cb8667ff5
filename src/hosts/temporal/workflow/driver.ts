/** The Temporal host: carries out the scheduler's decisions as a workflow, until the run ends. */
import * as temporal from "@temporalio/workflow";
import { CancellationScope, condition, isCancellation, setHandler, workflowInfo } from "@temporalio/workflow";
import type { CheckResult, Ending, Fact, Stop } from "../../../engine/events.js";
import { CANCELLED, decide, overrules, timedOut, timeLeft } from "../../../engine/scheduler.js";
import { isOpen, openQuestions, type RunState } from "../../../engine/state.js";
import { MESSAGES, type Messages } from "../messages.js";
import * as protocol from "../protocol.js";
import { causeOf, chores, onceOn } from "./activities.js";
import { Ledger } from "./ledger.js";
import { Ops } from "./ops.js";
import { Review } from "./review.js";

/** No op has this id. */
const CHECK = "the check";
const LULL_MS = 300;
const LONGEST_LULL_WAIT_MS = 10_000;

export class Driver {
  private readonly ledger: Ledger;
  private readonly state: RunState;
  private readonly ops: Ops;
  private readonly review: Review;
  private readonly left: Set<string>;
  private reviewing?: CancellationScope;
  private checking?: CancellationScope;
  private aborting: boolean;
  private fault?: string;
  private refused?: string;
  /** Something has changed that no event tells of. */
  private stirred = false;

  constructor(private readonly opened: protocol.Opened) {
    const { attendance, carried } = opened;
    this.ledger = new Ledger(opened);
    this.state = this.ledger.state;
    const pause = (reason: string) => this.stop({ status: "paused", reason }, false);
    this.ops = new Ops(this.ledger, { pause, fail: this.fail }, carried?.workers);
    this.review = new Review(this.ledger, attendance);
    this.left = new Set(carried?.left);
    this.aborting = carried?.aborting ?? false;
    this.fault = carried?.fault;
    this.refused = carried?.refused;
  }

  run(): Promise<protocol.Closing> {
    const { ledger, opened } = this;
    const { run } = ledger;
    const { cancelRequested } = CancellationScope.current();
    // Temporal's own cancellation stops the run as covey's does, and must not cut its journal short.
    return CancellationScope.nonCancellable(async () => {
      this.track(ledger.keepSaving());
      if (opened.facts) await this.reopen(opened.facts);
      if (ledger.outdated) return { run, outdated: true };
      for (const id of [...ledger.placements.running.keys()]) this.track(this.ops.rejoin(id));
      this.listen();
      cancelRequested.catch(() => this.stop(CANCELLED, true));
      if (this.aborting) this.ops.stop(true);
      if (this.state.settings.timeout) this.track(this.keepTime());
      const ending = await this.loop();
      ledger.record({ type: "run.ended", ...(this.fault ? { status: "paused", reason: this.fault } : ending) });
      await ledger.saved();
      await condition(temporal.allHandlersFinished);
      return { run, outdated: ledger.outdated, refused: this.refused };
    });
  }

  private async reopen(facts: Fact[]): Promise<void> {
    const { ledger } = this;
    // Their times would count the hours for which the run lay dead as time spent on it.
    const { lastAt } = this.state;
    await Promise.all([...ledger.placements.running.keys()].map((id) => this.ops.recover(id, lastAt)));
    for (const fact of facts) ledger.record(fact);
    await ledger.saved();
  }

  private listen(): void {
    const on = <Name extends keyof Messages>(name: Name, take: (message: Messages[Name]) => void) =>
      setHandler(temporal.defineSignal<[unknown]>(name), (given) => {
        // Anyone can send a signal by hand, and one that threw would stop the workflow for good.
        const message = MESSAGES[name].safeParse(given ?? {}).data as Messages[Name] | undefined;
        if (message) take(message);
        else temporal.log.warn(`Ignored a malformed "${name}" signal`);
        this.stirred = true;
      });
    on("cancel", () => this.stop(CANCELLED, true));
    on("reply", (reply) => this.review.reply(reply));
    on("attend", ({ attendance }) => {
      this.review.attend(attendance);
      this.left.clear();
    });
    on("answer", ({ id, answer }) => {
      if (this.state.ending || !isOpen(this.state, id)) return;
      if (answer !== undefined) this.ledger.record({ type: "question.answered", id, answer });
      else this.left.add(id);
    });
    setHandler(temporal.defineQuery<protocol.Prompting>(protocol.PROMPT_QUERY), () => ({
      run: this.ledger.run,
      pending: this.review.pending,
    }));
    setHandler(temporal.defineUpdate<protocol.Ruling[], [protocol.Report]>(protocol.REPORT_UPDATE), (report) =>
      this.ops.hear(report),
    );
  }

  private async loop(): Promise<Ending> {
    const { state, ledger } = this;
    for (;;) {
      if (ledger.outdated) return CANCELLED;
      if (this.isLong()) await this.continueAsNew();
      if (!state.stopping && timeLeft(state, Date.now()) <= 0) this.stop(timedOut(state), true);
      const decision = decide(state);
      if (decision.kind === "start") this.track(this.ops.run(decision.op));
      else if (decision.kind === "join") await this.join();
      else if (decision.kind === "check") this.track(this.check(decision.command));
      else if (decision.kind === "synthesize") ledger.record({ type: "synthesis.due" });
      else if (decision.kind === "end" && !this.isAsking()) return decision.ending;
      else {
        if (decision.kind === "review" && !this.reviewing) this.track(this.reviewPlan());
        const { recorded } = ledger;
        this.stirred = false;
        await condition(() => this.stirred || ledger.recorded > recorded || this.isLong());
      }
    }
  }

  private isLong(): boolean {
    return workflowInfo().continueAsNewSuggested && !this.state.checking;
  }

  /** Whether the user at the client has yet to answer a question, or to leave it. */
  private isAsking(): boolean {
    if (!this.review.attendance.ask || this.state.stopping) return false;
    return openQuestions(this.state).some(({ id }) => !this.left.has(id));
  }

  /** Ops that workers have claimed go on meanwhile, and the next execution rejoins them. */
  private async continueAsNew(): Promise<never> {
    // Temporal refuses to close an execution that has unread events, and replays it to try again.
    for (let waited = 0, seen = -1; waited < LONGEST_LULL_WAIT_MS && seen < this.ledger.recorded; waited += LULL_MS) {
      seen = this.ledger.recorded;
      await temporal.sleep(LULL_MS);
    }
    await condition(temporal.allHandlersFinished);
    const { opens, unsaved } = this.ledger.handOver();
    const carried = {
      unsaved,
      aborting: this.aborting,
      fault: this.fault,
      left: [...this.left],
      refused: this.refused,
      workers: this.ops.handOver(),
    };
    const opening: protocol.Opening = { opens, run: opens.run, attendance: this.review.attendance, carried };
    return temporal.continueAsNew(opening);
  }

  /** The loop looks again once `work` is done. */
  private track(work: Promise<void>): void {
    work
      .catch((error: unknown) => isCancellation(error) || this.fail(`The run had to stop: ${causeOf(error)}`))
      .then(() => {
        this.stirred = true;
      });
  }

  private async keepTime(): Promise<void> {
    const { state } = this;
    for (;;) {
      await condition(() => state.running > 0);
      const left = timeLeft(state, Date.now());
      if (left <= 0) return this.stop(timedOut(state), true);
      await temporal.sleep(left);
    }
  }

  private async join(): Promise<void> {
    const done = await chores.joinWork(await this.ledger.saved());
    if (done.fault === undefined) return this.ledger.record(done.fact);
    this.fail(done.fault);
    this.state.joined = {};
  }

  private async check(command: string): Promise<void> {
    const { ledger } = this;
    const { checkWork } = onceOn(protocol.slotQueue(workflowInfo().taskQueue));
    let result: CheckResult | undefined;
    ledger.record({ type: "check.started" });
    this.checking = new CancellationScope();
    try {
      const done = await this.checking.run(async () => checkWork({ ...(await ledger.saved()), command }));
      if (done.fault === undefined) result = done.result;
      else this.fail(done.fault);
    } catch (error) {
      // A check whose worker was lost is still owed, so it runs again.
      if (!(error instanceof temporal.ActivityFailure && error.cause instanceof temporal.TimeoutFailure)) throw error;
      const tooOften = this.ops.countLoss(CHECK);
      if (tooOften) this.fail(`The run's check ${tooOften}, with the workers that ran it.`);
    } finally {
      ledger.record({ type: "check.ended", result });
    }
  }

  private async reviewPlan(): Promise<void> {
    this.reviewing = new CancellationScope();
    try {
      const done = await this.reviewing.run(() => this.review.run());
      if (this.state.stopping) return;
      if ("fault" in done) return this.fail(done.fault);
      if ("fact" in done) return this.ledger.record(done.fact);
      if (this.state.rounds === 1) this.refused = done.refused;
      this.stop({ status: "paused", reason: done.refused }, false);
    } finally {
      this.reviewing = undefined;
    }
  }

  private stop(stop: Stop, abort: boolean): void {
    if (this.state.ending) return;
    if (overrules(stop, this.state)) this.ledger.record({ type: "run.stopping", ...stop });
    this.aborting ||= abort;
    this.ops.stop(abort);
    this.reviewing?.cancel();
    if (abort) this.checking?.cancel();
  }

  private readonly fail = (reason: string): void => {
    this.fault ??= reason;
    this.stop({ status: "paused", reason: this.fault }, true);
  };
}
