import { z } from "zod";
import { restrictionOn } from "../channels/channel.ts";
import { Classification, Handle } from "../config/fields.ts";
import type { Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { defineCapability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import { mergeProvenance, NO_PROVENANCE } from "../gate/provenance.ts";
import { Empty } from "../gate/results.ts";
import { findPrincipal } from "../identity/principals.ts";
import { ownerChanged, roomClosed } from "../store/removals.ts";
import type { RoomRow } from "../store/schema/rooms.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import { agentCeilingsBelow, describeCeiling } from "./ceilings.ts";
import { postNotice, provenanceIn } from "./events.ts";
import { Title, Topic } from "./heading.ts";
import { whyMembersAreFixed } from "./members.ts";
import { changeRoom, findMembership, RoomName, requireRoom } from "./rooms.ts";

export const RESTRICTED_NEVER_OPENS = "A room cannot be both open and restricted.";

const Settings = z.object({
  title: Title.optional(),
  topic: Topic.optional(),
  open: z.boolean().optional().describe("Let any person find it, join it and read its history."),
  default: z.boolean().optional().describe("For admins: add each new person to it. It must be open."),
  archived: z.boolean().optional().describe("Make it read-only, and cancel its open jobs."),
  owner: Handle.optional().describe("A person who is a member."),
  ceiling: Classification.optional().describe(
    "The highest classification that may reach it. Earlier messages keep their level, so restricted is final.",
  ),
});

/** For each stored setting, what the room is told that someone did. */
const announcements = {
  title: ({ title, name }) => `renamed this room to “${title ?? name}”.`,
  topic: ({ topic }) => (topic ? `set the topic: ${topic}` : "removed the topic."),
  ceiling: ({ ceiling }) => `set this room's ceiling to ${ceiling}.`,
  joinable: ({ joinable }) =>
    joinable ? "opened this room. Anyone can join it, and read its history." : "closed this room.",
  isDefault: ({ isDefault }) =>
    isDefault ? "made new people join this room." : "stopped adding new people to this room.",
  owner: ({ owner }) => `made ${owner} the owner of this room.`,
  archived: ({ archived }) => (archived ? "archived this room." : "unarchived this room."),
} satisfies Partial<Record<keyof RoomRow, (room: RoomRow) => string>>;

type Setting = keyof typeof announcements;

export function updateCapability(
  { config }: Core,
  cancelJobs: (tx: Tx, room: string, reason: string) => Promise<void>,
) {
  return defineCapability({
    name: "rooms_update",
    summary: "Change a room's settings. Its name stays as its id. For its owner, or an admin who is a member.",
    effect: "write",
    access: "inPerson",
    input: z.object({ room: RoomName, ...Settings.shape }),
    subject: ({ room }) => `#${room}`,
    result: Empty,
    async commit({ room: name, ...settings }, { caller, provenance }, tx) {
      const { id, admin } = caller.principal;
      const before = await requireRoom(tx, caller, name, config.current);
      if (!admin && id !== before.owner)
        throw new WardroomError("DENIED", `Only the room's owner, ${before.owner}, or an admin can change this.`);
      const room = withSettings(before, settings);
      const changed = (Object.keys(announcements) as Setting[]).filter((key) => room[key] !== before[key]);
      if (changed.length === 0) return;

      if (room.isDefault > before.isDefault && !admin)
        throw new WardroomError("DENIED", "Only an admin can make new people join a room.");
      await checkKindOfRoom(tx, config.current, before, changed);
      if (changed.includes("ceiling")) await checkCeiling(tx, config.current, before, room.ceiling);
      if (changed.includes("owner")) await checkOwner(tx, config.current, room);
      if (room.joinable && room.ceiling === "restricted") throw new WardroomError("CONFLICT", RESTRICTED_NEVER_OPENS);
      if (room.isDefault && !room.joinable)
        throw new WardroomError("CONFLICT", "New people can be added only to an open room.");

      if (room.archived > before.archived) await cancelJobs(tx, name, `${id} archived the room.`);
      if (room.joinable < before.joinable) await roomClosed.record(tx, room);
      if (changed.includes("owner")) await ownerChanged.record(tx, room);
      const voices = changed.some(isText) ? mergeProvenance(provenanceIn(room), provenance) : provenanceIn(room);
      await changeRoom(tx, { ...room, provenance: JSON.stringify(voices) });
      for (const key of changed) {
        const notice = {
          text: `${id} ${announcements[key](room)}`,
          provenance: isText(key) ? provenance : NO_PROVENANCE,
        };
        await postNotice(tx, { room: name, ...notice, detail: { kind: "room" } });
      }
    },
  });
}

/** These settings hold someone's words, so they carry that person's voice. */
function isText(setting: Setting): boolean {
  return setting === "title" || setting === "topic";
}

function withSettings(room: RoomRow, settings: z.output<typeof Settings>): RoomRow {
  const joinable = Number(settings.open ?? room.joinable);
  return {
    ...room,
    title: (settings.title ?? room.title) || null,
    topic: (settings.topic ?? room.topic) || null,
    joinable,
    isDefault: Number(settings.default ?? (joinable && room.isDefault)),
    archived: Number(settings.archived ?? room.archived),
    owner: settings.owner ?? room.owner,
    ceiling: settings.ceiling ?? room.ceiling,
  };
}

/** Throws if the room is private, or belongs to the server or to a channel, and these settings do not apply to it. */
async function checkKindOfRoom(reader: Reader, config: Config, room: RoomRow, changed: Setting[]): Promise<void> {
  if ((room.agent || room.direct) && changed.some((key) => key !== "topic" && key !== "ceiling"))
    throw new WardroomError("DENIED", "Only a private room's topic and ceiling can change. Create a room instead.");
  if (changed.every((key) => isText(key) || key === "ceiling")) return;
  const refusal = await whyMembersAreFixed(reader, config, room);
  if (refusal || room.name.includes("~"))
    throw new WardroomError(
      "DENIED",
      `This room cannot be opened, archived or handed over. ${refusal ?? "The server keeps it."}`,
    );
}

async function checkOwner(reader: Reader, config: Config, { name, owner }: RoomRow): Promise<void> {
  if ((await findMembership(reader, name, owner)) && (await findPrincipal(reader, config, owner))?.kind === "person")
    return;
  throw new WardroomError("NOT_FOUND", `There is no person named "${owner}" in this room to own it.`);
}

async function checkCeiling(reader: Reader, config: Config, room: RoomRow, ceiling: Classification): Promise<void> {
  const restriction = await restrictionOn(reader, config, room, "ceiling");
  if (restriction) throw new WardroomError("DENIED", restriction);
  // People's messages have no classification of their own, so only the room's ceiling protects them.
  if (room.ceiling === "restricted")
    throw new WardroomError("CONFLICT", "What was said here is restricted, so the room stays so. Create another.");
  const lower = room.agent && ceiling === "restricted" ? agentCeilingsBelow(config, room.agent, ceiling) : [];
  if (lower.length > 0) {
    const message = `@${room.agent} could no longer answer here. ${lower.map(describeCeiling).join(" ")}`;
    throw new WardroomError("CONFLICT", message);
  }
}
