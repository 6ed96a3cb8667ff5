import { readFile, stat } from "node:fs/promises";
import { CoveyError } from "../common/errors.js";
import { decode } from "../common/text.js";

const MAX_KB = 256;

/** A file that a person wrote by hand, with LF line ends. An error's message leaves the path to the caller. */
export async function readText(path: string): Promise<string> {
  const info = await stat(path);
  if (!info.isFile()) throw new CoveyError("It is not a regular file.");
  if (info.size > MAX_KB * 1024) throw new CoveyError(`It is over the limit of ${MAX_KB} KB.`);
  const text = decode(await readFile(path));
  if (text.includes("\0")) throw new CoveyError("It is not UTF-8 text. Save it as UTF-8.");
  // Text pasted from a web page has no-break spaces, which YAML does not count as indentation.
  return text.replace(/\r\n?/g, "\n").replaceAll("\u00a0", " ");
}
