import { z } from "zod";
import { Classification } from "../config/fields.ts";
import { Timestamp } from "../gate/results.ts";

export const AttachmentInfo = z.object({ id: z.string(), name: z.string(), mediaType: z.string(), size: z.int() });
export type AttachmentInfo = z.infer<typeof AttachmentInfo>;

const startedJobs = z
  .array(z.object({ id: z.string(), agent: z.string() }))
  .describe("The jobs that the message started.");
const suppressed = z
  .array(z.object({ target: z.string(), reason: z.string(), limit: z.string().optional(), job: z.string().optional() }))
  .describe("The mentions that started no job.");
const answered = z.string().optional().describe("The job whose question the message answered.");

export const PostedMessage = z.object({ id: z.int(), jobs: startedJobs, suppressed, answered });
export type PostedMessage = z.infer<typeof PostedMessage>;

export const EventDetail = z.object({
  kind: z
    .enum([
      "reply",
      "partial",
      "progress",
      "question",
      "request",
      "checklist",
      "approval",
      "decision",
      "reminder",
      "expiry",
      "outcome",
      "suppressed",
      "outage",
      "compaction",
      "connection",
      "room",
      "schedule",
    ])
    .optional()
    .describe(
      "What an agent's message or a notice is about. A `partial` is an answer that was cut off or stopped. A `request` is what an agent asked another with `agents_ask`.",
    ),
  attachments: z.array(AttachmentInfo).optional(),
  jobs: startedJobs.optional(),
  suppressed: suppressed.optional(),
  answered,
  steers: z.string().optional().describe("The job that the message steered."),
  delegated: z.literal(true).optional().describe("It passes between two agents, as part of `agents_ask`."),
  trigger: z.string().optional().describe("The trigger that posted it in its sender's name."),
  scheduledBy: z.string().optional().describe("The agent that wrote this follow-up in its sender's name."),
  approval: z.string().optional(),
  card: z.string().optional(),
  edited: Timestamp.optional().describe("When its text was last changed."),
  reactions: z.record(z.string(), z.array(z.string())).optional().describe("Who reacted with each emoji."),
  absent: z.array(z.string()).optional().describe("In a notice: people who were mentioned and are not in the room."),
  pinnedBy: z.string().optional().describe("Who pinned it to its room."),
  withheld: z.literal(true).optional().describe("It is a placeholder, for this reader or for all."),
  deleted: z.literal(true).optional(),
});
export type EventDetail = z.infer<typeof EventDetail>;

export const RoomEvent = z.object({
  id: z.int(),
  room: z.string(),
  type: z.enum(["message", "notice"]),
  sender: z.string(),
  text: z.string(),
  at: Timestamp,
  thread: z.int().optional(),
  job: z.string().optional(),
  ...EventDetail.shape,
});
export type RoomEvent = z.infer<typeof RoomEvent>;

export const ThreadSummary = z.object({ id: z.int(), replies: z.int(), last: z.int().describe("The latest reply.") });
export type ThreadSummary = z.infer<typeof ThreadSummary>;

export const EventPage = z.object({
  events: z.array(RoomEvent),
  more: z.boolean(),
  threads: z.array(ThreadSummary).optional(),
});

export const NamedRoom = z.object({ name: z.string() });

export const RoomRetention = z.object({
  retention: z.string().optional(),
  evidence: z.enum(["keep", "none"]).optional(),
});

const roomHeading = {
  name: z.string(),
  title: z.string().optional().describe("What people call it, if that is not its name."),
  topic: z.string().optional(),
};

export const OpenRoom = z.object({
  ...roomHeading,
  people: z.int().describe("How many people are in it."),
  joined: z.boolean(),
});

export const RoomView = z.object({
  ...roomHeading,
  owner: z.string(),
  open: z.boolean().optional().describe("Any person may find and join it."),
  default: z.boolean().optional().describe("Each new person is added to it."),
  archived: z.boolean().optional(),
  muted: z.boolean().optional().describe("You have muted it."),
  members: z.array(z.string()),
  serial: z.boolean(),
  ceiling: Classification,
  direct: z.boolean().optional(),
  agent: z.string().optional(),
  paused: z.array(z.string()).optional(),
  ...RoomRetention.shape,
});

export const MessageMatch = z.object({
  id: z.int(),
  room: z.string(),
  sender: z.string(),
  at: Timestamp,
  thread: z.int().optional(),
  excerpt: z.string(),
});
export type MessageMatch = z.infer<typeof MessageMatch>;

export const MessageMatches = z.object({
  results: z.array(MessageMatch),
  more: z.boolean(),
  partial: z.boolean().describe("Some messages were not searched."),
});
export type MessageMatches = z.infer<typeof MessageMatches>;

const unseen = {
  seen: z.int().describe("The last event that the person has seen."),
  newest: z.int().describe("The last event that was counted."),
  unread: z.int(),
  mentions: z.int(),
};

export const Unread = z
  .object({
    room: z.string(),
    ...unseen,
    main: z.object(unseen).describe("The main line alone."),
    threads: z.array(z.object({ thread: z.int(), ...unseen })).describe("The followed threads with unseen replies."),
  })
  .describe("`newest` and the counts cover `main` and `threads` together. `seen` is that of `main`.");
export type Unread = z.infer<typeof Unread>;

export const FollowedThreads = z.object({
  threads: z.array(z.object({ root: RoomEvent, latest: RoomEvent, replies: z.int() })),
  more: z.boolean(),
});
export type FollowedThreads = z.infer<typeof FollowedThreads>;
