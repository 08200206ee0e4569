import type { KnownBlock, RichTextSection } from "@slack/web-api";
import { jsonBytes, splitMarkdown } from "../../bridge/markdown.ts";
import type { Action } from "../api/payloads.ts";
import { slackLimits } from "../limits.ts";
import { toRichText } from "./rich-text.ts";

/** Slack refuses a message whose blocks have more than about 13,000 characters. This leaves room for buttons. */
const BLOCK_BYTES = 11_000;
/** Slack refuses an edit whose text has more than 4,000 characters. */
const FALLBACK_BYTES = 3900;
/** A part this small that is still too large as rich text is sent as it was written. */
const SMALLEST_PART_BYTES = 250;
const NOTE_CHARACTERS = 1000;

/** One Slack message. Its `text` is only for notifications and screen readers. */
export interface Content {
  text: string;
  blocks: KnownBlock[];
}

export interface Button {
  label: string;
  action: Action;
  /** The id of the job or the approval. */
  value: string;
  style?: "primary" | "danger";
}

/** Returns the messages that show a Markdown text, each of which fits in Slack. */
export function renderParts(markdown: string): Content[] {
  return renderWithin(markdown, slackLimits.partBytes, false);
}

/**
 * Returns the end of a text that is still being written, as one message. It has no links: its last address may be half
 * of one, and an edit cannot tell Slack to fetch no preview.
 */
export function renderUnfinished(markdown: string): Content | undefined {
  return renderWithin(markdown, slackLimits.partBytes, true).at(-1);
}

/** `endsInWord` says that `markdown` may have been cut inside a word. Its last part then has no links. */
function renderWithin(markdown: string, maxBytes: number, endsInWord: boolean): Content[] {
  const parts = splitMarkdown(markdown, maxBytes);
  return parts.flatMap(({ text, markdown: source }, index): Content[] => {
    const isCut = index < parts.length - 1 ? /\S/.test(text.slice(-1)) : endsInWord;
    // Half of an address could lead to another host than its author wrote.
    const rich = toRichText(source, { links: !isCut });
    const fits = jsonBytes(rich) <= BLOCK_BYTES;
    if (!fits && maxBytes > SMALLEST_PART_BYTES) return renderWithin(source, Math.floor(maxBytes / 2), isCut);
    if (text.trim() === "") return [];
    const asWritten: RichTextSection = { type: "rich_text_section", elements: [{ type: "text", text }] };
    const elements = fits && rich.length > 0 ? rich : [asWritten];
    return [{ text: fallbackText(text), blocks: [{ type: "rich_text", elements }] }];
  });
}

/** Returns a message that is one line of small print, below `content` if that is given. */
export function withNote(content: Content | undefined, note: string): Content {
  const text = note.slice(0, NOTE_CHARACTERS).toWellFormed();
  const block: KnownBlock = {
    type: "context",
    elements: [{ type: "plain_text", text: escapeMarkup(text), emoji: false }],
  };
  return { text: content?.text ?? fallbackText(text), blocks: [...(content?.blocks ?? []), block] };
}

/** Puts buttons below the last of these messages. */
export function withButtons(parts: Content[], buttons: Button[]): Content[] {
  const last = parts.at(-1);
  if (!last || buttons.length === 0) return parts;
  const elements = buttons.map(({ label, action, value, style }) => ({
    ...({ type: "button", text: { type: "plain_text", text: label } } as const),
    ...{ action_id: action, value, ...(style && { style }) },
  }));
  return parts.with(-1, { ...last, blocks: [...last.blocks, { type: "actions", elements }] });
}

/** These three characters are all that Slack's mentions and links are made of. */
function escapeMarkup(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function fallbackText(text: string): string {
  return splitMarkdown(escapeMarkup(text), FALLBACK_BYTES)[0]?.text ?? "";
}
