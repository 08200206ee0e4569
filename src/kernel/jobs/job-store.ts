import { EventEmitter } from "node:events";
import { recordVerdict } from "../approvals/audit.ts";
import { describeExpiries, updateCard } from "../approvals/card.ts";
import { approvalState, approvalsOfJob, saveApproval } from "../approvals/rows.ts";
import { listed } from "../approvals/wording.ts";
import { DAY, HOUR, SECOND } from "../clock.ts";
import type { Core } from "../gate/core.ts";
import { describePause } from "../gate/pauses.ts";
import { eventByKey, postNotice, provenanceIn, SERVER } from "../rooms/events.ts";
import type { Feed } from "../rooms/feed.ts";
import type { EventDetail } from "../rooms/results.ts";
import type { ApprovalRow } from "../store/schema/approvals.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import type { Tx } from "../store/transaction.ts";
import { forgetContexts } from "./contexts.ts";
import type { Executors, PullExecutor } from "./executor.ts";
import { hostJob } from "./leases.ts";
import { jobLimits } from "./limits.ts";
import {
  descendantsOf,
  giveLane,
  insertJob,
  isLaneBusy,
  jobById,
  jobNumbers,
  openDelegatesOf,
  updateJob,
  updateJobCounts,
} from "./rows.ts";
import { awaitedBy, type FinalState, holdsLane, isFinal, type JobWait, moveTo, type Phase, phaseOf } from "./states.ts";
import { showJob, statusOf } from "./status.ts";
import { eraseResults, findWriteInDoubt, hasSteps, NEVER_KEEP_STEPS } from "./steps.ts";

const CONTROL_LIMIT = "controls";

/** What the `Worker` of worker.ts adds to the commits that move jobs. */
interface WorkerHooks {
  /** Claims a job in the commit that makes it due, and then runs it. */
  claimInCommit(tx: Tx): void;
  prefetch(tx: Tx): unknown;
  /** Posts the unfinished answer of a stopped job that runs on this server. */
  keepAnswerSoFar(tx: Tx, job: JobRow): Promise<void>;
}

interface JobEvents {
  /** Emitted after the commit, on the server that made it. */
  change: [job: JobRow];
  /** Emitted inside the commit that ends the job, so that a listener can add to that commit with `tx.defer`. */
  finish: [tx: Tx, job: JobRow];
}

/**
 * Makes every move of a job, and all that follows from it. Each method takes a row that was read in the same commit.
 */
export class JobStore extends EventEmitter<JobEvents> {
  constructor(
    private readonly core: Core,
    private readonly feed: Feed,
    private readonly executors: Executors,
    private readonly worker: () => WorkerHooks,
  ) {
    super();
    this.setMaxListeners(0);
  }

  /** The name of this server among its replicas. */
  get serverId(): string {
    return this.core.store.cluster?.self ?? "";
  }

  /** For the footprint of a unit that queues a job. */
  prefetchForEnqueue(tx: Tx): unknown[] {
    return [jobNumbers.prefetch(tx), this.worker().prefetch(tx)];
  }

  /** Stores a new job, to which the intake has given its place in its lane. */
  async enqueue(tx: Tx, admitted: JobRow): Promise<void> {
    const job = await insertJob(tx, admitted);
    const puller = this.executors.pulling(job.agent);
    if (puller && holdsLane(job)) return this.offer(tx, job, puller);
    this.#announce(tx, job);
    if (holdsLane(job)) this.#wakeWorkers(tx);
  }

  /** Stores a refused mention as a job too, so that it has a record and a reason. */
  async deny(tx: Tx, job: JobRow, reason: string): Promise<void> {
    await this.finish(tx, await insertJob(tx, job), "denied", reason);
  }

