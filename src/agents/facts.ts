/** Where an op stands, as data, so that no model has to read it back from covey's own sentences. */

import type { OpFacts, PastCall } from "../models/model.js";
import { parseArguments } from "../tools/arguments.js";
import { pastedNumbers, withoutNumbers } from "../tools/numbered.js";
import { readFileTool } from "../tools/read-file.js";
import type { Assignment } from "./executor.js";
import { pathOfKey } from "./inputs.js";
import type { Call, Memory } from "./memory.js";

export function factsOf({ role, planning, takenIds }: Assignment, memory: Memory, owed: OpFacts["owed"]): OpFacts {
  const { blocks, shown } = memory;
  const { brief, attempt } = memory.task;
  const notes = attempt.notes.filter(({ topic }) => topic !== "check").map(({ text }) => text);
  // The user's messages to an earlier attempt still hold, and are not given again.
  const heard = blocks
    .slice(blocks.indexOf(brief) + 1)
    .flatMap((block) => (block.kind === "message" && block.kept ? block.parts : []));
  const task = [...brief.parts, ...new Set([...heard, ...notes])].join("\n\n");
  // The result of a call that has no id is sent as a message.
  const told = blocks.findLastIndex((block) => block.kind === "message" || block.calls.some(({ id }) => !id));
  const calls = blocks.slice(told + 1).flatMap((block) => (block.kind === "turn" ? block.calls.map(pastCall) : []));
  return {
    role,
    task,
    owed,
    planning,
    takenIds,
    shown: [...new Set(Array.from(shown, (key) => `../${pathOfKey(key)}`))],
    calls,
  };
}

export function pastCall({
  tool,
  input,
  result,
  failed = result === undefined,
  commandFailed,
  remark,
}: Call): PastCall {
  const data = result?.slice(0, result.length - (remark?.length ?? 0)) ?? "";
  const text = tool === readFileTool.name && pastedNumbers(data) && /^\d+\t/.test(data) ? withoutNumbers(data) : data;
  return { tool, input: parseArguments(input) ?? {}, failed, commandFailed, text, hasMore: remark?.hasMore ?? false };
}
