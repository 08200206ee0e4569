import type { JobScope } from "../../kernel/gate/caller.ts";
import type { JobRun } from "../../kernel/jobs/executor.ts";
import { steersOf } from "../../kernel/jobs/rows.ts";
import { PHASE_COLUMNS, type PhaseColumns } from "../../kernel/jobs/states.ts";
import { detailIn, eventById } from "../../kernel/rooms/events.ts";
import { listIn, numbersIn, query } from "../../kernel/store/query.ts";
import type { JobRow } from "../../kernel/store/schema/jobs.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";
import type { Reader } from "../../kernel/store/transaction.ts";
import { modelAgentLimits } from "../limits.ts";

const { recentMessages, historyMessages, historyCharacters } = modelAgentLimits;
const PAGE = 100;

/** Where a job was asked. A partner's room has an agent too, but each of its threads is a conversation of its own. */
export type Place = "private" | "thread" | "room";

export function placeOf({ room, caller }: Pick<JobRun, "room"> & { caller: { job: JobScope } }): Place {
  if (room.agent && caller.job.asker.kind !== "partner") return "private";
  return caller.job.thread ? "thread" : "room";
}

export type EarlierJob = Pick<JobRow, "id" | "event" | "thread" | "asker" | "reply" | "retriedAs" | "steps"> &
  PhaseColumns;

export interface History {
  /** Oldest first. */
  rows: EventRow[];
  /** The ids of the messages between this asker and this agent in the main timeline. */
  exchange: Set<number>;
  /** The id of the newest message that a limit on reading left out, or 0 if none was. */
  newestLeftOut: number;
}

const newest = (place: Place) =>
  query((db, $: { room: string; thread: number | null; after: number; before: number; limit: number }) =>
    db
      .selectFrom("events")
      .selectAll()
      .where((eb) => (place === "thread" ? eb("thread", "=", $.thread) : eb("room", "=", $.room)))
      .$if(place === "room", (select) => select.where("thread", "is", null))
      .where("type", "=", "message")
      .where("id", ">", $.after)
      .where("id", "<", $.before)
      .orderBy("id", "desc")
      .limit($.limit),
  ).with({ merges: true });
const newestIn = { private: newest("private"), thread: newest("thread"), room: newest("room") };

/** Reads a page of jobs, and returns only those that can have a message after the event `after`. */
const exchangeJobs = query((db, $: { room: string; agent: string; asker: string; before: number; after: number }) =>
  db
    .selectFrom(
      db
        .selectFrom("jobs")
        .select(["seq", "event", "reply", "steers", "retryOf"])
        .where("thread", "is", null)
        .where("room", "=", $.room)
        .where("agent", "=", $.agent)
        .where("asker", "=", $.asker)
        .where("seq", "<", $.before)
        .orderBy("seq", "desc")
        .limit(PAGE)
        .as("page"),
    )
    .selectAll()
    // A retry can answer a much older request than the jobs around it do, so it must not end the paging.
    .where((eb) =>
      eb.or([
        eb("event", ">", $.after),
        eb("reply", ">", $.after),
        eb("steers", "!=", "[]"),
        eb("retryOf", "is not", null),
      ]),
    )
    .orderBy("seq", "desc"),
).with({ merges: true });
const eventsByIds = query((db, $: { ids: string }, dialect) =>
  db.selectFrom("events").selectAll().where("id", "in", numbersIn($.ids, dialect)),
).with({ merges: true });
const jobsByIds = query((db, $: { ids: string }, dialect) =>
  db
    .selectFrom("jobs")
    .select(["id", "event", "thread", "asker", "reply", "retriedAs", "steps", ...PHASE_COLUMNS])
    .where("id", "in", listIn($.ids, dialect)),
).with({ merges: true });
const agentMessagesSince = query((db, $: { room: string; agent: string; after: number; until: number }) =>
  db
    .selectFrom("events")
    .selectAll()
    .where("room", "=", $.room)
    .where("sender", "=", $.agent)
    .where("id", ">", $.after)
    .where("at", "<=", $.until)
    .orderBy("id")
    .limit(PAGE),
).with({ merges: true });

const withReplies = query((db, $: { ids: string; before: number }, dialect) =>
  db
    .selectFrom("events")
    .select("thread")
    .distinct()
    .where("thread", "in", numbersIn($.ids, dialect))
    .where("id", "<", $.before),
).with({ merges: true });

/** Returns those of these messages that had a thread under them before an event. */
export async function threadsAmong(reader: Reader, ids: number[], before: number): Promise<Set<number | null>> {
  const rows = ids.length === 0 ? [] : await reader.all(withReplies, { ids: JSON.stringify(ids), before });
  return new Set(rows.map(({ thread }) => thread));
}

export async function earlierJobs(reader: Reader, ids: string[]): Promise<EarlierJob[]> {
  return ids.length === 0 ? [] : reader.all(jobsByIds, { ids: JSON.stringify(ids) });
}

export async function messagesByIds(reader: Reader, ids: number[]): Promise<EventRow[]> {
  const rows = ids.length === 0 ? [] : await reader.all(eventsByIds, { ids: JSON.stringify(ids) });
  return rows.sort((a, b) => a.id - b.id);
}

