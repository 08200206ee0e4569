import { Alarm, DAY, isoTime, SECOND } from "../../../kernel/clock.ts";
import type { Core } from "../../../kernel/gate/core.ts";
import { columns, query } from "../../../kernel/store/query.ts";
import { webhookLimits } from "../limits.ts";
import type { Refusal } from "../results.ts";
import type { RefusalRow } from "../tables.ts";

/** Stands for every name that is no webhook's. Such a name is a stranger's text, so it is neither logged nor stored. */
const UNKNOWN = "";

const all = query((db) => db.selectFrom("refused_deliveries").selectAll().orderBy("lastAt", "desc"));
const add = query((db, $: RefusalRow) =>
  db
    .insertInto("refused_deliveries")
    .values(columns($, "hook", "cause", "reason", "count", "lastAt"))
    .onConflict((conflict) =>
      conflict.columns(["hook", "cause"]).doUpdateSet((eb) => ({
        ...columns($, "reason", "lastAt"),
        count: eb("refused_deliveries.count", "+", eb.ref("excluded.count")),
      })),
    ),
);
const deleteOld = query((db, $: { before: number }) =>
  db.deleteFrom("refused_deliveries").where("lastAt", "<=", $.before),
);

/**
 * Counts the deliveries that asked nothing, with one row for each webhook and cause. Anyone can cause a refusal, so the
 * log and the store are each written at most once in `refusalSeconds` for a cause.
 */
export class Refusals {
  #unstored = new Map<string, RefusalRow>();
  readonly #loggedAt = new Map<string, number>();
  #storedAt = Number.NEGATIVE_INFINITY;
  #storing: Promise<void> = Promise.resolve();
  readonly #alarm: Alarm;

  constructor(private readonly core: Core) {
    this.#alarm = new Alarm(core.clock, () => this.#store());
  }

  /** `reason` must hold nothing that the sender wrote. */
  record(name: string, cause: RefusalRow["cause"], reason: string): void {
    const { config, clock, log } = this.core;
    const hook = config.current.triggers[name]?.webhook ? name : UNKNOWN;
    const [key, now, pause] = [`${hook} ${cause}`, clock.monotonic(), webhookLimits.refusalSeconds * SECOND];
    if (cause !== "filtered" && now - (this.#loggedAt.get(key) ?? Number.NEGATIVE_INFINITY) >= pause) {
      this.#loggedAt.set(key, now);
      log.warn(hook ? `The webhook ${hook} refused a delivery. ${reason}` : "A delivery named no configured webhook.");
    }
    if (hook === UNKNOWN) return;
    const count = (this.#unstored.get(key)?.count ?? 0) + 1;
    this.#unstored.set(key, { hook, cause, reason, count, lastAt: clock.now() });
    this.#alarm.ringWithin(this.#storedAt + pause - now);
  }

  /** Returns each webhook's refusals, latest first. */
  async byHook(): Promise<Map<string, Refusal[]>> {
    await this.#store();
    const found = new Map<string, Refusal[]>();
    for (const { hook, lastAt, ...refusal } of await this.core.store.all(all, {}))
      found.set(hook, [...(found.get(hook) ?? []), { ...refusal, lastAt: isoTime(lastAt) }]);
    return found;
  }

  async sweep(now: number): Promise<void> {
    await this.core.store.write((tx) => tx.run(deleteOld, { before: now - webhookLimits.refusalDays * DAY }));
  }

  close(): Promise<void> {
    this.#alarm.cancel();
    return this.#store();
  }

  #store(): Promise<void> {
    const { store, clock, log } = this.core;
    const rows = [...this.#unstored.values()];
    if (rows.length === 0) return this.#storing;
    [this.#unstored, this.#storedAt] = [new Map(), clock.monotonic()];
    const write = (): Promise<void> =>
      store.write(async (tx) => {
        for (const row of rows) await tx.run(add, row);
      });
    this.#storing = this.#storing.then(write).catch((err) => log.warn({ err }, "Refused deliveries went uncounted."));
    return this.#storing;
  }
}
