import { z } from "zod";
import { isoTime } from "../clock.ts";
import { Handle } from "../config/fields.ts";
import { agentNamed } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { defineCapability, wholeInstallation } from "../gate/capability.ts";
import { covers, nameOfPause, type PauseKey, type PauseTarget, storedPauses } from "../gate/pauses.ts";
import { postNotice } from "../rooms/events.ts";
import { RoomName, roomNamed } from "../rooms/rooms.ts";
import type { PauseRow } from "../store/schema/pauses.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import type { PauseView } from "./results.ts";
import { PauseList } from "./results.ts";
import { jobById, pausedJobs, startedJobs } from "./rows.ts";
import type { JobServices } from "./services.ts";
import { findWriteInDoubt } from "./steps.ts";

const Target = z.object({
  agent: Handle.optional().describe("One agent, in every room."),
  room: z
    .string()
    .overwrite((name) => name.replace(/^#/, ""))
    .pipe(RoomName)
    .optional()
    .describe("Every agent, in one room."),
  everything: z.literal(true).optional().describe("Every agent, model call and tool."),
});

function keyOf({ agent, room }: PauseTarget): PauseKey {
  if (agent) return { kind: "agent", name: agent };
  return room ? { kind: "room", name: room } : { kind: "everything", name: "" };
}

function subjectOf({ agent, room }: PauseTarget): string {
  return agent ?? (room ? `#${room}` : wholeInstallation());
}

/** Pauses an agent, a room or, given neither, everything. Returns false if that was paused already. */
export async function pause(
  services: JobServices,
  tx: Tx,
  target: PauseTarget,
  by: string,
  reason: string,
): Promise<boolean> {
  const { core, executors, jobStore } = services;
  const row: PauseRow = { ...keyOf(target), by, reason, at: tx.now };
  if (!(await core.pauses.add(tx, row))) return false;
  if (row.kind === "room") await announce(tx, row.name, `${by} paused this room's agents${reason && ` (${reason})`}.`);
  // A job that is queued or waits is paused when it next comes due.
  for (const { id } of (await startedJobs(tx)).filter((job) => covers(row, job))) {
    // The row is read here, because ending one job changes the next in its lane.
    const job = await jobById(tx, id);
    if (!job) continue;
    const writing = job.steps > 0 && (await findWriteInDoubt(tx, id));
    const endedByPause = executors.pushing(job.agent)?.endedByPause;
    if (writing && endedByPause)
      await jobStore.finish(tx, job, "ambiguous", `${by} paused ${nameOfPause(row)}, ${endedByPause}`);
    // Otherwise a write that was sent gets its answer, and its job is held at its next step.
    else if (executors.pulling(job.agent) || (job.state === "running" && !writing))
      await jobStore.pauseIfCovered(tx, job);
  }
  return true;
}

/** The status of each job that the pause holds gives its reason, so that changes too. */
async function replaceReason({ core, jobStore }: JobServices, tx: Tx, row: Omit<PauseRow, "at">): Promise<void> {
  await core.pauses.explain(tx, row);
  for (const job of await pausedJobs(tx)) if (covers(row, job)) await jobStore.pauseIfCovered(tx, job);
}

/** Returns false if that was not paused. A job that another pause covers stays held. */
async function resume({ core, jobStore }: JobServices, tx: Tx, target: PauseTarget, by: string): Promise<boolean> {
  const key = keyOf(target);
  if (!(await core.pauses.remove(tx, key))) return false;
  if (key.kind === "room") await announce(tx, key.name, `${by} resumed this room's agents.`);
  for (const job of await pausedJobs(tx)) if (covers(key, job)) await jobStore.resume(tx, job);
  return true;
}

async function announce(tx: Tx, room: string, text: string): Promise<void> {
  await postNotice(tx, { room, text, detail: { kind: "room" } });
}

async function listPauses(reader: Reader): Promise<{ pauses: PauseView[] }> {
  const show = ({ kind, name, by, reason, at }: PauseRow): PauseView => ({
    ...(kind === "everything" ? { everything: true } : { [kind]: name }),
    ...{ by, reason, at: isoTime(at) },
  });
  return { pauses: (await storedPauses(reader)).map(show) };
}

function requireOneTarget({ agent, room, everything }: z.output<typeof Target>): void {
  if ([agent, room, everything].filter(Boolean).length !== 1)
    throw new WardroomError("INVALID_INPUT", "Give exactly one of agent, room and everything.");
}

export function pauseCapabilities(services: JobServices) {
  const { store, config } = services.core;
  return [
    defineCapability({
      name: "pauses_add",
      summary: "Pause an agent, a room or everything, at once. Jobs are held, and people can still read and speak.",
      effect: "write",
      access: "admins",
      input: Target.extend({
        reason: z
          .string()
          .max(200)
          .regex(/^[^\p{Cc}\p{Cs}]*$/u, "must be one line of text")
          .default("")
          .describe("Shown to everyone whose work it holds up. It replaces the reason of a pause that is in force."),
      }),
      subject: subjectOf,
      result: PauseList.extend({ changed: z.boolean() }),
      async commit({ reason, ...target }, { caller }, tx) {
        requireOneTarget(target);
        if (target.agent && !agentNamed(config.current, target.agent))
          throw new WardroomError("NOT_FOUND", `There is no agent named "${target.agent}".`);
        if (target.room && !(await roomNamed(tx, target.room)))
          throw new WardroomError("NOT_FOUND", `There is no room named "${target.room}".`);
        const by = caller.principal.id;
        const changed = await pause(services, tx, target, by, reason);
        if (!changed && reason) await replaceReason(services, tx, { ...keyOf(target), by, reason });
        return { changed, ...(await listPauses(tx)) };
      },
    }),
    defineCapability({
      name: "pauses_remove",
      summary: "End one pause, and let the jobs that it held go on. Answers the pauses that remain.",
      effect: "write",
      access: "admins",
      input: Target,
      subject: subjectOf,
      result: PauseList.extend({ changed: z.boolean() }),
      async commit(target, { caller }, tx) {
        requireOneTarget(target);
        return { changed: await resume(services, tx, target, caller.principal.id), ...(await listPauses(tx)) };
      },
    }),
    defineCapability({
      name: "pauses_list",
      summary: "What is paused, by whom and why.",
      effect: "read",
      access: "admins",
      input: z.object({}),
      result: PauseList,
      run: () => listPauses(store),
    }),
  ];
}
