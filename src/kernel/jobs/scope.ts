import { askerWords } from "../approvals/asked.ts";
import { updateCard } from "../approvals/card.ts";
import { approvalState, approvalsOfJob, ControlLimit } from "../approvals/rows.ts";
import { SECOND } from "../clock.ts";
import { WardroomError } from "../errors.ts";
import {
  ConnectionRequired,
  type JobScope,
  type ResultOrError,
  type StepInfo,
  type TokenWrite,
  type Usage,
} from "../gate/caller.ts";
import { Paused } from "../gate/pauses.ts";
import { mergeProvenance, type Provenance, untrustedSources } from "../gate/provenance.ts";
import type { Principal } from "../identity/principals.ts";
import { provenanceIn } from "../rooms/events.ts";
import { Outage } from "../store/driver.ts";
import { type Footprint, roomLock } from "../store/locks.ts";
import type { ApprovalRow } from "../store/schema/approvals.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import type { Tx } from "../store/transaction.ts";
import type { StepObserver } from "./executor.ts";
import { jobById, steersOf } from "./rows.ts";
import type { JobServices } from "./services.ts";
import { isFinal, withActivity } from "./states.ts";
import { dropStep, endStep, isUnderWay, type StoredResult, sealResult, startStep, stepLimitMessage } from "./steps.ts";

/** Whether the holder of a scope may still act for the job as it is stored now. */
type Fence = (stored: JobRow) => boolean;

export function leaseFence({ generation }: JobRow): Fence {
  return (stored) => stored.state === "running" && stored.generation === generation;
}

/** A job's token works from its start to its end, whichever worker has it. */
export const tokenFence: Fence = ({ state }) => state === "running" || state === "waiting";

/** Lets a job that has ended stop what it began outside. */
export const endedFence: Fence = ({ state }) => isFinal(state);

export class LostJob extends WardroomError {
  constructor() {
    super("CONFLICT", "This job is over, or another worker has it.");
  }
}

/**
 * Returns the asker as they were when they asked. One who asked from outside keeps that origin in the job, and is not
 * an admin in it.
 */
export function withJobOrigin(asker: Principal, { origin }: JobRow): Principal {
  return origin ? { ...asker, origin, admin: false } : asker;
}

function noteFor({ kind, name }: StepInfo): string | null {
  if (kind === "remote") return null;
  return kind === "model" ? `waiting for the model ${name}` : name;
}

/** The job's side of each call that a job makes through the gate. */
export class Scope implements JobScope {
  readonly id: string;
  readonly asker: Principal;
  readonly room: string;
  readonly thread: number | null;
  readonly depth: number;
  readonly root: string;
  readonly without: string[];
  provenance: Provenance;
  isGuest = false;
  /** The ids of the asker's steering messages, as of the job's latest step. */
  steers: number[];
  /** The stored result of each step that has ended and has a key. */
  readonly results = new Map<string, StoredResult>();
  observer: StepObserver | undefined;
  readonly #agent: string;
  /** The steps that are known to be stored, so that ending one needs no query. */
  readonly #begun = new Set<string>();
  /** Writes whose results are stored, because the agent may take its job again and repeat them. */
  readonly #replayable = new WeakSet<StepInfo>();
  #setup: { step: string; of(result: unknown): unknown } | undefined;

  constructor(
    private readonly services: Pick<JobServices, "core" | "executors" | "jobStore">,
    job: JobRow,
    asker: Principal,
    readonly ceiling: JobRow["ceiling"],
    private readonly fence: Fence,
    /** The job token with which the calls are made, if they are. */
    private readonly tokenId?: string,
  ) {
    this.id = job.id;
    this.#agent = job.agent;
    this.asker = withJobOrigin(asker, job);
    this.room = job.room;
    this.thread = job.thread;
    this.depth = job.depth;
    this.root = job.root;
    this.without = JSON.parse(job.without);
    this.provenance = provenanceIn(job);
    this.steers = steersOf(job);
  }

  /** Stores an extra value with the result of the next step, for a later run to replay the step with. */
  storeWith(step: string, of: (result: unknown) => unknown): void {
    this.#setup = { step, of };
  }

  /**
   * Returns the stored job, with all that this scope has read. Throws LostJob if the scope may no longer act for it.
   */
  async held(tx: Tx): Promise<JobRow> {
    const job = await this.#stored(tx);
    if (!job) throw new LostJob();
    return job;
  }

