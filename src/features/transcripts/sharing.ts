import { z } from "zod";
import { findCopy, setDetail } from "../../kernel/rooms/copies.ts";
import { defineRemoval } from "../../kernel/store/removals.ts";
import { repeatRemoval } from "../../kernel/store/restore-steps.ts";
import type { CopyRow } from "../../kernel/store/schema/copies.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { transcriptDetail } from "./access.ts";

const shareNarrowed = defineRemoval("transcript share", {
  id: z.string(),
  sharedWith: z.array(z.string()),
  sharesNotes: z.boolean(),
});

/** Replaces the terms on which a transcript is shared. */
export async function shareTranscript(
  tx: Tx,
  copy: CopyRow,
  sharedWith: string[],
  sharesNotes: boolean,
): Promise<void> {
  const before = transcriptDetail(copy);
  await setDetail(tx, copy.id, { ...before, sharedWith, sharesNotes });
  if (before.sharedWith.some((person) => !sharedWith.includes(person)) || (before.sharesNotes && !sharesNotes))
    await shareNarrowed.record(tx, { id: copy.id, sharedWith, sharesNotes });
}

export const narrowSharesAgain = repeatRemoval(shareNarrowed, async (tx, { id, sharedWith, sharesNotes }) => {
  const copy = await findCopy(tx, "transcript", id);
  if (!copy) return;
  const restored = transcriptDetail(copy);
  const remaining = restored.sharedWith.filter((person) => sharedWith.includes(person));
  await shareTranscript(tx, copy, remaining, sharesNotes && restored.sharesNotes === true);
});
