import type { Tx } from "../../../kernel/store/transaction.ts";
import type { IncomingClick, Message } from "../api/payloads.ts";
import type { SlackContext } from "../context.ts";
import { enqueue } from "../outbound/outbox.ts";
import type { SlackChannel } from "../rooms/channels.ts";
import type { Sender } from "../rooms/users.ts";

/** A message that is being handled. */
export interface IncomingMessage {
  id: string;
  /** When it was stored. */
  at: number;
  channel: SlackChannel;
  message: Message;
  sender: Sender;
}

/** Returns the thread that a message is a reply in. The root of a thread has a `thread_ts` too, which is its own. */
export function rootOf({ ts, thread_ts }: Message): string | undefined {
  return thread_ts === ts ? undefined : thread_ts;
}

/** Queues the server's reply to a message, where an agent's answer would go. A message gets at most one. */
export function replyTo(tx: Tx, { id, channel, message }: IncomingMessage, text: string): Promise<void> {
  const thread = rootOf(message) ?? (channel.state.directWith ? undefined : message.ts);
  return enqueue(tx, `reply:${id}`, channel.id, { kind: "text", text, thread });
}

export async function replyWithRefusal(
  { settings, refusals }: SlackContext,
  tx: Tx,
  incoming: IncomingMessage,
  text: string,
): Promise<void> {
  if (refusals.allow(settings, incoming.channel.id, incoming.sender.user)) await replyTo(tx, incoming, text);
}

/** Queues a reply that only the user who clicked sees. */
export function replyToClick(tx: Tx, click: IncomingClick & { id: string }, text: string): Promise<void> {
  const { id, channel, user, thread } = click;
  return enqueue(tx, `reply:${id}`, channel, { kind: "ephemeral", user, text, thread });
}
