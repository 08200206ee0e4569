import { z } from "zod";
import { agentNamed } from "../../kernel/config/schema.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Caller, JobScope } from "../../kernel/gate/caller.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { mergeProvenance, NO_PROVENANCE, untrustedVoice } from "../../kernel/gate/provenance.ts";
import type { Principal } from "../../kernel/identity/principals.ts";
import { jobCeiling } from "../../kernel/jobs/intake.ts";
import { jobById } from "../../kernel/jobs/rows.ts";
import { provenanceIn } from "../../kernel/rooms/events.ts";
import { RoomName, roomNamed } from "../../kernel/rooms/rooms.ts";
import { NO_LOCKS } from "../../kernel/store/locks.ts";

export const Name = z
  .string()
  .min(1)
  .max(255)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, "must be one line of text");

export const Situation = z.object({
  caller: Name.describe("The agent or person who calls."),
  asker: Name.optional().describe("For an agent: who gave it the job. Without one it calls with its own token."),
  room: RoomName.optional().describe("The job's room. Default: one that lowers no ceiling."),
  untrusted: z.boolean().default(false).describe("The job has read untrusted words."),
  job: Name.optional().describe("Take the asker, the room and what was read from this job."),
  via: z.enum(["session", "api", "model"]).default("api").describe("For a person: a click, a token or a model token."),
});

function neverRuns(): never {
  throw new Error("A supposed job takes no steps.");
}

/**
 * Returns the caller that a door would pass to the gate in this situation. It can be evaluated, but cannot take a step.
 */
export async function hypotheticalCaller(core: Core, situation: z.input<typeof Situation>): Promise<Caller> {
  const { store, config } = core;
  const principal = await principalNamed(core, situation.caller);
  const real = situation.job === undefined ? undefined : await jobById(store, situation.job);
  if (situation.job && real?.agent !== principal.id)
    throw new WardroomError("NOT_FOUND", `${principal.id} has no job "${situation.job}". Name the asker instead.`);
  const [asker, room] = [real?.asker ?? situation.asker, real?.room ?? situation.room];
  const agent = agentNamed(config.current, principal.id);
  if (!agent || !asker) {
    if (asker || room || situation.untrusted)
      throw new WardroomError("INVALID_INPUT", "Only a job has a room or reads words. Name an agent and its asker.");
    return { principal, via: agent ? "api" : (situation.via ?? "api") };
  }

  const held = room === undefined ? "restricted" : ((await roomNamed(store, room))?.ceiling ?? real?.ceiling);
  if (!held) throw new WardroomError("NOT_FOUND", `There is no room named "${room}".`);
  const voices = situation.untrusted ? [asker, untrustedVoice("an outside source")] : [asker];
  const job: JobScope = {
    // It has no real id, so evaluating it cannot touch a real job or its asker's tab.
    ...{ id: "", root: "", depth: real?.depth ?? 0, thread: real?.thread ?? null },
    room: room ?? "",
    asker: await principalNamed(core, asker),
    ceiling: jobCeiling(config.current, agent, held),
    provenance: mergeProvenance(real ? provenanceIn(real) : NO_PROVENANCE, { voices, level: "public" }),
    without: real ? JSON.parse(real.without) : [],
    ...{ begin: neverRuns, end: neverRuns, suspended: neverRuns, approvalAhead: neverRuns },
    ...{ footprint: () => NO_LOCKS, hasAsked: neverRuns, isHeld: neverRuns },
  };
  return { principal, via: "job", job };
}

async function principalNamed({ identity }: Core, name: string): Promise<Principal> {
  const found = await identity.principal(name);
  if (found) return found;
  throw new WardroomError("NOT_FOUND", `There is no person or agent named "${name}", or they are disabled.`);
}
