import { type Kysely, sql } from "kysely";
import { z } from "zod";
import { WardroomError } from "../errors.ts";
import type { Keys } from "../identity/keys.ts";
import { seal, unsealWithAny } from "../identity/vault.ts";
import { underRoomLock } from "../store/locks.ts";
import { columns, listIn, query } from "../store/query.ts";
import { defineRemoval } from "../store/removals.ts";
import type { CopyPartRow, CopyRow } from "../store/schema/copies.ts";
import type { Tables } from "../store/tables.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import { dropSummaries } from "./summaries.ts";

// Transcripts, feedback and test cases can repeat what was said in a room. They are stored here, encrypted, so that
// the commit which takes a message back also deletes every copy of it.

export const copyRemoved = defineRemoval("copy", { id: z.string() });

type Sources = Pick<CopyRow, "messages" | "first" | "last">;
type Member = Pick<CopyRow, "room" | "agent">;

const byId = query((db, $: { id: string }) => db.selectFrom("copies").selectAll().where("id", "=", $.id));
const partsOf = query((db, $: { copy: string }) =>
  db.selectFrom("copy_parts").selectAll().where("copy", "=", $.copy).orderBy("n"),
);
const insert = query((db, $: CopyRow) =>
  db
    .insertInto("copies")
    .values(
      columns($, "id", "kind", "agent", "room", "person", "at", "expiresAt", "messages", "first", "last", "detail"),
    ),
);
/** It stores nothing for a copy that has been deleted. */
const insertPart = query((db, $: CopyPartRow) =>
  db
    .insertInto("copy_parts")
    .columns(["copy", "n", "sealed"])
    .expression((eb) =>
      eb
        .selectFrom("copies")
        .select(["id", sql`cast(${$.n} as bigint)`.as("n"), sql`cast(${$.sealed} as text)`.as("sealed")])
        .where("id", "=", $.copy),
    )
    .onConflict((conflict) => conflict.doNothing()),
).with({ concurrent: true });
const updateSources = query((db, $: Sources & { id: string }) =>
  db
    .updateTable("copies")
    .set(columns($, "messages", "first", "last"))
    .where("id", "=", $.id),
).with({ concurrent: true });
const updateDetail = query((db, $: Pick<CopyRow, "id" | "detail">) =>
  db.updateTable("copies").set(columns($, "detail")).where("id", "=", $.id),
);
const around = query((db, $: { from: number; to: number }) =>
  db.selectFrom("copies").select(["id", "messages"]).where("last", ">=", $.from).where("first", "<=", $.to),
);
const lasting = query((db, $: { agent: string }) =>
  db.selectFrom("copies").select("id").where("agent", "=", $.agent).where("expiresAt", "is", null),
);
const remove = query((db, $: { ids: string }, dialect) =>
  db.deleteFrom("copies").where("id", "in", listIn($.ids, dialect)),
);
const removeParts = query((db, $: { ids: string }, dialect) =>
  db.deleteFrom("copy_parts").where("copy", "in", listIn($.ids, dialect)),
);
/** An agent that is no member was asked by one, so its transcripts hold the same conversation. */
function forgotten(db: Kysely<Tables>, $: Member) {
  const members = db.selectFrom("members").select("handle").where("members.room", "=", $.room);
  return db
    .selectFrom("copies")
    .select("id")
    .where("room", "=", $.room)
    .where("kind", "=", "transcript")
    .where((eb) => eb("agent", "=", $.agent).or("agent", "not in", members));
}
const removeTranscriptParts = query((db, $: Member) =>
  db.deleteFrom("copy_parts").where("copy", "in", forgotten(db, $)),
).with({ concurrent: underRoomLock });
const removeTranscripts = query((db, $: Member) => db.deleteFrom("copies").where("id", "in", forgotten(db, $))).with({
  concurrent: underRoomLock,
});

