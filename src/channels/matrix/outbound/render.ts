import { createMarkdownParser, jsonBytes, splitMarkdown } from "../../bridge/markdown.ts";
import type { Place } from "./delivery-policy.ts";

/**
 * An event can hold 65,536 bytes, including its envelope and signatures. Each part is sent both as text and as HTML.
 */
const PART_BYTES = 24_000;
const CONTENT_BYTES = 58_000;
/** An edit repeats its text for clients that show no edits. */
const FALLBACK_CHARACTERS = 300;

const parser = createMarkdownParser();

export type Content = Record<string, unknown>;

/** Returns the notices that show a text. The empty `m.mentions` keeps them from notifying anyone, even with `@room`. */
export function renderNotices(text: string): Content[] {
  return splitMarkdown(text, PART_BYTES).map(({ text: body, markdown }) => {
    const html = parser
      .render(markdown)
      .replace(/(<t[dh]) style="[^"]*"/g, "$1")
      .trim();
    const plain = { msgtype: "m.notice", body, "m.mentions": {} };
    const rich = { ...plain, format: "org.matrix.custom.html", formatted_body: html };
    return jsonBytes(rich) <= CONTENT_BYTES ? rich : plain;
  });
}

export function withRelation(content: Content, { thread, replyTo }: Place): Content {
  const reply = (replyTo ?? thread) && { "m.in_reply_to": { event_id: replyTo ?? thread } };
  const relation = thread ? { rel_type: "m.thread", event_id: thread, is_falling_back: true, ...reply } : reply;
  return relation ? { ...content, "m.relates_to": relation } : content;
}

/** Makes a notice notify these users. It becomes a text, because the default push rules silence every notice. */
export function withMentions(content: Content, user_ids: string[]): Content {
  return user_ids.length > 0 ? { ...content, msgtype: "m.text", "m.mentions": { user_ids } } : content;
}

export function asEdit(content: Content, replaced: string): Content {
  return {
    msgtype: "m.notice",
    body: `* ${String(content.body).slice(0, FALLBACK_CHARACTERS).toWellFormed()}`,
    "m.mentions": {},
    "m.new_content": content,
    "m.relates_to": { rel_type: "m.replace", event_id: replaced },
  };
}
