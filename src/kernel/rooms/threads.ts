import { z } from "zod";
import { WardroomError } from "../errors.ts";
import { predatesJoin } from "../gate/audience.ts";
import { defineCapability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import { Empty } from "../gate/results.ts";
import { listIn, query } from "../store/query.ts";
import { audienceOf } from "./audience.ts";
import { EventId, eventById, eventForAudience, showEvent } from "./events.ts";
import { storeFollow } from "./follows.ts";
import { roomLimits } from "./limits.ts";
import { FollowedThreads, type RoomEvent } from "./results.ts";
import { RoomName, requireRoom } from "./rooms.ts";
import { roomsToRead } from "./unread.ts";

type Page = { handle: string; rooms: string; first: number; last: number; before: number; limit: number };

const followed = query((db, $: Page, dialect) =>
  db
    .selectFrom(
      db
        .selectFrom("thread_follows as follow")
        .select("follow.thread")
        .select((eb) => {
          const newest = eb
            .selectFrom("events")
            .select("events.id")
            .whereRef("events.thread", "=", "follow.thread")
            .where("events.type", "=", "message")
            .orderBy("events.id", "desc")
            .limit(1);
          return eb.fn.coalesce(newest, "follow.thread").as("latest");
        })
        .where("follow.handle", "=", $.handle)
        .where("follow.thread", ">=", $.first)
        .where("follow.thread", "<=", $.last)
        .where("follow.following", "=", 1)
        .where("follow.room", "in", listIn($.rooms, dialect))
        .as("threads"),
    )
    .innerJoin("events as root", "root.id", "threads.thread")
    .select(["threads.thread", "threads.latest"])
    .where("threads.latest", "<", $.before)
    .orderBy("threads.latest", "desc")
    .limit($.limit),
);
const countReplies = query((db, $: { thread: number }) =>
  db
    .selectFrom("events")
    .select((eb) => [eb.fn.countAll<number>().as("replies"), eb.fn.max<number | null>("id").as("last")])
    .where("thread", "=", $.thread)
    .where("type", "=", "message"),
);

export function threadCapabilities(core: Core) {
  const { store, config } = core;
  return [
    defineCapability({
      name: "rooms_threads",
      summary: "List the threads that you follow, the one with the newest reply first.",
      effect: "read",
      access: "inPerson",
      input: z.object({
        thread: EventId.optional().describe("Only the thread under this message."),
        before: EventId.optional().describe("Only threads whose latest message is before this one."),
        limit: z.int().min(1).max(100).default(20),
      }),
      result: FollowedThreads,
      async run({ thread, before = Number.MAX_SAFE_INTEGER, limit }, { caller }): Promise<FollowedThreads> {
        const audience = await audienceOf(store, caller, config.current);
        const rooms = JSON.stringify(await roomsToRead(core, caller));
        const span = { first: thread ?? 0, last: thread ?? Number.MAX_SAFE_INTEGER, before, limit: limit + 1 };
        const rows = await store.all(followed, { handle: caller.principal.id, rooms, ...span });

        async function preview(id: number): Promise<RoomEvent | undefined> {
          const row = await eventById(store, id);
          if (!row || predatesJoin(audience, row)) return undefined;
          const event = showEvent(eventForAudience(row, audience));
          return { ...event, text: event.text.slice(0, roomLimits.previewCharacters).toWellFormed() };
        }

        const threads: FollowedThreads["threads"] = [];
        for (const row of rows.slice(0, limit)) {
          const [root, latest] = [await preview(row.thread), await preview(row.latest)];
          const { replies = 0 } = (await store.get(countReplies, row)) ?? {};
          if (root && latest) threads.push({ root, latest, replies });
        }
        return { threads, more: rows.length > limit };
      },
    }),
    defineCapability({
      name: "rooms_follow",
      summary: "Follow a thread, so that its new replies count as unread, or stop following it.",
      effect: "write",
      access: "inPerson",
      input: z.object({
        room: RoomName,
        thread: EventId.describe("The thread's first message."),
        on: z.boolean().default(true).describe("False stops following, until you reply or are mentioned there."),
      }),
      result: Empty,
      async commit({ room, thread, on }, { caller }, tx) {
        await requireRoom(tx, caller, room, config.current);
        const root = await eventById(tx, thread);
        if (root?.room !== room || root.thread !== null)
          throw new WardroomError("NOT_FOUND", `No thread starts at ${thread} in "${room}".`);
        const seen = (await tx.get(countReplies, { thread }))?.last ?? thread;
        await storeFollow(tx, { room, thread, handle: caller.principal.id, seen, following: Number(on) });
      },
    }),
  ];
}