/** Returns the columns that say which messages a copy may repeat. */
export function sourcesOf(messages: number[] = []): Sources {
  // A summary is listed as the negative of its first message's id.
  const ids = messages.map(Math.abs).sort((a, b) => a - b);
  return { messages: JSON.stringify(messages), first: ids[0] ?? 0, last: ids.at(-1) ?? 0 };
}

export async function findCopy(reader: Reader, kind: CopyRow["kind"], id: string): Promise<CopyRow | undefined> {
  const copy = await reader.get(byId, { id });
  return copy?.kind === kind ? copy : undefined;
}

/** Stores a copy that has one part, in place of any with the same id. */
export async function replaceCopy(tx: Tx, keys: Keys, copy: CopyRow, content: unknown): Promise<void> {
  await deleteCopies(tx, [copy.id]);
  await tx.run(insert, copy);
  addPart(tx, keys, copy.id, 0, content);
}

/** The caller must hold the lock of the copy's room. */
export function addPart(tx: Tx, keys: Keys, copy: string, n: number, content: unknown): void {
  tx.send(insertPart, { copy, n, sealed: seal(keys.current.vault, ["copy", copy, n], content) });
}

/** The caller must hold the lock of the copy's room. */
export function setSources(tx: Tx, id: string, messages: number[] | undefined): void {
  tx.send(updateSources, { id, ...sourcesOf(messages) });
}

export async function setDetail(tx: Tx, id: string, detail: object): Promise<void> {
  await tx.run(updateDetail, { id, detail: JSON.stringify(detail) });
}

/** Returns a copy's parts, decrypted and in order. */
export async function openParts<Content>(
  reader: Reader,
  keys: Keys,
  copy: string,
): Promise<{ n: number; content: Content }[]> {
  const parts = [];
  for (const { n, sealed } of await reader.all(partsOf, { copy })) {
    const open = (): Content | undefined => unsealWithAny(keys.all, ["copy", copy, n], sealed);
    // Another server may have sealed it with a key that this one has not heard of yet.
    const content = open() ?? (await keys.refresh().then(open));
    if (!content) throw new WardroomError("INTERNAL", `The stored text of ${copy} was changed, and cannot be read.`);
    parts.push({ n, content });
  }
  return parts;
}

export async function deleteCopies(tx: Tx, list: string[]): Promise<void> {
  if (list.length === 0) return;
  const ids = JSON.stringify(list);
  await Promise.all([tx.run(removeParts, { ids }), tx.run(remove, { ids })]);
}

/** Deletes the copies that would otherwise outlast a deleted agent for ever. Its transcripts expire by themselves. */
export async function deleteLastingCopies(tx: Tx, agent: string): Promise<void> {
  const ids = (await tx.all(lasting, { agent })).map(({ id }) => id);
  await deleteCopies(tx, ids);
}

/** Deletes a copy at someone's request, so that a restore does not bring it back. */
export async function withdrawCopy(tx: Tx, { id }: { id: string }): Promise<void> {
  await deleteCopies(tx, [id]);
  await copyRemoved.record(tx, { id });
}

/** Deletes the summaries and copies that were made from these messages. Returns the ids, with the summaries' marks. */
export async function dropDerivedText(tx: Tx, room: string, ids: number[]): Promise<Set<number>> {
  const stale = new Set([...ids, ...(await dropSummaries(tx, room, ids))]);
  const near = await tx.all(around, { from: Math.min(...ids), to: Math.max(...ids) });
  const repeating = near.filter(({ messages }) => JSON.parse(messages).some((id: number) => stale.has(id)));
  await deleteCopies(
    tx,
    repeating.map(({ id }) => id),
  );
  return stale;
}

/** The caller must hold the room's lock. The deletion comes last in the commit, where it keeps no other writes apart. */
export function forgetTranscripts(tx: Tx, room: string, agent: string): void {
  tx.defer(deleteTranscripts, { room, agent });
}

async function deleteTranscripts(tx: Tx, members: Member[]): Promise<void> {
  for (const member of members) {
    tx.send(removeTranscriptParts, member);
    tx.send(removeTranscripts, member);
  }
}
