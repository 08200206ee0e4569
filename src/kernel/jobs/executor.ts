import type { AgentConfig, AgentKind } from "../config/agents.ts";
import type { LiveConfig } from "../config/live.ts";
import { agentNamed } from "../config/schema.ts";
import type { Caller, JobScope, StepInfo, TokenWrite, Usage } from "../gate/caller.ts";
import type { Provenance } from "../gate/provenance.ts";
import type { Attachment } from "../rooms/attachments.ts";
import type { ApprovalRow } from "../store/schema/approvals.ts";
import type { JobRow, StepRow } from "../store/schema/jobs.ts";
import type { AttachmentRow, EventRow } from "../store/schema/rooms.ts";
import type { Tx } from "../store/transaction.ts";
import type { JobRoom } from "./delegation.ts";
import type { StoredResult } from "./steps.ts";

/** Runs the jobs of one kind of agent. Either a worker pushes each job to it, or the agent pulls its own jobs. */
export type Executor = PushExecutor | PullExecutor;

interface ExecutorBase {
  kind: AgentKind;
}

export interface PushExecutor extends ExecutorBase, JobRunner {
  mode: "push";
  /** A job can be steered while it is open, and a retry goes on from its stored steps. */
  resumable?: boolean;
  /** How many of this agent's jobs one server may run at once, if that is fewer than its workers. */
  maxRunning?(agent: AgentConfig): number;
  /** Set if a pause must end a job whose write is under way. It completes "ada paused this room, ...". */
  endedByPause?: string;
}

/** The part of a push executor that does the work, such as `modelRunner` in src/executors/model/runner.ts. */
export interface JobRunner {
  /**
   * A run may be cut off at any point and start again on any server, so it works from `run.results` and `run.memo`.
   * A WardroomError fails the job, and its message is shown in the room.
   */
  run(run: JobRun): Promise<RunResult>;
  /**
   * Stops what a job began outside, when the job ended without a reply and left a memo.
   * It may be called again after a crash, so whatever it sends must be a step with `once`.
   */
  abandon?(job: JobRow, memo: unknown, caller: Caller): Promise<void>;
  close?(): Promise<void>;
}

/**
 * Its jobs need no worker. Each is `offered` until the agent takes it with `JobStore.take`, and is then `running` under
 * a lease that each call with the job's token renews. The agent's first message in the job's room is the reply.
 */
export interface PullExecutor extends ExecutorBase {
  mode: "pull";
  /** Returns the time until which a job that is offered now waits to be taken. */
  offerUntil(job: JobRow, now: number): number;
  /** Returns how long the agent may be silent on a job that it has taken. */
  leaseMs(job: JobRow): number;
  /** Returns why a job whose offer or lease has run out must fail, or nothing if it should be offered again. */
  reasonToGiveUp(job: JobRow): string | undefined;
  /** Returns the stored result of this write, if it was already made when the job was taken before. */
  replayWrite(tx: Tx, job: JobRow, write: TokenWrite, tokenId: string): Promise<StoredResult | undefined>;
}

export interface MessageContent {
  text: string;
  files?: Attachment[];
}

/** How one run of a job ends. Every result but `reply` frees the worker and leads to another run. */
export type RunResult =
  /**
   * `steersSeen` counts the steering messages that the run took in. If more have come, the job runs again instead.
   * `cutOffStep` names the step whose answer reached the output limit.
   */
  | { reply: MessageContent; cutOffStep?: string | undefined; steersSeen?: number }
  | { question: MessageContent }
  /** A `leased` wait needs this server, and ends unless `run.keepWaiting` is called within each lease. */
  | { approvals: ApprovalRow[]; leased?: boolean; steersSeen?: number }
  /** Run again once every job that this one has asked with `agents_ask` is over. */
  | { awaitsChildren: true; steersSeen?: number }
  /** Run again after this long, and keep the lane. `awaited` completes the status "Waiting for ...". */
  | { sleepMs: number; awaited?: string | undefined }
  /** The run could not begin. Run again after this long, and count the job as queued meanwhile. */
  | { requeueMs: number };

export interface EndedStep {
  step: StepInfo;
  outcome: string;
  stored: StoredResult;
  /** The provenance of this result alone. */
  read: Provenance;
  usage: Usage | undefined;
}

/** Adds to the commits that store a run's steps and approvals. `job` has the provenance of all that it has read. */
export interface StepObserver {
  began(tx: Tx, step: StepInfo, job: JobRow): void;
  /** It is called for each step whose result the job keeps. */
  ended(tx: Tx, ended: EndedStep, job: JobRow): void;
  asked(tx: Tx, approval: ApprovalRow, job: JobRow): void;
}

