import type { Logger } from "pino";
import { approvalById, approversOf } from "../approvals/rows.ts";
import { MINUTE, SECOND } from "../clock.ts";
import { sizes } from "../config/limits.ts";
import { asWardroomError, WardroomError } from "../errors.ts";
import { ConnectionRequired } from "../gate/caller.ts";
import { checkNoCredential, holdsCredential, withoutUnfinishedCredential } from "../gate/credentials.ts";
import { Paused } from "../gate/pauses.ts";
import { storeAttachment } from "../rooms/attachments.ts";
import { eventById, provenanceIn } from "../rooms/events.ts";
import { Outage } from "../store/driver.ts";
import type { ApprovalRow } from "../store/schema/approvals.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import { storable } from "../store/text.ts";
import type { Tx } from "../store/transaction.ts";
import { roomOfJob } from "./delegation.ts";
import { isEmpty, type MessageContent, type RunResult } from "./executor.ts";
import type { ActiveRun } from "./job-run.ts";
import type { JobStore } from "./job-store.ts";
import { jobById, steersOf, updateJob } from "./rows.ts";
import { LostJob, leaseFence } from "./scope.ts";
import type { JobServices } from "./services.ts";
import { endStep, markPartlyPosted, PARTLY_POSTED, sealResult } from "./steps.ts";

/** The start of the reason of a job that failed because its answer was too long. */
export const CUT_OFF = "Its answer reached its output limit";
export const OUTPUT_LIMIT_HINT =
  "The limit is the agent's maxOutputTokens, or what is left of a budget or of the context.";

/** Ends a job as `denied`. */
export class JobDenied extends WardroomError {
  constructor(message: string) {
    super("DENIED", message);
  }
}

/** Stores what an executor returned: posts the reply and ends the job, or makes the job wait. */
export async function storeResult(services: JobServices, tx: Tx, run: ActiveRun, result: RunResult): Promise<void> {
  const { core, jobStore } = services;
  const job = await run.caller.job.held(tx);
  if ("steersSeen" in result && steersOf(job).length > (result.steersSeen ?? 0)) {
    // The asker wrote again while this run was ending, so the next run takes that in first.
    await jobStore.withdrawRequests(tx, job);
    return jobStore.requeue(tx, job, tx.now);
  }
  if ("approvals" in result) return awaitApprovals(jobStore, tx, job, result.approvals, result.leased);
  if ("awaitsChildren" in result) return jobStore.awaitChildren(tx, job);
  if ("requeueMs" in result) return jobStore.requeue(tx, job, tx.now + result.requeueMs);
  if ("sleepMs" in result) return jobStore.sleep(tx, job, tx.now + Math.ceil(result.sleepMs), result.awaited ?? null);
  // After the pause, the next run arrives at the same message from its stored steps.
  if (await jobStore.pauseIfCovered(tx, job)) return;
  if ("question" in result) {
    const asking = await run.caller.job.withControl(tx, job);
    const reply = await post(services, tx, run, asking, "question", result.question);
    const until = tx.now + core.config.current.limits.answerMinutes * MINUTE;
    return jobStore.wait(tx, { ...asking, reply, answer: null }, { for: "answer", who: job.asker, until });
  }
  if (result.cutOffStep) {
    const reply = await postPartial(services, tx, run, job, result.reply.text);
    if (reply) markPartlyPosted(tx, job.id, result.cutOffStep);
    const cause = reply ? `${CUT_OFF}, and is cut off.` : `${CUT_OFF} before it had any text.`;
    return jobStore.finish(tx, { ...job, reply }, "failed", `${cause} ${OUTPUT_LIMIT_HINT}`);
  }
  if (isEmpty(result.reply)) {
    await jobStore.notify(tx, job, "outcome", `${job.agent} finished without a reply.`, { kind: "outcome" });
    return jobStore.finish(tx, job, "done", null);
  }
  const reply = await post(services, tx, run, job, "reply", result.reply);
  await jobStore.finish(tx, { ...job, reply }, "done", null);
}

/** Logs the cause of a run's error, which the room is never shown. Returns the error for `storeFailure`. */
export function logFailure(log: Logger, job: JobRow, thrown: unknown): WardroomError {
  const error = asWardroomError(thrown);
  if (error.cause) log[error.code === "INTERNAL" ? "error" : "warn"]({ err: error.cause, job: job.id }, error.message);
  return error;
}

