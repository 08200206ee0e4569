import type { RichTextBlockElement, RichTextLink, RichTextText } from "@slack/web-api";
import { createMarkdownParser } from "../../bridge/markdown.ts";

const parser = createMarkdownParser({ linkify: true });
// Only an address with its scheme is a link. A file such as `notes.md` is not one.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false }).add("//", null);

type Token = ReturnType<typeof parser.parse>[number];
type Span = RichTextText | RichTextLink;
type Style = NonNullable<RichTextText["style"]>;

const STYLES: Record<string, keyof Style> = { strong: "bold", em: "italic", s: "strike" };
/** Slack refuses a list that is nested deeper, and a longer address. */
const [DEEPEST_LIST, LONGEST_URL] = [6, 3000];
/** A table's column is padded to at most this width, so that one long cell does not widen every row. */
const WIDEST_COLUMN = 40;

/**
 * Turns Markdown into Slack's rich text. Slack parses nothing in rich text, so the result mentions nobody, and its only
 * links are those that the Markdown has. Without `links`, their addresses are only text.
 */
export function toRichText(markdown: string, { links }: { links: boolean }): RichTextBlockElement[] {
  const blocks: RichTextBlockElement[] = [];
  /** The open lists, outermost first. `items` counts the items so far, from the list's first number. */
  const lists: { style: "bullet" | "ordered"; items: number }[] = [];
  let [quotes, isNewItem, isHeading] = [0, false, false];
  let table: string[][] | undefined;

  function addParagraph(elements: Span[]): void {
    const [list, last] = [lists.at(-1), blocks.at(-1)];
    if (list && isNewItem) {
      const [indent, item] = [
        Math.min(lists.length - 1, DEEPEST_LIST),
        { type: "rich_text_section", elements } as const,
      ];
      const offset = list.style === "ordered" && list.items > 1 ? { offset: list.items - 1 } : {};
      const continues = last?.type === "rich_text_list" && last.indent === indent && last.style === list.style;
      if (continues && list.items > 1) last.elements.push(item);
      else blocks.push({ type: "rich_text_list", style: list.style, indent, ...offset, elements: [item] });
    } else if (list && last?.type === "rich_text_list")
      last.elements.at(-1)?.elements.push(textSpan("\n"), ...elements);
    else {
      const type = quotes > 0 ? "rich_text_quote" : "rich_text_section";
      if (last?.type === type) last.elements.push(textSpan("\n\n"), ...elements);
      else blocks.push({ type, elements });
    }
    isNewItem = false;
  }
  function addCode(text: string): void {
    blocks.push({ type: "rich_text_preformatted", elements: [textSpan(text.replace(/\n$/, "") || " ")] });
  }

  for (const token of parser.parse(markdown, {})) {
    const [, name, side] = /^(.*?)(?:_(open|close))?$/.exec(token.type) ?? [];
    const opens = side === "open";
    if (name === "bullet_list" || name === "ordered_list") {
      const items = Number(token.attrGet("start") ?? 1) - 1;
      if (opens) lists.push({ style: name === "bullet_list" ? "bullet" : "ordered", items });
      else lists.pop();
    } else if (name === "list_item") {
      const list = lists.at(-1);
      if (list && opens) list.items++;
      isNewItem = opens;
    } else if (name === "blockquote") quotes += token.nesting;
    else if (name === "heading") isHeading = opens;
    else if (name === "fence" || name === "code_block") addCode(token.content);
    else if (name === "hr") addParagraph([textSpan("———")]);
    else if (name === "table") {
      if (table) addCode(alignTable(table));
      table = opens ? [] : undefined;
    } else if (name === "tr" && opens) table?.push([]);
    else if (name === "inline") {
      const spans = spansOf(token.children ?? [], isHeading ? { bold: true } : {});
      if (table) table.at(-1)?.push(spans.map(plainTextOf).join(""));
      else if (spans.length > 0)
        addParagraph(spans.map((it) => (links || it.type === "text" ? it : textSpan(plainTextOf(it)))));
    }
  }
  return blocks;
}

function textSpan(text: string, style: Style = {}): RichTextText {
  return { type: "text", text, ...(Object.keys(style).length > 0 && { style }) };
}

/** Joins a span to the last one if they look alike, because each span counts against the size of a message. */
function append(spans: Span[], span: RichTextText): void {
  const last = spans.at(-1);
  if (last?.type === "text" && JSON.stringify(last.style) === JSON.stringify(span.style)) last.text += span.text;
  else spans.push(span);
}

function spansOf(tokens: Token[], outer: Style): Span[] {
  const spans: Span[] = [];
  const open: (keyof Style)[] = [];
  let link: RichTextLink | undefined;
  for (const token of tokens) {
    const style: Style = { ...outer, ...Object.fromEntries(open.map((name) => [name, true])) };
    const styleName = STYLES[token.tag];
    const text = token.type.endsWith("break") ? "\n" : token.content;
    if (styleName && token.nesting > 0) open.push(styleName);
    else if (styleName) open.pop();
    else if (token.type === "link_open") link = { type: "link", url: String(token.attrGet("href")), text: "" };
    else if (link && token.type === "link_close") {
      spans.push(...linkSpans(link));
      link = undefined;
    } else if (link) link.text += text;
    else if (text) append(spans, textSpan(text, token.type === "code_inline" ? { ...style, code: true } : style));
  }
  return spans;
}

/** A link shows where it leads, because its label could pass for another address. */
function linkSpans({ url, text }: RichTextLink): Span[] {
  const address = url.length <= LONGEST_URL ? URL.parse(url) : null;
  const isBare = !text || parser.normalizeLink(text) === url;
  if (!address) return [textSpan(isBare ? url : `${text} (${url})`)];
  if (isBare) return [{ type: "link", url, text: url }];
  return [{ type: "link", url, text }, textSpan(` (${address.host || address.pathname})`)];
}

function plainTextOf(span: Span): string {
  return span.type === "link" && span.text !== span.url ? `${span.text} ${span.url}` : (span.text ?? "");
}

/** A table is shown as code, because Slack takes only one table in a message, of limited size. */
function alignTable(rows: string[][]): string {
  const widthOf = (column: number): number =>
    Math.min(WIDEST_COLUMN, Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  const widths = rows[0]?.map((_, column) => widthOf(column)) ?? [];
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join(" | ")
        .trimEnd(),
    )
    .join("\n");
}
