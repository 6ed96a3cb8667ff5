import type { JSONSchema7, JSONSchema7Definition } from "@ai-sdk/provider";
import type { TurnWriter } from "./turn-writer.js";

type Schema = JSONSchema7;

/**
 * Tightens the schema of a field, or leaves the field out with `undefined`.
 * It is asked just before the field is written, so it may depend on the values that `Written` already holds.
 */
export type Narrow = (path: string, schema: Schema, written: Written) => Schema | undefined;

/** The strings written so far at a path such as `agents.id`. */
export type Written = (path: string) => string[];

const CHARACTER = String.raw`([^"\\\x00-\x1f] | "\\" ["\\/nrt])`;
const VISIBLE = String.raw`[^"\\\x00-\x20]`;
const STRING_BODY = /^(?:[^"\\]|\\.)*/;
/** The patterns that read the same in GBNF: character classes with counts, and extensions such as `\.md`. */
const PLAIN_PATTERN = /^\^((?:\[[\w./-]+\](?:[*+?]|\{\d+(?:,\d*)?\})?|\\\.[a-z]*)+)\$$/;

/** Has the model write one JSON value that fits `root`. */
export async function writeJson(turn: TurnWriter, root: Schema, narrow: Narrow): Promise<void> {
  const strings = new Map<string, string[]>();
  const written: Written = (path) => strings.get(path) ?? [];

  async function value(schema: Schema, path: string): Promise<void> {
    if (schema.enum || "const" in schema) {
      const options = schema.enum ?? [schema.const];
      return literal(await turn.choose(options.map((option) => JSON.stringify(option))), path);
    }
    if (schema.type === "object") return object(schema, path);
    if (schema.type === "array") return array(schema, path);
    if (schema.type === "boolean") return turn.append(await turn.choose(["true", "false"]));
    if (schema.type === "null") return turn.append("null");
    if (schema.type === "integer" || schema.type === "number") return turn.append(await number(turn, schema));
    turn.append('"');
    const body = await string(turn, schema, written(path));
    turn.append(`${body}"`);
    remember(JSON.parse(`"${body}"`), path);
  }

  function literal(json: string, path: string): void {
    turn.append(json);
    remember(JSON.parse(json), path);
  }

  function remember(value: unknown, path: string): void {
    if (typeof value === "string") strings.set(path, [...written(path), value]);
  }

  /** Fields come in the schema's order, and the model may pass over those that are not required. */
  async function object({ properties = {}, required = [] }: Schema, path: string): Promise<void> {
    let rest = Object.entries(properties);
    turn.append("{");
    for (let comma = ""; ; comma = ", ") {
      const options = new Map<string, { index: number; path: string; schema: Schema }>();
      let mayClose = true;
      for (const [index, [key, definition]] of rest.entries()) {
        const field = path ? `${path}.${key}` : key;
        const schema = narrow(field, simplified(definition), written);
        mayClose = !required.includes(key);
        if (mayClose && (schema === undefined || turn.windingDown)) continue;
        options.set(`${comma}${JSON.stringify(key)}: `, {
          index,
          path: field,
          schema: schema ?? simplified(definition),
        });
        if (!mayClose) break;
      }
      const next = await turn.choose([...options.keys(), ...(mayClose ? ["}"] : [])]);
      turn.append(next);
      const chosen = options.get(next);
      if (!chosen) return;
      await value(chosen.schema, chosen.path);
      rest = rest.slice(chosen.index + 1);
    }
  }

  async function array(schema: Schema, path: string): Promise<void> {
    const { minItems = 0, maxItems = Infinity, uniqueItems } = schema;
    const item = itemOf(schema);
    const before = written(path).length;
    turn.append("[");
    for (let count = 0; count < maxItems; count++) {
      const taken: unknown[] = uniqueItems ? written(path).slice(before) : [];
      const unused = item.enum?.filter((option) => !taken.includes(option));
      const comma = count === 0 ? "" : ", ";
      if (unused?.length === 0) break;
      if (count >= minItems && (turn.windingDown || (await turn.choose([comma, "]"])) === "]")) break;
      turn.append(comma);
      await value({ ...item, enum: unused }, path);
    }
    turn.append("]");
  }

  await value(simplified(root), "");
}

export function itemOf({ items }: Schema): Schema {
  return simplified(Array.isArray(items) ? items[0] : items);
}

/** Of a union, the first member that is not null: a value that fits it fits the union. */
function simplified(definition: JSONSchema7Definition | undefined): Schema {
  if (typeof definition !== "object") return {};
  const members = (definition.anyOf ?? definition.oneOf)?.map(simplified);
  if (members) return members.find((member) => member.type !== "null") ?? { type: "null" };
  const { type } = definition;
  return Array.isArray(type) ? { ...definition, type: type.find((name) => name !== "null") ?? "null" } : definition;
}

/** The inside of a string. One with no `maxLength` is never closed for the model: it may be a file or a command. */
async function string(turn: TurnWriter, schema: Schema, earlier: string[]): Promise<string> {
  const { minLength = 0, maxLength } = schema;
  const pattern = schema.pattern?.match(PLAIN_PATTERN)?.[1]?.replace(/\\(\.[a-z]*)/g, '"$1"');
  const bounded = pattern === undefined && maxLength !== undefined;
  const free = minLength > 0 ? `${VISIBLE} ${CHARACTER}{${minLength - 1},}` : `${CHARACTER}*`;
  const bodyOf = (text: string) => text.match(STRING_BODY)?.[0] ?? "";
  const enough = (text: string, late: boolean) => {
    const { length } = bodyOf(text);
    return text[length] === '"' || (bounded && length > 2 * minLength && (late || length >= maxLength));
  };
  const text = await turn.sample(`${pattern ?? free} "\\"" .*`, enough, bounded);
  const body = bodyOf(text);
  if (bounded) return JSON.stringify([...JSON.parse(`"${body}"`)].slice(0, maxLength).join("")).slice(1, -1);
  const taken = [...earlier, ...(simplified(schema.not).enum ?? [])];
  let unique = body;
  for (let n = 2; schema.uniqueItems && taken.includes(unique); n++) unique = `${body}-${n}`;
  return unique;
}

async function number(turn: TurnWriter, { type, minimum = -Infinity, maximum = Infinity, exclusiveMinimum }: Schema) {
  const fraction = type === "number" ? '("." [0-9]{1,6})?' : "";
  const text = await turn.sample(`"-"? ("0" | [1-9] [0-9]{0,8}) ${fraction} [,}\\]] .*`, (text) => /[,}\]]/.test(text));
  const wanted = Math.min(Math.max(Number.parseFloat(text), minimum), maximum);
  return String(exclusiveMinimum !== undefined && wanted <= exclusiveMinimum ? exclusiveMinimum + 1 : wanted);
}
