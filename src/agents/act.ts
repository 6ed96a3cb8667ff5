/** Carries out the calls of one reply. Those that already have a result are left alone. */
import type { Image } from "../common/image.js";
import { didYouMean } from "../common/nearest.js";
import type { Outcome, SuspendedCall } from "../engine/events.js";
import type { EntryOf } from "../store/transcript.js";
import type { AgentTool, Submitted, Suspension } from "../tools/agent-tool.js";
import { parseArguments, readInput } from "../tools/arguments.js";
import { ToolError } from "../tools/tool.js";
import { unknownArguments } from "../tools/unknown-arguments.js";
import { artifactName, writeArtifactTool } from "../tools/write-artifact.js";
import { handOver } from "./awaited.js";
import { UNKNOWN_OUTCOME, wentWrong } from "./conversation.js";
import type { Assignment, Awaited, OpHost } from "./executor.js";
import { findTool } from "./find-tool.js";
import type { Call, Memory, Turn } from "./memory.js";

/** Read-only calls that run at once. */
const WIDTH = 8;

type Result = Awaited &
  Pick<EntryOf<"result">, "commandFailed" | "remark" | "images" | "wrote" | "done" | "taken" | "value">;

/** Resolves to an outcome if the op must give up its slot. */
export async function act(
  turn: Turn,
  assignment: Assignment,
  memory: Memory,
  host: OpHost,
): Promise<Outcome | undefined> {
  const { context, awaited, closingTool } = assignment;
  const suspended: [number, SuspendedCall][] = [];

  const settle = async ({ call, position, tool }: Pending) => {
    const key = memory.keyOf(position);
    let result: Result | Suspension | undefined = awaited.get(key);
    if (call.began) result = { text: UNKNOWN_OUTCOME, failed: true };
    if (tool && tool.name === closingTool) result ??= holdBack(turn, tool, suspended.length > 0);
    result ??= await run(call, position, tool, assignment, memory, host);
    if (!result) return;
    if ("suspend" in result) {
      suspended.push([position, { key, callId: call.id ?? key, request: result.suspend }]);
      return;
    }
    const { failed = false, commandFailed, remark, images, wrote, done, taken, value } = result;
    const whole = host.redact(result.text);
    const text = tool?.paged ? whole : await handOver({ ...result, text: whole }, tool?.name ?? "result", context);
    const entry = {
      type: "result" as const,
      call: position,
      text,
      failed,
      commandFailed,
      remark,
      images,
      wrote,
      done,
      taken,
      value,
    };
    const arriving = assignment.rules?.arrivingWith(position, memory, context);
    if (!arriving) return memory.record(entry);
    const added = host.redact(arriving.text);
    const longer = { length: (remark?.length ?? 0) + added.length, hasMore: remark?.hasMore ?? false };
    memory.record({ ...entry, text: text + added, remark: longer, rules: arriving.names });
  };

  for (const batch of batches(turn, assignment)) {
    if (context.signal.aborted) break;
    const settled = await Promise.allSettled(batch.map(settle));
    for (const each of settled) if (each.status === "rejected") throw each.reason;
  }
  if (context.signal.aborted) return { kind: "halted" };
  if (suspended.length === 0) return undefined;
  return { kind: "suspended", calls: suspended.sort(([a], [b]) => a - b).map(([, call]) => call) };
}

/** Why a closing call cannot be taken with the rest of its reply, if it cannot. That costs it none of its tries. */
function holdBack({ calls }: Turn, closing: AgentTool, waits: boolean): Result | undefined {
  const isClosing = ({ tool }: Call) => findTool(tool, [closing]) !== undefined;
  if (new Set(calls.filter(isClosing).map(({ input }) => input)).size > 1) {
    return failure(`you called ${closing.name} more than once, so none of those calls was taken. Call it once.`);
  }
  if (!waits && !calls.some((call) => wentWrong(call) && !isClosing(call))) return undefined;
  return failure(`not taken. Look at the results of your other calls, then call ${closing.name} again.`);
}

