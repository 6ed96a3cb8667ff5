import { wrapAnsi } from "fast-wrap-ansi";
import { widthOf } from "../format.js";

/** The width that prose is set to. */
export function pageWidth(): number {
  return (process.stderr.columns || 80) - 1;
}

/** `text` folded between words, after `label`, with its later lines indented as far. */
export function wrap(text: string, label: string): string[] {
  const indent = " ".repeat(widthOf(label));
  const width = Math.max(10, pageWidth() - indent.length);
  return text
    .split("\n")
    .flatMap((line) => (widthOf(line) <= width ? line : wrapAnsi(line, width, { hard: true }).split("\n")))
    .map((line, index) => (index === 0 ? label : indent) + line);
}
