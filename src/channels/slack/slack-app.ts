import { OutboxSender } from "../../kernel/channels/outbox-sender.ts";
import { every, MINUTE, SECOND } from "../../kernel/clock.ts";
import { isFinal } from "../../kernel/jobs/states.ts";
import { RetryQueue } from "../../kernel/retry-queue.ts";
import type { JobRow } from "../../kernel/store/schema/jobs.ts";
import { RefusalLimiter } from "../bridge/refusal-limiter.ts";
import { SlackClient } from "./api/client.ts";
import { type Incoming, parseIncoming } from "./api/payloads.ts";
import type { SlackConfig } from "./config.ts";
import type { SlackContext } from "./context.ts";
import { CatchUp } from "./inbound/catch-up.ts";
import { handleLane } from "./inbound/handler.ts";
import { addToInbox, laneOf, waitingLanes } from "./inbound/inbox.ts";
import { slackLimits } from "./limits.ts";
import { isSlackRoom } from "./names.ts";
import { forwardApprovals } from "./outbound/approval-cards.ts";
import { createForwarder } from "./outbound/forwarder.ts";
import { slackOutbox } from "./outbound/outbox.ts";
import { slackSend } from "./outbound/send.ts";
import { removeFinishedStatuses, StatusMessages } from "./outbound/status-messages.ts";
import { syncAllRooms } from "./rooms/sync.ts";

const LANES_AT_ONCE = 32;
/** How often a server looks for work that another server, or an earlier run, has left. */
const POLL_MS = 5 * SECOND;
const STATUS_MS = SECOND / 2;
/** How soon a change to Wardroom's people reaches a Slack room in which nobody asks anything. */
const SYNC_MS = 5 * MINUTE;

export interface SlackApp {
  /** Takes the body of a request or an envelope from Slack. Resolves once it is stored, and rejects if the store is down. */
  receive(body: unknown): Promise<void>;
  reconfigure(settings: SlackConfig): Promise<void>;
  close(): Promise<void>;
}

export async function startSlackApp(
  { core, jobs, feed }: Pick<SlackContext, "core" | "jobs" | "feed">,
  settings: SlackConfig,
): Promise<SlackApp> {
  const { store, clock } = core;
  const slack = new SlackClient(() => context.settings, clock);
  const context: SlackContext = { core, jobs, feed, settings, slack, refusals: new RefusalLimiter(core) };
  const [forwarder, statuses, catchUp] = [
    createForwarder(context),
    new StatusMessages(context),
    new CatchUp(context, takeIn),
  ];
  await forwarder.open();
  await catchUp.open();
  await statuses.open();

  const sender = new OutboxSender(core, slackOutbox, slackSend(context, statuses));
  const queues: RetryQueue[] = [];
  function queue(description: string, run: (key: string) => Promise<void>, concurrency = 1): RetryQueue {
    const added = new RetryQueue(core, { description, concurrency, run });
    queues.push(added);
    return added;
  }
  const lanes = queue("handle an event from Slack", (lane) => handleLane(context, lane), LANES_AT_ONCE);
  const laneSearches = queue("read the inbox for Slack", async () => {
    for (const lane of await waitingLanes(store)) lanes.add(lane);
  });
  const newEvents = queue("queue messages for Slack", () => forwarder.forwardEvents());
  const jobChanges = queue("queue approvals for Slack", async () => {
    await forwarder.forwardEvents();
    await forwardApprovals(context);
    await removeFinishedStatuses(context);
  });
  const statusUpdates = queue("show the status of jobs in Slack", () => statuses.update());
  const catchUps = queue("catch up with Slack", () => catchUp.run());
  const roomSyncs = queue("update the Slack rooms", () => syncAllRooms(context));

  async function takeIn(events: Incoming[]): Promise<void> {
    const wanted = events.filter((event) => !("message" in event && slack.isOwn(event.message)));
    await Promise.all(wanted.map((event) => store.write(async (tx) => addToInbox(tx, event))));
    for (const event of wanted) lanes.add(laneOf(event));
  }
  async function receive(body: unknown): Promise<void> {
    // Slack says this when it has dropped events, because there were too many.
    if (Object(body).type === "app_rate_limited") catchUps.add();
    const incoming = parseIncoming(body);
    if (incoming) await takeIn([incoming]);
  }
  async function connect(): Promise<() => Promise<void>> {
    const { appToken } = context.settings;
    if (!appToken) return async () => {};
    const { openSocket } = await import("./api/socket.ts");
    return openSocket(core, context.settings, appToken, { receive, onReconnect: () => catchUps.add() });
  }
  function onJobChange(job: JobRow): void {
    statuses.follow(job);
    if (isSlackRoom(job.room) && isFinal(job.state)) jobChanges.add();
  }
  function poll(): void {
    for (const each of [laneSearches, jobChanges]) each.add();
    sender.poll();
  }

  jobs.jobStore.on("finish", forwarder.onJobFinished).on("change", onJobChange);
  const stops = [
    () => jobs.jobStore.off("finish", forwarder.onJobFinished).off("change", onJobChange),
    // The server that made a change acts on it. The others pick up what it leaves when they next poll.
    store.watch("events", (remote) => (!remote || forwarder.isBehind) && newEvents.add()),
    store.watch("approvals", (remote) => remote || jobChanges.add()),
    every(clock, POLL_MS, poll),
    every(clock, STATUS_MS, () => statusUpdates.add()),
    every(clock, SYNC_MS, () => roomSyncs.add()),
    every(clock, slackLimits.catchUpMinutes * MINUTE, () => catchUps.add()),
  ];
  poll();
  catchUps.add();
  let connection = connect();
  const disconnect = async (): Promise<void> => (await connection)();

  return {
    receive,
    async reconfigure(next) {
      const before = context.settings;
      if (JSON.stringify(next) === JSON.stringify(before)) return;
      context.settings = next;
      roomSyncs.add();
      if (next.botToken !== before.botToken || next.apiUrl !== before.apiUrl) catchUps.add();
      if (next.appToken !== before.appToken || next.apiUrl !== before.apiUrl) connection = disconnect().then(connect);
      await connection;
    },
    /** Events that were not handled stay in the inbox, and unsent deliveries in the outbox. */
    async close() {
      for (const stop of stops) stop();
      const closed = [...queues.map((each) => each.close()), sender.close(), disconnect()];
      slack.close();
      await Promise.all(closed);
      statuses.close();
    },
  };
}
