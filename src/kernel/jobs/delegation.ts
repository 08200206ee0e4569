import { restrictionOn } from "../channels/channel.ts";
import type { AgentConfig } from "../config/agents.ts";
import type { Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { findMembership, type Membership, roomNamed } from "../rooms/rooms.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import type { RoomRow } from "../store/schema/rooms.ts";
import type { Reader } from "../store/transaction.ts";
import { delegatesOf, jobById } from "./rows.ts";

/*
 * A delegated job is a child whose parent waits for its answer. It runs in its parent's room, so that the same people
 * see its work and decide its approvals, and it is cancelled if its parent ends first.
 *
 * Its agent need not be a member of that room. It is then a guest, which reads only what it was given.
 */

/** A job's room, as its agent may read it. */
export interface JobRoom extends Membership {
  /** For a guest: the ids of the only messages that it may read. */
  guestMessages?: number[];
}

/** A room whose members another system keeps has no guests. */
export async function takesGuests(reader: Reader, config: Config, room: RoomRow): Promise<boolean> {
  return !(await restrictionOn(reader, config, room, "members"));
}

/** An agent that runs elsewhere must have been added to the room, because what it is given leaves the gate. */
export async function mayBeGuest(reader: Reader, config: Config, room: RoomRow, agent: AgentConfig): Promise<boolean> {
  return agent.kind.insideGate === true && takesGuests(reader, config, room);
}

/** Returns nothing if the job's agent is neither a member of its room nor a guest. */
export async function roomOfJob(reader: Reader, job: JobRow): Promise<JobRoom | undefined> {
  const membership = await findMembership(reader, job.room, job.agent);
  if (membership || !job.delegated) return membership;
  const [room, parent] = await Promise.all([roomNamed(reader, job.room), jobById(reader, job.parent as string)]);
  if (!room || !parent) return undefined;
  const earlier = (await delegatesOf(reader, parent)).filter(
    ({ agent, finishedAt }) => agent === job.agent && finishedAt !== null && finishedAt <= job.createdAt,
  );
  const exchange = earlier.flatMap(({ event, reply }) => (reply ? [event, reply] : []));
  return { ...room, forgot: parent.event - 1, guestMessages: [parent.event, ...exchange, job.event] };
}

export async function requireJobRoom(reader: Reader, id: string): Promise<JobRoom> {
  const job = await jobById(reader, id);
  const room = job && (await roomOfJob(reader, job));
  if (!room) throw new WardroomError("NOT_FOUND", "The agent has left the room.");
  return room;
}
