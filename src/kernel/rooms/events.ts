import { z } from "zod";
import { isoTime } from "../clock.ts";
import { type Audience, mayRead } from "../gate/audience.ts";
import { comesFromAny, NO_PROVENANCE, type Provenance } from "../gate/provenance.ts";
import { underRoomLock } from "../store/locks.ts";
import { readMeta, writeMeta } from "../store/meta.ts";
import { columns, query } from "../store/query.ts";
import { messageDeleted } from "../store/removals.ts";
import type { EventRow } from "../store/schema/rooms.ts";
import { defineFollowedSequence } from "../store/sequences.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import { deleteCopies, dropDerivedText } from "./copies.ts";
import type { EventDetail, RoomEvent } from "./results.ts";
import { reindex } from "./search/postings.ts";

export const SERVER = "wardroom";

/** The whole detail of a deleted message. */
export const DELETED: EventDetail = { deleted: true };

/** An event's id, as a number or as the digits of a `Last-Event-ID` header. */
export const EventId = z.union([
  z.int().nonnegative(),
  z
    .string()
    .regex(/^\d{1,15}$/, "must be an event id")
    .transform(Number),
]);

interface NewEvent {
  room: string;
  thread?: number | null | undefined;
  sender: string;
  text: string;
  job?: string | undefined;
  key?: string | undefined;
  provenance: Provenance;
  detail?: EventDetail;
}

/** An id is drawn under its room's lock, so within a room ids rise in the order in which events become visible. */
export const eventIds = defineFollowedSequence("events", "id");

const insert = query((db, $: Omit<EventRow, "revised">) =>
  db
    .insertInto("events")
    .values(columns($, "id", "room", "thread", "type", "sender", "text", "job", "key", "provenance", "detail", "at")),
).with({
  concurrent: underRoomLock,
  mergeBy: ({ id }) => id,
  updateCache(cache, event) {
    const row = { ...event, revised: null };
    cache.set(byId, event, [row]);
    if (event.key !== null) cache.set(byKey, { ...event, key: event.key }, [row]);
  },
});
const rewrite = query((db, $: Pick<EventRow, "id" | "text" | "detail" | "provenance" | "revised">) =>
  db
    .updateTable("events")
    .set(columns($, "text", "detail", "provenance", "revised"))
    .where("id", "=", $.id),
);
const deleteAttachment = query((db, $: { id: string }) => db.deleteFrom("attachments").where("id", "=", $.id));
export const unpin = query((db, $: { id: number }) => db.deleteFrom("pinned_messages").where("event", "=", $.id));
const byId = query((db, $: { id: number }) => db.selectFrom("events").selectAll().where("id", "=", $.id)).with({
  cached: true,
});
const byKey = query((db, $: { room: string; sender: string; key: string }) =>
  db
    .selectFrom("events")
    .selectAll()
    .where("room", "=", $.room)
    .where("sender", "=", $.sender)
    .where("key", "=", $.key),
).with({ cached: true });

/**
 * Returns the id up to which the events of all rooms are complete, or 0 if there are none. In a commit that locks
 * everything, that is the newest event. A reader that follows more than one room must not pass it.
 */
export async function settledEventId(reader: Reader): Promise<number> {
  return (await eventIds.settled(reader)).id;
}

export function eventById(reader: Reader, id: number): Promise<EventRow | undefined> {
  return reader.get(byId, { id });
}

export function eventByKey(reader: Reader, room: string, sender: string, key: string): Promise<EventRow | undefined> {
  return reader.get(byKey, { room, sender, key });
}

/** Stores an event and returns its id. */
export async function appendEvent(tx: Tx, type: EventRow["type"], event: NewEvent): Promise<number> {
  const { room, sender, text, thread = null, job = null, key = null } = event;
  const detail = JSON.stringify(event.detail ?? {});
  const provenance = JSON.stringify(event.provenance);
  const id = await eventIds.next(tx);
  const row = {
    id,
    room,
    type,
    sender,
    text,
    thread,
    job,
    key,
    provenance,
    detail: detail === "{}" ? null : detail,
    at: tx.now,
  };
  tx.send(insert, row);
  tx.signal("events");
  return id;
}

