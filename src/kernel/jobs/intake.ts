import { distance } from "fastest-levenshtein";
import { HOUR, MINUTE } from "../clock.ts";
import type { AgentConfig } from "../config/agents.ts";
import type { Classification } from "../config/fields.ts";
import { agentNamed, type Config } from "../config/schema.ts";
import type { JobScope } from "../gate/caller.ts";
import type { Core } from "../gate/core.ts";
import type { CapacityLimit } from "../gate/events.ts";
import { mayAsk } from "../gate/policy.ts";
import {
  ceilingAdmits,
  lowestCeiling,
  mergeProvenance,
  type Provenance,
  provenanceOfEditors,
} from "../gate/provenance.ts";
import { RateLimit } from "../gate/rates.ts";
import { type Principal, principalRow } from "../identity/principals.ts";
import { findMembership, hasClearance } from "../rooms/rooms.ts";
import { newId } from "../store/ids.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import type { RoomRow } from "../store/schema/rooms.ts";
import type { Tx } from "../store/transaction.ts";
import { mayBeGuest } from "./delegation.ts";
import type { Executors } from "./executor.ts";
import { jobLimits } from "./limits.ts";
import { countBetween, countDelegatesInTree, countQueued, isLaneBusy, type Queued, totalCount } from "./rows.ts";
import { INITIAL_PHASE, moveTo } from "./states.ts";

/** The most commits that run at the same time in a cluster: two on each of sixteen servers. */
const MOST_WRITERS = 32;

export interface JobRequest {
  room: RoomRow;
  thread: number | null;
  sender: Principal;
  provenance: Provenance;
  /** The job in which the sender speaks. */
  parent?: Pick<JobScope, "id" | "root" | "depth" | "asker" | "without" | "provenance" | "ceiling"> | undefined;
  without?: string[];
  /** The message is the request or the answer of a job that its parent waits for. See delegation.ts. */
  delegated?: boolean | undefined;
}

/**
 * What one mention becomes: a job to queue, or a reason why none starts. A refusal has a job too if the agent could
 * have taken one, so that the denial is recorded.
 */
export type IntakeResult = { target: string; limit?: CapacityLimit | undefined } & (
  | { job: JobRow; reason?: string }
  | { job?: never; reason: string }
);

/** The memberships, lanes and queue lengths that one message's mentions depend on. Each admitted job is added to it. */
interface QueueState {
  members: Set<string>;
  busyLanes: Set<string>;
  queued: Queued[];
}

declare module "../config/agents.ts" {
  interface AgentKind {
    /** Returns the ceiling of whatever runs such an agent, which can be lower than the agent's own. */
    ceilingOf?(agent: AgentConfig, config: Config): Classification | undefined;
  }
}

export function jobCeiling(config: Config, agent: AgentConfig, room: Classification): Classification {
  return lowestCeiling(room, agent.ceiling, agent.kind.ceilingOf?.(agent, config) ?? "restricted");
}

/** Decides what each mention in one message becomes. */
export class Intake {
  readonly #perSender: RateLimit;
  readonly #perRoom: RateLimit;

  constructor(
    private readonly core: Core,
    private readonly executors: Executors,
  ) {
    this.#perSender = new RateLimit(core, "jobs by sender", MINUTE);
    this.#perRoom = new RateLimit(core, "jobs by room", MINUTE);
  }

  /** For the footprint of a message that names these agents. Whether the room is serial is not known yet. */
  prefetch(
    tx: Tx,
    { room, thread, asker }: { room: string; thread: number | null; asker: string },
    agents: string[],
  ): unknown[] {
    return agents.flatMap((agent) => [
      findMembership(tx, room, agent),
      isLaneBusy(tx, room),
      isLaneBusy(tx, ownLane(room, agent, thread ?? asker)),
      countQueued(tx),
    ]);
  }

  /** This is separate from `admit`, so that on PostgreSQL it shares one round trip with the caller's own reads. */
  async readQueueState(tx: Tx, request: JobRequest, names: string[]): Promise<QueueState> {
    const room = request.room.name;
    const agents = names.filter((name) => name !== request.sender.id && agentNamed(this.core.config.current, name));
    const lanes = agents.map((agent) => laneOf(request, agent));
    const [memberships, busy, queued] = await Promise.all([
      Promise.all(agents.map((agent) => findMembership(tx, room, agent))),
      Promise.all(lanes.map((lane) => isLaneBusy(tx, lane))),
      agents.length > 0 ? countQueued(tx) : [],
    ]);
    return {
      members: new Set(agents.filter((_, index) => memberships[index])),
      busyLanes: new Set(lanes.filter((_, index) => busy[index])),
      queued: [...queued],
    };
  }

