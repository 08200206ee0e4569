import { isoTime, MINUTE, SECOND } from "../../kernel/clock.ts";
import { asWardroomError, WardroomError } from "../../kernel/errors.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { nextTick, type Trigger } from "./config.ts";
import { isPassing, postTriggerMessage, type TriggerParts } from "./post.ts";
import { claimTick, recordProblem, registerTriggers, triggerRows } from "./rows.ts";

/** The longest time between checks. A timer does not notice that the machine slept or that its clock was set. */
const LONGEST_WAIT_MS = MINUTE;
const RETRY_MS = 5 * SECOND;

/** Returns the last tick that is later than `after` and no later than `now`. */
function latestTick(trigger: Trigger, after: number, now: number): number | undefined {
  let latest: number | undefined;
  for (let tick = nextTick(trigger, after); tick <= now; tick = nextTick(trigger, tick)) latest = tick;
  return latest;
}

/**
 * Runs the schedules. Every server checks all of them, and the commit that posts a tick's message claims the tick, so
 * it runs once.
 */
export class Scheduler {
  #lastCheck: Promise<void> = Promise.resolve();
  #cancel = (): void => {};
  #closed = false;
  #registered: unknown;

  constructor(private readonly parts: TriggerParts) {}

  /** Runs the ticks that are due, and sets the timer for the next check. */
  check(): Promise<void> {
    const { clock, log } = this.parts.core;
    this.#lastCheck = this.#lastCheck.then(async () => {
      if (this.#closed) return;
      this.#cancel();
      const next = await this.#runDue().catch((err) => {
        log.warn({ err }, "The schedules could not be run. They will be tried again shortly.");
        return clock.now() + RETRY_MS;
      });
      if (Number.isFinite(next))
        this.#cancel = clock.after(Math.min(next - clock.now(), LONGEST_WAIT_MS), () => this.check());
    });
    return this.#lastCheck;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#lastCheck;
    this.#cancel();
  }

  /** Returns the time of the next check. */
  async #runDue(): Promise<number> {
    const { store, clock } = this.parts.core;
    const config = this.parts.core.config.current;
    if (this.#registered !== config) await store.write((tx) => registerTriggers(tx, config));
    this.#registered = config;
    const rows = await triggerRows(store);
    let next = Number.POSITIVE_INFINITY;
    for (const [name, trigger] of Object.entries(config.triggers)) {
      const now = clock.now();
      const settledAt = rows.get(name)?.settledAt ?? now;
      const settled = nextTick(trigger, settledAt) > now || (await this.#runLatestTick(name, trigger, settledAt, now));
      next = Math.min(next, settled ? nextTick(trigger, now) : now + RETRY_MS);
    }
    return next;
  }

  /** Runs the latest tick that is due, or records why it cannot run. Returns false if it should be tried again. */
  async #runLatestTick(name: string, trigger: Trigger, settledAt: number, now: number): Promise<boolean> {
    const tick = latestTick(trigger, Math.max(settledAt, now - trigger.catchUpMinutes * MINUTE), now);
    if (tick === undefined) {
      const since = isoTime(nextTick(trigger, settledAt));
      return this.#giveUp(name, now, `Its ticks since ${since} were missed by more than catchUpMinutes.`);
    }
    const claim = async (tx: Tx): Promise<void> => {
      if (!(await claimTick(tx, name, tick))) throw new WardroomError("CONFLICT", "Another server ran this tick.");
    };
    try {
      await postTriggerMessage(this.parts, { name, trigger, claim });
      return true;
    } catch (thrown) {
      const error = asWardroomError(thrown);
      return !isPassing(error) && this.#giveUp(name, tick, error.message, error.cause);
    }
  }

  async #giveUp(name: string, until: number, problem: string, err?: unknown): Promise<true> {
    const { store, log } = this.parts.core;
    await store.write(async (tx) => {
      if (!(await claimTick(tx, name, until))) return;
      await recordProblem(tx, name, problem);
      tx.afterCommit(() => log.warn({ err }, `The trigger ${name} did not run. ${problem}`));
    });
    return true;
  }
}
