import { describeApprovals } from "../../../kernel/approvals/card.ts";
import {
  approvalById,
  approvalState,
  approvalsOfJob,
  canAllowForJob,
  mayDecide,
  requirementOf,
} from "../../../kernel/approvals/rows.ts";
import { mayRead } from "../../../kernel/gate/audience.ts";
import { activePrincipal, type Principal, principalRows } from "../../../kernel/identity/principals.ts";
import { jobById } from "../../../kernel/jobs/rows.ts";
import { audienceOfPrincipal } from "../../../kernel/rooms/audience.ts";
import { eventByKey, SERVER } from "../../../kernel/rooms/events.ts";
import { columns, query } from "../../../kernel/store/query.ts";
import type { ApprovalRow } from "../../../kernel/store/schema/approvals.ts";
import type { Tx } from "../../../kernel/store/transaction.ts";
import { describeDeadline, describeRiskForJob, fullCard } from "../../bridge/approval-text.ts";
import { ignoreRefusal } from "../api/errors.ts";
import type { SlackContext } from "../context.ts";
import { slackLimits } from "../limits.ts";
import { channelOf, isPrivateRoom } from "../names.ts";
import { findChannel } from "../rooms/channels.ts";
import { senderOf, slackIdsOf } from "../rooms/users.ts";
import type { SlackCardRow } from "../tables.ts";
import type { SlackDelivery } from "./delivery-policy.ts";
import { DeliveryWriter, deleteMessage, editMessage } from "./delivery-writer.ts";
import { deliveryIds, enqueue } from "./outbox.ts";
import { hasBegun, postedParts } from "./posts.ts";
import { type Button, type Content, renderParts, withButtons, withNote } from "./render.ts";

const CARDS_PER_COMMIT = 100;
const WHERE = "Approvers get its details in a direct message from this app, and in Wardroom's web app.";

/** The waiting approvals of the Slack rooms' jobs that have no cards. */
const unshown = query((db, $: { now: number }) =>
  db
    .selectFrom("approvals")
    .select(["id", "job", "room"])
    .where("state", "=", "pending")
    .where("expiresAt", ">", $.now)
    .where("room", "like", "slack:%")
    .where("job", "not in", (eb) => eb.selectFrom("slack_cards").select("job"))
    .where("job", "is not", null)
    .orderBy("id")
    .limit(CARDS_PER_COMMIT),
);
/** The cards whose approvals no longer wait. */
const settled = query((db, $: { now: number }) =>
  db
    .selectFrom("slack_cards")
    .leftJoin("approvals", "approvals.id", "slack_cards.approval")
    .selectAll("slack_cards")
    .where((eb) => eb.or([eb("state", "is", null), eb("state", "!=", "pending"), eb("expiresAt", "<=", $.now)]))
    .limit(CARDS_PER_COMMIT),
);
const insert = query((db, $: SlackCardRow) =>
  db
    .insertInto("slack_cards")
    .values(columns($, "job", "approval", "channel", "sentTo"))
    .onConflict((conflict) => conflict.doNothing()),
);
const setSentTo = query((db, $: { approval: string; sentTo: string }) =>
  db.updateTable("slack_cards").set(columns($, "sentTo")).where("approval", "=", $.approval),
);
const remove = query((db, $: { job: string }) => db.deleteFrom("slack_cards").where("job", "=", $.job));

/**
 * Queues the cards for each waiting job's oldest approval, and settles those that were decided. A job shows one call at
 * a time, so that "for this job" spares its approver the rest.
 */
export async function forwardApprovals({ core: { store, clock } }: SlackContext): Promise<void> {
  const due = async (): Promise<boolean> => {
    const at = { now: clock.now() };
    return (await store.get(settled, at)) !== undefined || (await store.get(unshown, at)) !== undefined;
  };
  while (await due()) await store.write(queueCards);
}

async function queueCards(tx: Tx): Promise<void> {
  for (const { job, approval, channel, sentTo } of await tx.all(settled, { now: tx.now })) {
    for (const direct of JSON.parse(sentTo) as string[])
      await enqueue(tx, `settled:${approval}:${direct}`, direct, { kind: "settledCard", approval });
    await enqueue(tx, `decided:${approval}`, channel, { kind: "approvalNotice", job });
    await tx.run(remove, { job });
  }
  for (const { id: approval, job, room } of await tx.all(unshown, { now: tx.now })) {
    const channel = channelOf(room ?? "");
    if (await tx.run(insert, { job: job ?? "", approval, channel, sentTo: "[]" }))
      await enqueue(tx, `approvers:${approval}`, channel, { kind: "findApprovers", approval });
  }
}

