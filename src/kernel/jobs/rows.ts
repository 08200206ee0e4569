import type { Kysely } from "kysely";
import { type Footprint, roomLock, underRoomLock } from "../store/locks.ts";
import { columns, query } from "../store/query.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import { defineSequence } from "../store/sequences.ts";
import type { Tables } from "../store/tables.ts";
import { type Reader, Tx } from "../store/transaction.ts";
import {
  awaitingAnswer,
  byId,
  laneLength,
  noteInserted,
  noteLanePassed,
  noteUpdated,
  queueLengths,
} from "./cached-reads.ts";

export const jobNumbers = defineSequence("jobs", "seq");

const fixedColumns = [
  "seq",
  "id",
  "room",
  "thread",
  "event",
  "agent",
  "asker",
  "origin",
  "fromAgent",
  "parent",
  "root",
  "depth",
  "delegated",
  "lane",
  "serial",
  "ceiling",
  "without",
  "createdAt",
  "retryOf",
] as const;
const moveColumns = [
  "state",
  "turn",
  "due",
  "generation",
  "waitingFor",
  "answer",
  "reply",
  "ranMs",
  "movedAt",
  "startedAt",
  "finishedAt",
  "keptUntil",
] as const;
const counterColumns = ["note", "memo", "provenance", "steps", "controls", "progress", "steers"] as const;

/** A lane's jobs are in one room, and passing the lane depends on them all. */
const inLaneOrder = { concurrent: underRoomLock, mergeBy: ({ lane }: { lane: string }) => lane };

const insert = query((db, $: JobRow) =>
  db.insertInto("jobs").values(columns($, ...fixedColumns, ...moveColumns, ...counterColumns)),
).with({ ...inLaneOrder, updateCache: noteInserted });
const update = query((db, $: JobRow) =>
  db
    .updateTable("jobs")
    .set(columns($, ...moveColumns, ...counterColumns))
    .where("id", "=", $.id),
).with({ ...inLaneOrder, updateCache: noteUpdated([...moveColumns, ...counterColumns]) });
const updateCounts = query((db, $: JobRow) =>
  db
    .updateTable("jobs")
    .set(columns($, ...counterColumns))
    .where("id", "=", $.id),
).with({ ...inLaneOrder, updateCache: noteUpdated(counterColumns) });
const setRetried = query((db, $: { id: string; retriedAs: string }) =>
  db.updateTable("jobs").set({ retriedAs: $.retriedAs, cleared: 1 }).where("id", "=", $.id),
);
const firstIn = (db: Kysely<Tables>, lane: string) =>
  db.selectFrom("jobs").where("lane", "=", lane).where("turn", "is not", null).orderBy("turn").orderBy("seq").limit(1);
const laneHead = query((db, $: { lane: string }) => firstIn(db, $.lane).select(["id", "turn"]));
const passLane = query((db, $: { room: string; lane: string; due: number }) =>
  db
    .updateTable("jobs")
    .set({ turn: "holds", due: $.due })
    .where("seq", "=", firstIn(db, $.lane).select("seq"))
    .where("turn", "=", "wants"),
).with({ ...inLaneOrder, updateCache: noteLanePassed });

const openIn = query((db, $: { room: string }) =>
  db.selectFrom("jobs").selectAll().where("room", "=", $.room).where("finishedAt", "is", null).orderBy("seq"),
);
const openFor = query((db, $: { asker: string }) =>
  db.selectFrom("jobs").selectAll().where("asker", "=", $.asker).where("finishedAt", "is", null),
);
const tree = query((db, $: { root: string }) =>
  db.selectFrom("jobs").selectAll().where("root", "=", $.root).where("parent", "is not", null),
);

const started = query((db) =>
  db
    .selectFrom("jobs")
    .select(["id", "agent", "room"])
    .where("finishedAt", "is", null)
    .where("state", "!=", "queued")
    .orderBy("seq"),
);
const paused = query((db) =>
  db.selectFrom("jobs").selectAll().where("finishedAt", "is", null).where("waitingFor", "=", "pause").orderBy("seq"),
);
const between = query((db, $: { sender: string; agent: string; since: number }) =>
  db
    .selectFrom("jobs")
    .select((eb) => eb.fn.countAll<number>().as("count"))
    .where("fromAgent", "=", $.sender)
    .where("agent", "=", $.agent)
    .where("createdAt", ">", $.since),
);

/** In a commit this needs the lock of the job's room, which is how that lock comes to cover the job's steps too. */
export async function jobById(reader: Reader, id: string): Promise<JobRow | undefined> {
  const job = await reader.get(byId, { id });
  if (job && reader instanceof Tx && !reader.isAlone) reader.requireLock(roomLock(job.room));
  return job && { ...job };
}

/** Returns the footprint of a unit that reads a job, and changes nothing outside its room. */
export function jobFootprint({ id, room }: JobRow): Footprint {
  return { locks: [roomLock(room)], prefetch: (tx) => [jobById(tx, id)] };
}

export function steersOf({ steers }: Pick<JobRow, "steers">): number[] {
  return JSON.parse(steers);
}

