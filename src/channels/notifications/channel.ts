import type { Channel, DeliveryPolicy } from "../../kernel/channels/channel.ts";
import { Outbox } from "../../kernel/channels/outbox.ts";
import { DAY, SECOND } from "../../kernel/clock.ts";
import { ServiceBusyError } from "./post.ts";
import type { Kind } from "./results.ts";

/** All that is stored of a notification. Its destination is the subscriber's handle, with the id of any device. */
export interface Notification {
  kind: Kind;
  /** The id of the event or the approval. */
  id: string;
  /** The browser that gets it by Web Push. Without one, it goes to ntfy. */
  device?: string | undefined;
}

const RETRY_WAITS_MS = [5 * SECOND, 30 * SECOND];

/** A push service cannot recognise a repeat, so it is tried again only when it certainly did not take the first. */
const delivery: DeliveryPolicy<Notification> = {
  service: "a push service",
  concurrency: 256,
  claimMs: 30 * SECOND,
  rememberMs: DAY,
  retryAfter: ({ error, attempts }) => (error instanceof ServiceBusyError ? RETRY_WAITS_MS[attempts - 1] : undefined),
};

/** Push only sends, so it has no senders and no rooms. */
export const pushChannel = { name: "push", delivery } satisfies Channel;

export const pushOutbox = new Outbox(pushChannel);
