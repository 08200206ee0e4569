import { z } from "zod";
import { restrictionOn } from "../channels/channel.ts";
import { isoTime } from "../clock.ts";
import type { Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { mayRead } from "../gate/audience.ts";
import type { Caller } from "../gate/caller.ts";
import { defineCapability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import { Empty } from "../gate/results.ts";
import { messageEdited } from "../store/removals.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import type { EventRow, RoomRow } from "../store/schema/rooms.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import { audienceOf } from "./audience.ts";
import { detailIn, EventId, eraseEvent, eventById, postNotice, provenanceIn, reviseEvent } from "./events.ts";
import { copyToEvidence } from "./evidence.ts";
import { followOnEdit } from "./follows.ts";
import { roomLimits } from "./limits.ts";
import { checkNotArchived, RoomName, requireRoom } from "./rooms.ts";
import { checkText, MessageText } from "./text.ts";

// biome-ignore lint/complexity/useRegexLiterals: the compiler's target is older than this flag, which Node 20 has
const EMOJI = new RegExp(String.raw`^\p{RGI_Emoji}$`, "v");

export const Message = z.object({ room: RoomName, id: EventId.describe("The message.") });

interface OpenJobs {
  inRoom(reader: Reader, room: string): Promise<JobRow[]>;
  removeText(tx: Tx, removal: { deleted: EventRow; by: string }): Promise<void>;
}

/** Returns a message with its room, or throws if nobody may change it there. */
export async function changeableMessage(
  reader: Reader,
  caller: Caller,
  { room: name, id }: z.output<typeof Message>,
  config: Config,
): Promise<{ room: RoomRow; row: EventRow }> {
  const room = await requireRoom(reader, caller, name, config);
  checkNotArchived(room);
  const restriction = await restrictionOn(reader, config, room, "messages");
  if (restriction) throw new WardroomError("DENIED", restriction);
  const row = await eventById(reader, id);
  if (row?.room !== name || row.type !== "message" || detailIn(row).deleted)
    throw new WardroomError("NOT_FOUND", `There is no message ${id} in "${name}".`);
  return { room, row };
}

export async function checkReadable(reader: Reader, caller: Caller, row: EventRow, config: Config): Promise<void> {
  if (mayRead(await audienceOf(reader, caller, config), provenanceIn(row))) return;
  throw new WardroomError("DENIED", "This message is withheld from you.");
}

/** The capabilities that edit, delete and react to a message. None of them starts a job. */
export function messageChangeCapabilities(core: Core, jobs: OpenJobs) {
  const { store, config } = core;

  async function jobsOn(tx: Tx, { room, id }: EventRow): Promise<JobRow[]> {
    const open = await jobs.inRoom(tx, room);
    return open.filter(({ event, answer, reply, steers }) =>
      [event, answer, reply, ...JSON.parse(steers)].includes(id),
    );
  }

  return [
    defineCapability({
      name: "rooms_edit",
      summary: "Change the text of your own message. It is marked as edited, and a mention in it starts no job.",
      effect: "write",
      access: "inPerson",
      input: Message.extend({ text: MessageText }),
      result: Empty,
      async commit({ text, ...message }, { caller }, tx) {
        const { room, row } = await changeableMessage(tx, caller, message, config.current);
        const detail = detailIn(row);
        if (row.sender !== caller.principal.id || detail.trigger)
          throw new WardroomError("DENIED", "You can edit only what you wrote yourself.");
        if (room.evidence)
          throw new WardroomError("DENIED", "This room keeps evidence, so nothing is edited. Send a new message.");
        await checkReadable(tx, caller, row, config.current);
        checkText(text, detail.attachments?.length ?? 0);
        const [open] = await jobsOn(tx, row);
        if (open)
          throw new WardroomError("CONFLICT", `${open.agent} is working from this message. Stop its job, or wait.`);
        if (text !== row.text) await reviseEvent(tx, row, text, { ...detail, edited: isoTime(tx.now) });
        followOnEdit(tx, room, row, text);
        // An edit that only adds to the text takes nothing back.
        if (!text.includes(row.text)) await messageEdited.record(tx, row);
      },
    }),
    defineCapability({
      name: "rooms_delete",
      summary:
        "Delete a message with its attachments, and cancel its jobs. For its sender, the room's owner and admins.",
      effect: "write",
      access: "inPerson",
      input: Message,
      subject: ({ id }) => String(id),
      result: Empty,
      async run(message, { caller }) {
        const { id: by, admin } = caller.principal;
        const { evidence } = await requireRoom(store, caller, message.room, config.current);
        const copied = evidence ? await copyToEvidence(core, message.room) : 0;
        await store.write(async (tx) => {
          const { room, row } = await changeableMessage(tx, caller, message, config.current);
          const own = row.sender === by;
          if (!own && (room.direct || (!admin && by !== room.owner))) {
            const others = room.direct ? "" : ", the room's owner or an admin";
            throw new WardroomError("DENIED", `Only ${row.sender}${others} can delete this message.`);
          }
          if (room.evidence && copied < row.id)
            throw new WardroomError("UNAVAILABLE", "This message is not in the room's evidence yet. Try again.");
          await jobs.removeText(tx, { deleted: row, by });
          await eraseEvent(tx, row);
          if (own && !room.evidence) return;
          const kept = room.evidence ? ` The evidence keeps it, as event ${row.id}.` : "";
          const text = `${by} deleted a message${own ? "" : ` by ${row.sender}`}.${kept}`;
          await postNotice(tx, { room: room.name, thread: row.thread, text, detail: { kind: "room" } });
        });
      },
    }),
    defineCapability({
      name: "rooms_react",
      summary: "React to a message with an emoji, or take that back.",
      effect: "write",
      access: "inPerson",
      input: Message.extend({
        emoji: z.string().refine((text) => EMOJI.test(text), "must be a single one, such as 👍"),
        on: z.boolean().default(true).describe("False takes it back."),
      }),
      result: Empty,
      async commit({ emoji, on, ...message }, { caller }, tx) {
        const { row } = await changeableMessage(tx, caller, message, config.current);
        await checkReadable(tx, caller, row, config.current);
        const { reactions: before = {}, ...detail } = detailIn(row);
        const [me, those] = [caller.principal.id, before[emoji] ?? []];
        if (those.includes(me) === on) return;
        const changed = { ...before, [emoji]: on ? [...those, me] : those.filter((handle) => handle !== me) };
        const kept = Object.entries(changed).filter(([, handles]) => handles.length > 0);
        if (kept.length > roomLimits.emoji || Object.values(changed).flat().length > roomLimits.reactions)
          throw new WardroomError(
            "TOO_LARGE",
            `A message takes ${roomLimits.emoji} emoji and ${roomLimits.reactions} reactions.`,
          );
        await reviseEvent(tx, row, row.text, {
          ...detail,
          ...(kept.length > 0 && { reactions: Object.fromEntries(kept) }),
        });
      },
    }),
  ];
}
