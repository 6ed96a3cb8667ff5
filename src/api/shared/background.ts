/**
 * A run that its user may leave is two processes. The background one has a session of its own, and does the work.
 * The viewer only shows and asks: it is the same command on a terminal, or a library call with `detach`.
 * This is what they say to each other, and the viewer's end of the line.
 */
import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { on } from "node:events";
import type { Code } from "../../common/codes.js";
import type { Env } from "../../common/env.js";
import { CoveyError } from "../../common/errors.js";
import type { User } from "../../runtime/options.js";
import type { RunEvent } from "../../runtime/progress.js";
import type { RunResult } from "../../runtime/result.js";

/** Set in the background process alone. */
export const BACKGROUND_VARIABLE = "COVEY_IN_BACKGROUND";

export type ToViewer =
  /** The command has read its input, and so needs the terminal no more. */
  | { type: "ready" }
  | { type: "event"; event: RunEvent }
  | { type: "prompt"; id: number; kind: keyof User; subject: unknown }
  | { type: "withdraw"; id: number }
  /** With `--detach`: the run is under way. */
  | { type: "detached" }
  | { type: "result"; result: RunResult }
  /** With no `code`, it is a fault in covey. */
  | { type: "failure"; message: string; code?: Code };

export type FromViewer =
  /** `prompts` are those that the viewer can put. */
  { type: "start"; prompts: (keyof User)[] } | { type: "reply"; id: number; reply: unknown } | { type: "cancel" };

export class BackgroundProcess {
  readonly child: ChildProcess;
  /** These two are kept from the messages that `next` has passed on. */
  runId?: string;
  result?: RunResult;
  private readonly messages: AsyncIterator<ToViewer[]>;

  /** `args` are Node's, and `stdio` must have an `ipc`. */
  constructor(args: string[], env: Env, stdio: StdioOptions) {
    this.child = spawn(process.execPath, args, { env: { ...env, [BACKGROUND_VARIABLE]: "1" }, detached: true, stdio });
    this.messages = on(this.child, "message", { close: ["close"] });
  }

  /** Undefined once the process has ended. If it failed, this rejects with its failure, when it has ended. */
  async next(): Promise<ToViewer | undefined> {
    const message: ToViewer | undefined = (await this.messages.next()).value?.[0];
    if (message?.type === "event" && message.event.type === "started") this.runId = message.event.run_id;
    if (message?.type === "result") this.result = message.result;
    if (message?.type !== "failure") return message;
    while (!(await this.messages.next()).done);
    throw message.code ? new CoveyError(message.message, { code: message.code }) : new Error(message.message);
  }

  send(message: FromViewer): void {
    // It may have just ended.
    if (this.child.connected) this.child.send(message, () => {});
  }

  /** Lets this process end while that one goes on. */
  leave(): void {
    if (this.child.connected) this.child.disconnect();
    this.child.stdout?.destroy();
    this.child.stderr?.destroy();
    this.child.unref();
  }

  /** For a process that has ended with no word of a run. */
  endedEarly(): string {
    const { signalCode, exitCode } = this.child;
    return `The background process ended (${signalCode ?? `exit ${exitCode}`}) before its run began.`;
  }
}
