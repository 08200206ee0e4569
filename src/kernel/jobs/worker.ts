import { Alarm, DAY, SECOND, watchSetbacks } from "../clock.ts";
import { storedPauses } from "../gate/pauses.ts";
import { eventIds } from "../rooms/events.ts";
import { type Footprint, roomLock } from "../store/locks.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import type { ActiveRun } from "./job-run.ts";
import {
  type ClaimFilter,
  dueJobs,
  endCleanUp,
  expireAllLeases,
  leaseCleanUp,
  movedInFuture,
  nextDueAt,
  type StoredJob,
  Takeovers,
  undoSetback,
} from "./leases.ts";
import { keepStoppedAnswer, logFailure, storeFailure } from "./outcome.ts";
import { isLaneBusy, jobById, jobFootprint, updateJob } from "./rows.ts";
import { abandonJob, runJob } from "./run.ts";
import { LostJob, leaseFence } from "./scope.ts";
import type { JobServices } from "./services.ts";
import { awaitedBy, isFinal } from "./states.ts";
import { WorkerShares } from "./worker-shares.ts";

/** How long a lost signal, or a database that was down, can delay a job. */
const POLL_MS = 5 * SECOND;
/** How often to look while another server's lease is in its grace period. */
const TAKEOVER_POLL_MS = SECOND / 4;
/** A claim reads this many more jobs than it has workers for, since clean-ups and pulled jobs need no worker. */
const WORKERLESS_PER_CLAIM = 4;
/** How far the clock is assumed to have gone back while no server ran to measure it. */
const UNKNOWN_SETBACK_MS = 365 * DAY;

interface Run {
  job: JobRow;
  stop: AbortController;
  ended: Promise<void>;
  /** It is set once the job has passed its checks. */
  active?: ActiveRun;
}

/** Which due jobs a commit reads. */
interface Search {
  filter: ClaimFilter;
  limit: number;
}

/** Claims due jobs while it has room for them, runs them, and keeps their leases alive. */
export class Worker {
  readonly #draining = new AbortController();
  /** Aborts when the server begins to stop. */
  readonly draining = this.#draining.signal;
  readonly #runs = new Set<Run>();
  /** The runs whose executor is still at work. A run that is storing its outcome holds no worker and is not aborted. */
  readonly #busy = new Set<Run>();
  readonly #cleanUps = new Map<string, Promise<void>>();
  readonly #unsubscribes: (() => void)[] = [];
  /** The claims of commits that are not on disk yet. */
  readonly #claims = new Set<JobRow>();
  /** How many claims this server has begun, in all its commits. */
  #claimsBegun = 0;
  /** What each commit has prefetched. */
  readonly #searches = new WeakMap<Tx, Search>();
  /** The rooms whose due jobs a commit is on its way to claim. */
  readonly #roomsToClaim = new Set<string>();
  readonly #alarm: Alarm;
  readonly #takeovers: Takeovers;
  readonly #measureSetback: () => number;
  #cancelRenewal = (): void => {};
  #claiming = false;

  constructor(private readonly services: JobServices) {
    this.#alarm = new Alarm(services.core.clock, () => this.#poll());
    this.#takeovers = new Takeovers(services.core);
    this.#measureSetback = watchSetbacks(services.core.clock);
  }

