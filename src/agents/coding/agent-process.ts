/** One process of a coding agent, at work on one op. It starts only if a turn is needed. */

import { messageOf } from "../../common/errors.js";
import type { Outcome } from "../../engine/events.js";
import { noUsage } from "../../engine/usage.js";
import type { EntryOf } from "../../store/transcript.js";
import { specOf } from "../../tools/agent-tool.js";
import { act, failure } from "../act.js";
import { conclude, doneWith, gaveUp, outOfSteps } from "../conclude.js";
import type { Assignment, OpHost } from "../executor.js";
import { attach } from "../images.js";
import type { Memory } from "../memory.js";
import { messageNote, newMessages } from "../messages.js";
import { BYTES_PER_TOKEN } from "../size.js";
import type { Conversation, Listener, Seen } from "./adapter.js";
import type { CodingAgent } from "./agent.js";
import type { ConversationSync } from "./conversation-sync.js";
import { Fault } from "./fault.js";
import { launchFor, toolsFor } from "./launch.js";
import { Meter } from "./meter.js";
import { type Action, artifactsChangedBy, refusalOf } from "./permit.js";
import type { Program } from "./program.js";
import type { Admission, CallResult, ToolServer } from "./tool-server.js";
import { Watch } from "./watch.js";

/** Steps that an agent may take to end a turn that covey needs no more of. */
const PARTING_STEPS = 2;
/** How long an agent has to answer an interrupt. */
const INTERRUPT_MS = 1000;
/** What is kept in the transcript of one of the agent's own calls or results. */
const SEEN_CHARS = 16_000;

const END_TURN = "End your turn now, with no other call.";
const WAIT = `The result will come as your next message. ${END_TURN}`;
const PAUSED =
  "Your turn was paused only to tell you this. Go on, and make any cancelled call again if it is still right.";

interface TurnState {
  /** How many of the memory's blocks the prompt brought the conversation up to. */
  sent: number;
  /** Why the op must return, once the turn has ended. */
  outcome?: Outcome;
  /** The step at which a call suspended or closed the op. */
  satisfiedAt?: number;
  /** That call only wrote a file with `done`, which any further call takes back. */
  revocable?: boolean;
  /** What the agent last said. It is not yet recorded, as it may turn out to be its reply. */
  saying?: Seen;
  /** It was interrupted at no step's boundary. */
  cutShort?: boolean;
}

export class AgentProcess {
  private program?: Program;
  private admission?: Admission;
  private open?: { conversation: Conversation; meter: Meter };
  private turn: TurnState = { sent: 0 };
  /** Its last turn was ended for a message. */
  private paused = false;
  /** Calls to covey are carried out one at a time. */
  private calls: Promise<unknown> = Promise.resolve();
  /** What went wrong on covey's side while the agent was being served, such as a full disk. */
  private trouble?: { error: unknown };
  private readonly watch: Watch;

  constructor(
    private readonly agent: CodingAgent,
    private readonly server: ToolServer,
    private readonly sync: ConversationSync,
    private readonly assignment: Assignment,
    private readonly memory: Memory,
    private readonly host: OpHost,
  ) {
    const error = `${agent.spec} gave no output for ${assignment.idleMs / 1000} s (--idle-timeout)`;
    this.watch = new Watch(assignment.idleMs, () => this.cut({ kind: "failed", code: "provider", error }));
  }

  /** Tells the agent what is new. Resolves to an outcome unless its turn is now for `finishTurn` to judge. */
  async takeTurn(): Promise<Outcome | undefined> {
    const { signal } = this.assignment.context;
    const barred = this.barred();
    if (barred) return barred;
    const turn: TurnState = { sent: this.memory.blocks.length };
    this.turn = turn;
    const halt = () => this.cut({ kind: "halted" });
    signal.addEventListener("abort", halt);
    const [said] = await Promise.allSettled([this.watch.during(() => this.converse())]);
    signal.removeEventListener("abort", halt);
    await this.calls;
    await this.open?.meter.finish(turn.cutShort ?? false);
    if (this.trouble) throw this.trouble.error;

    const answer = said.status === "fulfilled" && turn.outcome?.kind !== "failed" ? said.value : undefined;
    if (answer === undefined || turn.satisfiedAt !== undefined || turn.saying?.text !== answer) this.show();
    // The call that suspended or closed the op is still the open turn, whatever became of the agent afterwards.
    if (turn.satisfiedAt !== undefined)
      return signal.aborted || turn.outcome?.kind === "suspended" ? turn.outcome : undefined;
    if (answer !== undefined) {
      this.reply([{ type: "text", text: this.host.redact(answer) }]);
      this.deliver(this.memory.blocks.length);
      await this.memory.sync();
      return signal.aborted ? { kind: "halted" } : undefined;
    }
    if (turn.outcome) return turn.outcome;
    this.paused = said.status === "fulfilled" && newMessages(this.assignment, this.memory).length > 0;
    if (this.paused) return undefined;
    if (said.status === "fulfilled") throw new Fault("error", "it stopped before it had finished");
    throw said.reason instanceof Fault ? said.reason : new Fault("error", messageOf(said.reason));
  }

