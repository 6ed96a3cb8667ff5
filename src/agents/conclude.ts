/** Judges a turn whose calls all have results: the op is ok, has failed, or goes on, perhaps with a word from covey. */
import type { Outcome } from "../engine/events.js";
import { readInput } from "../tools/arguments.js";
import { giveUpTool } from "../tools/give-up.js";
import { asksOthers, wentWrong } from "./conversation.js";
import { artifactsOf, artifactText, failed, missingOutputs, prove } from "./ending.js";
import type { Assignment, OpHost } from "./executor.js";
import { findTool } from "./find-tool.js";
import { type Memory, type Turn, textOf } from "./memory.js";
import { repeating } from "./repeats.js";

/** Tries at a valid closing call, at a reply that is not cut off, and at a call that can run. */
const TRIES = 3;

export async function conclude(
  turn: Turn,
  assignment: Assignment,
  memory: Memory,
  host: OpHost,
): Promise<Outcome | undefined> {
  const { attempt } = memory.task;
  const { closingTool, describeValue } = assignment;
  if (turn.reply.finish === "filtered") return failed("refused", describeRefusal(turn.reply));
  if (turn.reply.finish === "cut") return cutOff(memory);
  if (turn.reply.unrun) return sendBack(turn.reply.unrun, memory);

  const reason = gaveUp(turn, assignment);
  if (reason) return failed("gave-up", `it gave up: ${host.redact(reason)}`);

  // Plain text after warnings means that the valid submission stands.
  const submission = attempt.accepted ?? (turn.calls.length === 0 ? attempt.queried : undefined);
  const lastFile = doneWith(turn);
  if (closingTool && !submission) {
    if (lastFile && memory.timesTold("owed") === 0 && !turn.calls.some(({ tool }) => tool === closingTool)) {
      return memory.tell("owed", `Your task is not over until you call ${closingTool}.`);
    }
    if (turn.calls.length === 0) {
      memory.tell("unclosed", `error: you have not called ${closingTool}. Call it now.`);
    }
    if (attempt.rejections.length < TRIES) return repeating(memory);
    const tries = attempt.rejections.map((text, index) => `Try ${index + 1}: ${text.replace(/^error: /, "")}`);
    return failed(
      "no-result",
      `it gave no valid ${closingTool.replace("submit_", "")} in ${TRIES} tries.\n${tries.join("\n")}`,
    );
  }
  const ends = turn.calls.length === 0 || lastFile !== undefined || turn.calls.some(({ accepted }) => accepted);
  // An op that has submitted, and was then told of missing outputs, ends as soon as it has written them.
  const wroteLast =
    submission && attempt.notes.at(-1)?.topic === "missing" && missingOutputs(assignment, memory).length === 0;
  if (!ends && !wroteLast) return repeating(memory);

  const said = [textOf(turn.reply), submission && describeValue?.(submission)].filter(Boolean).join("\n\n");
  const reply = said || (lastFile ? artifactText(lastFile, assignment) : "");
  // Having been told to stop, it has not said that it is done. A value that it submitted does say so.
  if (!submission && wasHurried(assignment, memory)) return outOfSteps(assignment.maxSteps.model, assignment);
  const artifacts = await artifactsOf(reply, assignment, memory);
  const missing = missingOutputs(assignment, memory).join(", ");
  if (missing) {
    // One that says `done` with each of its files in turn is still at work, so it fails only if it has added none.
    const told = memory.timesTold("missing", lastFile && missing);
    if (told > 0) return failed("missing-output", `it did not write ${missing}`);
    return memory.tell(
      "missing",
      `These outputs are missing or empty: ${missing}. Write each with write_artifact, then finish.`,
      { id: missing },
    );
  }
  if (!reply && !submission && assignment.outputs.length === 0 && !wroteSomething(assignment, memory)) {
    if (memory.timesTold("empty") > 0) return failed("no-result", "its reply was empty");
    return memory.tell("empty", "Your reply was empty. Give your answer.");
  }
  return prove({ kind: "ok", artifacts, value: submission }, assignment, memory, host);
}

/** The artifact with which the agent ended its op. It has not, if the same reply drew a failure or an answer that it must see. */
export function doneWith({ calls }: Turn): string | undefined {
  if (calls.some((call) => wentWrong(call) || asksOthers(call))) return undefined;
  return calls.findLast((call) => call.doneWith)?.doneWith;
}

function wroteSomething(assignment: Assignment, { task }: Memory): boolean {
  return [...task.wrote].some((name) => artifactText(name, assignment));
}

/** An agent that worked on, under a limit that a resume raised, was not. */
function wasHurried({ maxSteps }: Assignment, { blocks, task }: Memory): boolean {
  const told = task.attempt.notes.find(({ topic }) => topic === "finish");
  const before = blocks.at(-2);
  return (
    !!told && (task.attempt.steps >= maxSteps.model || (before?.kind === "message" && before.parts[0] === told.text))
  );
}

export function outOfSteps(limit: number, { maxSteps }: Assignment): Outcome {
  return failed(
    "op-steps",
    `it did not finish within its step limit (${maxSteps.own ? "max_steps:" : "--op-steps"} ${limit})`,
  );
}

/** The reason that it gave, if it has given up. */
export function gaveUp({ calls }: Turn, { tools }: Assignment): string | undefined {
  const call = calls.find(({ tool, failed }) => failed === false && findTool(tool, tools) === giveUpTool);
  return call && readInput(giveUpTool.input, giveUpTool.name, call.input).reason;
}

export function describeRefusal({ model, category }: Pick<Turn["reply"], "model" | "category">): string {
  return `${model} refused, or its content filter stopped the reply${category ? ` (${category})` : ""}`;
}

function cutOff(memory: Memory): Outcome | undefined {
  const last = memory.task.attempt.recent.slice(-TRIES);
  if (last.length === TRIES && last.every(({ reply }) => reply.finish === "cut")) {
    return failed(
      "output-limit",
      `${TRIES} replies in a row were cut off by the length limit. Raise the model's max_output in config.`,
    );
  }
  const advice = "Give it again, whole and shorter, or split long text over several files.";
  memory.tell("cut", `error: your reply was cut off by the length limit, so none of it was used. ${advice}`);
  return undefined;
}

/** Answers calls that were written as text and cannot run. */
function sendBack(why: string, memory: Memory): Outcome | undefined {
  const last = memory.task.attempt.recent.slice(-TRIES);
  if (last.length === TRIES && last.every(({ reply }) => reply.unrun)) {
    return failed("provider", `${TRIES} replies in a row held a tool call as text that could not be run`);
  }
  memory.tell("unrun", `error: your reply holds a tool call as text, and nothing ran. ${why}`);
  return undefined;
}
