import { MINUTE, SECOND, sleep } from "../clock.ts";
import { WardroomError } from "../errors.ts";
import { upgradeLimits } from "./limits.ts";
import { readMeta, writeMeta } from "./meta.ts";
import { FORMAT, isPrepared, type Migrations, migrate, prepareTables, storedFormat } from "./migrations.ts";
import { query } from "./query.ts";
import type { Store } from "./store.ts";
import type { Tx } from "./transaction.ts";

/*
 * Servers of two formats never write to one database at the same time. To upgrade a cluster while it serves,
 * `wardroom db migrate` first adds the new tables, which the older servers ignore. The first new server then takes the
 * database over in one commit, after which the database refuses the older ones.
 */

/** Why the store is being opened. A migration is `wardroom db migrate`. */
export type Purpose = "server" | "migration" | "command";

const OLDER_SERVERS =
  "An older Wardroom is serving this database. To upgrade while it serves, run wardroom db migrate and then start a new server. Or stop every older server, and try again. Nothing was changed.";
const TAKEN_OVER = "takenOverAt";
const RETRY_MS = 20;

const writeUnderWay = query((db) =>
  db
    .selectFrom("jobs")
    .innerJoin("steps", "steps.job", "jobs.id")
    .select("steps.job")
    .where("finishedAt", "is", null)
    .where("once", "=", 1)
    .where("outcome", "=", "started")
    .limit(1),
);

/** Brings the store as near to this version's format as the servers that are using it allow. */
export async function upgrade(store: Store, migrations: Migrations[], purpose: Purpose): Promise<void> {
  const besideOlderServers = await store.cluster?.hasOlderServers();
  const patientUntil = store.clock.now() + upgradeLimits.quietSeconds * SECOND;

  /** Returns the change that is due, or throws if older servers stand in its way. */
  async function nextChange(tx: Tx, format: number): Promise<() => Promise<void>> {
    if (purpose === "server" && (await isPrepared(tx))) return () => takeOver(tx, migrations);
    if (!besideOlderServers) return () => migrate(tx, migrations);
    if (purpose === "migration" && format === FORMAT - 1) return () => prepareTables(tx, migrations);
    throw new WardroomError("CONFLICT", OLDER_SERVERS);
  }

  /** Returns false if it must be tried again. */
  async function attempt(tx: Tx): Promise<boolean> {
    const format = await storedFormat(tx);
    if (format === FORMAT) return true;
    const change = await nextChange(tx, format);
    // Either change fails an older server's next commit. If that held a write's result, its job would end as ambiguous.
    if (besideOlderServers && tx.now < patientUntil && (await tx.get(writeUnderWay, {}))) return false;
    await change();
    return true;
  }

  while (!(await store.write(attempt))) await sleep(store.clock, RETRY_MS);

  // An older server keeps its event streams until it is replaced, and would skip an event that became visible late.
  const takenOverAt = store.cluster && (await readMeta(store, TAKEN_OVER));
  const left = Number(takenOverAt ?? 0) + upgradeLimits.rolloutMinutes * MINUTE - store.clock.now();
  if (left > 0) store.lockEverythingFor(left);
}

async function takeOver(tx: Tx, migrations: Migrations[]): Promise<void> {
  await migrate(tx, migrations);
  await writeMeta(tx, TAKEN_OVER, String(tx.now));
}