  async end(): Promise<void> {
    this.open = undefined;
    await this.program?.end();
    await this.admission?.revoke();
  }

  private async converse(): Promise<string | undefined> {
    if (this.program?.broken) await this.end();
    this.open ??= await this.start();
    const { notes, images, tokens } = this.imagesIn(this.sync.lacking(), this.open.conversation.textOnly);
    const prompt = [this.sync.prompt(this.assignment.context), ...notes, ...(this.paused ? [PAUSED] : [])].join("\n");
    this.paused = false;
    this.open.meter.context += Math.ceil(Buffer.byteLength(prompt) / BYTES_PER_TOKEN) + tokens;
    if (!(await this.mayStep())) return undefined;
    if (!this.agent.adapter.forgetful) return this.open.conversation.turn(prompt, images);
    const { sync } = this;
    const before = sync.at.before ?? sync.at.delivered;
    sync.move({ before });
    const { steps } = sync.at;
    // A prompt that drew no step has not made up for what was forgotten.
    return this.open.conversation
      .turn(prompt, images)
      .finally(() => sync.at.steps > steps && sync.move({ before: undefined }));
  }

  /** With a note on each, in the order of the images. */
  private imagesIn(blocks: Memory["blocks"], textOnly = false) {
    const { reader, artifactRoot } = this.assignment.context;
    const { byBlock, tokens } = attach(blocks, textOnly ? undefined : reader?.images, artifactRoot);
    const all = [...byBlock.values()].flat();
    if (textOnly && all.length > 0)
      this.host.warn("images", `${this.agent.spec} takes no images, so it is given only their paths.`);
    return { tokens, notes: all.map(({ text }) => text), images: all.flatMap(({ image }) => image ?? []) };
  }

  private async start(): Promise<{ conversation: Conversation; meter: Meter }> {
    const { agent, assignment, sync } = this;
    const tools = toolsFor(assignment, agent.adapter);
    this.host.report(`starting ${agent.spec}`);
    this.admission = await this.server.admit({
      tools: [...tools].map(([name, tool]) => ({ ...specOf(tool), name })),
      call: (name, input) => this.serve(tools.get(name)?.name, input),
    });
    const launch = launchFor(agent, assignment, (program) => {
      this.program = program;
      program.child.stdout.on("data", () => this.watch.heard());
    });
    const conversation = await agent.adapter.open(
      { ...launch, resume: sync.at.conversation, server: this.admission },
      this.listener,
    );
    const prices = await agent.pricesOf(conversation);
    return { conversation, meter: new Meter(this.host, prices, sync.at.context) };
  }

  private readonly listener: Listener = {
    seen: (entry) =>
      this.guard(() => {
        this.deliver(this.turn.sent);
        this.show(entry);
      }),
    working: (id, running) => this.watch.excuse(id, running),
    refusal: (action) => this.judge(action),
    stepped: (tokens) => this.count((meter) => meter.step(tokens)),
    totalled: (tokens) => this.count((meter) => meter.total(tokens)),
    mayStep: () => this.mayStep(),
    message: () => this.message(),
    satisfied: () => this.turn.satisfiedAt !== undefined,
  };

  private message(): ReturnType<Listener["message"]> {
    const { assignment, memory, host, turn } = this;
    // A note would close the call that has suspended or ended the op, so the message then waits for the next turn.
    const isOpen = () => turn.satisfiedAt === undefined;
    const note = isOpen() && !turn.outcome ? messageNote(assignment, memory, host) : undefined;
    if (!note) return undefined;
    const record = () => {
      if (!isOpen()) return;
      this.show();
      memory.record(note);
      this.deliver(memory.blocks.length);
    };
    const taken = () => {
      this.calls = this.calls.then(() => this.guard(record));
    };
    return { text: note.text, taken };
  }

  private async judge(action: Action): Promise<string | undefined> {
    const { assignment, sync } = this;
    this.goOn();
    const refusal = this.listener.satisfied() ? END_TURN : await refusalOf(action, assignment);
    if (refusal) return refusal;
    // Leave to write a declared output is no proof that it was written, so those are judged by their files.
    const undeclared = (name: string) => !assignment.outputs.includes(name);
    this.guard(() => sync.noteArtifacts(artifactsChangedBy(action, assignment).filter(undeclared)));
    return undefined;
  }

  /** An agent's calls come one by one, so those that follow `done` in its reply are work that it counts on. */
  private goOn(): void {
    const { turn } = this;
    if (turn.revocable) turn.satisfiedAt = turn.revocable = undefined;
  }

