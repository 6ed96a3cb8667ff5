/**
 * A failing check, mended by a model that is too small to use tools: left to itself, it reads and runs the check, and
 * never edits. It is asked only which file and function are at fault, and to write that function out again, corrected.
 */
import { extname } from "node:path";
import { TEST_FILE } from "../../common/test-file.js";
import type { ModelRequest, OpFacts, PastCall } from "../model.js";
import { CHECK, READ, unread } from "./choices.js";
import { askToCorrect, type Correction, correct, DEFECT_FINDER } from "./correction.js";
import { functionsIn } from "./functions.js";
import type { Turn } from "./prompt.js";
import type { ReplyWriter } from "./reply-writer.js";

const EDIT = "edit_file";
const PACKAGE_FILE = /(^|\/)(node_modules|site-packages)\//;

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

/** Leaves out the lines far from the change, which would fill a small context, if the rest is found once in `file`. */
function shortest(change: Correction, file: string): Correction {
  const [before, after] = [change.old_text.split("\n"), change.new_text.split("\n")];
  const agree = (at: number) => Math.min(before.length, after.length) > 2 && before.at(at) === after.at(at);
  while (agree(0) && agree(1)) for (const lines of [before, after]) lines.shift();
  while (agree(-1) && agree(-2)) for (const lines of [before, after]) lines.pop();
  const old_text = before.join("\n");
  return file.replaceAll("\r\n", "\n").split(old_text).length === 2 ? { old_text, new_text: after.join("\n") } : change;
}
