import { agentNamed } from "../../../kernel/config/schema.ts";
import { mayAsk } from "../../../kernel/gate/policy.ts";
import { mergeProvenance, untrustedVoice } from "../../../kernel/gate/provenance.ts";
import { isOutsider } from "../../../kernel/identity/principals.ts";
import { jobById, jobsAwaitingAnswer, openJobsFor } from "../../../kernel/jobs/rows.ts";
import { storeAttachment } from "../../../kernel/rooms/attachments.ts";
import { detailIn } from "../../../kernel/rooms/events.ts";
import { addMember, createRoom, findMembership, roomNamed } from "../../../kernel/rooms/rooms.ts";
import type { JobRow } from "../../../kernel/store/schema/jobs.ts";
import type { RoomRow } from "../../../kernel/store/schema/rooms.ts";
import type { Reader, Tx } from "../../../kernel/store/transaction.ts";
import type { SlackContext } from "../context.ts";
import { channelOf, channelRoomName, copyKey, isSlackRoom, privateRoomName } from "../names.ts";
import { syncRoom } from "../rooms/sync.ts";
import { ensureThread, eventOfMessage, threadOfJob } from "../rooms/threads.ts";
import type { FetchedFiles } from "./files.ts";
import { forgetFiles, recordCopy } from "./inbox.ts";
import { type IncomingMessage, replyWithRefusal, rootOf } from "./replies.ts";
import { type Addressed, quotationIn } from "./text.ts";

export const NAME_AN_AGENT = "Name the agent that you want, as in `@Wardroom NAME: ...`. `@Wardroom help` lists them.";

/** Returns whether a message can start a job or answer a question. A bot's cannot, and nor can an edited one. */
export function canAsk({ message }: IncomingMessage): boolean {
  return !message.bot_id && !message.edited;
}

/** Returns the job whose question waits for this sender in the place where they wrote. */
export async function questionAwaiting(reader: Reader, incoming: IncomingMessage): Promise<JobRow | undefined> {
  const { channel, message, sender } = incoming;
  const root = rootOf(message);
  // In a channel, a question is always asked in a thread.
  if (!canAsk(incoming) || !(root || channel.state.directWith)) return undefined;
  const jobs = channel.state.directWith
    ? await openJobsFor(reader, sender.principal.id)
    : await jobsAwaitingAnswer(reader, channelRoomName(channel.id), sender.principal.id);
  for (const job of jobs.toSorted((a, b) => a.seq - b.seq)) {
    const waitsHere =
      job.waitingFor === "answer" && job.answer === null && isSlackRoom(job.room) && channelOf(job.room) === channel.id;
    if (waitsHere && (await threadOfJob(reader, job)) === root) return job;
  }
  return undefined;
}

/** Returns the agent for a message that names none: the one that its thread began with, or else the default. */
export async function impliedAgent(
  { core, settings }: SlackContext,
  reader: Reader,
  { channel, message }: IncomingMessage,
): Promise<string | undefined> {
  const config = core.config.current;
  const root = rootOf(message);
  const event = root ? await eventOfMessage(reader, channel.id, root) : undefined;
  const job = event?.job ? await jobById(reader, event.job) : undefined;
  // Only the file's agents count, so that making one in the app does not change who answers.
  const all = Object.keys(core.config.written.agents);
  const candidates = [job?.agent, event && detailIn(event).jobs?.[0]?.agent, settings.defaultAgent];
  return [...candidates, all.length === 1 ? all[0] : undefined].find((name) => name && agentNamed(config, name));
}

/** Stores a message with the jobs that it starts. */
export async function postIncomingMessage(
  context: SlackContext,
  tx: Tx,
  incoming: IncomingMessage,
  addressed: Addressed,
  fetched: FetchedFiles | undefined,
): Promise<void> {
  const { id, channel, message, sender } = incoming;
  const waiting = await questionAwaiting(tx, incoming);
  const named = channel.state.directWith ? addressed.agents.slice(0, 1) : addressed.agents;
  const answers = waiting && (named.length === 0 || named.includes(waiting.agent)) ? waiting : null;
  const implied =
    named.length === 0 && addressed.isForApp && (answers?.agent ?? (await impliedAgent(context, tx, incoming)));
  if (implied === undefined) return replyWithRefusal(context, tx, incoming, NAME_AN_AGENT);
  const targets = implied ? [implied] : named;
  const room = await (channel.state.directWith ? privateRoom : channelRoom)(context, tx, incoming, targets);
  if (!room) return;

  const quotation = quotationIn(message);
  // Programs' words and shared messages are untrusted, whichever account sent them.
  const othersWords = { voices: [untrustedVoice(message.bot_id ? "a Slack app" : "a shared Slack message")] };
  const provenance =
    message.bot_id || quotation
      ? mergeProvenance(sender.provenance, { ...othersWords, level: "public" })
      : sender.provenance;
  const attachments = [];
  for (const file of fetched?.files ?? [])
    attachments.push(
      await storeAttachment(tx, { room: room.name, owner: sender.principal.id, job: null, provenance }, file),
    );
  const root = rootOf(message);
  const posted = await context.jobs.poster.postMessage(tx, {
    ...{ room, sender: sender.principal, provenance, attachments, targets, answers },
    thread: root ? await ensureThread(tx, room.name, root) : null,
    text: (addressed.text + quotation).trim(),
    key: copyKey(message.ts),
  });
  recordCopy(tx, id, sender.user, posted.id, fetched ? [] : (message.files ?? []));
  if (fetched && root) forgetFiles(tx, channel.id, root);
  if (fetched?.problems.length) await replyWithRefusal(context, tx, incoming, fetched.problems.join("\n\n"));
}

/** Returns a channel's room. An agent joins it when someone who may ask it first does. */
async function channelRoom(
  context: SlackContext,
  tx: Tx,
  { channel, sender }: IncomingMessage,
  targets: string[],
): Promise<RoomRow | undefined> {
  const name = channelRoomName(channel.id);
  // A person may have been added, disabled or given an address since the room was last updated.
  if (targets.length > 0) await syncRoom(context, tx, channel.id);
  for (const agent of targets) {
    const mayJoin = mayAsk(sender.principal, agent, context.core.config.current);
    if (mayJoin && !(await findMembership(tx, name, agent))) await addMember(tx, name, agent);
  }
  return roomNamed(tx, name);
}

/** Returns the sender's private room with the agent, and creates it if needed. */
async function privateRoom(
  _: SlackContext,
  tx: Tx,
  { channel, sender: { principal } }: IncomingMessage,
  [agent]: string[],
): Promise<RoomRow | undefined> {
  if (!agent) return undefined;
  const name = privateRoomName(channel.id, principal.id, agent);
  const ceiling = isOutsider(principal) ? "partner" : "internal";
  await createRoom(tx, { name, title: `${agent} (Slack)`, owner: principal.id, agent, ceiling }, [agent]);
  return roomNamed(tx, name);
}