  /** Moves on a job that is due. Returns the job if this server's worker must now run it. */
  async claim(tx: Tx, job: JobRow): Promise<JobRow | undefined> {
    const puller = this.executors.pulling(job.agent);
    if (puller) return void (await this.#offerOrGiveUp(tx, job, puller));
    if (job.state === "running" && (await findWriteInDoubt(tx, job.id))) {
      return void (await this.finish(tx, job, "ambiguous", "The server stopped."));
    }
    if (job.state === "waiting" && !holdsLane(job)) return void (await this.#rejoinLane(tx, job));
    if (await this.pauseIfCovered(tx, job)) return undefined;
    return this.#start(tx, job, { leaseEnd: this.leaseEnd(tx), holdsLane: true }, job.generation + 1);
  }

  /** Makes a job wait. It frees its worker, and its lane too unless the room is serial. */
  wait(tx: Tx, job: JobRow, wait: { for: JobWait; who: string; until: number }): void {
    const keepsLane = holdsLane(job) && (job.serial === 1 || wait.until <= tx.now);
    this.#move(tx, job, { name: "waiting", ...wait, holdsLane: keepsLane });
    this.#wakeWorkers(tx);
  }

  /** Makes a job wait until the jobs that it has asked are over. The last of them to finish ends the wait. */
  async awaitChildren(tx: Tx, job: JobRow): Promise<void> {
    const open = await openDelegatesOf(tx, job);
    if (open.length === 0) return this.requeue(tx, job, tx.now);
    const who = listed([...new Set(open.map(({ agent }) => agent))]);
    this.wait(tx, job, { for: "children", who, until: tx.now + DAY });
  }

  /** Frees a running job's worker until a given time. The job keeps its lane, and the time counts as running time. */
  sleep(tx: Tx, job: JobRow, until: number, awaited: string | null): void {
    this.#move(tx, job, { name: "sleeping", until, awaited });
    this.#wakeWorkers(tx);
  }

  /** Puts a running job back in the queue, at the head of its lane. */
  requeue(tx: Tx, job: JobRow, at: number): void {
    this.#move(tx, job, { name: "ready", at });
    this.#wakeWorkers(tx);
  }

  /** Ends a wait. The job runs again when its lane is free, before any that were asked after it. */
  async wake(tx: Tx, job: JobRow): Promise<void> {
    if (awaitedBy(job)) await this.#rejoinLane(tx, job);
  }

  /** Moves the end of a wait, unless the wait is over. */
  setEndOfWait(tx: Tx, job: JobRow, until: number): void {
    const phase = phaseOf(job);
    if (phase.name === "waiting" && phase.until > tx.now) updateJob(tx, moveTo(job, { ...phase, until }, tx.now));
  }

  /** Gives up a run's lease. Within `delayMs`, any server takes the job as it would after a crash. */
  handBack(tx: Tx, job: JobRow, delayMs: number): void {
    const phase = phaseOf(job);
    if (phase.name !== "running") return;
    // A lease that has already ended stays ended, so that the time since then does not count as running time.
    const leaseEnd = Math.min(phase.leaseEnd, tx.now + delayMs);
    updateJob(tx, moveTo(job, { ...phase, leaseEnd }, tx.now, job.generation + 1));
    this.#wakeWorkers(tx);
  }

  /** Puts a job where the agent that pulls it can take it. */
  async offer(tx: Tx, job: JobRow, puller: PullExecutor, keepsLane = holdsLane(job)): Promise<void> {
    const until = puller.offerUntil(job, tx.now);
    const offered = this.#move(tx, job, { name: "offered", until, holdsLane: keepsLane });
    if (!(await this.pauseIfCovered(tx, offered))) tx.signal("mentions");
  }

  /** Hands an offered job to the agent that pulls it, in a new generation. */
  take(tx: Tx, job: JobRow, puller: PullExecutor): JobRow {
    const generation = job.generation + 1;
    const leaseEnd = tx.now + puller.leaseMs({ ...job, generation });
    return this.#start(tx, job, { leaseEnd, holdsLane: holdsLane(job) }, generation);
  }

  /** Records that the agent which pulled a job is still at work, and may now be silent for a while after `from`. */
  renewPulled(tx: Tx, job: JobRow, puller: PullExecutor, from = tx.now): JobRow {
    const [phase, leaseEnd] = [phaseOf(job), from + puller.leaseMs(job)];
    if (phase.name !== "running") return this.#start(tx, job, { leaseEnd, holdsLane: holdsLane(job) });
    return this.#move(tx, job, { ...phase, leaseEnd: Math.max(leaseEnd, phase.leaseEnd) });
  }

  /** Lets the next job in the lane start while a pulled job, which stays running, waits for a person. */
  yieldLane(tx: Tx, job: JobRow, activity: string): void {
    const phase = phaseOf(job);
    if (phase.name === "running") this.#move(tx, job, { ...phase, activity, holdsLane: job.serial === 1 });
  }

  /** Returns whether a pause covers the job. If so, the job keeps its place in its lane and no worker looks at it. */
  async pauseIfCovered(tx: Tx, job: JobRow): Promise<boolean> {
    const pause = await this.core.pauses.covering(tx, job);
    if (!pause) return false;
    const reason = describePause(pause);
    this.#move(tx, job, { name: "paused", reason, holdsLane: holdsLane(job) });
    await this.notify(tx, job, `pause:${pause.at}`, `${job.agent}'s job is on hold. ${reason}`, { kind: "outage" });
    if (job.state === "running") tx.signal("stops");
    return true;
  }

  /** Lets a job go on from where a pause stopped it, unless a pause still covers it. */
  async resume(tx: Tx, job: JobRow): Promise<void> {
    const puller = this.executors.pulling(job.agent);
    if (puller) return this.offer(tx, job, puller);
    if (!(await this.pauseIfCovered(tx, job))) await this.#rejoinLane(tx, job);
  }

  /** Ends a job. If one of its writes may have happened, it ends as `ambiguous`, and never as if nothing was sent. */
  async finish(tx: Tx, job: JobRow, wanted: FinalState, cause: string | null): Promise<void> {
    const undone = wanted === "done" && job.controls > 0 && (await this.#leftUndone(tx, job));
    // Its stored steps hold the refusal, so a retry that went on from them would not ask again.
    if (undone) return this.finish(tx, { ...job, keptUntil: NEVER_KEEP_STEPS }, "failed", undone);
    const write = wanted !== "done" && job.steps > 0 ? await findWriteInDoubt(tx, job.id) : undefined;
    const state = write && wanted !== "cancelled" ? "ambiguous" : wanted;
    const sent = write?.kind === "remote" ? `The request to ${job.agent}` : `The call to ${write?.name}`;
    const reason = write ? `${cause} ${sent} had been sent, and its outcome is not known.` : cause;
    // An executor that left something running outside is called once more, ahead of the queue, to stop it.
    const needsCleanUp = state !== "done" && job.memo !== null;
    const keptUntil = state !== "done" && this.#keepsSteps(job) ? tx.now + jobLimits.keptHours * HOUR : null;
    const ending = { ...job, finishedAt: tx.now, memo: needsCleanUp ? job.memo : null, keptUntil };
    const finished = this.#move(tx, ending, { name: state, reason, cleanUpAt: needsCleanUp ? 0 : null });
    tx.afterCommit(() => this.core.gate.events.emit("job", finished));
    this.emit("finish", tx, finished);

    if (hasSteps(job) && keptUntil === null) eraseResults(tx, job.id);
    // What an agent elsewhere remembers of this job must not reach a later audience.
    if (provenanceIn(job).readers) forgetContexts(tx, job.room, job.agent);
    await this.withdrawApprovals(tx, job);
    if (needsCleanUp) this.#wakeWorkers(tx);
    if (job.delegated) await this.#wakeParent(tx, job);
    if (state === "done") return;
    if (job.steps > 0)
      await this.cancelEach(tx, await openDelegatesOf(tx, job), `${job.agent} no longer waits for its answer.`);
    if (state === "cancelled" && job.state === "running") await this.worker().keepAnswerSoFar(tx, job);
    await this.notify(tx, finished, "outcome", statusOf(finished), { kind: "outcome" });
    const entry = { actor: job.agent, via: "job", asker: job.asker, job: job.id, capability: "job", input: "" };
    this.core.audit.record(tx, entry, state);
    if (job.state === "running") tx.signal("stops");
  }

  async finishEach(tx: Tx, jobs: JobRow[], state: FinalState, reason: string): Promise<void> {
    // A delegated job goes before its parent, which would otherwise cancel it and hide the real cause.
    const childrenFirst = jobs.filter(({ delegated }) => delegated).sort((a, b) => b.seq - a.seq);
    // Those that hold a lane go last, because freeing a lane changes the next job in it, whose row here would be stale.
    const others = jobs.filter(({ delegated }) => !delegated);
    const holdersLast = others.sort((a, b) => Number(holdsLane(a)) - Number(holdsLane(b)));
    for (const job of [...childrenFirst, ...holdersLast]) await this.finish(tx, job, state, reason);
  }

  /** Cancels the job, if it is open, and all its open descendants. Returns whether there was any. */
  async cancel(tx: Tx, job: JobRow, reason: string): Promise<boolean> {
    const open = [job, ...(await descendantsOf(tx, job))].filter((it) => !isFinal(it.state));
    await this.cancelEach(tx, open, reason);
    return open.length > 0;
  }

  cancelEach(tx: Tx, jobs: JobRow[], reason: string): Promise<void> {
    return this.finishEach(tx, jobs, "cancelled", reason);
  }

  /** Stores a job's counters, provenance, memo and activity. It does not move the job. */
  update(tx: Tx, job: JobRow): void {
    updateJobCounts(tx, job);
    this.#announce(tx, job);
  }

  /** Posts a notice about the job where it was asked, once for each `key`. */
  notify(tx: Tx, job: JobRow, key: string, text: string, detail: EventDetail): Promise<number> {
    return postNotice(tx, { room: job.room, thread: job.thread, job: job.id, key: `${job.id}:${key}`, text, detail });
  }

  /** Takes back what a job has asked of people and of other agents, because its asker has steered it. */
  async withdrawRequests(tx: Tx, job: JobRow): Promise<void> {
    await this.withdrawApprovals(tx, job);
    await this.cancelEach(tx, await openDelegatesOf(tx, job), `${job.asker} changed the request.`);
  }

  async withdrawApprovals(tx: Tx, job: JobRow): Promise<void> {
    if (job.controls === 0) return;
    for (const approval of await approvalsOfJob(tx, job.id)) {
      if (approval.state !== "pending" && approval.state !== "approved") continue;
      const state = approvalState(approval, tx.now) === "expired" ? "expired" : "withdrawn";
      await saveApproval(tx, { ...approval, state });
      if (approval.state === "pending") recordVerdict(tx, this.core.audit, { ...approval, state });
    }
    await updateCard(tx, job);
  }

  /** Tells the room that a call was refused because the job may ask for nothing more. The job can no longer end as done. */
  async reportControlLimit(tx: Tx, job: JobRow, text: string): Promise<void> {
    await this.notify(tx, job, CONTROL_LIMIT, `${text} A call that needed an approval did not run.`, {
      kind: "outage",
    });
  }

  /** Reserves the job for this server, on which one of its processes is running. */
  host(tx: Tx, job: JobRow, until = this.leaseEnd(tx)): Promise<void> {
    return hostJob(tx, job.id, this.serverId, until);
  }

  leaseEnd(tx: Tx): number {
    return tx.now + this.core.config.current.limits.leaseSeconds * SECOND;
  }

  /** Returns when the first of these approvals expires or, if that is sooner, when a leased wait's lease ends. */
  endOfWait(tx: Tx, awaited: ApprovalRow[], leased: boolean): number {
    return Math.min(...awaited.map(({ expiresAt }) => expiresAt), ...(leased ? [this.leaseEnd(tx)] : []));
  }

  async #wakeParent(tx: Tx, child: JobRow): Promise<void> {
    const parent = await jobById(tx, child.parent as string);
    if (!parent || awaitedBy(parent) !== "children" || (await openDelegatesOf(tx, parent)).length > 0) return;
    this.setEndOfWait(tx, parent, tx.now);
    this.#wakeWorkers(tx);
  }

  /** Says which work the job went without because no person decided on it, if any. */
  async #leftUndone(tx: Tx, job: JobRow): Promise<string | undefined> {
    const limit = await eventByKey(tx, job.room, SERVER, `${job.id}:${CONTROL_LIMIT}`);
    return limit?.text ?? describeExpiries(await approvalsOfJob(tx, job.id), tx.now);
  }

  /** A pulled job is due when its turn in the lane has come, or when its offer or its lease has run out. */
  async #offerOrGiveUp(tx: Tx, job: JobRow, puller: PullExecutor): Promise<void> {
    const phase = phaseOf(job);
    // A restart sets the end of every lease to 0. The agent may never have received such a job.
    const wentSilent = phase.name === "running" && phase.leaseEnd !== 0;
    const write = job.steps > 0 ? await findWriteInDoubt(tx, job.id) : undefined;
    if (write) {
      // The agent may be silent only because it is waiting for the result of this write.
      const mayEnd = wentSilent && tx.now < write.startedAt + this.core.config.current.limits.runSeconds * SECOND;
      return mayEnd ? void this.renewPulled(tx, job, puller) : this.finish(tx, job, "ambiguous", "The server stopped.");
    }
    const reason = puller.reasonToGiveUp(job);
    if (reason) return this.finish(tx, job, "failed", reason);
    // A job that its agent ignores does not hold up the later ones, except in a serial room.
    await this.offer(tx, job, puller, holdsLane(job) && (!wentSilent || job.serial === 1));
  }

