import { mayDecide } from "../../kernel/approvals/rows.ts";
import { MINUTE } from "../../kernel/clock.ts";
import { agentNamed, type Config } from "../../kernel/config/schema.ts";
import { mayRead } from "../../kernel/gate/audience.ts";
import { findPrincipal, type Principal } from "../../kernel/identity/principals.ts";
import { audienceOfPrincipal } from "../../kernel/rooms/audience.ts";
import { detailIn, eventIds, provenanceIn } from "../../kernel/rooms/events.ts";
import { mentionsIn } from "../../kernel/rooms/mentions.ts";
import { mutedRoomsOf } from "../../kernel/rooms/mutes.ts";
import { endOfPage } from "../../kernel/rooms/pages.ts";
import { findMembership, membersOf, roomNamed } from "../../kernel/rooms/rooms.ts";
import type { Footprint } from "../../kernel/store/locks.ts";
import { metaLock, readMeta, writeMeta } from "../../kernel/store/meta.ts";
import { columns, query } from "../../kernel/store/query.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";
import { defineSweep } from "../../kernel/store/sweep.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { pushLimits } from "./limits.ts";
import { allSubscribers } from "./subscriptions.ts";
import type { PushedApprovalRow, SubscriberRow } from "./tables.ts";

/** A notification that has yet to be queued. */
export interface NewNotification {
  to: SubscriberRow;
  kind: "mention" | "approval";
  id: string;
}

const CURSOR = "push";
const PAGE = { rows: 200, bytes: 2 ** 20 };
/** Bounds the search for fresh messages after a time without push. */
const MAX_EVENTS_BEHIND = 20_000;

const eventSizes = query((db, $: { after: number }) =>
  db
    .selectFrom("events")
    .select(["id", (eb) => eb.fn<number>("octet_length", ["text"]).as("bytes")])
    .where("id", ">", $.after)
    .orderBy("id")
    .limit(PAGE.rows),
);
const messages = query((db, $: { after: number; upTo: number; since: number }) =>
  db
    .selectFrom("events")
    .selectAll()
    .where("id", ">", $.after)
    .where("id", "<=", $.upTo)
    .where("at", ">", $.since)
    .where("type", "=", "message")
    .where((eb) =>
      eb.or([
        eb("text", "like", "%@%"),
        eb("text", "like", "%＠%"),
        eb("detail", "is not", null),
        eb("room", "like", "%~%"),
      ]),
    )
    .orderBy("id"),
);
const unpushedApprovals = query((db, $: { now: number }) =>
  db
    .selectFrom("approvals")
    .select(["id", "job", "need", "expiresAt"])
    .where("state", "=", "pending")
    .where("expiresAt", ">", $.now)
    .where("id", "not in", db.selectFrom("push_approvals").select("id"))
    .orderBy("id")
    .limit(PAGE.rows),
);
const pushedAndWaiting = query((db, $: { job: string; now: number }) =>
  db
    .selectFrom("approvals")
    .innerJoin("push_approvals", "push_approvals.id", "approvals.id")
    .select("need")
    .where("job", "=", $.job)
    .where("state", "=", "pending")
    .where("approvals.expiresAt", ">", $.now),
);
const markPushed = query((db, $: PushedApprovalRow) =>
  db
    .insertInto("push_approvals")
    .values(columns($, "id", "expiresAt"))
    .onConflict((conflict) => conflict.doNothing()),
);
export const sweepPushedApprovals = defineSweep({ table: "push_approvals", key: "id" }, (eb, now) =>
  eb("expiresAt", "<=", now),
);

/** Most searches find nothing, and only move the cursor. */
export const SEARCH_FOOTPRINT: Footprint = { locks: [metaLock(CURSOR)] };

/**
 * Returns the new mentions and approvals, and marks them as taken. Only one server gets each.
 */
