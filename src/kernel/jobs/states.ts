import type { JobRow, JobState } from "../store/schema/jobs.ts";

export type FinalState = "done" | "denied" | "cancelled" | "failed" | "ambiguous";

/** What a job can wait for without a worker or a lane: something from a person, or the jobs that it has asked. */
export type JobWait = "approval" | "answer" | "connection" | "children";

/**
 * Where a job is in its life. Code reads it with `phaseOf` and changes it with `moveTo`. Those two functions alone know
 * how it is stored, in the columns `state`, `turn`, `waitingFor`, `due` and `note`, which queries filter on.
 */
export type Phase =
  /** An earlier job holds its lane. `after` is the wait that has just ended, if any. */
  | { name: "behind"; after?: JobWait | undefined }
  /** It holds its lane, and can start from the time `at`. */
  | { name: "ready"; at: number; after?: JobWait | undefined }
  /** It waits for an agent that pulls its jobs to take it. */
  | { name: "offered"; until: number; holdsLane: boolean }
  /** A worker, or the agent that pulled it, has it under a lease. */
  | { name: "running"; leaseEnd: number; activity: string | null; holdsLane: boolean }
  /** It waits for a person, or for other agents' answers. */
  | { name: "waiting"; for: JobWait; who: string; until: number; holdsLane: boolean }
  /** It keeps its lane and runs again at `until`, as between two reads of a remote task. */
  | { name: "sleeping"; until: number; awaited: string | null }
  | { name: "paused"; reason: string; holdsLane: boolean }
  /** It is over. At `cleanUpAt` its executor stops what it left running outside. */
  | { name: FinalState; reason: string | null; cleanUpAt: number | null };

const unanswered = ["denied", "cancelled", "failed", "ambiguous"] as const;

/** Every legal move. A move within one phase changes its details, as when a lease is renewed or taken over. */
export const moves: Record<Phase["name"], readonly Phase["name"][]> = {
  behind: ["behind", "ready", "paused", ...unanswered],
  ready: ["ready", "running", "offered", "paused", ...unanswered],
  offered: ["offered", "running", "waiting", "ready", "behind", "paused", ...unanswered],
  running: ["running", "ready", "offered", "waiting", "sleeping", "paused", "done", ...unanswered],
  waiting: ["waiting", "running", "ready", "behind", "offered", "paused", ...unanswered],
  sleeping: ["running", "offered", "paused", ...unanswered],
  paused: ["paused", "running", "ready", "behind", "offered", ...unanswered],
  done: [],
  denied: [],
  cancelled: [],
  failed: [],
  ambiguous: [],
};

/** The states that clients see. Each open phase shows as `queued`, `running` or `waiting`. None shows as `replying`. */
export const jobStates = [
  "queued",
  "running",
  "waiting",
  "replying",
  "done",
  "denied",
  "cancelled",
  "failed",
  "ambiguous",
] as const satisfies JobState[];

export const PHASE_COLUMNS = ["state", "turn", "waitingFor", "due", "note"] as const;
export type PhaseColumns = Pick<JobRow, (typeof PHASE_COLUMNS)[number]>;

/** The phase `behind`, in which every job is created. */
export const INITIAL_PHASE: PhaseColumns = { state: "queued", turn: "wants", waitingFor: null, due: null, note: null };

export function isFinal(state: JobState): state is FinalState {
  return state === "done" || (unanswered as readonly string[]).includes(state);
}

/** Returns whether it is this job's turn in its lane, which is a group of jobs that run one at a time, in order. */
export function holdsLane({ turn }: PhaseColumns): boolean {
  return turn === "holds";
}

export function phaseOf(job: PhaseColumns): Phase {
  const { state, waitingFor, note } = job;
  if (isFinal(state)) return { name: state, reason: note, cleanUpAt: job.due };
  const [due, lane] = [job.due ?? 0, holdsLane(job)];
  if (state === "running") return { name: "running", leaseEnd: due, activity: note, holdsLane: lane };
  if (waitingFor === "pause") return { name: "paused", reason: note ?? "", holdsLane: lane };
  if (waitingFor === "agent") return { name: "offered", until: due, holdsLane: lane };
  if (waitingFor === "remote") return { name: "sleeping", until: due, awaited: note };
  if (waitingFor && note !== null) return { name: "waiting", for: waitingFor, who: note, until: due, holdsLane: lane };
  const after = waitingFor ?? undefined;
  return lane ? { name: "ready", at: due, after } : { name: "behind", after };
}

/** Returns what the job waits for, until it has run again. */
export function awaitedBy(job: PhaseColumns): JobWait | undefined {
  const phase = phaseOf(job);
  return phase.name === "waiting" ? phase.for : "after" in phase ? phase.after : undefined;
}

/**
 * Returns the job in its next phase, or throws if the table forbids the move. A `generation` starts a new lease.
 * One move is made in SQL instead, to save a round trip: `giveLane` makes the next job of a lane `ready`.
 */
export function moveTo(job: JobRow, next: Phase, now: number, generation = job.generation): JobRow {
  const phase = phaseOf(job);
  if (!moves[phase.name].includes(next.name))
    throw new Error(`Job ${job.id} cannot move from ${phase.name} to ${next.name}.`);
  const moved = { ...job, ...columnsOf(next, job.state === "queued" ? "queued" : "waiting"), generation };
  if (moved.state === job.state && generation === job.generation) return moved;
  // No server worked on the job after its lease or its sleep had ended.
  const workedUntil = phase.name === "running" ? phase.leaseEnd : phase.name === "sleeping" ? phase.until : 0;
  return { ...moved, ranMs: job.ranMs + Math.max(0, Math.min(now, workedUntil) - job.movedAt), movedAt: now };
}

/** Returns the job with a new description of what it is doing. Only a running job has one. */
export function withActivity(job: JobRow, activity: string | null): JobRow {
  return job.state === "running" ? { ...job, note: activity } : job;
}

/** `idle` is the state of a job that could run: `queued` before its first start, and `waiting` after it. */
function columnsOf(phase: Phase, idle: "queued" | "waiting"): PhaseColumns {
  const turn = "holdsLane" in phase && !phase.holdsLane ? null : "holds";
  switch (phase.name) {
    case "behind":
      return { state: idle, turn: "wants", waitingFor: phase.after ?? null, due: null, note: null };
    case "ready":
      return { state: idle, turn, waitingFor: phase.after ?? null, due: phase.at, note: null };
    case "offered":
      return { state: "waiting", turn, waitingFor: "agent", due: phase.until, note: null };
    case "running":
      return { state: "running", turn, waitingFor: null, due: phase.leaseEnd, note: phase.activity };
    case "waiting":
      return { state: "waiting", turn, waitingFor: phase.for, due: phase.until, note: phase.who };
    case "sleeping":
      return { state: "waiting", turn, waitingFor: "remote", due: phase.until, note: phase.awaited };
    case "paused":
      return { state: idle, turn, waitingFor: "pause", due: null, note: phase.reason };
    default:
      return { state: phase.name, turn: null, waitingFor: null, due: phase.cleanUpAt, note: phase.reason };
  }
}
