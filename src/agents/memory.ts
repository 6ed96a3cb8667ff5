/** An agent's memory: its transcript, folded. All that the loop knows is here, so a resumed op acts as a fresh one. */
import { dirname } from "node:path";
import type { Image } from "../common/image.js";
import { type LineWriter, START } from "../store/lines.js";
import {
  type Entry,
  type EntryOf,
  type Kept,
  openTranscript,
  readTranscript,
  type Topic,
} from "../store/transcript.js";
import { foldersUpTo, syncFolders } from "../workspace/sync.js";
import { pathOfKey } from "./inputs.js";

export interface Call
  extends Partial<Pick<EntryOf<"result">, "failed" | "commandFailed" | "remark" | "images" | "rules">> {
  /** Absent for a closing call whose arguments the model gave as a document. */
  id?: string;
  tool: string;
  input: string;
  began?: boolean;
  result?: string;
  accepted?: boolean;
  /** The artifact that it wrote, if the agent said with it that its op is done. */
  doneWith?: string;
}

/** One reply, and what came of its calls. */
export interface Turn {
  kind: "turn";
  reply: EntryOf<"reply">;
  calls: Call[];
  /** The most bytes of each result that the model still sees. */
  resultBytes?: number;
}

export interface Message {
  kind: "message";
  parts: string[];
  images?: Image[];
  /** What of it a summary must not replace. */
  kept?: Kept[];
}

/** The op that the agent is on. */
interface CurrentOp {
  readonly opId: string;
  readonly brief: Message;
  /** What the agent remembered before it: the first `length` of `blocks`. */
  readonly before: { blocks: (Message | Turn)[]; length: number };
  readonly passages: string[];
  /** What its task becomes after a summary, if it points to earlier ones. */
  unabridged?: string;
  readonly stamps: Record<string, string>;
  readonly wrote: Set<string>;
  /** The user's messages that it has been given in any attempt, by id. One is `answered` once a reply follows it. */
  readonly messages: Map<string, "given" | "answered">;
  /** Replies in all attempts. */
  replies: number;
  /** It has made a call that cannot be repeated, such as a command. */
  acted?: boolean;
  attempt: Attempt;
}

interface Attempt {
  readonly number: number;
  steps: number;
  /** What covey has told it, oldest first. */
  readonly notes: EntryOf<"note">[];
  /** The last few turns, oldest first. */
  recent: Turn[];
  /** Why each closing call was turned down. */
  readonly rejections: string[];
  /** The value that it submitted, and one that was valid and was sent back with warnings. */
  accepted?: unknown;
  queried?: unknown;
  /** The models that have refused to reply. */
  readonly refusedBy: Set<string>;
  /** Summaries in a row that were of no use. */
  badSummaries: number;
}

/** Enough to see a short cycle come round four times. */
const RECENT_TURNS = 16;

const KEPT_AS = { task: "An earlier task of yours", user: "What the user has told you" };

type OwnEntry = { [Type in Entry["type"]]: Omit<EntryOf<Type>, "op"> }[Exclude<Entry["type"], "brief">];

export class Memory {
  /** What the model sees. */
  blocks: (Message | Turn)[] = [];
  /** Inputs that `blocks` hold whole. */
  readonly shown = new Set<string>();
  /** The ids of the user's messages that `blocks` hold, from any op. */
  readonly heard = new Set<string>();
  /** The last request whose size in tokens is known, while all of it is still in `blocks`. */
  measured?: { model: string; bytes: number; head?: string; input: number; tokens: number };
  bookmark?: EntryOf<"bookmark">["bookmark"];
  /** The latest entry of each of a command's ops. */
  readonly commands = new Map<string, EntryOf<"command">>();
  /** Takes the place of the disk in `sync`, on a machine whose disk may go with it. */
  keep?: () => Promise<void>;
  private current?: CurrentOp;
  private writer?: LineWriter;
  private end = START;
  private unsynced = false;
  /** What an earlier process wrote, which it may have died before it could sync. */
  private inherited: boolean;
  /** The sync of the folders that name the file. */
  private named?: Promise<void>;
  private held?: { entries: Entry[]; until(): Promise<void> };

  /** `root` is a folder above the transcript whose own name is on disk. */
  constructor(
    private readonly path: string,
    private readonly root = dirname(path),
  ) {
    this.catchUp();
    this.inherited = this.end.bytes > 0;
  }

  /** Reads what the closed transcript has gained elsewhere. */
  catchUp(): void {
    this.end = readTranscript(this.path, (entry) => this.fold(entry), this.end);
  }

