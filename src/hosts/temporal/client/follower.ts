/** Sees a run on Temporal through: tells its progress from the journal, and puts its prompts to the user. */

import { setTimeout as sleep } from "node:timers/promises";
import { CoveyError } from "../../../common/errors.js";
import type { Event } from "../../../engine/events.js";
import type { Settings } from "../../../engine/settings.js";
import type { RunState } from "../../../engine/state.js";
import { Announcer } from "../../../runtime/announcer.js";
import type { RunOptions, User } from "../../../runtime/options.js";
import type { Progress } from "../../../runtime/progress.js";
import { Prompts } from "../../../runtime/prompts.js";
import { resultOf } from "../../../runtime/read-result.js";
import type { RunResult } from "../../../runtime/result.js";
import { refusalOf } from "../../../runtime/saved-plan.js";
import { type Call, oneAtATime } from "../../../runtime/session.js";
import { type JournalReading, readJournal } from "../../../store/journal.js";
import { readLink } from "../../../store/link.js";
import type { RunFolder } from "../../../store/runs.js";
import type { PromptSupport, Reply, Signal } from "../messages.js";
import type { Prompt } from "../protocol.js";
import { failureIn } from "../protocol.js";
import { pull } from "./pull.js";
import type { Remote } from "./remote.js";

const QUERY_MS = 30_000;
const PULL_MS = 100;
const LOOK_MS = 2000;
/** A run outlasts its storage or its cluster being out of reach, and so does its client, for this long. */
const LONGEST_OUTAGE_MS = 120_000;

export function promptSupportOf({ user = {} }: RunOptions): PromptSupport {
  return { ask: Boolean(user.ask), confirm: Boolean(user.confirm), preview: Boolean(user.preview) };
}

/** Resolves to whether the run's workflow is running, and warns of what holds it up. */
export async function checkOn(folder: RunFolder, remote: Remote, progress: Progress): Promise<boolean> {
  const { address, namespace, taskQueue, storage } = readLink(folder);
  // One at a time: a call that is left retrying throws, past any catch, once the connection has been closed.
  const { running, stuck, ignored } = await remote.look();
  const served = await remote.hasWorkers();
  const { warn } = progress;
  if (running && (ignored || !served)) {
    warn(
      "no-worker",
      `No worker is taking work from the task queue ${taskQueue} (namespace ${namespace}), so the run waits. ` +
        `Start one with: covey worker --temporal ${address}`,
    );
  }
  if (stuck)
    warn(
      "workers-failing",
      `Workers keep failing at this run. See their output, and check that they reach ${storage}.`,
    );
  return running;
}

export class Follower {
  private readonly state: RunState;
  private readonly announcer: Announcer;
  private readonly user: User;
  private readonly options: RunOptions;
  private readonly progress: Progress;
  private readonly prompts = new Prompts((error) => {
    this.fault = { error };
  });
  /** The id of the review's prompt that waits for a reply. */
  private prompt?: string;
  private readonly replied = new Set<string>();
  /** The warnings that the workflow has been sent. */
  private readonly sent = new Set<string>();
  private queryAt = 0;
  /** The workflow has yet to store its resume, so the journal tells of the last stop. */
  private resuming = false;
  private cancelled = false;
  private fault?: { error: unknown };

  constructor(
    private readonly folder: RunFolder,
    private reading: JournalReading,
    private readonly remote: Remote,
    { options, progress }: Call,
  ) {
    this.state = reading.state;
    this.options = options;
    this.progress = progress;
    this.announcer = new Announcer(reading.state, progress);
    this.user = oneAtATime(options.user ?? {});
  }

  /**
   * `settings` are those that the run has just been resumed with. Rejects with a `CoveyError` if the first plan may
   * not run.
   */
  async run(settings?: Settings): Promise<RunResult> {
    const { state, folder, remote } = this;
    this.resuming = settings !== undefined;
    this.announcer.announceStart({ resumed: this.resuming, temporal: readLink(folder).address, settings });
    if (!this.resuming) this.announcer.announceStanding();
    try {
      await this.follow();
    } finally {
      this.prompts.withdraw(true);
    }
    const { refused, outdated } = await remote.closing();
    if (outdated)
      throw new CoveyError(`Run ${folder.id} was resumed from elsewhere first. See: covey show ${folder.id}`, {
        code: "still-running",
      });
    if (refused) throw refusalOf(failureIn(refused), folder);
    return resultOf(state, folder, false);
  }

