import { randomUUID } from "node:crypto";
import { z } from "zod";
import { storable } from "../../../kernel/store/text.ts";

const Id = z.string().regex(/^[A-Z\d]{2,32}$/);
/** A message's id in its conversation, which is also its time in seconds. */
const Ts = z.string().regex(/^\d{1,12}\.\d{1,12}$/);
const Text = z.string().transform(storable);

const SlackFile = z.object({ id: Id, name: Text.nullish() });
export type SlackFile = z.infer<typeof SlackFile>;

const Message = z.object({
  ts: Ts,
  thread_ts: Ts.optional(),
  subtype: z.string().optional(),
  user: Id.optional(),
  bot_id: Id.nullish().transform((id) => id ?? undefined),
  text: Text.default(""),
  edited: z.object({}).optional(),
  files: z.array(SlackFile).optional(),
  attachments: z
    .array(z.object({ text: Text.nullish(), fallback: Text.nullish(), is_share: z.boolean().optional() }))
    .optional(),
});
export type Message = z.infer<typeof Message>;

const User = z.object({
  id: Id,
  team_id: z.string().optional(),
  enterprise_user: z.object({ enterprise_id: z.string().optional() }).optional(),
  deleted: z.boolean().optional(),
  is_bot: z.boolean().optional(),
  is_stranger: z.boolean().optional(),
  is_restricted: z.boolean().optional(),
  is_ultra_restricted: z.boolean().optional(),
  is_email_confirmed: z.boolean().optional(),
  profile: z.object({ email: z.string().nullish() }).optional(),
});
export type User = z.infer<typeof User>;

/** The subtypes of what someone wrote. The others report joins, renames and the like. */
const WRITTEN = [undefined, "file_share", "thread_broadcast", "me_message", "bot_message"];

export const Action = z.enum(["approve", "approve_for_job", "deny", "stop", "retry", "receipt"]);
export type Action = z.infer<typeof Action>;

const Click = z.object({
  user: z.object({ id: Id }),
  channel: z.object({ id: Id }),
  message: z.object({ thread_ts: Ts.optional() }).optional(),
  actions: z.tuple([z.object({ action_id: Action, value: Text, action_ts: Ts.optional() })]),
});

/** The events after which a channel is read again, because they can change who reads it or what it is called. */
export const CHANNEL_EVENTS = [
  ...["member_joined_channel", "member_left_channel", "channel_shared", "channel_unshared"],
  ...["channel_left", "channel_rename", "channel_deleted", "group_left", "group_rename", "group_deleted"],
];
export const USER_EVENTS = ["team_join", "user_change"];

/** A channel or a user, which some events give whole and others by id. */
const Reference = z.union([Id, z.object({ id: Id }).transform(({ id }) => id)]);

export type IncomingClick = {
  kind: "click";
  channel: string;
  user: string;
  action: Action;
  value: string;
  thread?: string | undefined;
};

/** All that Wardroom acts on. `id` is the same each time that Slack sends it. */
export type Incoming = { id: string } & (
  | { kind: "message"; channel: string; message: Message }
  | { kind: "edit"; channel: string; message: Message }
  | { kind: "deletion"; channel: string; ts: string }
  | { kind: "channel"; channel: string }
  | { kind: "user"; user: string; profile: User | undefined }
  | IncomingClick
);

export function messageId(channel: string, ts: string): string {
  return `${channel}:${ts}`;
}

/** Parses a message of an event or of a conversation's history. A mention comes as two events, which get the same id. */
export function parseMessage(channel: string, raw: unknown): Incoming | undefined {
  const message = Message.safeParse(raw).data;
  if (!message || !WRITTEN.includes(message.subtype) || !(message.user ?? message.bot_id)) return undefined;
  return { id: messageId(channel, message.ts), kind: "message", channel, message };
}

/** Parses the body of a request or a Socket Mode envelope. Returns nothing for what Wardroom does not act on. */
export function parseIncoming(body: unknown): Incoming | undefined {
  const { type, event, event_id } = Object(body);
  if (type === "block_actions") return parseClick(body);
  if (type !== "event_callback") return undefined;
  const id = `event:${typeof event_id === "string" ? storable(event_id) : randomUUID()}`;
  const { type: eventType, subtype, ...fields } = Object(event);
  if (USER_EVENTS.includes(eventType)) {
    const user = Reference.safeParse(fields.user).data;
    return user ? { id, kind: "user", user, profile: parseUser(fields.user) } : undefined;
  }
  const channel = Reference.safeParse(fields.channel).data;
  if (!channel) return undefined;
  if (CHANNEL_EVENTS.includes(eventType)) return { id, kind: "channel", channel };
  if (eventType !== "message" && eventType !== "app_mention") return undefined;
  if (subtype === "message_deleted") {
    const ts = Ts.safeParse(fields.deleted_ts).data;
    return ts ? { id, kind: "deletion", channel, ts } : undefined;
  }
  if (subtype !== "message_changed") return parseMessage(channel, event);
  const message = Message.safeParse(fields.message).data;
  // A deleted message that has replies stays as a tombstone.
  if (message?.subtype === "tombstone") return { id, kind: "deletion", channel, ts: message.ts };
  return message && { id, kind: "edit", channel, message };
}

function parseClick(body: unknown): Incoming | undefined {
  const click = Click.safeParse(body).data;
  if (!click) return undefined;
  const [{ action_id: action, value, action_ts = randomUUID() }] = click.actions;
  const [user, channel, thread] = [click.user.id, click.channel.id, click.message?.thread_ts];
  return { id: `click:${user}:${action_ts}`, kind: "click", channel, user, action, value, thread };
}

export function parseUser(raw: unknown): User | undefined {
  return User.safeParse(raw).data;
}
