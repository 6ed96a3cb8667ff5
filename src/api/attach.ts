/** Follows a run that another process owns, or owned, as the call that started it would. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Code } from "../common/codes.js";
import { hasCode } from "../common/errors.js";
import type { Event } from "../engine/events.js";
import { openQuestions, type Question, type RunState, runningMs } from "../engine/state.js";
import { Announcer } from "../runtime/announcer.js";
import type { ProjectOptions, ResumeOptions, RunOptions, User } from "../runtime/options.js";
import { type Progress, type Run, type RunEvent, watchable } from "../runtime/progress.js";
import { resultOf } from "../runtime/read-result.js";
import type { RunResult } from "../runtime/result.js";
import { refusalOf } from "../runtime/saved-plan.js";
import { summariseQuestion, summariseRun } from "../runtime/summaries.js";
import type { JournalReading } from "../store/journal.js";
import { isOnTemporal } from "../store/link.js";
import { whoMade } from "../store/maker.js";
import type { RunFolder } from "../store/runs.js";
import { answerRun } from "./answer.js";
import { resumeWith } from "./resume.js";
import { refuseUnknown } from "./shared/options.js";
import { findRun, hostOf, readRun } from "./shared/runs.js";

export interface AttachOptions extends ProjectOptions {
  /** Is asked the run's questions, and for the consent that its plan waits for. */
  user?: User;
  /** Only leaves: the result is then the run as it stands. */
  signal?: AbortSignal;
  /** For the resume, in this process, of a run that had stopped to wait for what `user` then gave. */
  resume?: RunOptions;
}

/** Why a run may pause with a plan on offer, other than that plan's review. */
const NOT_REFUSALS: (Code | undefined)[] = ["timeout", "disk-full", "storage", "internal", "worker-lost"];
const AWAITS_PERSON: (Code | undefined)[] = ["needs-access", "needs-answer"];
/** A review on Temporal that takes this long has lost its client. */
const ABANDONED_MS = 3000;

/**
 * Gives a run's events until it stops, and then settles as the call that started it did. Any number may be attached
 * at once. A run that has stopped is resumed only for the answer or the consent that it waits for.
 */
export function attachRun(run: string, options: AttachOptions = {}): Run {
  return watchable(async (progress) => {
    refuseUnknown(options, ["cwd", "env", "temporal", "user", "signal", "resume"]);
    const { cwd, env, temporal } = options;
    return new Attachment(findRun(run, { cwd, env }), { cwd, env, temporal }, options, progress).follow();
  });
}

class Attachment {
  private reading?: JournalReading;
  private announcer?: Announcer;
  private shown = false;
  private live = false;
  private readonly asked = new Set<string>();
  /** The question that the user is looking at. It is `replied` to with undefined if they leave it open. */
  private prompt?: { question: Question; withdrawn: AbortController; replied?: Promise<string | undefined> };

  constructor(
    private readonly folder: RunFolder,
    private readonly project: ProjectOptions,
    private readonly options: AttachOptions,
    private readonly progress: Progress,
  ) {}

  async follow(): Promise<RunResult> {
    const { folder } = this;
    const { pollMs } = await hostOf(folder);
    const stopTiming = this.progress.listen((event) => this.addTime(event));
    try {
      for (; ; await sleep(pollMs)) {
        const { state, live } = await this.read();
        if (this.options.signal?.aborted) return await resultOf(state, folder, live);
        const answers = await this.ask(state, live);
        const goesOn = answers !== undefined || (await this.takesReview(state, live));
        const resumed = goesOn && (await this.resume(answers));
        if (resumed) return resumed;
        if (!live && !this.prompt && !goesOn) return await this.outcome(state);
      }
    } finally {
      stopTiming();
      this.prompt?.withdrawn.abort();
    }
  }

  /** The journal counts time only up to an event, and a watcher who comes late has not seen the rest pass. */
  private addTime(event: RunEvent): void {
    const state = this.reading?.state;
    if (!state || !this.live || state.ending || state.running === 0) return;
    const since = Math.max(0, Date.now() - state.lastAt);
    if (event.type === "started") event.elapsed_ms += since;
    const op = event.type === "op" && state.ops.get(event.op.id);
    if (op && op.status === "running") event.op.duration_ms = op.activeMs + runningMs(state, op) + since;
  }