interface HistoryRange {
  /** Only messages after this event. */
  after: number;
  /** When the job started. Later answers are left out, so that a resumed job sees the same. */
  until: number;
  /** How many characters of other people's messages in a shared room to include. */
  recentCharacters: number;
}

/** Reads the messages of a job's conversation, whoever may see them. */
export async function readHistory(reader: Reader, run: JobRun, range: HistoryRange): Promise<History> {
  const { job, message, room } = run;
  if (room.guestMessages) {
    const ids = room.guestMessages.filter((id) => id > range.after && id < message.id);
    return { rows: await messagesByIds(reader, ids), exchange: new Set(ids), newestLeftOut: 0 };
  }
  const place = placeOf(run);
  const page = (before: number, limit: number): Promise<EventRow[]> =>
    reader.all(newestIn[place], { room: job.room, thread: job.thread, after: range.after, before, limit });

  const nearby = place === "room" ? page(message.id, recentMessages) : threadOpening(reader, job.thread);
  const [own, surrounding, late] = await Promise.all([
    newestThatFit(place === "room" ? exchangePages(reader, run, range.after, nearby) : pagesOf(page, message.id)),
    nearby,
    answersSince(reader, run, range.until),
  ]);
  const ownIds = new Set(own.rows.map(({ id }) => id));
  const others = surrounding.filter(({ id }) => !ownIds.has(id));
  const kept = place === "room" ? firstCharacters(others, range.recentCharacters) : others;
  const byId = new Map([...own.rows, ...kept, ...late].map((row) => [row.id, row]));
  const exchange = [...own.rows, ...late].filter((row) => row.thread === null);
  return {
    rows: [...byId.values()]
      .filter((row) => row.type === "message" && row.id > range.after && (row.id < message.id || late.includes(row)))
      .sort((a, b) => a.id - b.id),
    exchange: new Set(exchange.map(({ id }) => id)),
    newestLeftOut: own.newestLeftOut,
  };
}

async function* pagesOf(
  page: (before: number, limit: number) => Promise<EventRow[]>,
  start: number,
): AsyncGenerator<EventRow[]> {
  for (let before = start; ; ) {
    const rows = await page(before, PAGE);
    yield rows;
    if (rows.length < PAGE) return;
    before = (rows.at(-1) as EventRow).id;
  }
}

/**
 * Yields the asker's requests to this agent in the main timeline, with their steering messages and replies, newest
 * first.
 */
async function* exchangePages(
  reader: Reader,
  { job, message }: JobRun,
  after: number,
  alreadyRead: Promise<EventRow[]>,
): AsyncGenerator<EventRow[]> {
  for (let before = job.seq; ; ) {
    const jobs = await reader.all(exchangeJobs, { room: job.room, agent: job.agent, asker: job.asker, before, after });
    const ids = jobs.flatMap((it) => [it.event, it.reply ?? 0, ...steersOf(it)]);
    const wanted = new Set(ids.filter((id) => id > after && id < message.id));
    const known = (await alreadyRead).filter(({ id }) => wanted.delete(id));
    yield [...known, ...(await messagesByIds(reader, [...wanted]))].sort((a, b) => b.id - a.id);
    const oldest = jobs[PAGE - 1];
    if (!oldest) return;
    before = oldest.seq;
  }
}

async function newestThatFit(pages: AsyncGenerator<EventRow[]>): Promise<Omit<History, "exchange">> {
  const rows: EventRow[] = [];
  let characters = 0;
  for await (const page of pages) {
    for (const row of page) {
      characters += row.text.length;
      if (rows.length === historyMessages || characters > historyCharacters) return { rows, newestLeftOut: row.id };
      rows.push(row);
    }
  }
  return { rows, newestLeftOut: 0 };
}

/** Includes the message that passes the limit, so that one long message is not lost. */
function firstCharacters(rows: EventRow[], limit: number): EventRow[] {
  let characters = 0;
  return rows.filter(({ text }) => {
    const fits = characters < limit;
    characters += text.length;
    return fits;
  });
}

/** Returns a thread's first message, with the request that it answered or the replies that it got. */
export async function threadOpening(reader: Reader, thread: number | null): Promise<EventRow[]> {
  const root = thread ? await eventById(reader, thread) : undefined;
  if (!root) return [];
  const started = detailIn(root).jobs?.map(({ id }) => id) ?? [];
  const jobs = await earlierJobs(reader, root.job ? [root.job, ...started] : started);
  const others = await messagesByIds(
    reader,
    jobs.flatMap(({ event, reply }) => [event, reply ?? 0]),
  );
  return [root, ...others.filter(({ room }) => room === root.room)];
}

/** Returns the agent's replies to earlier requests that were posted while this job was queued. */
async function answersSince(reader: Reader, run: JobRun, until: number): Promise<EventRow[]> {
  const { job, message } = run;
  const rows = await reader.all(agentMessagesSince, { room: job.room, agent: job.agent, after: message.id, until });
  const place = placeOf(run);
  const jobs = await earlierJobs(
    reader,
    rows.flatMap((row) => row.job ?? []),
  );
  const isHere = ({ thread, asker }: EarlierJob): boolean =>
    place === "private" || (thread === job.thread && (place === "thread" || asker === job.asker));
  const earlier = new Set(jobs.filter((it) => it.event < message.id && isHere(it)).map(({ id }) => id));
  return rows.filter((row) => row.job && earlier.has(row.job));
}
