/** Lines of a file, the first of which has the number `line`. */
export interface Excerpt {
  line: number;
  lines: string[];
}

/** A line with parameters that opens a block, or whose parameters go on below. */
const HEADER = /^[^(]*\((.*[{:])?$/;
const NOT_A_FUNCTION = /^([^\w]|(class|if|else|elif|for|while|switch|match|with|except|catch|import|from)\b)/;

/** The outermost functions and methods in `source`. They are found by indentation, which serves most languages. */
export function functionsIn(source: string): Excerpt[] {
  const lines = source.split(/\r?\n/);
  const found: Excerpt[] = [];
  for (let at = 0; at < lines.length; at++) {
    const header = lines[at]?.trim() ?? "";
    if (!HEADER.test(header) || NOT_A_FUNCTION.test(header)) continue;
    const last = lastLineOf(lines, at);
    if (last > at) found.push({ line: at + 1, lines: lines.slice(at, last + 1) });
    at = last;
  }
  return found;
}

function lastLineOf(lines: string[], header: number): number {
  const margin = lines[header]?.search(/\S/) ?? 0;
  let last = header;
  for (let at = header + 1; at < lines.length; at++) {
    const line = lines[at] ?? "";
    const indent = line.search(/\S/);
    if (indent < 0) continue;
    const closes = indent === margin && /^\s*[)}]/.test(line);
    if (indent <= margin && !closes) break;
    last = at;
  }
  return last;
}
