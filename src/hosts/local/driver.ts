/** Drives a run in this process, until it ends. */
import { redactKeys } from "../../common/secrets.js";
import { lastOps } from "../../engine/deliverable.js";
import type { Ending } from "../../engine/events.js";
import { timeLeft } from "../../engine/scheduler.js";
import type { Op } from "../../engine/state.js";
import { Driver } from "../../runtime/driver.js";
import { learnFrom } from "../../runtime/forecast.js";
import type { Message } from "../../runtime/messages.js";
import { OpRunner } from "../../runtime/op-runner.js";
import type { User } from "../../runtime/options.js";
import { Prompts } from "../../runtime/prompts.js";
import { resultOf } from "../../runtime/read-result.js";
import type { RunResult } from "../../runtime/result.js";
import { reviewProposal } from "../../runtime/review.js";
import { refusalOf, savePlan } from "../../runtime/saved-plan.js";
import { warnOfUnused } from "../../runtime/script-warnings.js";
import { connectServers, type Session } from "../../runtime/session.js";
import { Tracer } from "../../runtime/tracing.js";
import { Workspace } from "../../runtime/workspace.js";
import { failureOf, isStorageFault } from "../../store/faults.js";
import type { Lock } from "../../store/lock.js";
import { describeLost, lostArtifacts } from "../../store/lost.js";
import { stoppingGit } from "../../workspace/git.js";
import { watchInbox } from "./inbox.js";
import type { FileLedger } from "./ledger.js";
import { Ops } from "./ops.js";

/** A run that finishes just in time still gets to join its work. */
const LEAST_GIT_MS = 5_000;

/** Rejects with a `CoveyError` if the first plan may not run. */
export async function drive(ledger: FileLedger, lock: Lock, session: Session): Promise<RunResult> {
  const tracer = new Tracer(ledger.state);
  // Servers can be slow to start, and whoever has heard that the run began may look at it now.
  for (const fact of session.progress.unrecorded(ledger.state)) ledger.record(fact);
  const { id, dryRun, job } = ledger.state;
  const mcp = dryRun && job.plan ? undefined : await connectServers(session, id);
  const withTools = { ...session, tools: [...session.tools, ...(mcp?.tools ?? [])] };
  try {
    return await tracer.run(() => new LocalDriver(ledger, withTools, tracer).run(lock));
  } finally {
    await mcp?.close();
  }
}

class LocalDriver extends Driver<FileLedger> {
  private readonly ops: Ops;
  private readonly workspace: Workspace;
  private readonly prompts: Prompts;
  private readonly stopped = new AbortController();
  private readonly aborted = new AbortController();
  private clock?: NodeJS.Timeout;
  private savedPlan?: object;
  protected wake = () => {};

  constructor(
    ledger: FileLedger,
    private readonly session: Session,
    tracer: Tracer,
  ) {
    super(ledger);
    this.workspace = new Workspace(ledger, session);
    const runner = new OpRunner(ledger, session, this.workspace, tracer);
    this.ops = new Ops(ledger, session.models, runner, { pause: this.pause, fault: this.onError });
    this.prompts = new Prompts(this.onError);
    ledger.onFailure = this.onError;
  }

