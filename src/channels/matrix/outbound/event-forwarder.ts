import { NARROWED } from "../../../features/knowledge/hidden-results.ts";
import { approvalsOfJob } from "../../../kernel/approvals/rows.ts";
import { SECOND } from "../../../kernel/clock.ts";
import { jobById } from "../../../kernel/jobs/rows.ts";
import { detailIn, eventById } from "../../../kernel/rooms/events.ts";
import { query } from "../../../kernel/store/query.ts";
import type { JobRow } from "../../../kernel/store/schema/jobs.ts";
import type { EventRow } from "../../../kernel/store/schema/rooms.ts";
import type { Reader, Tx } from "../../../kernel/store/transaction.ts";
import { EventFollower, type EventHeader, isRefusal, narrowedJob } from "../../bridge/event-follower.ts";
import type { MatrixContext } from "../context.ts";
import { agentMxid, botMxid, isMatrixRoom, listingOf } from "../identity.ts";
import { findMatrixRoom, joinedMember } from "../rooms/rows.ts";
import { findSeenEventInRoom } from "../rooms/seen-events.ts";
import { isFromMatrix, placeFor } from "../rooms/threads.ts";
import { FORWARD_CURSOR } from "../tables.ts";
import { deliveryIds, enqueue, matrixOutbox } from "./outbox.ts";

const CARDS_PER_COMMIT = 100;

const pendingApprovals = query((db, $: { now: number }) =>
  db
    .selectFrom("approvals")
    .innerJoin("matrix_rooms", "matrix_rooms.room", "approvals.room")
    .select(["id", "matrix_rooms.room", "job", "caller"])
    .where("approvals.state", "=", "pending")
    .where("expiresAt", ">", $.now)
    .where("voice", "is not", null)
    .orderBy("id"),
);

/** Returns the agent's Matrix user if it is in the room, or else the user that posts the server's notices. */
async function senderFor(
  { settings }: MatrixContext,
  reader: Reader,
  room: string,
  agent: string,
): Promise<string | undefined> {
  const member = await joinedMember(reader, room, agentMxid(settings, agent));
  return member?.mxid ?? (await findMatrixRoom(reader, room))?.voice ?? undefined;
}

function needsForwarding(event: EventHeader): boolean {
  return narrowedJob(event) !== undefined || (isMatrixRoom(event.room) && !isFromMatrix(event));
}

/** Reads the new events and approvals of all rooms, and queues those that Matrix has yet to show. */
export class EventForwarder {
  readonly follower: EventFollower;
  /** The approval that each waiting job's card shows, by the job's id. */
  #shown = new Map<string, string>();

  constructor(private readonly context: MatrixContext) {
    this.follower = new EventFollower(context.core.store, {
      cursor: FORWARD_CURSOR,
      isOwnRoom: isMatrixRoom,
      needsForwarding,
      forward: (tx, event, cause) => this.#forward(tx, event, cause?.sender ?? ""),
    });
  }

