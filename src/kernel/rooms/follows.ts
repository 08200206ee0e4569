import { sql } from "kysely";
import { underRoomLock } from "../store/locks.ts";
import { columns, listIn, query } from "../store/query.ts";
import type { EventRow, FollowRow, RoomRow } from "../store/schema/rooms.ts";
import { defineSweep } from "../store/sweep.ts";
import type { Tx } from "../store/transaction.ts";
import { mentionsIn } from "./mentions.ts";

// A person follows the threads that they start, write in or are mentioned in, and all threads of a private room. Only
// the replies in those count as unread, and each has a read mark of its own.

type Message = Pick<EventRow, "id" | "thread" | "sender" | "text">;
type Reply = { room: string; thread: number; seen: number; drawnIn: string };

/** Those in `drawnIn` follow again even if they had stopped. The thread's starter and a private room's members do not. */
function addingFollowers(who: "all" | "named") {
  return query((db, $: Reply, dialect) => {
    const drawnIn = listIn($.drawnIn, dialect);
    // With one list of names, each is looked up in the index, however many members the room has.
    const named = sql<string>`(select sender from events where id = ${$.thread} union select * from ${drawnIn} as names)`;
    return db
      .insertInto("thread_follows")
      .columns(["room", "handle", "thread", "seen", "following"])
      .expression(
        db
          .selectFrom("members")
          .innerJoin("principals", "principals.handle", "members.handle")
          .select(["members.room", "members.handle", sql<number>`cast(${$.thread} as bigint)`.as("thread")])
          .select([sql<number>`cast(${$.seen} as bigint)`.as("seen"), sql.lit(1).as("following")])
          .where("members.room", "=", $.room)
          .where("principals.kind", "!=", "agent")
          .$if(who === "named", (it) => it.where("members.handle", "in", named)),
      )
      .onConflict((conflict) =>
        conflict
          .columns(["handle", "thread"])
          .doUpdateSet({ following: 1 })
          .where("thread_follows.following", "=", 0)
          .where("thread_follows.handle", "in", drawnIn),
      );
  }).with({ concurrent: underRoomLock });
}
const [addAllMembers, addNamedMembers] = [addingFollowers("all"), addingFollowers("named")];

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

/** Has those whom a new reply concerns follow its thread, from that reply on. */
export function followOnReply(tx: Tx, room: RoomRow, reply: Message): void {
  if (reply.thread) drawIn(tx, room, reply.thread, reply.id, [reply.sender, ...namesIn(reply.text)]);
}

/** An edit draws in only those whom it newly mentions, so a corrected typo undoes nobody's choice to stop following. */
export function followOnEdit(tx: Tx, room: RoomRow, before: Message, text: string): void {
  if (!before.thread) return;
  const earlier = new Set(namesIn(before.text));
  const added = namesIn(text).filter((name) => !earlier.has(name));
  if (added.length > 0) drawIn(tx, room, before.thread, before.id, added);
}

/** A name that ends in a dash can be read in two ways, and either may be a member's. */
function namesIn(text: string): string[] {
  return [...mentionsIn(text, () => true), ...mentionsIn(text, () => false)];
}

function drawIn(tx: Tx, room: RoomRow, thread: number, from: number, names: string[]): void {
  const addFollowers = room.agent || room.direct ? addAllMembers : addNamedMembers;
  tx.send(addFollowers, { room: room.name, thread, seen: from - 1, drawnIn: JSON.stringify(names) });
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
