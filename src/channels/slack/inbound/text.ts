import { SERVER } from "../../../kernel/rooms/events.ts";
import { mentionsIn } from "../../../kernel/rooms/mentions.ts";
import type { Message } from "../api/payloads.ts";

/** Slack writes each mention and link as `<TARGET>` or `<TARGET|LABEL>`, and escapes all other angle brackets. */
const TOKEN = /<([^<>|]*)(?:\|([^<>]*))?>/g;
const ENTITIES: Record<string, string> = { "&lt;": "<", "&gt;": ">", "&amp;": "&" };
/** Matches a mention of the app, and the word that follows it. */
const APP_AND_WORD = new RegExp(`(?<![\\w@/])@${SERVER}[:,]?\\s+@?([a-z][\\w-]*)(?=[\\s:,.?!]|$)`, "gi");
const LEADING_APP = new RegExp(`^@${SERVER}(?![\\w-])[:,]?\\s*`, "i");
const SALUTATION = /^([a-z][\w-]*)[:,](?:\s|$)/i;
const COMMAND = /^(?:!(agents|forget|add|remove)(?:\s+@?([\w-]{1,32}))?|help)$/i;

export interface Command {
  name: "agents" | "forget" | "add" | "remove";
  agent: string | undefined;
}

/** What a message says, and to whom. */
export interface Addressed {
  /** The Markdown to store. */
  text: string;
  /** The agents that it names. */
  agents: string[];
  /** It mentions the app, or is a direct message to it. */
  isForApp: boolean;
  command?: Command;
}

/** Returns the ids of the users that a text mentions. */
export function mentionedUsers(text: string): string[] {
  return [...new Set([...text.matchAll(/<@([A-Z\d]{2,32})[|>]/g)].map(([, user = ""]) => user))];
}

/**
 * Turns Slack's markup into Markdown. A user is written by their handle in `handles`, or else by id: a name in Slack is
 * someone else's words, and could be an agent's handle.
 */
export function toMarkdown(text: string, handles: ReadonlyMap<string, string>): string {
  return text
    .replace(TOKEN, (_, target: string, label?: string) => {
      const [sigil, id] = [target.charAt(0), target.slice(1)];
      if (sigil === "@") return `@${handles.get(id) ?? id}`;
      if (sigil === "#") return `#${label || id}`;
      if (sigil === "!") return label ? label.replace(/^@/, "") : `@${id}`;
      // Slack makes a link of a typed address, and keeps what was typed as its label.
      const isTyped = label === target || label === target.replace(/^(mailto:|tel:|https?:\/\/)/, "");
      return !label ? target : isTyped ? label : `[${label}](${target})`;
    })
    .replace(/&(?:lt|gt|amp);/g, (entity) => ENTITIES[entity] ?? entity)
    .replace(/\n?```\n?([\s\S]*?)\n?```\n?/g, "\n```\n$1\n```\n")
    .trim();
}

/** Returns a message that this one shares, or what a bot put in its attachments, as a quotation. */
export function quotationIn({ attachments = [], bot_id }: Message): string {
  return attachments
    .filter(({ is_share }) => is_share || bot_id)
    .map(({ text, fallback }) => toMarkdown(text || fallback || "", new Map()))
    .filter(Boolean)
    .map((text) => `\n\n${text.replace(/^/gm, "> ")}`)
    .join("");
}

/** Finds whom a message is for. `@wardroom scribe` is `@scribe`, and so is `scribe:` at the start of a direct message. */
export function addressOf(markdown: string, isDirect: boolean, isAgent: (name: string) => boolean): Addressed {
  const isKnown = (name: string): boolean => name === SERVER || isAgent(name);
  const isForApp = isDirect || mentionsIn(markdown, isKnown).includes(SERVER);
  if (!isForApp) return { text: markdown, agents: mentionsIn(markdown, isKnown).filter(isAgent), isForApp };

  const text = markdown
    .replace(APP_AND_WORD, (whole, word: string) => (isAgent(word.toLowerCase()) ? `@${word}` : whole))
    .replace(LEADING_APP, "");
  const [isCommand, name = "agents", agent] = COMMAND.exec(text) ?? [];
  const command = { name: name.toLowerCase() as Command["name"], agent: agent?.toLowerCase() };
  if (isCommand) return { text, agents: [], isForApp, command };
  const saluted = SALUTATION.exec(text)?.[1]?.toLowerCase() ?? "";
  return {
    text: text || markdown,
    agents: [...new Set([saluted, ...mentionsIn(text, isKnown)])].filter(isAgent),
    isForApp,
  };
}