  /** Keeps each job's card on its oldest waiting call, so that a reaction decides exactly the call that it shows. */
  async forwardApprovals(): Promise<void> {
    const { store, clock } = this.context.core;
    const pending = await store.all(pendingApprovals, { now: clock.now() });
    // Ids from one millisecond sort by chance, so a call that is on the card stays there until it is decided.
    const onCards = pending.filter(({ id, job }) => this.#shown.get(job ?? "") === id);
    const oldest = new Map([...pending.toReversed(), ...onCards].map((approval) => [approval.job ?? "", approval]));
    const fresh = [...oldest].filter(([job, { id }]) => this.#shown.get(job) !== id);
    while (fresh.length > 0) {
      const batch = fresh.splice(0, CARDS_PER_COMMIT);
      await store.write(async (tx) => {
        for (const [job, { id, room, caller }] of batch) {
          const sender = await senderFor(this.context, tx, room, caller);
          const card = { id: deliveryIds.card(id), room, job, approval: id, action: { kind: "card" } } as const;
          if (sender) await enqueue(tx, { ...card, sender });
        }
      });
    }
    for (const id of this.#shown.keys()) {
      if (!oldest.has(id)) await store.write(async (tx) => this.#settleCard(tx, await jobById(tx, id)));
    }
    this.#shown = new Map([...oldest].map(([job, { id }]) => [job, id]));
  }

  /** Queues the edit that says what was decided. A job's end queues it too, in case a restart came between. */
  async #settleCard(tx: Tx, job: JobRow | undefined): Promise<void> {
    const last = job?.controls ? (await approvalsOfJob(tx, job.id)).at(-1) : undefined;
    const sender = job && last && (await senderFor(this.context, tx, job.room, job.agent));
    if (!sender) return;
    const action = { kind: "settledCard" } as const;
    await enqueue(tx, { id: deliveryIds.settledCard(last.id), room: job.room, sender, job: job.id, action });
  }

  /** Queues a message that shows that a job is taking a while. The job's reply later replaces it. */
  async queuePlaceholder(tx: Tx, id: string): Promise<void> {
    const { settings } = this.context;
    const job = await jobById(tx, id);
    const sender = job?.finishedAt === null && (await senderFor(this.context, tx, job.room, job.agent));
    if (!job || !sender) return;
    const [of, room] = [deliveryIds.placeholder(id), job.room];
    const text = `${job.agent} is working on it. React with ❌ to cancel.`;
    const action = { kind: "text", text, ...(await placeFor(tx, job.thread, job.event)) } as const;
    await enqueue(tx, { id: of, room, sender, job: id, action });
    if (settings.pinJobs)
      await enqueue(tx, { id: `pin:${id}`, room, sender, action: { kind: "pin", of, pinned: true } });
  }

  isLong({ ranMs, movedAt }: Pick<JobRow, "ranMs" | "movedAt">, now: number): boolean {
    return ranMs + now - movedAt >= this.context.settings.placeholderSeconds * SECOND;
  }

  /** Tells the asker in private. The delivery has its own destination, so the room cannot notice it by a delay. */
  async #notifyOfOmittedDocuments(tx: Tx, id: string): Promise<void> {
    const { settings } = this.context;
    const job = await jobById(tx, id);
    const root = job && (await jobById(tx, job.root));
    const key = root && (await eventById(tx, root.event))?.key;
    const asker = key && (await findSeenEventInRoom(tx, root.room, key))?.sender;
    if (!job || !asker || listingOf(settings, asker).origin) return;
    const text = `For [your request](https://matrix.to/#/${root.room}/${key}), ${job.agent} left out documents that you may read and that room may not. To include them, ask in an invite-only room with ${job.agent} alone, whose history is visible to members only since they joined.`;
    await enqueue(tx, { id: NARROWED + id, room: asker, sender: botMxid(settings), action: { kind: "aside", text } });
  }

  async #forward(tx: Tx, event: EventRow, cause: string): Promise<void> {
    const narrowed = narrowedJob(event);
    if (narrowed) return this.#notifyOfOmittedDocuments(tx, narrowed);
    const { settings, refusals } = this.context;
    const { room } = event;
    const { kind } = detailIn(event);
    const job = event.job ? await jobById(tx, event.job) : undefined;
    const sender = await senderFor(this.context, tx, room, job?.agent ?? event.sender);
    // An approval is shown by its card.
    if (!sender || kind === "approval") return;
    if (isRefusal(event, job) && !refusals.allow(settings, room, job?.asker ?? cause)) return;

    const ends = job && (kind === "reply" || kind === "outcome");
    if (ends) await this.#settleCard(tx, job);
    const placeholder = ends ? await matrixOutbox.find(tx, deliveryIds.placeholder(job.id)) : undefined;
    // Only its sender can edit a message.
    const action = {
      kind: "event",
      replaces: placeholder?.payload.sender === sender ? placeholder.id : undefined,
    } as const;
    await enqueue(tx, { id: deliveryIds.event(event.id), room, sender, event: event.id, job: event.job, action });
    if (placeholder && (await matrixOutbox.find(tx, `pin:${event.job}`))) {
      await enqueue(tx, {
        id: `unpin:${event.job}`,
        room,
        sender,
        action: { kind: "pin", of: placeholder.id, pinned: false },
      });
    }
  }
}
