import { buildRequirement, objectionToVoices } from "../approvals/check.ts";
import { WardroomError } from "../errors.ts";
import type { Caller } from "../gate/caller.ts";
import type { Core } from "../gate/core.ts";
import { Paused } from "../gate/pauses.ts";
import { type Provenance, untrustedVoice } from "../gate/provenance.ts";
import { detailIn } from "../rooms/events.ts";
import type { ApprovalRow } from "../store/schema/approvals.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import type { EventRow } from "../store/schema/rooms.ts";
import type { JobRun } from "./executor.ts";
import type { CheckedJob } from "./job-run.ts";
import { awaitApprovals, JobDenied } from "./outcome.ts";
import { jobById } from "./rows.ts";
import { LostJob, Scope, tokenFence } from "./scope.ts";
import type { JobServices } from "./services.ts";
import { phaseOf } from "./states.ts";

/*
 * The gate cannot see what an agent does on its own side. So when one job hands work to such an agent, that counts as
 * a write, and needs an approval if the work carries words that could not have asked for it.
 */

const STEP = "hand-off";

/** A follow-up that an agent wrote hands work on too, although the job that wrote it is over. */
function isHandOff({ parent }: JobRow, message: EventRow): boolean {
  return parent !== null || detailIn(message).scheduledBy !== undefined;
}

/** Returns the approval that a pushed job must wait for, if any. Throws JobDenied if a person has refused. */
export async function checkHandOff(core: Core, run: JobRun): Promise<ApprovalRow | undefined> {
  const { job, agent, caller, message, results, steps } = run;
  if (agent.kind.insideGate || !isHandOff(job, message)) return undefined;
  const decided = results.get(STEP);
  if (decided?.error) throw new JobDenied(decided.error.message);
  return decided || steps.length > 0 ? undefined : requireApproval(core, caller, message, caller.job.provenance);
}

/** Returns whether an offered job may be handed to the agent that pulls it now. Throws JobDenied if it never may. */
export async function checkPulledHandOff(services: JobServices, checked: CheckedJob): Promise<boolean> {
  const { core, executors, jobStore } = services;
  const { job, principal, asker, ceiling, message } = checked;
  if (!isHandOff(job, message) || job.generation > 0) return true;
  const scope = new Scope(services, job, asker, ceiling, (stored) => stored.generation === 0 && tokenFence(stored));
  // Agents that pull their jobs read each other's messages in the room anyway, so their own words need no approval.
  const exempt = new Set(executors.pullingAgents().map((handle) => untrustedVoice(`@${handle}`)));
  const provenance = { ...scope.provenance, voices: scope.provenance.voices.filter((voice) => !exempt.has(voice)) };
  let approval: ApprovalRow | undefined;
  try {
    approval = await requireApproval(core, { principal, via: "job", job: scope }, message, provenance);
  } catch (error) {
    if (error instanceof LostJob || error instanceof Paused) return false;
    throw error;
  }
  if (!approval) return true;
  await core.store.write(async (tx) => {
    const stored = await jobById(tx, job.id);
    const isUntaken = stored?.generation === 0 && ["offered", "running"].includes(phaseOf(stored).name);
    if (isUntaken) await awaitApprovals(jobStore, tx, stored, [approval]);
  });
  return false;
}

async function requireApproval(
  { config, identity, gate }: Core,
  caller: Caller,
  message: EventRow,
  provenance: Provenance,
): Promise<ApprovalRow | undefined> {
  const objection = await objectionToVoices(caller, provenance, config.current, identity);
  if (!objection) return undefined;
  const input = { from: detailIn(message).scheduledBy ?? message.sender, to: caller.principal.id, text: message.text };
  const reason = `${objection} ${input.from} wants to hand work to ${input.to}, which acts beyond the gate.`;
  const requirement = buildRequirement(caller, provenance, config.current, "write", reason);
  return gate.requireApproval(caller, "hand_off", input, requirement, STEP).catch((error) => {
    throw error instanceof WardroomError && error.code === "DENIED" ? new JobDenied(error.message) : error;
  });
}
