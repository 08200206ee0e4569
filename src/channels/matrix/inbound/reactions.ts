import { approvalById, approvalState, approvalsOfJob } from "../../../kernel/approvals/rows.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import { jobById } from "../../../kernel/jobs/rows.ts";
import { isFinal } from "../../../kernel/jobs/states.ts";
import { detailIn, eventById } from "../../../kernel/rooms/events.ts";
import type { ApprovalRow } from "../../../kernel/store/schema/approvals.ts";
import type { Reader } from "../../../kernel/store/transaction.ts";
import { freedForJob } from "../../bridge/approval-text.ts";
import type { MatrixContext } from "../context.ts";
import type { EventOf } from "../homeserver/events.ts";
import { findCardDelivery } from "../outbound/outbox.ts";
import { findMatrixRoom, powerOf, UNKNOWN_STATE } from "../rooms/rows.ts";
import { findSeenEventInRoom } from "../rooms/seen-events.ts";
import type { MatrixEventRow } from "../tables.ts";
import { callerOf, handleOnce, handleThroughGate, type IncomingEvent } from "./incoming-event.ts";

export const [APPROVE, DENY, FOR_JOB] = ["✅", "❌", "🔁"];

/**
 * A card is edited to show its job's next call, so a plain sign could approve a call that its sender never saw. The
 * reactions for each later call end with this tag.
 */
export function tagOf({ id }: ApprovalRow): string {
  return id.slice(-6);
}

const MODERATOR = 50;

/** Returns the jobs that a message belongs to or started. */
export async function jobsOf(reader: Reader, { job, event }: MatrixEventRow): Promise<string[]> {
  if (job) return [job];
  const row = event ? await eventById(reader, event) : undefined;
  return (row && detailIn(row).jobs?.map(({ id }) => id)) ?? [];
}

/** On a card, ✅, ❌ and 🔁 decide. On any other message of a job, ❌ cancels. */
export async function handleReaction(
  context: MatrixContext,
  incoming: IncomingEvent<EventOf<"m.reaction">>,
): Promise<void> {
  const { core, jobs } = context;
  const { event, sender } = incoming;
  const { rel_type, event_id, key } = event.content["m.relates_to"];
  // Clients differ on whether they add the emoji variation selector.
  const [sign = "", tag] = (rel_type === "m.annotation" && key?.replaceAll("\uFE0F", "").split(" ")) || [];
  const isKnown = [APPROVE, DENY, FOR_JOB].includes(sign);
  const target = isKnown ? await findSeenEventInRoom(core.store, event.room_id, event_id) : undefined;
  const ids = target && sign === DENY ? await jobsOf(core.store, target) : [];
  if (!target?.approval && ids.length === 0) return handleOnce(context, incoming);
  if (sender.denial) throw new WardroomError("DENIED", sender.denial);
  if (target?.approval) {
    const approval = await (tag ? taggedApproval(core.store, target, tag) : approvalById(core.store, target.approval));
    return approval ? decide(context, incoming, approval, sign) : handleOnce(context, incoming);
  }

  // The capability itself is not called, because it knows only a room's owner and not its power levels.
  return handleThroughGate(context, incoming, "jobs_cancel", async (tx) => {
    const state = (await findMatrixRoom(tx, event.room_id))?.state ?? UNKNOWN_STATE;
    for (const id of ids) {
      const job = await jobById(tx, id);
      if (job?.room !== event.room_id) continue;
      if (job.asker === sender.principal.id || powerOf(state, sender.mxid) >= MODERATOR) {
        await jobs.jobStore.cancel(tx, job, `${sender.principal.id} stopped it.`);
      } else if (!isFinal(job.state)) {
        throw new WardroomError("DENIED", `Only ${job.asker} or a moderator can cancel this job.`);
      }
    }
  });
}

/** Returns the approval of the card's job that has this tag, if it was put on a card in this room. */
async function taggedApproval(
  reader: Reader,
  { job, room }: MatrixEventRow,
  tag: string,
): Promise<ApprovalRow | undefined> {
  const approval = (await approvalsOfJob(reader, job ?? "")).find((it) => tagOf(it) === tag);
  return approval && (await findCardDelivery(reader, approval, room)) ? approval : undefined;
}

/**
 * Decides an approval. A reaction to a decided one, which a crash can repeat, changes nothing. Its sender is told so only
 * if the job still waits, because they may have meant the next call.
 */
async function decide(
  context: MatrixContext,
  incoming: IncomingEvent,
  approval: ApprovalRow,
  sign: string,
): Promise<void> {
  const terms = sign === FOR_JOB && { forJob: true, free: freedForJob(approval) };
  const decision = { id: approval.id, decision: sign === DENY ? "deny" : "approve", ...terms };
  try {
    await context.core.gate.call(callerOf(incoming), "approvals_decide", decision);
  } catch (error) {
    const code = error instanceof WardroomError && error.code;
    if (code === "NOT_FOUND" || code === "DENIED") {
      throw new WardroomError("DENIED", `${incoming.sender.mxid} is not among this call's approvers.`);
    }
    if (code !== "CONFLICT") throw error;
    const { store, clock } = context.core;
    const all = await approvalsOfJob(store, approval.job ?? "");
    const waiting = all.filter((it) => approvalState(it, clock.now()) === "pending");
    if (waiting.some(({ id }) => id === approval.id)) throw error;
    if (waiting.length > 0) {
      const message = "That reaction was for an earlier call. Use one of those that the latest card names.";
      throw new WardroomError("CONFLICT", message);
    }
  }
  await handleOnce(context, incoming);
}