  isOn(opId: string): boolean {
    return this.current?.opId === opId;
  }

  get task(): CurrentOp {
    if (!this.current) throw new Error("the agent has had no brief");
    return this.current;
  }

  /** The last reply, if nothing has been said since. */
  get openTurn(): Turn | undefined {
    const last = this.blocks.at(-1);
    return last?.kind === "turn" ? last : undefined;
  }

  /** Names a call of the last reply. Providers reuse their own ids. */
  keyOf(position: number): string {
    return `${this.task.replies}.${position}`;
  }

  /** Where the op's last turn is in `blocks`, or their end if it has had none. */
  get lastTurnAt(): number {
    const index = this.blocks.findLastIndex((block) => block.kind === "turn" || block === this.task.brief);
    return this.blocks[index]?.kind === "turn" ? index : this.blocks.length;
  }

  /** Once this returns, the entry outlasts the process, unless it is held back. After `sync` it outlasts the machine. */
  record(entry: OwnEntry | Entry): void {
    const whole = "op" in entry ? entry : { op: this.task.opId, ...entry };
    if (this.held) this.held.entries.push(whole);
    else this.write([whole]);
    this.fold(whole);
  }

  /** Keeps new entries out of the file until `release`, or until a `sync` or `flush` has waited for `until`. */
  holdBack(until: () => Promise<void>): void {
    this.held = { entries: [], until };
  }

  release(): void {
    if (this.held?.entries.length) this.write(this.held.entries);
    this.held = undefined;
  }

  async flush(): Promise<void> {
    if (this.held?.entries.length) await this.held.until();
    this.release();
  }

  private write(entries: Entry[]): void {
    this.writer ??= openTranscript(this.path, this.end);
    this.writer.write(entries);
    this.unsynced = true;
    if (this.named || this.keep) return;
    // It goes on while the model works. `sync` reports its failure.
    this.named = syncFolders(foldersUpTo(dirname(this.path), this.root));
    this.named.catch(() => {});
  }

  tell(topic: Topic, text: string, more?: Pick<EntryOf<"note">, "id" | "fromUser">): undefined {
    this.record({ type: "note", topic, text, ...more });
  }

  /** In this attempt. */
  timesTold(topic: Topic, id?: string): number {
    return this.task.attempt.notes.filter((note) => note.topic === topic && (!id || note.id === id)).length;
  }

  async sync(): Promise<void> {
    if (this.held?.entries.length) await this.flush();
    if (this.inherited && !this.keep) this.write([]);
    if (!this.unsynced) return;
    this.unsynced = this.inherited = false;
    await (this.keep ? this.keep() : Promise.all([this.writer?.sync(), this.named]));
  }

  /** Frees the file. Recording opens it again. */
  close(): void {
    this.end = this.writer?.close() ?? this.end;
    this.writer = undefined;
  }

  private fold(entry: Entry): void {
    if (entry.type === "brief") this.begin(entry);
    else if (entry.type === "retry") this.retried(entry);
    else if (entry.type === "note") this.noted(entry);
    else if (entry.type === "reply") this.replied(entry);
    else if (entry.type === "began") this.began(entry);
    else if (entry.type === "result") this.answered(entry);
    else if (entry.type === "command") this.commands.set(entry.op, entry);
    else if (entry.type === "bookmark") this.bookmark = entry.bookmark;
    else if (entry.type !== "checked" && entry.type !== "seen" && entry.type !== "basis") this.madeRoom(entry);
  }

  private begin(entry: EntryOf<"brief">): void {
    const { op, attempt, parts, shown, images, stamps, fresh, fromUser, startsOver, passages = [], unabridged } = entry;
    const replies = startsOver ? this.task.replies : 0;
    if (fresh || startsOver) {
      this.blocks = fresh ? [] : this.task.before.blocks.slice(0, this.task.before.length);
      this.heard.clear();
      this.bookmark = undefined;
      this.shown.clear();
    }
    const kept: Kept[] = [{ kind: fromUser ? "user" : "task", text: unabridged ?? parts.at(-1) ?? "" }];
    const brief: Message = { kind: "message", parts, images, kept };
    const before = { blocks: this.blocks, length: this.blocks.length };
    this.blocks.push(brief);
    for (const input of entry.outdated ? this.shown : []) {
      if (entry.outdated?.includes(pathOfKey(input))) this.shown.delete(input);
    }
    for (const input of shown) this.shown.add(input);
    // Another op may have other tools, which only the hash can show.
    if (fresh || startsOver || !this.measured?.head) this.measured = undefined;
    this.current = {
      opId: op,
      brief,
      before,
      passages,
      unabridged,
      stamps,
      wrote: new Set(),
      messages: new Map(),
      replies,
      attempt: newAttempt(attempt),
    };
  }

