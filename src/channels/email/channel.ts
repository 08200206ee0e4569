import type { Channel, DeliveryPolicy } from "../../kernel/channels/channel.ts";
import { Outbox } from "../../kernel/channels/outbox.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../kernel/clock.ts";
import type { Notification } from "../notifications/channel.ts";
import { emailLimits } from "./limits.ts";
import { NotSentYet } from "./smtp.ts";

/** All that is stored of a mail. Its destination is a person's handle, and its address and links are found at sending. */
export type Mail = { kind: "invitation" } | { kind: "sign-in" } | Notification;

/** SMTP cannot recognise a repeat, so a mail is sent again only when the server certainly did not take it. */
const delivery: DeliveryPolicy<Mail> = {
  service: "the mail server",
  concurrency: 4,
  claimMs: 5 * MINUTE,
  rememberMs: 7 * DAY,
  retryAfter: ({ error, ageMs }) =>
    error instanceof NotSentYet && ageMs < emailLimits.retryHours * HOUR
      ? Math.min(Math.max(ageMs / 4, SECOND), 5 * MINUTE)
      : undefined,
};

/** Email only sends, so it has no senders and no rooms. */
export const emailChannel = { name: "email", delivery } satisfies Channel;

export const emailOutbox = new Outbox(emailChannel);
