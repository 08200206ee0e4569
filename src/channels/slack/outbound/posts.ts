import { SECOND } from "../../../kernel/clock.ts";
import { asWardroomError, WardroomError } from "../../../kernel/errors.ts";
import { columns, query } from "../../../kernel/store/query.ts";
import type { Reader, Tx } from "../../../kernel/store/transaction.ts";
import type { SlackContext } from "../context.ts";
import type { SlackPostRow } from "../tables.ts";

/** How long a claim lasts, in timeouts. The rest of it is for a request that Slack is still working on. */
const CLAIM_TIMEOUTS = 1.5;

const byKey = query((db, $: { key: string }) => db.selectFrom("slack_posts").selectAll().where("key", "=", $.key));
const byRemoteId = query((db, $: { channel: string; remoteId: string }) =>
  db.selectFrom("slack_posts").select("event").where("channel", "=", $.channel).where("remoteId", "=", $.remoteId),
);
const internalIn = query((db, $: { channel: string }) =>
  db
    .selectFrom("slack_posts")
    .selectAll()
    .where("channel", "=", $.channel)
    .where("internal", "=", 1)
    .orderBy("at", "desc"),
);
const upsert = query((db, $: Omit<SlackPostRow, "remoteId">) =>
  db
    .insertInto("slack_posts")
    .values(columns($, "key", "channel", "kind", "event", "internal", "claimedUntil", "at"))
    .onConflict((conflict) => conflict.column("key").doUpdateSet(columns($, "claimedUntil", "internal"))),
);
const release = query((db, $: { key: string; claimedUntil: number }) =>
  db
    .deleteFrom("slack_posts")
    .where("key", "=", $.key)
    .where("claimedUntil", "=", $.claimedUntil)
    .where("remoteId", "is", null),
);
const setRemoteId = query((db, $: { key: string; remoteId: string }) =>
  db.updateTable("slack_posts").set(columns($, "remoteId")).where("key", "=", $.key).where("remoteId", "is", null),
);
const setWithdrawn = query((db, $: { key: string }) =>
  db.updateTable("slack_posts").set({ internal: 0 }).where("key", "=", $.key),
);

/** Adds a unit to the commit that ends a delivery. */
export type RecordLater = (unit: (tx: Tx) => Promise<void>) => void;

export interface Post extends Pick<SlackPostRow, "key" | "channel" | "kind" | "event" | "internal"> {
  /** Makes the call, and returns the id that Slack gave. */
  send(): Promise<string>;
  /** Returns that id if a call that was made since this time took effect. */
  find(since: number): Promise<string | undefined>;
  /** Saves a commit. If that one is lost, the next attempt finds the post. */
  recordLater?: RecordLater | undefined;
}

/**
 * Makes a call take effect once, although Slack has no idempotency key. The call is claimed in the store first. If an
 * earlier claim has no known outcome, the call is looked for in Slack, and repeated only once that claim has run out.
 */
export async function postOnce({ core: { store, clock }, settings }: SlackContext, post: Post): Promise<string> {
  const { key } = post;
  const startedAt = clock.now();
  const earlier = await store.get(byKey, { key });
  if (earlier?.remoteId) return earlier.remoteId;
  let remoteId = earlier && (await post.find(earlier.at));
  if (!remoteId) {
    const claimedUntil = await store.write(async (tx) => {
      const current = await tx.get(byKey, { key });
      if (
        current &&
        (current.remoteId || current.claimedUntil !== earlier?.claimedUntil || current.claimedUntil > startedAt)
      )
        throw new WardroomError("UNAVAILABLE", "Another attempt at the same message may still be under way.");
      const until = tx.now + Math.ceil(CLAIM_TIMEOUTS * settings.timeoutSeconds * SECOND);
      await tx.run(upsert, { ...post, claimedUntil: until, at: tx.now });
      return until;
    });
    remoteId = await post.send().catch(async (error) => {
      if (!asWardroomError(error).inDoubt) await store.write((tx) => tx.run(release, { key, claimedUntil }));
      throw error;
    });
  }
  if (post.recordLater) {
    post.recordLater(async (tx) => void (await tx.run(setRemoteId, { key, remoteId })));
    return remoteId;
  }
  // An upload can outlast its claim. The first to be recorded is the one that every server shares.
  return store.write(async (tx) =>
    (await tx.run(setRemoteId, { key, remoteId })) ? remoteId : ((await tx.get(byKey, { key }))?.remoteId ?? remoteId),
  );
}

export function partKey(delivery: string, part: number | string): string {
  return `${delivery}#${part}`;
}

/** Returns the `ts` of each message that a delivery has posted, in order. */
export async function postedParts(reader: Reader, delivery: string, most = Infinity): Promise<string[]> {
  const parts: string[] = [];
  while (parts.length < most) {
    const ts = (await reader.get(byKey, { key: partKey(delivery, parts.length) }))?.remoteId;
    if (!ts) break;
    parts.push(ts);
  }
  return parts;
}

/** Returns whether a delivery has begun to post, whatever came of it. */
export async function hasBegun(reader: Reader, delivery: string): Promise<boolean> {
  return (await reader.get(byKey, { key: partKey(delivery, 0) })) !== undefined;
}

/** Returns the id of the event that one of the app's messages shows. */
export async function eventPostedAs(reader: Reader, channel: string, ts: string): Promise<number | undefined> {
  return (await reader.get(byRemoteId, { channel, remoteId: ts }))?.event ?? undefined;
}

/** Returns the posts in a channel that an outsider may not read, newest first. */
export function internalPostsIn(reader: Reader, channel: string): Promise<SlackPostRow[]> {
  return reader.all(internalIn, { channel });
}

export async function markWithdrawn(tx: Tx, key: string): Promise<void> {
  await tx.run(setWithdrawn, { key });
}