  #start(tx: Tx, job: JobRow, lease: { leaseEnd: number; holdsLane: boolean }, generation?: number): JobRow {
    const started = { ...job, startedAt: job.startedAt ?? tx.now };
    return this.#move(tx, started, { name: "running", ...lease, activity: null }, generation);
  }

  async #rejoinLane(tx: Tx, job: JobRow): Promise<void> {
    const after = awaitedBy(job);
    const isFree = holdsLane(job) || !(await isLaneBusy(tx, job.lane));
    this.#move(tx, job, isFree ? { name: "ready", at: tx.now, after } : { name: "behind", after });
    if (isFree) this.#wakeWorkers(tx);
  }

  /** A resumable job that ends without its answer keeps its steps for a while, so that a retry repeats nothing. */
  #keepsSteps(job: JobRow): boolean {
    return job.keptUntil !== NEVER_KEEP_STEPS && hasSteps(job) && this.executors.isResumable(job.agent);
  }

  /** Stores a move. If the job gives up its lane by it, the lane passes to the next job. */
  #move(tx: Tx, job: JobRow, next: Phase, generation?: number): JobRow {
    const moved = moveTo(job, next, tx.now, generation);
    updateJob(tx, moved);
    this.#announce(tx, moved);
    if (holdsLane(job) && !holdsLane(moved)) {
      giveLane(tx, job);
      this.#wakeWorkers(tx);
    }
    return moved;
  }

  /** Tells those who watch the room, and this server's listeners, that the job has changed. */
  #announce(tx: Tx, job: JobRow): void {
    tx.afterCommit(() => {
      this.feed.sendLive(job.room, "job", () => showJob(job));
      this.emit("change", job);
    });
  }

  /** Has this server's worker claim the jobs that are due, and wakes the workers of other servers. */
  #wakeWorkers(tx: Tx): void {
    tx.signal("jobs");
    this.worker().claimInCommit(tx);
  }
}
