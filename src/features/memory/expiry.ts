import type { Core } from "../../kernel/gate/core.ts";
import { query } from "../../kernel/store/query.ts";

const BATCH = 500;

/** Only someone whom an admin disabled has left. A suspension or a restore holds a person for a while, and keeps their notes. */
const ofRemovedPeople = query((db) =>
  db
    .selectFrom("notes")
    .select("id")
    .where("person", "in", db.selectFrom("principals").select("handle").where("disabled", "=", 1))
    .limit(BATCH),
);
const oldestByRoom = query((db) =>
  db
    .selectFrom("rooms")
    .select(["name", "retentionMs"])
    .select((eb) =>
      eb
        .selectFrom("notes")
        .select("notes.createdAt")
        .whereRef("notes.room", "=", "rooms.name")
        .orderBy("notes.createdAt")
        .limit(1)
        .as("oldest"),
    )
    .where("retentionMs", "is not", null),
);
const deleteExpired = query((db, $: { room: string; now: number }) =>
  db.deleteFrom("notes").where(
    "id",
    "in",
    db
      .selectFrom("notes")
      .innerJoin("rooms", "rooms.name", "notes.room")
      .select("notes.id")
      .where("notes.room", "=", $.room)
      .where((eb) => eb(eb("retentionMs", "+", eb.ref("notes.createdAt")), "<=", $.now))
      .limit(BATCH),
  ),
);
const deleteOne = query((db, $: { id: string }) => db.deleteFrom("notes").where("id", "=", $.id));

/** Deletes a batch of the notes that are past their room's retention, or whose person was removed. Returns when more are due. */
export async function expireNotes({ store, clock }: Core): Promise<number> {
  const [orphans, rooms] = await Promise.all([store.all(ofRemovedPeople, {}), store.all(oldestByRoom, {})]);
  let next = Number.POSITIVE_INFINITY;
  if (orphans.length > 0) {
    await store.write(async (tx) => {
      for (const note of orphans) tx.send(deleteOne, note);
    });
    next = clock.now();
  }
  for (const { name, retentionMs, oldest } of rooms) {
    if (retentionMs === null || oldest === null) continue;
    const due = oldest + retentionMs;
    if (due <= clock.now()) await store.write((tx) => tx.run(deleteExpired, { room: name, now: tx.now }));
    next = Math.min(next, due);
  }
  return next;
}
