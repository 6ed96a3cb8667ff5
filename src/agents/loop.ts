/** The agent loop, for models that covey calls itself. */

import type { Outcome } from "../engine/events.js";
import type { Model } from "../models/model.js";
import { specOf } from "../tools/agent-tool.js";
import { worstPrices } from "./charge.js";
import { describeRefusal, outOfSteps } from "./conclude.js";
import { messagesOf } from "./conversation.js";
import { missingOutputs } from "./ending.js";
import type { Assignment, Executor, OpHost } from "./executor.js";
import { factsOf } from "./facts.js";
import { type Attached, attach } from "./images.js";
import { makeRoom } from "./make-room.js";
import type { Memory } from "./memory.js";
import { giveMessages, newMessages } from "./messages.js";
import { readerOf } from "./reader.js";
import { meaningOf } from "./reply/meaning.js";
import { BYTES_PER_TOKEN, inputLimit, type Prompt, sizeOf } from "./size.js";
import { type Route, type StepResult, takeStep } from "./step.js";
import { beginOp, finishTurn } from "./turn.js";

/** Under a lower limit no step can be spared for a report. */
const LEAST_TO_WARN = 3;
/** The part of a model's free context that a brief may fill. */
const BRIEF_SHARE = 0.8;
/** The part of its whole input that the project's rules and skills may fill. */
const RULES_SHARE = 0.2;
const LEAST_REPORT_BYTES = 1500;

/** `fallback` takes over, for the rest of the op, when the first model cannot serve it. */
export function modelExecutor(first: Route, fallback?: Route): Executor {
  return {
    reader: () => readerOf(first.model),
    async run(assignment, memory, host) {
      let route = first;
      beginOp(assignment, memory, (held) =>
        assignment.brief.render(briefRoom(first.model, assignment, memory, host), held),
      );
      fitReports(first.model, assignment, memory, host);
      for (;;) {
        const { refusedBy } = memory.task.attempt;
        const last = memory.openTurn?.reply;
        if (fallback && refusedBy.has(first.model.spec)) route = fallback;
        const passedOn = last?.finish === "filtered" && route === fallback && !refusedBy.has(route.model.spec);
        if (passedOn) host.warn("fallback", `Falling back to ${route.model.spec}. ${describeRefusal(last)}.`);
        const concluded = passedOn ? undefined : await finishTurn(assignment, memory, host);
        const outcome = concluded ?? limitSteps(assignment, memory);
        if (outcome) return withLikelyCause(outcome, assignment, memory);

        giveMessages(assignment, memory, host);
        const result = await nextReply(route, assignment, memory, host);
        if (result.kind === "replied") continue;
        if (result.kind === "overflow") return { kind: "failed", code: "context", error: result.message };
        if (result.kind !== "unavailable") return result;
        if (fallback && route !== fallback) {
          host.warn("fallback", `Falling back to ${fallback.model.spec}. ${result.message}`);
          route = fallback;
        } else if (result.exhausted) {
          return host.outage({ code: result.code, message: result.message });
        } else {
          return { kind: "failed", code: result.code, error: result.message };
        }
      }
    },
  };
}

function withLikelyCause(outcome: Outcome, { tools }: Assignment, { task }: Memory): Outcome {
  const last = task.attempt.recent.at(-1)?.reply;
  if (outcome.kind !== "failed" || !last?.written || tools.length === 0) return outcome;
  const cause =
    `${last.model} writes its tool calls as text: its server is not parsing tool calls. ` +
    "Give the server a tool-call parser or chat template that fits the model, or choose another model.";
  return { ...outcome, error: `${outcome.error.replace(/\.$/, "")}. ${cause}` };
}

function promptOf(model: Model, assignment: Assignment, blocks: Memory["blocks"], images?: Attached): Prompt {
  const { tools, runsLast, rules, context } = assignment;
  // A synthesis with no tools is on the last of the budget, which must go to the deliverable.
  const room = runsLast && tools.length === 0 ? 0 : inputLimit(model) * BYTES_PER_TOKEN * RULES_SHARE;
  const known = room > 0 ? rules?.sections(room, context.projectDir, assignment.allows("read_file")) : undefined;
  const system = [assignment.system, ...(known ?? [])].join("\n\n");
  return { system, tools: tools.map(specOf), messages: messagesOf(blocks, images), images };
}

