/**
 * Takes over an op's replies from an earlier run, free, for as long as the model would have seen the same things.
 * Its calls are carried out again and their results compared. At the first difference the model goes on from there.
 */
import type { Outcome } from "../engine/events.js";
import { noUsage } from "../engine/usage.js";
import type { Entry } from "../store/transcript.js";
import { parseArguments } from "../tools/arguments.js";
import { askUserTool } from "../tools/ask-user.js";
import { editFileTool } from "../tools/edit-file.js";
import { act } from "./act.js";
import type { Assignment, OpHost } from "./executor.js";
import type { Memory, Turn } from "./memory.js";
import { beginOp } from "./turn.js";

export interface Recording {
  entries: readonly Entry[];
  /** The user is not asked the same thing twice. A parent is, since its answer may have changed. */
  userAnswered: boolean;
}

/** Whether the op did things whose reads cannot be known and which must not be done again: commands, a coding agent's. */
export function isOpaque(entries: readonly Entry[]): boolean {
  let tools: string[] = [];
  return entries.some((entry) => {
    if (entry.type === "reply") tools = entry.parts.flatMap((part) => (part.type === "tool-call" ? part.toolName : []));
    // Older transcripts do not mark an edit as replayable.
    if (entry.type === "began") return !entry.replayable && tools[entry.call] !== editFileTool.name;
    return entry.type === "bookmark";
  });
}

/**
 * Resolves to an outcome if the op must wait, to what differed if something did, and else to nothing: the memory then
 * ends as the earlier op's did. An opaque op's entries are only copied. A replay that was broken off goes on.
 */
export async function replay(
  { entries, userAnswered }: Recording,
  assignment: Assignment,
  memory: Memory,
  host: OpHost,
): Promise<Outcome | string | undefined> {
  const opaque = isOpaque(entries);
  const replies = entries.flatMap(({ type }, index) => (type === "reply" ? index : []));
  const done = memory.isOn(assignment.opId) ? memory.task.replies : 0;
  const from = replies[done - 1] ?? 0;
  for (const [index, entry] of entries.entries()) {
    if (index < from || entry.type === "basis" || entry.type === "checked") continue;
    if (entry.type === "brief") {
      const { parts, shown, outdated, images, passages, unabridged } = entry;
      beginOp(assignment, memory, () => ({ parts, shown, outdated, images, passages, unabridged }), opaque);
    } else if (entry.type === "note" || entry.type === "retry") {
      const [id, fromUser] = [String(index), entry.type === "note" ? entry.fromUser : undefined];
      if (entry.text && memory.timesTold("reused", id) === 0) memory.tell("reused", entry.text, { id, fromUser });
    } else if (entry.type === "began" || entry.type === "result") {
      if (opaque && memory.openTurn) memory.record(entry);
    } else if (entry.type === "reply" || entry.type === "summary") {
      if (index > from) memory.record({ ...entry, step: 0, usage: noUsage() });
      if (opaque || entry.type === "summary" || !memory.openTurn) continue;
      const next = replies.find((at) => at > index);
      const stop = await redo(
        memory.openTurn,
        { entries: entries.slice(index + 1, next), userAnswered },
        assignment,
        memory,
        host,
      );
      if (stop) return stop;
    } else {
      memory.record(entry);
    }
  }
  return undefined;
}

async function redo(
  turn: Turn,
  { entries: following, userAnswered }: Recording,
  assignment: Assignment,
  memory: Memory,
  host: OpHost,
) {
  const before = new Map(
    following.flatMap((entry) => (entry.type === "result" ? [[entry.call, entry.text] as const] : [])),
  );
  const awaited = new Map(assignment.awaited);
  for (const [position, text] of before) {
    if (userAnswered && turn.calls[position]?.tool === askUserTool.name) awaited.set(memory.keyOf(position), { text });
  }
  const waiting = await act(turn, { ...assignment, awaited }, memory, host);
  if (waiting) return waiting;
  const changed = turn.calls.find(({ result }, position) => result !== before.get(position));
  if (!changed) return undefined;
  const { path, pattern } = parseArguments(changed.input) ?? {};
  return `the result of ${[changed.tool, pattern ?? path].filter(Boolean).join(" ")} changed`;
}
