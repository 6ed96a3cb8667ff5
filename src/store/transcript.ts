/** transcripts/AGENT.jsonl: all that one agent was told and said, in order. */

import { existsSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import type { JSONValue } from "@ai-sdk/provider";
import * as z from "zod";
import { Image } from "../common/image.js";
import { Usage } from "../engine/usage.js";
import { LineWriter, type Position, readLines, START } from "./lines.js";
import { upgradeEntry } from "./transcript-version-1.js";

/** Reasoning signatures and the like, which a provider needs to be sent back. */
const providerOptions = z.record(z.string(), z.record(z.string(), z.custom<JSONValue | undefined>())).optional();

const Part = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string(), providerOptions }),
  z.object({ type: z.literal("reasoning"), text: z.string(), providerOptions }),
  z.object({
    type: z.literal("tool-call"),
    toolCallId: z.string(),
    toolName: z.string(),
    input: z.string(),
    providerOptions,
  }),
]);

/** Why covey spoke to an agent. */
const Topic = z.enum([
  // Its last reply cannot end the op.
  "unclosed",
  "owed",
  "missing",
  "empty",
  "vet",
  "check",
  "cut",
  "unrun",
  // It should change course.
  "repeat",
  "finish",
  // Something has happened, or was said in the run that is being reused.
  "news",
  "reused",
]);
export type Topic = z.output<typeof Topic>;

/** Words that outlast a summary as they are: an earlier op's task, or something that the user said. */
const Kept = z.object({ kind: z.enum(["task", "user"]), text: z.string() });
export type Kept = z.output<typeof Kept>;

function entry<Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) {
  return z.object({ type: z.literal(type), op: z.string(), ...shape });
}

/** The step that paid for an entry, or 0. If covey dies before the journal has the step, a resume settles it from here. */
const paid = { step: z.int(), model: z.string(), usage: Usage };

/** `stdout` is absent if it was too long to keep. `late` says which time limit stopped the command. */
const CommandEnd = z.object({
  exitCode: z.int(),
  stdout: z.string().optional(),
  output: z.string(),
  late: z.string().optional(),
});
export type CommandEnd = z.output<typeof CommandEnd>;

export const Entry = z.discriminatedUnion("type", [
  /** Hashes of what an op's work rests on, by which a later run tells whether it can be reused. */
  entry("basis", { facts: z.record(z.string(), z.string()) }),
  /** Opens an op. `shown` are the inputs that it holds whole; `stamps` tell which outputs were there before. */
  entry("brief", {
    attempt: z.int(),
    parts: z.array(z.string()),
    shown: z.array(z.string()),
    /** Inputs that have changed since they were last shown whole. */
    outdated: z.array(z.string()).optional(),
    /** Hashes of the passages that a later task may repeat. */
    passages: z.array(z.string()).optional(),
    /** Where it only points to some of those: the goal and the task in full, for when a summary takes what it points to. */
    unabridged: z.string().optional(),
    images: z.array(Image).optional(),
    stamps: z.record(z.string(), z.string()),
    fresh: z.boolean().optional(),
    /** The agent was on this op, and forgets all that it did there. */
    startsOver: z.boolean().optional(),
    fromUser: z.boolean().optional(),
  }),
  /** Opens another attempt at the op that the agent was last on. */
  entry("retry", { attempt: z.int(), text: z.string() }),
  /** Something that covey tells the agent. `id` tells apart notes on one topic that must each be given once. */
  entry("note", {
    topic: Topic,
    id: z.string().optional(),
    text: z.string(),
    fromUser: z.boolean().optional(),
    /** The ids of the user's messages that it gives the op. */
    messages: z.array(z.string()).optional(),
  }),
  /** `bytes` is the size of the request. `salvaged` is a closing call whose arguments the model gave as a document. */
  entry("reply", {
    ...paid,
    bytes: z.int(),
    /** A hash of the request's system prompt and tools. */
    head: z.string().optional(),
    parts: z.array(Part),
    finish: z.enum(["done", "cut", "filtered"]),
    salvaged: z.object({ tool: z.string(), input: z.string() }).optional(),
    /** The model wrote its calls as text. They are among the parts, unless `unrun` says why they cannot run. */
    written: z.boolean().optional(),
    unrun: z.string().optional(),
    /** Why a `filtered` reply was stopped, in the provider's words. */
    category: z.string().optional(),
  }),
  /** A call that must not run twice is about to. `call` is its position in the last reply. */
  entry("began", { call: z.int(), replayable: z.boolean().optional() }),
  entry("result", {
    call: z.int(),
    text: z.string(),
    failed: z.boolean(),
    /** The call was carried out, and the command that it ran failed. */
    commandFailed: z.boolean().optional(),
    /** The end of `text` that is the tool's own remark. */
    remark: z.object({ length: z.int(), hasMore: z.boolean() }).optional(),
    /** The files of folders' rules that came with it. */
    rules: z.array(z.string()).optional(),
    images: z.array(Image).optional(),
    /** The artifact that it wrote. */
    wrote: z.string().optional(),
    /** With that, the agent said that its op is done. */
    done: z.boolean().optional(),
    /** How a closing call was taken. One that is `queried` is valid, and was sent back once with warnings. */
    taken: z.enum(["accepted", "queried", "rejected"]).optional(),
    /** What a valid closing call submitted. */
    value: z.unknown().optional(),
  }),
  /** A plan's command is about to run, or has come to its `end`. `start` counts its starts in this attempt. */
  entry("command", { attempt: z.int(), start: z.int(), command: z.string(), end: CommandEnd.optional() }),
  entry("checked", { command: z.string(), passed: z.boolean(), output: z.string() }),
  /** What a coding agent said or did with its own tools. It keeps that memory itself, so this is for people to read. */
  entry("seen", {
    kind: z.enum(["reply", "reasoning", "call", "result"]),
    tool: z.string().optional(),
    text: z.string(),
  }),
  /** What a coding agent's driver needs to go on with its conversation. The latest one counts. */
  entry("bookmark", { bookmark: z.record(z.string(), z.unknown()) }),
  /** The four ways to make room, in the order that they are tried. */
  entry("pruned", {}),
  /** A summary with no text was paid for and of no use. It replaces nothing. */
  entry("summary", { ...paid, text: z.string(), kept: z.array(Kept).optional() }),
  entry("rebriefed", { parts: z.array(z.string()) }),
  entry("trimmed", { bytes: z.int() }),
]);
export type Entry = z.output<typeof Entry>;
export type EntryOf<Type extends Entry["type"]> = Extract<Entry, { type: Type }>;

/** An agent that has not begun has no file, and so no entries. */
export function readTranscript(path: string, take: (entry: Entry) => void, from = START): Position {
  if (!existsSync(path)) return START;
  return readLines(
    path,
    (value) => {
      const parsed = Entry.safeParse(upgradeEntry(value));
      if (!parsed.success) throw new Error("it is not an entry that covey writes");
      take(parsed.data);
    },
    from,
  );
}

export function openTranscript(path: string, end: Position): LineWriter {
  // Most agents share a folder, and looking for it costs less than making it again.
  if (!existsSync(dirname(path))) mkdirSync(dirname(path), { recursive: true });
  return new LineWriter(path, end);
}

export function textOf({ parts }: Pick<EntryOf<"reply">, "parts">): string {
  return parts
    .map((part) => (part.type === "text" ? part.text : ""))
    .join("")
    .trim();
}