  async admit(tx: Tx, request: JobRequest, targets: string[], queueState: QueueState): Promise<IntakeResult[]> {
    const results: IntakeResult[] = [];
    let unknownNames = 0;
    for (const target of targets) {
      const agent = agentNamed(this.core.config.current, target);
      if (!agent) {
        const meant = unknownNames++ < jobLimits.nearMisses && (await this.#similarAgent(tx, request, target));
        if (meant) results.push({ target, reason: `There is no agent named ${target}. Did you mean ${meant}?` });
      } else if (target !== request.sender.id)
        results.push(await this.#admitOne(tx, request, target, agent, queueState));
    }
    return results;
  }

  async #admitOne(
    tx: Tx,
    request: JobRequest,
    target: string,
    agent: AgentConfig,
    queueState: QueueState,
  ): Promise<IntakeResult> {
    const config = this.core.config.current;
    const { room, parent, delegated } = request;
    if (!queueState.members.has(target) && !(delegated && (await mayBeGuest(tx, config, room, agent))))
      return { target, reason: notInRoom(room, target) };
    const overLimit = await this.#overLimit(tx, request, target);
    if (overLimit) return overLimit;

    const allowed = delegated && parent ? lowestCeiling(room.ceiling, parent.ceiling) : room.ceiling;
    const job = newJob(tx.now, request, target, jobCeiling(config, agent, allowed));
    const reason = reasonToDeny(config, request, job);
    const denial = reason ? { reason } : queueFull(tx, config, this.executors, queueState.queued, job);
    if (denial) return { target, job, ...denial };
    // Only a job that starts counts against the rates, so a refused mention costs neither its sender nor the room.
    if (!delegated) {
      this.#perSender.spendIn(tx, job.asker, config.limits.jobsPerMinutePerSender, 1);
      this.#perRoom.spendIn(tx, job.room, config.limits.jobsPerMinutePerRoom, 1);
    }
    const placed = queueState.busyLanes.has(job.lane) ? job : moveTo(job, { name: "ready", at: tx.now }, tx.now);
    queueState.busyLanes.add(job.lane);
    queueState.queued.push({ agent: target, room: job.room, count: 1 });
    return { target, job: placed };
  }

  async #overLimit(
    tx: Tx,
    { room, sender, parent, delegated }: JobRequest,
    target: string,
  ): Promise<IntakeResult | undefined> {
    const { now } = tx;
    const { hops, asksPerRequest, agentMentionsPerHour, jobsPerMinutePerSender, jobsPerMinutePerRoom } =
      this.core.config.current.limits;
    const asker = (parent?.asker ?? sender).id;
    const refusal = (limit: CapacityLimit, rule: string, advice = ""): IntakeResult => ({
      target,
      limit,
      reason: `${target} was not asked: ${rule} (limits.${limit}).${advice}`,
    });
    if (parent && parent.depth >= hops) return refusal("hops", `agents may hand work on only ${hops} times`);
    // Delegated work ends with the request that it serves, so it is limited by that request and not by the clock.
    if (delegated && parent) {
      if ((await countDelegatesInTree(tx, parent.root)) < asksPerRequest) return undefined;
      return refusal("asksPerRequest", `agents may ask each other ${asksPerRequest} times for one request`);
    }
    // An agent's mentions are counted over all rooms.
    if (sender.kind === "agent") tx.requireEveryLock();
    // This is counted in the store, so that neither a restart nor another server resets it for a loop of agents.
    if (sender.kind === "agent" && (await countBetween(tx, sender.id, target, now - HOUR)) >= agentMentionsPerHour) {
      return refusal("agentMentionsPerHour", `${sender.id} may mention it ${agentMentionsPerHour} times an hour`);
    }
    if (this.#perSender.waitMs(asker, jobsPerMinutePerSender, 1)) {
      return refusal(
        "jobsPerMinutePerSender",
        `${asker} may start ${jobsPerMinutePerSender} jobs a minute`,
        " Ask again shortly.",
      );
    }
    if (this.#perRoom.waitMs(room.name, jobsPerMinutePerRoom, 1)) {
      return refusal(
        "jobsPerMinutePerRoom",
        `a room may start ${jobsPerMinutePerRoom} jobs a minute`,
        " Ask again shortly.",
      );
    }
    return undefined;
  }

  /** Returns the agent in this room that a person most likely meant by an unknown name. */
  async #similarAgent(tx: Tx, { room, sender }: JobRequest, name: string): Promise<string | undefined> {
    if (sender.kind === "agent" || (await principalRow(tx, name))?.kind === "person") return undefined;
    for (const handle of Object.keys(this.core.config.current.agents)) {
      if (distance(name, handle) <= (handle.length > 4 ? 2 : 1) && (await findMembership(tx, room.name, handle)))
        return handle;
    }
    return undefined;
  }
}

