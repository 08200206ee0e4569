import { z } from "zod";
import { kindOf } from "../config/agents.ts";
import type { Classification } from "../config/fields.ts";
import { agentNamed, type Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { askerOf, type Caller, ceilingOf } from "../gate/caller.ts";
import { columns, query } from "../store/query.ts";
import type { MemberRow, RoomRow } from "../store/schema/rooms.ts";
import type { Reader, Tx } from "../store/transaction.ts";

export const RoomName = z.string().min(1).max(100).describe("The room's name.");

/** It cannot hold the `~` of a private room's name. */
export const NewRoomName = z
  .string()
  .regex(
    /^[a-z0-9][a-z0-9_-]{0,63}$/,
    "must be 1 to 64 lower-case letters, digits, - or _, and start with a letter or digit",
  );

const byName = query((db, $: { name: string }) => db.selectFrom("rooms").selectAll().where("name", "=", $.name));
const withMember = query((db, $: { room: string; handle: string }) =>
  db
    .selectFrom("members")
    .innerJoin("rooms", "name", "room")
    .selectAll("rooms")
    .select("forgot")
    .where("room", "=", $.room)
    .where("handle", "=", $.handle),
);
const ofMember = query((db, $: { handle: string }) =>
  db
    .selectFrom("members")
    .innerJoin("rooms", "name", "room")
    .selectAll("rooms")
    .where("handle", "=", $.handle)
    .orderBy("name"),
);
const allRooms = query((db) => db.selectFrom("rooms").selectAll().orderBy("name"));
const handles = query((db, $: { room: string }) =>
  db.selectFrom("members").select("handle").where("room", "=", $.room).orderBy("handle"),
);
const insertRoom = query((db, $: RoomRow) =>
  db
    .insertInto("rooms")
    .values(columns($, "name", "owner", "agent", "serial", "ceiling", "provenance", "createdAt"))
    .onConflict((conflict) => conflict.doNothing()),
);
const insertMember = query((db, $: MemberRow) =>
  db
    .insertInto("members")
    .values(columns($, "room", "handle", "forgot"))
    .onConflict((conflict) => conflict.doNothing()),
);
const deleteMember = query((db, $: { room: string; handle: string }) =>
  db.deleteFrom("members").where("room", "=", $.room).where("handle", "=", $.handle),
);
const setForgot = query((db, $: MemberRow) =>
  db.updateTable("members").set(columns($, "forgot")).where("room", "=", $.room).where("handle", "=", $.handle),
);

export type Seat = RoomRow & { forgot: number };

export function roomNamed(reader: Reader, name: string): Promise<RoomRow | undefined> {
  return reader.get(byName, { name });
}

/** The room, if `handle` is a member. */
export function seatOf(reader: Reader, room: string, handle: string): Promise<Seat | undefined> {
  return reader.get(withMember, { room, handle });
}

export async function membersOf(reader: Reader, room: string): Promise<string[]> {
  return (await reader.all(handles, { room })).map((row) => row.handle);
}

/** What people type carries no label, so a room that was raised to `restricted` stands for one. */
export function fits(room: RoomRow, ceiling: Classification): boolean {
  return room.ceiling !== "restricted" || ceiling === "restricted";
}

/** In a job, both the agent and its asker must be members. The operator can read the database anyway. */
export async function findRoom(
  reader: Reader,
  caller: Caller,
  name: string,
  config: Config,
): Promise<RoomRow | undefined> {
  const [{ principal }, asker] = [caller, askerOf(caller)];
  const room = principal.kind === "operator" ? await roomNamed(reader, name) : await seatOf(reader, name, principal.id);
  if (!room || !fits(room, ceilingOf(caller, config))) return undefined;
  return asker === principal || asker.kind === "operator" || (await seatOf(reader, name, asker.id)) ? room : undefined;
}

/** A room that the caller may not have answers exactly as one that does not exist. */
export async function roomFor(reader: Reader, caller: Caller, name: string, config: Config): Promise<RoomRow> {
  const room = await findRoom(reader, caller, name, config);
  if (!room) throw new WardroomError("NOT_FOUND", `There is no room named "${name}" that you are a member of.`);
  return room;
}

/** A job answers in its own room, so it may read another only if everyone who will see that answer may. */
export async function audienceMayRead(reader: Reader, { job }: Caller, room: string, config: Config): Promise<boolean> {
  if (!job || job.room === room) return true;
  const readers = new Set([...(await membersOf(reader, room)), "operator"]);
  const isModel = (handle: string): boolean => {
    const agent = agentNamed(config, handle);
    return agent !== undefined && kindOf(agent) === "model";
  };
  return (await membersOf(reader, job.room)).every((handle) => readers.has(handle) || isModel(handle));
}

export async function readableRoom(reader: Reader, caller: Caller, name: string, config: Config): Promise<RoomRow> {
  const room = await roomFor(reader, caller, name, config);
  if (await audienceMayRead(reader, caller, name, config)) return room;
  throw new WardroomError(
    "DENIED",
    `Not everyone who will see this answer may read "${name}". Ask there, or in a private room.`,
  );
}

export async function roomsOf(reader: Reader, caller: Caller, config: Config): Promise<RoomRow[]> {
  const { principal, job } = caller;
  const rooms = await (principal.kind === "operator"
    ? reader.all(allRooms, {})
    : reader.all(ofMember, { handle: principal.id }));
  const readable: RoomRow[] = [];
  for (const room of rooms.filter((it) => fits(it, ceilingOf(caller, config)))) {
    const shared =
      !job ||
      ((await findRoom(reader, caller, room.name, config)) &&
        (await audienceMayRead(reader, caller, room.name, config)));
    if (shared) readable.push(room);
  }
  return readable;
}

/** Answers false when the name is taken. */
export async function createRoom(tx: Tx, room: Omit<RoomRow, "createdAt">, members: string[]): Promise<boolean> {
  if ((await tx.run(insertRoom, { ...room, createdAt: tx.now })) === 0) return false;
  for (const handle of [room.owner, ...members]) await addMember(tx, room.name, handle);
  return true;
}

export async function addMember(tx: Tx, room: string, handle: string): Promise<boolean> {
  tx.signal("access");
  return (await tx.run(insertMember, { room, handle, forgot: 0 })) > 0;
}

export async function removeMember(tx: Tx, room: string, handle: string): Promise<boolean> {
  tx.signal("access");
  return (await tx.run(deleteMember, { room, handle })) > 0;
}

export async function markForgotten(tx: Tx, member: MemberRow): Promise<void> {
  await tx.run(setForgot, member);
}
