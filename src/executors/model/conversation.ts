import { SECOND } from "../../kernel/clock.ts";
import { type Audience, mayRead } from "../../kernel/gate/audience.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { comesFromAny, mergeProvenance, NO_PROVENANCE, type Provenance } from "../../kernel/gate/provenance.ts";
import type { CatalogView } from "../../kernel/gate/views.ts";
import type { JobRun } from "../../kernel/jobs/executor.ts";
import { awaitedBy, isFinal } from "../../kernel/jobs/states.ts";
import { writesOf } from "../../kernel/jobs/steps.ts";
import { ATTACHMENT_VOICE } from "../../kernel/rooms/attachments.ts";
import { audienceForReading } from "../../kernel/rooms/audience.ts";
import { detailIn, eventForAudience, provenanceIn } from "../../kernel/rooms/events.ts";
import { provenanceOfMessages, readableSince } from "../../kernel/rooms/reading.ts";
import type { ConversationKey } from "../../kernel/rooms/summaries.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";
import type { SummaryRow } from "../../kernel/store/schema/summaries.ts";
import type { Reader } from "../../kernel/store/transaction.ts";
import { modelAgentLimits } from "../limits.ts";
import { addEarlierFiles, type ShownFile } from "./attachments.ts";
import { type EarlierJob, earlierJobs, type History, placeOf, readHistory, threadsAmong } from "./history.ts";
import { safeToRead } from "./safe-voices.ts";

const { exchangeAnswers, exchangeSeconds, threadMessages } = modelAgentLimits;

/** One message, as a job is shown it. */
export interface Entry {
  row: EventRow;
  /** Reading it would make the job need approvals, so the model is told only that it exists. */
  stub: boolean;
  /** Those of its attachments that are shown. The model can open the others. */
  files: ShownFile[];
  /** The request that it answers or steers, and otherwise its own id. Messages are shown in this order. */
  position: number;
  /** What the server adds after it, such as what became of a request that got no whole answer. */
  notes: string[];
}

export interface Conversation {
  /** The summary of the messages before the first entry. */
  summary: SummaryRow | undefined;
  /** Oldest first. */
  entries: Entry[];
  /** Some earlier messages are neither in the summary nor among the entries. */
  incomplete: boolean;
}

interface ReadContext {
  view: CatalogView;
  /** The other agents in the room to which it can hand work. */
  otherAgents: string[];
  /** The conversation's stored summaries, newest first. */
  summaries: SummaryRow[];
  startedAt: number;
  recentCharacters: number;
}

export function conversationKey(run: JobRun): ConversationKey {
  const { room, agent, asker, thread } = run.job;
  return { room, agent, conversation: placeOf(run) === "thread" ? `${asker} ${thread}` : asker };
}

/** Returns the provenance that a job takes on when its model is shown this conversation. */
export function provenanceOfConversation({ summary, entries }: Omit<Conversation, "incomplete">): Provenance {
  const whole = entries.filter(({ stub }) => !stub);
  const files = whole.some((entry) => entry.files.length > 0) ? ATTACHMENT_VOICE : NO_PROVENANCE;
  return [summary ? provenanceIn(summary) : NO_PROVENANCE, files].reduce(
    mergeProvenance,
    provenanceOfMessages(whole.map(({ row }) => row)),
  );
}

/** Returns what was said before a job's request, starting from the latest summary that is safe for the job to read. */
export async function readConversation(core: Core, run: JobRun, context: ReadContext): Promise<Conversation> {
  const since = readableSince(run.room, context.startedAt);
  const [latest, ...older] = context.summaries.filter(
    ({ first, firstAt }) => first > run.room.forgot && firstAt > since,
  );
  const historyAfter = (after: number): Promise<History> =>
    readHistory(core.store, run, { ...context, after, until: context.startedAt });
  const fromLatest = latest && (await conversationFrom(latest, await historyAfter(latest.upTo), core, run, context));
  if (fromLatest) return fromLatest;
  // The whole history serves every older summary, so it is read only once.
  const history = await historyAfter(run.room.forgot);
  for (const summary of older) {
    const conversation = await conversationFrom(summary, history, core, run, context);
    if (conversation) return conversation;
  }
  return (await conversationFrom(undefined, history, core, run, context)) as Conversation;
}

