import type { Generated } from "kysely";
import { writeMeta } from "../../kernel/store/meta.ts";
import { type RestoreStep, runStatement } from "../../kernel/store/restore-steps.ts";
import { skipUnforwardedEvents } from "../bridge/event-follower.ts";

/** A `member` is a full member of the workspace, and an `external` user belongs to another organisation. */
export type UserKind = "member" | "guest" | "external" | "bot" | "deactivated";

export interface SlackUserRow {
  id: string;
  kind: UserKind;
  /** A full member's confirmed address, in lower case. */
  email: string | null;
  /** 1 once they have stood for a person, and for as long as they then stay a full member. */
  wasPerson: number;
}

export interface SlackChannelRow {
  id: string;
  /** A `ChannelState`. */
  state: string;
  /** 1 once the withdrawal of the answers that an outsider may not read has been queued. */
  exposed: number;
}

/** Something that Slack told us. It is stored before it is acknowledged, and remembered so that it is handled once. */
export interface SlackEventRow {
  seq: number;
  id: string;
  /** The events of one lane are handled in order. */
  lane: string;
  /** An `Incoming`, until it has been handled. */
  payload: string | null;
  /** For a message: its sender, Wardroom's copy of it, and the `SlackFile`s that no agent has been given yet. */
  sender: string | null;
  event: number | null;
  files: string | null;
  at: number;
}

/** One call to Slack that must not be repeated. The row is stored before the call is made. */
export interface SlackPostRow {
  key: string;
  channel: string;
  kind: "message" | "ephemeral" | "upload" | "file";
  /** The room event that it shows. */
  event: number | null;
  /** 1 while it shows something that an outsider may not read. */
  internal: number;
  /** The message's `ts`, or the file's id. Null until the call is known to have taken effect. */
  remoteId: string | null;
  /** Until this time an attempt may still take effect, so no other is made. */
  claimedUntil: number;
  at: number;
}

/** The approval that a waiting job's cards show. */
export interface SlackCardRow {
  job: string;
  approval: string;
  channel: string;
  /** The direct messages that it was queued for, as a JSON array. */
  sentTo: string;
}

/** A job whose status message is still to be removed. */
export interface SlackStatusRow {
  job: string;
  channel: string;
}

declare module "../../kernel/store/tables.ts" {
  interface Tables {
    slack_users: SlackUserRow;
    slack_channels: SlackChannelRow;
    slack_events: Omit<SlackEventRow, "seq"> & { seq: Generated<number> };
    slack_posts: SlackPostRow;
    slack_cards: SlackCardRow;
    slack_statuses: SlackStatusRow;
  }
}

export const slackTables = `
  create table slack_users (id text primary key, kind text not null, email text, "wasPerson" bigint not null);
  create index slack_users_email on slack_users (email);
  create table slack_channels (id text primary key, state text not null, exposed bigint not null);
  create table slack_events (
    seq SERIAL_KEY, id text not null unique, lane text not null, payload text, sender text, event bigint, files text,
    at bigint not null
  );
  create index slack_events_waiting on slack_events (lane, seq) where payload is not null;
  create table slack_posts (
    key text primary key, channel text not null, kind text not null, event bigint, internal bigint not null,
    "remoteId" text, "claimedUntil" bigint not null, at bigint not null
  );
  create index slack_posts_remote on slack_posts (channel, "remoteId");
  create table slack_cards (job text primary key, approval text not null, channel text not null, "sentTo" text not null);
  create table slack_statuses (job text primary key, channel text not null);
`;

/** The `meta` row that holds the id of the last event that was read for forwarding. */
export const FORWARD_CURSOR = "slack:forwarded";
/** The `meta` row that holds the time up to which every Slack message has been taken in. */
export const CAUGHT_UP_TO = "slack:caughtUpTo";
/** The `meta` row that holds the id of the workspace whose members are in `slack_users`. */
export const LISTED_WORKSPACE = "slack:workspace";

export const slackRestoreSteps: RestoreStep[] = [
  runStatement((db) => db.updateTable("slack_events").set({ payload: null }).where("payload", "is not", null)),
  // What Slack got after the backup may have been answered already, so it is history.
  { run: (tx) => writeMeta(tx, CAUGHT_UP_TO, String(tx.now)) },
  // Someone may have become a guest, or changed their address, since the backup.
  runStatement((db) => db.updateTable("slack_users").set({ kind: "external", email: null })),
  { run: (tx) => writeMeta(tx, LISTED_WORKSPACE, "") },
  skipUnforwardedEvents(FORWARD_CURSOR),
];
