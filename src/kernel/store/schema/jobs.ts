import type { Generated } from "kysely";
import type { Classification } from "../../config/fields.ts";

export type JobState =
  "queued" | "running" | "waiting" | "replying" | "done" | "denied" | "cancelled" | "failed" | "ambiguous";

/** It holds no content: the request and the answer are events, and what it read is sealed in its steps. */
export interface JobRow {
  seq: number;
  id: string;
  room: string;
  thread: number | null;
  /** The message that asked. */
  event: number;
  agent: string;
  asker: string;
  /** Where the asker spoke from, when that is beyond this organisation. */
  origin: string | null;
  /** The agent whose message asked, if it was an agent's. */
  fromAgent: string | null;
  parent: string | null;
  root: string;
  depth: number;
  /** 1 if its parent waits for its answer. See jobs/delegation.ts. */
  delegated: number;
  /** The jobs of one lane run one at a time, in order. */
  lane: string;
  /** In a serial room a job keeps its lane while it waits for a person. */
  serial: number;
  ceiling: Classification;
  /** The untrusted sources that it must do without, as a JSON array. */
  without: string;
  createdAt: number;
  /** The earlier attempt at the same request. */
  retryOf: string | null;

  /** This column, `turn`, `due`, `waitingFor` and `note` store one value. Read it with `phaseOf`, in jobs/states.ts. */
  state: JobState;
  /** Its place in its lane. Null while it waits for a person, and once it is over. */
  turn: "holds" | "wants" | null;
  /** When a worker should next look at it: a start, the end of a lease or of a wait, or a clean-up. */
  due: number | null;
  /**
   * Rises each time a worker claims the job or an agent pulls it. A worker with an older generation can change nothing.
   */
  generation: number;
  /** What it waits for. `agent` is for an agent to pull it. A queued job can wait for a `pause` too. */
  waitingFor: "approval" | "answer" | "connection" | "children" | "remote" | "agent" | "pause" | null;
  /** The step that it is on, whom it waits for, or why it ended. */
  note: string | null;
  /** The ids that its executor needs after a restart. */
  memo: string | null;
  provenance: string;
  /** The event that answered its last question. */
  answer: number | null;
  /** The event that holds its reply or, until the asker answers, its question. */
  reply: number | null;
  steps: number;
  /** How many approvals and questions it has asked for. */
  controls: number;
  progress: number;
  ranMs: number;
  movedAt: number;
  startedAt: number | null;
  finishedAt: number | null;
  /** The ids of the messages with which its asker has steered it, oldest first. */
  steers: string;
  /** Until when a job that ended without its answer keeps the results of its steps. */
  keptUntil: number | null;
  /** The later attempt at the same request. */
  retriedAs: string | null;
  /** 1 once an operator has dealt with a job that failed or is ambiguous. */
  cleared: number;
}

export interface StepRow {
  job: string;
  key: string;
  n: number;
  kind: "model" | "tool" | "remote";
  name: string;
  once: number;
  waiver: string | null;
  /** `started` until the outcome is known. */
  outcome: string;
  /** A `StoredResult`, sealed. Format 1 stored it as JSON. */
  result: string | null;
  /** 1 when an earlier attempt at the same request took the step. */
  carried: number;
  startedAt: number;
  endedAt: number | null;
}

/** What an agent that runs elsewhere calls its conversation with one thread, or with one asker. */
export interface ContextRow {
  room: string;
  agent: string;
  conversation: string;
  value: string;
}

export interface JobTables {
  jobs: Omit<JobRow, "seq" | "cleared"> & {
    seq: Generated<number>;
    cleared: Generated<number>;
    /** The server on which a process of this job lives. Until `hostedUntil`, no other takes the job. */
    host: Generated<string>;
    hostedUntil: Generated<number>;
  };
  steps: Omit<StepRow, "carried"> & { carried: Generated<number> };
  contexts: ContextRow;
}

/** The jobs that the queue caps count: all that wait for a lane, a worker, a process, a taker or the end of a pause. */
export const IN_QUEUE = `state in ('queued', 'waiting') and coalesce("waitingFor", 'pause') in ('agent', 'pause')`;

export function isInQueue({ state, waitingFor }: JobRow): boolean {
  return (state === "queued" || state === "waiting") && ["agent", "pause"].includes(waitingFor ?? "pause");
}

export const jobTables = `
  create table jobs (
    seq SERIAL_KEY, id text not null unique, room text not null, thread bigint, event bigint not null,
    agent text not null, asker text not null, origin text, "fromAgent" text,
    parent text, root text not null, depth bigint not null,
    lane text not null, serial bigint not null, ceiling text not null, "without" text not null,
    "createdAt" bigint not null, state text not null, turn text, due bigint, generation bigint not null,
    "waitingFor" text, note text, memo text, provenance text not null, answer bigint, reply bigint,
    steps bigint not null, controls bigint not null, progress bigint not null, "ranMs" bigint not null,
    "movedAt" bigint not null, "startedAt" bigint, "finishedAt" bigint, cleared bigint not null default 0,
    host text not null default '', "hostedUntil" bigint not null default 0
  );
  create index jobs_due on jobs (due, seq) where due is not null;
  create index jobs_lane on jobs (lane, turn, seq) where turn is not null;
  create index jobs_queued on jobs (agent, room) where ${IN_QUEUE};
  create index jobs_open on jobs (room, seq) where "finishedAt" is null;
  create index jobs_asking on jobs (room, asker) where "waitingFor" = 'answer';
  create index jobs_offered on jobs (agent, seq) where "waitingFor" = 'agent';
  create index jobs_between on jobs ("fromAgent", agent, "createdAt") where "fromAgent" is not null;
  create index jobs_stuck on jobs (seq) where state in ('failed', 'ambiguous') and cleared = 0;
  create index jobs_exchange on jobs (room, agent, asker, seq) where thread is null;
  create index jobs_tree on jobs (root) where parent is not null;
  create table steps (
    job text not null, key text not null, n bigint not null, kind text not null, name text not null,
    once bigint not null, waiver text, outcome text not null, result text, "startedAt" bigint not null,
    "endedAt" bigint, primary key (job, key)
  );
  create table contexts (
    room text not null, agent text not null, conversation text not null, value text not null,
    primary key (room, agent, conversation)
  );
`;

export const jobAttempts = `
  alter table jobs add column "retryOf" text;
  alter table jobs add column "retriedAs" text;
  alter table jobs add column steers text not null default '[]';
  alter table jobs add column "keptUntil" bigint;
  create index jobs_kept on jobs ("keptUntil") where "keptUntil" is not null;
  alter table steps add column carried bigint not null default 0;
`;

/** The results of the jobs that are open at this point are not sealed, so they are not kept past their end. */
export const unsealedStepsNotKept = `update jobs set "keptUntil" = 0 where "finishedAt" is null and steps > 0`;

export const delegatedJobs = "alter table jobs add column delegated bigint not null default 0";
