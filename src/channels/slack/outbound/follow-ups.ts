import { findPrincipal } from "../../../kernel/identity/principals.ts";
import { detailIn, eventById } from "../../../kernel/rooms/events.ts";
import type { JobRow } from "../../../kernel/store/schema/jobs.ts";
import type { SlackContext } from "../context.ts";
import { channelOf, isPrivateRoom } from "../names.ts";
import { findChannel } from "../rooms/channels.ts";
import { senderOf, slackIdsOf } from "../rooms/users.ts";
import { enqueue } from "./outbox.ts";

/**
 * Tells a person in a direct message that a follow-up, which an agent scheduled for them, has run in a channel. Slack
 * would not: the thread is under the app's own message, and text never becomes a mention.
 */
export async function tellOfFollowUp(context: SlackContext, job: JobRow): Promise<void> {
  const { store, config } = context.core;
  const request = isPrivateRoom(job.room) ? undefined : await eventById(store, job.event);
  if (!request || !detailIn(request).scheduledBy) return;
  const person = await findPrincipal(store, config.current, job.asker);
  const channel = await findChannel(store, channelOf(job.room));
  if (!person || !channel) return;
  const text = `${job.agent} has followed up for you in #${channel.state.name}.`;
  for (const user of await slackIdsOf(context, person)) {
    if (channel.state.members.includes(user) && (await senderOf(context, user)).principal.id === person.id)
      await store.write((tx) => enqueue(tx, `followedUp:${job.id}:${user}`, user, { kind: "aside", text }));
  }
}
