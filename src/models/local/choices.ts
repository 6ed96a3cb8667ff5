import type { ModelRequest, OpFacts, PastCall, ToolSpec } from "../model.js";
import type { SourceFile } from "./proofread.js";

export const WRITE = "write_artifact";
export const READ = "read_file";
const LIST = "list_files";
export const CHECK = "run_check";
const CHANGES = ["write_file", "edit_file", "shell"];
/** A word with an extension, perhaps at the end of a sentence. */
const FILE_NAME = /^(.+\.[A-Za-z]\w{0,9})\.?$/;
const LEAST_READS = 2;
const MOST_PATHS = 1000;
const MOST_REFUSALS = 3;

export interface Choices {
  tools: ToolSpec[];
  mayAnswer: boolean;
  /** The op's files, once all are written. One line is then answer enough. */
  delivered: string[];
}

/** What the model may do now. Once it goes round in circles, it may only do what ends the op. */
export function choices({ tools, messages }: ModelRequest, { owed, shown, calls }: OpFacts, guided: boolean): Choices {
  const last = calls.at(-1);
  const due = tools.find(({ name }) => name === (owed.files.length > 0 ? WRITE : owed.tool));
  // Once it has delivered its files, a small model reads them back and writes them again.
  const delivered = owed.files.length > 0 ? [] : succeeded(calls, WRITE).map(({ input }) => String(input.name));
  const choose = (tools: ToolSpec[]) => ({ tools, mayAnswer: due === undefined, delivered });
  const paths = unread(userTexts(messages), calls, [...owed.files, ...shown]);
  // A guided model never stops looking by itself.
  const hasReadAll = guided && paths.length === 0 && succeeded(calls, READ).length > 0;
  const onlyLooks = !tools.some(({ name }) => CHANGES.includes(name));
  if (isStuck(calls) || (onlyLooks && (delivered.length > 0 || hasReadAll))) {
    return choose(due ? [due] : []);
  }
  // Its result would be the same, and a call that repeats costs the model all its tools.
  const checked = sinceChange(calls).some(({ tool }) => tool === CHECK);
  const offered = tools
    .filter(({ name }) => !(checked && name === CHECK))
    .filter((tool) => tool === due || (tool.name !== owed.tool && tool.name !== WRITE))
    .flatMap((tool) => (tool.name === READ ? readingOf(tool, paths, last) : tool));
  const mustLook = owed.files.length > 0 || !(owed.tool || delivered.length > 0 || shown.length > 0);
  const look = mustLook && lookFirst(offered, calls, owed.files.length > 0);
  return look ? { tools: [look], mayAnswer: false, delivered } : choose(offered);
}

/** The files that the op has read from their first line. */
export function filesRead({ calls }: OpFacts): SourceFile[] {
  const reads = succeeded(calls, READ).filter(({ input }) => Number(input.offset ?? 1) <= 1);
  const texts = new Map(reads.map(({ input, text }) => [String(input.path), text]));
  return Array.from(texts, ([path, text]) => ({ path, text }));
}

/** The call that must come before a report or an answer. Without it, a small model tells of code that it makes up. */
function lookFirst(offered: ToolSpec[], calls: PastCall[], mustList: boolean): ToolSpec | undefined {
  const reads = succeeded(calls, READ).length;
  if (reads >= LEAST_READS) return undefined;
  const [read, list] = [READ, LIST].map((name) => offered.find((tool) => tool.name === name));
  if (read || !mustList || reads > 0 || calls.some(({ tool }) => tool === LIST)) return read;
  return list && { ...list, inputSchema: { type: "object" } };
}

function succeeded(calls: PastCall[], tool: string): PastCall[] {
  return calls.filter((call) => call.tool === tool && !call.failed);
}

/** Left to itself a small model reads folders, files that it invents, or ten lines a step. */
function readingOf(tool: ToolSpec, paths: string[], last: PastCall | undefined): ToolSpec[] {
  if (last?.tool === READ && last.hasMore) return [tool];
  if (paths.length === 0) return [];
  return [{ ...tool, inputSchema: { type: "object", properties: { path: { enum: paths } }, required: ["path"] } }];
}

function userTexts(messages: ModelRequest["messages"]): string[] {
  return messages.flatMap((message) =>
    message.role === "user" ? message.content.flatMap((part) => (part.type === "text" ? part.text : [])) : [],
  );
}

/** The files that its task, a listing or a search names, and that it has not read since it last changed anything. */
export function unread(said: string[], calls: PastCall[], except: string[]): string[] {
  const named = [...said, ...calls.filter(({ tool }) => tool !== READ && tool !== WRITE).map(({ text }) => text)]
    // A call such as `assert.equal(` keeps its bracket, and so is not taken for a file.
    .flatMap((text) => text.replaceAll("(", "( ").split(/[^\p{L}\p{N}_@./(-]+/u))
    .flatMap((word) => word.match(FILE_NAME)?.[1] ?? []);
  const listed = succeeded(calls, LIST);
  const paths = new Set([...named, ...listed.flatMap(({ text }) => text.split("\n").filter(Boolean))]);
  const reads = sinceChange(calls).filter(({ tool }) => tool === READ);
  const read = new Set(reads.map(({ input }) => JSON.stringify(input)));
  return [...paths].filter((path) => !except.includes(path) && !read.has(JSON.stringify({ path }))).slice(-MOST_PATHS);
}

function sinceChange(calls: PastCall[]): PastCall[] {
  return calls.slice(calls.findLastIndex(({ tool }) => CHANGES.includes(tool)) + 1);
}

/** To look again after a change is no circle, even if the result is the same. */
function isStuck(calls: PastCall[]): boolean {
  const changes = calls.filter(({ tool }) => CHANGES.includes(tool));
  const repeated = [changes, sinceChange(calls)].some(
    (some) => new Set(some.map((call) => JSON.stringify(call))).size < some.length,
  );
  return repeated || calls.slice(-MOST_REFUSALS).filter(({ failed }) => failed).length === MOST_REFUSALS;
}
