import { z } from "zod";
import { agentNamed, type Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { mayRead } from "../gate/audience.ts";
import { askerOf, type Caller } from "../gate/caller.ts";
import { defineCapability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import { checkNoCredential } from "../gate/credentials.ts";
import { describePause } from "../gate/pauses.ts";
import { ceilingAdmits, mergeProvenance, type Provenance, untrustedVoice } from "../gate/provenance.ts";
import { noticeAbsentPeople, prefetchAddressees } from "../rooms/absent-people.ts";
import { attachmentsToSend, markSent } from "../rooms/attachments.ts";
import { roomAudience } from "../rooms/audience.ts";
import {
  appendEvent,
  detailIn,
  EventId,
  eventById,
  eventByKey,
  eventIds,
  postNotice,
  provenanceIn,
} from "../rooms/events.ts";
import { followOnReply } from "../rooms/follows.ts";
import { mentionsIn } from "../rooms/mentions.ts";
import type { Presence } from "../rooms/presence.ts";
import { type AttachmentInfo, type EventDetail, PostedMessage } from "../rooms/results.ts";
import { checkNotArchived, RoomName, requireRoom, roomFootprint } from "../rooms/rooms.ts";
import { checkText, MessageText } from "../rooms/text.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import type { EventRow } from "../store/schema/rooms.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import type { Executors } from "./executor.ts";
import type { Intake, IntakeResult, JobRequest } from "./intake.ts";
import type { JobStore } from "./job-store.ts";
import { jobById, jobsAwaitingAnswer } from "./rows.ts";
import { endLastStep } from "./steps.ts";

/** Returns the provenance of text that leaves a job, with the terms that its sources have now added. */
export type RecheckSources = (reader: Reader, provenance: Provenance) => Promise<Provenance>;

export interface NewMessage extends JobRequest {
  text: string;
  key?: string | undefined;
  attachments?: AttachmentInfo[] | undefined;
  kind?: "reply" | "partial" | "question" | "request";
  /** The job that it steers. */
  steers?: string;
  trigger?: string;
  /** The agent that wrote it, for a follow-up that is posted in its asker's name. */
  scheduledBy?: string;
  /** The agents that it asks, for a channel that does not take them from the text. */
  targets?: string[] | undefined;
  /** The job whose question it answers, or null for none, for a channel that does not take that from the thread. */
  answers?: JobRow | null | undefined;
}

/**
 * Returns the provenance of a sender's text. An agent that runs elsewhere reads things that the gate cannot see, so its
 * words are untrusted.
 */
export function provenanceOfSender(handle: string, provenance: Provenance, config: Config): Provenance {
  const agent = agentNamed(config, handle);
  if (!agent || agent.trusted || agent.kind.insideGate) return provenance;
  return mergeProvenance(provenance, { voices: [untrustedVoice(`@${handle}`)], level: "public" });
}

/** Posts every message, from any door, channel or job. A message and all the jobs that it starts commit together. */
export class MessagePoster {
  constructor(
    private readonly core: Core,
    private readonly intake: Intake,
    private readonly jobStore: JobStore,
    private readonly presence: Presence,
    private readonly recheckSources: RecheckSources,
  ) {}

  /** Makes the reads that posting this message, and starting its jobs, is likely to need. */
  prefetch(tx: Tx, message: { room: string; thread: number | null; asker: string; text: string }): unknown[] {
    const isAgent = (name: string): boolean => agentNamed(this.core.config.current, name) !== undefined;
    // The name of a private room ends with its agent's.
    const mentioned = mentionsIn(message.text, isAgent);
    const agents = [...message.room.split("~").slice(1), ...mentioned].filter(isAgent);
    return [
      eventIds.prefetch(tx),
      jobsAwaitingAnswer(tx, message.room, message.asker),
      ...prefetchAddressees(tx, { room: message.room, sender: message.asker, mentioned }, this.core.config.current),
      ...this.intake.prefetch(tx, message, agents),
      ...agents.flatMap(() => this.jobStore.prefetchForEnqueue(tx)),
    ];
  }

  async postMessage(tx: Tx, message: NewMessage): Promise<PostedMessage> {
    const { room, thread, sender, text, key, kind, parent, attachments, steers } = message;
    const config = this.core.config.current;
    // Archiving stops a room's jobs, and what they had written by then is kept.
    if (kind !== "partial") checkNotArchived(room);
    if (sender.kind === "agent") checkNoCredential(text, config);
    const provenance = provenanceOfSender(sender.id, await this.recheckSources(tx, message.provenance), config);
    // A delegated job's request asks only its target, and its reply goes back to the parent.
    const startsNothing = kind === "question" || kind === "partial" || steers !== undefined || message.delegated;
    const mentioned =
      message.targets ?? (startsNothing ? [] : mentionsIn(text, (name) => agentNamed(config, name) !== undefined));
    // In a private room with an agent, every message asks that agent, mentioned or not.
    const named = room.agent && !startsNothing ? [...new Set([room.agent, ...mentioned])] : mentioned;

    const [answered, queueState] = await Promise.all([
      parent || steers || message.answers !== undefined ? message.answers : this.#findAnsweredJob(tx, message, named),
      this.intake.readQueueState(tx, message, named),
    ]);
    const targets = (answered ? mentioned : named).filter((name) => name !== answered?.agent);
    const results = await this.intake.admit(tx, { ...message, provenance }, targets, queueState);
    const { jobs, suppressed } = jobsAndSuppressed(results);
    const detail: EventDetail = {
      ...(kind && { kind }),
      ...(steers && { steers }),
      ...(message.delegated && { delegated: true }),
      ...(message.trigger && { trigger: message.trigger }),
      ...(message.scheduledBy && { scheduledBy: message.scheduledBy }),
      ...(attachments?.length && { attachments }),
      ...(jobs.length > 0 && { jobs }),
      ...(suppressed.length > 0 && { suppressed }),
      ...(answered && { answered: answered.id }),
    };
    const event = { room: room.name, thread, sender: sender.id, text, key, job: parent?.id, provenance, detail };
    const id = await appendEvent(tx, "message", event);
    // The message that asked for a job has already drawn in everyone but those whom its answer mentions.
    if (!kind || /[@＠]/.test(text)) followOnReply(tx, room, { ...event, id });
    tx.afterCommit(() => this.presence.setTyping(sender.id, room.name, false));

    if (answered) {
      const withAnswer = JSON.stringify(mergeProvenance(provenanceIn(answered), provenance));
      await this.jobStore.wake(tx, { ...answered, answer: id, provenance: withAnswer });
    }
    await this.enqueueJobs(tx, message, id, results);
    if (sender.kind === "person" && !message.targets && !message.trigger)
      await noticeAbsentPeople(tx, { room: room.name, thread, sender: sender.id, mentioned }, config);
    return { id, jobs, suppressed, ...(answered && { answered: answered.id }) };
  }

  /** Posts the reply of an agent that pulls its jobs, and ends the job. */
  async postReply(tx: Tx, message: NewMessage, id: string): Promise<PostedMessage> {
    const job = (await jobById(tx, id)) as JobRow;
    const provenance = mergeProvenance(message.provenance, provenanceIn(job));
    const posted = await this.postMessage(tx, {
      ...message,
      provenance,
      kind: "reply",
      delegated: job.delegated === 1,
    });
    endLastStep(tx, id, "rooms_say");
    await this.jobStore.finish(tx, { ...job, reply: posted.id }, "done", null);
    return posted;
  }

  /** Queues each admitted job, and tells the room the reason for each mention that starts none. */
  async enqueueJobs(tx: Tx, { room, thread }: JobRequest, event: number, results: IntakeResult[]): Promise<void> {
    for (const { job, reason, limit } of results) {
      if (limit) tx.afterCommit(() => this.core.gate.events.emit("refusal", limit));
      if (job && !reason) await this.jobStore.enqueue(tx, { ...job, event });
      else if (job) await this.jobStore.deny(tx, { ...job, event }, reason as string);
      else await postNotice(tx, { room: room.name, thread, text: reason, detail: { kind: "suppressed" } });
    }
  }

  /**
   * Returns the job whose question this message answers: the asker's next message in that place does, unless it names
   * another agent.
   */
  async #findAnsweredJob(tx: Tx, { room, thread, sender }: NewMessage, named: string[]): Promise<JobRow | undefined> {
    const waiting = await jobsAwaitingAnswer(tx, room.name, sender.id);
    const agents = named.filter((name) => agentNamed(this.core.config.current, name));
    return waiting
      .filter((job) => job.answer === null && (agents.length === 0 || agents.includes(job.agent) || room.agent))
      .filter((job) => thread === job.thread || (thread !== null && (thread === job.event || thread === job.reply)))
      .sort((a, b) => a.seq - b.seq)[0];
  }
}

function jobsAndSuppressed(results: IntakeResult[]): Pick<PostedMessage, "jobs" | "suppressed"> {
  return {
    jobs: results.flatMap(({ job, reason }) => (job && !reason ? [{ id: job.id, agent: job.agent }] : [])),
    suppressed: results.flatMap(({ target, job, reason, limit }) =>
      reason ? [{ target, reason, ...(limit && { limit }), ...(job && { job: job.id }) }] : [],
    ),
  };
}

/** Returns `rooms_say`, the capability through which every door posts a message. */
export function sayCapability({ config, pauses }: Core, executors: Executors, poster: MessagePoster) {
  return defineCapability({
    name: "rooms_say",
    summary: "Post a message in a room. Mentioning an agent, as @name, gives it a job.",
    effect: "write",
    access: "members",
    input: z.object({
      room: RoomName,
      text: MessageText,
      thread: EventId.optional().describe("The message to reply under."),
      key: z.string().min(1).max(200).optional().describe("A repeat with the same key gives the first result."),
      attachments: z.array(z.string().max(100)).max(32).optional().describe("Ids from attachments_add."),
    }),
    result: PostedMessage,
    contained: ({ room }, job) => room === job.room,
    footprint: ({ room, text, thread = null, key }, caller) =>
      roomFootprint(caller, room, (tx) => [
        ...poster.prefetch(tx, { room, text, thread, asker: askerOf(caller).id }),
        thread && eventById(tx, thread),
        key && eventByKey(tx, room, caller.principal.id, storedKey(caller, key)),
      ]),
    async commit(
      { room: name, text, thread: replyTo, key: ownKey, attachments: ids = [] },
      { caller, provenance },
      tx,
    ) {
      checkText(text, ids.length);
      const { principal: sender, job: parent } = caller;
      const room = await requireRoom(tx, caller, name, config.current);
      // This does not throw `Paused`, because that would hold a job whose own room is not paused.
      const pause = (sender.kind === "agent" || caller.via === "model") && (await pauses.covering(tx, { room: name }));
      if (pause) throw new WardroomError("UNAVAILABLE", describePause(pause));
      if (!ceilingAdmits(room.ceiling, provenance.level)) {
        throw new WardroomError(
          "DENIED",
          `This job has read ${provenance.level} data, which is above the ceiling of "${name}".`,
        );
      }
      if (
        provenance.readers &&
        name !== parent?.room &&
        !mayRead(await roomAudience(tx, room, config.current), provenance)
      ) {
        throw new WardroomError("DENIED", `This job has read something that not everyone in "${name}" may read.`);
      }
      const thread = replyTo ? await threadOf(tx, name, replyTo) : parent?.room === name ? parent.thread : null;
      const attachments = await attachmentsToSend(tx, name, sender.id, ids);
      const key = ownKey && storedKey(caller, ownKey);
      const first = key && (await eventByKey(tx, name, sender.id, key));
      if (first) return resultOfRepeat(first, { text, thread, attachments });
      await markSent(tx, attachments);
      const message = { room, thread, sender, text, key, attachments, provenance, parent };
      // For an agent that pulls its jobs, its first message in the job's room is the reply.
      const endsJob = parent?.room === name && executors.pulling(sender.id);
      return endsJob ? poster.postReply(tx, message, parent.id) : poster.postMessage(tx, message);
    },
  });
}

/** The prefix keeps a caller's keys apart from those under which replies are posted. */
function storedKey({ job }: Caller, key: string): string {
  return `said:${job?.id ?? ""}:${key}`;
}

/** Returns the thread that a reply to this event belongs to. Threads are one level deep: a reply to a reply joins its thread. */
async function threadOf(tx: Tx, room: string, id: number): Promise<number> {
  const event = await eventById(tx, id);
  if (event?.room !== room)
    throw new WardroomError("NOT_FOUND", `There is no event ${id} in "${room}" to reply under.`);
  return event.thread ?? event.id;
}

/** Returns the first result for a message that is sent again with the same key. */
function resultOfRepeat(first: EventRow, again: Pick<NewMessage, "text" | "thread" | "attachments">): PostedMessage {
  const { jobs = [], suppressed = [], attachments = [], answered } = detailIn(first);
  if (
    first.text !== again.text ||
    first.thread !== again.thread ||
    JSON.stringify(attachments) !== JSON.stringify(again.attachments)
  ) {
    throw new WardroomError("CONFLICT", "This key was already used for another message. Use a new key.");
  }
  return { id: first.id, jobs, suppressed, ...(answered && { answered }) };
}
