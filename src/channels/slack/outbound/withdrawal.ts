import { eventById } from "../../../kernel/rooms/events.ts";
import type { Tx } from "../../../kernel/store/transaction.ts";
import { ignoreRefusal, refusalBySlack } from "../api/errors.ts";
import type { SlackContext } from "../context.ts";
import { explainCeiling } from "../rooms/exposure.ts";
import { refreshChannel } from "../rooms/sync.ts";
import { threadOfEvent } from "../rooms/threads.ts";
import type { SlackPostRow } from "../tables.ts";
import type { SlackDelivery } from "./delivery-policy.ts";
import { DeliveryWriter, deleteMessage } from "./delivery-writer.ts";
import { deliveryIds, enqueue, slackOutbox } from "./outbox.ts";
import { internalPostsIn, markWithdrawn } from "./posts.ts";

const WITHDRAWN =
  "Earlier answers that drew on internal data were removed, because someone who may not read them can now read this channel's history. Wardroom keeps its own copy, which members with an account can read in its web app.";
const NOT_WITHDRAWN =
  "Slack did not let the app remove some earlier answers or files that drew on internal data. An admin of the workspace can delete them.";

/** Deletes what a new reader of the channel may not read. Slack cannot hide a message from one reader, so all lose it. */
export async function withdrawInternalAnswers(context: SlackContext, delivery: SlackDelivery): Promise<void> {
  const { store } = context.core;
  const channel = delivery.destination;
  const posts = await internalPostsIn(store, channel);
  if (posts.length === 0) return;
  // A deletion cannot be undone, and the reader may have left, or got an account, while this waited.
  const { state, exposure } = await refreshChannel(context, channel);
  if (!state.joined) throw refusalBySlack("not_in_channel", undefined, "");
  if (!exposure) return;

  const tell = (tx: Tx, key: string, text: string): Promise<void> =>
    enqueue(tx, `${key}:${delivery.id}`, channel, { kind: "text", text });
  for (const post of posts) {
    const isGone = await removePost(context, post).then(() => true, ignoreRefusal);
    await store.write(async (tx) => {
      await markWithdrawn(tx, post.key);
      if (isGone) await tell(tx, "notice", `${WITHDRAWN}\n\n${explainCeiling(exposure)}`);
      else await tell(tx, "refused", NOT_WITHDRAWN);
    });
  }
}

async function removePost(context: SlackContext, post: SlackPostRow): Promise<void> {
  const { kind, channel, remoteId } = post;
  if (kind === "message") {
    const ts = remoteId ?? (await findUnrecordedMessage(context, post));
    if (ts) await deleteMessage(context, channel, ts);
  } else if (remoteId) {
    await context.slack
      .call((web) => web.files.delete({ file: remoteId }))
      .catch((error) => {
        if (error.reason !== "file_not_found" && error.reason !== "file_deleted") throw error;
      });
  }
}

/** Looks for a message whose response was lost, and whose answer was withheld before the next attempt could find it. */
async function findUnrecordedMessage(context: SlackContext, post: SlackPostRow): Promise<string | undefined> {
  const { store } = context.core;
  const event = await eventById(store, post.event ?? 0);
  const delivery = event && (await slackOutbox.find(store, deliveryIds.event(event.id)));
  if (!delivery) return undefined;
  const placement = { channel: post.channel, thread: await threadOfEvent(store, event) };
  return new DeliveryWriter(context, delivery, placement).findMessage(post.key, post.at);
}
