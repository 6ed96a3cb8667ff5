/** Memory as the messages that a model is sent. */
import type { LanguageModelV3Message } from "@ai-sdk/provider";
import { head } from "../common/text.js";
import { parseArguments } from "../tools/arguments.js";
import { type Call, type Message, type Turn, textOf } from "./memory.js";

export const UNKNOWN_OUTCOME =
  "error: covey was stopped while this call ran, so its outcome is unknown. It was not repeated. " +
  "Check what it did before you run it again.";

/** A shorter result takes no more room than the note that would replace it. */
const SHORT_RESULT = 200;

/** To get one of these results again, an agent would have to ask the user, or pay for a swarm, twice. */
const IRREPLACEABLE = ["ask_user", "swarm_spawn", "swarm_answer"];

/** Whether pruning would drop this call's result. Those that it keeps give way only to a summary. */
export function isDroppable({ tool, result = "" }: Call): boolean {
  return Buffer.byteLength(result) > SHORT_RESULT && !IRREPLACEABLE.includes(tool);
}

export function resultOf(call: Call, { resultBytes }: Turn): string {
  const { result, began } = call;
  if (result === undefined) return began ? UNKNOWN_OUTCOME : "error: this call did not run.";
  if (resultBytes === 0) return isDroppable(call) ? "[This old result was dropped to make room.]" : result;
  if (resultBytes === undefined || Buffer.byteLength(result) <= Math.max(resultBytes, SHORT_RESULT)) return result;
  return `${head(result, resultBytes)}\n[Cut here to fit your context. Ask for a smaller part to see the rest.]`;
}

function user(parts: string[]): LanguageModelV3Message {
  return { role: "user", content: parts.map((text) => ({ type: "text", text })) };
}

function turnMessages(turn: Turn): LanguageModelV3Message[] {
  const { reply, calls } = turn;
  if (!calls.some(({ id }) => id !== undefined)) {
    const text = textOf(reply);
    // Of a reply that was cut off, only the text is kept: a provider refuses half a call, or reasoning with no end.
    const whole = reply.parts.filter((part) => part.type !== "tool-call");
    const content = reply.finish === "done" ? whole : [{ type: "text" as const, text }];
    const results = calls.map((call) => user([resultOf(call, turn)]));
    return text ? [{ role: "assistant", content }, ...results] : results;
  }
  const content = reply.parts.map((part) =>
    part.type === "tool-call" ? { ...part, input: parseArguments(part.input) ?? {} } : part,
  );
  const results = calls.map((call) => ({
    type: "tool-result" as const,
    toolCallId: call.id ?? "",
    toolName: call.tool,
    output: { type: "text" as const, value: resultOf(call, turn) },
  }));
  return [
    { role: "assistant", content },
    { role: "tool", content: results },
  ];
}

export function messagesOf(blocks: readonly (Message | Turn)[]): LanguageModelV3Message[] {
  return blocks.flatMap((block) => (block.kind === "turn" ? turnMessages(block) : user(block.parts)));
}

/** The same as plain text, to be summarised. */
export function asText(block: Message | Turn): string {
  if (block.kind === "message") return `You were told:\n${block.parts.join("\n")}`;
  const calls = block.calls.map((call) => `You called ${call.tool} ${call.input}\nResult: ${resultOf(call, block)}`);
  const text = textOf(block.reply);
  return [...(text ? [`You said:\n${text}`] : []), ...calls].join("\n");
}
