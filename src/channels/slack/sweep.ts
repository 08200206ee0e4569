import type { Store } from "../../kernel/store/store.ts";
import { defineSweep } from "../../kernel/store/sweep.ts";
import { REMEMBERED_MS } from "./outbound/delivery-policy.ts";

/** A row is kept for as long as Wardroom's copy of its message, because threads, edits and deletions need it. */
const sweepEvents = defineSweep({ table: "slack_events", key: "id" }, (eb, before) =>
  eb.and([
    eb("at", "<", before),
    eb.not(eb.exists(eb.selectFrom("events").select("events.id").whereRef("events.id", "=", "slack_events.event"))),
  ]),
);

/** An internal answer outlives Wardroom's copy in Slack, and may still have to be withdrawn there. */
const sweepPosts = defineSweep({ table: "slack_posts", key: "key" }, (eb, before) =>
  eb.and([
    eb("at", "<", before),
    eb("internal", "=", 0),
    eb.not(eb.exists(eb.selectFrom("events").select("events.id").whereRef("events.id", "=", "slack_posts.event"))),
  ]),
);

export async function sweepSlackTables(store: Store, now: number): Promise<void> {
  await sweepEvents(store, now - REMEMBERED_MS);
  await sweepPosts(store, now - REMEMBERED_MS);
}
