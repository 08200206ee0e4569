import { MINUTE, SECOND } from "../../../kernel/clock.ts";
import { asWardroomError } from "../../../kernel/errors.ts";
import { RateLimit } from "../../../kernel/gate/rates.ts";
import { jobById } from "../../../kernel/jobs/rows.ts";
import { isFinal } from "../../../kernel/jobs/states.ts";
import { statusOf } from "../../../kernel/jobs/status.ts";
import { columns, query } from "../../../kernel/store/query.ts";
import type { JobRow } from "../../../kernel/store/schema/jobs.ts";
import type { SlackContext } from "../context.ts";
import { slackLimits } from "../limits.ts";
import { channelOf, isSlackRoom } from "../names.ts";
import { threadOfJob } from "../rooms/threads.ts";
import type { SlackStatusRow } from "../tables.ts";
import { ChecklistFollower } from "./checklists.ts";
import type { SlackDelivery } from "./delivery-policy.ts";
import { DeliveryWriter, deleteMessage, editMessage } from "./delivery-writer.ts";
import { DraftFollower } from "./drafts.ts";
import { deliveryIds, enqueue } from "./outbox.ts";
import { hasBegun, postedParts } from "./posts.ts";
import { type Content, renderUnfinished, withButtons, withNote } from "./render.ts";

const openJobs = query((db) =>
  db.selectFrom("jobs").selectAll().where("finishedAt", "is", null).where("room", "like", "slack:%"),
);
const ofFinishedJobs = query((db) =>
  db
    .selectFrom("slack_statuses")
    .leftJoin("jobs", "jobs.id", "slack_statuses.job")
    .selectAll("slack_statuses")
    .where((eb) => eb("jobs.id", "is", null).or("finishedAt", "is not", null)),
);
const insert = query((db, $: SlackStatusRow) =>
  db
    .insertInto("slack_statuses")
    .values(columns($, "job", "channel"))
    .onConflict((conflict) => conflict.doNothing()),
);
const remove = query((db, $: { job: string }) => db.deleteFrom("slack_statuses").where("job", "=", $.job));

interface Followed {
  /** The job's generation when this server last changed it. With a later one, another server runs it. */
  generation: number;
  drafts: DraftFollower;
  checklist: ChecklistFollower;
  isQueued: boolean;
  /** How often it has changed, and how many of those changes its message shows. A running job is never up to date. */
  changes: number;
  shownChanges?: number;
  /** What its message shows, as JSON, if this server knows. */
  shown?: string;
}

/**
 * Gives each job that takes a while a message with its status, its checklist, its answer so far and a Stop button. The
 * answer itself is a new message, because an edit would notify nobody, and the status is then deleted.
 */
export class StatusMessages {
  /** The open jobs that this server last changed. The one whose message was edited longest ago comes first. */
  readonly #followed = new Map<string, Followed>();
  readonly #edits: RateLimit;
  #pausedUntil = 0;

  constructor(private readonly context: SlackContext) {
    this.#edits = new RateLimit(context.core, "Slack status edits", MINUTE);
  }

  /** Takes over the jobs that an earlier run left. */
  async open(): Promise<void> {
    for (const job of await this.context.core.store.all(openJobs, {})) this.follow(job);
  }

