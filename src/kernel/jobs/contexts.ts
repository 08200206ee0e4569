import { z } from "zod";
import { Handle } from "../config/fields.ts";
import { agentNamed } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { defineCapability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import { eventIds, postNotice } from "../rooms/events.ts";
import {
  checkNotArchived,
  findMembership,
  markForgotten,
  membersOf,
  RoomName,
  requireRoom,
  roomFootprint,
} from "../rooms/rooms.ts";
import { roomLock, underRoomLock } from "../store/locks.ts";
import { columns, query } from "../store/query.ts";
import { REMOVALS_LOCK } from "../store/removals.ts";
import type { ContextRow, JobRow } from "../store/schema/jobs.ts";
import type { Reader, Tx } from "../store/transaction.ts";

type Key = Omit<ContextRow, "value">;

const select = query((db, $: Key) =>
  db
    .selectFrom("contexts")
    .select("value")
    .where("room", "=", $.room)
    .where("agent", "=", $.agent)
    .where("conversation", "=", $.conversation),
);
const upsert = query((db, $: ContextRow) =>
  db
    .insertInto("contexts")
    .values(columns($, "room", "agent", "conversation", "value"))
    .onConflict((conflict) => conflict.columns(["room", "agent", "conversation"]).doUpdateSet(columns($, "value"))),
).with({ concurrent: underRoomLock });
const remove = query((db, $: { room: string; agent: string }) =>
  db.deleteFrom("contexts").where("room", "=", $.room).where("agent", "=", $.agent),
).with({ concurrent: underRoomLock, mergeBy: ({ room }) => room });

function keyOf({ room, agent, thread, asker }: JobRow): Key {
  return { room, agent, conversation: String(thread ?? asker) };
}

/** Returns the id by which a remote agent knows this job's thread, or its conversation with this asker. */
export async function contextOf(reader: Reader, job: JobRow): Promise<string | undefined> {
  return job.without === "[]" ? (await reader.get(select, keyOf(job)))?.value : undefined;
}

/** Saves nothing for a job that was asked for before the agent was told to forget. */
export async function saveContext(tx: Tx, job: JobRow, value: string): Promise<void> {
  const seat = await findMembership(tx, job.room, job.agent);
  if (seat && job.event > seat.forgot) await tx.run(upsert, { ...keyOf(job), value });
}

export function forgetContexts(tx: Tx, room: string, agent: string): void {
  tx.send(remove, { room, agent });
}

export function forgetCapability({ config }: Core) {
  return defineCapability({
    name: "rooms_forget",
    summary: "Make a room's agents start their next jobs with no memory of what was said there so far.",
    effect: "write",
    access: "people",
    input: z.object({ room: RoomName, agent: Handle.optional().describe("Default: every agent in the room.") }),
    result: z.object({ agents: z.array(z.string()) }),
    footprint: ({ room }, caller) => ({
      ...roomFootprint(caller, room, (tx) => [membersOf(tx, room), eventIds.prefetch(tx)]),
      locks: [roomLock(room), REMOVALS_LOCK],
    }),
    async commit({ room, agent }, { caller }, tx) {
      checkNotArchived(await requireRoom(tx, caller, room, config.current));
      const agents = (await membersOf(tx, room)).filter((it) => agentNamed(config.current, it) && (agent ?? it) === it);
      if (agents.length === 0)
        throw new WardroomError("NOT_FOUND", `There is no ${agent ? `agent named "${agent}"` : "agent"} in this room.`);
      const text = `${caller.principal.id} told ${agents.join(", ")} to forget this room's conversation so far.`;
      const forgot = await postNotice(tx, { room, text, detail: { kind: "room" } });
      for (const handle of agents) {
        await markForgotten(tx, { room, handle, forgot });
        forgetContexts(tx, room, handle);
      }
      return { agents };
    },
  });
}
