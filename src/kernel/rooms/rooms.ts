import { z } from "zod";
import type { Classification } from "../config/fields.ts";
import type { Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { askerOf, type Caller, ceilingOf } from "../gate/caller.ts";
import { NO_PROVENANCE } from "../gate/provenance.ts";
import { accessChanged } from "../identity/access-changes.ts";
import { type Footprint, roomLock, underRoomLock } from "../store/locks.ts";
import { columns, query } from "../store/query.ts";
import { historyForgotten, memberRemoved } from "../store/removals.ts";
import type { MemberRow, RoomRow } from "../store/schema/rooms.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import { forgetTranscripts } from "./copies.ts";
import { dropFollows } from "./follows.ts";
import { forgetSummaries } from "./summaries.ts";

export const RoomName = z.string().min(1).max(255).describe("The room's name.");

/** The name of a new room. It cannot contain `~`, which marks a private room. */
export const NewRoomName = z
  .string()
  .regex(
    /^[a-z0-9][a-z0-9_-]{0,63}$/,
    "must be 1 to 64 lower-case letters, digits, - or _, and start with a letter or digit",
  );

const byName = query((db, $: { name: string }) => db.selectFrom("rooms").selectAll().where("name", "=", $.name)).with({
  cached: true,
});
const asOperator = query((db, $: { name: string }) =>
  db
    .selectFrom("rooms")
    .selectAll()
    .select((eb) => eb.lit<number>(0).as("forgot"))
    .where("name", "=", $.name),
).with({ cached: true });
const withMember = query((db, $: { room: string; handle: string }) =>
  db
    .selectFrom("members")
    .innerJoin("rooms", "name", "room")
    .selectAll("rooms")
    .select("forgot")
    .where("room", "=", $.room)
    .where("handle", "=", $.handle),
).with({ cached: true });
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
).with({ cached: true });
const insertRoom = query((db, $: RoomRow) =>
  db
    .insertInto("rooms")
    .values({
      ...columns($, "name", "owner", "agent", "direct", "serial", "ceiling", "open", "hidesPast"),
      ...columns($, "retentionMs", "evidence", "provenance", "createdAt"),
      ...columns($, "title", "topic", "joinable", "isDefault", "archived"),
    })
    .onConflict((conflict) => conflict.doNothing()),
);
const updateRoom = query((db, $: RoomRow) =>
  db
    .updateTable("rooms")
    .set({
      ...columns($, "ceiling", "open", "retentionMs", "evidence", "provenance"),
      ...columns($, "title", "topic", "owner", "joinable", "isDefault", "archived"),
    })
    .where("name", "=", $.name),
);
const seats = query((db, $: { handle: string }) =>
  db.selectFrom("members").select(["room", "forgot"]).where("handle", "=", $.handle),
).with({ cached: true });
const insertMember = query((db, $: { room: string; handle: string }) =>
  db
    .insertInto("members")
    .values((eb) => ({
      ...columns($, "room", "handle"),
      forgot: 0,
      // Messages from before someone joined do not count as unread.
      seen: eb.fn.coalesce(eb.selectFrom("events").select("id").orderBy("id", "desc").limit(1), eb.lit(0)),
    }))
    .onConflict((conflict) => conflict.doNothing()),
);
const deleteMember = query((db, $: { room: string; handle: string }) =>
  db.deleteFrom("members").where("room", "=", $.room).where("handle", "=", $.handle),
);
export const unmute = query((db, $: { room: string; handle: string }) =>
  db.deleteFrom("muted_rooms").where("room", "=", $.room).where("handle", "=", $.handle),
);
const setForgot = query((db, $: Omit<MemberRow, "seen">) =>
  db.updateTable("members").set(columns($, "forgot")).where("room", "=", $.room).where("handle", "=", $.handle),
).with({
  concurrent: underRoomLock,
  mergeBy: ({ room }) => room,
  updateCache(cache, member) {
    const rows = cache.peek(withMember, member)?.map((room) => ({ ...room, forgot: member.forgot }));
    cache.set(withMember, member, rows);
    cache.set(seats, member, undefined);
  },
});

/** A room, with one member's `forgot` mark. */
export type Membership = RoomRow & Pick<MemberRow, "forgot">;

export function roomNamed(reader: Reader, name: string): Promise<RoomRow | undefined> {
  return reader.get(byName, { name });
}

/** Returns the room if `handle` is a member of it. */
export function findMembership(reader: Reader, room: string, handle: string): Promise<Membership | undefined> {
  return reader.get(withMember, { room, handle });
}

export async function membersOf(reader: Reader, room: string): Promise<string[]> {
  return (await reader.all(handles, { room })).map((row) => row.handle);
}

/**
 * Returns whether a caller with this ceiling may enter the room. People's messages have no classification, so
 * everything in a `restricted` room counts as restricted.
 */
