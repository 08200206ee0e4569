import type { Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { mergeProvenance, untrustedSources } from "../gate/provenance.ts";
import { findPrincipal } from "../identity/principals.ts";
import { detailIn, eventById, provenanceIn } from "../rooms/events.ts";
import { checkNotArchived, findMembership, roomNamed } from "../rooms/rooms.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import type { Executors } from "./executor.ts";
import type { JobRequest } from "./intake.ts";
import { jobById, markRetried } from "./rows.ts";
import { withJobOrigin } from "./scope.ts";
import type { JobServices } from "./services.ts";
import { carrySteps, carryWrites, discardSteps, writesOf } from "./steps.ts";

/** Returns the job itself or, if it was retried, its last retry. */
export async function latestAttempt(reader: Reader, job: JobRow): Promise<JobRow> {
  const next = job.retriedAs ? await jobById(reader, job.retriedAs) : undefined;
  return next ? latestAttempt(reader, next) : job;
}

/**
 * Returns whether a retry would go on from the job's stored steps. It does not if the agent was since told to forget.
 */
export async function canResume(reader: Reader, executors: Executors, job: JobRow, now: number): Promise<boolean> {
  if ((job.keptUntil ?? 0) <= now || !executors.isResumable(job.agent)) return false;
  return ((await findMembership(reader, job.room, job.agent))?.forgot ?? 0) < job.event;
}

/**
 * Starts a new job for a finished one's request. It goes on from the stored steps where it can. Otherwise it starts
 * from the beginning, and the room and the model are told which writes already ran. `fresh` does without untrusted
 * sources.
 */
export async function retry(
  { core, executors, intake, jobStore, poster }: JobServices,
  tx: Tx,
  old: JobRow,
  fresh: boolean,
): Promise<{ id: string; alreadyRan: string[] }> {
  if (old.delegated)
    throw new WardroomError("CONFLICT", "Another agent asked for this job. Retry that agent's job instead.");
  const config = core.config.current;
  const request = await requestOf(tx, old, config);
  checkNotArchived(request.room);
  const without = [...JSON.parse(old.without), ...(fresh ? untrustedSources(provenanceIn(old)) : [])];
  const queueState = await intake.readQueueState(tx, request, [old.agent]);
  const [result] = await intake.admit(tx, { ...request, without }, [old.agent], queueState);
  if (!result?.job || result.reason)
    throw new WardroomError("DENIED", result?.reason ?? `${old.agent} is no longer an agent.`);

  const resumes = !fresh && (await canResume(tx, executors, old, tx.now));
  const job: JobRow = { ...result.job, event: old.event, retryOf: old.id, steers: old.steers };
  const alreadyRan = resumes ? [] : await writesOf(tx, old.id);
  if (resumes) {
    job.provenance = JSON.stringify(mergeProvenance(provenanceIn(job), provenanceIn(old)));
    await carrySteps(tx, old.id, job.id);
  } else if (executors.isResumable(old.agent)) await carryWrites(tx, old.id, job.id);
  await discardSteps(tx, old);
  // A job that is done can be asked again any number of times.
  if (old.state !== "done") await markRetried(tx, old.id, job.id);

  if (alreadyRan.length > 0) {
    const text = `${job.agent} starts again from the beginning. An earlier attempt already ran ${alreadyRan.join(", ")}.`;
    await jobStore.notify(tx, job, "again", text, { kind: "outage" });
  }
  await poster.enqueueJobs(tx, request, old.event, [{ ...result, job }]);
  return { id: job.id, alreadyRan };
}

/** Rebuilds the job's original request. Throws if the asker, the sender or the message is gone. */
async function requestOf(tx: Tx, job: JobRow, config: Config): Promise<JobRequest> {
  const message = await eventById(tx, job.event);
  const asker = await findPrincipal(tx, config, job.asker);
  const sender = message && (await findPrincipal(tx, config, message.sender));
  const room = await (asker?.kind === "operator" ? roomNamed(tx, job.room) : findMembership(tx, job.room, job.asker));
  if (!message || detailIn(message).deleted || !asker || !sender || !room)
    throw new WardroomError("CONFLICT", "The person who asked has left, or the message is gone.");
  // The job's own provenance holds the editors of the jobs above it.
  const inherited = { root: job.root, asker: withJobOrigin(asker, job), without: [], provenance: provenanceIn(job) };
  const parent = job.parent ? { id: job.parent, depth: job.depth - 1, ceiling: job.ceiling, ...inherited } : undefined;
  return {
    room,
    thread: job.thread,
    sender: parent ? sender : withJobOrigin(sender, job),
    parent,
    provenance: provenanceIn(message),
  };
}
