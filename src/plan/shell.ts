/** Puts a value into a shell command so that the shell reads it as text. */

/** Means only itself wherever it stands. */
const PLAIN = /^[\w@+:,./-]+$/;

/** Whatever changes how the shell reads what follows. */
const MARK = /\\.?|["'`]|\$[({['"]?|<<|\(\(|\[\[|(?<![^\s;&|()<>])#/gs;

/** Where a command's text has got to: in which quotes, or past syntax that has quoting rules of its own. */
export type Quoting = "" | "'" | '"' | "unknown";

/** The quoting after `text`, which a value follows. */
export function quotingAfter(text: string, before: Quoting): Quoting {
  let quoting = before;
  const marks = new RegExp(MARK);
  while (quoting !== "unknown") {
    if (quoting === "'") {
      marks.lastIndex = text.indexOf("'", marks.lastIndex) + 1;
      if (marks.lastIndex === 0) break;
      quoting = "";
    }
    const mark = marks.exec(text)?.[0];
    if (mark === undefined) break;
    quoting = step(quoting, mark, marks.lastIndex === text.length);
  }
  return quoting;
}

function step(quoting: "" | '"', mark: string, last: boolean): Quoting {
  // Either would take the value's first character as its own.
  if (mark === "\\" || mark === "$") return last ? "unknown" : quoting;
  if (mark.startsWith("\\")) return quoting;
  if (quoting === "") return mark === "'" || mark === '"' ? mark : "unknown";
  if (mark.endsWith('"')) return "";
  return /`|\$[({[]/.test(mark) ? "unknown" : quoting;
}

/** Undefined where no quoting is sure to hold. */
export function shellText(value: string, quoting: Quoting): string | undefined {
  if (PLAIN.test(value)) return value;
  if (quoting === "unknown") return undefined;
  if (quoting === '"') return value.replace(/[\\"$`]/g, "\\$&");
  const inside = value.replaceAll("'", String.raw`'\''`);
  return quoting === "'" ? inside : `'${inside}'`;
}
