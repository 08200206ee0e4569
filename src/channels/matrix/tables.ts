import { REMEMBERED_MS } from "./outbound/delivery-policy.ts";

export interface MatrixRoomRow {
  room: string;
  /** Which of our Matrix users posts the server's notices there. Null when none has joined. */
  voice: string | null;
  /** A `RoomState`. */
  state: string;
  /** Increases with each change, so that an outdated snapshot is not stored. */
  version: number;
  /** The homeserver's token for the point up to which the room was checked for lost events. */
  cursor: string | null;
}

export interface MatrixMemberRow {
  room: string;
  mxid: string;
  /** When it joined, by the homeserver's clock. */
  since: number;
}

/** An event that has been handled, or that we sent. */
export interface MatrixEventRow {
  id: string;
  room: string;
  sender: string;
  /** A keyed hash of its content. Null for an event that we sent. */
  hash: string | null;
  /** The id of Wardroom's copy of it. */
  event: number | null;
  job: string | null;
  /** The approval that a reaction to it decides. */
  approval: string | null;
  /** A `MatrixFile`, which is fetched only when an agent is asked about it. */
  file: string | null;
  /** A `WaitingMessage`, for as long as the message waits for a file. */
  parked: string | null;
  at: number;
}

declare module "../../kernel/store/tables.ts" {
  interface Tables {
    matrix_rooms: MatrixRoomRow;
    matrix_members: MatrixMemberRow;
    matrix_events: MatrixEventRow;
  }
}

export const matrixTables = `
  create table matrix_rooms (room text primary key, voice text, state text not null, version bigint not null, cursor text);
  create table matrix_members (room text not null, mxid text not null, since bigint not null, primary key (room, mxid));
  create table matrix_events (
    id text primary key, room text not null, sender text not null, hash text, event bigint, job text, approval text,
    file text, parked text, at bigint not null
  );
  create index matrix_events_parked on matrix_events (room) where parked is not null;
  create table matrix_outbox (
    seq SERIAL_KEY, id text not null unique, room text not null, sender text not null, action text not null,
    event bigint, job text, approval text, pending bigint not null, sent text, at bigint not null
  );
  create index matrix_outbox_pending on matrix_outbox (room, seq) where pending = 1;
`;

/** Format 2 moves Matrix's own outbox into the shared one. Ids and times stay, so that a repeated send shows once. */
const moveOutbox = (jsonOf: (column: string) => string): string => `
  insert into outbox (key, channel, destination, payload, event, pending, "remoteId", at, "keepUntil")
  select 'matrix:' || id, 'matrix', room,
    '{"sender":' || ${jsonOf("sender")} || ',"job":' || ${jsonOf("job")} || ',"approval":' || ${jsonOf("approval")}
      || ',"action":' || action || '}',
    event, pending, sent, at, at + ${REMEMBERED_MS}
  from matrix_outbox order by seq;
  delete from matrix_outbox;
`;

/** The old table stays, empty, because the serving role may not drop it. */
export const sharedOutboxMigration = {
  sqlite: moveOutbox((column) => `json_quote(${column})`),
  postgres: moveOutbox((column) => `coalesce(to_json(${column})::text, 'null')`),
};

/** The `meta` row that holds the id of the last event that was read for forwarding. */
export const FORWARD_CURSOR = "matrix:relayed";