/** Posts a notice from the server. A notice with a `key` is posted only once. */
export async function postNotice(
  tx: Tx,
  notice: Omit<NewEvent, "sender" | "provenance"> & { provenance?: Provenance },
): Promise<number> {
  const earlier = notice.key && (await eventByKey(tx, notice.room, SERVER, notice.key));
  return earlier ? earlier.id : appendEvent(tx, "notice", { provenance: NO_PROVENANCE, ...notice, sender: SERVER });
}

export function detailIn(row: EventRow): EventDetail {
  return row.detail ? JSON.parse(row.detail) : {};
}

export function provenanceIn(row: { provenance: string }): Provenance {
  return JSON.parse(row.provenance);
}

export function showEvent(row: EventRow): RoomEvent {
  const { id, room, type, sender, text, thread, job } = row;
  return {
    id,
    room,
    type,
    sender,
    text,
    at: isoTime(row.at),
    ...(thread && { thread }),
    ...(job && { job }),
    ...detailIn(row),
  };
}

/**
 * Returns the event, or a placeholder if the audience may not read it or if it draws on one of the sources in
 * `without`.
 */
export function eventForAudience(row: EventRow, audience: Audience, without: string[] = []): EventRow {
  const provenance = provenanceIn(row);
  if (row.text === "" && detailIn(row).deleted) return { ...row, provenance: JSON.stringify(NO_PROVENANCE) };
  if (mayRead(audience, provenance) && !comesFromAny(provenance, without)) return row;
  const detail = JSON.stringify({ kind: detailIn(row).kind, withheld: true });
  return { ...row, text: "[Withheld from this reader.]", detail, provenance: JSON.stringify(NO_PROVENANCE) };
}

/** Changes a stored event, and updates the search index and live subscribers. It gets the provenance of `row`. */
export async function reviseEvent(tx: Tx, row: EventRow, text: string, detail: EventDetail): Promise<void> {
  await tx.run(rewrite, { ...row, text, detail: JSON.stringify(detail), revised: await nextRevision(tx) });
  if (row.type === "notice") return;
  await reindex(tx, row, { ...row, text, detail: JSON.stringify(detail) });
  if (text === row.text) return;
  await dropDerivedText(tx, row.room, [row.id]);
  // A job's transcript holds what the job posted, as well as what it read.
  if (row.job) await deleteCopies(tx, [row.job]);
}

/** Returns the key of the notice which says that this attachment cannot be read. */
export function unreadableFileKey(attachment: string): string {
  return `unreadable:${attachment}`;
}

/** Deletes a message's text and files. Its place in the room and its key remain. */
export async function eraseEvent(tx: Tx, row: EventRow): Promise<void> {
  const { kind, attachments = [] } = detailIn(row);
  // One agent's request to another passes on the files of other messages, which keep them.
  for (const { id } of kind === "request" ? [] : attachments) {
    await tx.run(deleteAttachment, { id });
    const notice = await eventByKey(tx, row.room, SERVER, unreadableFileKey(id));
    if (notice) await reviseEvent(tx, notice, "A file could not be read. It has since been deleted.", detailIn(notice));
  }
  await tx.run(unpin, row);
  await reviseEvent(tx, row, "", DELETED);
  await messageDeleted.record(tx, row);
}

const REVISION_COUNTER = "eventRevision";

/** Returns a counter that rises with each change to a stored event, so that every server can follow the changes. */
export async function latestRevision(reader: Reader): Promise<number> {
  return Number((await readMeta(reader, REVISION_COUNTER)) ?? 0);
}

async function nextRevision(tx: Tx): Promise<number> {
  const revision = (await latestRevision(tx)) + 1;
  await writeMeta(tx, REVISION_COUNTER, String(revision));
  tx.signal("revisions");
  return revision;
}
