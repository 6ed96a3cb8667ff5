import { parseDocument } from "yaml";
import { CoveyError } from "../../common/errors.js";

/** Front matter by key, in lower case and without `-` or `_`. */
export type Fields = ReadonlyMap<string, unknown>;

/** The keys that limit tools. Whatever else is forgiven, one of these is never dropped or guessed at. */
export const LIMIT_KEYS = ["tools", "allowedtools", "disallowedtools", "deniedtools", "permission", "permissions"];
export const ROLE_KEYS = ["name", "description", "model", "fallback", "effort", "yolo", "disable", "permissionmode"];
/** Other tools' keys that mean nothing to covey. */
export const IDLE_KEYS = ["color", "mode", "temperature", "hooks", "skills", "memory", "maxturns", "mcpservers"];

const MAX_HEADER_LINES = 1000;

export function splitFrontMatter(text: string): { fields: Fields; body: string } {
  const lines = text.replace(/^\s*(<!--.*?-->\s*)?(?=---)/s, "").split("\n");
  const isFence = (line = "") => /^-{3,}\s*$/.test(line);
  if (!isFence(lines[0])) return { fields: new Map(), body: text.trim() };
  const end = lines.findIndex((line, index) => index > 0 && isFence(line));
  if (end < 0) throw new CoveyError('Its front matter has no closing "---" line.');
  if (end > MAX_HEADER_LINES) throw new CoveyError(`Its front matter is over ${MAX_HEADER_LINES} lines.`);
  const header = lines.slice(1, end);
  const fields = new Map<string, unknown>();
  for (const [key, value] of yamlEntries(header.join("\n")) ?? sloppyEntries(header)) {
    if (!fields.has(plain(key))) fields.set(plain(key), value);
    else if (LIMIT_KEYS.includes(plain(key))) throw new CoveyError(`"${key}" is set twice. Keep one.`);
  }
  const body = lines.slice(end + 1).join("\n");
  return { fields, body: body.trim() };
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function plain(key: string): string {
  return key.toLowerCase().replace(/[-_]/g, "");
}

/** Undefined unless `text` is a valid YAML map. */
function yamlEntries(text: string): [string, unknown][] | undefined {
  const document = parseDocument(text, { prettyErrors: false, merge: true, logLevel: "error" });
  if (document.errors.length > 0) return undefined;
  try {
    const value: unknown = document.toJS();
    return isRecord(value) ? Object.entries(value) : undefined;
  } catch {
    // An alias that points at nothing, as in `tools: *all`, is one more way not to be YAML.
    return undefined;
  }
}

/**
 * Reads front matter that is not YAML as a whole, one key at a time. The usual cause is a description with an
 * unquoted colon, which may run on over lines such as `user: "..."`: so only a known key ends a description.
 */
function sloppyEntries(header: string[]): [string, unknown][] {
  const blocks: { key: string; lines: string[] }[] = [];
  for (const line of header) {
    const [, indent, key = "", rest = ""] = /^(\s*)["']?([\w-]+)["']? *:(.*)$/.exec(line) ?? [];
    const open = blocks.at(-1);
    const inDescription = plain(open?.key ?? "") === "description";
    const known = [LIMIT_KEYS, ROLE_KEYS, IDLE_KEYS].some((keys) => keys.includes(plain(key)));
    if (indent === "" && (known || !inDescription)) blocks.push({ key, lines: [rest] });
    else if (LIMIT_KEYS.includes(plain(key)) && !/^\s*[|>]/.test(open?.lines[0] ?? "")) {
      throw new CoveyError(`Its front matter is not valid YAML, and "${key}" is indented. Put it at the line's start.`);
    } else open?.lines.push(line);
  }
  return blocks.map(({ key, lines }) => [key, sloppyValue(key, lines.join("\n").trimEnd())]);
}

function sloppyValue(key: string, text: string): unknown {
  const mended = text.replaceAll("\t", "  ").replace(/^( +(?:- )?)(\*[\w*]*)(?=:|$)/gm, '$1"$2"');
  const [entry, ...others] = yamlEntries(`value: ${mended}`) ?? [];
  if (entry && others.length === 0) return entry[1];
  if (LIMIT_KEYS.includes(plain(key)) && /\n|^\s*[[{"']/.test(text)) {
    throw new CoveyError(`"${key}" is not valid YAML, so its limits cannot be read.`);
  }
  return text.trim();
}
