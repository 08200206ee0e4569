import type { Config } from "../../kernel/config/schema.ts";
import type { Caller } from "../../kernel/gate/caller.ts";
import type { ReasoningEffort } from "./config.ts";

export interface ToolCall {
  id: string;
  type: "function";
  function: { name: string; arguments: string };
}

/** A model's message can hold more than these fields, such as its signed reasoning. Store it and send it back whole. */
export interface AssistantMessage {
  role: "assistant";
  content: string | null;
  tool_calls?: ToolCall[];
}

export type UserPart =
  | { type: "text"; text: string }
  | { type: "image_url"; image_url: { url: string } }
  /** A PDF. `pages` tells its size, and is not sent. */
  | { type: "file"; file: { filename: string; file_data: string }; pages?: number };

/** Wardroom's own agents speak Chat Completions to the model gateway, whatever the provider speaks. */
export type ChatMessage =
  | { role: "system"; content: string }
  | { role: "user"; content: string | UserPart[] }
  | AssistantMessage
  | { role: "tool"; tool_call_id: string; content: string };

export interface ChatTool {
  type: "function";
  function: { name: string; description: string; parameters: Record<string, unknown> };
}

export interface ChatRequest {
  /** A name from `models`. */
  model: string;
  messages: ChatMessage[];
  tools?: ChatTool[];
  /** How hard the model thinks. A provider that refuses this setting, or the next, is asked without it. */
  reasoning?: ReasoningEffort | undefined;
  temperature?: number | undefined;
  maxOutputTokens?: number | undefined;
}

/** One whole answer. Each tool call has an id of its own. */
export interface Turn {
  message: AssistantMessage;
  finish: "stop" | "tool_calls" | "length" | "content_filter";
  /** The provider's count of the request's tokens, cached ones included. */
  inputTokens?: number;
  /** What the provider refused, so that the model answered without seeing it. */
  unseen?: ("images" | "PDFs")[];
}

export interface ModelContext {
  /** The most tokens that a request and its answer can hold together. */
  contextTokens: number;
  /** The most tokens that an answer can take, unless the request sets `maxOutputTokens`. */
  outputTokens: number;
}

export interface ChatOptions {
  /** The key under which the job stores the turn. */
  step: string;
  signal: AbortSignal;
  /** See `ModelCall`. */
  config?: Config | undefined;
  /** Whether the job ends on this turn, so that one commit can store both. */
  isLast?(turn: Turn): boolean;
  /** Gets all the text so far. It starts again when a cut stream is retried. */
  onText(text: string): void;
  /** Gets all the reasoning so far, from a provider that sends it apart from the text. */
  onReasoning?(text: string): void;
}

export type Chat = (caller: Caller, request: ChatRequest, options: ChatOptions) => Promise<Turn>;

/** Returns the message with only its text and calls. Signed reasoning is invalid once earlier messages have changed. */
export function withoutReasoning({ role, content = null, tool_calls }: AssistantMessage): AssistantMessage {
  const calls = tool_calls?.map(({ id, type, function: called }) => ({ id, type, function: called }));
  return { role, content, ...(calls && { tool_calls: calls }) };
}

export { isTooLong } from "./providers/failures.ts";
