import type { Kysely } from "kysely";
import type { Config } from "../../kernel/config/schema.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { type Audience, mayRead } from "../../kernel/gate/audience.ts";
import type { Caller, JobScope } from "../../kernel/gate/caller.ts";
import { comesFromAny, type Provenance } from "../../kernel/gate/provenance.ts";
import { audienceOf, roomAudience } from "../../kernel/rooms/audience.ts";
import { provenanceIn } from "../../kernel/rooms/events.ts";
import { findRoom } from "../../kernel/rooms/rooms.ts";
import { listIn, query } from "../../kernel/store/query.ts";
import type { Tables } from "../../kernel/store/tables.ts";
import type { Reader, Tx } from "../../kernel/store/transaction.ts";
import { keptNotes } from "./rows.ts";
import type { NoteRow } from "./tables.ts";

/** Sorts after every id. */
const END = "z";

const ofJob = query((db, $: { agent: string; room: string; asker: string; leastShareable: number; now: number }) =>
  keptNotes(db, $.now)
    .where("notes.agent", "=", $.agent)
    .where((eb) =>
      eb.or([
        eb("notes.person", "=", $.asker).and("shareable", ">=", $.leastShareable),
        eb("notes.room", "=", $.room).and("notes.person", "is", null),
      ]),
    )
    .orderBy("notes.id", "desc"),
);

function selectOfPerson(db: Kysely<Tables>, { handle, now }: { handle: string; now: number }) {
  return keptNotes(db, now).where((eb) => {
    const rooms = eb.selectFrom("members").select("members.room").where("handle", "=", handle);
    return eb("notes.person", "=", handle).or(eb("notes.person", "is", null).and("notes.room", "in", rooms));
  });
}

const pageOfPerson = query((db, $: { handle: string; before: string; limit: number; now: number }) =>
  selectOfPerson(db, $).where("notes.id", "<", $.before).orderBy("notes.id", "desc").limit($.limit),
);
const namedOfPerson = query((db, $: { handle: string; ids: string; now: number }, dialect) =>
  selectOfPerson(db, $).where("notes.id", "in", listIn($.ids, dialect)).orderBy("notes.id", "desc"),
);

/** The notes that a job may read. */
export interface JobMemory {
  /** The asker, if they are the job's whole audience. A note that the job saves is then theirs, and not the room's. */
  person: string | null;
  /** Newest first. */
  notes: NoteRow[];
}

/** Returns whether nobody but the asker and the agent can ever see what is said in this job's room. */
function isForAskerAlone({ viewers, openRoom }: Audience, agent: string, { asker, provenance }: JobScope): boolean {
  const isLocal = asker.kind === "person" && asker.origin === undefined;
  // An agent's editors limit what its job may read, but they do not see a private room.
  const insiders = [asker.id, agent, ...(provenance.editors ?? [])];
  return isLocal && !openRoom && viewers.every(({ id }) => insiders.includes(id));
}

/** Returns nothing for a guest, which another agent has asked in a room that it is not a member of. */
export async function memoryOfJob(
  reader: Reader,
  caller: Caller & { job: JobScope },
  config: Config,
  now: number,
): Promise<JobMemory | undefined> {
  const { principal, job } = caller;
  const [room, audience] = await Promise.all([
    findRoom(reader, caller, job.room, config),
    audienceOf(reader, caller, config),
  ]);
  if (!room) return undefined;
  const isPrivate = room.agent !== null && isForAskerAlone(await roomAudience(reader, room, config), principal.id, job);
  const person = isPrivate ? job.asker.id : null;
  const leastShareable = person === null ? 1 : 0;
  const rows = await reader.all(ofJob, {
    agent: principal.id,
    room: job.room,
    asker: job.asker.id,
    leastShareable,
    now,
  });
  const hiddenUpTo = room.hidesPast && room.forgot > 0 ? room.forgot : -1;
  // As with a room's messages, its other members' ceilings do not limit what is already there.
  const here = { ...audience, ceiling: job.ceiling };
  const notes = rows.filter((note) => {
    const provenance = provenanceIn(note);
    if (comesFromAny(provenance, job.without)) return false;
    return note.room === job.room
      ? note.event > hiddenUpTo && mayRead(here, provenance)
      : mayRead(audience, provenance);
  });
  return { person, notes };
}

/** Either the notes with these ids, or a page of the newest before an id. */
export interface Selection {
  ids?: string[] | undefined;
  before?: string | undefined;
  limit: number;
}

/** Newest first. `next` is the `before` of the following page, if there is one. */
export interface NotePage {
  notes: NoteRow[];
  next: string | undefined;
}

/** Returns notes that the caller may read. For a person, those are their own and their rooms', of every agent. */
export async function visibleNotes(
  reader: Reader,
  caller: Caller,
  config: Config,
  now: number,
  { ids, before = END, limit }: Selection,
): Promise<NotePage> {
  const { principal, job } = caller;
  const pageOf = (rows: NoteRow[]): NotePage => ({
    notes: rows.slice(0, limit),
    next: rows.length > limit ? rows[limit - 1]?.id : undefined,
  });
  if (job) {
    const { notes = [] } = (await memoryOfJob(reader, { ...caller, job }, config, now)) ?? {};
    return pageOf(notes.filter(({ id }) => (ids ? ids.includes(id) : id < before)));
  }
  const handle = principal.id;
  const [rows, audience] = await Promise.all([
    ids
      ? reader.all(namedOfPerson, { handle, ids: JSON.stringify(ids), now })
      : reader.all(pageOfPerson, { handle, before, limit: limit + 1, now }),
    audienceOf(reader, caller, config),
  ]);
  const { notes, next } = pageOf(rows);
  const isVisible = (note: NoteRow): boolean =>
    note.event > (audience.joinedAfter?.get(note.room) ?? -1) && mayRead(audience, provenanceIn(note));
  return { notes: notes.filter(isVisible), next };
}

/** Returns a note that the caller may read. One that they may not gives the same error as one that does not exist. */
export async function requireNote(tx: Tx, caller: Caller, config: Config, id: string): Promise<NoteRow> {
  const [note] = (await visibleNotes(tx, caller, config, tx.now, { ids: [id], limit: 1 })).notes;
  if (!note) throw new WardroomError("NOT_FOUND", "There is no such note. memory_list shows the notes and their ids.");
  return note;
}

/** Returns what a job takes on by reading a note. */
export function provenanceOfNote(note: NoteRow): Provenance {
  if (note.person === null) return provenanceIn(note);
  return { ...provenanceIn(note), ownNotes: note.shareable ? "shareable" : "private" };
}