/** Stores the error that ended a run. The job waits if the cause can pass, and otherwise ends. */
export async function storeFailure(
  { core, jobStore }: JobServices,
  tx: Tx,
  claimed: JobRow,
  error: WardroomError,
): Promise<void> {
  const job = await jobById(tx, claimed.id);
  if (error instanceof LostJob || !job || !leaseFence(claimed)(job)) return;
  if (error instanceof Paused) return jobStore.resume(tx, job);
  if (error instanceof Outage) return jobStore.handBack(tx, job, SECOND);
  if (error.code === "RATE_LIMITED" && error.retryAfterMs)
    return jobStore.sleep(tx, job, tx.now + Math.ceil(error.retryAfterMs), "a rate limit to pass");
  if (error instanceof ConnectionRequired) {
    // The wait runs from when the room was first told, however often the job is woken.
    const key = `connection:${core.audit.digest(error.message)}`;
    const notice = await eventById(tx, await jobStore.notify(tx, job, key, error.message, { kind: "connection" }));
    const until = (notice?.at ?? tx.now) + core.config.current.limits.answerMinutes * MINUTE;
    if (until > tx.now) return jobStore.wait(tx, job, { for: "connection", who: job.asker, until });
  }
  const denied = error.code === "BUDGET_EXCEEDED" || error instanceof JobDenied;
  await jobStore.finish(tx, job, error.inDoubt ? "ambiguous" : denied ? "denied" : "failed", error.message);
}

/** Keeps what a model had written when its job was stopped: in the room, and as a step for a retry to go on from. */
export async function keepStoppedAnswer(services: JobServices, tx: Tx, run: ActiveRun): Promise<void> {
  const { pauses, config, keys } = services.core;
  if (!run.unfinished) return;
  const { step, text, resultOf } = run.unfinished;
  const job = await jobById(tx, run.job.id);
  // A job that keeps no steps was stopped because a message is gone, or has been retried already.
  if (job?.state !== "cancelled" || job.generation !== run.job.generation || job.keptUntil === null) return;
  const isPosted = job.reply !== run.job.reply;
  if (isPosted || (await pauses.covering(tx, job))) return;
  const reply = await postPartial(services, tx, run, job, text);
  if (reply === null) return;
  updateJob(tx, { ...job, reply });
  const result = resultOf(withoutUnfinishedCredential(text, config.current));
  endStep(tx, job.id, step, PARTLY_POSTED, sealResult(keys, job, step, result));
}

export function checkReplySize(bytes: number, kind = "reply"): void {
  if (bytes <= sizes.replyBytes) return;
  throw new WardroomError("TOO_LARGE", `Its ${kind} was over the limit of ${sizes.replyBytes / 2 ** 20} MiB of text.`);
}

export async function awaitApprovals(
  jobStore: JobStore,
  tx: Tx,
  job: JobRow,
  awaited: ApprovalRow[],
  leased = false,
): Promise<void> {
  let until = jobStore.endOfWait(tx, awaited, leased);
  // A quick approver can decide before the job has begun to wait.
  for (const { id } of awaited) if ((await approvalById(tx, id))?.state !== "pending") until = tx.now;
  if (leased) await jobStore.host(tx, job);
  const who = [...new Set(awaited.map(approversOf))].join(" and ");
  jobStore.wait(tx, job, { for: "approval", who, until });
}

/** Posts a job's reply or question, with its files. Returns the message's id. */
async function post(
  { core, poster, recheckSources }: JobServices,
  tx: Tx,
  { room, caller: { principal: sender, job: parent } }: ActiveRun,
  job: JobRow,
  kind: "reply" | "question",
  content: MessageContent,
): Promise<number> {
  const text = storable(content.text);
  checkReplySize(Buffer.byteLength(text), kind);
  const provenance = await recheckSources(tx, provenanceIn(job));
  const attachments = [];
  for (const file of content.files ?? []) {
    checkNoCredential(file.data.toString("latin1"), core.config.current);
    attachments.push(await storeAttachment(tx, { room: job.room, owner: job.agent, job: job.id, provenance }, file));
  }
  const key = kind === "reply" ? `${job.id}:reply` : `${job.id}:question:${job.controls}`;
  const message = { room, thread: job.thread, sender, parent, provenance, kind, text, attachments, key };
  return (await poster.postMessage(tx, { ...message, delegated: job.delegated === 1 })).id;
}

/** Posts an unfinished answer, marked as partial. It mentions nobody. Returns the message's id, if it was posted. */
async function postPartial(
  { core, poster }: JobServices,
  tx: Tx,
  { caller }: ActiveRun,
  job: JobRow,
  answer: string,
): Promise<number | null> {
  const config = core.config.current;
  const text = storable(withoutUnfinishedCredential(answer, config));
  const room = await roomOfJob(tx, job);
  if (!room || text.trim() === "" || holdsCredential(answer, config) || Buffer.byteLength(text) > sizes.replyBytes)
    return null;
  const place = { room, thread: job.thread, sender: caller.principal, parent: caller.job, key: `${job.id}:reply` };
  return (await poster.postMessage(tx, { ...place, provenance: provenanceIn(job), kind: "partial", text })).id;
}
