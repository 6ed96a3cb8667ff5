import { randomUUID } from "node:crypto";
import type { ModelFailure, ModelReply, ModelRequest, OpFacts, ReplyPart, ToolSpec } from "../model.js";
import { type Choices, choices, filesRead, WRITE } from "./choices.js";
import type { Decoder } from "./decoder.js";
import { writeJson } from "./json.js";
import { narrowFor, PLAN } from "./narrow.js";
import { CALL_END, CALL_START, plainTurnsOf, type Turn, turnsOf } from "./prompt.js";
import { proofread } from "./proofread.js";
import { repair } from "./repair.js";
import { ReplyWriter } from "./reply-writer.js";
import { soloPlan } from "./solo-plan.js";
import { OutOfTokens, type TurnWriter } from "./turn-writer.js";

/** A small model would take any way out. */
const WITHHELD = ["give_up"];
/** A guided model calls whatever it is offered: it spawns workers with no task, and sets the user quizzes. */
const WITHHELD_IF_GUIDED = [...WITHHELD, "ask_user", "swarm_spawn", "swarm_answer"];
const NO_FACTS: OpFacts = { task: "", owed: { files: [] }, shown: [], calls: [] };
const ASK_ANSWER = "Now give your answer, in plain text.";
const ASK_LINE = "Now say what you did, in one sentence.";
/** The context that must be free: for a line that asks for prose, and a short reply. */
const ASK_TOKENS = 64;
const SHORTEST_REPLY = 64;

/**
 * One reply: a single tool call that fits its schema, or a final answer if nothing is owed.
 * A `guided` model is led through plans, reviews and repairs in small questions, which would only hold a larger one back.
 */
export async function reply(decoder: Decoder, asked: ModelRequest, guided = false): Promise<ModelReply | ModelFailure> {
  const withheld = guided ? WITHHELD_IF_GUIDED : WITHHELD;
  const request = { ...asked, tools: asked.tools.filter(({ name }) => !withheld.includes(name)) };
  const facts = request.facts?.() ?? NO_FACTS;
  const turns = turnsOf(request);
  const prompt = decoder.prompt(turns);
  const room = decoder.context - prompt.length - ASK_TOKENS;
  if (room < Math.min(request.maxOutput, SHORTEST_REPLY)) {
    const message = `A prompt of ${prompt.length} tokens leaves no room in the model's context of ${decoder.context}.`;
    return { ok: false, kind: "context", message, billed: "nothing" };
  }
  const limit = Math.min(request.maxOutput, room);
  const cacheRead = decoder.cached(prompt);
  const writer = new ReplyWriter(decoder, limit, request.signal);
  const finish = (finish: ModelReply["finish"], part: ReplyPart): ModelReply => {
    const output = finish === "cut" ? limit : writer.used;
    return { ok: true, finish, parts: [part], tokens: { input: prompt.length, output, cacheRead, cacheWrite: 0 } };
  };
  try {
    const isFirstPlan = facts.owed.tool === PLAN && request.messages.length === 1;
    const plan = guided && isFirstPlan && facts.planning ? await soloPlan(writer, facts.planning) : undefined;
    return finish(
      "done",
      plan ? call(PLAN, JSON.stringify(plan)) : await compose(writer, turns, request, facts, guided),
    );
  } catch (error) {
    if (error instanceof OutOfTokens) return finish("cut", { type: "text", text: writer.text });
    throw error;
  }
}

async function compose(
  writer: ReplyWriter,
  turns: Turn[],
  request: ModelRequest,
  facts: OpFacts,
  guided: boolean,
): Promise<ReplyPart> {
  const step = guided ? await repair(writer, request, facts) : undefined;
  if (step) return "text" in step ? { type: "text", ...step } : call(step.tool, JSON.stringify(step.input));
  const allowed = choices(request, facts, guided);
  const { delivered } = allowed;
  // Reading its own file back, only to say so, would take the model longer than any other step.
  if (delivered.length > 0 && allowed.mayAnswer && allowed.tools.length === 0) {
    return { type: "text", text: `Wrote ${delivered.join(", ")}.` };
  }
  const turn = writer.start(turns);
  const before = guided && delivered.length === 0 ? plainTurnsOf(request) : turns;
  const ask = (content: string) => writer.start([...before, { role: "user", content }]);
  const review = () => (guided && facts.role === "reviewer" ? proofread(writer, filesRead(facts)) : undefined);
  const tool = await pickTool(turn, allowed);
  if (tool === undefined) {
    const oneLine = delivered.length > 0;
    const answer = () => (request.tools.length === 0 ? turn : ask(oneLine ? ASK_LINE : ASK_ANSWER));
    const report = oneLine ? undefined : await review();
    return { type: "text", text: report ?? (await answer().prose({ oneLine })) };
  }
  turn.append(`${JSON.stringify(tool.name)}, "arguments": `);
  if (tool.name === WRITE) {
    // Inside a JSON string a small model writes a line at most. As a turn of its own it writes a document.
    const [name] = facts.owed.files;
    const text =
      (await review()) ?? (await ask(`Now write the full text of ${name}. Reply with that text only.`).prose());
    return call(WRITE, JSON.stringify({ name, content: `${text}\n` }));
  }
  const from = turn.text.length;
  await writeJson(turn, tool.inputSchema, narrowFor(tool.name, facts.takenIds));
  const input = turn.text.slice(from);
  turn.append(`}${CALL_END}`);
  return call(tool.name, input);
}

/** Appends the start of a call, up to the tool's name. Undefined if the model would rather answer. */
async function pickTool(turn: TurnWriter, { tools, mayAnswer }: Choices): Promise<ToolSpec | undefined> {
  if (tools.length === 0) return undefined;
  // SmolLM2 was taught to say "no tool" with an empty list.
  if (mayAnswer && (await turn.choose([`${CALL_START}{`, `${CALL_START}]`, ""])) !== `${CALL_START}{`) return undefined;
  turn.append(`${CALL_START}{"name": `);
  const name = await turn.choose(tools.map((tool) => JSON.stringify(tool.name)));
  return tools.find((tool) => JSON.stringify(tool.name) === name);
}

function call(toolName: string, input: string): ReplyPart {
  return { type: "tool-call", toolCallId: randomUUID(), toolName, input };
}
