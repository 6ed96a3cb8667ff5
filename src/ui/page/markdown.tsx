import { useMemo } from "preact/hooks";
import { renderMarkdown } from "./render-markdown.js";

/** Longer text is shown as it was written, as laying it out would freeze the page. */
const MOST_CHARS = 500_000;

export function Markdown({ text }: { text: string }) {
  const html = useMemo(() => (text.length > MOST_CHARS ? undefined : renderMarkdown(text)), [text]);
  if (html === undefined) return <pre>{text}</pre>;
  return <div class="markdown" dangerouslySetInnerHTML={{ __html: html }} />;
}
