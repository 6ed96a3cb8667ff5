/**
 * What a reply means, where its server has left reasoning or calls in its text. The result is what gets stored, so a
 * call that was written as text is from then on a call like any other.
 */
import { randomBytes } from "node:crypto";
import { didYouMean } from "../../common/nearest.js";
import type { ModelReply, ReplyPart, ToolSpec } from "../../models/model.js";
import type { EntryOf } from "../../store/transcript.js";
import { isFields, parseLoosely } from "../../tools/arguments.js";
import { findTool } from "../find-tool.js";
import { textOf } from "../memory.js";
import { TOOL_NAMES } from "../roles/tool-limits.js";
import type { WrittenCall } from "./notations.js";
import { splitReasoning } from "./reasoning.js";
import { areArgumentsOf, salvageCall } from "./salvage.js";
import { type Written, writtenCalls } from "./written-calls.js";

type Meaning = Pick<EntryOf<"reply">, "parts" | "finish" | "salvaged" | "written" | "unrun" | "category">;

/** A call to one of these is no answer, even from an agent that was not given it. */
const OWN_TOOLS = [...TOOL_NAMES, "write_artifact"].map((name) => ({ name }));

/** `owed` is the closing tool that the op has yet to call. `sentBack`: its last reply held a call that could not run. */
export async function meaningOf(
  reply: ModelReply,
  tools: ToolSpec[],
  owed?: string,
  sentBack?: boolean,
): Promise<Meaning> {
  const { finish, category } = reply;
  const { reasoning, text } = splitReasoning(textOf(reply));
  const thoughts = reasoning.filter(Boolean).map((text): ReplyPart => ({ type: "reasoning", text }));
  const parts = text === textOf(reply) ? reply.parts : [...thoughts, ...withText(reply.parts, text)];
  if (finish !== "done") return { parts, finish, category };

  const written = writtenCalls(text, (name) => findTool(name, [...tools, ...OWN_TOOLS]) !== undefined, sentBack);
  // Some servers parse a call and leave it in the text as well.
  if (parts.some(({ type }) => type === "tool-call")) {
    return { parts: written ? withText(parts, written.prose) : parts, finish };
  }

  const toolOf = ({ name, args }: WrittenCall) =>
    findTool(name, tools) ?? tools.find((tool) => tool.name === owed && areArgumentsOf(owed, args, tool.inputSchema));
  const calls = (written?.calls ?? []).flatMap((call) => {
    const tool = toolOf(call);
    return tool ? partFor(call, tool) : [];
  });
  const unknown = written?.calls.find((call) => !toolOf(call));
  if (written && !written.doubt && !unknown) {
    return { parts: [...withText(parts, written.prose), ...calls], finish, written: true };
  }
  const onlyCloses = written?.doubt !== "broken" && !unknown && calls.every(({ toolName }) => toolName === owed);
  const schema = tools.find(({ name }) => name === owed)?.inputSchema;
  const input = owed && onlyCloses ? await salvageCall(owed, text, schema) : undefined;
  if (owed && input) return { parts, finish, salvaged: { tool: owed, input } };
  return written ? { parts, finish, written: true, unrun: whyUnrun(written, unknown, tools) } : { parts, finish };
}

/** The parts, with `text` in the place of all their text. */
function withText(parts: ReplyPart[], text: string): ReplyPart[] {
  const first = parts.find(({ type }) => type === "text");
  return parts.flatMap((part) => (part.type !== "text" ? part : part === first && text ? { ...part, text } : []));
}

function partFor({ args, untyped }: WrittenCall, { name, inputSchema }: ToolSpec) {
  const fields = Object.entries(args).map(([key, value]) => {
    const schema = inputSchema.properties?.[key];
    const isText = !isFields(schema) || JSON.stringify(schema.type ?? schema).includes('"string"');
    const typed = untyped && !isText && typeof value === "string" ? parseLoosely(value) : undefined;
    // Python's one argument with no keyword is the tool's first.
    return [key || (Object.keys(inputSchema.properties ?? {})[0] ?? ""), typed === undefined ? value : typed];
  });
  // Nine letters and digits, as Mistral's chat templates take no other id.
  const toolCallId = randomBytes(5).toString("hex").slice(1);
  return { type: "tool-call" as const, toolCallId, toolName: name, input: JSON.stringify(Object.fromEntries(fields)) };
}

function whyUnrun({ doubt }: Written, unknown: WrittenCall | undefined, tools: ToolSpec[]): string {
  const names = tools.map(({ name }) => name);
  if (names.length === 0) return "You have no tools now. Give your answer itself, as plain text.";
  if (doubt === "broken") return "The call is incomplete or cannot be read. Make it again, whole, as a real tool call.";
  if (doubt === "unclear" || !unknown) {
    return "You have no result from it. To run it, reply with the call alone. If you do not need it run, answer without it.";
  }
  const name = unknown.name.slice(0, 100);
  return `You have no tool "${name}".${didYouMean(name, names)} Yours are ${names.join(", ")}.`;
}
