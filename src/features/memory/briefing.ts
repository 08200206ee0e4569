import type { BriefedJob, Briefer, Briefing } from "../../executors/model/briefings.ts";
import { isoTime } from "../../kernel/clock.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { mergeProvenance, NO_PROVENANCE } from "../../kernel/gate/provenance.ts";
import { provenanceIn } from "../../kernel/rooms/events.ts";
import { memoryLimits } from "./limits.ts";
import type { NoteRow } from "./tables.ts";
import { memoryOfJob, provenanceOfNote } from "./visibility.ts";

const SAVE =
  "When you are told a preference or a fact that will matter in later conversations, keep it with memory_save.";
const NOTES = "[Wardroom: These are your notes from earlier conversations, newest first.]";
const STUBS = "[Wardroom: memory_list shows stubs by their ids. Your calls may then need an approval.]";

/** Shows its notes to an agent that has any of the memory capabilities. */
export const briefOnMemory: Briefer = (core, job) => {
  const names = job.view.entries.flatMap(({ capability: { name, upstream } }) =>
    name.startsWith("memory_") && !upstream ? [name] : [],
  );
  return names.length > 0 ? briefing(core, job, names) : undefined;
};

async function briefing({ store, config, clock }: Core, job: BriefedJob, names: string[]): Promise<Briefing> {
  const instructions = names.includes("memory_save") ? SAVE : undefined;
  // A test runs in no room. Its case holds the notes that its job was shown.
  if (!job.run.job.room) return { instructions };
  const { notes } = (await memoryOfJob(store, job.run.caller, config.current, clock.now())) ?? {};
  if (!notes) return {};
  if (notes.length === 0) return { instructions };

  const isSafe = await job.safeToRead(notes.flatMap((note) => provenanceIn(note).voices));
  const safe = new Set(notes.filter((note) => isSafe(provenanceIn(note))));
  const bytes = Math.min(job.bytes, memoryLimits.promptBytes);
  const whole = thatFit([...safe], bytes);
  // A stub holds only an id and a size, so it adds no voice.
  const stubs = notes.filter((note) => !safe.has(note)).slice(0, memoryLimits.promptStubs);
  const stubLines = stubs.map(({ id, text }) => JSON.stringify({ id, stub: `${text.length} characters` }));
  const leftOut = notes.length - whole.length - stubs.length;
  const lines = [
    NOTES,
    ...whole.map(lineOf),
    ...(stubs.length > 0 ? [...stubLines, STUBS] : []),
    ...(leftOut > 0 ? [`[Wardroom: ${leftOut} more notes are left out. memory_search finds them.]`] : []),
  ];
  const provenance = whole.map(provenanceOfNote).reduce(mergeProvenance, NO_PROVENANCE);
  return { instructions, material: { text: lines.join("\n"), provenance } };
}

/** Keeps the notes' order. Those that a person wrote or confirmed get space first, and then the newest. */
function thatFit(notes: NoteRow[], bytes: number): NoteRow[] {
  const chosen = new Set<NoteRow>();
  let left = bytes;
  for (const note of notes.toSorted((a, b) => Number(a.confirmedBy === null) - Number(b.confirmedBy === null))) {
    const size = Buffer.byteLength(lineOf(note));
    if (size > left) continue;
    left -= size;
    chosen.add(note);
  }
  return notes.filter((note) => chosen.has(note));
}

/** A note is quoted as JSON, so that its text cannot pose as anything around it. */
function lineOf({ id, person, text, createdAt }: NoteRow): string {
  return JSON.stringify({ id, for: person ?? "this room", saved: isoTime(createdAt).slice(0, 10), text });
}
