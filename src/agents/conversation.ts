/** Memory as the messages that a model is sent. */

import type { LanguageModelV3Message } from "@ai-sdk/provider";
import { head } from "../common/text.js";
import type { Kept } from "../store/transcript.js";
import { parseArguments } from "../tools/arguments.js";
import { askUserTool } from "../tools/ask-user.js";
import { findTool } from "./find-tool.js";
import type { Attached, Attachment } from "./images.js";
import { type Call, type Message, type Turn, textOf } from "./memory.js";

export const UNKNOWN_OUTCOME =
  "error: covey was stopped while this call ran, so its outcome is unknown. It was not repeated. " +
  "Check what it did before you run it again.";

/** A shorter result takes no more room than the note that would replace it. */
const SHORT_RESULT = 200;

/** To get one of these results again, an agent would have to ask the user, or pay for a swarm, twice. */
const IRREPLACEABLE = ["ask_user", "swarm_spawn", "swarm_answer"].map((name) => ({ name }));

/** Whether the call's result is the user's own words, which are never shortened. */
export function isAnswer({ tool, result }: Call): boolean {
  return result !== undefined && findTool(tool, [askUserTool]) !== undefined;
}

/** What of a block a summary must not replace. */
export function keptOf(block: Message | Turn): Kept[] {
  if (block.kind === "message") return block.kept ?? [];
  return block.calls.filter(isAnswer).map(({ input, result }) => ({
    kind: "user",
    text: `You asked: ${input}\nThe answer: ${result}`,
  }));
}

/** Whether the agent must see the call's result before it can know that its work is done. */
export function wentWrong({ failed, commandFailed }: Call): boolean {
  return Boolean(failed || commandFailed);
}

/** Whether the call waits for the user or for other agents. */
export function asksOthers({ tool }: Call): boolean {
  return findTool(tool, IRREPLACEABLE) !== undefined;
}

/** Whether pruning would drop this call's result. Those that it keeps give way only to a summary. */
export function isDroppable({ tool, result = "", images }: Call): boolean {
  return (Buffer.byteLength(result) > SHORT_RESULT || images !== undefined) && !findTool(tool, IRREPLACEABLE);
}

export function resultOf(call: Call, { resultBytes }: Turn): string {
  const { result, began } = call;
  if (result === undefined) return began ? UNKNOWN_OUTCOME : "error: this call did not run.";
  if (isAnswer(call)) return result;
  if (resultBytes === 0) return isDroppable(call) ? "[This old result was dropped to make room.]" : result;
  if (resultBytes === undefined || Buffer.byteLength(result) <= Math.max(resultBytes, SHORT_RESULT)) return result;
  return `${head(result, resultBytes)}\n[Cut here to fit your context. Ask for a smaller part to see the rest.]`;
}

function user(parts: string[]): LanguageModelV3Message {
  return { role: "user", content: parts.map((text) => ({ type: "text", text })) };
}

/** A server that does not parse a model's calls may also leave them out of its prompt, so each result names its own. */
function sourceOf({ tool, input }: Call): string {
  return `\n[The result of ${tool} ${head(input, SHORT_RESULT)}]`;
}

function turnMessages(turn: Turn): LanguageModelV3Message[] {
  const { reply, calls } = turn;
  // Left in, a refusal would draw another.
  if (reply.finish === "filtered") return [];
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
    output: { type: "text" as const, value: resultOf(call, turn) + (reply.written ? sourceOf(call) : "") },
  }));
  return [
    { role: "assistant", content },
    { role: "tool", content: results },
  ];
}

/** A message of its own, which is the one place where every protocol takes an image. */
function imageMessage(attachments: Attachment[]): LanguageModelV3Message {
  const content = attachments.flatMap(({ text, image }) => [
    { type: "text" as const, text },
    ...(image ? [{ type: "file" as const, ...image }] : []),
  ]);
  return { role: "user", content };
}

export function messagesOf(blocks: readonly (Message | Turn)[], images?: Attached): LanguageModelV3Message[] {
  return blocks.flatMap((block) => {
    const messages = block.kind === "turn" ? turnMessages(block) : [user(block.parts)];
    const attachments = images?.byBlock.get(block);
    return attachments ? [...messages, imageMessage(attachments)] : messages;
  });
}

/** The same as plain text, to be summarised. */
export function asText(block: Message | Turn): string {
  if (block.kind === "message") return `You were told:\n${block.parts.join("\n")}`;
  const calls = block.calls.map((call) => `You called ${call.tool} ${call.input}\nResult: ${resultOf(call, block)}`);
  const text = block.reply.finish === "filtered" ? "" : textOf(block.reply);
  return [...(text ? [`You said:\n${text}`] : []), ...calls].join("\n");
}
