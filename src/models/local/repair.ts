/**
 * A failing check, mended by a model that is too small to use tools: left to itself, it reads and runs the check, and
 * never edits. It is asked only which file and function are at fault, and to write that function out again, corrected.
 */
import { extname } from "node:path";
import { diffArrays } from "diff";
import { TEST_FILE } from "../../common/test-file.js";
import type { ModelRequest, OpFacts, PastCall } from "../model.js";
import { CHECK, READ, unread } from "./choices.js";
import { functionsIn } from "./functions.js";
import type { Turn } from "./prompt.js";
import { askToCorrect, DEFECT_FINDER, FENCE } from "./proofread.js";
import type { ReplyWriter } from "./reply-writer.js";
import type { TurnWriter } from "./turn-writer.js";

const EDIT = "edit_file";
/** Characters. A function that grows by more is being redesigned, and soon outgrows a reply. */
const MOST_ADDED = 160;
const PACKAGE_FILE = /(^|\/)(node_modules|site-packages)\//;

type Change = { old_text: string; new_text: string };
type Step = { tool: string; input: object } | { text: string };

/** The next step of a repair: check, read, edit, report. Undefined where there is none to make, or it went astray. */
export async function repair(writer: ReplyWriter, request: ModelRequest, facts: OpFacts): Promise<Step | undefined> {
  const { calls, owed } = facts;
  const steps = [CHECK, READ, EDIT];
  if (!steps.every((step) => request.tools.some(({ name }) => name === step))) return undefined;
  if (calls.some(({ tool, failed }, at) => failed || tool !== steps[at])) return undefined;
  const [check, read, edit] = calls;
  if (!check) return { tool: CHECK, input: {} };
  if (!check.commandFailed) return undefined;

  const task = withFailure(facts.task, check);
  if (!read) {
    // A failure names the test, and often nothing else. To rewrite that would pass the check and mend nothing.
    const paths = unread([task], [], owed.files).filter((path) => !TEST_FILE.test(path) && !PACKAGE_FILE.test(path));
    const turns: Turn[] = [DEFECT_FINDER, { role: "user", content: `${task}\n\nWhich source file has the bug?` }];
    const turn = writer.start(turns, "The bug is in `");
    const options = paths.map((each) => `${each}\``).filter((option) => turn.hasRoomFor(option));
    if (options.length === 0) return undefined;
    const path = await turn.choose(options);
    return { tool: READ, input: { path: path.slice(0, -1) } };
  }

  const path = String(read.input.path);
  const report = (text: string) => (owed.files.length > 0 || owed.tool ? undefined : { text });
  if (edit) return report(`Rewrote a function in ${path}, to mend the failing check.`);
  const functions = functionsIn(read.text).map(({ lines }) => lines.join("\n"));
  const whole = read.hasMore ? functions.slice(0, -1) : functions;
  if (whole.length === 0) return undefined;
  const turn = askToCorrect(writer, read.text.trimEnd(), extname(path).slice(1), { before: `${task}\n\n` });
  const fitting = whole.filter((code) => turn.hasRoomFor(code.repeat(2)));
  if (fitting.length === 0) return report(`The functions of ${path} are too long to rewrite, so nothing was changed.`);
  // The likeliest tokens would give a later try the same answer as the first.
  const change = await correct(turn, whole, fitting, request.turn > steps.length);
  if (!change) return report(`Found no fix in ${path}, and changed nothing.`);
  return { tool: EDIT, input: { path, ...shortest(change, read.text) } };
}

/** The task, and the check's output unless the task quotes it. */
function withFailure(task: string, check: PastCall): string {
  const [_command, ...output] = check.text.split("\n");
  return task.includes(output.join("\n")) ? task : `${task}\n\n${check.text}`;
}

/** Has the model pick one of the `fitting` functions by its first line, and write the rest. Undefined if it mends none. */
async function correct(
  turn: TurnWriter,
  all: string[],
  fitting: string[],
  varied: boolean,
): Promise<Change | undefined> {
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

/** Leaves out the lines far from the change, which would fill a small context, if the rest is found once in `file`. */
function shortest(change: Change, file: string): Change {
  const [before, after] = [change.old_text.split("\n"), change.new_text.split("\n")];
  const agree = (at: number) => Math.min(before.length, after.length) > 2 && before.at(at) === after.at(at);
  while (agree(0) && agree(1)) for (const lines of [before, after]) lines.shift();
  while (agree(-1) && agree(-2)) for (const lines of [before, after]) lines.pop();
  const old_text = before.join("\n");
  return file.replaceAll("\r\n", "\n").split(old_text).length === 2 ? { old_text, new_text: after.join("\n") } : change;
}
