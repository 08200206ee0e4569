export interface NoteRow {
  id: string;
  agent: string;
  /** The person for whom it is kept. Null for a room's note. */
  person: string | null;
  /** The room in which it was made, whose retention it follows. */
  room: string;
  /** The room's event from which it dates. A room that hides its past hides its notes with it. */
  event: number;
  text: string;
  provenance: string;
  /** 1 when its person lets the agent use it wherever they ask. */
  shareable: number;
  /** The person who last wrote, edited or confirmed it. Null while it is as an agent wrote it. */
  confirmedBy: string | null;
  createdAt: number;
}

declare module "../../kernel/store/tables.ts" {
  interface Tables {
    notes: NoteRow;
  }
}

export const noteTables = `
  create table notes (
    id text primary key, agent text not null, person text, room text not null, event bigint not null,
    text text not null, provenance text not null, shareable bigint not null, "confirmedBy" text,
    "createdAt" bigint not null
  );
  create index notes_person on notes (person, agent) where person is not null;
  create index notes_room on notes (room, "createdAt");
`;
