import { sql } from "kysely";
import { underRoomLock } from "../store/locks.ts";
import { columns, listIn, query } from "../store/query.ts";
import type { EventRow, FollowRow, RoomRow } from "../store/schema/rooms.ts";
import { defineSweep } from "../store/sweep.ts";
import type { Tx } from "../store/transaction.ts";
import { mentionsIn } from "./mentions.ts";

// A person follows the threads that they start, write in or are mentioned in, and all threads of a private room. Only
// the replies in those count as unread, and each has a read mark of its own.

type Reply = { room: string; thread: number; seen: number; drawnIn: string; isPrivate: number };

/** Those in `drawnIn` follow again even if they had stopped. The thread's starter and a private room's members do not. */
const addFollowers = query((db, $: Reply, dialect) =>
  db
    .insertInto("thread_follows")
    .columns(["room", "thread", "handle", "seen", "following"])
    .expression(
      db
        .selectFrom("members")
        .innerJoin("events as root", "root.room", "members.room")
        .innerJoin("principals", "principals.handle", "members.handle")
        .select(["members.room", "root.id", "members.handle"])
        .select([sql<number>`cast(${$.seen} as bigint)`.as("seen"), sql.lit(1).as("following")])
        .where("members.room", "=", $.room)
        .where("principals.kind", "!=", "agent")
        .where("root.id", "=", $.thread)
        .where((eb) =>
          eb.or([
            eb("members.handle", "in", listIn($.drawnIn, dialect)),
            eb("members.handle", "=", eb.ref("root.sender")),
            eb(sql<number>`cast(${$.isPrivate} as bigint)`, "=", 1),
          ]),
        ),
    )
    .onConflict((conflict) =>
      conflict
        .columns(["handle", "thread"])
        .doUpdateSet({ following: 1 })
        .where("thread_follows.following", "=", 0)
        .where("thread_follows.handle", "in", listIn($.drawnIn, dialect)),
    ),
).with({ concurrent: underRoomLock });

const setFollow = query((db, $: FollowRow) =>
  db
    .insertInto("thread_follows")
    .values(columns($, "room", "thread", "handle", "seen", "following"))
    .onConflict((conflict) =>
      conflict
        .columns(["handle", "thread"])
        .doUpdateSet(columns($, "seen", "following"))
        .where("thread_follows.following", "!=", $.following),
    ),
);
const deleteFollows = query((db, $: { room: string; handle: string }) =>
  db.deleteFrom("thread_follows").where("handle", "=", $.handle).where("room", "=", $.room),
);

/** Has those whom a new or edited reply concerns follow its thread, from that reply on. */
export function followOnReply(tx: Tx, room: RoomRow, reply: Pick<EventRow, "id" | "thread" | "sender" | "text">): void {
  const { id, thread, sender, text } = reply;
  if (!thread) return;
  // A name that ends in a dash can be read in two ways, and either may be a member's.
  const mentioned = [...mentionsIn(text, () => true), ...mentionsIn(text, () => false)];
  const drawnIn = JSON.stringify([sender, ...mentioned]);
  const isPrivate = Number(Boolean(room.agent || room.direct));
  tx.send(addFollowers, { room: room.name, thread, seen: id - 1, drawnIn, isPrivate });
}

/** Starts or stops following. Asking for what is already so changes nothing, not even the read mark. */
export async function storeFollow(tx: Tx, follow: FollowRow): Promise<void> {
  await tx.run(setFollow, follow);
}

export async function dropFollows(tx: Tx, room: string, handle: string): Promise<void> {
  await tx.run(deleteFollows, { room, handle });
}

/** Deletes the rows of the threads of which retention has left no message. */
export const sweepFollows = defineSweep({ table: "thread_follows", key: "handle" }, (eb) => {
  const isLeft = (column: "events.id" | "events.thread") =>
    eb.exists(eb.selectFrom("events").select("events.id").whereRef(column, "=", "thread_follows.thread"));
  return eb.not(eb.or([isLeft("events.id"), isLeft("events.thread")]));
});
