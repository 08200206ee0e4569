import { describeApprovals } from "../../../kernel/approvals/card.ts";
import {
  approvalById,
  approvalState,
  approvalsOfJob,
  canAllowForJob,
  mayDecide,
  requirementOf,
} from "../../../kernel/approvals/rows.ts";
import { SECOND } from "../../../kernel/clock.ts";
import { mayRead } from "../../../kernel/gate/audience.ts";
import { jobById } from "../../../kernel/jobs/rows.ts";
import { audienceOfPrincipal, roomAudience } from "../../../kernel/rooms/audience.ts";
import { roomNamed } from "../../../kernel/rooms/rooms.ts";
import type { ApprovalRow } from "../../../kernel/store/schema/approvals.ts";
import { cardHeading, describeDeadline, describeRiskForJob, fullCard } from "../../bridge/approval-text.ts";
import type { MatrixContext } from "../context.ts";
import { ignoreRefusal } from "../homeserver/errors.ts";
import { botMxid, isOwnUser } from "../identity.ts";
import { APPROVE, DENY, FOR_JOB, tagOf } from "../inbound/reactions.ts";
import { matrixLimits } from "../limits.ts";
import { joinedMembers } from "../rooms/rows.ts";
import { findSeenEventInRoom } from "../rooms/seen-events.ts";
import { type Sender, senderOf } from "../rooms/senders.ts";
import { refreshRoom } from "../rooms/state.ts";
import { placeFor } from "../rooms/threads.ts";
import type { Place } from "./delivery-policy.ts";
import type { DeliveryWriter } from "./delivery-writer.ts";
import { deliveryIds, enqueue, findCardDelivery } from "./outbox.ts";
import { findPrivateRoom, privateRoomWith } from "./private-room.ts";
import { asEdit, renderNotices, withMentions, withRelation } from "./render.ts";

/**
 * Shows an approval on its job's card. Only approvers and the asker may see the input, so if anyone else is in the room, the
 * approvers get the full card in private.
 */
export async function postCard(context: MatrixContext, writer: DeliveryWriter): Promise<void> {
  const { store, config } = context.core;
  const approval = await waitingApproval(context, writer);
  if (!approval) return;
  await refreshRoom(context, writer.room, writer.sender);
  const [room, job] = [await roomNamed(store, writer.room), await jobById(store, approval.job ?? "")];
  if (!room || !job) return;
  const { label, usedUp = "" } = requirementOf(approval);
  const present = await membersOf(context, writer.room);
  const readable = mayRead(await roomAudience(store, room, config.current), label);
  const entitled = ({ principal, denial }: Sender): boolean =>
    !denial && (mayDecide(principal, approval) || principal.id === approval.asker);
  const isFull = readable && present.every(entitled);
  const calls = await approvalsOfJob(store, job.id);
  const askedInPrivate = await queuePrivateCards(context, calls, present, isFull ? undefined : approval);
  const card = { calls, place: await placeFor(store, job.thread, job.event), isFull };
  if (isFull)
    return showOnCard(context, writer, approval, [fullCard(context.core.config.current, approval)], {
      ...card,
      readers: present,
    });

  const where = askedInPrivate > 0 ? "in a private room with Wardroom" : "in Wardroom's web app";
  const lines = [cardHeading(approval), usedUp, `Not everyone here may see its input. Approvers find it ${where}.`];
  await showOnCard(context, writer, approval, lines, { ...card, readers: [] });
}

/** Shows an approval on the job's card in an approver's private room. */
export async function postPrivateCard(context: MatrixContext, writer: DeliveryWriter, mxid: string): Promise<void> {
  const { store } = context.core;
  const approval = await waitingApproval(context, writer);
  if (!approval) return;
  const approver = await senderOf(context, store, mxid);
  const calls = await decidableBy(context, approver, await approvalsOfJob(store, approval.job ?? ""));
  if (!calls.some(({ id }) => id === approval.id)) return;
  const card = { calls, place: {}, isFull: true, readers: [approver] };
  await showOnCard(context, writer, approval, [fullCard(context.core.config.current, approval)], card);
}

