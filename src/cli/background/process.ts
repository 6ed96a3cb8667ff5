/** The viewer of a command: starts this same command in the background, and stands for the run that it makes. */
import { fstatSync } from "node:fs";
import { BackgroundProcess, type ToViewer } from "../../front-end/helpers.js";
import type { RunEvent, RunResult, User } from "../../index.js";
import { library } from "../commands/command.js";
import type { ProjectFlags } from "../flags.js";
import type { Control, Followed } from "../follow.js";

type Put = (subject: unknown, signal: AbortSignal) => Promise<unknown>;

/** A shell's `<(command)` is the path of an open file, which the background process must have under the same number. */
function stdioFor(args: string[]) {
  const stdio: (number | "ignore" | "pipe" | "ipc")[] = [0, "pipe", "pipe"];
  for (const arg of args) {
    const fd = Number(/(?:^|=)\/(?:dev|proc\/self)\/fd\/(\d{1,4})$/.exec(arg)?.[1]);
    if (fd > 2 && isOpen(fd)) stdio[fd] = fd;
  }
  return [...Array.from(stdio, (each) => each ?? "ignore"), "ipc" as const];
}

function isOpen(fd: number): boolean {
  try {
    const stats = fstatSync(fd);
    return stats.isFIFO() || stats.isFile();
  } catch {
    return false;
  }
}

export class BackgroundCommand extends BackgroundProcess {
  private readonly written: { stream: NodeJS.WriteStream; bytes: Buffer }[] = [];

  constructor(private readonly project: ProjectFlags) {
    const args = process.argv.slice(1);
    super([...process.execArgv, ...args], process.env, stdioFor(args));
    for (const name of ["stdout", "stderr"] as const)
      this.child[name]?.on("data", (bytes: Buffer) => this.written.push({ stream: process[name], bytes }));
  }

  /** Resolves to false if the command ended with no run to follow. Rejects with its failure. */
  async ready(): Promise<boolean> {
    if ((await this.next())?.type === "ready") return true;
    await this.outcome();
    return false;
  }

  follow(control: Control): Followed {
    return { events: this.events(control), result: () => this.outcome(), leave: () => this.leave() };
  }

  /** Passes on what the background process printed, once no view is in its way. */
  flush(): void {
    for (const { stream, bytes } of this.written.splice(0)) stream.write(bytes);
  }

  private async *events({ signal, user = {}, leave }: Control): AsyncGenerator<RunEvent> {
    const open = new Map<number, AbortController>();
    this.send({ type: "start", prompts: Object.keys(user) as (keyof User)[] });
    signal.addEventListener("abort", () => this.send({ type: "cancel" }));
    if (signal.aborted) this.send({ type: "cancel" });
    for (let message = await this.next(); message; message = await this.next()) {
      if (message.type === "event") yield message.event;
      else if (message.type === "prompt") {
        const withdrawn = new AbortController();
        open.set(message.id, withdrawn);
        this.put(message, user, withdrawn.signal);
      } else if (message.type === "withdraw") open.get(message.id)?.abort();
      else if (message.type === "detached") leave();
    }
  }

  private async put({ id, kind, subject }: ToViewer & { type: "prompt" }, user: User, signal: AbortSignal) {
    try {
      this.send({ type: "reply", id, reply: await (user[kind] as Put)(subject, signal) });
    } catch (error) {
      // It ends the iteration of `messages`, and so this process. The run goes on.
      this.leave();
      this.child.emit("error", error);
    }
  }

  private async outcome(): Promise<RunResult | undefined> {
    if (this.result || this.child.exitCode === 0) return this.result;
    if (this.runId) return (await library()).showRun(this.runId, { cwd: this.project.cwd });
    throw new Error(this.endedEarly());
  }
}