export const failure = (cause: string) => ({ text: `error: ${cause}`, failed: true });

interface Pending {
  call: Call;
  position: number;
  tool: AgentTool | undefined;
}

/** In order, with neighbouring read-only calls together, and the closing call last. */
function batches({ calls }: Turn, { tools, closingTool }: Assignment): Pending[][] {
  const pending = calls
    .map((call, position) => ({ call, position, tool: findTool(call.tool, tools) }))
    .filter(({ call }) => call.result === undefined);
  const closes = ({ tool }: Pending) => Number(tool !== undefined && tool.name === closingTool);
  const reads = (each: Pending | undefined) => each?.tool?.effect === "read";
  const all: Pending[][] = [];
  for (const each of pending.sort((a, b) => closes(a) - closes(b))) {
    const last = all.at(-1);
    if (last && last.length < WIDTH && reads(last[0]) && reads(each)) last.push(each);
    else all.push([each]);
  }
  return all;
}

/** Resolves to undefined if the op was stopped during the call, whose result then means nothing. */
async function run(
  call: Call,
  position: number,
  tool: AgentTool | undefined,
  { tools, context, closingTool }: Assignment,
  memory: Memory,
  host: OpHost,
): Promise<Result | Suspension | undefined> {
  if (!tool) {
    const names = tools.map(({ name }) => name);
    return failure(`you have no tool "${call.tool}".${didYouMean(call.tool, names)} Yours are ${names.join(", ")}.`);
  }
  let images: Image[] | undefined;
  const onImage = (image: Image) => {
    images = [...(images ?? []), image];
  };
  try {
    const unknown = unknownArguments(tool, call.input);
    // A closing call has few tries, and one that is otherwise valid is not worth another step.
    if (unknown && tool.name !== closingTool) return failure(`${unknown} Nothing ran.`);
    const input = readInput(tool.input, tool.name, call.input);
    host.report(describe(tool.name, call.input));
    if (tool.effect === "once") {
      memory.record({ type: "began", call: position, replayable: tool.replayable });
      await memory.sync();
    }
    let remark: Result["remark"];
    const onRemark = (made: typeof remark) => {
      remark = made;
    };
    let commandFailed: true | undefined;
    const onCommandFailed = () => {
      commandFailed = true;
    };
    const listening = { ...context, onImage, onRemark, onCommandFailed };
    const result = await host.trace.tool(tool.name, () => tool.run(input, listening));
    if (context.signal.aborted) return undefined;
    if (typeof result !== "string") {
      if ("suspend" in result) return result;
      const taken = take(result, tool.name, memory);
      return unknown ? { ...taken, text: `${taken.text}\n${unknown}` } : taken;
    }
    if (tool.name !== writeArtifactTool.name) return { text: result, images, remark, commandFailed };
    const { name, done } = writeArtifactTool.input.parse(input);
    return { text: result, wrote: artifactName(name, context.folder), done };
  } catch (error) {
    if (context.signal.aborted) return undefined;
    if (!(error instanceof ToolError)) throw error;
    return { ...failure(error.message), images, taken: tool.name === closingTool ? "rejected" : undefined };
  }
}

function take({ value, warnings }: Submitted, tool: string, memory: Memory): Result {
  if (!warnings || memory.task.attempt.queried) return { text: "Accepted.", taken: "accepted", value };
  const text = `Valid, but not yet accepted. Call ${tool} again, with these warnings mended where they are right:\n${warnings}`;
  return { text, taken: "queried", value };
}

function describe(tool: string, input: string): string {
  const { path, name, pattern, command } = parseArguments(input) ?? {};
  const subject = command ?? pattern ?? path ?? name;
  return typeof subject === "string" ? `${tool} ${subject.slice(0, 200)}` : tool;
}