function reasonToDeny(
  config: Config,
  { room, sender, parent, provenance }: JobRequest,
  job: JobRow,
): string | undefined {
  const { stored } = agentNamed(config, job.agent) ?? {};
  if (stored?.stopped) return stored.stopped;
  if (!mayAsk(parent?.asker ?? sender, job.agent, config) && !mayAsk(sender, job.agent, config)) {
    const advice = stored ? "Its owners can add them" : `The operator can add them under agents.${job.agent}.askers`;
    return `${job.asker} is not among its askers. ${advice}.`;
  }
  if (hasClearance(room, job.ceiling) && ceilingAdmits(job.ceiling, provenance.level)) return undefined;
  return `This is classified above the ceiling of the agent or its model (${job.ceiling}).`;
}

/** An agent that pulls its jobs has a queue of its own, so that one which is away fills no other's. */
function queueFull(
  tx: Tx,
  config: Config,
  executors: Executors,
  queued: Queued[],
  { agent: target, room }: JobRow,
): { reason: string; limit: CapacityLimit } | undefined {
  const hasOwnQueue = executors.pulling(target) !== undefined;
  const sharing = queued.filter(({ agent }) => (hasOwnQueue ? agent === target : !executors.pulling(agent)));
  const [inAll, inRoom] = [totalCount(sharing), totalCount(sharing.filter((part) => part.room === room))];
  const { roomQueue, queue } = config.limits;
  if (inRoom < roomQueue && inAll < queue) {
    // Commits that run at the same time do not see each other's jobs, so each may fill only its share of the queue.
    if (inAll + 1 > queue / MOST_WRITERS) tx.requireEveryLock();
    return undefined;
  }
  // The room's limit is checked first, so that one room cannot fill the server's queue.
  const [limit, whose] =
    inRoom >= roomQueue ? (["roomQueue", "This room's"] as const) : (["queue", "The server's"] as const);
  const cap = `(limits.${limit} is ${config.limits[limit]})`;
  const reason = hasOwnQueue
    ? `It has too many mentions to take ${cap}. Ask again once it has taken some.`
    : `${whose} queue is full ${cap}. Ask again when some jobs have finished.`;
  return { reason, limit };
}

/** Returns the name of the job's lane. The jobs of one lane run one at a time, in order. */
function laneOf({ room, thread, sender, parent }: JobRequest, agent: string): string {
  return room.serial ? room.name : ownLane(room.name, agent, thread ?? (parent?.asker ?? sender).id);
}

function ownLane(room: string, agent: string, threadOrAsker: number | string): string {
  return `${room} ${agent} ${threadOrAsker}`;
}

function notInRoom(room: RoomRow, target: string): string {
  return `${target} is not in this room. ${room.agent || room.direct ? "Ask it in a room that it is in" : "Add it, then ask again"}.`;
}

/** Returns a new job. Its `event` is set later, once the asking message is stored. */
function newJob(now: number, request: JobRequest, agent: string, ceiling: Classification): JobRow {
  const { room, thread, sender, parent, provenance, delegated = false } = request;
  const id = newId("job", now);
  const { id: asker, origin = null } = parent?.asker ?? sender;
  const { editors, ownNotes } = parent?.provenance ?? {};
  // Nobody approves a request to a delegated job, which may repeat the asker's notes.
  const given = mergeProvenance(provenance, { ...provenanceOfEditors(editors), ...(delegated && { ownNotes }) });
  return {
    ...{ seq: 0, id, room: room.name, thread, event: 0, agent, asker, ceiling, serial: room.serial, createdAt: now },
    ...{ parent: parent?.id ?? null, root: parent?.root ?? id, depth: parent ? parent.depth + 1 : 0 },
    origin,
    delegated: Number(delegated),
    fromAgent: sender.kind === "agent" && !delegated ? sender.id : null,
    // A delegated job has a lane of its own, so that it runs beside others and never queues behind its parent.
    lane: delegated ? id : laneOf(request, agent),
    without: JSON.stringify(request.without ?? parent?.without ?? []),
    provenance: JSON.stringify(mergeProvenance({ voices: [asker], level: "public" }, given)),
    ...{ ...INITIAL_PHASE, generation: 0, memo: null },
    ...{ answer: null, reply: null, steps: 0, controls: 0, progress: 0, ranMs: 0 },
    ...{ movedAt: now, startedAt: null, finishedAt: null, cleared: 0 },
    ...{ steers: "[]", keptUntil: null, retryOf: null, retriedAs: null },
  };
}
