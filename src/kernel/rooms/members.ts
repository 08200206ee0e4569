import { z } from "zod";
import { restrictionOn } from "../channels/channel.ts";
import { Handle } from "../config/fields.ts";
import type { Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { askerOf, type Caller } from "../gate/caller.ts";
import { defineCapability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import { Empty } from "../gate/results.ts";
import { findPrincipal } from "../identity/principals.ts";
import { query } from "../store/query.ts";
import { ownerChanged } from "../store/removals.ts";
import type { RoomRow } from "../store/schema/rooms.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import { showMissedMention } from "./absent-people.ts";
import { postNotice } from "./events.ts";
import {
  addMember,
  changeRoom,
  checkNotArchived,
  findMembership,
  RoomName,
  removeMember,
  requireRoom,
} from "./rooms.ts";

const nextOwner = query((db, $: { room: string }) =>
  db
    .selectFrom("members")
    .innerJoin("principals", "principals.handle", "members.handle")
    .select("members.handle")
    .where("room", "=", $.room)
    .where("kind", "=", "person")
    .where("disabled", "=", 0)
    .orderBy("admin", "desc")
    .orderBy("createdAt")
    .orderBy("members.handle")
    .limit(1),
);

export async function checkMayBeMember(reader: Reader, config: Config, handle: string): Promise<void> {
  const found = await findPrincipal(reader, config, handle);
  if (found && !found.external) return;
  throw new WardroomError("NOT_FOUND", `There is no person or agent named "${handle}".`);
}

/** Returns why Wardroom cannot change who is in this room, if it cannot. */
export async function whyMembersAreFixed(reader: Reader, config: Config, room: RoomRow): Promise<string | undefined> {
  if (room.agent || room.direct) return "A private room's members never change. Create a room instead.";
  return restrictionOn(reader, config, room, "members");
}

/** If the room's owner is not in it, an admin there takes over, or else the person with the oldest account. */
export async function replaceAbsentOwner(tx: Tx, room: RoomRow): Promise<void> {
  if (await findMembership(tx, room.name, room.owner)) return;
  const owner = (await tx.get(nextOwner, { room: room.name }))?.handle;
  if (!owner) return;
  await changeRoom(tx, { ...room, owner });
  await ownerChanged.record(tx, { name: room.name, owner });
  await postNotice(tx, { room: room.name, text: `${owner} now owns this room.`, detail: { kind: "room" } });
}

export function memberCapabilities(
  { config }: Core,
  cancelJobsOf: (tx: Tx, room: string, member: string, by: string) => Promise<void>,
) {
  async function sharedRoom(tx: Tx, caller: Caller, name: string): Promise<RoomRow> {
    const room = await requireRoom(tx, caller, name, config.current);
    const refusal = await whyMembersAreFixed(tx, config.current, room);
    if (refusal) throw new WardroomError("DENIED", refusal);
    return room;
  }

  return [
    defineCapability({
      name: "rooms_invite",
      summary:
        "Add a person or an agent to a room. They can read its history, except for answers that drew on what they may not read.",
      effect: "write",
      access: "people",
      input: z.object({ room: RoomName, member: Handle }),
      result: Empty,
      async commit({ room: name, member }, { caller }, tx) {
        const room = await sharedRoom(tx, caller, name);
        checkNotArchived(room);
        await checkMayBeMember(tx, config.current, member);
        if (!(await addMember(tx, name, member))) return;
        await showMissedMention(tx, name, member);
        await postNotice(tx, { room: name, text: `${caller.principal.id} added ${member}.`, detail: { kind: "room" } });
        await replaceAbsentOwner(tx, room);
      },
    }),
    defineCapability({
      name: "rooms_remove",
      summary:
        "Remove a member, and cancel their jobs there. Anyone may leave; the owner and admins may remove others. If the owner goes, another person there takes over.",
      effect: "write",
      access: "people",
      input: z.object({ room: RoomName, member: Handle }),
      subject: ({ room, member }) => [member, `#${room}`],
      result: Empty,
      async commit({ room: name, member }, { caller }, tx) {
        const room = await sharedRoom(tx, caller, name);
        const [by, asker] = [caller.principal.id, askerOf(caller)];
        const actsAsAdmin = asker.admin && asker === caller.principal && caller.via !== "model";
        if (member !== by && asker.id !== room.owner && !actsAsAdmin) {
          const message = `Only the room's owner, ${room.owner}, or an admin can remove someone else.`;
          throw new WardroomError("DENIED", message);
        }
        if (!(await removeMember(tx, name, member)))
          throw new WardroomError("NOT_FOUND", `${member} is not in this room.`);
        const text = member === by ? `${by} left.` : `${by} removed ${member}.`;
        await postNotice(tx, { room: name, text, detail: { kind: "room" } });
        await cancelJobsOf(tx, name, member, by);
        await replaceAbsentOwner(tx, room);
      },
    }),
  ];
}
