/**
 * A review by a model that is too small to say what is wrong with code. Asked to, it invents faults. But when it
 * writes a function out again it tends to write what is usual, so the places where it departs are worth a look.
 */
import { extname } from "node:path";
import { diffArrays } from "diff";
import { listOf } from "../../common/text.js";
import { askToCorrect, FENCE } from "./correction.js";
import { type Excerpt, functionsIn } from "./functions.js";
import type { ReplyWriter } from "./reply-writer.js";

/** A longer change is a redesign, not a fix. */
const MOST_CHANGED_LINES = 2;
const COMMENT = /(^|\s)(\/\/|# |\/\*).*|^\s*\*[ /].*/;
const STRING = /(["'`])((?:\\.|(?!\1)[^\\])*)\1/g;

export interface SourceFile {
  path: string;
  text: string;
}

interface Change {
  line: number;
  removed: string[];
  added: string[];
}

/** The report on `files`, or undefined if the model could check no function in them. */
export async function proofread(writer: ReplyWriter, files: SourceFile[]): Promise<string | undefined> {
  const findings: string[] = [];
  const checked: string[] = [];
  const skipped: string[] = [];
  for (const { path, text } of files) {
    for (const original of functionsIn(text)) {
      const rewritten = await rewrite(writer, original, extname(path).slice(1));
      (rewritten ? checked : skipped).push(`${path}:${original.line}-${original.line + original.lines.length - 1}`);
      if (rewritten) findings.push(...changes(original, rewritten).map((change) => finding(path, original, change)));
    }
  }
  if (checked.length === 0) return undefined;
  return [
    "# Suspected defects",
    "A small model was asked to correct each function, seeing that function alone. These are the lines that it changed. " +
      "None has been tested: some may be wrong, and it misses defects.",
    ...(findings.length > 0 ? findings : ["It changed none."]),
    "## Scope",
    `Checked: ${checked.join(", ")}. Nothing else was checked.`,
    ...(skipped.length > 0 ? [`Left out, as the output limit was too near: ${listOf(skipped, 20)}.`] : []),
  ].join("\n\n");
}

/** The model's version of a function, or undefined if it has no room to finish one. */
async function rewrite(writer: ReplyWriter, { lines }: Excerpt, language: string): Promise<string[] | undefined> {
  const code = lines.join("\n");
  const turn = askToCorrect(writer, code, language, { start: lines[0] });
  if (!turn.hasRoomFor(code.repeat(2))) return undefined;
  await turn.rewrite((text, late) => late || text.includes(`\n${FENCE}`));
  if (!turn.text.includes(`\n${FENCE}`)) return undefined;
  return functionsIn(lines[0] + turn.text)[0]?.lines;
}

/** The small changes that may alter what the code does. */
function changes(original: Excerpt, rewritten: string[]): Change[] {
  const [before = [], after = []] = [original.lines, rewritten].map((lines) =>
    lines.map((text, index) => ({ text, index, gist: gistOf(text) })).filter(({ gist }) => gist !== ""),
  );
  const found: Change[] = [];
  let open: Change | undefined;
  let passed = 0;
  for (const { added, removed, value } of diffArrays(before, after, { comparator: (a, b) => a.gist === b.gist })) {
    if (added || removed) {
      if (!open) {
        // Lines that are only added are placed by the line that they follow.
        open = { line: original.line + (before[removed ? passed : passed - 1]?.index ?? 0), removed: [], added: [] };
        found.push(open);
      }
      (added ? open.added : open.removed).push(...value.map(({ text }) => text));
    } else {
      open = undefined;
    }
    if (!added) passed += value.length;
  }
  return found.filter(isFix);
}

/** A bracket on its own is the end of a larger change. */
function isFix({ removed, added }: Change): boolean {
  return Math.max(removed.length, added.length) <= MOST_CHANGED_LINES && /\w/.test([...removed, ...added].join(""));
}

/** A line without its layout, comments and messages, which the model likes to reword. A message has a space in it. */
function gistOf(line: string): string {
  return line
    .replace(STRING, (_all, _quote, body: string) => (body.includes(" ") ? '""' : `"${body}"`))
    .replace(COMMENT, "")
    .replace(/[\s;]/g, "");
}

function finding(path: string, { lines }: Excerpt, { line, removed, added }: Change): string {
  const fault = removed.length === 0 ? "something may be missing after this line" : "this may be wrong";
  const diff = [`@@ ${lines[0]?.trim()}`, ...removed.map((text) => `-${text}`), ...added.map((text) => `+${text}`)];
  return `## ${path}:${line}: ${fault}\n\n${FENCE}diff\n${diff.join("\n")}\n${FENCE}`;
}
