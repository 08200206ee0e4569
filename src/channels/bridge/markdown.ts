import MarkdownIt from "markdown-it";
import { wholeEnd } from "../../kernel/store/text.ts";

const FENCE = /^ {0,3}(`{3,}|~{3,})([\w-]{0,32})/gm;

/** Raw HTML stays text, and an image stays a link: a client would fetch it, and its address could carry data out. */
export function createMarkdownParser(options: { linkify?: boolean } = {}) {
  const parser = new MarkdownIt({ breaks: true, ...options }).disable("image");
  parser.validateLink = (url) => /^(https?|mailto):/i.test(url);
  return parser;
}

export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/**
 * Splits a text into parts of at most `maxBytes` as JSON, at the end of a line where possible. A part's `markdown` is its
 * `text`, with the opening of any code block that continues from the part before.
 */
export function splitMarkdown(whole: string, maxBytes: number): { text: string; markdown: string }[] {
  const parts = [];
  let fence = "";
  for (let rest = whole.toWellFormed(); rest !== ""; rest = rest.slice(parts.at(-1)?.text.length)) {
    let end = Math.min(rest.length, maxBytes);
    while (jsonBytes(rest.slice(0, end)) > maxBytes) end = Math.floor(end * 0.8);
    if (end < rest.length) {
      const line = rest.lastIndexOf("\n", end - 1) + 1;
      const word = rest.lastIndexOf(" ", end - 1) + 1;
      end = [line, word].find((at) => at > end / 2) ?? wholeEnd(rest, end);
    }
    const text = rest.slice(0, end);
    const markdown = fence ? `${fence}\n${text}` : text;
    fence = openFenceIn(markdown);
    parts.push({ text, markdown });
  }
  return parts;
}

function openFenceIn(markdown: string): string {
  let open = "";
  for (const [, marks = "", language] of markdown.matchAll(FENCE)) {
    if (!open) open = marks.slice(0, 64) + language;
    else if (!language && marks.startsWith(open.replace(/[\w-]+$/, ""))) open = "";
  }
  return open;
}
