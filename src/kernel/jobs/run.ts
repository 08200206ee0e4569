import { setMaxListeners } from "node:events";
import { SECOND } from "../clock.ts";
import { agentNamed } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { mayRead } from "../gate/audience.ts";
import type { Core } from "../gate/core.ts";
import { mayAsk } from "../gate/policy.ts";

import { ceilingAdmits, lowestCeiling } from "../gate/provenance.ts";
import { audienceOfEditors, audienceOfPrincipal } from "../rooms/audience.ts";

import { eventById, provenanceIn } from "../rooms/events.ts";
import { hasClearance } from "../rooms/rooms.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import type { Tx } from "../store/transaction.ts";
import { roomOfJob } from "./delegation.ts";
import type { JobRun, RunResult } from "./executor.ts";
import { checkHandOff } from "./hand-off.ts";
import { jobCeiling } from "./intake.ts";
import { ActiveRun, type CheckedJob } from "./job-run.ts";
import { JobDenied, keepStoppedAnswer, logFailure, storeFailure, storeResult } from "./outcome.ts";
import { endedFence, Scope } from "./scope.ts";
import type { JobServices } from "./services.ts";
import { hasSteps, openResult, stepsOf } from "./steps.ts";

/**
 * Runs a claimed job until it replies, waits, fails or is stopped. Returns the write that stores that. Never rejects.
 */
export async function runJob(
  services: JobServices,
  job: JobRow,
  stop: AbortController,
  onStart: (run: ActiveRun) => void,
): Promise<(tx: Tx) => Promise<void>> {
  const { clock, config, log } = services.core;
  const { runSeconds } = config.current.limits;
  const timeOut = (): void =>
    stop.abort(new WardroomError("UNAVAILABLE", `It ran past its limit of ${runSeconds} s (limits.runSeconds).`));
  const cancelDeadline = clock.after(runSeconds * SECOND - job.ranMs, timeOut);
  if (job.ranMs >= runSeconds * SECOND) timeOut();
  // Each of the run's parallel calls listens to this signal.
  setMaxListeners(0, stop.signal);
  let started: ActiveRun | undefined;
  try {
    const run = await startRun(services, job, stop.signal);
    started = run;
    onStart(run);
    stop.signal.throwIfAborted();
    const result = await Promise.race([execute(services, run), rejectOnAbort(stop.signal)]);
    return (tx) => storeResult(services, tx, run, result);
  } catch (thrown) {
    const error = logFailure(log, job, stop.signal.aborted ? stop.signal.reason : thrown);
    return async (tx) => {
      await storeFailure(services, tx, job, error);
      if (started) await keepStoppedAnswer(services, tx, started);
    };
  } finally {
    cancelDeadline();
    started?.stopDrafting();
  }
}

async function startRun(services: JobServices, job: JobRow, signal: AbortSignal): Promise<ActiveRun> {
  const { core } = services;
  const [checked, steps] = await Promise.all([checkJob(core, job), hasSteps(job) ? stepsOf(core.store, job.id) : []]);
  const run = new ActiveRun(services, checked, steps, signal);
  for (const { key, result } of steps) if (result) run.results.set(key, await openResult(core.keys, job, key, result));
  return run;
}

/**
 * Hands the job to the executor for its kind of agent. Each is declared in src/executors/KIND/feature.ts. For an agent
 * on a model, `executor.run` is `modelRunner`'s loop in src/executors/model/runner.ts.
 */
async function execute({ core, executors }: JobServices, run: JobRun): Promise<RunResult> {
  const { job } = run;
  const executor = executors.pushing(job.agent);
  // The configuration has just changed. The job is claimed again, and then offered or denied.
  if (!executor) return { requeueMs: 0 };
  // Until an answer comes, `reply` is the job's question.
  if (job.reply !== null && job.answer === null)
    throw new WardroomError("UNAVAILABLE", `${job.asker} did not answer its question in time.`);
  const approval = await checkHandOff(core, run);
  return approval ? { approvals: [approval] } : executor.run(run);
}

/** Checks again all that may have changed since the job was asked for. Throws JobDenied if it may no longer run. */
export async function checkJob({ store, identity, config }: Core, job: JobRow): Promise<CheckedJob> {
  // Another server may have only just stored the agent, or changed it.
  const known = agentNamed(config.current, job.agent);
  if (store.cluster && (!known || known.stored)) await config.stored?.catchUp();
  const [principal, asker, room, message, answer] = await Promise.all([
    identity.principal(job.agent),
    identity.principal(job.asker),
    roomOfJob(store, job),
    eventById(store, job.event),
    job.answer === null ? undefined : eventById(store, job.answer),
  ]);
  const agent = agentNamed(config.current, job.agent);
  if (!principal || !agent) throw new JobDenied("It is no longer in the configuration.");
  if (agent.stored?.stopped) throw new JobDenied(agent.stored.stopped);
  if (!asker || !room || !message || (room.guestMessages && !agent.kind.insideGate))
    throw new JobDenied("The agent or its asker has left the room.");
  const sender = await identity.principal(message.sender);
  if (!mayAsk(asker, job.agent, config.current) && !(sender && mayAsk(sender, job.agent, config.current)))
    throw new JobDenied(`${job.asker} is no longer among its askers.`);

  const allowed = job.delegated ? lowestCeiling(room.ceiling, job.ceiling) : room.ceiling;
  const [ceiling, provenance] = [jobCeiling(config.current, agent, allowed), provenanceIn(job)];
  if (!hasClearance(room, ceiling) || !ceilingAdmits(ceiling, provenance.level))
    throw new JobDenied("Its ceiling is now below the classification of what the job has read.");
  // What such an agent is given leaves the gate, so the agent itself must be among the readers.
  if (provenance.readers && !agent.kind.insideGate) {
    if (!mayRead(await audienceOfPrincipal(store, principal, ceiling), provenance))
      throw new JobDenied("The request draws on something that it may not read.");
  }
  const [editors = [], request] = [agent.stored?.editors, agent.stored && provenanceIn(message)];
  if (request?.readers && !mayRead(await audienceOfEditors(store, config.current, editors, job.room), request))
    throw new JobDenied("The request draws on something that its editors may not read. An admin can approve it.");
  return { job, agent, principal, asker, room, message, answer, ceiling };
}

/** Has the executor of a finished job stop what the job left running outside. */
export async function abandonJob(services: JobServices, job: JobRow): Promise<void> {
  const { identity } = services.core;
  const executor = services.executors.pushing(job.agent);
  const principal = await identity.principal(job.agent);
  if (!executor || !principal) return;
  // The job may have ended because its asker was disabled.
  const asker = (await identity.principal(job.asker)) ?? { id: job.asker, kind: "person", admin: false, groups: [] };
  const scope = new Scope(services, job, asker, job.ceiling, endedFence);
  await executor.abandon?.(job, JSON.parse(job.memo ?? "null"), { principal, via: "job", job: scope });
}

function rejectOnAbort(signal: AbortSignal): Promise<never> {
  return new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason), { once: true }));
}
