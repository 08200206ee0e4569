import { OutboxSender } from "../../kernel/channels/outbox-sender.ts";
import { every, HOUR, SECOND } from "../../kernel/clock.ts";
import type { Core } from "../../kernel/gate/core.ts";
import type { Jobs } from "../../kernel/jobs/jobs.ts";
import { RetryQueue } from "../../kernel/retry-queue.ts";
import { inBackground } from "../../kernel/store/sweep.ts";
import { RefusalLimiter } from "../bridge/refusal-limiter.ts";
import { REGISTRATION_ID } from "./admin/registration.ts";
import type { MatrixConfig } from "./config.ts";
import type { MatrixContext } from "./context.ts";
import { clientPath, Homeserver } from "./homeserver/client.ts";
import { VirtualUsers } from "./homeserver/virtual-users.ts";
import { agentMxid, botMxid } from "./identity.ts";
import { fetchFileAndPost } from "./inbound/files.ts";
import { InboundHandler } from "./inbound/handler.ts";
import { adoptUnknownRooms, recoverLostEvents, recoverLostInvitations } from "./inbound/lost-events.ts";
import { FILE_WANTED } from "./inbound/messages.ts";
import { ActivityIndicators } from "./outbound/activity.ts";
import { EventForwarder } from "./outbound/event-forwarder.ts";
import { matrixOutbox } from "./outbound/outbox.ts";
import { matrixSend } from "./outbound/send.ts";
import { joinedRooms } from "./rooms/rows.ts";
import { messagesWaitingForFiles, sweepSeen } from "./rooms/seen-events.ts";
import { syncRoom } from "./rooms/sync.ts";

const FILES_AT_ONCE = 4;
const CHECKS_AT_ONCE = 2;
/** The shortest time between two checks of all rooms. */
const CHECK_GAP_MS = 5 * SECOND;

export interface AppService {
  /** Resolves once the events and their jobs are stored. Rejects only when the store is down. */
  receiveTransaction(id: string, body: unknown): Promise<void>;
  /** Registers this user if it is an agent's or the bot's, and returns whether it is. */
  ensureUser(mxid: string): Promise<boolean>;
  reconfigure(settings: MatrixConfig): Promise<void>;
  close(): Promise<void>;
}