  private async read(): Promise<{ state: RunState; live: boolean }> {
    const { folder, progress } = this;
    const onEvent = (event: Event) => {
      if (!this.announcer) return;
      for (const question of this.announcer.observe(event)) progress.emit(question);
      if ("op" in event) this.tellActivity(event.op);
    };
    const reading = await readRun(folder, this.project, { since: this.reading, onEvent });
    const { state } = reading;
    const { status, temporal } = summariseRun(state, folder, reading.live);
    this.reading = reading;
    this.live = reading.live;
    if (!this.announcer) {
      this.announcer = new Announcer(state, progress);
      this.announcer.announceStart({ resumed: false, temporal });
      for (const { code, message } of state.warnings.values()) progress.warn(code, message);
    }
    // The ops of a run that has stopped are no news, unless it is resumed meanwhile.
    if (status === "running" && !this.shown) {
      this.shown = true;
      this.announcer.announceStanding();
      if (state.checking) progress.emit({ type: "check", running: true });
      for (const id of state.ops.keys()) this.tellActivity(id);
      for (const open of openQuestions(state)) progress.emit({ type: "question", question: summariseQuestion(open) });
    }
    // An owner holds the lock a little before its resume is in the journal, and a little after its end.
    return { state, live: status === "running" || reading.live };
  }

  /** The journal tells only whether a model is being waited for. */
  private tellActivity(op_id: string): void {
    const op = this.reading?.state.ops.get(op_id);
    if (op?.status !== "running") return;
    this.progress.emit({ type: "activity", op_id, activity: op.reservation ? "thinking" : "working" });
  }

  /** Puts one question at a time. Resolves to an answer that no live run has taken. */
  private async ask(state: RunState, live: boolean): Promise<ResumeOptions["answers"]> {
    const { prompt } = this;
    const { user } = this.options;
    if (prompt && (prompt.replied || prompt.question.answer !== undefined || state.ending?.status === "cancelled")) {
      this.prompt = undefined;
      prompt.withdrawn.abort();
      const { id } = prompt.question;
      const answer = await prompt.replied;
      try {
        if (answer?.trim() && !(await answerRun(this.folder.id, id, answer, this.project))) return { [id]: answer };
      } catch (error) {
        if (!hasCode(error, "no-such-question")) throw error;
        this.progress.info(`Your answer was not used, as ${id} had been answered from elsewhere.`);
      }
    }
    const waits = live || state.ending?.status === "needs_user_input";
    const question = waits && !this.prompt && openQuestions(state).find(({ id }) => !this.asked.has(id));
    if (!question || !user?.ask) return undefined;
    const next: NonNullable<Attachment["prompt"]> = { question, withdrawn: new AbortController() };
    const reply = user.ask(summariseQuestion(question), next.withdrawn.signal);
    Promise.allSettled([reply]).then(() => Object.assign(next, { replied: reply }));
    this.asked.add(question.id);
    this.prompt = next;
    return undefined;
  }

  /** Whether its plan waits for a person, and this is one. */
  private async takesReview(state: RunState, live: boolean): Promise<boolean> {
    const { proposal, ending, dryRun, lastAt } = state;
    const waits = live
      ? isOnTemporal(this.folder) && !ending && Date.now() - lastAt > ABANDONED_MS
      : ending?.status === "paused" && AWAITS_PERSON.includes(ending.code);
    if (!proposal || dryRun || !waits) return false;
    if (!this.options.user?.confirm) {
      if (live) this.progress.info("Its plan has yet to be reviewed. If that needs you, attach in a terminal.");
      return false;
    }
    // A folder that came with the project could claim to wait, and so be run by a mere look at it.
    return (await whoMade(state, this.folder, this.project.env ?? process.env)) === "user";
  }

  /** Undefined if another process has resumed it first. */
  private async resume(answers: ResumeOptions["answers"]): Promise<RunResult | undefined> {
    const { user, signal, resume } = this.options;
    const { folder, progress, project } = this;
    this.live = false;
    const going = resumeWith(folder.id, { ...project, user, ...resume, answers }, progress);
    const left = new Promise<undefined>((resolve) => signal?.addEventListener("abort", () => resolve(undefined)));
    try {
      const result = await Promise.race([going, left]);
      if (result) return result;
      const { state, live } = await readRun(folder, project);
      return await resultOf(state, folder, live);
    } catch (error) {
      if (!hasCode(error, "still-running")) throw error;
      for (const [id, answer] of Object.entries(answers ?? {})) {
        if (!(await answerRun(folder.id, id, answer, project))) return this.resume(answers);
      }
      return undefined;
    }
  }

  private outcome(state: RunState): Promise<RunResult> {
    const { proposal, rounds, ending, dryRun } = state;
    if (proposal && rounds === 1 && !dryRun && ending?.status === "paused" && !NOT_REFUSALS.includes(ending.code))
      throw refusalOf({ code: ending.code ?? "bad-input", message: ending.reason ?? "" }, this.folder);
    return resultOf(state, this.folder, false);
  }
}