/** The job behind a run's calls through the gate. */
export interface RunScope extends JobScope {
  observer?: StepObserver | undefined;
  /** The ids of the asker's steering messages, as of the job's latest step. */
  steers: number[];
  /** Stores an extra value with the result of the next step, for a later run to replay the step with. */
  storeWith(step: string, of: (result: unknown) => unknown): void;
  /** Returns the job as it is stored now. Throws LostJob if this run no longer holds it. */
  held(tx: Tx): Promise<JobRow>;
}

/** One run of one job, as its executor sees it. Whatever it stores is refused once the run has lost its lease. */
export interface JobRun {
  /** The job as it was when it was claimed. */
  readonly job: JobRow;
  readonly agent: AgentConfig;
  readonly room: JobRoom;
  /** The message that asked. */
  readonly message: EventRow;
  /** The asker's answer to the job's last question. */
  readonly answer: EventRow | undefined;
  /** The steps of earlier runs. */
  readonly steps: StepRow[];
  /** The results of this run and earlier ones, by step key. */
  readonly results: Map<string, StoredResult>;
  /** What an earlier run passed to `remember`. */
  readonly memo: unknown;
  /** Aborts when the job is cancelled, runs out of time or passes to another worker. */
  readonly signal: AbortSignal;
  /** The caller for every call through the gate. */
  readonly caller: Caller & { job: RunScope };
  /** The caller for stopping what this run began outside, when the job ended before the run could remember it. */
  readonly cleanUpCaller: Caller;
  /** The answer that a model is writing, and the step result to store for it if the job is stopped now. */
  unfinished: { text: string; step: string; resultOf(text: string): StoredResult } | undefined;

  /** Stores ids, never content. `undefined` means that nothing is left running outside. */
  remember(tx: Tx, memo: unknown): Promise<void>;
  /** Declares the provenance of text that the job reads other than through the gate. */
  collect(provenance: Provenance): void;
  filesOf(event: EventRow): Promise<AttachmentRow[]>;
  /** Returns a token that acts as this job until the job ends. */
  token(): Promise<string>;

  /** Shows the answer so far to those who are watching. Nothing is stored. */
  draft(text: string): void;
  /** Shows the reasoning so far to the asker, if they are watching. Nothing is stored. */
  showReasoning(text: string): void;
  /** Posts a progress notice. Each text is posted once, and those past the job's limit are dropped. */
  progress(text: string): Promise<void>;
  /**
   * Names the tool that the agent is running on its own side. The name is stored, so it must not be the agent's text.
   */
  setActivity(tool: string | null): Promise<void>;
  /** Tells the room, once for each key, of something that the job must do without. */
  reportOutage(key: string, text: string): Promise<void>;
  /** Tells the room, once for each key, that the job's model is not shown everything. */
  reportCompaction(key: string, text: string): Promise<void>;

  /** Renews the leased wait that this run ended with. Returns whether the job is still open. */
  keepWaiting(awaited: ApprovalRow[]): Promise<boolean>;
  /** Ends the wait that this run ended with, because what it left running has news. */
  wake(): Promise<void>;
  /** Ends a leased wait and lets any server take the job, because this server is stopping. */
  leave(): Promise<void>;
}

export function isEmpty({ text, files }: MessageContent): boolean {
  return text.trim() === "" && !files?.length;
}

/** Returns a runner that is loaded with its first job, so that a server without such agents never imports it. */
export function lazyRunner(load: () => Promise<JobRunner>): Required<JobRunner> {
  let loading: Promise<JobRunner> | undefined;
  const runner = (): Promise<JobRunner> => (loading ??= load());
  return {
    run: async (run) => (await runner()).run(run),
    abandon: async (job, memo, caller) => (await runner()).abandon?.(job, memo, caller),
    close: async () => (await loading)?.close?.(),
  };
}

/** Finds each agent's executor under the current configuration. An agent that has left it has none. */
export class Executors {
  readonly #byKind: Map<string, Executor>;

  constructor(
    private readonly config: Pick<LiveConfig, "current" | "written">,
    all: Executor[],
  ) {
    this.#byKind = new Map(all.map((executor) => [executor.kind.name, executor]));
  }

  /** Returns the agent's executor if a worker runs its jobs, as it does for a model agent. */
  pushing(handle: string): PushExecutor | undefined {
    const executor = this.#of(handle);
    return executor?.mode === "push" ? executor : undefined;
  }

  /** Returns the agent's executor if the agent fetches its own jobs, and so needs no worker. */
  pulling(handle: string): PullExecutor | undefined {
    const executor = this.#of(handle);
    return executor?.mode === "pull" ? executor : undefined;
  }

  /** Returns the agents that fetch their own jobs. Only the file can define one, so no stored agent is looked at. */
  pullingAgents(): string[] {
    return Object.keys(this.config.written.agents).filter((handle) => this.pulling(handle));
  }

  isResumable(handle: string): boolean {
    return this.pushing(handle)?.resumable === true;
  }

  #of(handle: string): Executor | undefined {
    const agent = agentNamed(this.config.current, handle);
    return agent && this.#byKind.get(agent.kind.name);
  }
}
