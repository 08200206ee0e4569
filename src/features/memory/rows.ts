import type { Kysely } from "kysely";
import { z } from "zod";
import { WardroomError } from "../../kernel/errors.ts";
import { untrustedSources } from "../../kernel/gate/provenance.ts";
import { provenanceIn } from "../../kernel/rooms/events.ts";
import { newId } from "../../kernel/store/ids.ts";
import { columns, query } from "../../kernel/store/query.ts";
import { defineRemoval } from "../../kernel/store/removals.ts";
import { repeatRemoval } from "../../kernel/store/restore-steps.ts";
import type { Tables } from "../../kernel/store/tables.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { memoryLimits } from "./limits.ts";
import type { NoteRow } from "./tables.ts";

/** The topic that a new note signals. */
export const NOTES = "notes";

/** Selects the notes that are within their room's retention. */
export function keptNotes(db: Kysely<Tables>, now: number) {
  return db
    .selectFrom("notes")
    .leftJoin("rooms", "rooms.name", "notes.room")
    .selectAll("notes")
    .where((eb) => eb("retentionMs", "is", null).or(eb("retentionMs", "+", eb.ref("notes.createdAt")), ">", now));
}

const countOfPerson = query((db, $: NoteRow) =>
  db
    .selectFrom("notes")
    .select((eb) => eb.fn.countAll<number>().as("count"))
    .where((eb) => eb.and(columns($, "person", "agent"))),
);
const countOfRoom = query((db, $: NoteRow) =>
  db
    .selectFrom("notes")
    .select((eb) => eb.fn.countAll<number>().as("count"))
    .where((eb) => eb.and(columns($, "room", "agent")))
    .where("person", "is", null),
);
const insert = query((db, $: NoteRow) =>
  db.insertInto("notes").values({
    ...columns($, "id", "agent", "person", "room", "event"),
    ...columns($, "text", "provenance", "shareable", "confirmedBy", "createdAt"),
  }),
);
const update = query((db, $: NoteRow) =>
  db
    .updateTable("notes")
    .set(columns($, "text", "provenance", "shareable", "confirmedBy"))
    .where("id", "=", $.id),
);
const unshare = query((db, $: { id: string }) => db.updateTable("notes").set({ shareable: 0 }).where("id", "=", $.id));
const remove = query((db, $: { id: string }) => db.deleteFrom("notes").where("id", "=", $.id));

const noteDeleted = defineRemoval("note", { id: z.string() });
const noteEdited = defineRemoval("noteEdit", { id: z.string() });
const noteUnshared = defineRemoval("noteUnshared", { id: z.string() });

/** Stores a note and returns its id. Throws if its person or its room has as many as it may. */
export async function addNote(tx: Tx, note: Omit<NoteRow, "id" | "createdAt">): Promise<string> {
  const row = { ...note, id: newId("note", tx.now), createdAt: tx.now };
  const { count = 0 } = (await tx.get(note.person === null ? countOfRoom : countOfPerson, row)) ?? {};
  const isUntrusted = untrustedSources(provenanceIn(note)).length > 0;
  if (count >= memoryLimits.notes - (isUntrusted ? memoryLimits.reservedNotes : 0)) {
    const cause = isUntrusted ? "and takes no more from a job that has read untrusted text" : "which is the limit";
    throw new WardroomError(
      "CONFLICT",
      `${note.agent} already keeps ${count} notes here, ${cause}. Forget some first.`,
    );
  }
  await tx.run(insert, row);
  tx.signal(NOTES);
  return row.id;
}

export async function changeNote(tx: Tx, before: NoteRow, after: NoteRow): Promise<void> {
  await tx.run(update, after);
  if (after.text !== before.text) await noteEdited.record(tx, after);
  if (after.shareable < before.shareable) await noteUnshared.record(tx, after);
}

export async function deleteNote(tx: Tx, { id }: { id: string }): Promise<void> {
  if ((await tx.run(remove, { id })) > 0) await noteDeleted.record(tx, { id });
}

export const noteRestoreSteps = [
  repeatRemoval(noteDeleted, deleteNote),
  // The journal holds no content, so a restore can take an edited note's old text away but cannot put the new one in.
  repeatRemoval(noteEdited, deleteNote),
  repeatRemoval(noteUnshared, async (tx, note) => {
    if ((await tx.run(unshare, note)) > 0) await noteUnshared.record(tx, note);
  }),
];