  private retried({ attempt, text }: EntryOf<"retry">): void {
    this.task.attempt = newAttempt(attempt);
    if (text) this.blocks.push({ kind: "message", parts: [text] });
  }

  private noted(note: EntryOf<"note">): void {
    const { topic, text, fromUser } = note;
    const { attempt } = this.task;
    attempt.notes.push(note);
    for (const id of note.messages ?? []) {
      this.task.messages.set(id, "given");
      this.heard.add(id);
    }
    // News makes what the agent last submitted out of date.
    if (topic === "news") attempt.accepted = attempt.queried = undefined;
    if (topic === "unclosed") attempt.rejections.push(text);
    this.blocks.push({ kind: "message", parts: [text], kept: fromUser ? [{ kind: "user", text }] : undefined });
  }

  private replied(reply: EntryOf<"reply">): void {
    const written = reply.parts.flatMap((part) =>
      part.type === "tool-call" ? { id: part.toolCallId, tool: part.toolName, input: part.input } : [],
    );
    const calls = reply.finish !== "done" ? [] : reply.salvaged ? [{ ...reply.salvaged }] : written;
    const turn: Turn = { kind: "turn", reply, calls };
    const { attempt } = this.task;
    this.blocks.push(turn);
    this.task.replies++;
    for (const id of this.task.messages.keys()) this.task.messages.set(id, "answered");
    attempt.steps++;
    attempt.recent = [...attempt.recent.slice(1 - RECENT_TURNS), turn];
    const { model, bytes, head, usage } = reply;
    if (reply.finish === "filtered") attempt.refusedBy.add(model);
    if (!usage.assumed && usage.input > 0)
      this.measured = { model, bytes, head, input: usage.input, tokens: usage.input + usage.output };
  }

  private call(position: number): Call {
    const call = this.openTurn?.calls[position];
    if (!call) throw new Error("it follows no such call");
    return call;
  }

  private began({ call }: EntryOf<"began">): void {
    this.call(call).began = true;
    this.task.acted = true;
  }

  private answered(entry: EntryOf<"result">): void {
    const { call, text, failed, commandFailed, remark, images, rules, wrote, done, taken, value } = entry;
    const accepted = taken === "accepted";
    Object.assign(this.call(call), { result: text, failed, commandFailed, remark, images, rules, accepted });
    if (wrote) this.task.wrote.add(wrote);
    if (done) this.call(call).doneWith = wrote;
    if (taken === "rejected") this.task.attempt.rejections.push(text);
    else if (taken) this.task.attempt[taken] = value;
  }

  private madeRoom(entry: EntryOf<"pruned" | "summary" | "rebriefed" | "trimmed">): void {
    if (entry.type === "summary") {
      this.task.attempt.badSummaries = entry.text ? 0 : this.task.attempt.badSummaries + 1;
      if (!entry.text) return;
    }
    const at = this.lastTurnAt;
    const last = this.blocks[at];
    this.measured = undefined;
    if (entry.type === "pruned") {
      for (const block of this.blocks.slice(0, at)) if (block.kind === "turn") block.resultBytes = 0;
    } else if (entry.type === "trimmed") {
      if (last?.kind === "turn") last.resultBytes = entry.bytes;
    } else if (entry.type === "rebriefed") {
      this.shown.clear();
      this.task.brief.parts = entry.parts;
      this.task.unabridged = undefined;
    } else {
      this.shown.clear();
      this.bookmark = undefined;
      const { brief, unabridged } = this.task;
      if (unabridged) brief.parts = brief.parts.with(-1, unabridged);
      const { text, kept = [] } = entry;
      const words = kept.map((each) => `${KEPT_AS[each.kind]}, word for word:\n${each.text}`);
      const parts = [[`A summary of your work so far:\n${text}`, ...words].join("\n\n")];
      const summary: Message = { kind: "message", parts, kept };
      this.blocks = [summary, brief, ...this.blocks.slice(at)];
    }
  }
}

function newAttempt(number: number): Attempt {
  return { number, steps: 0, notes: [], recent: [], rejections: [], refusedBy: new Set(), badSummaries: 0 };
}

export { textOf } from "../store/transcript.js";
