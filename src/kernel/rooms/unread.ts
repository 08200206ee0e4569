import type { ExpressionBuilder, Kysely } from "kysely";
import { z } from "zod";
import { WardroomError } from "../errors.ts";
import { type Audience, mayRead } from "../gate/audience.ts";
import type { Caller } from "../gate/caller.ts";
import { defineCapability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import { Empty } from "../gate/results.ts";
import { underRoomLock } from "../store/locks.ts";
import { query } from "../store/query.ts";
import type { Tables } from "../store/tables.ts";
import type { Reader } from "../store/transaction.ts";
import { audienceOf } from "./audience.ts";
import { DELETED, EventId, provenanceIn } from "./events.ts";
import { roomLimits } from "./limits.ts";
import { isMentioned } from "./mentions.ts";
import { Unread } from "./results.ts";
import { RoomName, requireRoom, roomFootprint, roomsOf } from "./rooms.ts";

// A room's main line has one read mark for each member, and each thread that they follow has another.

const roomMarks = query((db, $: { handle: string }) =>
  db
    .selectFrom("members")
    .select(["members.room", "seen"])
    .select((eb) => {
      const events = eb.selectFrom("events").select("id").whereRef("events.room", "=", "members.room");
      const latest = events.whereRef("id", ">", "seen").where("thread", "is", null).orderBy("id", "desc").limit(1);
      return [latest.as("newest"), latest.offset(roomLimits.unreadEvents).as("floor")];
    })
    .where("handle", "=", $.handle),
);

const isNewsTo = (eb: ExpressionBuilder<Tables, "events">, handle: string) =>
  eb.and([
    eb("events.type", "=", "message"),
    eb("events.sender", "!=", handle),
    // A message without text is either deleted or holds only files.
    eb.or([eb("events.text", "!=", ""), eb("events.detail", "!=", JSON.stringify(DELETED))]),
  ]);

/** The followed threads that hold an unseen reply. */
const threadMarks = query((db, $: { handle: string }) =>
  db
    .selectFrom(
      db
        .selectFrom("thread_follows as follow")
        .select(["follow.room", "follow.thread", "follow.seen"])
        .select((eb) =>
          eb
            .selectFrom("events")
            .select("events.id")
            .whereRef("events.thread", "=", "follow.thread")
            .whereRef("events.id", ">", "follow.seen")
            .where((it) => isNewsTo(it, $.handle))
            .orderBy("events.id", "desc")
            .limit(1)
            .as("newest"),
        )
        .where("follow.handle", "=", $.handle)
        .where("follow.following", "=", 1)
        .as("threads"),
    )
    .selectAll()
    .where("newest", "is not", null)
    .orderBy("newest", "desc")
    .limit(roomLimits.unreadThreads),
);

type Span = { room: string; thread: number; handle: string; after: number; upTo: number; mention: string };

function countingQueries(scope: "main" | "thread") {
  const unseen = (db: Kysely<Tables>, $: Span) =>
    db
      .selectFrom("events")
      .$if(scope === "main", (it) => it.where("room", "=", $.room).where("thread", "is", null))
      .$if(scope === "thread", (it) => it.where("thread", "=", $.thread))
      .where("id", ">", $.after)
      .where("id", "<=", $.upTo)
      .where((eb) => isNewsTo(eb, $.handle));
  return {
    count: query((db, $: Span) => unseen(db, $).select((eb) => eb.fn.countAll<number>().as("n"))),
    naming: query((db, $: Span) =>
      unseen(db, $)
        .select(["text", "provenance"])
        .where((eb) => eb(eb.fn("lower", ["text"]), "like", $.mention).or("text", "like", "%＠%"))
        .limit(roomLimits.unreadMentions),
    ),
  };
}
const counting = { main: countingQueries("main"), thread: countingQueries("thread") };

const newestUpTo = query((db, $: { room: string; id: number }) =>
  db
    .selectFrom("events")
    .select("id")
    .where("room", "=", $.room)
    .where("id", "<=", $.id)
    .orderBy("id", "desc")
    .limit(1),
);
const markMain = query((db, $: { room: string; handle: string; id: number }) =>
  db
    .updateTable("members")
    .set({ seen: $.id })
    .where("room", "=", $.room)
    .where("handle", "=", $.handle)
    .where("seen", "<", $.id),
).with(
  // No cached read holds this column.
  { concurrent: underRoomLock, updateCache() {} },
);
const markThreads = query((db, $: { room: string; handle: string; id: number; first: number; last: number }) =>
  db
    .updateTable("thread_follows")
    .set({ seen: $.id })
    .where("handle", "=", $.handle)
    .where("thread", ">=", $.first)
    .where("thread", "<=", $.last)
    .where("room", "=", $.room)
    .where("seen", "<", $.id),
).with({ concurrent: underRoomLock });

/** Returns the names of the rooms that the caller could read with `rooms_read`. */
export async function roomsToRead({ store, config, gate }: Core, caller: Caller): Promise<string[]> {
  const names = (await roomsOf(store, caller, config.current)).map(({ name }) => name);
  return names.filter((room) => gate.allows(caller, "rooms_read", { room }));
}

async function countUnseen(
  reader: Reader,
  audience: Audience,
  place: Omit<Span, "mention">,
): Promise<Pick<Unread, "unread" | "mentions">> {
  const { count, naming } = counting[place.thread ? "thread" : "main"];
  const span = { ...place, mention: `%@${place.handle}%` };
  const unread = span.upTo > span.after ? ((await reader.get(count, span))?.n ?? 0) : 0;
  const mentions = (unread ? await reader.all(naming, span) : []).filter(
    (row) => mayRead(audience, provenanceIn(row)) && isMentioned(span.handle, row.text),
  );
  return { unread, mentions: mentions.length };
}

export function unreadCapabilities(core: Core) {
  const { store, config } = core;
  return [
    defineCapability({
      name: "rooms_unread",
      summary:
        "For each of your rooms, how many messages you have not seen in its main line and in the threads that you follow, and how many of those mention you.",
      effect: "read",
      access: "inPerson",
      ambient: true,
      input: z.object({}),
      result: z.object({ rooms: z.array(Unread) }),
      async run(_, { caller }): Promise<{ rooms: Unread[] }> {
        const handle = caller.principal.id;
        const mine = new Set(await roomsToRead(core, caller));
        const audience = await audienceOf(store, caller, config.current);
        const rooms = new Map<string, Unread>();
        for (const { room, seen, newest, floor } of await store.all(roomMarks, { handle })) {
          if (!mine.has(room)) continue;
          const span = { room, thread: 0, handle, after: floor ?? seen, upTo: newest ?? seen };
          const main = { seen, newest: span.upTo, ...(await countUnseen(store, audience, span)) };
          rooms.set(room, { room, ...main, main, threads: [] });
        }
        for (const { room, thread, seen, newest } of await store.all(threadMarks, { handle })) {
          const total = rooms.get(room);
          if (!total || !newest) continue;
          const counts = await countUnseen(store, audience, { room, thread, handle, after: seen, upTo: newest });
          total.threads.push({ thread, seen, newest, ...counts });
          total.newest = Math.max(total.newest, newest);
          total.unread += counts.unread;
          total.mentions += counts.mentions;
        }
        return { rooms: [...rooms.values()] };
      },
    }),
    defineCapability({
      name: "rooms_seen",
      summary:
        "Note that you have seen a room, with its threads, up to an event. A mark only moves forward, and nobody else sees it.",
      effect: "write",
      access: "inPerson",
      ambient: true,
      input: z.object({
        room: RoomName,
        id: EventId,
        thread: EventId.optional().describe("Only the replies to this message."),
        main: z.boolean().optional().describe("Leave out the replies in threads."),
      }),
      result: Empty,
      footprint: ({ room }, caller) => roomFootprint(caller, room),
      async commit({ room, id, thread, main }, { caller }, tx) {
        if (thread && main) throw new WardroomError("INVALID_INPUT", "Give thread or main, but not both.");
        await requireRoom(tx, caller, room, config.current);
        const event = await tx.get(newestUpTo, { room, id });
        if (!event) return;
        const mark = { room, handle: caller.principal.id, id: event.id };
        if (!thread) tx.send(markMain, mark);
        if (!main) tx.send(markThreads, { ...mark, first: thread || 0, last: thread || event.id });
      },
    }),
  ];
}
