import { isDeepStrictEqual } from "node:util";
import { isExternalId } from "../channels/channel.ts";
import type { Classification } from "../config/fields.ts";
import { agentNamed, type Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { type Audience, combineAudiences, mayRead, personalReaders, roomLabel } from "../gate/audience.ts";
import { askerOf, type Caller, ceilingOf } from "../gate/caller.ts";
import { lowestCeiling, OUTSIDER_CEILING } from "../gate/provenance.ts";
import {
  activePrincipal,
  findExternalPrincipal,
  findPrincipal,
  isOutsider,
  type Principal,
} from "../identity/principals.ts";
import { listIn, query } from "../store/query.ts";
import type { PrincipalRow } from "../store/schema/identity.ts";
import type { RoomRow } from "../store/schema/rooms.ts";
import type { Reader } from "../store/transaction.ts";
import { type Membership, membershipsOf, requireRoom, roomNamed, roomsOf } from "./rooms.ts";

/** A member with an external id has no `principals` row, and neither has the operator, so their `kind` is null. */
const seated = query((db, $: { room: string }) =>
  db
    .selectFrom("members")
    .leftJoin("principals", "principals.handle", "members.handle")
    .select(["members.handle", "kind", "admin", "disabled", "groups"])
    .where("room", "=", $.room),
).with({ cached: true });
/** Finds the rooms that all viewers of a room are members of, starting from the rooms of one of them. */
const shared = query((db, $: { room: string; viewer: string; noViewers: string }, dialect) =>
  db
    .selectFrom("members as own")
    .select("own.room")
    .where("own.handle", "=", $.viewer)
    .where(({ not, exists, selectFrom }) =>
      not(
        exists(
          selectFrom("members as here")
            .select("here.handle")
            .where("here.room", "=", $.room)
            .where("here.handle", "not in", listIn($.noViewers, dialect))
            .where((eb) => {
              const there = eb.selectFrom("members").select("handle").whereRef("room", "=", "own.room");
              return not(exists(there.whereRef("handle", "=", "here.handle")));
            }),
        ),
      ),
    ),
).with({ cached: true });

/**
 * Returns the audience of a principal who reads for itself. The operator is not a viewer, because it can read the
 * database anyway.
 */
export async function audienceOfPrincipal(
  reader: Reader,
  principal: Principal,
  ceiling: Classification,
): Promise<Audience> {
  if (principal.kind === "operator") return { ceiling, viewers: [] };
  const seats = await membershipsOf(reader, principal.id);
  // For an agent, `forgot` marks what it was told to forget, and not when it joined.
  const late = principal.kind === "person" ? seats.filter(({ forgot }) => forgot > 0) : [];
  const joinedAfter = late.length > 0 ? new Map(late.map(({ room, forgot }) => [room, forgot])) : undefined;
  return { ceiling, viewers: [principal], rooms: new Set(seats.map(({ room }) => room)), joinedAfter };
}

/**
 * Returns, by room, the id of the last event that is hidden from any of these principals: for an agent what it was told
 * to forget, and for a person what was said before they joined.
 */
export async function hiddenUpTo(reader: Reader, principals: Principal[]): Promise<Map<string, number>> {
  const ids = new Map<string, number>();
  for (const handle of new Set(principals.map(({ id }) => id))) {
    for (const { room, forgot } of await membershipsOf(reader, handle))
      ids.set(room, Math.max(forgot, ids.get(room) ?? 0));
  }
  return ids;
}

/**
 * Returns a room's members as an audience. A model agent only lowers the ceiling, because whatever it says keeps its
 * readers.
 */
export async function roomAudience(reader: Reader, room: RoomRow, config: Config): Promise<Audience> {
  let { ceiling } = room;
  const viewers: Principal[] = [];
  const noViewers: string[] = [];
  for (const row of await reader.all(seated, { room: room.name })) {
    const agent = agentNamed(config, row.handle);
    if (agent) ceiling = lowestCeiling(ceiling, agent.ceiling);
    const principal = isExternalId(row.handle)
      ? findExternalPrincipal(config, row.handle)
      : activePrincipal(row.kind ? (row as PrincipalRow) : undefined, config);
    if (!principal || agent?.kind.insideGate) noViewers.push(row.handle);
    else viewers.push(principal);
  }
  if (viewers.some(isOutsider)) ceiling = lowestCeiling(ceiling, OUTSIDER_CEILING);
  const audience = { ceiling, viewers, openRoom: room.open ? room.name : undefined };
  if (!viewers[0]) return audience;
  const rows = await reader.all(shared, {
    room: room.name,
    viewer: viewers[0].id,
    noViewers: JSON.stringify(noViewers),
  });
  return { ...audience, rooms: new Set(rows.map((row) => row.room)) };
}

/**
 * Returns everyone who will see what this caller reads. In a job that is the asker and the job's room. Otherwise it is
 * the caller, and the members of `forRoom` if that is given.
 */
export async function audienceOf(reader: Reader, caller: Caller, config: Config, forRoom?: string): Promise<Audience> {
  const own = await audienceOfPrincipal(reader, askerOf(caller), ceilingOf(caller, config));
  const name = caller.job?.room ?? forRoom;
  if (name === undefined) return own;
  const room = (caller.job && (await roomNamed(reader, name))) || (await requireRoom(reader, caller, name, config));
  let audience = combineAudiences(own, await roomAudience(reader, room, config));
  const editors = caller.job?.provenance.editors;
  if (editors) audience = combineAudiences(audience, await audienceOfEditors(reader, config, editors, name));
  return { ...audience, limitedTo: personalLimit(caller) };
}

/**
 * Returns the editors of a job's instructions as an audience. They count as members of the job's own room, which it
 * could not answer without. One who has left may read only what names them or everyone.
 */
export async function audienceOfEditors(
  reader: Reader,
  config: Config,
  editors: string[],
  ownRoom: string,
): Promise<Audience> {
  let audience: Audience = { ceiling: "restricted", viewers: [] };
  for (const id of editors) {
    const editor = await findPrincipal(reader, config, id);
    // A room that hides what was said before an editor joined does not count as theirs.
    const seats = editor ? (await membershipsOf(reader, id)).filter(({ forgot }) => forgot === 0) : [];
    audience = combineAudiences(audience, {
      ceiling: "restricted",
      viewers: [editor ?? { id, kind: "person", admin: false, groups: [] }],
      rooms: new Set([ownRoom, ...seats.map(({ room }) => room)]),
    });
  }
  return audience;
}

/** Once a job's output is for its asker alone, it may read other such text, for example what it wrote itself. */
function personalLimit({ principal, job }: Caller): string[] | undefined {
  return job?.provenance.readers?.find((parties) => isDeepStrictEqual(parties, personalReaders(job.asker, principal)));
}

/**
 * Returns the audience for reading `room`. The other members' ceilings do not limit a job's own room, because its
 * messages are already there.
 */
export async function audienceForReading(
  reader: Reader,
  caller: Caller,
  room: string,
  config: Config,
): Promise<Audience> {
  const audience = await audienceOf(reader, caller, config);
  return caller.job?.room === room ? { ...audience, ceiling: caller.job.ceiling } : audience;
}

/** Returns whether a job is reading a room other than the one in which it will answer. */
export function isOutsideJobRoom({ job }: Caller, room: string): boolean {
  return job !== undefined && job.room !== room;
}

export async function audienceMayRead(reader: Reader, caller: Caller, room: string, config: Config): Promise<boolean> {
  return !isOutsideJobRoom(caller, room) || mayRead(await audienceOf(reader, caller, config), roomLabel(room));
}

/**
 * Returns the room if the caller's whole audience may read it, and throws otherwise. Pass `audience` if it is already
 * known.
 */
export async function readableRoom(
  reader: Reader,
  caller: Caller,
  name: string,
  config: Config,
  audience?: Audience,
): Promise<Membership> {
  const room = await requireRoom(reader, caller, name, config);
  if (
    !isOutsideJobRoom(caller, name) ||
    mayRead(audience ?? (await audienceOf(reader, caller, config)), roomLabel(name))
  )
    return room;
  throw new WardroomError(
    "DENIED",
    `Not everyone who will see this answer may read "${name}". Ask there, or in a private room.`,
  );
}

/** Returns the caller's rooms that its whole audience may read. In a job, the asker is part of that audience. */
export async function readableRooms(reader: Reader, caller: Caller, config: Config): Promise<RoomRow[]> {
  const rooms = await roomsOf(reader, caller, config);
  if (!caller.job) return rooms;
  const audience = await audienceOf(reader, caller, config);
  return rooms.filter(({ name }) => mayRead(audience, roomLabel(name)));
}
