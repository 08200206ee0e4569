import { hash } from "node:crypto";
import { z } from "zod";
import type { AssistantMessage, ChatMessage, ChatRequest } from "../chat.ts";

const DISCLOSURE = "_A script drives me, not a model. An admin can connect one under Agents, or run `wardroom init`._";
const NOTES_HELP =
  "I can do two things: save a note, when you start with “remember”, and show the notes, when you ask.";
const MAX_NOTES = 20;

/** The greeting and mentions with which a request opens. */
const ADDRESS = /^(\s*(@[\w-]+|hey\b|hi\b|hello\b|please\b)[,:!.]?)+/i;
const SAVE =
  /^((can|could|would) you )?(please )?(remember|note( down)?|save|add|write( down)?|take|make|keep)\b( (a|this) note\b)?( that\b| saying\b)?:?\s*(?=\S)/i;
const CHAT = /^(|help|thanks?( you)?|ok(ay)?|what can you do|who are you)\W*$/i;

const Found = z.object({
  results: z.array(z.object({ source: z.string(), heading: z.string(), text: z.string(), link: z.string() })),
});

/** Takes the request and the results of the calls so far. Returns the reply, or the next call. */
type Script = (
  request: string,
  results: string[],
  has: (tool: string) => boolean,
) => string | [tool: string, input: object];

/** The `scripted` provider: no model, no network and no tokens. The tools on offer choose the script. */
export function playScript({ messages, tools = [] }: ChatRequest): AssistantMessage {
  const asked = messages.findLastIndex(({ role }) => role === "user");
  const request = textOf(messages[asked]).replace(ADDRESS, "").trim();
  const results = messages.slice(asked).flatMap((message) => (message.role === "tool" ? [message.content] : []));
  const has = (name: string): boolean => tools.some((tool) => tool.function.name === name);
  const echo: Script = () => `You said:\n\n${quote(textOf(messages[asked]))}`;
  const script = has("notes_write_file") ? keepNotes : has("knowledge_search") ? quoteKnowledge : echo;

  const next = script(request, results, has);
  if (typeof next === "string") return { role: "assistant", content: `${next}\n\n${DISCLOSURE}` };
  const call = { name: next[0], arguments: JSON.stringify(next[1]) };
  return {
    role: "assistant",
    content: null,
    tool_calls: [{ id: `call_${results.length}`, type: "function", function: call }],
  };
}

/** It searches the team's documents, and then Wardroom's manual unless those had every long word of the request. */
const quoteKnowledge: Script = (request, results) => {
  if (CHAT.test(request)) return "Ask me about Wardroom: how approvals work, say, or how to add a person.";
  const failure = results.find((result) => result.startsWith("Error: "));
  if (failure) return failed("search the documents", failure);
  const input = { query: request.slice(0, 500), limit: 3 };
  const [own, manual] = results.map((result) => Found.parse(JSON.parse(result)).results);
  if (!own) return ["knowledge_search", input];
  const words = request.toLowerCase().match(/\p{L}{5,}/gu) ?? [];
  const matched = ([first]: typeof own): number =>
    first ? words.filter((word) => first.text.toLowerCase().includes(word)).length : -1;
  if (!manual && matched(own) < words.length) return ["knowledge_search", { ...input, manual: true }];
  const [best, ...others] = manual && matched(manual) > matched(own) ? manual : own;
  if (!best) return "I found nothing under those words. Try others, such as approvals, budgets or tools.";
  const where = ({ source, heading, link }: typeof best): string =>
    `[${(heading || source).replace(/[[\]\\]/g, "\\$&")}](${link})${heading && ` in \`${source}\``}`;
  // Links between documents lead nowhere from a room.
  const passage = best.text.replace(/^(#+ .*\s+)+/, "").replace(/\[([^[\]\n]+)\]\([^()\n]+\)/g, "$1");
  return `From ${where(best)}:\n\n${quote(passage)}${others.length > 0 ? `\n\nSee also ${others.map(where).join(" and ")}.` : ""}`;
};

/** One file for each note, so that two writes which wait for approval together cannot undo each other. */
const keepNotes: Script = (request, results, has) => {
  if (CHAT.test(request) || /^(delete|remove|forget|clear|edit|change)\b/i.test(request)) return NOTES_HELP;
  const [listing, last] = has("notes_list_directory") ? results : ["", ...results];
  if (listing === undefined) return ["notes_list_directory", { path: "." }];
  if (listing.startsWith("Error: ")) return failed("read the notes", listing);
  const files = [...listing.matchAll(/^\[FILE\] (.+)$/gm)].map(([, name]) => name);

  if (!SAVE.test(request)) {
    if (files.length === 0) return `There are no notes yet. ${NOTES_HELP}`;
    if (last === undefined) return ["notes_read_multiple_files", { paths: files.slice(0, MAX_NOTES) }];
    return last.startsWith("Error: ")
      ? failed("read the notes", last)
      : `Here is what I have:\n\n${quote(last.replace(/^---$/gm, ""))}`;
  }

  const note = request.replace(SAVE, "");
  const words = note.toLowerCase().match(/[a-z0-9]+/g) ?? ["note"];
  const path = `${words.slice(0, 6).join("-").slice(0, 60)}-${hash("sha256", note).slice(0, 6)}.md`;
  if (files.includes(path)) return `I already have that, in \`${path}\`.`;
  if (last === undefined) return ["notes_write_file", { path, content: note }];
  return last.startsWith("Error: ") ? failed("save it", last) : `Saved in \`${path}\`:\n\n${quote(note)}`;
};

function failed(action: string, result: string): string {
  return `I did not ${action}.\n\n${quote(result.slice("Error: ".length))}`;
}

function quote(text: string): string {
  return text.trim().replace(/^/gm, "> ");
}

function textOf(message: ChatMessage | undefined): string {
  const content = message?.content ?? "";
  return typeof content === "string" ? content : (content.find((part) => part.type === "text")?.text ?? "");
}
