/** Figures, statuses and tables as people read them. */
import { stripVTControlCharacters } from "node:util";
import { count } from "../common/text.js";
import type { OpStatus, RunStatus, UsageSummary } from "../index.js";
import type { Paint } from "./output.js";

export function duration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (ms < 9950) return `${(ms / 1000).toFixed(1)}s`;
  if (seconds < 60) return `${seconds}s`;
  const [large, small, units] =
    seconds < 3600 ? [seconds / 60, seconds % 60, "ms"] : [seconds / 3600, (seconds / 60) % 60, "hm"];
  return `${Math.floor(large)}${units[0]}${String(Math.floor(small)).padStart(2, "0")}${units[1]}`;
}

export function tokens({ input_tokens, output_tokens }: UsageSummary): string {
  const total = input_tokens + output_tokens;
  if (total < 1000) return String(total);
  return total < 999_950 ? `${(total / 1000).toFixed(1)}k` : `${(total / 1e6).toFixed(2)}M`;
}

export function cost({ cost_usd }: UsageSummary): string {
  if (cost_usd === null) return "unknown";
  return `$${cost_usd.toFixed(cost_usd > 0 && cost_usd < 0.1 ? 4 : 2)}`;
}

export function spending(usage: UsageSummary): string {
  return `${count(usage.steps, "step")}, ${tokens(usage)} tokens, ${usage.cost_usd === null ? "cost unknown" : cost(usage)}`;
}

const COLOURS = {
  ok: "green",
  running: "cyan",
  pending: "dim",
  skipped: "dim",
  failed: "red",
  rejected: "red",
  needs_user_input: "yellow",
  paused: "yellow",
  cancelled: "yellow",
  interrupted: "yellow",
} as const;

export function paintStatus(paint: Paint, status: OpStatus | RunStatus, text: string = status): string {
  return paint(COLOURS[status], text);
}

export function clip(text: string, width: number): string {
  return text.length > width ? `${text.slice(0, Math.max(0, width - 1))}…` : text;
}

/** Lines with aligned columns. Those whose indexes are in `figures` are aligned right. */
export function table(rows: readonly string[][], figures: readonly number[] = []): string[] {
  const widthOf = (cell: string) => stripVTControlCharacters(cell).length;
  const widths: number[] = [];
  for (const row of rows) for (const [i, cell] of row.entries()) widths[i] = Math.max(widths[i] ?? 0, widthOf(cell));
  const pad = (cell: string, i: number) => {
    const gap = " ".repeat((widths[i] ?? 0) - widthOf(cell));
    return figures.includes(i) ? gap + cell : cell + gap;
  };
  return rows.map((row) => row.map(pad).join("  ").trimEnd());
}

/** `word` as a POSIX shell takes it. */
export function quoted(word: string): string {
  return /^[\w./:@=+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
