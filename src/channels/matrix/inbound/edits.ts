import { eventById } from "../../../kernel/rooms/events.ts";
import type { Tx } from "../../../kernel/store/transaction.ts";
import { editCopy, removeCopy } from "../../bridge/copies.ts";
import type { MatrixContext } from "../context.ts";
import type { EventOf, Message } from "../homeserver/events.ts";
import { findMatrixRoom, powerOf } from "../rooms/rows.ts";
import { findSeenEventInRoom, updateSeenEvent } from "../rooms/seen-events.ts";

/** The power level that the Matrix specification requires by default to redact another's event. */
const REDACT_POWER = 50;

/** Applies an edit only if it comes from the message's sender, which the homeserver does not check. */
export async function applyEdit(tx: Tx, { event_id, room_id, sender, content }: Message): Promise<void> {
  const target = await findSeenEventInRoom(tx, room_id, content["m.relates_to"]?.event_id);
  const row = target?.sender === sender && target.event ? await eventById(tx, target.event) : undefined;
  const text = content["m.new_content"]?.body;
  if (!row || text === undefined || !(await editCopy(tx, row, text))) return;
  // Our copy now holds the edit's words, so a redaction of the edit removes it too.
  await updateSeenEvent(tx, { id: event_id, event: row.id });
}

/** Removes our copy of the message, and cancels the open jobs that it started. Returns whether we had a copy. */
export async function applyRedaction(
  { jobs }: MatrixContext,
  tx: Tx,
  event: EventOf<"m.room.redaction">,
): Promise<boolean> {
  const { room_id, sender, content, redacts = content.redacts } = event;
  const [target, room] = [await findSeenEventInRoom(tx, room_id, redacts), await findMatrixRoom(tx, room_id)];
  if (!target || !room) return false;
  if (target.sender !== sender && powerOf(room.state, sender) < (room.state.powers.redact ?? REDACT_POWER))
    return false;
  // This unlinks a card from its approval, so that a reaction to a redacted card decides nothing.
  await updateSeenEvent(tx, { id: target.id, event: target.event });
  const row = target.event ? await eventById(tx, target.event) : undefined;
  if (!row) return false;
  await removeCopy(jobs, tx, row, sender);
  return true;
}
