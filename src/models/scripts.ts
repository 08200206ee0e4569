import type { AssistantMessage, ChatRequest } from "./chat.ts";

/** The `scripted` provider: no model, no network and no tokens. */
export function playScript({ messages }: ChatRequest): AssistantMessage {
  const request = messages.findLast((message) => message.role === "user")?.content ?? "";
  return { role: "assistant", content: `You said: ${JSON.stringify(request)}` };
}