  follow({ id, room, generation, state }: JobRow): void {
    if (!isSlackRoom(room)) return;
    const followed = this.#followed.get(id);
    if (isFinal(state)) this.#drop(id);
    else if (followed) Object.assign(followed, { generation, changes: followed.changes + 1 });
    else
      this.#followed.set(id, {
        generation,
        drafts: new DraftFollower(this.context, { id, room }),
        checklist: new ChecklistFollower(this.context, { id, room }),
        isQueued: false,
        changes: 0,
      });
  }

  /** Posts and edits the messages that are due. An edit that fails is left out, since the next one replaces it. */
  async update(): Promise<void> {
    const { clock, log } = this.context.core;
    for (const [id, followed] of [...this.#followed].filter(([, it]) => it.shownChanges !== it.changes)) {
      await this.#updateOne(id, followed).catch((thrown) => {
        const error = asWardroomError(thrown);
        if (error.code === "INTERNAL") log.error({ err: error.cause }, "A job's status could not be shown in Slack.");
        this.#pausedUntil = clock.monotonic() + (error.retryAfterMs ?? 0);
      });
      // The job may have ended while its drafts were being subscribed to.
      if (this.#followed.get(id) !== followed) followed.drafts.close();
    }
  }

  close(): void {
    for (const id of this.#followed.keys()) this.#drop(id);
  }

  async #updateOne(id: string, followed: Followed): Promise<void> {
    const { context } = this;
    const { store, clock } = context.core;
    const changes = followed.changes;
    const job = await jobById(store, id);
    if (!job || isFinal(job.state) || job.generation > followed.generation) return this.#drop(id);
    const channel = channelOf(job.room);
    const isWriting = job.state === "running";
    if (!followed.isQueued && clock.now() - job.createdAt < context.settings.statusSeconds * SECOND) return;
    if (isWriting) await followed.drafts.start();
    else followed.drafts.close();
    if (!followed.isQueued) {
      await store.write(async (tx) => {
        await tx.run(insert, { job: id, channel });
        await enqueue(tx, deliveryIds.status(id), channel, { kind: "status", job: id });
      });
      followed.isQueued = true;
    }

    const [ts] = await postedParts(store, deliveryIds.status(id), 1);
    const limit = slackLimits.statusEditsPerMinute;
    if (!ts || clock.monotonic() < this.#pausedUntil || this.#edits.waitMs("", limit, 1) > 0) return;
    const checklist = await followed.checklist.current();
    const draft = isWriting ? await followed.drafts.current() : "";
    const content = renderStatus(job, [checklist.text, draft].filter(Boolean).join("\n\n"));
    if (JSON.stringify(content) !== followed.shown) {
      this.#edits.spend("", limit, 1);
      if (this.#followed.delete(id)) this.#followed.set(id, followed);
      await editMessage(context, channel, ts, content);
      followed.shown = JSON.stringify(content);
    }
    // An internal checklist must go if an outsider arrives, so it is looked at again even while its job waits.
    if (!isWriting && !checklist.isInternal) followed.shownChanges = changes;
  }

  /** Sends the delivery that `update` queued. */
  async post(delivery: SlackDelivery, id: string): Promise<void> {
    const { context } = this;
    const { store } = context.core;
    const job = await jobById(store, id);
    // An attempt that was cut short may have posted it, and it must then be found so that it can be deleted.
    if (!job || (isFinal(job.state) && !(await hasBegun(store, delivery.id)))) return;
    const placement = { channel: delivery.destination, thread: await threadOfJob(store, job), agent: job.agent };
    const [content, isFirstAttempt] = [renderStatus(job, ""), !(await hasBegun(store, delivery.id))];
    await new DeliveryWriter(context, delivery, placement).postMessages([content]);
    const followed = this.#followed.get(id);
    if (followed && isFirstAttempt) followed.shown ??= JSON.stringify(content);
  }

  #drop(id: string): void {
    this.#followed.get(id)?.drafts.close();
    this.#followed.delete(id);
  }
}

/** Queues the deletion of each finished job's status message. */
export async function removeFinishedStatuses({ core: { store } }: SlackContext): Promise<void> {
  const finished = await store.all(ofFinishedJobs, {});
  if (finished.length === 0) return;
  await store.write(async (tx) => {
    for (const { job, channel } of finished) {
      await enqueue(tx, `removeStatus:${job}`, channel, { kind: "removeStatus", job });
      await tx.run(remove, { job });
    }
  });
}

export async function removeStatus(context: SlackContext, channel: string, job: string): Promise<void> {
  for (const ts of await postedParts(context.core.store, deliveryIds.status(job)))
    await deleteMessage(context, channel, ts);
}

function renderStatus(job: JobRow, progress: string): Content {
  const content = withNote(renderUnfinished(progress), statusOf(job));
  return withButtons([content], [{ label: "Stop", action: "stop", value: job.id }])[0] ?? content;
}
