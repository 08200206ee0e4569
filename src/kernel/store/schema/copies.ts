/** Text that a feature keeps about an agent's work, and that may repeat messages. The text itself is in its parts. */
export interface CopyRow {
  /** A transcript has its job's id. */
  id: string;
  kind: "transcript" | "feedback" | "case";
  agent: string;
  /** Empty if it comes from no room. */
  room: string;
  /** Who asked for the job, gave the feedback or saved the case. */
  person: string;
  at: number;
  expiresAt: number | null;
  /** The messages that it may repeat, as a JSON array in the form of `Provenance.messages`. */
  messages: string;
  /** The lowest and the highest of those ids, or 0 if there are none. */
  first: number;
  last: number;
  /** The feature's own JSON. It holds names and ids, and never content. */
  detail: string;
}

export interface CopyPartRow {
  copy: string;
  n: number;
  sealed: string;
}

export interface CopyTables {
  copies: CopyRow;
  copy_parts: CopyPartRow;
}

export const copyTables = `
  create table copies (
    id text primary key, kind text not null, agent text not null, room text not null, person text not null,
    at bigint not null, "expiresAt" bigint, messages text not null, "first" bigint not null, "last" bigint not null,
    detail text not null
  );
  create index copies_in_room on copies (room, kind);
  create index copies_cases on copies (agent, id) where kind = 'case';
  create index copies_feedback on copies (agent, id) where kind = 'feedback';
  create index copies_of_messages on copies ("last", "first");
  create table copy_parts ("copy" text not null, n bigint not null, sealed text not null, primary key ("copy", n));
`;
