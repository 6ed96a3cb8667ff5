/** The background process's side: the viewer, as a user who may leave at any time. */
import { closeSync, openSync } from "node:fs";
import { devNull } from "node:os";
import { BACKGROUND_VARIABLE, type FromViewer, type ToViewer } from "../../front-end/helpers.js";
import { CoveyError, type Run, type RunEvent, type RunResult, type User } from "../../index.js";

type PromptKind = keyof User;

/** How long `--detach` waits to hear whether Temporal's workers can run the run. They may all be busy. */
const WORKERS_MS = 10_000;

/** What a prompt comes to with nobody there. A failure pauses the run with its plan saved, for `covey attach`. */
const UNATTENDED: Record<PromptKind, (subject: unknown) => undefined> = {
  ask: () => undefined,
  confirm(request) {
    throw new CoveyError(`${request}\nThat waits for your consent.`, { code: "needs-access" });
  },
  preview() {
    throw new CoveyError("The plan waits for you to review it.", { code: "needs-answer" });
  },
};

/** A local run has passed its checks by the time it starts. On Temporal, a worker makes them afterwards. */
function isUnderWay(event: RunEvent): boolean {
  if (event.type === "started") return !event.temporal || event.kept !== undefined;
  if (event.type === "notice") return event.code === "no-worker";
  return event.type === "plan" || (event.type === "op" && event.op.model !== undefined);
}

class Viewer {
  private readonly cancelled = new AbortController();
  private readonly left = new AbortController();
  private readonly replies = new Map<number, (reply: unknown) => void>();
  private prompts: PromptKind[] = [];
  private asked = 0;
  private started?: RunEvent & { type: "started" };

  constructor() {
    // Until it is ready, the command may be reading a terminal that the user has gone back to.
    process.once("disconnect", this.exit);
    process.channel?.unref();
  }

  private readonly exit = () => process.exit(1);

  send(message: ToViewer): void {
    // A viewer that has gone is no reason to stop the run.
    if (process.connected) process.send?.(message, undefined, undefined, () => {});
  }

  /**
   * Resolves once the run has stopped, and says whether this process started it. `signal` cancels the run, and `left`
   * fires when the viewer has gone.
   */
  async serve(
    start: (control: { signal: AbortSignal; left: AbortSignal; user: User }) => Run,
    detach: boolean,
  ): Promise<{ result?: RunResult; started: boolean }> {
    const { signal } = this.cancelled;
    await this.meet();
    let timer: NodeJS.Timeout | undefined;
    const stop = () => (this.started?.temporal ? process.exit(1) : this.cancelled.abort());
    process.on("SIGTERM", stop).on("SIGINT", () => this.cancelled.abort());
    try {
      const run = start({ signal, left: this.left.signal, user: this.user(detach) });
      for await (const event of run.events) {
        if (!this.left.signal.aborted) this.send({ type: "event", event });
        if (event.type === "started") {
          this.started = event;
          if (detach) timer = setTimeout(() => this.detach(), WORKERS_MS);
        }
        if (detach && this.started && isUnderWay(event)) this.detach();
      }
      return { result: await run, started: this.started !== undefined };
    } catch (error) {
      if (!signal.aborted) throw error;
      return { started: this.started !== undefined };
    } finally {
      clearTimeout(timer);
      process.channel?.unref();
    }
  }

  /** Lets go of the terminal, and resolves once the viewer has it. */
  private meet(): Promise<void> {
    closeSync(0);
    openSync(devNull, "r");
    process.off("disconnect", this.exit).on("SIGHUP", () => {});
    process.channel?.ref();
    this.send({ type: "ready" });
    return new Promise((resolve) => {
      const gone = () => {
        // Nobody has been told of a run, so nobody would look for one.
        if (!this.started) this.cancelled.abort();
        // A run on Temporal needs this process only to notify.
        if (this.started?.temporal && !this.started.notifies && !this.cancelled.signal.aborted) process.exit(0);
        this.left.abort();
        resolve();
      };
      if (!process.connected) gone();
      process.once("disconnect", gone).on("message", (message: FromViewer) => {
        if (message.type === "cancel") this.cancelled.abort();
        else if (message.type === "reply") this.replies.get(message.id)?.(message.reply);
        else {
          this.prompts = message.prompts;
          resolve();
        }
      });
    });
  }

  private detach(): void {
    if (!this.left.signal.aborted) this.send({ type: "detached" });
    this.left.abort();
  }

  /** With `detach`, a question stops its branch, and consent is asked for only until the run is under way. */
  private user(detach: boolean): User {
    const kinds = detach ? ["confirm" as const] : this.prompts;
    const put = (kind: PromptKind) => (subject: unknown, signal: AbortSignal) => this.put(kind, subject, signal);
    return Object.fromEntries(kinds.map((kind) => [kind, put(kind)]));
  }

  private async put(kind: PromptKind, subject: unknown, signal: AbortSignal): Promise<unknown> {
    // The event that detaches the run may have been given, and not yet heard.
    await new Promise(setImmediate);
    const left = this.left.signal;
    if (left.aborted) return UNATTENDED[kind](subject);
    if (!this.prompts.includes(kind)) return false;
    const id = ++this.asked;
    const withdraw = () => this.send({ type: "withdraw", id });
    let leave = () => {};
    const replied = await new Promise<{ reply: unknown } | undefined>((resolve) => {
      leave = () => resolve(undefined);
      left.addEventListener("abort", leave);
      signal.addEventListener("abort", withdraw);
      this.replies.set(id, (reply) => resolve({ reply }));
      this.send({ type: "prompt", id, kind, subject });
      if (signal.aborted) withdraw();
    });
    left.removeEventListener("abort", leave);
    signal.removeEventListener("abort", withdraw);
    this.replies.delete(id);
    return replied ? replied.reply : UNATTENDED[kind](subject);
  }
}

/** Undefined unless this is a background process. */
export const viewer = process.env[BACKGROUND_VARIABLE] && process.send ? new Viewer() : undefined;
// A covey that one of the run's commands starts is no background process.
delete process.env[BACKGROUND_VARIABLE];