/** Changes a card to say what was decided, once none of its calls waits. `mxid` is the approver of a private card. */
export async function settleCard(context: MatrixContext, writer: DeliveryWriter, mxid?: string): Promise<void> {
  const { store, clock } = context.core;
  const all = await approvalsOfJob(store, writer.delivery.payload.job ?? "");
  // A private card does not wait for the calls that are put to other people.
  const awaited = mxid ? await shownIn(context, all, writer.room) : all;
  if (awaited.some((it) => isWaiting(context, it))) return;
  if (!mxid) await queuePrivateCards(context, all, await membersOf(context, writer.room));
  const card = await findCard(context, all, writer.room);
  const calls = mxid ? await decidableBy(context, await senderOf(context, store, mxid), all) : all;
  const decided = calls.filter((it) => !isWaiting(context, it));
  const [content] = renderNotices(describeApprovals(decided, clock.now()));
  if (card && content) await writer.message("0", asEdit(content, card));
}

/**
 * Queues `asked` for the private cards of its approvers, and settles the job's other private cards. Returns how many
 * approvers are asked.
 */
async function queuePrivateCards(
  context: MatrixContext,
  calls: ApprovalRow[],
  present: Sender[],
  asked?: ApprovalRow,
): Promise<number> {
  const { core, settings } = context;
  const named = calls.flatMap((it) => requirementOf(it).approvers).filter((party) => party.startsWith("@"));
  const absent = await sendersAmong(context, [...new Set([...Object.keys(settings.links), ...named])]);
  const job = calls[0]?.job ?? "";
  let count = 0;
  for (const [approver, sender] of new Map([...present, ...absent].map((it) => [it.mxid, it]))) {
    const queue = (id: string, room: string, kind: "card" | "settledCard", approval: string | null): Promise<void> => {
      const payload = { sender: botMxid(settings), job, approval, action: { kind, approver } };
      return core.store.write((tx) => enqueue(tx, { id: deliveryIds.inPrivate(id, room), room, ...payload }));
    };
    if (asked && count < matrixLimits.privateCards && (await decidableBy(context, sender, [asked])).length > 0) {
      const room = await privateRoomWith(context, approver).catch(ignoreRefusal);
      if (!room) continue;
      await queue(deliveryIds.card(asked.id), room, "card", asked.id);
      count++;
      continue;
    }
    const room = await findPrivateRoom(context, approver);
    const shown = room ? await shownIn(context, calls, room) : [];
    // The id counts the card's calls, so that the card is settled once however many calls go to other people.
    if (room && shown.length > 0 && !shown.some((it) => isWaiting(context, it)))
      await queue(deliveryIds.settledCard(`${job}:${shown.length}`), room, "settledCard", null);
  }
  return count;
}

/** Returns the calls that may be on this user's private card, which are those that they may read and decide. */
async function decidableBy(
  { core }: MatrixContext,
  { principal, denial }: Sender,
  calls: ApprovalRow[],
): Promise<ApprovalRow[]> {
  const own = denial || principal.origin ? [] : calls.filter((it) => mayDecide(principal, it));
  if (own.length === 0) return [];
  const audience = await audienceOfPrincipal(core.store, principal, "internal");
  return own.filter((it) => mayRead(audience, requirementOf(it).label));
}

function isWaiting({ core }: MatrixContext, approval: ApprovalRow): boolean {
  return approvalState(approval, core.clock.now()) === "pending";
}

async function waitingApproval(context: MatrixContext, writer: DeliveryWriter): Promise<ApprovalRow | undefined> {
  const approval = await approvalById(context.core.store, writer.delivery.payload.approval ?? "");
  return approval && isWaiting(context, approval) ? approval : undefined;
}

/** Returns the calls that were put on a card in this room, or are queued for one. */
async function shownIn({ core }: MatrixContext, calls: ApprovalRow[], room: string): Promise<ApprovalRow[]> {
  const shown = [];
  for (const call of calls) if (await findCardDelivery(core.store, call, room)) shown.push(call);
  return shown;
}

