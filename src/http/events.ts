import type { Writable } from "node:stream";
import { z } from "zod";
import { WardroomError } from "../kernel/errors.ts";
import type { Caller } from "../kernel/gate/caller.ts";
import { audienceOf } from "../kernel/rooms/audience.ts";
import { EventId } from "../kernel/rooms/events.ts";
import type { Access } from "../kernel/rooms/feed/subscribers.ts";
import { requireRoom, roomsOf } from "../kernel/rooms/rooms.ts";
import { type Door, type DoorParts, STREAM_HEADERS } from "./door.ts";

const Flag = z.enum(["0", "1"]).transform((flag) => flag === "1");
const Query = z.object({
  room: z.string().max(255).optional(),
  after: EventId.optional(),
  live: Flag.optional(),
  /** False for a standing agent that only watches, and takes its mentions another way. */
  mentions: Flag.optional(),
});

export const eventsDoor: Door = (app, parts) => {
  app.get("/events", { exposeHeadRoute: false }, async (request, reply) => {
    const { headers } = request;
    const callerNow = (): Promise<Caller> => parts.auth.caller(headers);
    await callerNow();
    const resume = headers["last-event-id"];
    const query = Query.safeParse({ ...(request.query as object), ...(resume && { after: resume }) }).data;
    if (!query) {
      const message = "Give at most one room, an event id as after or Last-Event-ID, and 0 or 1 for live and mentions.";
      throw new WardroomError("INVALID_INPUT", message);
    }
    await openStream(parts, callerNow, query, reply.raw, () => {
      reply.hijack();
      reply.raw.writeHead(200, STREAM_HEADERS);
    });
  });
};

/** Writes server-sent events to `stream` until it closes. `opened` runs before the first. */
export async function openStream(
  {
    core: { store, config, gate, pauses },
    feed,
    jobs,
    streamFollowers = [],
  }: Pick<DoorParts, "core" | "feed" | "jobs"> & Partial<DoorParts>,
  callerNow: () => Promise<Caller>,
  { room, after, live = false, mentions = true }: z.output<typeof Query>,
  stream: Writable,
  opened: () => void,
): Promise<void> {
  const caller = await callerNow();
  // A job may not open a stream, because it would read text there without collecting that text's voices.
  if (caller.job) throw new WardroomError("DENIED", "A job reads with rooms_read.");

  // Opening a stream is a read like any other: the same policy, rate limit and audit record.
  const { approval } = await (room
    ? gate.call(caller, "rooms_read", { room, limit: 1 })
    : gate.call(caller, "rooms_list", {}));
  if (approval) throw new WardroomError("DENIED", "The policy asks a person before each read, so there is no stream.");

  const access = async (): Promise<Access> => {
    const now = await callerNow();
    const member = room
      ? [await requireRoom(store, now, room, config.current)]
      : await roomsOf(store, now, config.current);
    const rooms = member.map(({ name }) => name).filter((name) => gate.allows(now, "rooms_read", { room: name }));
    if (room && rooms.length === 0)
      throw new WardroomError("DENIED", "The policy limits reads of this room, so there is no stream.");
    const role = JSON.stringify([now.principal.admin, now.principal.groups]);
    return { rooms, audience: await audienceOf(store, now, config.current), role };
  };
  await feed.subscribe({ handle: caller.principal.id, stream, live, access }, after, () => {
    opened();
    const leave = jobs.presence.enter(caller.principal.id, room);
    const forget = pauses.watch(caller, () => stream.destroy());
    stream.once("close", () => {
      leave();
      forget();
    });
    if (mentions) for (const follow of streamFollowers) follow(caller, callerNow, room || undefined, stream);
  });
}
