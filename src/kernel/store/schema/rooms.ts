import type { Generated } from "kysely";
import type { Classification } from "../../config/fields.ts";

export interface RoomRow {
  /** Its id, which never changes. */
  name: string;
  /** What people call it. Null: its name. */
  title: string | null;
  topic: string | null;
  owner: string;
  /** 1 when any person may find and join it. Capabilities call this `open`. */
  joinable: number;
  /** 1 when each new person is added to it. Such a room is also joinable. */
  isDefault: number;
  /** 1 while it is read-only. */
  archived: number;
  /** In a private room: the agent that every message asks. */
  agent: string | null;
  /** 1 when it is between two people, and nobody else can join. */
  direct: number;
  serial: number;
  ceiling: Classification;
  /** 1 when its history is shown to later members by something other than Wardroom. */
  open: number;
  /** 1 when its past can be hidden from later members, so that no job may read back what its agent forgot. */
  hidesPast: number;
  /** How long its messages are kept. Null: for ever. */
  retentionMs: number | null;
  /** 1 when its messages are copied to a file. */
  evidence: number;
  /** The provenance of the room's name, title and topic, as JSON. */
  provenance: string;
  createdAt: number;
}

export interface MemberRow {
  room: string;
  handle: string;
  /**
   * For an agent: it remembers neither this event nor any before it. For a person in a room that hides its past: they
   * joined after it.
   */
  forgot: number;
  /** For a person: the last event that they have seen in the main line. */
  seen: number;
}

/** A member's interest in one thread. */
export interface FollowRow {
  room: string;
  thread: number;
  handle: string;
  /** The last reply that they have seen. */
  seen: number;
  /** 0 once they have stopped following it. */
  following: number;
}

export interface EventRow {
  id: number;
  room: string;
  thread: number | null;
  type: "message" | "notice";
  sender: string;
  text: string;
  job: string | null;
  /** An idempotency key, which is unique for each room and sender. */
  key: string | null;
  provenance: string;
  /** An `EventDetail`. */
  detail: string | null;
  at: number;
  /** Its place among the changes to stored events, if it was changed. */
  revised: number | null;
}

export interface AttachmentRow {
  id: string;
  room: string;
  owner: string;
  job: string | null;
  name: string;
  mediaType: string;
  size: number;
  provenance: string;
  /** Empty in the store, unless the file was stored at format 1. Later files have their bytes in parts. */
  data: Buffer;
  createdAt: number;
}

export interface AttachmentPartRow {
  attachment: string;
  /** The offset of its first byte in the file. */
  start: number;
  data: Buffer;
}

/** A piece of the text that was read from an attachment. */
export interface AttachmentTextRow {
  attachment: string;
  /** Its first character, and the one after its last. */
  start: number;
  stop: number;
  text: string;
}

export interface RoomTables {
  rooms: RoomRow;
  members: MemberRow;
  thread_follows: FollowRow;
  events: Omit<EventRow, "id"> & { id: Generated<number> };
  attachments: AttachmentRow & {
    /** 1 from its upload until a message carries it. */
    unsent: Generated<number>;
    /** A `Reading`, once a job has read the file. */
    reading: Generated<string | null>;
  };
  attachment_parts: AttachmentPartRow;
  attachment_texts: AttachmentTextRow;
  muted_rooms: { handle: string; room: string };
  pinned_messages: { event: number; room: string };
}

export const roomTables = `
  create table rooms (
    name text primary key, owner text not null, agent text, direct bigint not null,
    serial bigint not null, ceiling text not null, "hidesPast" bigint not null default 0,
    open bigint not null, "retentionMs" bigint, evidence bigint not null, provenance text not null,
    "createdAt" bigint not null
  );
  create table members (
    room text not null, handle text not null, forgot bigint not null, seen bigint not null, primary key (room, handle)
  );
  create index members_handle on members (handle, room);
  create table events (
    id SERIAL_KEY, room text not null, thread bigint, type text not null, sender text not null, text text not null,
    job text, key text, provenance text not null, detail text, at bigint not null, revised bigint
  );
  create index events_room on events (room, id);
  create index events_thread on events (thread, id) where thread is not null;
  create index events_revised on events (revised) where revised is not null;
  create unique index events_key on events (key, room, sender) where key is not null;
  create table attachments (
    id text primary key, room text not null, owner text not null, job text, name text not null,
    "mediaType" text not null, size bigint not null, provenance text not null, "createdAt" bigint not null, data BYTES not null
  );
  create index attachments_room on attachments (room, "createdAt");
  create index attachments_job on attachments (job) where job is not null;
`;

export const threadFollows = `
  create table thread_follows (
    handle text not null, thread bigint not null, room text not null, seen bigint not null, following bigint not null,
    primary key (handle, thread)
  );
`;

export const roomSettings = `
  alter table rooms add column title text;
  alter table rooms add column topic text;
  alter table rooms add column joinable bigint not null default 0;
  alter table rooms add column "isDefault" bigint not null default 0;
  alter table rooms add column archived bigint not null default 0;
  create table muted_rooms (handle text not null, room text not null, primary key (handle, room));
  create table pinned_messages (event INTEGER_KEY references events (id) on delete cascade, room text not null);
  create index pinned_messages_room on pinned_messages (room, event);
`;

export const attachmentParts = `
  create table attachment_parts (
    attachment text not null references attachments (id) on delete cascade, start bigint not null, data BYTES not null,
    primary key (attachment, start)
  );
`;

export const unsentAttachments = `
  alter table attachments add column unsent bigint not null default 0;
  create index attachments_unsent on attachments ("createdAt") where unsent = 1;
`;

export const attachmentTexts = `
  alter table attachments add column reading text;
  create table attachment_texts (
    attachment text not null references attachments (id) on delete cascade, start bigint not null,
    stop bigint not null, text text not null, primary key (attachment, start)
  );
`;

/** The search index: each message's distinct words. Secure deletion takes a word out at once, not at a later merge. */
export const eventWords = {
  sqlite: `
    create virtual table event_words using fts5(words, detail = none, columnsize = 0, tokenize = "ascii tokenchars '#'");
    insert into event_words (event_words, rank) values ('secure-delete', 1);
  `,
  postgres: `
    create table event_words (id bigint primary key, words tsvector not null);
    create index event_words_words on event_words using gin (words);
  `,
};

/** Format 1 split words in another way. The server replaces its entries in the background. */
export const staleEventWords =
  "insert into meta (name, value) select 'wordsStale', value from meta where name = 'wordsIndexed'";
