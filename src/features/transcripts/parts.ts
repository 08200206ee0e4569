import type { Provenance } from "../../kernel/gate/provenance.ts";
import { jsonIn } from "../../kernel/json.ts";
import type { ChatMessage, ToolCall } from "../models/chat.ts";
import type { ModelEntry, SentMessage, ToolEntry } from "./results.ts";

/** What a transcript stores, in the order in which it happened. A `provenance` is all that the job had read by then. */
export type Part = RequestPart | AnswerPart | ToolPart | { kind: "approval"; id: string };

export interface RequestPart extends Required<Pick<ModelEntry, "sent">> {
  kind: "request";
  at: number;
  model: string;
  isSummary: boolean;
  provenance: Provenance;
}

export interface AnswerPart extends Pick<ModelEntry, "ms" | "tokens" | "costUsd" | "error" | "said"> {
  kind: "answer";
  at: number;
  model: string;
}

export interface ToolPart extends Required<Pick<ToolEntry, "name" | "ms" | "outcome" | "input" | "result">> {
  kind: "tool";
  at: number;
  provenance: Provenance;
  /** The voices of this result alone. */
  voices: string[];
}

/** What a transcript's row holds beside its parts. */
export interface TranscriptDetail {
  /** The message that asked. */
  event: number;
  sharedWith: string[];
  /** Those people may also read what follows the asker's own notes. */
  sharesNotes?: boolean;
}

/** Returns a message's words. Pictures and signed reasoning are left out. */
export function sentMessageOf(message: ChatMessage): SentMessage {
  const { role, content } = message;
  const text = Array.isArray(content)
    ? content.map((part) => (part.type === "text" ? part.text : "(A picture.)")).join("\n")
    : (content ?? "");
  const calls = role === "assistant" ? message.tool_calls?.map(callOf) : undefined;
  return { role, text, ...(calls && { calls }) };
}

export function callOf({ function: { name, arguments: json } }: ToolCall): { name: string; input: unknown } {
  return { name, input: jsonIn(json) ?? json };
}
