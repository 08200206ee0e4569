import { jobById } from "../../../kernel/jobs/rows.ts";
import { eventById, eventByKey, postNotice, SERVER } from "../../../kernel/rooms/events.ts";
import type { JobRow } from "../../../kernel/store/schema/jobs.ts";
import type { EventRow } from "../../../kernel/store/schema/rooms.ts";
import type { Reader, Tx } from "../../../kernel/store/transaction.ts";
import { findMessage } from "../inbound/inbox.ts";
import { channelOf, copiedTs, copyKey, isPrivateRoom } from "../names.ts";
import { deliveryIds } from "../outbound/outbox.ts";
import { eventPostedAs, postedParts } from "../outbound/posts.ts";

/** Returns the `ts` that one of our events has in Slack. */
async function tsOf(reader: Reader, event: EventRow): Promise<string | undefined> {
  return copiedTs(event) ?? (await postedParts(reader, deliveryIds.event(event.id), 1))[0];
}

/** Returns Wardroom's event for a Slack message, whichever side wrote it. */
export async function eventOfMessage(reader: Reader, channel: string, ts: string): Promise<EventRow | undefined> {
  const id = (await findMessage(reader, channel, ts))?.event ?? (await eventPostedAs(reader, channel, ts));
  return id ? eventById(reader, id) : undefined;
}

/** Returns our thread for a Slack thread. If we have no copy of its root, a notice is posted as the root. */
export async function ensureThread(tx: Tx, room: string, root: string): Promise<number> {
  const standIn = await eventByKey(tx, room, SERVER, copyKey(root));
  if (standIn) return standIn.id;
  const event = await eventOfMessage(tx, channelOf(room), root);
  if (event?.room === room && event.thread === null && (await tsOf(tx, event)) === root) return event.id;
  return postNotice(tx, { room, key: copyKey(root), text: "A thread began in Slack.", detail: { kind: "room" } });
}

/**
 * Returns the Slack thread for the answers to an event. In a channel they go under the message that asked, and in a
 * direct message they follow it.
 */
export async function threadForAnswers(reader: Reader, id: number): Promise<string | undefined> {
  const asking = await eventById(reader, id);
  if (!asking) return undefined;
  return isPrivateRoom(asking.room) ? threadOfEvent(reader, asking) : threadUnder(reader, asking);
}

export function threadOfJob(reader: Reader, job: JobRow): Promise<string | undefined> {
  return threadOfEvent(reader, { room: job.room, thread: job.thread, job: job.id });
}

/** Returns the Slack thread in which an event belongs, if any. */
export async function threadOfEvent(
  reader: Reader,
  { room, thread, job }: Pick<EventRow, "room" | "thread" | "job">,
): Promise<string | undefined> {
  const root = thread && (await eventById(reader, thread));
  if (root) return threadUnder(reader, root);
  const asked = job ? await jobById(reader, job) : undefined;
  return asked?.room === room ? threadForAnswers(reader, asked.event) : undefined;
}

/** Slack's threads are one level deep, so a reply to a reply joins that one's thread. */
async function threadUnder(reader: Reader, event: EventRow): Promise<string | undefined> {
  return (await threadOfEvent(reader, event)) ?? tsOf(reader, event);
}
