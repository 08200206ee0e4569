import { EventEmitter } from "node:events";
import type { Logger } from "pino";
import { type Clock, SECOND } from "../clock.ts";
import { WardroomError } from "../errors.ts";
import { type Cluster, type Driver, Expired, LostReply, NeedsEveryLock, Outage, type Transaction } from "./driver.ts";
import type { Footprint } from "./locks.ts";
import { Reader, type Topic, Tx } from "./transaction.ts";
import { type Group, type Pending, type Unit, WriteQueue } from "./write-queue.ts";

/** What became of each unit that ran in a commit. */
type Results = Map<Pending, PromiseSettledResult<unknown>>;

/** A commit whose reply was lost. Its units wait until the database says whether it was kept. */
interface UnconfirmedCommit {
  lost: LostReply;
  wasKept(): Promise<boolean>;
  units: Pending[];
  publish(): void;
  undo(): void;
}

export const UNCONFIRMED =
  "PostgreSQL has not confirmed a commit, and writes wait until it does. Check that it is running, and its synchronous standby too.";

const GATHER_TURNS = 8;
const LATER_MS = 20;

/** Their watchers are woken in this order and before all others, so a loss of access is known before any event goes out. */
const URGENT_TOPICS = ["keys", "access", "events", "revisions", "jobs", "approvals", "stops", "pauses"];

/**
 * Reads go straight to the database. Writes are units: each is atomic, and runs as if no other writer existed. Those
 * that wait together share one synced commit. See locks.ts for how commits on PostgreSQL run at the same time.
 */
export class Store extends Reader {
  /** On PostgreSQL it follows the database's. */
  readonly clock: Clock;
  readonly cluster: Cluster | undefined;
  /** How many writes the database has failed. On a full disk it still answers reads, and commits what changes nothing. */
  failedWrites = 0;
  readonly #driver: Driver;
  readonly #log: Logger;
  readonly #signals = new EventEmitter().setMaxListeners(0);
  readonly #changeListeners: ((changed: Topic[]) => void)[] = [];
  readonly #queue: WriteQueue;
  /** Kept out of the queue, where they would be tried again without a pause. */
  readonly #retries: Pending[] = [];
  readonly #commits = new Set<Promise<void>>();
  #gathering: Promise<void> | undefined;
  #cancelLater: (() => void) | undefined;
  readonly #unconfirmed = new Set<UnconfirmedCommit>();
  #confirming: Promise<unknown> | undefined;
  #waitsForDatabase = true;
  #isSerial = false;
  #cancelSerial: (() => void) | undefined;
  #closed = false;

  constructor(driver: Driver, clock: Clock, log: Logger) {
    super(driver, driver.dialect);
    this.#driver = driver;
    this.#queue = new WriteQueue(driver.writers);
    this.clock = clock;
    this.cluster = driver.cluster;
    this.#log = log;
  }

  /** While this is true, no other commit of this server can begin. */
  get hasUnconfirmedCommit(): boolean {
    return this.#unconfirmed.size > 0;
  }