  private async follow(): Promise<void> {
    let [lookedAt, reachedAt] = [0, Date.now()];
    for (let running = true; ; await sleep(PULL_MS)) {
      try {
        if (this.options.signal?.aborted && !this.cancelled) await this.cancel();
        if (Date.now() - lookedAt > LOOK_MS) {
          running = await checkOn(this.folder, this.remote, this.progress);
          lookedAt = Date.now();
        }
        await this.read();
        if (!running || (this.state.ending && !this.resuming)) return;
        await this.sendWarnings();
        await this.askUser();
        reachedAt = Date.now();
      } catch (error) {
        if (!(error instanceof CoveyError)) throw error;
        if (Date.now() - reachedAt > LONGEST_OUTAGE_MS) {
          const next = `The run may be going on. Follow it again with: covey resume ${this.folder.id}`;
          throw new CoveyError(`${error.message}\n${next}`, { cause: error, code: error.code });
        }
        this.progress.warn("unreachable", `${error.message.split("\n")[0]} Trying again.`);
        await sleep(LOOK_MS);
      }
      if (this.fault) throw this.fault.error;
    }
  }

  private async sendWarnings(): Promise<void> {
    for (const { code, message } of this.progress.unrecorded(this.state)) {
      if (!this.sent.has(message)) await this.remote.send({ kind: "warning", code, message });
      this.sent.add(message);
    }
  }

  private async cancel(): Promise<void> {
    await this.remote.send({ kind: "cancel" });
    this.cancelled = true;
  }

  private async read(): Promise<void> {
    const { folder, announcer } = this;
    const link = await pull(folder, this.options.env ?? process.env);
    if (link.end.bytes === this.reading.end.bytes) return;
    const onEvent = (event: Event) => {
      for (const question of announcer.observe(event)) this.progress.emit(question);
      if (event.type !== "run.resumed" || !this.resuming) return;
      this.resuming = false;
      announcer.announceStanding();
    };
    this.reading = readJournal(folder.journal, { since: this.reading, onEvent });
  }

  private async askUser(): Promise<void> {
    const { state, user, remote } = this;
    const idle = this.resuming || this.options.signal?.aborted || state.stopping !== undefined;
    const reviewed = !idle && state.proposal && !state.dryRun && (user.confirm || user.preview);
    // Each query costs a write to storage. While the user thinks, one is needed only to learn that another has replied.
    const due = reviewed && Date.now() >= this.queryAt;
    const pending = due ? await remote.prompt(this.options.signal) : undefined;
    if (pending && !this.replied.has(pending.id)) this.queryAt = Date.now() + QUERY_MS;
    this.prompt = pending?.id ?? (reviewed ? this.prompt : undefined);
    if (!reviewed) this.queryAt = 0;
    this.prompts.withdraw(idle);
    const send = (signal: Signal) => this.options.signal?.aborted || remote.send(signal);
    if (pending) {
      const { id, prompt } = pending;
      this.prompts.ask({
        id,
        isNeeded: () => this.prompt === id,
        put: (signal) => this.put(prompt, signal),
        send: async (reply) => {
          this.replied.add(id);
          await send({ kind: "reply", prompt: id, reply });
          this.queryAt = 0;
        },
      });
    }
    if (user.ask && !idle) this.prompts.askQuestions(state, user.ask, send);
  }

  private async put(prompt: Prompt, signal: AbortSignal): Promise<Reply> {
    const { confirm, preview } = this.user;
    try {
      if (prompt.kind === "confirm") return (await confirm?.(prompt.message, signal)) ?? false;
      return (await preview?.(prompt.preview, signal)) ?? { action: "run" };
    } catch (error) {
      if (!(error instanceof CoveyError)) throw error;
      return { action: "defer", code: error.code, message: error.message };
    }
  }
}