export async function claimNewNotifications(
  tx: Tx,
  config: Config,
): Promise<{ notifications: NewNotification[]; more: boolean }> {
  const subscribers = new Map((await allSubscribers(tx)).map((row) => [row.handle, row]));
  if (subscribers.size === 0) return { notifications: [], more: false };
  const [approvals, { rows, more }] = [await claimApprovals(tx, config, subscribers), await claimMessages(tx)];
  const mentions: NewNotification[] = [];
  for (const row of rows) {
    for (const to of await mentionedSubscribers(tx, config, row, subscribers))
      mentions.push({ to, kind: "mention", id: `${row.id}` });
  }
  return { notifications: [...approvals.notifications, ...mentions], more: approvals.more || more };
}

async function claimMessages(tx: Tx): Promise<{ rows: EventRow[]; more: boolean }> {
  const [cursor, { id: last, isBehind }] = [Number((await readMeta(tx, CURSOR)) ?? 0), await eventIds.settled(tx)];
  if (cursor >= last) return { rows: [], more: isBehind };
  const after = Math.max(cursor, last - MAX_EVENTS_BEHIND);
  const upTo = Math.min(endOfPage(await tx.all(eventSizes, { after }), PAGE) ?? last, last);
  const rows = await tx.all(messages, { after, upTo, since: tx.now - pushLimits.freshMinutes * MINUTE });
  await writeMeta(tx, CURSOR, String(upTo));
  return { rows, more: upTo < last || isBehind };
}

/** Returns the subscribers whom a message mentions. An agent counts only if the mention gave it a job. */
async function mentionedSubscribers(
  tx: Tx,
  config: Config,
  row: EventRow,
  subscribers: Map<string, SubscriberRow>,
): Promise<SubscriberRow[]> {
  const direct = row.room.includes("~") && (await roomNamed(tx, row.room))?.direct;
  const mentioned = mentionsIn(row.text, (name) => subscribers.has(name));
  const named = direct ? await membersOf(tx, row.room) : mentioned;
  const people = named.filter((name) => !agentNamed(config, name));
  const found: SubscriberRow[] = [];
  for (const handle of [...people, ...(detailIn(row).jobs ?? []).map(({ agent }) => agent)]) {
    const to = subscribers.get(handle);
    if (!to || handle === row.sender || row.at < to.createdAt) continue;
    if (direct && !mentioned.includes(handle) && (await mutedRoomsOf(tx, handle)).includes(row.room)) continue;
    const principal = (await findMembership(tx, row.room, handle)) && (await findPrincipal(tx, config, handle));
    // Someone who may not read a message must not learn that it names them.
    if (principal && mayRead(await audienceOfPrincipal(tx, principal, "restricted"), provenanceIn(row))) found.push(to);
  }
  return found;
}

async function claimApprovals(
  tx: Tx,
  config: Config,
  subscribers: Map<string, SubscriberRow>,
): Promise<{ notifications: NewNotification[]; more: boolean }> {
  const approvals = await tx.all(unpushedApprovals, { now: tx.now });
  if (approvals.length === 0) return { notifications: [], more: false };
  const active: [SubscriberRow, Principal][] = [];
  for (const to of subscribers.values()) {
    const principal = await findPrincipal(tx, config, to.handle);
    if (principal) active.push([to, principal]);
  }
  // The calls on one card can have different approvers, and each of those is told once while the card waits for them.
  const notifications: NewNotification[] = [];
  for (const approval of approvals) {
    const earlier = approval.job ? await tx.all(pushedAndWaiting, { job: approval.job, now: tx.now }) : [];
    await tx.run(markPushed, approval);
    for (const [to, principal] of active) {
      const wasTold = earlier.some((other) => mayDecide(principal, other));
      if (!wasTold && mayDecide(principal, approval)) notifications.push({ to, kind: "approval", id: approval.id });
    }
  }
  return { notifications, more: approvals.length === PAGE.rows };
}
