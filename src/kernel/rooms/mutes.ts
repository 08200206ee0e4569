import { z } from "zod";
import { defineCapability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import { Empty } from "../gate/results.ts";
import { columns, query } from "../store/query.ts";
import type { Reader } from "../store/transaction.ts";
import { RoomName, requireRoom, unmute } from "./rooms.ts";

const ofPerson = query((db, $: { handle: string }) =>
  db.selectFrom("muted_rooms").select("room").where("handle", "=", $.handle),
);
const insert = query((db, $: { room: string; handle: string }) =>
  db
    .insertInto("muted_rooms")
    .values(columns($, "room", "handle"))
    .onConflict((conflict) => conflict.doNothing()),
);

/** Returns the rooms in which only a mention of this person may notify them. */
export async function mutedRoomsOf(reader: Reader, handle: string): Promise<string[]> {
  return (await reader.all(ofPerson, { handle })).map(({ room }) => room);
}

export function muteCapability({ config }: Core) {
  return defineCapability({
    name: "rooms_mute",
    summary: "Mute a room, or unmute it. You are then notified only of mentions and approvals. Nobody else is told.",
    effect: "write",
    access: "inPerson",
    input: z.object({ room: RoomName, on: z.boolean().default(true).describe("False unmutes it.") }),
    result: Empty,
    async commit({ room, on }, { caller }, tx) {
      await requireRoom(tx, caller, room, config.current);
      await tx.run(on ? insert : unmute, { room, handle: caller.principal.id });
    },
  });
}
