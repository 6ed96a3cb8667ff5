/** Decides whether a reply's text makes tool calls, or only speaks of them. */
import { findPassages, type Passage, type WrittenCall } from "./notations.js";
import { beside, type Fence, fencesIn, isQuoted, spanAt } from "./quoting.js";

export interface Written {
  calls: WrittenCall[];
  /** The text without them. */
  prose: string;
  /** Why they must not run. `unclear`: they may be meant as examples. */
  doubt?: "broken" | "unclear";
}

const SHOWS = /\b(example|e\.g\.|such as|for instance|looks? like|like (this|so)|format|syntax|would (be|write|send))/i;
const INTENDS = /\b(let me|let's|I('ll| will| need to|'m going to| am going to))\b/i;

/**
 * Undefined if the text is an answer. A model whose last call was `sentBack` is likely to be trying again, so its code
 * blocks are no quotations unless it says so.
 */
export function writtenCalls(whole: string, isTool: (name: string) => boolean, sentBack = false): Written | undefined {
  const text = whole.trim();
  const all = findPassages(text, isTool);
  if (all.length === 0) return undefined;
  const fences = fencesIn(text, all);
  const made = all.filter((passage) => !spanAt(fences, passage.start) && !isShown(text, passage));
  const [first, last] = [made[0], made.at(-1)];
  if (!first || !last) {
    const retried = fences.filter(({ start }) => sentBack && !SHOWS.test(leadOf(text, start)));
    const calls = all.flatMap((passage) => (spanAt(retried, passage.start) ? passage.calls : []));
    const doubted: Written | undefined = calls.length > 0 ? { calls, prose: text, doubt: "unclear" } : undefined;
    return inLastFence(text, fences.at(-1), isTool) ?? doubted;
  }

  const calls = made.flatMap((passage) => passage.calls);
  const broken = made.findIndex((passage) => passage.broken);
  const gaps = made.map(({ start }, index) => text.slice(made[index - 1]?.end ?? 0, start));
  const prose = (broken < 0 ? [...gaps, text.slice(last.end)] : gaps.slice(0, broken + 1)).join("").trim();
  if (broken >= 0) return { calls, prose, doubt: "broken" };
  const clear =
    !prose ||
    ((first.start === 0 || last.end === text.length) &&
      // A model that makes up a result goes on from what never happened.
      !/<tool_(response|result)>/.test(prose) &&
      made.every((each) => each.marked && !inSentence(text, each) && !SHOWS.test(leadOf(text, each.start))));
  return { calls, prose, doubt: clear ? undefined : "unclear" };
}

/** A block that is the whole reply is the reply. One that ends it is a quotation, unless it was announced. */
function inLastFence(text: string, fence: Fence | undefined, isTool: (name: string) => boolean): Written | undefined {
  if (fence?.end !== text.length) return undefined;
  const body = fence.body.trim();
  const [only] = findPassages(body, isTool);
  if (only?.start !== 0 || (only.end < body.length && !only.broken)) return undefined;
  const fenced: Written = { calls: only.calls, prose: "", doubt: only.broken ? "broken" : undefined };
  if (fence.start === 0) return fenced;
  const lead = leadOf(text, fence.start);
  return INTENDS.test(lead) && !SHOWS.test(lead) ? { ...fenced, doubt: "unclear" } : undefined;
}

/** The last line of prose before a position. */
function leadOf(text: string, at: number): string {
  const lead = text.slice(Math.max(0, at - 200), at).trimEnd();
  return lead.slice(Math.max(lead.lastIndexOf("\n"), lead.lastIndexOf(". ")) + 1);
}

function inSentence(text: string, passage: Passage): boolean {
  const { before, after } = beside(text, passage);
  return /[\p{L}\p{N},(*-] ?$/u.test(before) || (!passage.broken && /^,? \p{Ll}/u.test(after));
}

function isShown(text: string, passage: Passage): boolean {
  const { before, after } = beside(text, passage);
  if (isQuoted(text, passage) || /^( {4,}|\t+)$/.test(before)) return true;
  if (passage.broken) {
    if (!passage.marked) return passage.start > 0 && !INTENDS.test(leadOf(text, passage.start));
    return inSentence(text, passage) && !/^\s*(\{\s*"|<function)|^$/.test(after);
  }
  const goesOn = /[^.]/.test(text.slice(passage.end, passage.end + 2));
  if (passage.start === 0 && !goesOn) return false;
  const lead = leadOf(text, passage.start);
  if (/^([.,;)]| \p{Ll})/u.test(after)) return !passage.marked || !INTENDS.test(lead + after);
  if (INTENDS.test(lead)) return false;
  return passage.marked ? goesOn && SHOWS.test(lead) : passage.start > 0 && (goesOn || SHOWS.test(lead));
}
