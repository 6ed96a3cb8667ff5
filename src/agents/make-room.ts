/** Shrinks a conversation that no longer fits, by the means that loses least. */
import { head } from "../common/text.js";
import { asText, isDroppable, resultOf } from "./conversation.js";
import { fairShare } from "./inputs.js";
import { type Memory, type Message, type Turn, textOf } from "./memory.js";
import { BYTES_PER_TOKEN, inputLimit, sizeOf } from "./size.js";
import { type Route, type StepResult, takeStep } from "./step.js";
import type { Assignment, OpHost } from "./worker.js";

const SUMMARISE =
  "Summarise this record of your own work, for yourself to go on from. Keep what you found, decided and did, " +
  "with exact paths, names and numbers, and what is still to do. Reply with the summary alone, in under 500 words.";

/** Below this, there is too little to gain. */
const LEAST_BYTES = 600;

const bytesOf = (texts: string[]) => texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0);
const resultsOf = (block: Message | Turn | undefined) =>
  block?.kind === "turn" ? block.calls.map((call) => resultOf(call, block)) : [];

/** Resolves to `replied` once there is more room, and to `overflow` if none can be made. */
export async function makeRoom(
  route: Route,
  assignment: Assignment,
  memory: Memory,
  host: OpHost,
): Promise<StepResult> {
  const made = { kind: "replied" } as const;
  const { brief } = memory.task;
  const older = memory.blocks.slice(0, memory.lastTurnAt).filter((block) => block !== brief);
  host.report("making room in its context");

  if (older.some((block) => block.kind === "turn" && block.resultBytes !== 0 && block.calls.some(isDroppable))) {
    memory.record({ type: "pruned" });
    return made;
  }
  const latest = resultsOf(memory.blocks[memory.lastTurnAt]);
  const [briefBytes, latestBytes] = [bytesOf(brief.parts), bytesOf(latest)];
  const record = older.map(asText);
  // One block alone is the last summary. A step is paid for only where it would free a fair part.
  const summarisable = older.length > 1 && bytesOf(record) > LEAST_BYTES;
  if (summarisable && bytesOf(record) * 4 > briefBytes + latestBytes)
    return summarise(record, route, assignment, memory, host);

  const { parts } = assignment.brief.render(briefBytes / 2, new Set());
  const saved = briefBytes - bytesOf(parts);
  const longest = Math.max(0, ...latest.map((result) => Buffer.byteLength(result)));
  if (longest > LEAST_BYTES && latestBytes / 2 > saved)
    memory.record({ type: "trimmed", bytes: Math.floor(longest / 2) });
  else if (saved > 0) memory.record({ type: "rebriefed", parts });
  else if (summarisable) return summarise(record, route, assignment, memory, host);
  else return { kind: "overflow", message: `its instruction and tools alone are too long for ${route.model.spec}` };
  return made;
}

async function summarise(record: string[], route: Route, assignment: Assignment, memory: Memory, host: OpHost) {
  let room = Math.min(bytesOf(record), (inputLimit(route.model) * BYTES_PER_TOKEN) / 2);
  for (; ; room /= 2) {
    const share = fairShare(
      record.map((text) => Buffer.byteLength(text)),
      room,
    );
    const text = record
      .map((each) => (Buffer.byteLength(each) > share ? `${head(each, share)} [cut]` : each))
      .join("\n\n");
    const prompt = {
      system: SUMMARISE,
      tools: [],
      messages: [{ role: "user" as const, content: [{ type: "text" as const, text }] }],
    };
    const result = await takeStep(
      {
        prompt,
        size: sizeOf(prompt, route.model),
        needsRoom: false,
        turn: memory.task.replies,
        owed: { files: [] },
        record(reply, paid) {
          memory.record({ type: "summary", ...paid, text: head(textOf(reply), Math.max(LEAST_BYTES, room / 2)) });
          return memory.sync();
        },
      },
      route,
      assignment,
      host,
    );
    if (result.kind !== "overflow" || room < LEAST_BYTES) return result;
  }
}
