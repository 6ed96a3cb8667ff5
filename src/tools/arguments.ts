/** Reads tool arguments as models really write them. Where the meaning is plain it is taken; half a call never is. */
import { jsonrepair } from "jsonrepair";
import type * as z from "zod";
import { ToolError } from "./tool.js";

type Fields = Record<string, unknown>;

/** Arguments can be wrapped in a string more than once, and a field within them again. */
const MOST_LAYERS = 4;
/** Repair is slow on huge text, and no model writes this much in one reply. */
const MOST_REPAIRED_CHARS = 1_000_000;

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Whether nothing is unclosed, or left out with "...". A repair would hide both, and so pass off a part as the whole. */
function isWhole(text: string): boolean {
  let depth = 0;
  let quote: string | undefined;
  for (let i = 0; i < text.length; i++) {
    const char = text.charAt(i);
    if (char === "\\") i++;
    else if (quote) quote = char === quote ? undefined : quote;
    else if (char === '"' || char === "'") quote = char;
    else if (char === "…" || text.startsWith("...", i)) return false;
    else if (char === "{" || char === "[") depth++;
    else if (char === "}" || char === "]") depth--;
  }
  return depth === 0 && quote === undefined;
}

/** A repair would drop a backslash that starts no escape, as in a regular expression that was written raw. */
function keepBackslashes(text: string): string {
  return text.replace(/\\(u[\da-fA-F]{4}|["'\\/bfnrt])?/g, (whole, escaped?: string) => (escaped ? whole : "\\\\"));
}

/** The value that JSON, or near-JSON, stands for. Undefined if there is none. */
export function parseLoosely(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    if (text.length > MOST_REPAIRED_CHARS || !/[{[]/.test(text) || !isWhole(text)) return undefined;
  }
  try {
    return JSON.parse(jsonrepair(keepBackslashes(text)));
  } catch {
    return undefined;
  }
}

/** A call's arguments as an object. Undefined if they cannot be read. */
export function parseArguments(text: string): Fields | undefined {
  let value: unknown = text.trim() || "{}";
  for (let layer = 0; typeof value === "string" && layer < MOST_LAYERS; layer++) value = parseLoosely(value);
  if (value === null) return {};
  return isFields(value) ? value : undefined;
}

/** What was plainly meant by a value of the wrong type, or the value itself. */
function mend(value: unknown, expected: string): unknown {
  if (value === null) return undefined;
  if (typeof value !== "string") return value;
  if (expected === "boolean") return { true: true, false: false }[value.toLowerCase()] ?? value;
  const parsed = parseLoosely(value);
  if (expected === "array") return Array.isArray(parsed) ? parsed : [value].filter(Boolean);
  return parsed ?? value;
}

/** Mends, in place, the values that `schema` finds to be of the wrong type. */
export function mendFields(schema: z.ZodType, fields: Fields): Fields {
  for (let layer = 0; layer < MOST_LAYERS; layer++) {
    const issues = schema.safeParse(fields).error?.issues.filter((issue) => issue.code === "invalid_type") ?? [];
    if (issues.length === 0) break;
    for (const { path, expected } of issues) {
      const key = path.at(-1);
      const holder = path.slice(0, -1).reduce<unknown>((value, step) => Reflect.get(Object(value), step), fields);
      if (key === undefined || !(key in Object(holder))) continue;
      Reflect.set(Object(holder), key, mend(Reflect.get(Object(holder), key), expected));
    }
  }
  return fields;
}

export function readInput<Input>(schema: z.ZodType<Input>, tool: string, text: string): Input {
  const fields = parseArguments(text);
  if (!fields) {
    throw new ToolError(`the arguments are not one complete JSON object, so nothing ran. Call ${tool} again.`);
  }
  const parsed = schema.safeParse(mendFields(schema, fields));
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.slice(0, 10).map(({ path, message }) => `${path.join(".")}: ${message}`);
  throw new ToolError(`bad arguments, so nothing ran. Put these right and call ${tool} again:\n${faults.join("\n")}`);
}