  async start(): Promise<void> {
    const { store, config, pauses } = this.services.core;
    this.#claiming = true;
    config.onChange(() => this.#poll());
    this.#unsubscribes.push(
      await pauses.follow(),
      store.watch("jobs", (remote) => remote && this.#poll()),
      store.watch("stops", () => this.#renewLeases()),
      () => this.#cancelRenewal(),
    );
    this.#heartbeat();
    await store.write(async (tx) => {
      // This server holds the data folder's lock, so whoever had a lease is dead.
      if (store.dialect === "sqlite") await expireAllLeases(tx);
      if (await movedInFuture(tx)) await this.#undoSetback(tx, UNKNOWN_SETBACK_MS);
      this.claimInCommit(tx);
    });
  }

  /** Claims the jobs that are due at the end of this commit. */
  claimInCommit(tx: Tx): void {
    if (this.#claiming) tx.defer(this.#claimDueJobs, undefined);
  }

  /** For the footprint of a unit that may make a job due, or free a worker. */
  prefetch(tx: Tx): unknown {
    if (!this.#claiming || this.#searches.has(tx)) return undefined;
    const search = this.#searchAt(tx.now);
    this.#searches.set(tx, search);
    return Promise.all([findDue(tx, search), storedPauses(tx)]);
  }

  /** Takes no more jobs, lets the running ones finish, and hands back those that do not finish in time. */
  async drain(): Promise<void> {
    const { store, clock, config, log } = this.services.core;
    this.#claiming = false;
    this.#draining.abort();
    this.#alarm.cancel();
    // A commit that is under way may still start runs.
    await store.write(() => {}).catch(() => {});
    let cancel = (): void => {};
    await Promise.race([
      Promise.all([...[...this.#runs].map((run) => run.ended), ...this.#cleanUps.values()]),
      new Promise<void>((resolve) => (cancel = clock.after(config.current.limits.drainSeconds * SECOND, resolve))),
    ]);
    cancel();
    store.stopWaiting();
    for (const unsubscribe of this.#unsubscribes) unsubscribe();
    const left = [...this.#runs];
    if (left.length === 0) return;
    // The leases go first, so that a call which the abort cuts short is not stored as one that failed.
    await store
      .write(async (tx) => {
        for (const { job } of left) {
          const stored = await jobById(tx, job.id);
          if (stored && leaseFence(job)(stored)) this.services.jobStore.handBack(tx, stored, 0);
        }
      })
      .catch((error) => log.warn({ err: error }, "Running jobs will resume when their leases end."));
    for (const run of left) run.stop.abort(new LostJob());
    await Promise.all(left.map((run) => run.ended));
  }

  /** Posts a stopped job's unfinished answer before the notice of the stop. On another server, its run posts it later. */
  async keepAnswerSoFar(tx: Tx, { id }: JobRow): Promise<void> {
    for (const { job, active } of this.#busy)
      if (job.id === id && active) await keepStoppedAnswer(this.services, tx, active);
  }

  readonly #claimDueJobs = async (tx: Tx): Promise<void> => {
    if (!this.#claiming) return;
    const { jobStore } = this.services;
    const search = this.#searches.get(tx) ?? this.#searchAt(tx.now);
    this.#searches.delete(tx);
    const [due, next] = await findDue(tx, search);
    const otherRooms: string[] = [];
    let [shares, counted] = [this.#currentShares(), this.#claimsBegun];
    for (const job of due) {
      // Another commit of this server can claim jobs whenever this one waits.
      if (counted !== this.#claimsBegun) [shares, counted] = [this.#currentShares(), this.#claimsBegun];
      const needsWorker = !isFinal(job.state) && !this.#isRunning(job);
      if (needsWorker && this.#wasLeasedToAnother(job) && !this.#takeovers.isAbandoned(job)) continue;
      if (needsWorker && shares.mustWait(job.agent)) continue;
      if (!tx.holds(roomLock(job.room))) {
        // Its worker is kept for it, so that later jobs do not overtake it.
        if (needsWorker) shares.take(job.agent);
        otherRooms.push(job.room);
      } else if (isFinal(job.state)) await this.#cleanUp(tx, job);
      // This server's own lease can run out while the process stalls. If nobody took the job meanwhile, it keeps it.
      else if (!needsWorker) updateJob(tx, { ...job, due: jobStore.leaseEnd(tx) });
      else if (await this.#claim(tx, job)) {
        shares.take(job.agent);
        counted++;
      }
    }
    tx.afterCommit(() => {
      if (otherRooms.length > 0) this.#claimIn(otherRooms);
      this.#pollAt(due.length < search.limit || otherRooms.length > 0 ? next : tx.now);
    });
  };

  /** Returns whether the job now holds a worker. */
  async #claim(tx: Tx, job: JobRow): Promise<boolean> {
    this.#claims.add(job);
    this.#claimsBegun++;
    tx.ended.push(() => this.#claims.delete(job));
    const claimed = await this.services.jobStore.claim(tx, job);
    if (claimed) tx.afterCommit(() => this.#run(claimed));
    else this.#claims.delete(job);
    return claimed !== undefined;
  }

  /** Claims due jobs in a commit that locks these rooms. */
  #claimIn(rooms: string[]): void {
    const { store, log } = this.services.core;
    const fresh = rooms.filter((room) => !this.#roomsToClaim.has(room));
    if (fresh.length === 0) return;
    for (const room of fresh) this.#roomsToClaim.add(room);
    const forget = (): void => {
      for (const room of fresh.splice(0)) this.#roomsToClaim.delete(room);
    };
    const claim = (tx: Tx): void => {
      forget();
      this.claimInCommit(tx);
    };
    store.write(claim, { locks: fresh.map(roomLock), prefetch: (tx) => [this.prefetch(tx)] }).catch((error) => {
      forget();
      log.warn({ err: error }, "Jobs could not be claimed.");
    });
  }

  #run(job: JobRow): void {
    const { store, log, audit } = this.services.core;
    const stop = new AbortController();
    const thenClaim = (storeOutcome: (tx: Tx) => Promise<void>) => async (tx: Tx) => {
      await storeOutcome(tx);
      this.claimInCommit(tx);
    };
    const footprint: Footprint = {
      locks: [roomLock(job.room)],
      prefetch: (tx) => [
        jobById(tx, job.id),
        isLaneBusy(tx, job.lane),
        eventIds.prefetch(tx),
        audit.prefetch(tx),
        this.prefetch(tx),
      ],
    };
    const ended = runJob(this.services, job, stop, (active) => (run.active = active))
      .then((storeOutcome) => {
        this.#busy.delete(run);
        return store.write(thenClaim(storeOutcome), footprint);
      })
      .catch((thrown) => {
        // After an outage this hands the job back, once the results of its steps are stored, and it resumes from those.
        const error = logFailure(log, job, thrown);
        return store.writeWithRetry(
          thenClaim((tx) => storeFailure(this.services, tx, job, error)),
          footprint,
        );
      })
      .catch((error) => log.warn({ err: error, job: job.id }, "A job will resume when its lease ends."))
      .finally(() => this.#runs.delete(run));
    const run: Run = { job, stop, ended };
    this.#runs.add(run);
    this.#busy.add(run);
  }

  /** A clean-up runs under a lease, so that another server does it if this one dies first. */
  async #cleanUp(tx: Tx, job: JobRow): Promise<void> {
    const { core, jobStore } = this.services;
    await leaseCleanUp(tx, job.id, jobStore.leaseEnd(tx));
    this.claimInCommit(tx);
    tx.afterCommit(() => {
      if (this.#cleanUps.has(job.id)) return;
      const done = abandonJob(this.services, job)
        .catch((err) => {
          core.log.warn({ err, job: job.id }, "What a job began outside may still be running.");
          const text = `${job.agent} did not confirm that it has stopped, so its work on this job may go on.`;
          core.store.later((tx) => jobStore.notify(tx, job, "not-stopped", text, { kind: "outage" }));
        })
        .then(() => core.store.later((tx) => endCleanUp(tx, job.id)))
        .finally(() => this.#cleanUps.delete(job.id));
      this.#cleanUps.set(job.id, done);
    });
  }

  #currentShares(): WorkerShares {
    const holders = [...[...this.#busy].map(({ job }) => job), ...this.#claims].map(({ agent }) => agent);
    return new WorkerShares(this.services.core.config.current, this.services.executors, holders);
  }

  #searchAt(now: number): Search {
    const shares = this.#currentShares();
    const [fullAgents, skippedJobs] = [JSON.stringify(shares.fullAgents()), JSON.stringify(this.#takeovers.inGrace())];
    const filter = { host: this.services.jobStore.serverId, now, fullAgents, skippedJobs };
    return { filter, limit: Math.max(shares.free, 0) + WORKERLESS_PER_CLAIM };
  }

  #isRunning({ id, generation, state }: JobRow): boolean {
    return state === "running" && [...this.#runs].some(({ job }) => job.id === id && job.generation === generation);
  }

  #wasLeasedToAnother(job: StoredJob): boolean {
    const { core, executors, jobStore } = this.services;
    if (!core.store.cluster || executors.pulling(job.agent)) return false;
    const isHostedElsewhere = job.host !== "" && job.host !== jobStore.serverId;
    return job.state === "running" || (isHostedElsewhere && awaitedBy(job) === "approval");
  }

  async #undoSetback(tx: Tx, ms: number): Promise<void> {
    const { executors, jobStore } = this.services;
    await undoSetback(tx, ms, jobStore.leaseEnd(tx), executors.pullingAgents());
    this.claimInCommit(tx);
  }

  #heartbeat(): void {
    const { clock, config, store } = this.services.core;
    const setback = this.#measureSetback();
    if (setback > SECOND) store.later((tx) => this.#undoSetback(tx, setback));
    this.#renewLeases();
    const ms = Math.min((config.current.limits.leaseSeconds * SECOND) / 3, SECOND);
    this.#cancelRenewal = clock.after(ms, () => this.#heartbeat());
  }

  /** A renewal that fails is also how a run learns that its job was cancelled or taken over. */
  #renewLeases(): void {
    const { core, jobStore } = this.services;
    const renewals = [...this.#busy].map(({ job, stop }) =>
      core.store.write(async (tx) => {
        const stored = await jobById(tx, job.id);
        if (stored && leaseFence(job)(stored)) updateJob(tx, { ...stored, due: jobStore.leaseEnd(tx) });
        else tx.afterCommit(() => stop.abort(new LostJob()));
      }, jobFootprint(job)),
    );
    Promise.all(renewals).catch((error) => core.log.warn({ err: error }, "Leases could not be renewed."));
  }

  #pollAt(due: number): void {
    const pollMs = this.#takeovers.inGrace().length > 0 ? TAKEOVER_POLL_MS : POLL_MS;
    if (this.#claiming) this.#alarm.ringWithin(Math.min(due - this.services.core.clock.now(), pollMs));
  }

  /** Starts a commit only when a job is due that this server has room for. The end of a run claims the others. */
  #poll(): void {
    const { store, clock, log } = this.services.core;
    if (!this.#claiming) return;
    this.#pollAt(Number.POSITIVE_INFINITY);
    findDue(store, this.#searchAt(clock.now()))
      .then(([due, next]) => (due.length > 0 ? this.#claimIn(due.map(({ room }) => room)) : this.#pollAt(next)))
      .catch((error) => log.warn({ err: error }, "Jobs could not be claimed."));
  }
}

/** Returns the jobs that are due, and the time at which the next one will be. */
function findDue(reader: Reader, { filter, limit }: Search): Promise<[StoredJob[], number]> {
  return Promise.all([dueJobs(reader, filter, limit), nextDueAt(reader, filter)]);
}