/** Returns nothing if the job may not read this summary, or would need more approvals after reading it. */
async function conversationFrom(
  summary: SummaryRow | undefined,
  history: History,
  core: Core,
  run: JobRun,
  context: ReadContext,
): Promise<Conversation | undefined> {
  const { store, config } = core;
  const { job, room, caller, message } = run;
  const { without, ceiling } = caller.job;
  const after = Math.max(summary?.upTo ?? 0, room.forgot);

  const since = readableSince(run.room, context.startedAt);
  // An agent's own requests to others are calls, and a later job is not shown the calls of earlier ones.
  const isCall = (row: EventRow): boolean => row.sender === job.agent && detailIn(row).kind === "request";
  const kept = history.rows.filter((row) => row.id > after && row.at > since && !detailIn(row).deleted && !isCall(row));

  const summarized = summary ? provenanceIn(summary) : NO_PROVENANCE;
  // Most messages have no readers of their own, and then there is no need to look at who is in the room.
  const audience: Audience =
    summarized.readers || kept.some((row) => provenanceIn(row).readers)
      ? await audienceForReading(store, caller, job.room, config.current)
      : { ceiling, viewers: [] };
  if (!mayRead(audience, summarized) || comesFromAny(summarized, without)) return;
  const rows = kept.map((row) => eventForAudience(row, audience, without));

  const { current, reachesSummary } = currentExchange(run, { ...history, rows }, summary);
  const mayReadFiles = !comesFromAny(ATTACHMENT_VOICE, without);
  const bringsFiles = (row: EventRow): boolean => row.sender !== job.agent && !!detailIn(row).attachments;
  const holds = [
    { voices: [job.asker], level: "public" } satisfies Provenance,
    reachesSummary ? summarized : NO_PROVENANCE,
    mayReadFiles && [message, ...current].some(bringsFiles) ? ATTACHMENT_VOICE : NO_PROVENANCE,
  ].reduce(mergeProvenance, provenanceOfMessages([message, ...current]));
  const needsFiles = rows.some((row) => detailIn(row).attachments);
  const { voices } = [summarized, needsFiles ? ATTACHMENT_VOICE : NO_PROVENANCE].reduce(
    mergeProvenance,
    provenanceOfMessages(rows),
  );
  const isSafe = await safeToRead(core, run, context, holds, voices);
  if (!isSafe(summarized)) return;

  const entries = rows.map(
    (row): Entry => ({ row, stub: !isSafe(provenanceIn(row)), files: [], position: row.id, notes: [] }),
  );
  const ids = placeOf(run) === "room" ? entries.map(({ row }) => row.id) : [];
  const [threads] = await Promise.all([
    threadsAmong(store, ids, message.id),
    linkToRequests(store, entries, job.agent),
    needsFiles &&
      mayReadFiles &&
      isSafe(ATTACHMENT_VOICE) &&
      addEarlierFiles(
        core,
        run,
        entries.filter(({ stub }) => !stub),
      ),
  ]);
  for (const { row, notes } of entries.filter((entry) => threads.has(entry.row.id))) {
    notes.push(`Message ${row.id} has replies in a thread. rooms_read shows them, with ${row.id} as the thread.`);
  }
  return { summary, entries, incomplete: history.newestLeftOut > after };
}

/** Returns the messages that a job reads whatever their voices, because its request carries on from them. */
function currentExchange(
  { job }: JobRun,
  { rows, exchange }: History,
  summary: SummaryRow | undefined,
): { current: EventRow[]; reachesSummary: boolean } {
  if (job.thread) {
    const replies = rows.filter(({ thread }) => thread === job.thread);
    const root = rows.filter(({ id }) => id === job.thread);
    return { current: [...root, ...replies.slice(-threadMessages)], reachesSummary: replies.length < threadMessages };
  }
  const since = job.createdAt - exchangeSeconds * SECOND;
  const recent = rows.filter(({ id, at }) => exchange.has(id) && at >= since);
  const older = recent.filter((row) => detailIn(row).kind === "reply").at(-exchangeAnswers - 1);
  return {
    current: recent.filter(({ id }) => id > (older?.id ?? 0)),
    reachesSummary: !older && (summary?.lastAt ?? 0) >= since,
  };
}

/** Puts each answer after its request, and says what became of the requests that got none. */
async function linkToRequests(reader: Reader, entries: Entry[], agent: string): Promise<void> {
  const requests = new Map<string, number>();
  const unanswered = new Map<number, string>();
  for (const { row } of entries) {
    for (const started of detailIn(row).jobs?.filter((it) => it.agent === agent) ?? []) {
      requests.set(started.id, row.id);
      unanswered.set(row.id, started.id);
    }
  }
  const jobOf = ({ row }: Entry): string | undefined => (row.sender === agent && row.job) || detailIn(row).steers;
  // A retry is not among the jobs that its request started.
  const retries = entries.flatMap((entry) => jobOf(entry) ?? []).filter((id) => !requests.has(id));
  for (const { id, event } of await earlierJobs(reader, retries)) requests.set(id, event);

  for (const entry of entries) {
    entry.position = Math.min(requests.get(jobOf(entry) ?? "") ?? entry.row.id, entry.row.id);
    if (entry.row.sender === agent && detailIn(entry.row).kind !== "partial") unanswered.delete(entry.position);
  }
  for (const job of await earlierJobs(reader, [...unanswered.values()])) {
    const last = entries.findLast(({ position }) => position === job.event);
    const outcome = last && (await outcomeOf(reader, job));
    if (outcome) last.notes.push(outcome);
  }
}

/**
 * Describes what became of an earlier job. It holds only the server's words and capability names, so it adds no voice.
 */
async function outcomeOf(reader: Reader, job: EarlierJob): Promise<string | undefined> {
  if (job.state === "done") return undefined;
  const waits = awaitedBy(job) === "approval" ? "is waiting for an approval" : "is still under way";
  const state = !isFinal(job.state) ? waits : job.state === "cancelled" ? "was stopped" : "did not finish";
  const writes = job.steps > 0 ? await writesOf(reader, job.id) : [];
  return `Your work on message ${job.event} ${state}.${writes.length > 0 ? ` It already ran ${writes.join(", ")}.` : ""}`;
}
