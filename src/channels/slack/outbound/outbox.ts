import { Outbox } from "../../../kernel/channels/outbox.ts";
import type { Tx } from "../../../kernel/store/transaction.ts";
import { slackChannel } from "../channel.ts";
import type { SlackPayload } from "./delivery-policy.ts";

export const slackOutbox = new Outbox(slackChannel);

/** The ids of the deliveries that are looked up again later. */
export const deliveryIds = {
  event: (id: number) => `event:${id}`,
  status: (job: string) => `status:${job}`,
  card: (approval: string, channel: string) => `card:${approval}:${channel}`,
};

/** Queues a delivery, unless one with this id was queued before. */
export function enqueue(tx: Tx, id: string, destination: string, payload: SlackPayload): Promise<void> {
  return slackOutbox.enqueue(tx, { id, destination, payload });
}
