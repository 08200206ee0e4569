import { z } from "zod";
import { limit } from "./fields.ts";

export const Limits = z
  .strictObject({
    jobsPerMinutePerSender: limit(30, "Jobs that one sender may start in a minute."),
    jobsPerMinutePerRoom: limit(120, "Jobs that may start in one room in a minute."),
    callsPerMinute: limit(6000, "Calls through the gate by one principal in a minute."),
    storedMegabytesPerDay: limit(
      2048,
      "MiB of input that one principal's calls, and the jobs that it asks for, may bring to be stored in a day.",
    ),
    streamsPerCaller: limit(1000, "Event streams that one principal may have open on one server."),
    waitingCalls: limit(
      2048,
      "Calls that may wait for the database on one server. Past it, callers with an equal share of them or more are refused.",
    ),
    megabytesInFlight: limit(
      96,
      "MiB of large requests and downloads that one server holds in memory at once. More wait their turn.",
    ),
    agentMentionsPerHour: limit(12, "Mentions by one agent of another in an hour."),
    asksPerRequest: limit(100, "Jobs that agents may start with `agents_ask`, at any depth, for one person's request."),
    hops: z.int().nonnegative().default(3).describe("How deep child jobs may nest."),
    concurrency: limit(64, "Jobs that one server runs at once."),
    roomQueue: limit(64, "Jobs that may be queued in one room."),
    queue: limit(10_000, "Jobs that may be queued in all."),
    leaseSeconds: limit(15, "How long a silent worker keeps its job before another takes it over."),
    stepsPerJob: limit(2000, "Model calls and tool calls in one job."),
    controlsPerJob: limit(
      32,
      "Questions and approvals in one job, not counting the approvals that a person has decided.",
    ),
    progressPerJob: limit(3, "Progress notices that one job may post."),
    runSeconds: limit(3600, "How long a job may work, not counting time queued or waiting for a person."),
    answerMinutes: limit(1440, "How long a job waits for the answer to its question."),
    mentionHours: limit(168, "How long a mention waits for a standing agent to take it."),
    mentionSeconds: limit(
      300,
      "How long a standing agent may be silent on a job before its mention is delivered again. It doubles each time.",
    ),
    mentionDeliveries: limit(5, "How often an unanswered mention is delivered before its job fails."),
    toolsUpFront: limit(64, "With more tools than this, a model agent searches for tools and loads those it needs."),
    drainSeconds: limit(20, "How long running jobs get to finish when the server stops."),
    finishedJobDays: limit(90, "How long a finished job's receipt is kept."),
    approvalDays: limit(
      365,
      "How long an approval is kept, with its input and decider. If it allowed calls always, this counts from when that expires.",
    ),
  })
  .prefault({});
export type Limits = z.output<typeof Limits>;

/** Sizes */
export const sizes = {
  /** The text of a message, as UTF-8. */
  messageBytes: 256 * 1024,
  /** An agent's reply. */
  replyBytes: 2 ** 20,
  /** Levels of nesting in an input. */
  nesting: 64,
  /** An attachment. */
  attachmentBytes: 10 * 2 ** 20,
  /** The attachments of one message, or from one job. */
  jobAttachmentBytes: 25 * 2 ** 20,
  /** Free disk that attachments and knowledge may not use. On a small disk it is a twentieth of the disk. */
  diskReserveBytes: 2 ** 30,
  /** A request to `/rpc`. */
  requestBytes: 16 * 2 ** 20,
} as const;

/** The configuration */
export const configLimits = {
  /** A file that `${file:PATH}` names. A larger one is refused. */
  secretFileBytes: 64 * 1024,
  /** Aliases of one YAML anchor, multiplied where anchors nest. With more, the file is refused. */
  anchorUses: 1000,
  /** How long the file must be still before a change that could loosen a rule or delete data takes effect. */
  stillSeconds: 5,
} as const;
