/** Fits files into a brief. Each is shown whole, or cut with a mark and its path, or at the least named in an index. */
import { count, decode, head } from "../common/text.js";
import { hashOf, readStart, saveArtifact, statArtifact } from "../store/artifacts.js";

export interface Input {
  /** Relative to the run's artifacts/ folder. */
  path: string;
  size: number | undefined;
}

/** What marks up one input besides its path, at most. */
const MARKUP_BYTES = 90;

export function inputsAt(root: string, paths: Iterable<string>): Input[] {
  return [...new Set(paths)].map((path) => ({ path, size: statArtifact(root, path)?.size }));
}

/** The largest share for which all `sizes`, each cut to it, fit in `room`: small ones stay whole and leave the rest more. */
export function fairShare(sizes: readonly number[], room: number): number {
  let left = room;
  const sorted = sizes.toSorted((a, b) => a - b);
  for (const [index, size] of sorted.entries()) {
    const share = left / (sorted.length - index);
    if (size > share) return Math.max(0, Math.floor(share));
    left -= size;
  }
  return Number.POSITIVE_INFINITY;
}

const markupOf = (inputs: readonly Input[]) => inputs.reduce((sum, { path }) => sum + path.length + MARKUP_BYTES, 0);

export function bytesNeeded(inputs: readonly Input[]): number {
  return inputs.reduce((sum, { size = 0 }) => sum + size, markupOf(inputs));
}

export interface Fitting {
  root: string;
  /** What the agent calls `root`. */
  base: string;
  room: number;
  /** Inputs that the agent has already been shown whole. Those shown now are added to `shown`. */
  seen: ReadonlySet<string>;
  shown: string[];
  /** Where an index may be written. */
  folder: string;
}

export function renderInputs(inputs: readonly Input[], fitting: Fitting): string {
  const forContent = fitting.room - markupOf(inputs);
  if (forContent < 0 && inputs.length > 1) return renderIndex(inputs, fitting);
  const share = fairShare(
    inputs.map(({ size = 0 }) => size),
    forContent,
  );
  return inputs.map((input) => renderInput(input, share, fitting)).join("\n");
}

function renderInput({ path, size }: Input, share: number, { root, base, seen, shown }: Fitting): string {
  const tag = `<file path=${JSON.stringify(`${base}/${path}`)}`;
  if (size === undefined) return `${tag}>[It no longer exists.]</file>`;
  const start = readStart(root, path, Math.min(size, share));
  if (start.includes(0)) return `${tag}>[Binary, ${count(size, "byte")}.]</file>`;
  if (size > share) {
    // The last bytes may be half a character.
    const excerpt = decode(start).replace(/\ufffd$/, "");
    return `${tag}>\n${excerpt}\n[Excerpt: cut at ${share} of ${size} bytes. read_file has the rest.]</file>`;
  }
  const key = `${path}@${hashOf(start).slice(0, 12)}`;
  if (seen.has(key)) return `${tag}>[Unchanged since you were shown it.]</file>`;
  shown.push(key);
  return `${tag}>\n${decode(start).trimEnd()}\n</file>`;
}

/** For more inputs than there is room to mark up. */
function renderIndex(inputs: readonly Input[], { root, base, room, folder }: Fitting): string {
  const list = inputs.map(({ path }) => `${base}/${path}\n`).join("");
  const lead = `${count(inputs.length, "file")}, all cut: there is no room to show them. Use read_file and search on them.`;
  if (Buffer.byteLength(list) <= room) return `${lead}\n${list}`;
  const index = saveArtifact(root, `${folder}/_results/inputs-${hashOf(list).slice(0, 8)}.txt`, list);
  const start = head(list, room - 200);
  return `${lead} ${base}/${index.path} lists them all. It starts:\n${start.slice(0, start.lastIndexOf("\n") + 1)}`;
}