  /** Resolves once the unit is on disk. If it rejects, nothing was stored, unless the error is `inDoubt`. */
  write<T>(unit: Unit<T>, footprint?: Footprint): Promise<T> {
    if (this.#closed) return Promise.reject(new WardroomError("UNAVAILABLE", "Wardroom is stopping. Try again."));
    return new Promise((resolve, reject) => {
      this.#enqueue({ unit, footprint, resolve: resolve as (value: unknown) => void, reject });
      this.#flush();
    });
  }

  /**
   * Like `write`, but during an outage it keeps trying, in order. Use it to record something that has already happened
   * and cannot be repeated.
   */
  writeWithRetry<T>(unit: Unit<T>, footprint?: Footprint): Promise<T> {
    if (this.#closed) return this.write(unit, footprint);
    return new Promise((resolve, reject) => {
      const retry = (error: unknown): void => {
        if (error instanceof Outage && !error.inDoubt && this.#waitsForDatabase) this.#retry(pending);
        else reject(error);
      };
      const pending = { unit, footprint, resolve: resolve as (value: unknown) => void, reject: retry };
      this.#retries.push(pending);
      this.#flushAll();
    });
  }

  /** Queues a unit that nobody waits for. It joins the next commit, and is tried again while the database is down. */
  later(unit: Unit<unknown>, footprint?: Footprint, withinMs = LATER_MS): void {
    if (this.#closed) return;
    const reject = (error: unknown): void => {
      if (error instanceof WardroomError && error.code === "UNAVAILABLE" && !error.inDoubt) this.#retry(pending);
      else this.#log.error({ err: error }, "A deferred write failed.");
    };
    const pending = { unit, footprint, resolve() {}, reject };
    this.#enqueue(pending);
    this.#flushWithin(withinMs);
  }

  /** Returns the function that stops watching. `remote` is true when the commit may have been another server's. */
  watch(topic: Topic, listener: (remote: boolean) => void): () => void {
    this.#signals.on(topic, listener);
    return () => this.#signals.off(topic, listener);
  }

  /** Calls `listener` with the topics that each of this server's commits changed. The bus passes them to other servers. */
  onChange(listener: (changed: Topic[]) => void): void {
    this.#changeListeners.push(listener);
  }

  /** Wakes the watchers of topics that another server may have changed. The default is every topic. */
  wake(changed = this.#signals.eventNames() as Topic[]): void {
    if (!this.#closed) this.#signal(new Set(changed), true);
  }

  /** For this long, every unit locks everything, whatever its footprint. Events then become visible in order of id. */
  lockEverythingFor(ms: number): void {
    this.#isSerial = true;
    this.#cancelSerial = this.clock.after(ms, () => (this.#isSerial = false));
  }

  /** Call this when the server stops. Each write that waits for the database gets one more try, and then an error. */
  stopWaiting(): void {
    this.#waitsForDatabase = false;
    this.#flushAll();
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    this.#waitsForDatabase = false;
    this.#cancelLater?.();
    this.#cancelSerial?.();
    this.#flushAll();
    while (this.#gathering || this.#commits.size > 0) await Promise.all([this.#gathering, ...this.#commits]);
    await this.#driver.close();
  }

  #enqueue(pending: Pending): void {
    if (this.#isSerial) pending.footprint = undefined;
    this.#queue.push(pending);
  }

  #retry(pending: Pending): void {
    this.#retries.push(pending);
    if (!this.#closed) this.#flushWithin(SECOND);
  }

  #flushWithin(ms: number): void {
    this.#cancelLater ??= this.clock.after(ms, () => {
      this.#cancelLater = undefined;
      this.#flushAll();
    });
  }

  #flushAll(): void {
    for (const pending of this.#retries.splice(0)) this.#enqueue(pending);
    if (this.hasUnconfirmedCommit) this.#track(this.#confirmAll());
    this.#flush();
  }

  #flush(): void {
    if (this.#queue.length > 0 && this.#queue.hasFreeWriter) this.#gathering ??= this.#gather();
  }

  async #gather(): Promise<void> {
    // A sync costs as much as many units, so the commit waits for as long as each turn of the loop brings more.
    for (let turn = 0, waiting = 0; turn < GATHER_TURNS && this.#queue.length > waiting; turn++) {
      waiting = this.#queue.length;
      await new Promise(setImmediate);
    }
    this.#gathering = undefined;
    for (let group = this.#queue.take(); group; group = this.#queue.take()) this.#track(this.#commitAndGoOn(group));
  }

  #track(work: Promise<unknown>): void {
    const tracked = work.then(() => void this.#commits.delete(tracked));
    this.#commits.add(tracked);
  }

  async #commitAndGoOn(group: Group): Promise<void> {
    this.#queue.finish(group, await this.#commit(group));
    this.#flush();
  }

  /** Returns the units that must go into another commit. */
  async #commit({ units, locks }: Group): Promise<Pending[]> {
    const outage = this.hasUnconfirmedCommit && (await this.#confirmAll());
    if (outage) return this.#failAll(units, outage);
    const results: Results = new Map();
    const leftOut = (): Pending[] => units.filter((pending) => !results.has(pending));
    let transaction: Transaction | undefined;
    let tx: Tx | undefined;
    try {
      transaction = await this.#driver.begin(locks);
      const held = locks && new Set(locks.names);
      tx = new Tx(transaction, this.dialect, this.clock.now(), held);
      if (transaction.refused) {
        const prefetching = tx;
        const reads = units.flatMap(({ footprint }) => footprint?.prefetch?.(prefetching) ?? []);
        const [refused] = await Promise.all([transaction.refused, ...reads]);
        for (const name of refused) held?.delete(name);
      }
      await runUnits(tx, units, results);
      await tx.collect();
      await transaction.commit();
      this.#publish(tx, results);
      return leftOut();
    } catch (error) {
      await transaction?.rollback();
      if (!(error instanceof LostReply)) this.#runAll(tx?.undone);
      if (locks && (error instanceof NeedsEveryLock || error instanceof Expired)) {
        for (const pending of units) pending.retry = "alone";
        return units;
      }
      if (!(error instanceof LostReply && error.wasKept && tx)) return this.#failAll(units, error);
      const publish = this.#publish.bind(this, tx, results);
      const undo = this.#runAll.bind(this, tx.undone);
      this.#unconfirmed.add({ lost: error, wasKept: error.wasKept, units: [...results.keys()], publish, undo });
      this.#log.warn({ err: error }, UNCONFIRMED);
      await this.#confirmAll();
      return leftOut();
    } finally {
      this.#runAll(tx?.ended);
    }
  }

  /** Asks what became of each unconfirmed commit. Returns the error if the database cannot say yet. */
  #confirmAll(): Promise<unknown> {
    const confirmEach = async (): Promise<unknown> => {
      let outage: unknown;
      for (const commit of this.#unconfirmed) outage = (await this.#confirm(commit)) ?? outage;
      return outage;
    };
    this.#confirming ??= confirmEach().finally(() => (this.#confirming = undefined));
    return this.#confirming;
  }

  async #confirm(commit: UnconfirmedCommit): Promise<unknown> {
    const { lost, wasKept, units, publish, undo } = commit;
    try {
      const kept = await wasKept();
      this.#unconfirmed.delete(commit);
      if (kept) publish();
      else {
        undo();
        this.#failAll(units, new Outage("The database was lost, and stored nothing of this. Try again.", lost.cause));
      }
      return undefined;
    } catch (error) {
      if (this.#waitsForDatabase) this.#flushWithin(SECOND);
      else {
        this.#unconfirmed.delete(commit);
        this.#failAll(units, lost);
      }
      return error;
    }
  }

  #publish(tx: Tx, results: Results): void {
    if (tx.topics.size > 0) {
      for (const listener of this.#changeListeners) listener([...tx.topics]);
      this.#signal(tx.topics, false);
    }
    this.#runAll(tx.committed);
    for (const [pending, result] of results) {
      if (result.status === "fulfilled") pending.resolve(result.value);
      else this.#fail(pending, result.reason);
    }
  }

  #signal(changed: Set<Topic>, remote: boolean): void {
    const ordered = new Set([...URGENT_TOPICS.filter((topic) => changed.has(topic)), ...changed]);
    for (const topic of ordered) this.#safely(() => this.#signals.emit(topic, remote));
  }

  /** Returns an empty list, since no unit is left to run. */
  #failAll(units: Pending[], reason: unknown): [] {
    for (const pending of units) this.#fail(pending, reason);
    return [];
  }

  #fail({ reject }: Pending, reason: unknown): void {
    if (reason instanceof Outage) this.failedWrites++;
    reject(reason);
  }

  #runAll(actions: (() => void)[] = []): void {
    for (const action of actions) this.#safely(action);
  }

  #safely(action: () => unknown): void {
    try {
      action();
    } catch (error) {
      this.#log.error({ err: error }, "An action after a commit failed.");
    }
  }
}

/** Runs the units in order. It leaves out each that lacks a lock, and the later ones that share a lock with it. */
async function runUnits(tx: Tx, units: Pending[], results: Results): Promise<void> {
  const postponed = new Set<string>();
  for (const pending of units) {
    const locks = tx.isAlone ? [] : (pending.footprint?.locks ?? []);
    if (!locks.every((lock) => tx.holds(lock) && !postponed.has(lock))) pending.retry = "contended";
    else {
      const result = await tx.attempt(pending.unit);
      if (result.status === "fulfilled" || !(result.reason instanceof NeedsEveryLock)) {
        results.set(pending, result);
        continue;
      }
      pending.retry = "alone";
    }
    for (const lock of locks) postponed.add(lock);
  }
}
