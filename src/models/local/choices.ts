import type { ModelRequest, ToolSpec } from "../model.js";
import { resultText } from "./prompt.js";

export const WRITE = "write_artifact";
const MOST_REFUSALS = 3;

export interface Choices {
  tools: ToolSpec[];
  mayAnswer: boolean;
  lastResult: string;
}

interface Exchange {
  tool: string;
  input: unknown;
  result: string;
}

/** What the model may do now. Once it goes round in circles, it may only do what ends the op. */
export function choices({ tools, owed, messages }: ModelRequest): Choices {
  const exchanges = recentExchanges(messages);
  const last = exchanges.at(-1);
  const due = tools.find(({ name }) => name === (owed.files.length > 0 ? WRITE : owed.tool));
  const stuck = isStuck(exchanges);
  // Straight after writing a file, a small model writes it again.
  const justWrote = last?.tool === WRITE && !isRefusal(last);
  const allowed = (tool: ToolSpec) =>
    tool === due || !(stuck || tool.name === owed.tool || (justWrote && tool.name === WRITE));
  return { tools: tools.filter(allowed), mayAnswer: due === undefined, lastResult: last?.result ?? "" };
}

/** The tool calls since the user last spoke. */
function recentExchanges(messages: ModelRequest["messages"]): Exchange[] {
  const inputs = new Map<string, unknown>();
  const exchanges: Exchange[] = [];
  for (const { content } of messages.slice(messages.findLastIndex(({ role }) => role === "user") + 1)) {
    for (const part of typeof content === "string" ? [] : content) {
      if (part.type === "tool-call") inputs.set(part.toolCallId, part.input);
      if (part.type !== "tool-result") continue;
      exchanges.push({ tool: part.toolName, input: inputs.get(part.toolCallId), result: resultText(part.output) });
    }
  }
  return exchanges;
}

function isStuck(exchanges: Exchange[]): boolean {
  const repeated = new Set(exchanges.map((exchange) => JSON.stringify(exchange))).size < exchanges.length;
  return repeated || exchanges.slice(-MOST_REFUSALS).filter(isRefusal).length === MOST_REFUSALS;
}

function isRefusal({ result }: Exchange): boolean {
  return result.startsWith("error: ");
}
