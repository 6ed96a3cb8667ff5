import type { ModelRequest, ToolSpec } from "../model.js";
import { resultText } from "./prompt.js";
import type { SourceFile } from "./proofread.js";

export const WRITE = "write_artifact";
const READ = "read_file";
const LIST = "list_files";
const CHANGES = ["write_file", "edit_file", "shell"];
/** A word with an extension, perhaps at the end of a sentence. */
const FILE_NAME = /^(.+\.[A-Za-z]\w{0,9})\.?$/;
/** A file that a brief shows whole. */
const SHOWN_FILE = /<file path="([^"]+)">(?:(?!\[Excerpt: |<\/file>)[\s\S])*<\/file>/g;
const LEAST_READS = 2;
const MOST_PATHS = 1000;
const MOST_REFUSALS = 3;

export interface Choices {
  tools: ToolSpec[];
  mayAnswer: boolean;
  /** The op's files, once all are written. One line is then answer enough. */
  delivered: string[];
}

interface Exchange {
  tool: string;
  input: { name?: unknown; path?: unknown; offset?: unknown };
  result: string;
}

/** What the model may do now. Once it goes round in circles, it may only do what ends the op. */
export function choices({ tools, owed, messages }: ModelRequest, guided: boolean): Choices {
  const exchanges = recentExchanges(messages);
  const last = exchanges.at(-1);
  const due = tools.find(({ name }) => name === (owed.files.length > 0 ? WRITE : owed.tool));
  // Once it has delivered its files, a small model reads them back and writes them again.
  const delivered = owed.files.length > 0 ? [] : succeeded(exchanges, WRITE).map(({ input }) => String(input.name));
  const choose = (tools: ToolSpec[]) => ({ tools, mayAnswer: due === undefined, delivered });
  const said = userTexts(messages);
  const shown = said.flatMap((text) => Array.from(text.matchAll(SHOWN_FILE), ([, path = ""]) => path));
  const paths = unread(said, exchanges, [...owed.files, ...shown]);
  // A guided model never stops looking by itself.
  const hasReadAll = guided && paths.length === 0 && succeeded(exchanges, READ).length > 0;
  const onlyLooks = !tools.some(({ name }) => CHANGES.includes(name));
  if (isStuck(exchanges) || (onlyLooks && (delivered.length > 0 || hasReadAll))) {
    return choose(due ? [due] : []);
  }
  const offered = tools
    .filter((tool) => tool === due || (tool.name !== owed.tool && tool.name !== WRITE))
    .flatMap((tool) => (tool.name === READ ? readingOf(tool, paths, last) : tool));
  const mustLook = owed.files.length > 0 || !(owed.tool || delivered.length > 0 || shown.length > 0);
  const look = mustLook && lookFirst(offered, exchanges, owed.files.length > 0);
  return look ? { tools: [look], mayAnswer: false, delivered } : choose(offered);
}

/** The files that the op has read from their first line. */
export function filesRead({ messages }: ModelRequest): SourceFile[] {
  const reads = succeeded(recentExchanges(messages), READ).filter(({ input }) => Number(input.offset ?? 1) <= 1);
  const texts = new Map(reads.map(({ input, result }) => [String(input.path), result]));
  return Array.from(texts, ([path, text]) => ({ path, text }));
}

/** The call that must come before a report or an answer. Without it, a small model tells of code that it makes up. */
function lookFirst(offered: ToolSpec[], exchanges: Exchange[], mustList: boolean): ToolSpec | undefined {
  const reads = succeeded(exchanges, READ).length;
  if (reads >= LEAST_READS) return undefined;
  const [read, list] = [READ, LIST].map((name) => offered.find((tool) => tool.name === name));
  if (read || !mustList || reads > 0 || exchanges.some(({ tool }) => tool === LIST)) return read;
  return list && { ...list, inputSchema: { type: "object" } };
}

function succeeded(exchanges: Exchange[], tool: string): Exchange[] {
  return exchanges.filter((exchange) => exchange.tool === tool && !isRefusal(exchange));
}

/** Left to itself a small model reads folders, files that it invents, or ten lines a step. */
function readingOf(tool: ToolSpec, paths: string[], last: Exchange | undefined): ToolSpec[] {
  const hasMorePages = last?.tool === READ && /offset\W+\d/.test(last.result.slice(-200));
  if (hasMorePages) return [tool];
  if (paths.length === 0) return [];
  return [{ ...tool, inputSchema: { type: "object", properties: { path: { enum: paths } }, required: ["path"] } }];
}

function userTexts(messages: ModelRequest["messages"]): string[] {
  return messages.flatMap((message) =>
    message.role === "user" ? message.content.flatMap((part) => (part.type === "text" ? part.text : [])) : [],
  );
}

/** The files that the model has been told of, and has not read since it last changed anything. */
function unread(said: string[], exchanges: Exchange[], except: string[]): string[] {
  const named = [
    ...said,
    ...exchanges.filter(({ tool }) => tool !== READ && tool !== WRITE).map(({ result }) => result),
  ]
    .flatMap((text) => text.split(/[^\p{L}\p{N}_@./-]+/u))
    .flatMap((word) => word.match(FILE_NAME)?.[1] ?? []);
  const listed = succeeded(exchanges, LIST);
  const paths = new Set([...named, ...listed.flatMap(({ result }) => result.split("\n").filter(isListedFile))]);
  const sinceChange = exchanges.slice(exchanges.findLastIndex(({ tool }) => CHANGES.includes(tool)) + 1);
  const read = new Set(sinceChange.filter(({ tool }) => tool === READ).map(({ input }) => JSON.stringify(input)));
  return [...paths].filter((path) => !except.includes(path) && !read.has(JSON.stringify({ path }))).slice(-MOST_PATHS);
}

/** The tool calls since the user last spoke. */
function recentExchanges(messages: ModelRequest["messages"]): Exchange[] {
  const inputs = new Map<string, unknown>();
  const exchanges: Exchange[] = [];
  for (const { content } of messages.slice(messages.findLastIndex(({ role }) => role === "user") + 1)) {
    for (const part of typeof content === "string" ? [] : content) {
      if (part.type === "tool-call") inputs.set(part.toolCallId, part.input);
      if (part.type !== "tool-result") continue;
      exchanges.push({
        tool: part.toolName,
        input: Object(inputs.get(part.toolCallId)),
        result: resultText(part.output),
      });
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

/** A line of a listing, other than a remark such as "No files." or "[Not listed: …]". */
function isListedFile(line: string): boolean {
  return /[^.\]]$/.test(line);
}
