import { z } from "zod";
import { Handle } from "../../kernel/config/fields.ts";
import { agentNamed } from "../../kernel/config/schema.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { type Call, defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { provenanceIn, settledEventId } from "../../kernel/rooms/events.ts";
import { findMembership, RoomName, requireRoom } from "../../kernel/rooms/rooms.ts";
import { Note, NoteId, NoteText, Saved, showNote } from "./results.ts";
import { addNote, changeNote } from "./rows.ts";
import type { NoteRow } from "./tables.ts";
import { requireNote } from "./visibility.ts";

/** Returns the note as the caller's own words. It keeps its readers and level, which come from what it draws on. */
function vouchedFor(note: NoteRow, { caller, provenance: { voices } }: Call): NoteRow {
  const { level, readers } = provenanceIn(note);
  return { ...note, provenance: JSON.stringify({ voices, level, readers }), confirmedBy: caller.principal.id };
}

/** The capabilities with which people correct what agents know. No rule gives them to a model. */
export function curationCapabilities({ config }: Core) {
  return [
    defineCapability({
      name: "memory_add",
      summary: "Write a note for an agent: about you, or with a room, for that room.",
      effect: "write",
      access: "inPerson",
      input: z.object({ agent: Handle, room: RoomName.optional(), text: NoteText }),
      subject: ({ agent }) => agent,
      result: Saved,
      async commit({ agent, room: name, text }, { caller, provenance }, tx) {
        const { id, kind } = caller.principal;
        if (kind !== "person") throw new WardroomError("INVALID_INPUT", "Only a person with an account writes notes.");
        if (!agentNamed(config.current, agent))
          throw new WardroomError("NOT_FOUND", `There is no agent named "${agent}".`);
        const room = name === undefined ? undefined : await requireRoom(tx, caller, name, config.current);
        if (room && !(await findMembership(tx, room.name, agent)))
          throw new WardroomError("NOT_FOUND", `${agent} is not in "${room.name}".`);
        const isOwn = !room || (room.agent === agent && room.owner === id);
        // It dates from after the newest event, so that a room whose past was just hidden still shows it.
        const place = {
          person: isOwn ? id : null,
          room: room?.name ?? `${id}~${agent}`,
          event: (await settledEventId(tx)) + 1,
        };
        const note = { agent, ...place, text, shareable: 0, confirmedBy: id };
        return { id: await addNote(tx, { ...note, provenance: JSON.stringify(provenance) }) };
      },
    }),
    defineCapability({
      name: "memory_edit",
      summary: "Change a note's text, which gives it your voice, or whether one of your own notes is shareable.",
      effect: "write",
      access: "inPerson",
      input: z.object({
        id: NoteId,
        text: NoteText.optional(),
        shareable: z.boolean().optional().describe("Let the agent use it in any room where you ask."),
      }),
      result: Note,
      async commit({ id, text, shareable }, call, tx) {
        const before = await requireNote(tx, call.caller, config.current, id);
        if (shareable && before.person === null)
          throw new WardroomError("INVALID_INPUT", "A room's note stays in that room. Only your own can be shareable.");
        const edited = text === undefined ? before : { ...vouchedFor(before, call), text };
        const after = { ...edited, shareable: Number(shareable ?? before.shareable) };
        await changeNote(tx, before, after);
        return showNote(after);
      },
    }),
    defineCapability({
      name: "memory_confirm",
      summary: "Vouch for a note. It takes your voice in place of those that shaped it.",
      effect: "write",
      access: "inPerson",
      input: z.object({
        id: NoteId,
        text: NoteText.optional().describe("The text that you read. If the note has changed since, nothing is done."),
      }),
      result: Note,
      async commit({ id, text }, call, tx) {
        const before = await requireNote(tx, call.caller, config.current, id);
        if (text !== undefined && text !== before.text)
          throw new WardroomError("CONFLICT", "Someone has changed this note. Read it again before you confirm it.");
        const after = vouchedFor(before, call);
        await changeNote(tx, before, after);
        return showNote(after);
      },
    }),
  ];
}