/** Also clears the job, since its retry is now the one that an operator should look at. */
export async function markRetried(tx: Tx, id: string, retriedAs: string): Promise<void> {
  await tx.run(setRetried, { id, retriedAs });
}

/** Returns the job with its number. */
export async function insertJob(tx: Tx, job: JobRow): Promise<JobRow> {
  const numbered = { ...job, seq: await jobNumbers.next(tx) };
  tx.send(insert, numbered);
  return numbered;
}

export function updateJob(tx: Tx, job: JobRow): void {
  tx.send(update, job);
}

/** Stores the columns that change without a move. No index holds them, so this is cheap. */
export function updateJobCounts(tx: Tx, job: JobRow): void {
  tx.send(updateCounts, job);
}

/** Returns the job that holds the lane or, if none does, the oldest job that waits for it. */
export function headOfLane(reader: Reader, lane: string): Promise<Pick<JobRow, "id" | "turn"> | undefined> {
  return reader.get(laneHead, { lane });
}

export async function isLaneBusy(reader: Reader, lane: string): Promise<boolean> {
  return (await reader.get(laneLength, { lane }))?.count !== 0;
}

/** Makes the oldest job that waits for this job's lane `ready`, unless a job holds the lane. */
export function giveLane(tx: Tx, { room, lane }: JobRow): void {
  const isEmpty = tx.cache.peek(laneLength, { lane })?.[0]?.count === 0;
  if (!isEmpty) tx.send(passLane, { room, lane, due: tx.now });
}

/** A part of the queue. Several may have the same agent and room. */
export interface Queued {
  agent: string;
  room: string;
  count: number;
}

export function countQueued(reader: Reader): Promise<Queued[]> {
  return reader.all(queueLengths, {});
}

export async function countBetween(reader: Reader, sender: string, agent: string, since: number): Promise<number> {
  return (await reader.get(between, { sender, agent, since }))?.count ?? 0;
}

export function startedJobs(reader: Reader): Promise<Pick<JobRow, "id" | "agent" | "room">[]> {
  return reader.all(started, {});
}

export function pausedJobs(reader: Reader): Promise<JobRow[]> {
  return reader.all(paused, {});
}

export function openJobsIn(reader: Reader, room: string): Promise<JobRow[]> {
  return reader.all(openIn, { room });
}

export function openJobsFor(reader: Reader, asker: string): Promise<JobRow[]> {
  return reader.all(openFor, { asker });
}

export function jobsAwaitingAnswer(reader: Reader, room: string, asker: string): Promise<JobRow[]> {
  return reader.all(awaitingAnswer, { room, asker });
}

/** Returns a job's children, grandchildren and so on, oldest first. */
export async function descendantsOf(reader: Reader, job: JobRow): Promise<JobRow[]> {
  const family = new Set<string | null>([job.id]);
  const members = (await reader.all(tree, { root: job.root })).sort((a, b) => a.seq - b.seq);
  return members.filter((it) => family.has(it.parent) && family.add(it.id));
}

/** Returns the jobs that this one has asked with `agents_ask`, oldest first. */
export async function delegatesOf(reader: Reader, job: Pick<JobRow, "id" | "root">): Promise<JobRow[]> {
  const members = await reader.all(tree, { root: job.root });
  return members.filter((it) => it.delegated && it.parent === job.id).sort((a, b) => a.seq - b.seq);
}

export async function openDelegatesOf(reader: Reader, job: JobRow): Promise<JobRow[]> {
  return (await delegatesOf(reader, job)).filter(({ finishedAt }) => finishedAt === null);
}

export async function countDelegatesInTree(reader: Reader, root: string): Promise<number> {
  return (await reader.all(tree, { root })).filter(({ delegated }) => delegated).length;
}

/** The number of jobs that have the same state and wait for the same thing. */
interface JobCount extends Pick<JobRow, "state" | "waitingFor"> {
  count: number;
  /** When the first of them came into this state. */
  since: number;
  /** The earliest time at which a worker should look at one of them. */
  due: number | null;
}

const countsOf = (which: "open" | "uncleared") =>
  query((db) =>
    db
      .selectFrom("jobs")
      .select(({ fn }) => [
        "state",
        "waitingFor",
        fn.countAll().as("count"),
        fn.min("movedAt").as("since"),
        fn.min("due").as("due"),
      ])
      .where((eb) =>
        which === "open"
          ? eb("finishedAt", "is", null)
          : eb("state", "in", ["failed", "ambiguous"]).and("cleared", "=", 0),
      )
      .groupBy(["state", "waitingFor"])
      .$castTo<JobCount>(),
  );
// Two queries, because each has a partial index.
const countQueries = [countsOf("open"), countsOf("uncleared")];

/** Counts the open jobs, and the failed and ambiguous jobs that nobody has cleared. */
export async function countUnsettledJobs(reader: Reader): Promise<JobCount[]> {
  return (await Promise.all(countQueries.map((it) => reader.all(it, {})))).flat();
}

export function totalCount(counts: { count: number }[]): number {
  return counts.reduce((sum, { count }) => sum + count, 0);
}
