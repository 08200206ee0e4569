import { z } from "zod";
import { WardroomError } from "../errors.ts";
import { defineCapability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import { Empty } from "../gate/results.ts";
import { query } from "../store/query.ts";
import { audienceOf } from "./audience.ts";
import { detailIn, eventForAudience, reviseEvent, showEvent, unpin } from "./events.ts";
import { roomLimits } from "./limits.ts";
import { changeableMessage, checkReadable, Message } from "./message-changes.ts";
import { RoomEvent } from "./results.ts";
import { RoomName, requireRoom } from "./rooms.ts";

// A message's detail says who pinned it, so that streams carry the change. The table finds a room's pinned messages.

const pinnedIn = query((db, $: { room: string }) =>
  db
    .selectFrom("pinned_messages")
    .innerJoin("events", "id", "event")
    .selectAll("events")
    .where("pinned_messages.room", "=", $.room)
    .orderBy("event", "desc"),
);
const count = query((db, $: { room: string }) =>
  db
    .selectFrom("pinned_messages")
    .select((eb) => eb.fn.countAll<number>().as("n"))
    .where("room", "=", $.room),
);
const pin = query((db, $: { id: number; room: string }) =>
  db.insertInto("pinned_messages").values({ event: $.id, room: $.room }),
);

export function pinnedMessageCapabilities({ store, config, gate }: Core) {
  return [
    defineCapability({
      name: "rooms_pin",
      summary: "Pin a message to its room, or unpin it. Any member who may read it can.",
      effect: "write",
      access: "inPerson",
      input: Message.extend({ on: z.boolean().default(true).describe("False unpins it.") }),
      subject: ({ id }) => String(id),
      result: Empty,
      async commit({ on, ...message }, { caller }, tx) {
        const { row } = await changeableMessage(tx, caller, message, config.current);
        await checkReadable(tx, caller, row, config.current);
        const { pinnedBy, ...detail } = detailIn(row);
        if ((pinnedBy !== undefined) === on) return;
        if (on && ((await tx.get(count, row))?.n ?? 0) >= roomLimits.pinnedMessages) {
          const message = `A room takes ${roomLimits.pinnedMessages} pinned messages. Unpin one first.`;
          throw new WardroomError("TOO_LARGE", message);
        }
        await (on ? tx.run(pin, row) : tx.run(unpin, row));
        await reviseEvent(tx, row, row.text, { ...detail, ...(on && { pinnedBy: caller.principal.id }) });
      },
    }),
    defineCapability({
      name: "rooms_pinned",
      summary: "List a room's pinned messages, newest first. Those that are withheld from you are left out.",
      effect: "read",
      access: "inPerson",
      input: z.object({ room: RoomName }),
      result: z.object({ events: z.array(RoomEvent) }),
      async run({ room }, { caller }): Promise<{ events: RoomEvent[] }> {
        await requireRoom(store, caller, room, config.current);
        if (!gate.allows(caller, "rooms_read", { room }))
          throw new WardroomError("DENIED", `The policy does not let you read "${room}".`);
        const [rows, audience] = [await store.all(pinnedIn, { room }), await audienceOf(store, caller, config.current)];
        const events = rows.map((row) => showEvent(eventForAudience(row, audience)));
        return { events: events.filter(({ withheld }) => !withheld) };
      },
    }),
  ];
}
