import { sql } from "kysely";
import { asWardroomError } from "../errors.ts";
import { dropDerivedText } from "../rooms/copies.ts";
import { provenanceIn } from "../rooms/events.ts";
import { hasRead } from "../rooms/reading.ts";
import { roomNamed } from "../rooms/rooms.ts";
import { query } from "../store/query.ts";
import { ERASED_INPUT } from "../store/schema/approvals.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import type { EventRow } from "../store/schema/rooms.ts";
import type { Tx } from "../store/transaction.ts";
import { retry } from "./retry.ts";
import { jobById } from "./rows.ts";
import type { JobServices } from "./services.ts";
import { discardSteps, NEVER_KEEP_STEPS, writesOf } from "./steps.ts";

/** A shorter text could appear in an approval's input by chance. */
const MIN_QUOTE_CHARACTERS = 12;

/** A message that someone deleted, or the messages that expired because they were posted no later than `until`. */
export type Removal = { deleted: EventRow; by: string } | { room: string; expired: number[]; until: number };

export type RemoveText = (tx: Tx, removal: Removal) => Promise<void>;

/** Deletes what a feature has made from these messages, in the commit that deletes them. */
export type OnMessagesRemoved = (tx: Tx, room: string, ids: number[]) => Promise<void>;

const jobsHoldingText = query((db, $: { room: string }) =>
  db
    .selectFrom("jobs")
    .selectAll()
    .where("seq", "in", (eb) =>
      eb
        .selectFrom("jobs")
        .select("seq")
        .where("finishedAt", "is", null)
        .unionAll(eb.selectFrom("jobs").select("seq").where("keptUntil", "is not", null)),
    )
    .where((eb) => eb("room", "=", $.room).or("provenance", "like", '%"messages":%'))
    .orderBy("seq"),
);
const inputsIn = query((db, $: { room: string }) =>
  db
    .selectFrom("approvals")
    .leftJoin("jobs", "jobs.id", "approvals.job")
    .select(["approvals.id", "approvals.createdAt", "jobs.event"])
    .where("approvals.room", "=", $.room)
    .where("input", "!=", ERASED_INPUT),
);
const inputsQuoting = query((db, $: { text: string; since: number }) =>
  db
    .selectFrom("approvals")
    .innerJoin("jobs", "jobs.id", "approvals.job")
    .select(["approvals.id", "jobs.provenance"])
    .where("approvals.createdAt", ">=", $.since)
    .where(sql<boolean>`replace(input, ${$.text}, '') <> input`),
);
/** A decider's reason can quote the input, so it goes too. */
const ERASED = { input: ERASED_INPUT, reason: null };
const erase = query((db, $: { id: string }) => db.updateTable("approvals").set(ERASED).where("id", "=", $.id));
const eraseUnused = query((db, $: { job: string }) =>
  db.updateTable("approvals").set(ERASED).where("job", "=", $.job).where("state", "!=", "used"),
);

/** Returns a function that erases the text of removed messages from the summaries, copies, jobs and approvals that hold it. */
export function createTextRemover(services: JobServices, listeners: OnMessagesRemoved[]): RemoveText {
  const { executors, jobStore } = services;

  /** A job that only read such a message starts again without it, unless that could repeat a write. */
  async function endJob(tx: Tx, job: JobRow, removal: Removal, wasAsked: boolean): Promise<void> {
    const withoutKeptSteps = { ...job, keptUntil: NEVER_KEEP_STEPS };
    if (wasAsked && "by" in removal)
      return jobStore.finish(tx, withoutKeptSteps, "cancelled", `${removal.by} deleted the message.`);
    if (wasAsked) return jobStore.finish(tx, withoutKeptSteps, "denied", "The message that asked for it has expired.");
    const startsAgain = !job.delegated && executors.isResumable(job.agent) && (await writesOf(tx, job.id)).length === 0;
    const cause = `A message that it had read ${"by" in removal ? "was deleted" : "has expired"}`;
    await jobStore.finish(
      tx,
      withoutKeptSteps,
      "cancelled",
      startsAgain ? `${cause}, so it starts again without it.` : `${cause}.`,
    );
    if (!startsAgain) return;
    await retry(services, tx, (await jobById(tx, job.id)) as JobRow, false).catch(async (thrown) => {
      const { code, message } = asWardroomError(thrown);
      if (code !== "DENIED" && code !== "CONFLICT") throw thrown;
      await jobStore.notify(tx, job, "again", `${job.agent} could not start again. ${message}`, { kind: "suppressed" });
    });
  }

  return async (tx, removal) => {
    const [room, ids] =
      "by" in removal ? [removal.deleted.room, [removal.deleted.id]] : [removal.room, removal.expired];
    const gone = new Set(ids);
    for (const onRemoved of listeners) await onRemoved(tx, room, ids);
    const stale = await dropDerivedText(tx, room, ids);
    for (const found of await tx.all(jobsHoldingText, { room })) {
      const wasAsked = [found.event, found.answer, found.reply].some((id) => id !== null && gone.has(id));
      if (!wasAsked && !hasRead(provenanceIn(found), stale)) continue;
      // Ending one job hands its lane to the next, whose row above is then out of date.
      const job = (await jobById(tx, found.id)) as JobRow;
      await (job.finishedAt === null ? endJob(tx, job, removal, wasAsked) : discardSteps(tx, job));
      await tx.run(eraseUnused, { job: job.id });
      tx.signal("approvals");
    }
    // A room that keeps evidence keeps the message itself, so it also keeps the inputs that were approved because of
    // it.
    if (!(await roomNamed(tx, room))?.evidence) await eraseUsedInputs(tx, room, gone, removal);
  };
}

async function eraseUsedInputs(tx: Tx, room: string, gone: Set<number>, removal: Removal): Promise<void> {
  const until = "until" in removal ? removal.until : 0;
  for (const { id, createdAt, event } of await tx.all(inputsIn, { room })) {
    if (gone.has(event ?? 0) || createdAt <= until) await tx.run(erase, { id });
  }
  if (!("by" in removal) || removal.deleted.text.length < MIN_QUOTE_CHARACTERS) return;
  const { text, at } = removal.deleted;
  for (const quoting of await tx.all(inputsQuoting, { text: JSON.stringify(text).slice(1, -1), since: at })) {
    if (hasRead(provenanceIn(quoting), gone)) await tx.run(erase, quoting);
  }
}
