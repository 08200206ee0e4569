import { z } from "zod";
import { columns, query } from "../../../kernel/store/query.ts";
import { defineRemoval } from "../../../kernel/store/removals.ts";
import { type RestoreStep, repeatRemoval } from "../../../kernel/store/restore-steps.ts";
import type { Reader, Tx } from "../../../kernel/store/transaction.ts";
import { nextTick } from "../config.ts";
import type { FollowUpRow } from "../tables.ts";

/** The topic that a new follow-up signals. */
export const FOLLOW_UPS = "follow-ups";

const BATCH = 100;

const byId = query((db, $: { id: string }) => db.selectFrom("follow_ups").selectAll().where("id", "=", $.id));
const countOfOwner = query((db, $: { owner: string }) =>
  db
    .selectFrom("follow_ups")
    .select((eb) => eb.fn.countAll<number>().as("count"))
    .where("owner", "=", $.owner),
);
const due = query((db, $: { now: number; skip: number }) =>
  db
    .selectFrom("follow_ups")
    .selectAll()
    .where("nextAt", "<=", $.now)
    .orderBy("nextAt")
    .orderBy("id")
    .limit(BATCH)
    .offset($.skip),
);
const soonestAfter = query((db, $: { now: number }) =>
  db.selectFrom("follow_ups").select("nextAt").where("nextAt", ">", $.now).orderBy("nextAt").limit(1),
);
/** A suspension or a restore only holds a person for a while. Their follow-ups stay, and do not run meanwhile. */
const abandoned = query((db) =>
  db
    .selectFrom("follow_ups as f")
    .innerJoin("principals", "principals.handle", "f.owner")
    .innerJoin("rooms", "rooms.name", "f.room")
    .leftJoin("members", (join) => join.onRef("members.room", "=", "f.room").onRef("members.handle", "=", "f.owner"))
    .select("f.id")
    .where((eb) => eb("disabled", "=", 1).or("members.handle", "is", null).or("archived", "=", 1))
    .limit(BATCH),
);
const insert = query((db, $: FollowUpRow) =>
  db.insertInto("follow_ups").values({
    ...columns($, "id", "owner", "agent", "room", "thread", "text", "provenance"),
    ...columns($, "cron", "timezone", "nextAt", "ranAt", "problem"),
  }),
);
const advance = query((db, $: FollowUpRow & { wasAt: number }) =>
  db
    .updateTable("follow_ups")
    .set(columns($, "nextAt", "ranAt", "problem"))
    .where("id", "=", $.id)
    .where("nextAt", "=", $.wasAt),
);
const remove = query((db, $: { id: string }) => db.deleteFrom("follow_ups").where("id", "=", $.id));

const followUpEnded = defineRemoval("followUp", { id: z.string() });

export function followUpById(reader: Reader, id: string): Promise<FollowUpRow | undefined> {
  return reader.get(byId, { id });
}

export async function countFollowUps(reader: Reader, owner: string): Promise<number> {
  return (await reader.get(countOfOwner, { owner }))?.count ?? 0;
}

/** Returns a batch of those that are due, soonest first, after the first `skip`. */
export function dueFollowUps(reader: Reader, now: number, skip = 0): Promise<FollowUpRow[]> {
  return reader.all(due, { now, skip });
}

export async function nextDueAfter(reader: Reader, now: number): Promise<number | undefined> {
  return (await reader.get(soonestAfter, { now }))?.nextAt;
}

/** Returns a batch of those whose owner was disabled or has left the room, or whose room was archived. */
export function abandonedFollowUps(reader: Reader): Promise<{ id: string }[]> {
  return reader.all(abandoned, {});
}

export async function addFollowUp(tx: Tx, row: FollowUpRow): Promise<void> {
  await tx.run(insert, row);
  tx.signal(FOLLOW_UPS);
}

export async function endFollowUp(tx: Tx, { id }: { id: string }): Promise<void> {
  if ((await tx.run(remove, { id })) > 0) await followUpEnded.record(tx, { id });
}

/**
 * Uses up the run that was due: a single follow-up is deleted, and a repeated one moves to its next time from now.
 * Returns false if another server has done so already, or if it was cancelled.
 */
export async function claimRun(
  tx: Tx,
  row: FollowUpRow,
  outcome: Partial<Pick<FollowUpRow, "ranAt" | "problem">>,
): Promise<boolean> {
  // This server's clock may have been set back since it found the run due.
  const nextAt = nextTick(row, Math.max(tx.now, row.nextAt));
  if (!Number.isFinite(nextAt)) return (await tx.run(remove, row)) > 0;
  return (await tx.run(advance, { ...row, ...outcome, nextAt, wasAt: row.nextAt })) > 0;
}

export const followUpRestoreSteps: RestoreStep[] = [
  {
    // What fell due after the backup may have run already.
    async run(tx) {
      for (let rows = await dueFollowUps(tx, tx.now); rows.length > 0; rows = await dueFollowUps(tx, tx.now))
        for (const row of rows) await claimRun(tx, row, {});
    },
  },
  repeatRemoval(followUpEnded, endFollowUp),
];
