import type { Delivery, DeliveryPolicy } from "../../../kernel/channels/channel.ts";
import { DAY, HOUR, MINUTE } from "../../../kernel/clock.ts";
import { isAbsence } from "../api/errors.ts";
import { slackLimits } from "../limits.ts";

/**
 * What people and agents said is read from the room's events when it is sent, so the outbox holds no copy. A delivery's
 * destination is a conversation, except for an `aside`, which goes to a user.
 */
export type SlackPayload =
  /** `cause` is the message that a refusal refuses. */
  | { kind: "event"; cause?: number | undefined }
  | { kind: "text"; text: string; thread?: string | undefined }
  | { kind: "ephemeral"; text: string; thread?: string | undefined; user: string }
  | { kind: "aside"; text: string }
  | { kind: "status" | "removeStatus" | "approvalNotice"; job: string }
  | { kind: "findApprovers" | "settledCard"; approval: string }
  | { kind: "card"; approval: string; user: string }
  | { kind: "withdraw" };

export type SlackDelivery = Delivery<SlackPayload>;

/** How long the ids of deliveries and events are remembered. It must be longer than `slackLimits.historyDays`. */
export const REMEMBERED_MS = 30 * DAY;

/** A delivery can be many posts, so each post is claimed by itself, in posts.ts. Any server may then repeat a send. */
export const slackDeliveryPolicy: DeliveryPolicy<SlackPayload> = {
  service: "Slack",
  concurrency: 16,
  rememberMs: REMEMBERED_MS,
  retryAfter({ delivery, error, ageMs, failingMs }) {
    if (isAbsence(error)) {
      const isWorthKeeping = ["event", "removeStatus", "withdraw"].includes(delivery.payload.kind);
      return isWorthKeeping && ageMs < slackLimits.absenceHours * HOUR ? MINUTE : undefined;
    }
    // After a fault of our own, this very delivery may be the cause. It must not hold up its channel for ever.
    if (error.code === "INTERNAL") return failingMs > slackLimits.failingMinutes * MINUTE ? undefined : 0;
    return error.code === "UNAVAILABLE" || error.code === "RATE_LIMITED" ? 0 : undefined;
  },
};
