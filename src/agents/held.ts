/** What an agent's conversation already holds, so that a new brief can point to it and not send it again. */
import { head } from "../common/text.js";
import { parseArguments } from "../tools/arguments.js";
import { pastCall } from "./facts.js";
import { digest, type Held, LEAST_REPEATED } from "./inputs.js";
import { type Memory, textOf } from "./memory.js";

/** Enough of a passage for the agent to find it by. */
const OPENING_BYTES = 60;

/** It keeps no stack, as a model's arguments can nest to any depth. */
function stringsIn(value: unknown): string[] {
  const all = [value];
  for (const each of all) if (typeof each === "object") for (const inner of Object.values(each ?? {})) all.push(inner);
  return all.filter((each) => typeof each === "string");
}

/** Undefined if it holds nothing. `folder` is the agent's own. */
export function heldBy(memory: Memory, folder: string): Held | undefined {
  if (memory.blocks.length === 0) return undefined;
  const turns = memory.blocks.flatMap((block) => (block.kind === "turn" && block.reply.finish === "done" ? block : []));
  const said = turns.flatMap(({ reply, calls }) => [
    textOf(reply),
    ...calls.flatMap(({ input }) => stringsIn(parseArguments(input))),
  ]);
  const results = turns.flatMap(({ calls, resultBytes }) => (resultBytes === undefined ? calls : []));
  const long = (texts: string[]) => new Set(texts.flatMap((text) => (text.length < LEAST_REPEATED ? [] : text.trim())));
  return {
    shown: memory.shown,
    passages: memory.task.passages,
    said: long(said),
    results: long(results.map((call) => pastCall(call).text)),
    replies: new Set(turns.map(({ reply }) => `${folder}/${reply.op}.reply.md`)),
  };
}

/** `text` with only the opening of each of its `passages` that the agent holds. Results do not count: they may be dropped to make room. */
export function withoutHeld(text: string, passages: readonly string[], held: Held | undefined): string {
  if (!held) return text;
  return passages.reduce((text, passage) => {
    const told = held.passages.includes(digest(passage));
    if (!told && ![...held.said].some((each) => each.startsWith(passage))) return text;
    const mark = told ? "as in your last task" : "as you wrote it above";
    return text.replace(passage, () => `${head(passage, OPENING_BYTES)}... [the rest ${mark}]`);
  }, text);
}
