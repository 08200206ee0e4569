import { z } from "zod";
import { WardroomError } from "../errors.ts";
import { askerOf } from "../gate/caller.ts";
import { defineCapability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import { query } from "../store/query.ts";
import type { Tx } from "../store/transaction.ts";
import { postNotice, provenanceIn } from "./events.ts";
import { headingOf } from "./heading.ts";
import { replaceAbsentOwner } from "./members.ts";
import { NamedRoom, OpenRoom } from "./results.ts";
import { addMember, checkNotArchived, RoomName, roomNamed, roomNamesOf } from "./rooms.ts";

const openRooms = query((db) =>
  db
    .selectFrom("rooms")
    .selectAll()
    .select((eb) =>
      eb
        .selectFrom("members")
        .innerJoin("principals", "principals.handle", "members.handle")
        .select((it) => it.fn.countAll<number>().as("n"))
        .whereRef("room", "=", "rooms.name")
        .where("kind", "=", "person")
        .where("disabled", "=", 0)
        .as("people"),
    )
    .where("joinable", "=", 1)
    .where("archived", "=", 0)
    .orderBy("name"),
);
const defaultRooms = query((db) =>
  db.selectFrom("rooms").select("name").where("isDefault", "=", 1).where("archived", "=", 0).orderBy("name"),
);

async function join(tx: Tx, room: string, handle: string): Promise<void> {
  if (await addMember(tx, room, handle))
    await postNotice(tx, { room, text: `${handle} joined.`, detail: { kind: "room" } });
}

/** Call it for each person who is added. */
export async function joinDefaultRooms(tx: Tx, handle: string): Promise<void> {
  for (const { name } of await tx.all(defaultRooms, {})) await join(tx, name, handle);
}

/** The capabilities with which people find and join open rooms. */
export function directoryCapabilities({ store }: Core) {
  return [
    defineCapability({
      name: "rooms_browse",
      summary: "List the open rooms, which any person may join. Archived ones are left out.",
      effect: "read",
      access: "people",
      classification: "internal",
      input: z.object({}),
      result: z.object({ rooms: z.array(OpenRoom) }),
      async run(_, { caller, read }) {
        const [rooms, joined] = [await store.all(openRooms, {}), new Set(await roomNamesOf(store, askerOf(caller).id))];
        if (caller.job) for (const room of rooms) read(provenanceIn(room));
        return {
          rooms: rooms.map((room) => ({ ...headingOf(room), people: room.people ?? 0, joined: joined.has(room.name) })),
        };
      },
    }),
    defineCapability({
      name: "rooms_join",
      summary: "Join an open room. You can read its history, except for answers that drew on what you may not read.",
      effect: "write",
      access: "inPerson",
      input: z.object({ room: RoomName }),
      subject: ({ room }) => `#${room}`,
      result: NamedRoom,
      async commit({ room: name }, { caller: { principal } }, tx) {
        if (principal.kind !== "person") throw new WardroomError("DENIED", "Only a person with an account can join.");
        const room = await roomNamed(tx, name);
        if (!room?.joinable) throw new WardroomError("NOT_FOUND", `There is no open room named "${name}".`);
        checkNotArchived(room);
        await join(tx, name, principal.id);
        await replaceAbsentOwner(tx, room);
        return { name };
      },
    }),
  ];
}
