/** Joins the pieces of a reply's tool calls. Servers omit, repeat and change their ids and indexes. */
import { randomBytes } from "node:crypto";
import { InvalidResponseDataError, type LanguageModelV3ToolCall } from "@ai-sdk/provider";
import type { CallDelta } from "./chunk.js";

/** A call, or a piece of one. */
interface Call {
  index?: number;
  id?: string;
  name?: string;
  input: string;
  signature?: string;
}

/** Throws if a call has arguments and never got a name. */
export function joinCalls(deltas: CallDelta[]): LanguageModelV3ToolCall[] {
  const calls: Call[] = [];
  for (const piece of deltas.map(pieceOf)) {
    const call = nearest(piece, calls);
    if (!call || beginsAnother(piece, call)) {
      calls.push(piece);
      continue;
    }
    call.id ??= piece.id;
    call.name ||= piece.name ?? call.name;
    call.signature ??= piece.signature;
    call.input += piece.input;
  }
  if (calls.every(({ index }) => index !== undefined)) calls.sort((a, b) => (a.index ?? 0) - (b.index ?? 0));

  const ids = new Set<string>();
  return calls.flatMap(({ id, name, input, signature }): LanguageModelV3ToolCall | [] => {
    if (name === undefined && input.trim()) {
      throw new InvalidResponseDataError({ data: input, message: "A tool call came with no name." });
    }
    if (!name) return [];
    // A result finds its call by the id, so each needs its own.
    const toolCallId = id && !ids.has(id) ? id : randomBytes(8).toString("hex");
    ids.add(toolCallId);
    const signed = signature && { providerMetadata: { chat: { thoughtSignature: signature } } };
    return { type: "tool-call", toolCallId, toolName: name, input, ...signed };
  });
}

function pieceOf({ index, id, function: call, extra_content }: CallDelta): Call {
  return {
    index: index ?? undefined,
    id: id?.trim() ? id : undefined,
    name: call?.name?.trim(),
    input: call?.arguments ?? "",
    signature: extra_content?.google?.thought_signature || undefined,
  };
}

/** The call that a piece may go on with: at its index, the one with its id, or else the latest. */
function nearest({ index, id, name }: Call, calls: Call[]): Call | undefined {
  const hasId = (call: Call) => id !== undefined && call.id === id;
  const there = index === undefined ? calls : calls.filter((call) => call.index === index);
  return there.findLast(hasId) ?? there.at(-1) ?? (name ? undefined : calls.findLast(hasId));
}

/** Neither a new id nor a name is proof alone, as some servers put one on every piece. */
function beginsAnother({ index, id, name, input }: Call, call: Call): boolean {
  const newId = id !== undefined && call.id !== undefined && id !== call.id;
  if (!call.name) return newId && index === undefined;
  if (name && name !== call.name) return true;
  const opens = /^\s*[{[]/.test(input);
  const canBeFirst = opens || input === "";
  const unplaced = id === undefined && index === undefined;
  if (name && canBeFirst && (newId || unplaced)) return true;
  // A weaker sign counts only once the call's own arguments are whole.
  return (name ? newId || opens : newId && canBeFirst) && isJson(call.input);
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
