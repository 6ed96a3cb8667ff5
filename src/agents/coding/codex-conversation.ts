/** One thread with Codex: its turns, and what it asks and reports during them. */

import type { Encoded } from "../images.js";
import type { Conversation, Launch, Listener } from "./adapter.js";
import { Approval, type Envelope, type Item, Notice, type Turn } from "./codex-messages.js";
import type { Rpc } from "./codex-rpc.js";
import { Fault, faultOfStatus } from "./fault.js";
import type { Action } from "./permit.js";
import { Owed } from "./program.js";

/** How often to look for a message while one of its tools runs. */
const LOOK_MS = 50;

function faultOf({ error }: Turn): Fault {
  const { message = "its turn failed", codexErrorInfo: info } = error ?? {};
  if (typeof info !== "string") return new Fault(faultOfStatus(Object.values(info ?? {})[0]?.httpStatusCode), message);
  if (info.endsWith("LimitExceeded")) return new Fault("limit", message);
  return new Fault(info === "unauthorized" ? "login" : "error", message);
}

export class CodexConversation implements Conversation {
  private readonly ends = new Owed<Turn>();
  /** The files that each patch in flight would change. */
  private readonly patches = new Map<string, string[]>();
  /** Its own tools that are at work. */
  private readonly running = new Set<string>();
  /** A message that it has been sent, and will take up before its next step. */
  private steered?: ReturnType<Listener["message"]>;
  private turnId?: string;
  private said = "";
  /** The step in flight has ended with text, so no other should follow. */
  private last = false;
  /** An earlier step of this turn seemed to be its last: text was followed by a call that Codex does not report. */
  private misled = false;
  /** A step was sent before it could be stopped, and has not been reported. */
  private slipped = false;
  private stopped = false;
  private total = 0;

  constructor(
    readonly id: string,
    readonly model: string,
    private readonly rpc: Rpc,
    private readonly launch: Launch,
    private readonly listener: Listener,
    private readonly server: string,
  ) {
    rpc.serve = (message) => this.serve(message);
  }

  async turn(text: string, images: Encoded[]): Promise<string | undefined> {
    Object.assign(this, { said: "", last: false, misled: false, slipped: false, stopped: false, turnId: undefined });
    const ended = this.ends.expect("turn");
    const effort = this.launch.effort === "max" ? "xhigh" : this.launch.effort;
    const items = images.map(({ mediaType, data }) => ({ type: "image", url: `data:${mediaType};base64,${data}` }));
    await this.rpc.request("turn/start", { threadId: this.id, input: [{ type: "text", text }, ...items], effort });
    const looking = setInterval(() => this.running.size > 0 && this.steer(), LOOK_MS);
    const turn = await this.rpc.program.until(ended).finally(() => {
      clearInterval(looking);
      this.running.clear();
      this.steered = undefined;
    });
    if (this.slipped && turn.status !== "completed") this.listener.stepped(undefined);
    if (turn.status === "failed") throw faultOf(turn);
    return turn.status === "completed" ? this.said : undefined;
  }

  interrupt(): void {
    this.stopped = true;
    if (this.turnId) this.rpc.send("turn/interrupt", { threadId: this.id, turnId: this.turnId });
  }

  async beforeResult(): Promise<boolean> {
    const goesOn = await this.goesOn();
    if (goesOn) this.steer();
    return goesOn;
  }

  /** If Codex refuses the message, or the turn ends first, the next turn has it. */
  private steer(): void {
    if (this.steered || this.stopped || !this.turnId) return;
    this.steered = this.listener.message();
    if (!this.steered) return;
    const input = [{ type: "text", text: this.steered.text }];
    this.rpc.send("turn/steer", { threadId: this.id, expectedTurnId: this.turnId, input });
  }

  private async goesOn(): Promise<boolean> {
    if (await this.listener.mayStep()) return true;
    this.interrupt();
    return false;
  }

  private async serve(message: Envelope): Promise<object | undefined> {
    const { method, params } = message;
    if (method === "item/commandExecution/requestApproval") return this.decide({ kind: "run" });
    if (method === "item/fileChange/requestApproval") {
      return this.decide({ kind: "edit", paths: this.patches.get(Approval.parse(params).itemId) ?? [] });
    }
    if (method === "mcpServer/elicitation/request") return { action: "decline" };
    const notice = Notice.safeParse(message).data;
    if (notice?.params.threadId === this.id) await this.notice(notice);
    return undefined;
  }

  private async decide(action: Action): Promise<object> {
    if (!(await this.beforeResult())) return { decision: "cancel" };
    return { decision: (await this.listener.refusal(action)) ? "decline" : "accept" };
  }

  private async notice({ method, params }: Notice): Promise<void> {
    if (method === "turn/started") {
      this.turnId = params.turn.id;
      if (this.stopped) this.interrupt();
    } else if (method === "turn/completed") {
      this.ends.give("turn", params.turn);
    } else if (method !== "thread/tokenUsage/updated") {
      this.see(params.item, method === "item/completed");
    } else {
      const { total, last } = params.tokenUsage;
      // The latest usage is sent again on a resume, and with news of rate limits.
      const repeated = params.turnId !== this.turnId || total.totalTokens === this.total;
      this.total = total.totalTokens;
      if (repeated) return;
      const { inputTokens: input, outputTokens: output, cachedInputTokens: cacheRead } = last;
      this.listener.stepped({ input, output, cacheRead, cacheWrite: last.cacheWriteInputTokens });
      // Codex reports a step once its tools have run, and sends the next without waiting.
      const goesOn = (this.misled || !this.last || this.steered !== undefined) && !this.stopped;
      this.misled ||= this.last;
      const step = this.total;
      this.last = this.slipped = false;
      if (goesOn && !(await this.goesOn())) this.slipped = step === this.total;
    }
  }

  private see(item: Item, done: boolean): void {
    const { listener } = this;
    if (item.type === "userMessage") {
      if (!this.steered || item.content[0]?.text !== this.steered.text) return;
      this.steered.taken();
      this.steered = undefined;
      return;
    }
    if (item.type === "reasoning") {
      if (done && item.summary.length > 0) listener.seen({ kind: "reasoning", text: item.summary.join("\n") });
      return;
    }
    if (item.type === "agentMessage") {
      if (!done) return;
      this.said = item.text;
      this.last = item.phase !== "commentary";
      listener.seen({ kind: "reply", text: item.text });
      return;
    }
    if (!done) {
      this.said = "";
      this.last = false;
    }
    listener.working(item.id, !done);
    if (done) this.running.delete(item.id);
    else if (item.type !== "mcpToolCall" || item.server !== this.server) {
      this.running.add(item.id);
      this.steer();
    }
    const show = (tool: string, call: string, result = item.status) =>
      listener.seen({ kind: done ? "result" : "call", tool, text: done ? result : call });
    if (item.type === "commandExecution") show("shell", item.command, item.aggregatedOutput ?? undefined);
    else if (item.type === "fileChange") {
      const paths = item.changes.flatMap(({ path, kind }) => (kind.move_path ? [path, kind.move_path] : [path]));
      if (done) this.patches.delete(item.id);
      else this.patches.set(item.id, paths);
      show("apply_patch", paths.join(", "));
    } else if (item.server !== this.server) show(item.tool, item.server);
  }
}
