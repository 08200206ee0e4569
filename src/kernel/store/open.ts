import type { Logger } from "pino";
import type { Clock } from "../clock.ts";
import { WardroomError } from "../errors.ts";
import { sharedClock } from "./cluster.ts";
import type { Addresses } from "./driver.ts";
import type { Migrations } from "./migrations.ts";
import { openSqlite } from "./sqlite.ts";
import { Store } from "./store.ts";
import { type Purpose, upgrade } from "./upgrade.ts";

const NOT_THE_OWNER =
  "The tables must be made or upgraded for this version, and this database role may not do that. Run wardroom db migrate with the owner's address in WARDROOM_DATABASE_OWNER. Nothing was changed.";

export async function openStore(
  folder: string,
  database: string | undefined,
  migrations: Migrations[],
  clock: Clock,
  log: Logger,
  addressesNow?: () => Addresses,
  purpose: Purpose = "command",
): Promise<Store> {
  const driver = database
    ? await (await import("./postgres/driver.ts")).openPostgres(addressesNow ?? (() => ({ database })))
    : openSqlite(folder);
  const store = new Store(driver, driver.cluster ? sharedClock(clock, driver.cluster) : clock, log);
  try {
    await upgrade(store, migrations, purpose);
    return store;
  } catch (error) {
    await store.close();
    if (error instanceof WardroomError && error.code === "DENIED")
      throw new WardroomError("DENIED", NOT_THE_OWNER, { cause: error.cause });
    throw error;
  }
}
