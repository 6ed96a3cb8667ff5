/** The only way out of the CLI. Text from models and files stays text: it cannot steer the terminal. */
import { stripVTControlCharacters, styleText } from "node:util";

type Style = Parameters<typeof styleText>[0];

/** Without escape sequences, control characters other than line breaks and tabs, or marks that reorder text. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "");
}

export function oneLine(text: string): string {
  return plain(text).replace(/\s+/g, " ").trim();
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
  const escaped = (char: string) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  process.stdout.write(`${JSON.stringify(value, null, 2).replace(/[\u007f-\u009f]/g, escaped)}\n`);
}

/** Writes lines that have been made `plain`, and perhaps painted. */
export function print(stream: NodeJS.WriteStream, lines: readonly string[]): void {
  if (lines.length > 0) stream.write(`${lines.join("\n")}\n`);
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