  async isHeld(tx: Tx): Promise<boolean> {
    return (await this.#stored(tx)) !== undefined;
  }

  footprint({ key, kind }: StepInfo): Footprint {
    const needsStep = kind !== "model" && !this.#begun.has(key);
    return {
      locks: [roomLock(this.room)],
      prefetch: (tx) => [jobById(tx, this.id), needsStep && isUnderWay(tx, this.id, key)],
    };
  }

  async hasAsked(tx: Tx): Promise<boolean> {
    return (await jobById(tx, this.id))?.controls !== 0;
  }

  async replayWrite(tx: Tx, write: TokenWrite): Promise<{ result: unknown } | undefined> {
    const puller = this.services.executors.pulling(this.#agent);
    if (!puller || !this.tokenId) return undefined;
    const earlier = await puller.replayWrite(tx, await this.held(tx), write, this.tokenId);
    if (!earlier) return void this.#replayable.add(write.step);
    await this.begin(tx, { ...write.step, once: false });
    endStep(tx, this.id, write.step.key, "replayed");
    return { result: earlier.result };
  }

  async begin(tx: Tx, step: StepInfo): Promise<void> {
    const { pauses, config } = this.services.core;
    const stored = await this.held(tx);
    const pause = !isFinal(stored.state) && (await pauses.covering(tx, stored));
    if (pause) throw new Paused(pause);
    const job = this.#alive(tx, stored, tx.now);
    const { stepsPerJob } = config.current.limits;
    if (job.steps >= stepsPerJob && !isFinal(job.state)) {
      throw new WardroomError("DENIED", stepLimitMessage(stepsPerJob));
    }
    if (!(await startStep(tx, job.id, job.steps + 1, step))) {
      throw new WardroomError("CONFLICT", `${step.name} was already sent once.`, { inDoubt: true });
    }
    this.services.jobStore.update(tx, { ...withActivity(job, noteFor(step)), steps: job.steps + 1 });
    this.observer?.began(tx, step, job);
    tx.afterCommit(() => this.#begun.add(step.key));
  }

  async end(
    tx: Tx,
    step: StepInfo,
    outcome: string,
    { result, error }: ResultOrError,
    read: Provenance,
    usage?: Usage,
  ): Promise<void> {
    const { core, jobStore } = this.services;
    const job = await this.#stored(tx, read);
    if (!job || error instanceof Paused || error instanceof Outage) return;
    if (error instanceof ConnectionRequired && step.keep) return dropStep(tx, job.id, step.key);
    const setup = !error && this.#setup?.step === step.key ? this.#setup.of(result) : undefined;
    const [source] = step.kind === "tool" ? untrustedSources(read) : [];
    const stored = error ? { error: { code: error.code, message: error.message }, source } : { result, setup, source };
    const kept = (step.keep || this.#replayable.has(step)) && !isFinal(job.state) ? stored : undefined;
    const begun = this.#begun.delete(step.key) || (await isUnderWay(tx, job.id, step.key));
    const { stepsPerJob, runSeconds } = core.config.current.limits;
    // The job waits and takes this step again, unless that would use up its time.
    const wait = error?.code === "RATE_LIMITED" && error.retryAfterMs;
    if (!begun && step.keep && wait && wait < (runSeconds * SECOND) / 2) return;
    // A call that was refused before it began still counts as a step, although nothing was sent.
    const refused = !begun && job.steps < stepsPerJob;
    // The exception is a write that already has an outcome, because the database can report failure for a commit that
    // it kept.
    if (refused && !(await startStep(tx, job.id, ++job.steps, { ...step, once: false, waiver: undefined }))) return;
    endStep(tx, job.id, step.key, outcome, kept && sealResult(core.keys, job, step.key, kept));
    if (kept) this.observer?.ended(tx, { step, outcome, stored: kept, read, usage }, job);
    if (refused || read.voices.length > 0 || read.level !== "public" || read.readers || read.sources || read.messages)
      jobStore.update(tx, job);

    tx.afterCommit(() => {
      this.provenance = mergeProvenance(this.provenance, read);
      this.steers = steersOf(job);
      if (kept) this.results.set(step.key, kept);
    });
    if (error instanceof ControlLimit) await jobStore.reportControlLimit(tx, job, error.message);
    if (error?.inDoubt && step.once && !isFinal(job.state)) await jobStore.finish(tx, job, "ambiguous", error.message);
  }

  async suspended(tx: Tx, approval: ApprovalRow): Promise<void> {
    const job = await this.withControl(tx, this.#alive(tx, await this.held(tx), approval.expiresAt));
    const { executors, jobStore } = this.services;
    if (executors.pulling(job.agent)) jobStore.yieldLane(tx, job, `${approval.capability}, which needs an approval`);
    else jobStore.update(tx, job);
    this.observer?.asked(tx, approval, job);
    await updateCard(tx, job);
  }

  async approvalAhead(tx: Tx): Promise<ApprovalRow | undefined> {
    if (await this.#hasControlsLeft(tx, await this.held(tx))) return undefined;
    return (await approvalsOfJob(tx, this.id)).find((it) => approvalState(it, tx.now) === "pending");
  }

  askerWords(): Promise<string[]> {
    return askerWords(this.services.core.store, this.id);
  }

  /** Returns the job with one more approval or question counted. Throws if it has reached its limit. */
  async withControl(tx: Tx, job: JobRow): Promise<JobRow> {
    if (await this.#hasControlsLeft(tx, job)) return { ...job, controls: job.controls + 1 };
    throw new ControlLimit(this.services.core.config.current.limits.controlsPerJob);
  }

  /** An approval that a person has decided does not count. */
  async #hasControlsLeft(tx: Tx, { id, controls }: JobRow): Promise<boolean> {
    const { controlsPerJob } = this.services.core.config.current.limits;
    if (controls < controlsPerJob) return true;
    return controls - (await approvalsOfJob(tx, id)).filter(({ decider }) => decider).length < controlsPerJob;
  }

  /** A call by an agent that pulled its job shows that the agent is still at work. */
  #alive(tx: Tx, job: JobRow, until: number): JobRow {
    const puller = this.services.executors.pulling(job.agent);
    return puller && !isFinal(job.state) ? this.services.jobStore.renewPulled(tx, job, puller, until) : job;
  }

  async #stored(tx: Tx, read?: Provenance): Promise<JobRow | undefined> {
    const job = await jobById(tx, this.id);
    if (!job || !this.fence(job)) return undefined;
    const known = mergeProvenance(provenanceIn(job), this.provenance);
    job.provenance = JSON.stringify(read ? mergeProvenance(known, read) : known);
    return job;
  }
}
