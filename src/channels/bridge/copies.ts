import { isoTime } from "../../kernel/clock.ts";
import type { Jobs } from "../../kernel/jobs/jobs.ts";
import { jobById } from "../../kernel/jobs/rows.ts";
import { isFinal } from "../../kernel/jobs/states.ts";
import { detailIn, eraseEvent, reviseEvent } from "../../kernel/rooms/events.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";
import type { Tx } from "../../kernel/store/transaction.ts";

/**
 * Applies an edit to Wardroom's copy of a message, and returns whether it did. A message that an agent has been given
 * does not change.
 */
export async function editCopy(tx: Tx, copy: EventRow, text: string): Promise<boolean> {
  const { jobs, suppressed, answered, deleted } = detailIn(copy);
  if (jobs || suppressed || answered || deleted) return false;
  await reviseEvent(tx, copy, text, { ...detailIn(copy), edited: isoTime(tx.now) });
  return true;
}

/** Removes Wardroom's copy of a message, and cancels the open jobs that it started. */
export async function removeCopy(jobs: Jobs, tx: Tx, copy: EventRow, by: string): Promise<void> {
  for (const { id } of detailIn(copy).jobs ?? []) {
    const job = await jobById(tx, id);
    if (job && !isFinal(job.state)) await jobs.jobStore.cancel(tx, job, "The message that asked for it was removed.");
  }
  await jobs.removeText(tx, { deleted: copy, by });
  await eraseEvent(tx, copy);
}