  async run(lock: Lock): Promise<RunResult> {
    const { state, ledger } = this;
    const { signal, project, progress } = this.session;
    const began = Date.now();
    const take = async (message: Message) => {
      // Its sender may not know this process's keys.
      this.receive(message.kind === "tell" ? { ...message, text: redactKeys(message.text, project.env) } : message);
      await ledger.synced();
    };
    const cancel = () => this.receive({ kind: "cancel" });
    progress.onWarning = (warning) => this.recordWarning(warning);
    progress.warnings.forEach(progress.onWarning);
    const stopWatching = watchInbox(lock, take, this.onError);
    signal.addEventListener("abort", cancel);
    if (signal.aborted) cancel();
    let ending: Ending;
    try {
      this.savePlan();
      this.workspace.prepare();
      ending = await this.loop();
      const lost = ending.status === "ok" ? lostArtifacts(lastOps(state), ledger.folder.artifacts) : [];
      if (lost.length > 0) ending = { status: "failed", code: "missing-output", reason: `Some ${describeLost(lost)}.` };
      // An answer that came now would be recorded and never acted on. Its sender resumes the run instead.
      stopWatching();
      await this.ops.close();
      for (const script of this.session.models.scripts()) warnOfUnused(state, ending, script, progress.warn);
      const warning = learnFrom(state, project.dir, began);
      if (warning) progress.warn("history", warning);
      await this.inTime(() => this.workspace.close(this.orFault(ending))).catch(this.onError);
      ledger.record({ type: "run.ended", ...this.orFault(ending) });
    } finally {
      signal.removeEventListener("abort", cancel);
      stopWatching();
      progress.onWarning = undefined;
      clearTimeout(this.clock);
      await ledger.close();
    }
    if (this.refused !== undefined) throw refusalOf(this.refused, ledger.folder);
    // Whatever this process came to, a run whose end could not be saved has not ended well.
    return resultOf({ ...state, ending: this.orFault(ending) }, ledger.folder, false);
  }

  protected runOp = (op: Op) => this.ops.run(op);

  protected haltOp = (op: Op) => this.ops.halt(op);

  protected joinWork = () =>
    this.inTime(() => this.workspace.join()).catch((error: unknown) => {
      if (!this.aborted.signal.aborted || isStorageFault(error)) this.onError(error);
      return undefined;
    });

  protected checkWork = async (command: string) => {
    await this.saved();
    return this.workspace.check(command, this.aborted.signal);
  };

  /** Git must not be ahead of the journal. A failure to write has gone to `onError`. */
  private saved = () => Promise.allSettled([this.ledger.synced()]);

  protected canAsk = () => this.session.user.ask !== undefined;

  protected reviewPlan() {
    const { signal } = this.stopped;
    return reviewProposal(this.state, this.session, signal).catch((error: unknown) => {
      if (!signal.aborted) throw error;
      return undefined;
    });
  }

  protected interrupt(abort: boolean): void {
    this.ops.stop(abort);
    this.stopped.abort();
    if (abort) this.aborted.abort();
    this.prompts.withdraw(true);
  }

  protected readonly onError = (error: unknown): void => this.fail(failureOf(error, "The run had to stop: "));

  protected beforeAction(): undefined {
    // Each plan is saved before its review, and again once it has been accepted.
    if (this.state.proposal?.plan !== this.savedPlan) this.savePlan();
    this.prompts.withdraw();
    clearTimeout(this.clock);
  }

  protected idle(): Promise<void> {
    const { settings, running } = this.state;
    if (settings.timeout && running > 0) this.clock = setTimeout(this.timeOut, timeLeft(this.state, Date.now()));
    if (this.canAsk() && !this.state.stopping)
      this.prompts.askQuestions(this.state, this.ask, (message) => this.receive(message));
    return new Promise((resolve) => {
      this.wake = resolve;
    });
  }

  private readonly ask: NonNullable<User["ask"]> = async (question, signal) => {
    // Whoever sees the question may answer it through the journal.
    await this.ledger.synced();
    return this.session.user.ask?.(question, signal);
  };

  /** For git's work while no op runs, which a slow filter or merge driver could otherwise drag out for ever. */
  private async inTime<T>(work: () => Promise<T>): Promise<T> {
    await this.saved();
    const { state } = this;
    const left = Math.max(timeLeft(state, Date.now()), LEAST_GIT_MS);
    const timer = state.settings.timeout && setTimeout(this.timeOut, left);
    return stoppingGit(state.id, this.aborted.signal, work).finally(() => clearTimeout(timer));
  }

  private savePlan(): void {
    this.savedPlan = this.state.proposal?.plan;
    try {
      savePlan(this.state, this.ledger.folder);
    } catch (error) {
      this.onError(error);
    }
  }
}
