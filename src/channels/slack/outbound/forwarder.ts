import { NARROWED } from "../../../features/knowledge/hidden-results.ts";
import { jobById } from "../../../kernel/jobs/rows.ts";
import { eventById } from "../../../kernel/rooms/events.ts";
import type { JobRow } from "../../../kernel/store/schema/jobs.ts";
import type { EventRow } from "../../../kernel/store/schema/rooms.ts";
import type { Reader, Tx } from "../../../kernel/store/transaction.ts";
import { EventFollower, type EventHeader, isRefusal, narrowedJob } from "../../bridge/event-follower.ts";
import type { SlackContext } from "../context.ts";
import { findMessage } from "../inbound/inbox.ts";
import { channelOf, copiedTs, isSlackRoom } from "../names.ts";
import { findChannel } from "../rooms/channels.ts";
import { FORWARD_CURSOR } from "../tables.ts";
import { deliveryIds, enqueue, slackOutbox } from "./outbox.ts";

/** Returns the follower that queues each new event of a Slack room for Slack. */
export function createForwarder(context: SlackContext): EventFollower {
  return new EventFollower(context.core.store, {
    cursor: FORWARD_CURSOR,
    isOwnRoom: isSlackRoom,
    needsForwarding: (event) => narrowedJob(event) !== undefined || (isSlackRoom(event.room) && !copiedTs(event)),
    forward: (tx, event, cause) => forward(context, tx, event, cause),
  });
}

async function forward(
  { settings, refusals }: SlackContext,
  tx: Tx,
  event: EventRow,
  cause: EventHeader | undefined,
): Promise<void> {
  const narrowed = narrowedJob(event);
  if (narrowed) return tellOfOmittedDocuments(tx, await jobById(tx, narrowed));
  const job = event.job ? await jobById(tx, event.job) : undefined;
  const destination = channelOf(event.room);
  const refuses = isRefusal(event, job);
  if (refuses && !refusals.allow(settings, destination, job?.asker ?? cause?.sender ?? "")) return;
  const payload = { kind: "event", cause: refuses ? cause?.id : undefined } as const;
  await slackOutbox.enqueue(tx, { id: deliveryIds.event(event.id), destination, event: event.id, payload });
}

/** Returns the Slack user who asked for a job, if it was asked for in Slack. */
export async function slackAskerOf(reader: Reader, job: JobRow | undefined): Promise<string | undefined> {
  const root = job && (await jobById(reader, job.root));
  const asking = root && isSlackRoom(root.room) ? await eventById(reader, root.event) : undefined;
  const ts = asking && copiedTs(asking);
  return (ts && (await findMessage(reader, channelOf(asking.room), ts))?.sender) || undefined;
}

/** Tells the asker in a direct message. That delivery has its own destination, so the channel cannot notice a delay. */
async function tellOfOmittedDocuments(tx: Tx, job: JobRow | undefined): Promise<void> {
  const user = await slackAskerOf(tx, job);
  const channel = job && user ? await findChannel(tx, channelOf(job.room)) : undefined;
  if (!job || !user || !channel || channel.state.directWith) return;
  const text = `For your request in #${channel.state.name}, ${job.agent} left out documents that you may read and that channel may not. Ask here to include them.`;
  await enqueue(tx, NARROWED + job.id, user, { kind: "aside", text });
}
