import { z } from "zod";
import { recheckSources } from "../../../features/knowledge/recheck.ts";
import { isoTime } from "../../../kernel/clock.ts";
import type { Config } from "../../../kernel/config/schema.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import { askerOf, type Caller, inPerson, type JobScope } from "../../../kernel/gate/caller.ts";
import { defineCapability } from "../../../kernel/gate/capability.ts";
import type { Core } from "../../../kernel/gate/core.ts";
import { checkNoCredential } from "../../../kernel/gate/credentials.ts";
import { Empty, Timestamp } from "../../../kernel/gate/results.ts";
import { timeZoneOf } from "../../../kernel/identity/time-zones.ts";
import { provenanceOfSender } from "../../../kernel/jobs/post-message.ts";
import { jobById } from "../../../kernel/jobs/rows.ts";
import { detailIn, eventById } from "../../../kernel/rooms/events.ts";
import { checkNotArchived, findMembership, RoomName, requireRoom } from "../../../kernel/rooms/rooms.ts";
import { checkText, MessageText } from "../../../kernel/rooms/text.ts";
import { newId } from "../../../kernel/store/ids.ts";
import type { Reader } from "../../../kernel/store/transaction.ts";
import { followUpLimits } from "../limits.ts";
import type { FollowUpRow } from "../tables.ts";
import { announceCancellation, announceFollowUp } from "./notices.ts";
import { addFollowUp, countFollowUps, endFollowUp, followUpById } from "./rows.ts";
import { firstRun, timingFields } from "./timing.ts";

/** A follow-up speaks in a person's name, so neither a model client nor an agent outside a job can make one. */
export const isJobOrPerson = (caller: Caller): boolean => caller.job !== undefined || inPerson(caller);

const NewFollowUp = z.object({
  text: MessageText.max(followUpLimits.textCharacters).describe("The message. It must make sense by itself."),
  ...timingFields,
  room: RoomName.optional().describe("The room to post in. A job leaves this out, and posts where it was asked."),
});

/** Returns whether a schedule started this job, or the job at the top of its tree. */
async function wasScheduled(reader: Reader, job: JobScope, config: Config): Promise<boolean> {
  const root = await jobById(reader, job.root);
  const request = root && (await eventById(reader, root.event));
  // Deleting a message erases its detail, and a child job can outlive that.
  if (!request || detailIn(request).deleted) return true;
  const { trigger } = detailIn(request);
  return trigger !== undefined && !config.triggers[trigger]?.webhook;
}

export function followUpCapabilities({ store, config, clock, gate }: Core) {
  /** Returns where and when the follow-up would run. Throws if the caller cannot schedule it. */
  async function plan(reader: Reader, caller: Caller, input: z.output<typeof NewFollowUp>, now: number) {
    const [{ job }, owner] = [caller, askerOf(caller)];
    checkText(input.text, 0);
    if (job) checkNoCredential(input.text, config.current);
    if (owner.kind !== "person" || owner.origin)
      throw new WardroomError("DENIED", "A message can be scheduled only for a person with an account here.");
    if (job?.isGuest)
      throw new WardroomError("DENIED", `${caller.principal.id} is only a guest in this room, so it cannot schedule.`);
    const room = input.room ?? job?.room;
    if (room === undefined) throw new WardroomError("INVALID_INPUT", "room is missing.");
    if (job && room !== job.room)
      throw new WardroomError("INVALID_INPUT", "A job schedules messages only where it was asked. Leave out room.");
    if (job && (await wasScheduled(reader, job, config.current))) {
      const message = "This job was itself scheduled, so it cannot schedule more. A person can ask for a repeated one.";
      throw new WardroomError("DENIED", message);
    }
    checkNotArchived(await requireRoom(reader, caller, room, config.current));
    if (!gate.allows({ principal: owner, via: "trigger" }, "rooms_say", { room, text: input.text }))
      throw new WardroomError("DENIED", `The policy does not let ${owner.id} call rooms_say without an approval.`);
    if ((await countFollowUps(reader, owner.id)) >= followUpLimits.perPerson) {
      const message = `${owner.id} already has ${followUpLimits.perPerson} follow-ups, which is the limit. Cancel some first.`;
      throw new WardroomError("CONFLICT", message);
    }
    const timezone = timeZoneOf(owner, config.current);
    return { owner: owner.id, room, thread: job?.thread ?? null, timezone, nextAt: firstRun(input, timezone, now) };
  }

  return [
    defineCapability({
      name: "triggers_add",
      summary:
        "Schedule a message in the asker's name, once or repeatedly, such as a reminder or a later check. " +
        "It asks the agents that it mentions. If an agent schedules one that mentions none, it asks that agent.",
      effect: "write",
      access: "people",
      only: isJobOrPerson,
      input: NewFollowUp,
      result: z.object({ id: z.string(), nextAt: Timestamp }),
      // Nobody is asked to approve a follow-up that would then be refused.
      prepare: async ({ caller }, input) => void (await plan(store, caller, input, clock.now())),
      async commit(input, { caller, provenance }, tx) {
        const row: FollowUpRow = {
          ...(await plan(tx, caller, input, tx.now)),
          id: newId("trg", tx.now),
          agent: caller.job ? caller.principal.id : null,
          text: input.text,
          provenance: JSON.stringify(
            provenanceOfSender(caller.principal.id, await recheckSources(tx, provenance), config.current),
          ),
          cron: input.cron?.trim() ?? null,
          ranAt: null,
          problem: null,
        };
        await addFollowUp(tx, row);
        await announceFollowUp(tx, row);
        return { id: row.id, nextAt: isoTime(row.nextAt) };
      },
    }),
    defineCapability({
      name: "triggers_cancel",
      summary: "Cancel a scheduled message. For its owner, the room's owner and admins.",
      effect: "write",
      access: "people",
      only: isJobOrPerson,
      input: z.object({ id: z.string().regex(/^[\w-]{1,100}$/, "must be a follow-up's id") }),
      subject: async ({ id }, _, reader) => (await followUpById(reader, id))?.owner,
      result: Empty,
      async commit({ id }, { caller }, tx) {
        const [{ job }, asker] = [caller, askerOf(caller)];
        const row = await followUpById(tx, id);
        const room = row && (await findMembership(tx, row.room, asker.id));
        if (!row || !(job ? row.room === job.room && !job.isGuest : room || asker.admin))
          throw new WardroomError("NOT_FOUND", "There is no such follow-up. It may have run, or been cancelled.");
        if (row.owner !== asker.id && (job || !(asker.admin || room?.owner === asker.id)))
          throw new WardroomError("DENIED", `Only ${row.owner}, the room's owner or an admin can cancel it.`);
        await endFollowUp(tx, row);
        await announceCancellation(tx, row, caller.principal.id);
      },
    }),
  ];
}
