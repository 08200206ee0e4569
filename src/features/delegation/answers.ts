import { WardroomError } from "../../kernel/errors.ts";
import type { JobScope } from "../../kernel/gate/caller.ts";
import type { Core } from "../../kernel/gate/core.ts";
import type { Provenance } from "../../kernel/gate/provenance.ts";
import type { JobRun } from "../../kernel/jobs/executor.ts";
import { provenanceOfSender } from "../../kernel/jobs/post-message.ts";
import { jobById } from "../../kernel/jobs/rows.ts";
import { LostJob } from "../../kernel/jobs/scope.ts";
import { isFinal } from "../../kernel/jobs/states.ts";
import { statusOf } from "../../kernel/jobs/status.ts";
import { type StoredResult, writesOf } from "../../kernel/jobs/steps.ts";
import { audienceForReading } from "../../kernel/rooms/audience.ts";
import { detailIn, eventById, eventForAudience, provenanceIn } from "../../kernel/rooms/events.ts";
import { provenanceOfMessages } from "../../kernel/rooms/reading.ts";
import type { JobRow } from "../../kernel/store/schema/jobs.ts";
import type { Answer } from "./results.ts";

export const ASK = "agents_ask";
/** The name of the step that takes in the child's answer. */
export const ANSWER = "agents_answer";

export function answerStep(ask: string): string {
  return `${ask}:answer`;
}

/** Returns the answers that a job has taken in, including those of an earlier attempt that it goes on from. */
export function answersOf({ results }: JobScope): Answer[] {
  return [...(results ?? [])].flatMap(([step, { result }]) =>
    result && step.endsWith(answerStep("")) ? [result as Answer] : [],
  );
}

/**
 * Returns the result that a finished call gives its job. For `agents_ask` that is the child's answer, which is stored
 * as one more step, or undefined while the child is still at work.
 */
export async function finalResult(
  core: Core,
  run: JobRun,
  name: string,
  step: string,
): Promise<StoredResult | undefined> {
  const called = storedAt(run, step);
  if (name !== ASK || called.error) return called;
  const key = answerStep(step);
  if (run.results.has(key)) return storedAt(run, key);
  const { job: id } = called.result as Answer;
  const child = await jobById(core.store, id);
  if (child && !isFinal(child.state)) return undefined;
  try {
    await core.gate.perform(run.caller, {
      ...{ kind: "tool", name: ANSWER, input: id, once: false, step: key },
      run: (read) => readAnswer(core, run, child, read),
    });
  } catch (error) {
    // An error that was stored as the step's result is the answer. Any other error stops the run.
    if (!run.results.has(key) || run.signal.aborted) throw error;
  }
  return storedAt(run, key);
}

function storedAt({ results }: JobRun, step: string): StoredResult {
  const stored = results.get(step);
  if (!stored) throw new LostJob();
  return stored;
}

/** Throws the cause if the child did not finish, or if the parent's audience may not read what it said. */
async function readAnswer(
  { store, config }: Core,
  { caller, job }: JobRun,
  child: JobRow | undefined,
  read: (provenance: Provenance) => void,
): Promise<Answer> {
  if (!child) throw new WardroomError("NOT_FOUND", "The job that was asked ended too long ago, and has been deleted.");
  if (child.state !== "done") {
    // The cause can quote a tool, or an agent that runs elsewhere.
    read(provenanceOfSender(child.agent, { voices: provenanceIn(child).voices, level: "public" }, config.current));
    const writes = await writesOf(store, child.id);
    const ran = writes.length > 0 ? ` It had already called ${writes.join(", ")}.` : "";
    throw new WardroomError("UNAVAILABLE", statusOf(child) + ran);
  }
  const reply = child.reply === null ? undefined : await eventById(store, child.reply);
  // Until a job replies, `reply` is its last question.
  if (!reply || detailIn(reply).kind === "question") return { job: child.id, text: "" };
  if (detailIn(reply).deleted) throw new WardroomError("NOT_FOUND", `${child.agent}'s answer was deleted.`);
  const audience = await audienceForReading(store, caller, job.room, config.current);
  if (eventForAudience(reply, audience, caller.job.without) !== reply)
    throw new WardroomError("DENIED", `${child.agent}'s answer draws on something that this job may not read.`);
  read({ ...provenanceOfMessages([reply]), ownNotes: provenanceIn(child).ownNotes });
  const files = detailIn(reply).attachments?.map(({ id, name }) => ({ id, name }));
  return { job: child.id, text: reply.text, ...(files && { files }) };
}
