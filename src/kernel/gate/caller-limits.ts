import type { Bus } from "../bus/bus.ts";
import { type Clock, DAY, MINUTE } from "../clock.ts";
import type { LiveConfig } from "../config/live.ts";
import { WardroomError } from "../errors.ts";
import type { Tx } from "../store/transaction.ts";
import { askerOf, type Caller } from "./caller.ts";
import type { GateEvents } from "./events.ts";
import type { FairQueue } from "./fair-queue.ts";
import { paceRefusals, RateLimit, tooManyCalls } from "./rates.ts";

/** Limits each caller's rate of calls, share of the queue and stored bytes. */
export class CallerLimits {
  readonly #calls: RateLimit;
  readonly #bytes: RateLimit;
  readonly #pace = paceRefusals();

  constructor(
    private readonly parts: { config: LiveConfig; bus: Bus; clock: Clock; events: GateEvents },
    private readonly queue: FairQueue,
  ) {
    this.#calls = new RateLimit(parts, "calls", MINUTE);
    this.#bytes = new RateLimit(parts, "stored", DAY);
  }

  rateRefusal({ principal: { id } }: Caller): WardroomError | undefined {
    const { callsPerMinute } = this.parts.config.current.limits;
    const wait = this.#calls.waitMs(id, callsPerMinute, 1);
    if (wait === 0) return undefined;
    this.parts.events.emit("refusal", "callsPerMinute");
    return tooManyCalls(id, callsPerMinute, wait);
  }

  /**
   * Counts one call, and returns a promise that rejects if it is refused. Refusals are not audited, or a flood of calls
   * would become a flood of writes.
   */
  countCall(caller: Caller, isQueued = true): Promise<never> | undefined {
    const { config, events } = this.parts;
    const [{ callsPerMinute, waitingCalls }, { id }] = [config.current.limits, caller.principal];
    const wait = this.#calls.take(id, callsPerMinute);
    const error =
      wait > 0 ? tooManyCalls(id, callsPerMinute, wait) : isQueued && this.queue.refusalOf(caller, waitingCalls);
    if (!error) return undefined;
    events.emit("refusal", wait > 0 ? "callsPerMinute" : "waitingCalls");
    return this.#pace().then(() => Promise.reject(error));
  }

  /**
   * Counts the bytes that a unit is about to store, or throws if they are over the limit. They are given back if the unit
   * fails. A job's bytes count against its asker, so that one asker cannot use up an agent's limit.
   */
  countStoredBytes(tx: Tx, caller: Caller, bytes: number): void {
    this.requireStorage(caller, bytes);
    this.spendStorage(tx, caller, bytes);
  }

  requireStorage(caller: Caller, bytes: number): void {
    const refusal = bytes > 0 && this.storageRefusal(caller, bytes);
    if (!refusal) return;
    this.parts.events.emit("refusal", "storedMegabytesPerDay");
    throw refusal;
  }

  spendStorage(tx: Tx, caller: Caller, bytes: number): void {
    const { id, kind } = askerOf(caller);
    if (bytes === 0 || kind === "operator") return;
    this.#bytes.spendIn(tx, id, this.parts.config.current.limits.storedMegabytesPerDay * 2 ** 20, bytes);
  }

  storageRefusal(caller: Caller, bytes: number): WardroomError | undefined {
    const [megabytes, { id, kind }] = [this.parts.config.current.limits.storedMegabytesPerDay, askerOf(caller)];
    const limit = megabytes * 2 ** 20;
    const wait = kind === "operator" ? 0 : this.#bytes.waitMs(id, limit, bytes);
    if (wait === 0) return undefined;
    const message = `This would take ${id} past the limit of ${megabytes} MiB stored in a day (limits.storedMegabytesPerDay). Send less`;
    if (bytes > limit) return new WardroomError("TOO_LARGE", `${message}.`);
    const advice = `or try again in ${Math.ceil(wait / MINUTE)} min.`;
    return new WardroomError("RATE_LIMITED", `${message}, ${advice}`, { retryAfterMs: wait });
  }
}
