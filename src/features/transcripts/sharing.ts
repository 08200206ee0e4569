import { z } from "zod";
import { findCopy, setDetail } from "../../kernel/rooms/copies.ts";
import { defineRemoval } from "../../kernel/store/removals.ts";
import { repeatRemoval } from "../../kernel/store/restore-steps.ts";
import type { CopyRow } from "../../kernel/store/schema/copies.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { transcriptDetail } from "./access.ts";

const shareEnded = defineRemoval("transcript share", { id: z.string(), people: z.array(z.string()) });

/** Replaces the list of people with whom a transcript is shared. */
export async function shareTranscript(tx: Tx, copy: CopyRow, sharedWith: string[]): Promise<void> {
  const detail = transcriptDetail(copy);
  const people = detail.sharedWith.filter((person) => !sharedWith.includes(person));
  await setDetail(tx, copy.id, { ...detail, sharedWith });
  if (people.length > 0) await shareEnded.record(tx, { id: copy.id, people });
}

export const endSharesAgain = repeatRemoval(shareEnded, async (tx, { id, people }) => {
  const copy = await findCopy(tx, "transcript", id);
  if (!copy) return;
  const remaining = transcriptDetail(copy).sharedWith.filter((person) => !people.includes(person));
  await shareTranscript(tx, copy, remaining);
});