/** Queues a card for each approver's direct message with the app. An approval's input goes nowhere else. */
export async function findApprovers(context: SlackContext, id: string): Promise<void> {
  const { core, slack } = context;
  const { store, config } = core;
  const approval = await approvalById(store, id);
  if (!approval || !isWaiting(context, approval)) return;
  // The job's notice was posted for its first approval, and may not yet speak of this one.
  if ((await approvalsOfJob(store, approval.job ?? "")).length > 1) await updateNotice(context, approval.job ?? "");
  const people = (await principalRows(store)).flatMap((row) => activePrincipal(row, config.current) ?? []);
  const directs = new Map<string, string>();
  for (const person of people.filter((it) => mayDecide(it, approval))) {
    for (const user of directs.size < slackLimits.privateCards ? await slackIdsOf(context, person) : []) {
      if (!(await mayBeShown(context, (await senderOf(context, user)).principal, approval))) continue;
      const opened = await slack.call((web) => web.conversations.open({ users: user })).catch(ignoreRefusal);
      if (opened?.channel?.id) directs.set(opened.channel.id, user);
    }
  }
  await store.write(async (tx) => {
    // With no row, it was decided meanwhile, and nothing would settle these cards.
    if (!(await tx.run(setSentTo, { approval: id, sentTo: JSON.stringify([...directs.keys()]) }))) return;
    for (const [direct, user] of directs)
      await enqueue(tx, deliveryIds.card(id, direct), direct, { kind: "card", approval: id, user });
  });
}

export async function postCard(
  context: SlackContext,
  delivery: SlackDelivery,
  id: string,
  user: string,
): Promise<void> {
  const { store, config } = context.core;
  const approval = await approvalById(store, id);
  if (!approval) return;
  const writer = new DeliveryWriter(context, delivery, { channel: delivery.destination, agent: approval.caller });
  const { principal } = await senderOf(context, user, { fresh: true });
  if (!isWaiting(context, approval) || !(await mayBeShown(context, principal, approval))) {
    // An attempt that was cut short may have posted the card, which must then be found so that it can be settled.
    if (await hasBegun(store, delivery.id))
      await writer.postMessages(renderParts("This approval no longer waits for you."));
    return;
  }
  const room = approval.room ?? "";
  const place = isPrivateRoom(room) ? undefined : (await findChannel(store, channelOf(room)))?.state.name;
  const forJob = canAllowForJob(approval);
  const paragraphs = [
    fullCard(config.current, approval),
    [place && `The job is in #${place}.`, requirementOf(approval).usedUp, describeDeadline(approval)]
      .filter(Boolean)
      .join(" "),
    forJob &&
      `**Approve for this job** also allows such calls for the rest of the job. ${describeRiskForJob(approval)}`,
  ];
  const buttons: Button[] = [
    { label: "Approve", action: "approve", value: id, style: "primary" },
    ...(forJob ? [{ label: "Approve for this job", action: "approve_for_job", value: id } as const] : []),
    { label: "Deny", action: "deny", value: id, style: "danger" },
  ];
  await writer.postMessages(withButtons(renderParts(paragraphs.filter(Boolean).join("\n\n")), buttons));
}

/** Replaces a card, with its input and its buttons, by what was decided. */
export async function settleCard(context: SlackContext, direct: string, id: string): Promise<void> {
  const { store, clock } = context.core;
  const approval = await approvalById(store, id);
  const [content] = renderParts(approval ? describeApprovals([approval], clock.now()) : "This approval is gone.");
  const [first, ...rest] = await postedParts(store, deliveryIds.card(id, direct));
  if (first && content) await editMessage(context, direct, first, content);
  for (const ts of rest) await deleteMessage(context, direct, ts);
}

/** Returns the notice in a job's own thread, which says how its approvals stand and never holds an input. */
export async function renderNotice(context: SlackContext, job: string): Promise<Content[]> {
  const { store, clock } = context.core;
  const approvals = await approvalsOfJob(store, job);
  const [content] = renderParts(describeApprovals(approvals, clock.now()));
  if (!content) return [];
  return [approvals.some((it) => isWaiting(context, it)) ? withNote(content, WHERE) : content];
}

export async function updateNotice(context: SlackContext, id: string): Promise<void> {
  const { store } = context.core;
  const job = await jobById(store, id);
  const notice = job && (await eventByKey(store, job.room, SERVER, `${id}:card`));
  if (!notice) return;
  const [[ts], [content]] = [
    await postedParts(store, deliveryIds.event(notice.id), 1),
    await renderNotice(context, id),
  ];
  if (ts && content) await editMessage(context, channelOf(notice.room), ts, content);
}

function isWaiting({ core }: SlackContext, approval: ApprovalRow): boolean {
  return approvalState(approval, core.clock.now()) === "pending";
}

/** Returns whether this is a person who may decide the call, and who may read its input in Slack. */
async function mayBeShown({ core }: SlackContext, principal: Principal, approval: ApprovalRow): Promise<boolean> {
  if (principal.kind !== "person" || !mayDecide(principal, approval)) return false;
  return mayRead(await audienceOfPrincipal(core.store, principal, "internal"), requirementOf(approval).label);
}
