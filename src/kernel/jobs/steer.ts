import { WardroomError } from "../errors.ts";
import type { Call } from "../gate/capability.ts";
import { mergeProvenance } from "../gate/provenance.ts";
import { detailIn, eventByKey, provenanceIn } from "../rooms/events.ts";
import { requireRoom } from "../rooms/rooms.ts";
import { checkText } from "../rooms/text.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import type { Tx } from "../store/transaction.ts";
import { jobLimits } from "./limits.ts";
import { steersOf } from "./rows.ts";
import type { JobServices } from "./services.ts";
import { awaitedBy, isFinal } from "./states.ts";

/**
 * Posts the asker's words in the job's room, and hands them to the job in the same commit. Returns the message's id.
 */
export async function steer(
  { core, executors, jobStore, poster }: JobServices,
  tx: Tx,
  job: JobRow,
  { text, key: ownKey }: { text: string; key?: string | undefined },
  { caller, provenance }: Call,
): Promise<number> {
  const config = core.config.current;
  const sender = caller.principal;
  if (sender.id !== job.asker) throw new WardroomError("DENIED", `Only ${job.asker}, who asked, can steer this job.`);
  checkText(text, 0);
  const room = await requireRoom(tx, caller, job.room, config);

  const key = ownKey && `steered:${ownKey}`;
  const first = key && (await eventByKey(tx, room.name, sender.id, key));
  if (first && first.text === text && detailIn(first).steers === job.id) return first.id;
  if (first) throw new WardroomError("CONFLICT", "This key was already used for another message. Use a new key.");

  const problem =
    (isFinal(job.state) && "This job is over.") ||
    (!executors.isResumable(job.agent) && `${job.agent} runs outside Wardroom, so it cannot be steered.`) ||
    (steersOf(job).length >= jobLimits.steers && `A job can be steered ${jobLimits.steers} times.`);
  if (problem) throw new WardroomError("CONFLICT", `${problem} Send this as a new message.`);

  const { id } = await poster.postMessage(tx, {
    room,
    thread: job.thread,
    sender,
    text,
    key,
    provenance,
    steers: job.id,
  });
  const steered = {
    ...job,
    steers: JSON.stringify([...steersOf(job), id]),
    provenance: JSON.stringify(mergeProvenance(provenanceIn(job), provenance)),
  };
  jobStore.update(tx, steered);
  await jobStore.withdrawRequests(tx, steered);
  if (awaitedBy(job) !== "answer") await jobStore.wake(tx, steered);
  return id;
}