export async function startAppService(core: Core, jobs: Jobs, settings: MatrixConfig): Promise<AppService> {
  const { store, clock, config, log } = core;
  const homeserver = new Homeserver(() => context.settings, clock);
  const context: MatrixContext = {
    core,
    jobs,
    settings,
    homeserver,
    users: new VirtualUsers(homeserver, log),
    refusals: new RefusalLimiter(core),
  };
  const [inbound, forwarder] = [new InboundHandler(context), new EventForwarder(context)];
  const { follower } = forwarder;
  const activity = new ActivityIndicators(context, forwarder);
  const agentUsers = (): string[] =>
    Object.entries(config.current.agents).flatMap(([handle, { stored }]) =>
      stored?.isDraft ? [] : agentMxid(context.settings, handle),
    );
  const ourUsers = (): string[] => [...agentUsers(), botMxid(context.settings)];
  let lastTransaction = 0;
  let checkedAt = Number.NEGATIVE_INFINITY;
  /** The homeserver was unreachable or seems to have restarted, which is when it loses events. */
  let mayHaveLostEvents = false;

  const send = matrixSend(context);
  const sender = new OutboxSender(core, matrixOutbox, (delivery, onFinish) =>
    send(delivery, onFinish).catch((error) => {
      mayHaveLostEvents ||= error.status === 0;
      throw error;
    }),
  );
  const queues: RetryQueue[] = [];
  function queue(description: string, run: (key: string) => Promise<void>, concurrency = 1): RetryQueue {
    const added = new RetryQueue(core, { description, concurrency, run });
    queues.push(added);
    return added;
  }
  const fileFetches = queue("fetch a file from Matrix", (id) => fetchFileAndPost(context, id), FILES_AT_ONCE);
  const fileSearches = queue("list the Matrix messages that wait for a file", async () => {
    for (const { id } of await messagesWaitingForFiles(store)) fileFetches.add(id);
  });
  const roomChecks = queue(
    "check a Matrix room for lost events",
    (id) => recoverLostEvents(context, inbound, id),
    CHECKS_AT_ONCE,
  );
  const invitationChecks = queue("look for lost Matrix invitations", async (mxid) => {
    await context.users.ensureRegistered(mxid);
    await recoverLostInvitations(context, inbound, mxid);
  });
  const registrations = queue("register a Matrix user", async (mxid) => {
    await context.users.ensureRegistered(mxid);
    for (const room of await adoptUnknownRooms(context, mxid)) roomChecks.add(room);
  });
  const newEvents = queue("queue messages for Matrix", () => follower.forwardEvents());
  const newApprovals = queue("queue approvals for Matrix", () =>
    follower.forwardEvents().then(() => forwarder.forwardApprovals()),
  );
  const activityUpdates = queue("show which agents are at work", () => activity.show());
  const checkPlanning = queue("list the Matrix rooms", async () => {
    const checkAll = mayHaveLostEvents || clock.monotonic() - checkedAt >= context.settings.reconcileSeconds * SECOND;
    const rooms = await joinedRooms(store);
    if (checkAll) [checkedAt, mayHaveLostEvents] = [clock.monotonic(), false];
    if (checkAll) for (const mxid of agentUsers()) invitationChecks.add(mxid);
    for (const { room, state } of rooms) if (checkAll || !state.known) roomChecks.add(room);
  });

  // The server that made a change acts on it. The others pick up what it leaves when they next poll.
  const poll = (): void => {
    for (const each of [newEvents, newApprovals, fileSearches, activityUpdates]) each.add();
    sender.poll();
  };
  const reconfigure = async (next: MatrixConfig): Promise<void> => {
    context.settings = next;
    await store.write(async (tx) => {
      for (const room of await joinedRooms(tx)) await syncRoom(context, tx, room);
    });
    for (const mxid of ourUsers()) registrations.add(mxid);
  };
  await follower.open();
  await reconfigure(settings);
  jobs.jobStore.on("finish", follower.onJobFinished);
  const stops = [
    () => jobs.jobStore.off("finish", follower.onJobFinished),
    store.watch("events", (remote) => (!remote || follower.isBehind) && newEvents.add()),
    store.watch("approvals", (remote) => remote || newApprovals.add()),
    store.watch(FILE_WANTED, (remote) => remote || fileSearches.add()),
    every(clock, SECOND, poll),
    every(clock, CHECK_GAP_MS, () => checkPlanning.add()),
    every(clock, HOUR, () => inBackground(sweepSeen(store, clock.now()), log)),
  ];
  poll();
  checkPlanning.add();
  // A homeserver that found us down waits up to minutes before it tries again, unless a ping shows that we are back.
  homeserver.call("POST", clientPath`/v1/appservice/${REGISTRATION_ID}/ping`).catch(() => {});

  return {
    reconfigure,
    receiveTransaction(id, body) {
      // Synapse's transaction ids begin again after a restart, which is when it loses events.
      mayHaveLostEvents ||= Number(id) <= lastTransaction;
      lastTransaction = Number(id);
      const { events } = Object(body);
      return inbound.receive(Array.isArray(events) ? events : []);
    },
    async ensureUser(mxid) {
      if (!ourUsers().includes(mxid)) return false;
      await context.users.ensureRegistered(mxid);
      return true;
    },
    /** Unsent deliveries stay in the outbox. */
    async close() {
      for (const stop of stops) stop();
      await Promise.all([...queues.map((each) => each.close()), sender.close(), homeserver.close()]);
    },
  };
}