export function hasClearance(room: RoomRow, ceiling: Classification): boolean {
  return room.ceiling !== "restricted" || ceiling === "restricted";
}

/**
 * Returns the room if the caller may use it. In a job, both the agent and its asker must be members. The operator needs
 * no membership.
 */
export async function findRoom(
  reader: Reader,
  caller: Caller,
  name: string,
  config: Config,
): Promise<Membership | undefined> {
  const [{ principal }, asker] = [caller, askerOf(caller)];
  const room = await (principal.kind === "operator"
    ? reader.get(asOperator, { name })
    : findMembership(reader, name, principal.id));
  if (!room || !hasClearance(room, ceilingOf(caller, config))) return undefined;
  return asker === principal || asker.kind === "operator" || (await findMembership(reader, name, asker.id))
    ? room
    : undefined;
}

/** Returns the footprint of a handler that begins with `requireRoom`, and changes nothing outside that room. */
export function roomFootprint(caller: Caller, name: string, more?: Footprint["prefetch"]): Footprint {
  const handles = [caller.principal.id, askerOf(caller).id];
  return {
    locks: [roomLock(name)],
    prefetch: (tx) => [
      ...(caller.principal.kind === "operator"
        ? [tx.get(asOperator, { name })]
        : handles.map((handle) => findMembership(tx, name, handle))),
      ...(more?.(tx) ?? []),
    ],
  };
}

/** Like `findRoom`, but throws. A room that the caller may not use gives the same error as one that does not exist. */
export async function requireRoom(reader: Reader, caller: Caller, name: string, config: Config): Promise<Membership> {
  const room = await findRoom(reader, caller, name, config);
  if (!room) throw new WardroomError("NOT_FOUND", `There is no room named "${name}" that you are a member of.`);
  return room;
}

/** Throws if the room is archived. Call it before anything is added to a room, or changed in it. */
export function checkNotArchived({ name, archived }: RoomRow): void {
  if (archived)
    throw new WardroomError("CONFLICT", `The room "${name}" is archived. Its owner or an admin can unarchive it.`);
}

/** Returns the caller's own rooms. In a job, `readableRooms` narrows them to those that its audience may read. */
export async function roomsOf(reader: Reader, caller: Caller, config: Config): Promise<RoomRow[]> {
  const { kind, id } = caller.principal;
  const rooms = await (kind === "operator" ? reader.all(allRooms, {}) : reader.all(ofMember, { handle: id }));
  return rooms.filter((room) => hasClearance(room, ceilingOf(caller, config)));
}

export function membershipsOf(reader: Reader, handle: string): Promise<Pick<MemberRow, "room" | "forgot">[]> {
  return reader.all(seats, { handle });
}

export async function roomNamesOf(reader: Reader, handle: string): Promise<string[]> {
  return (await membershipsOf(reader, handle)).map((row) => row.room);
}

type NewRoom = Pick<RoomRow, "name" | "owner" | "ceiling"> & Partial<RoomRow>;

const PLAIN = {
  title: null,
  topic: null,
  joinable: 0,
  isDefault: 0,
  archived: 0,
  agent: null,
  direct: 0,
  serial: 0,
  open: 0,
  hidesPast: 0,
  retentionMs: null,
  evidence: 0,
  provenance: JSON.stringify(NO_PROVENANCE),
};

/** Stores a room's settings. They apply to every later read, also by jobs that are already running. */
export async function changeRoom(tx: Tx, room: RoomRow): Promise<void> {
  await tx.run(updateRoom, room);
  for (const handle of await membersOf(tx, room.name)) await accessChanged(tx, handle);
}

/** Creates a room with its owner and these members. Returns false if the name is taken. */
export async function createRoom(tx: Tx, room: NewRoom, members: string[]): Promise<boolean> {
  if ((await tx.run(insertRoom, { ...PLAIN, ...room, createdAt: tx.now })) === 0) return false;
  for (const handle of [room.owner, ...members]) await addMember(tx, room.name, handle);
  return true;
}

export async function addMember(tx: Tx, room: string, handle: string): Promise<boolean> {
  await accessChanged(tx, handle);
  return (await tx.run(insertMember, { room, handle })) > 0;
}

export async function removeMember(tx: Tx, room: string, handle: string): Promise<boolean> {
  await accessChanged(tx, handle);
  if ((await tx.run(deleteMember, { room, handle })) === 0) return false;
  await dropFollows(tx, room, handle);
  await tx.run(unmute, { room, handle });
  await memberRemoved.record(tx, { room, handle });
  return true;
}

export async function markForgotten(tx: Tx, member: Omit<MemberRow, "seen">): Promise<void> {
  tx.send(setForgot, member);
  await historyForgotten.record(tx, member);
  forgetSummaries(tx, member.room, member.handle);
  forgetTranscripts(tx, member.room, member.handle);
}
