/** The only way out of the CLI. Text from models and files stays text: it cannot steer the terminal. */
import { stripVTControlCharacters, styleText } from "node:util";

type Style = Parameters<typeof styleText>[0];

/** Control characters (C0 and C1) other than line feed and tab, and the marks that reorder text. */
const STEERING = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;
/** One of those, unless it opens a style that `painter` writes. */
const UNPAINTED = new RegExp(String.raw`(?!\x1b\[(?:[012]|22|3\d)m)(?:${STEERING.source})`, "gu");
/** An OSC, DCS, APC or like string, such as a window title. Node 20 strips only some, and leaves parts of the rest. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
const COMMAND_STRING = /(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])\P{Cc}*(?:\x07|\x9c|\x1b\\)/gu;

/**
 * Without escape sequences, or anything else that steers a terminal. Every sequence opens with a control character and
 * none of those is left, so one that is malformed, nested or split between two texts is harmless too.
 */
export function plain(text: string): string {
  return stripVTControlCharacters(text.replace(COMMAND_STRING, "")).replace(STEERING, "");
}

export function oneLine(text: string): string {
  return plain(text.replace(/\s/g, " ")).replace(/ +/g, " ").trim();
}

/** As harmless as `plain`, but it drops nothing: for a command that the user agrees to, and for JSON. */
export function spelledOut(text: string): string {
  return text.replace(STEERING, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Colours text that is already `plain`. */
export type Paint = (style: Style, text: string) => string;

export function painter(stream: NodeJS.WriteStream): Paint {
  const coloured = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  return (style, text) => (coloured && text ? styleText(style, text, { validateStream: false }) : text);
}

/** Standard output carries only the deliverable, or the JSON. */
export function deliver(text: string): void {
  if (text) process.stdout.write(`${plain(text).trimEnd()}\n`);
}

export function deliverJson(value: unknown): void {
  process.stdout.write(`${spelledOut(JSON.stringify(value, null, 2))}\n`);
}

/** Writes lines that have been made `plain`, and perhaps painted. Should one not have been, it can only set a colour. */
export function print(stream: NodeJS.WriteStream, lines: readonly string[]): void {
  if (lines.length > 0) stream.write(`${lines.join("\n").replace(UNPAINTED, "")}\n`);
}

export function tell(text: string): void {
  print(process.stderr, [plain(text)]);
}

export function warn(text: string): void {
  print(process.stderr, [`${painter(process.stderr)("yellow", "warning:")} ${plain(text)}`]);
}

export function complain(text: string): void {
  print(process.stderr, [`${painter(process.stderr)("red", "error:")} ${plain(text)}`]);
}