/** Returns the id of the message that first showed one of these calls in the room, unless it was redacted. */
async function findCard({ core }: MatrixContext, calls: ApprovalRow[], room: string): Promise<string | undefined> {
  for (const call of calls) {
    const sent = (await findCardDelivery(core.store, call, room))?.remoteId;
    if (sent) return (await findSeenEventInRoom(core.store, room, sent))?.approval ? sent : undefined;
  }
  return undefined;
}

async function membersOf(context: MatrixContext, room: string): Promise<Sender[]> {
  const ids = (await joinedMembers(context.core.store, room)).map(({ mxid }) => mxid);
  return sendersAmong(context, ids);
}

function sendersAmong(context: MatrixContext, ids: string[]): Promise<Sender[]> {
  const others = ids.filter((mxid) => !isOwnUser(context.settings, mxid));
  return Promise.all(others.map((mxid) => senderOf(context, context.core.store, mxid)));
}

interface Card {
  /** The job's calls that it may speak of. */
  calls: ApprovalRow[];
  place: Place;
  /** It shows the input, and so can offer to allow more. */
  isFull: boolean;
  /** Those who are to hear of a call on this card, if they may decide it. */
  readers: Sender[];
}

/** Posts or edits the job's card in the writer's room, and adds its reactions so that a decision takes one click. */
async function showOnCard(
  context: MatrixContext,
  writer: DeliveryWriter,
  approval: ApprovalRow,
  lines: string[],
  { calls, place, isFull, readers }: Card,
): Promise<void> {
  const { store, clock } = context.core;
  const decided = calls.filter((it) => !isWaiting(context, it));
  const text = [describeApprovals(decided, clock.now()), ...lines].filter(Boolean);
  const render = (keys: string[]) => renderNotices([...text, cardFooter(approval, keys)].join("\n\n"));
  const signs = isFull && canAllowForJob(approval) ? [APPROVE, DENY, FOR_JOB] : [APPROVE, DENY];
  const tagged = signs.map((sign) => `${sign} ${tagOf(approval)}`);
  const others = (await approvalsOfJob(store, approval.job ?? "")).filter(({ id }) => id !== approval.id);
  const card = await findCard(context, others, writer.room);
  const notified = newlyAsked(readers, approval, decided, clock.now());
  const [edit, ...overflow] = render(tagged);
  // An edit replaces one message, so a call that needs several gets a card of its own.
  if (card && edit && overflow.length === 0) {
    await writer.message("0", asEdit(edit, card));
    for (const key of tagged) await writer.react(key, card).catch(ignoreRefusal);
    // An edit notifies nobody, so a reply to the card does.
    const [reply] = renderNotices(`${approval.caller} needs your approval of a call, which is on this job's card.`);
    if (reply && notified.length > 0)
      await writer.message("reply", withRelation(withMentions(reply, notified), { ...place, replyTo: card }));
    return;
  }
  // In the job's own room, a new card is a notice like everything else that an agent writes.
  const mentioned = writer.room === approval.room ? [] : readers.map(({ mxid }) => mxid);
  let last = "";
  for (const [part, content] of render(signs).entries())
    last = await writer.message(`${part}`, withRelation(part ? content : withMentions(content, mentioned), place));
  for (const key of signs) await writer.react(key, last).catch(ignoreRefusal);
}

/** Returns the Matrix ids of those who may decide this call, unless another call of theirs has only just been decided. */
function newlyAsked(readers: Sender[], approval: ApprovalRow, decided: ApprovalRow[], now: number): string[] {
  const recent = decided.filter(
    ({ decidedAt }) => decidedAt && now - decidedAt < matrixLimits.quietCardSeconds * SECOND,
  );
  return readers
    .filter(({ principal }) => mayDecide(principal, approval) && !recent.some((it) => mayDecide(principal, it)))
    .slice(0, matrixLimits.privateCards)
    .map(({ mxid }) => mxid);
}

function cardFooter(approval: ApprovalRow, [approve, deny, forJob]: string[]): string {
  const footer = `React with ${approve} to approve or ${deny} to deny. ${describeDeadline(approval)}`;
  if (!forJob) return footer;
  return `${footer}\n\nReact with ${forJob} to allow such calls for the rest of this job. ${describeRiskForJob(approval)}`;
}
