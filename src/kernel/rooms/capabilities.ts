import { z } from "zod";
import { Ceiling, Handle } from "../config/fields.ts";
import { agentNamed } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { roomLabel } from "../gate/audience.ts";
import { askerOf, inPerson } from "../gate/caller.ts";
import { defineCapability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import { covers, describePause, storedPauses } from "../gate/pauses.ts";
import { findPrincipal } from "../identity/principals.ts";
import type { RoomRow } from "../store/schema/rooms.ts";
import { ATTACHMENT_VOICE } from "./attachments.ts";
import { audienceForReading, isOutsideJobRoom, readableRoom, readableRooms } from "./audience.ts";
import { EventId, eventForAudience, provenanceIn, showEvent } from "./events.ts";
import { checkHeadingMayBeShown, headingOf, Title, Topic } from "./heading.ts";
import { readHistory, threadsUnder } from "./history.ts";
import { roomLimits } from "./limits.ts";
import { checkMayBeMember } from "./members.ts";
import { mutedRoomsOf } from "./mutes.ts";
import { provenanceOfMessages, readableSince } from "./reading.ts";
import { EventPage, NamedRoom, RoomView } from "./results.ts";
import { retentionFields, retentionFrom, retentionOf } from "./retention.ts";
import { createRoom, membersOf, NewRoomName, RoomName } from "./rooms.ts";
import { RESTRICTED_NEVER_OPENS } from "./update.ts";

export function roomCapabilities({ store, config, clock }: Core) {
  return [
    defineCapability({
      name: "rooms_create",
      summary: "Create a room. You own it, and are a member.",
      effect: "write",
      access: "people",
      input: z.object({
        name: NewRoomName.describe("Its id, which never changes."),
        title: Title.optional(),
        topic: Topic.optional(),
        open: z.boolean().default(false).describe("Let any person find it, join it and read its history."),
        members: z.array(Handle).max(10_000).default([]).describe("Handles of people and agents."),
        serial: z.boolean().default(false).describe("Run the room's jobs strictly one at a time."),
        ceiling: Ceiling,
        ...retentionFields,
      }),
      result: NamedRoom,
      async commit({ name, title, topic, open, members, serial, ceiling, ...kept }, { caller, provenance }, tx) {
        if (open && ceiling === "restricted") throw new WardroomError("CONFLICT", RESTRICTED_NEVER_OPENS);
        if (open || title || topic) checkHeadingMayBeShown(name, ceiling, provenance);
        for (const member of members) await checkMayBeMember(tx, config.current, member);
        const room = {
          name,
          title: title || null,
          topic: topic || null,
          joinable: Number(open),
          owner: askerOf(caller).id,
          serial: Number(serial),
          ceiling,
          ...retentionFrom(kept),
          provenance: JSON.stringify({ ...provenance, level: "public" }),
        };
        if (await createRoom(tx, room, [caller.principal.id, ...members])) return { name };
        throw new WardroomError("CONFLICT", `A room named "${name}" already exists. Choose another name.`);
      },
    }),
    defineCapability({
      name: "rooms_private",
      summary: "Open your private room with an agent. Every message there asks it.",
      effect: "write",
      access: "inPerson",
      input: z.object({ agent: Handle }),
      result: NamedRoom,
      async commit({ agent }, { caller }, tx) {
        const ceiling = agentNamed(config.current, agent)?.ceiling;
        if (!ceiling) throw new WardroomError("NOT_FOUND", `There is no agent named "${agent}".`);
        const owner = caller.principal.id;
        const name = `${owner}~${agent}`;
        await createRoom(tx, { name, owner, agent, ceiling }, [agent]);
        return { name };
      },
    }),
    defineCapability({
      name: "rooms_direct",
      summary: "Open your direct messages with another person. Nobody else can join them.",
      effect: "write",
      access: "inPerson",
      input: z.object({ person: Handle }),
      result: NamedRoom,
      async commit({ person }, { caller: { principal } }, tx) {
        if (principal.kind !== "person" || person === principal.id)
          throw new WardroomError("INVALID_INPUT", "Direct messages are between you and one other person.");
        if ((await findPrincipal(tx, config.current, person))?.kind !== "person")
          throw new WardroomError("NOT_FOUND", `There is no person named "${person}".`);
        const name = [principal.id, person].sort().join("~");
        await createRoom(tx, { name, owner: principal.id, direct: 1, ceiling: Ceiling.parse(undefined) }, [person]);
        return { name };
      },
    }),
    defineCapability({
      name: "rooms_list",
      summary: "List your rooms and their members.",
      effect: "read",
      access: "members",
      input: z.object({}),
      result: z.object({ rooms: z.array(RoomView) }),
      async run(_, { caller, read }) {
        const pauses = inPerson(caller) ? await storedPauses(store) : [];
        const muted = inPerson(caller) ? await mutedRoomsOf(store, caller.principal.id) : [];
        const show = async (room: RoomRow) => {
          const { name, owner, agent, serial, ceiling } = room;
          const members = await membersOf(store, name);
          const paused = pauses
            .filter((it) => members.some((agent) => covers(it, { agent, room: name })))
            .map(describePause);
          const kind = { ...(agent && { agent }), ...(room.direct === 1 && { direct: true }) };
          return {
            ...headingOf(room),
            owner,
            ...(room.joinable === 1 && { open: true }),
            ...(room.isDefault === 1 && { default: true }),
            ...(room.archived === 1 && { archived: true }),
            ...(muted.includes(name) && { muted: true }),
            serial: serial === 1,
            ceiling,
            ...kind,
            ...retentionOf(room),
            members,
            ...(paused.length > 0 && { paused }),
          };
        };
        const rooms = await readableRooms(store, caller, config.current);
        // A room's name, title and topic carry their authors' voices. The job already knows its own room's name.
        for (const room of rooms)
          if (caller.job && (room.name !== caller.job.room || room.title || room.topic)) read(provenanceIn(room));
        return { rooms: await Promise.all(rooms.map(show)) };
      },
    }),
    defineCapability({
      name: "rooms_read",
      summary: "Read a room's messages, oldest first. Set latest to get the most recent ones.",
      effect: "read",
      access: "members",
      input: z.object({
        room: RoomName,
        after: EventId.optional().describe("Only events after this one."),
        before: EventId.optional().describe("Only events before this one."),
        thread: EventId.optional().describe("Only the replies to this message."),
        main: z.boolean().optional().describe("Leave out the replies in threads, and count them instead."),
        latest: z.boolean().optional().describe("Give the newest events that match, not the oldest."),
        limit: z.int().min(1).max(1000).default(100),
      }),
      result: EventPage,
      async run(span, { caller, read }) {
        const audience = await audienceForReading(store, caller, span.room, config.current);
        const room = await readableRoom(store, caller, span.room, config.current, audience);
        const isHidden = room.hidesPast && (caller.job || caller.principal.kind === "person");
        const { rows, more } = await readHistory(store, {
          ...span,
          after: Math.max(span.after ?? 0, isHidden ? room.forgot : 0),
          since: caller.job && readableSince(room, clock.now()),
          characters: caller.job ? roomLimits.jobPageCharacters : roomLimits.pageCharacters,
        });
        if (isOutsideJobRoom(caller, span.room)) read(roomLabel(span.room));
        const shown = rows.map((row) => eventForAudience(row, audience, caller.job?.without));
        const events = shown.map(showEvent);
        if (caller.job) read(provenanceOfMessages(shown));
        // A file's name is as untrusted as its content.
        if (events.some(({ attachments }) => attachments)) read(ATTACHMENT_VOICE);
        return { events, more, ...(span.main && { threads: await threadsUnder(store, rows) }) };
      },
    }),
  ];
}
