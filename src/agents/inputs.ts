/** Fits files into a brief. Each is shown whole, or cut with a mark and its path, or at the least named in an index. */
import { describeImage, type Image } from "../common/image.js";
import { count, decode, head } from "../common/text.js";
import { hashOf, readStart, saveArtifact, statArtifact } from "../store/artifacts.js";
import { imageAt } from "../store/images.js";

export interface Input {
  /** Relative to the run's artifacts/ folder. */
  path: string;
  /** The bytes that showing it whole would take. */
  size: number;
  /** What stands for a file that is not to be shown, and so takes no room. */
  note?: string;
  /** All of a short file, which has been read already, or what is left of one whose repeats are left out. */
  content?: Buffer;
  /** What the agent holds once it has been shown that whole. By default, the file. */
  keys?: string[];
  image?: Image;
  /** The agent was shown it whole, and it has changed since. */
  changed?: boolean;
}

/** What marks up one input besides its path, at most. */
const MARKUP_BYTES = 90;
/** As far as git looks for a zero byte. */
const SNIFFED_BYTES = 8000;

export const digest = (content: Buffer | string) => hashOf(content).slice(0, 12);
const keyOf = (path: string, content: Buffer | string) => `${path}@${digest(content)}`;
export const pathOfKey = (key: string) => key.slice(0, key.lastIndexOf("@"));
const binaryNote = (size: number) => `[Binary, ${count(size, "byte")}.]`;

/** What an agent's conversation holds. */
export interface Held {
  /** The keys of the inputs that it was shown whole. */
  shown: ReadonlySet<string>;
  /** The hashes of its last brief's passages. */
  passages: readonly string[];
  /** What it has said or given to tools, each trimmed. Only a summary takes these away. */
  said: ReadonlySet<string>;
  /** What tools gave back, each trimmed. */
  results: ReadonlySet<string>;
  /** The paths of its own replies. */
  replies: ReadonlySet<string>;
}

/** Less than this costs about as much as pointing to it. */
export const LEAST_REPEATED = 160;
/** A longer file is not read to see whether it repeats something. */
const MOST_COMPARED = 1024 * 1024;

/**
 * Gives a function from paths to inputs, in which nothing is repeated that the agent `held` or that it gave before.
 * `quoted` are the ends of replies that the task itself states.
 */
export function inputReader(root: string, held: Held | undefined, quoted: readonly string[]) {
  /** By the hash of a content, the path under which it is found. */
  const places = new Map(Array.from(held?.shown ?? [], (key) => [key.slice(key.lastIndexOf("@") + 1), pathOfKey(key)]));
  const seenPaths = new Set(Array.from(held?.shown ?? [], pathOfKey));

  const unchanged = new Set<string>();

  const inputAt = (path: string): Input => {
    const noted = (note: string) => ({ path, size: 0, note });
    const size = statArtifact(root, path)?.size;
    if (size === undefined) return noted("[It no longer exists.]");
    const start = readStart(root, path, Math.min(size, SNIFFED_BYTES));
    const image = start.includes(0) ? imageAt(root, path) : undefined;
    if (image) return { ...noted(`[${describeImage(image)}.]`), image };
    if (start.includes(0)) return noted(binaryNote(size));
    if (size > MOST_COMPARED && !seenPaths.has(path)) return { path, size };

    const content = size <= SNIFFED_BYTES ? start : readStart(root, path, size);
    if (seenPaths.has(path) && held?.shown.has(keyOf(path, content))) {
      unchanged.add(path);
      return noted("[Unchanged since you were shown it.]");
    }
    const text = decode(content).trim();
    const quote = path.endsWith(".reply.md") && quoted.find((each) => text.endsWith(each.trim()));
    if (quote) return abridged(path, `${text.slice(0, -quote.trim().length)}[See below.]`);
    const whole = { path, size, content: size <= SNIFFED_BYTES ? start : undefined };
    if (size < LEAST_REPEATED) return whole;
    if (held?.replies.has(path)) return noted("[Your own reply, above.]");
    if (held?.said.has(text) || held?.results.has(text)) return noted("[The same as you wrote or read above.]");
    const place = places.get(digest(content));
    // That file may have changed since, and be in this brief too.
    const when = place && held?.shown.has(keyOf(place, content)) ? " when you were last shown it" : "";
    if (place) return noted(`[The same as ../${place}${when}.]`);
    places.set(digest(content), path);
    return path.endsWith(".diff") ? patchInput(path, content) : whole;
  };

  /** A later round's diff mostly repeats the one before. */
  const patchInput = (path: string, content: Buffer): Input => {
    const files = decode(content).split(/^(?=diff --git )/m);
    const keys = [keyOf(path, content)];
    const texts = files.map((file) => {
      if (file.length < LEAST_REPEATED) return file;
      const place = places.get(digest(file));
      if (place && held?.shown.has(keyOf(place, file))) return `${file.split("\n", 1)[0]}\n[As in ../${place}.]\n`;
      keys.push(keyOf(path, file));
      return file;
    });
    return { ...abridged(path, texts.join("")), keys };
  };
  return (paths: Iterable<string>) =>
    Array.from(
      new Set(paths),
      (path): Input => ({ ...inputAt(path), changed: seenPaths.has(path) && !unchanged.has(path) }),
    );
}

function abridged(path: string, text: string): Input {
  const content = Buffer.from(text);
  return { path, size: content.length, content, keys: [] };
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
  return inputs.reduce((sum, { size }) => sum + size, markupOf(inputs));
}

export interface Fitting {
  root: string;
  /** What the agent calls `root`. */
  base: string;
  room: number;
  /** Gains the key of each input that is shown whole. */
  shown: string[];
  /** Where an index may be written. */
  folder: string;
}

export function renderInputs(inputs: readonly Input[], fitting: Fitting): string {
  const forContent = fitting.room - markupOf(inputs);
  if (forContent < 0 && inputs.length > 1) return renderIndex(inputs, fitting);
  const share = fairShare(
    inputs.map(({ size }) => size),
    forContent,
  );
  return inputs.map((input) => renderInput(input, share, fitting)).join("\n");
}

function renderInput(
  { path, size, note, content, keys }: Input,
  share: number,
  { root, base, shown }: Fitting,
): string {
  const tag = `<file path=${JSON.stringify(`${base}/${path}`)}`;
  if (note) return `${tag}>${note}</file>`;
  const bytes = Math.min(size, share);
  const start = content?.subarray(0, bytes) ?? readStart(root, path, bytes);
  if (start.includes(0)) return `${tag}>${binaryNote(size)}</file>`;
  if (size > share) {
    // The last bytes may be half a character.
    const excerpt = decode(start).replace(/\ufffd$/, "");
    return `${tag}>\n${excerpt}\n[Excerpt: cut at ${share} of ${size} bytes. read_file has the rest.]</file>`;
  }
  for (const key of keys ?? [keyOf(path, start)]) shown.push(key);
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
