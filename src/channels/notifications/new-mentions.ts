import { MINUTE } from "../../kernel/clock.ts";
import { agentNamed, type Config } from "../../kernel/config/schema.ts";
import { mayRead } from "../../kernel/gate/audience.ts";
import { findPrincipal } from "../../kernel/identity/principals.ts";
import { audienceOfPrincipal } from "../../kernel/rooms/audience.ts";
import { detailIn, eventIds, provenanceIn } from "../../kernel/rooms/events.ts";
import { mentionsIn } from "../../kernel/rooms/mentions.ts";
import { mutedRoomsOf } from "../../kernel/rooms/mutes.ts";
import { endOfPage } from "../../kernel/rooms/pages.ts";
import { findMembership, membersOf, roomNamed } from "../../kernel/rooms/rooms.ts";
import type { Footprint } from "../../kernel/store/locks.ts";
import { metaLock, readMeta, writeMeta } from "../../kernel/store/meta.ts";
import { query } from "../../kernel/store/query.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { pushLimits } from "./limits.ts";
import { type Found, type NewNotification, recipientsOf, type Search } from "./recipients.ts";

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
/** Most searches find nothing, and only move the cursor. */
export const SEARCH_FOOTPRINT: Footprint = { locks: [metaLock(CURSOR)] };

/** Returns the new mentions, and moves the cursor past them. */
export async function claimMentions(tx: Tx, { config, isPresent }: Search): Promise<Found> {
  const { rows, more } = await claimMessages(tx);
  const recipients = rows.length > 0 ? await recipientsOf(tx, config, "mention") : undefined;
  const notifications: NewNotification[] = [];
  if (!recipients?.size) return { notifications, more };
  for (const row of rows) {
    const handles = await mentionedAmong(tx, config, row, recipients);
    for (const to of handles.flatMap((handle) => recipients.get(handle) ?? [])) {
      if (row.at < to.since || (to.way === "email" && isPresent(to.handle))) continue;
      notifications.push({ to, kind: "mention", id: `${row.id}`, occasion: `${row.id}` });
    }
  }
  return { notifications, more };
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

/** Returns the recipients whom a message mentions. An agent counts only if the mention gave it a job. */
async function mentionedAmong(
  tx: Tx,
  config: Config,
  row: EventRow,
  recipients: Map<string, unknown>,
): Promise<string[]> {
  const direct = row.room.includes("~") && (await roomNamed(tx, row.room))?.direct;
  const mentioned = mentionsIn(row.text, (name) => recipients.has(name));
  const named = direct ? await membersOf(tx, row.room) : mentioned;
  const people = named.filter((name) => !agentNamed(config, name));
  const found: string[] = [];
  for (const handle of [...people, ...(detailIn(row).jobs ?? []).map(({ agent }) => agent)]) {
    if (!recipients.has(handle) || handle === row.sender) continue;
    if (direct && !mentioned.includes(handle) && (await mutedRoomsOf(tx, handle)).includes(row.room)) continue;
    const principal = (await findMembership(tx, row.room, handle)) && (await findPrincipal(tx, config, handle));
    // Someone who may not read a message must not learn that it names them.
    if (principal && mayRead(await audienceOfPrincipal(tx, principal, "restricted"), provenanceIn(row)))
      found.push(handle);
  }
  return found;
}