  private count(charge: (meter: Meter) => Promise<void>): void {
    this.guard(() => {
      if (!this.open) return;
      charge(this.open.meter).catch((error: unknown) => this.fail(error));
      this.deliver(this.turn.sent);
      this.host.received([...this.memory.task.messages.keys()]);
      this.sync.move({ steps: this.sync.at.steps + 1, context: this.open.meter.context });
    });
  }

  private barred(): Outcome | undefined {
    const maxSteps = this.assignment.maxSteps.coding;
    if (this.host.draining.aborted) return { kind: "halted" };
    if (this.sync.at.steps < maxSteps) return undefined;
    return outOfSteps(maxSteps, this.assignment);
  }

  private async mayStep(): Promise<boolean> {
    const { turn } = this;
    if (turn.outcome && turn.outcome.kind !== "suspended") return false;
    if (turn.satisfiedAt !== undefined && this.sync.at.steps >= turn.satisfiedAt + PARTING_STEPS) return false;
    const refused = this.barred() ?? (await this.watch.excusing(this.open?.meter.reserve()));
    turn.outcome ??= refused;
    if (!refused) this.host.report("thinking");
    return !refused;
  }

  private serve(tool: string | undefined, input: unknown): Promise<CallResult> {
    const served = this.calls.then(() => this.watch.excusing(this.carryOut(tool, input)));
    const result = served.catch((error: unknown) => {
      this.fail(error);
      return failure(`covey is stopping. ${END_TURN}`);
    });
    this.calls = result;
    return result;
  }

  private async carryOut(toolName: string | undefined, input: unknown): Promise<CallResult> {
    const { assignment, memory, host, turn } = this;
    if (toolName === undefined) return failure("you have no such tool.");
    this.goOn();
    if (turn.satisfiedAt !== undefined || turn.cutShort) return failure(`this call did not run. ${END_TURN}`);
    this.deliver(turn.sent);
    this.show();
    const toolCallId = `call_${memory.blocks.length}`;
    this.reply([{ type: "tool-call", toolCallId, toolName, input: host.redact(JSON.stringify(input)) }]);
    const { openTurn } = memory;
    const waiting = openTurn && (await act(openTurn, assignment, memory, host));
    const { result = WAIT, accepted, failed } = openTurn?.calls[0] ?? {};
    const owesCall = assignment.closingTool !== undefined && !memory.task.attempt.accepted;
    turn.revocable = !owesCall && openTurn && doneWith(openTurn) !== undefined;
    const ends = accepted || turn.revocable || (openTurn && gaveUp(openTurn, assignment));
    const through = memory.blocks.length;
    if (waiting) turn.outcome = waiting;
    if (waiting || ends) turn.satisfiedAt = this.sync.at.steps;
    else if (toolName === assignment.closingTool && owesCall) {
      // It has only so many tries.
      turn.outcome ??= openTurn && (await conclude(openTurn, assignment, memory, host));
    }
    // A turn may be the whole op, so what the agent is told has happened is kept now.
    await memory.sync();
    const handed = (await this.open?.conversation.beforeResult?.()) ?? true;
    if (handed && !waiting) this.deliver(through);
    const { images, tokens } = this.imagesIn(openTurn ? [openTurn] : []);
    if (this.open) this.open.meter.context += tokens;
    return { text: ends ? `${result} ${END_TURN}` : result, failed, images };
  }

  /** Records what the agent last said, then takes `next`. */
  private show(next?: Seen): void {
    const { turn, host } = this;
    const ready = [turn.saying, next?.kind === "reply" ? undefined : next].filter((entry) => entry !== undefined);
    turn.saying = next?.kind === "reply" ? next : undefined;
    for (const { kind, tool, text } of ready) {
      const clean = host.redact(text);
      this.memory.record({ type: "seen", kind, tool, text: tool ? clean.slice(0, SEEN_CHARS) : clean });
      if (kind === "call") host.report(`${tool} ${clean.slice(0, 200)}`);
    }
  }

  private reply(parts: EntryOf<"reply">["parts"]): void {
    const unpaid = { step: 0, model: this.agent.spec, usage: noUsage() };
    this.memory.record({ type: "reply", ...unpaid, bytes: 0, parts, finish: "done" });
  }

  /** Notes that the conversation holds this many of the memory's blocks. */
  private deliver(delivered: number): void {
    if (delivered > this.sync.at.delivered) this.sync.move({ conversation: this.open?.conversation.id, delivered });
  }

  /** Stops the agent wherever it is. */
  private cut(outcome: Outcome): void {
    const { program, turn } = this;
    turn.outcome ??= outcome;
    turn.cutShort = true;
    this.open?.conversation.interrupt();
    setTimeout(() => program?.break(new Error("it was stopped")), this.open ? INTERRUPT_MS : 0).unref();
  }

  private guard(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.fail(error);
    }
  }

  private fail(error: unknown): void {
    this.trouble ??= { error };
    this.cut({ kind: "halted" });
  }
}
