import { setMaxListeners } from "node:events";
import { OutboxSender } from "../../kernel/channels/outbox-sender.ts";
import { every, MINUTE, SECOND, sleep } from "../../kernel/clock.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { RateLimit } from "../../kernel/gate/rates.ts";
import { RetryQueue } from "../../kernel/retry-queue.ts";
import type { Presence } from "../../kernel/rooms/presence.ts";
import type { Service } from "../../kernel/service.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { emailOutbox } from "../email/channel.ts";
import { pushOutbox } from "./channel.ts";
import { chooseCapability } from "./choices.ts";
import { DEFAULT_PER_MINUTE } from "./config.ts";
import { deviceCapabilities } from "./devices.ts";
import { claimApprovals, sweepPushedApprovals } from "./new-approvals.ts";
import { claimBudgetNotices, sweepPushedBudgetNotices } from "./new-budget-notices.ts";
import { claimMentions, SEARCH_FOOTPRINT } from "./new-mentions.ts";
import { mayHaveRecipients, type NewNotification } from "./recipients.ts";
import { sendPush } from "./send.ts";
import { locateCapability, statusCapability } from "./status.ts";
import { subscriberCapabilities } from "./subscriptions.ts";

/** However busy the rooms are, the search for new notifications adds at most five commits a second. */
const GATHER_MS = 200;
const POLL_MS = 15 * SECOND;

/** A notification is a hint. Each is sent at most once, and what it points to stays in Wardroom. */
export function createNotifications(core: Core, presence: Presence) {
  const { config, store, clock } = core;
  const rate = new RateLimit(core, "push", MINUTE);
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const sender = new OutboxSender(core, pushOutbox, (delivery) => sendPush(core, delivery, closing.signal));
  const searches = new RetryQueue(core, {
    description: "look for new notifications",
    async run() {
      await sleep(clock, GATHER_MS, closing.signal);
      if (!(await mayHaveRecipients(store, config.current))) return;
      if (await store.write(enqueueNew, SEARCH_FOOTPRINT)) searches.add();
    },
  });
  let stops: (() => void)[] = [];

  /** Returns whether there may be more. */
  async function enqueueNew(tx: Tx): Promise<boolean> {
    const search = { config: config.current, isPresent: (handle: string) => presence.isPresent(handle, "") };
    const found = [
      await claimApprovals(tx, search),
      await claimMentions(tx, search),
      await claimBudgetNotices(tx, search),
    ];
    const notifications = found.flatMap((it) => it.notifications);
    // Locking now keeps a second run of this unit from counting against the rate twice.
    if (notifications.length > 0) tx.requireEveryLock();
    for (const notification of notifications) await enqueue(tx, notification);
    return found.some(({ more }) => more);
  }

  async function enqueue(tx: Tx, { to: { handle, way, device }, kind, id, occasion }: NewNotification): Promise<void> {
    const destination = device ? `${handle} ${device}` : handle;
    const [outbox, key] = [way === "email" ? emailOutbox : pushOutbox, `${kind}:${occasion}:${destination}`];
    // The calls on a card share one mail, which must count against the rate only once.
    if (way === "email" && (await outbox.find(tx, key))) return;
    const perMinute = config.current.push?.perMinute ?? DEFAULT_PER_MINUTE;
    if (rate.take(`${kind} ${way} ${destination}`, perMinute) > 0) return;
    await outbox.enqueue(tx, { id: key, destination, payload: { kind, id, device } });
  }

  function poll(): void {
    searches.add();
    sender.poll();
  }

  return {
    capabilities: [
      statusCapability(core),
      chooseCapability,
      ...subscriberCapabilities(core),
      ...deviceCapabilities(core),
      locateCapability(core),
    ],
    start() {
      // The server that commits a mention or an approval pushes it. The poll covers a server that stopped first.
      const onSignal = (remote: boolean): void => void (remote || searches.add());
      stops = [store.watch("events", onSignal), store.watch("approvals", onSignal), every(clock, POLL_MS, poll)];
      poll();
    },
    async sweep(now) {
      await sweepPushedApprovals(store, now);
      await sweepPushedBudgetNotices(store, now);
    },
    async close() {
      const closed = [searches.close(), sender.close()];
      closing.abort();
      for (const stop of stops) stop();
      await Promise.all(closed);
    },
  } satisfies Service;
}
