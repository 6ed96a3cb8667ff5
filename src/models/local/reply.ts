import { randomUUID } from "node:crypto";
import type { ModelFailure, ModelReply, ModelRequest, ReplyPart, ToolSpec } from "../model.js";
import { type Choices, choices, WRITE } from "./choices.js";
import type { Decoder } from "./decoder.js";
import { writeJson } from "./json.js";
import { narrowFor } from "./narrow.js";
import { OutOfTokens, Pen } from "./pen.js";
import { CALL_END, CALL_START, turnsOf } from "./prompt.js";

const ASK_ANSWER = "Now give your answer, in plain text.";
const ASK_LINE = "Now say what you did, in one sentence.";
/** The context that must be free: for a line that asks for prose, and a short reply. */
const ASK_TOKENS = 64;
const SHORTEST_REPLY = 64;

/** One reply to `request`: a single tool call that fits its schema, or a final answer if nothing is owed. */
export async function reply(decoder: Decoder, request: ModelRequest): Promise<ModelReply | ModelFailure> {
  const turns = turnsOf(request);
  const prompt = decoder.prompt(turns);
  const room = decoder.context - prompt.length - ASK_TOKENS;
  if (room < Math.min(request.maxOutput, SHORTEST_REPLY)) {
    const message = `A prompt of ${prompt.length} tokens leaves no room in the model's context of ${decoder.context}.`;
    return { ok: false, kind: "context", message, billed: "nothing" };
  }
  const limit = Math.min(request.maxOutput, room);
  const cacheRead = decoder.cached(prompt);
  const pens: Pen[] = [];
  const used = () => pens.reduce((sum, pen) => sum + pen.used, 0);
  const start = (ask?: string) => {
    const tokens = ask ? decoder.prompt([...turns, { role: "user", content: ask }]) : prompt;
    const pen = new Pen(decoder, tokens, limit - used(), request.signal);
    pens.push(pen);
    return pen;
  };
  const finish = (finish: ModelReply["finish"], part: ReplyPart): ModelReply => {
    const output = finish === "cut" ? limit : used();
    return { ok: true, finish, parts: [part], tokens: { input: prompt.length, output, cacheRead, cacheWrite: 0 } };
  };
  try {
    return finish("done", await compose(request, start));
  } catch (error) {
    if (error instanceof OutOfTokens) return finish("cut", { type: "text", text: pens.at(-1)?.text ?? "" });
    throw error;
  }
}

/** `start` begins the model's turn, after one more line from the user if it is given one. */
async function compose(request: ModelRequest, start: (ask?: string) => Pen): Promise<ReplyPart> {
  const pen = start();
  const allowed = choices(request);
  const tool = await pickTool(pen, allowed);
  if (tool === undefined) {
    const answer = request.tools.length === 0 ? pen : start(allowed.delivered ? ASK_LINE : ASK_ANSWER);
    await answer.prose({ oneLine: allowed.delivered, onText: request.onText });
    return { type: "text", text: answer.text.trim() };
  }
  pen.put(`${JSON.stringify(tool.name)}, "arguments": `);
  const from = pen.text.length;
  const call = { type: "tool-call", toolCallId: randomUUID(), toolName: tool.name } as const;
  if (tool.name === WRITE && request.owed.files.length > 0) {
    // Inside a JSON string a small model writes a line at most. As a turn of its own it writes a document.
    const [name] = request.owed.files;
    const file = start(`Now write the full text of ${name}. Reply with that text only.`);
    await file.prose();
    return { ...call, input: JSON.stringify({ name, content: `${file.text.trim()}\n` }) };
  }
  await writeJson(pen, tool.inputSchema, narrowFor(tool.name));
  const input = pen.text.slice(from);
  pen.put(`}${CALL_END}`);
  return { ...call, input };
}

/** Puts down the start of a call, up to the tool's name. Undefined if the model would rather answer. */
async function pickTool(pen: Pen, { tools, mayAnswer }: Choices): Promise<ToolSpec | undefined> {
  if (tools.length === 0) return undefined;
  // SmolLM2 was taught to say "no tool" with an empty list.
  if (mayAnswer && (await pen.pick([`${CALL_START}{`, `${CALL_START}]`, ""])) !== `${CALL_START}{`) return undefined;
  pen.put(`${CALL_START}{"name": `);
  const name = await pen.pick(tools.map((tool) => JSON.stringify(tool.name)));
  return tools.find((tool) => JSON.stringify(tool.name) === name);
}