/** Synthesis must deliver on whatever is left of the budget, so its images get only what its brief leaves. */
function imagesFor(model: Model, { runsLast, context }: Assignment, { blocks }: Memory, host: OpHost): Attached {
  const affordable = runsLast ? host.affordableInput(worstPrices(model, inputLimit(model))) : Infinity;
  const room = { billed: affordable * (1 - BRIEF_SHARE), context: inputLimit(model) / 2 };
  return attach(blocks, model.images, context.artifactRoot, room);
}

/** The bytes that a brief may take. */
function briefRoom(model: Model, assignment: Assignment, memory: Memory, host: OpHost): number {
  const { fresh, runsLast } = assignment;
  const limit = inputLimit(model) * BYTES_PER_TOKEN;
  const taken = sizeOf(promptOf(model, assignment, fresh ? [] : memory.blocks), model);
  // Earlier ops may keep half of the context; past that they are summarised.
  const free = limit - Math.min(taken.bytes, limit / 2);
  // Synthesis must deliver on whatever is left of the budget.
  const affordable = runsLast ? host.affordableInput(worstPrices(model, limit)) - taken.atMost : free;
  return Math.min(free, affordable) * BRIEF_SHARE;
}

/** Lets a parent conclude on a budget that cannot pay for its workers' whole reports. */
function fitReports(model: Model, assignment: Assignment, memory: Memory, host: OpHost): void {
  const reports = [...assignment.awaited.values(), ...assignment.news].filter(({ preview }) => preview);
  if (reports.length === 0) return;
  const { atMost } = sizeOf(promptOf(model, assignment, memory.blocks), model, memory.measured);
  const room = (host.affordableInput(worstPrices(model, inputLimit(model))) - atMost) * BRIEF_SHARE;
  for (const each of reports) each.room = Math.max(LEAST_REPORT_BYTES, room / reports.length);
}

/**
 * Stops an op at its step limit. Being told to finish fails an op, so that comes as late as it can: before the last step,
 * or the last two where a closing call may need another try.
 */
function limitSteps(assignment: Assignment, memory: Memory): Outcome | undefined {
  const { closingTool } = assignment;
  const maxSteps = assignment.maxSteps.model;
  const { steps } = memory.task.attempt;
  const left = maxSteps - steps;
  if (left <= 0) return outOfSteps(maxSteps, assignment);
  const due = closingTool ? left <= 2 : left === 1 && maxSteps >= LEAST_TO_WARN;
  if (steps > 0 && due && memory.timesTold("finish") === 0) {
    const advice = closingTool
      ? `Finish now: call ${closingTool}, or give up if you cannot stand by it.`
      : "Finish now: give your final answer, and say what is done and what is not.";
    memory.tell("finish", `You are near your step limit, with ${left} left. ${advice}`);
  }
  return undefined;
}

/** Calls the model, making room first if the conversation is likely too long, and again if the provider says so. */
async function nextReply(route: Route, assignment: Assignment, memory: Memory, host: OpHost): Promise<StepResult> {
  const { closingTool, effort } = assignment;
  const prompt = promptOf(route.model, assignment, memory.blocks, imagesFor(route.model, assignment, memory, host));
  const size = sizeOf(prompt, route.model, memory.measured);
  const tight = size.likely > inputLimit(route.model);
  const made = tight ? await makeRoom(route, assignment, memory, host) : undefined;
  // The size is an estimate, so what cannot be shortened is still tried.
  if (made && made.kind !== "overflow") return made;
  const { attempt, replies } = memory.task;
  const last = attempt.recent.at(-1)?.reply;
  const owed = { tool: attempt.accepted ? undefined : closingTool, files: missingOutputs(assignment, memory) };
  const warmed = replies === 0 ? await route.gate.warmer.turn(route.model, prompt, host.draining) : undefined;
  const result = await takeStep(
    {
      prompt,
      size,
      effort,
      facts: () => factsOf(assignment, memory, owed),
      turn: replies,
      onStart: warmed,
      isOutdated: () => newMessages(assignment, memory).length > 0,
      needsRoom: last?.finish === "cut",
      async record(reply, paid) {
        const meaning = await meaningOf(reply, prompt.tools, owed.tool, last?.unrun !== undefined);
        memory.record({ type: "reply", ...paid, bytes: size.bytes, head: size.head, ...meaning });
        await memory.sync();
      },
    },
    route,
    assignment,
    host,
  ).finally(warmed);
  if (result.kind !== "overflow") return result;
  return made
    ? { ...result, message: `${made.message}. ${result.message}` }
    : makeRoom(route, assignment, memory, host);
}
