import { z } from "zod";
import { WardroomError } from "../../kernel/errors.ts";
import { type Caller, inPerson, type JobScope } from "../../kernel/gate/caller.ts";
import { type Call, defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { checkNoCredential } from "../../kernel/gate/credentials.ts";
import { ceilingAdmits, type Provenance } from "../../kernel/gate/provenance.ts";
import { Empty } from "../../kernel/gate/results.ts";
import { provenanceOfSender } from "../../kernel/jobs/post-message.ts";
import { jobById } from "../../kernel/jobs/rows.ts";
import { provenanceIn } from "../../kernel/rooms/events.ts";
import { recheckSources } from "../knowledge/recheck.ts";
import { memoryLimits } from "./limits.ts";
import { Note, NoteId, NoteText, Saved, showNote } from "./results.ts";
import { addNote, deleteNote } from "./rows.ts";
import { rankNotes } from "./search.ts";
import type { NoteRow } from "./tables.ts";
import { memoryOfJob, provenanceOfNote, requireNote, visibleNotes } from "./visibility.ts";

/** A person's model client is left out, because nothing says who will see what it reads. */
const isJobOrPerson = (caller: Caller): boolean => caller.job !== undefined || inPerson(caller);

function show(notes: NoteRow[], { read }: Call): Note[] {
  for (const note of notes) read(provenanceOfNote(note));
  return notes.map(showNote);
}

/** The capabilities with which a job keeps notes, and with which a job or a person reads and deletes them. */
export function memoryCapabilities({ store, config, clock }: Core) {
  return [
    defineCapability({
      name: "memory_save",
      summary:
        "Keep a short note for later conversations. In a private room it is that person's, and elsewhere the room's. " +
        "To change a note, forget it and save another.",
      effect: "write",
      access: "rules",
      only: ({ job }) => job !== undefined,
      input: z.object({ text: NoteText.describe("One fact or preference, which makes sense by itself.") }),
      result: Saved,
      // A note keeps the job's voices, so whatever reads it later is held up just as this job is.
      contained: () => true,
      async commit({ text }, call, tx) {
        const [agent, job] = [call.caller.principal.id, call.caller.job as JobScope];
        checkNoCredential(text, config.current);
        const provenance = provenanceOfSender(agent, await recheckSources(tx, call.provenance), config.current);
        const memory = await memoryOfJob(tx, { ...call.caller, job }, config.current, tx.now);
        if (!memory)
          throw new WardroomError("DENIED", `${agent} is only a guest in this room, so it keeps no notes here.`);
        const { person, notes } = memory;
        const same = notes.find((it) => it.text === text && it.person === person && addsNothing(it, provenance));
        if (same) return { id: same.id };
        const event = (await jobById(tx, job.id))?.event ?? 0;
        const note = { agent, person, room: job.room, event, text, shareable: 0, confirmedBy: null };
        return { id: await addNote(tx, { ...note, provenance: JSON.stringify(provenance) }) };
      },
    }),
    defineCapability({
      name: "memory_list",
      summary: "List the notes that are kept for this person or room, newest first.",
      effect: "read",
      access: "people",
      only: isJobOrPerson,
      input: z.object({
        ids: z.array(NoteId).min(1).max(memoryLimits.pageNotes).optional().describe("Only these notes."),
        before: NoteId.optional().describe("The `next` of the page before."),
      }),
      result: z.object({ notes: z.array(Note), next: z.string().optional() }),
      async run(input, call) {
        const selection = { ...input, limit: memoryLimits.pageNotes };
        const { notes, next } = await visibleNotes(store, call.caller, config.current, clock.now(), selection);
        return { notes: show(notes, call), next };
      },
    }),
    defineCapability({
      name: "memory_search",
      summary: "Find notes by their words, best first.",
      effect: "read",
      access: "people",
      only: isJobOrPerson,
      input: z.object({ query: z.string().min(1).max(200) }),
      result: z.object({
        notes: z.array(Note),
        partial: z.literal(true).optional().describe("The oldest notes were not searched."),
      }),
      async run({ query }, call) {
        const selection = { limit: memoryLimits.searchedNotes };
        const { notes, next } = await visibleNotes(store, call.caller, config.current, clock.now(), selection);
        const found = rankNotes(notes, query).slice(0, memoryLimits.searchResults);
        return { notes: show(found, call), ...(next !== undefined && { partial: true as const }) };
      },
    }),
    defineCapability({
      name: "memory_forget",
      summary: "Delete a note.",
      effect: "write",
      access: "people",
      only: isJobOrPerson,
      input: z.object({ id: NoteId }),
      result: Empty,
      async commit({ id }, { caller }, tx) {
        const note = await requireNote(tx, caller, config.current, id);
        const { job } = caller;
        if (job && note.person && !(await memoryOfJob(tx, { ...caller, job }, config.current, tx.now))?.person) {
          throw new WardroomError("DENIED", `Only ${note.person} can delete that, in private or on the Memory page.`);
        }
        await deleteNote(tx, note);
      },
    }),
  ];
}

/** Returns whether a stored note is at least as trusted and as widely readable as a new one would be. */
function addsNothing(note: NoteRow, { voices, level }: Provenance): boolean {
  const stored = provenanceIn(note);
  return (
    stored.voices.every((voice) => voices.includes(voice)) && ceilingAdmits(level, stored.level) && !stored.readers
  );
}
