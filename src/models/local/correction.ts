/** Has a small model write a function out again, corrected. Reviews and repairs both rest on that. */
import { diffArrays } from "diff";
import { functionsIn } from "./functions.js";
import type { Turn } from "./prompt.js";
import type { ReplyWriter } from "./reply-writer.js";
import type { TurnWriter } from "./turn-writer.js";

export const DEFECT_FINDER: Turn = { role: "system", content: "You find real defects in code." };
export const FENCE = "```";
/** Characters. A function that grows by more is being redesigned, and soon outgrows a reply. */
const MOST_ADDED = 160;

export type Correction = { old_text: string; new_text: string };

/** Begins the model's corrected version of `code`. It reads `before` first, and is given the `start` of its code. */
export function askToCorrect(
  writer: ReplyWriter,
  code: string,
  language: string,
  { before = "", start = "" },
): TurnWriter {
  const content = `${before}${FENCE}${language}\n${code}\n${FENCE}\nFind the bug and fix it.`;
  const lead = `Here is the corrected code:\n\n${FENCE}${language}\n${start}`;
  return writer.start([DEFECT_FINDER, { role: "user", content }], lead);
}

/** Has the model pick one of the `fitting` functions by its first line, and write the rest. Undefined if it mends none. */
export async function correct(
  turn: TurnWriter,
  all: string[],
  fitting: string[],
  varied: boolean,
): Promise<Correction | undefined> {
  const headerOf = (code: string) => code.slice(0, code.indexOf("\n"));
  const header = await turn.choose([...new Set(fitting.map(headerOf))]);
  turn.append(header);
  const written = (text: string) => functionsIn(text)[0]?.lines.join("\n");
  const hasEnded = (text: string) =>
    text.includes(`\n${FENCE}`) || text.trimEnd().length > (written(text)?.length ?? Infinity);
  // Methods of two classes may begin alike.
  const alike = all.filter((code) => headerOf(code) === header);
  const longest = Math.max(...alike.map(({ length }) => length)) + MOST_ADDED;
  await turn.rewrite((text, late) => late || text.length > longest || hasEnded(header + text), varied);

  const new_text = hasEnded(turn.text) ? written(turn.text) : undefined;
  if (new_text === undefined) return undefined;
  const [old_text = ""] = alike.sort((a, b) => linesApart(a, new_text) - linesApart(b, new_text));
  const isSame = new_text.replace(/[\s;]/g, "") === old_text.replace(/[\s;]/g, "");
  const isBroken = isClosed(old_text) !== isClosed(new_text) || (new_text.includes(FENCE) && !old_text.includes(FENCE));
  return isSame || isBroken ? undefined : { old_text, new_text };
}

function linesApart(one: string, other: string): number {
  const changes = diffArrays(one.split("\n"), other.split("\n")).filter(({ added, removed }) => added || removed);
  return changes.flatMap(({ value }) => value).length;
}

/** Whether a function's last line is a bracket under its first. */
function isClosed(code: string): boolean {
  const last = code.slice(code.lastIndexOf("\n") + 1);
  return last.search(/\S/) === code.search(/\S/);
}
