import type { Logger } from "pino";
import type { Clock } from "../clock.ts";
import { migrate } from "./migrations.ts";
import { openSqlite } from "./sqlite.ts";
import { Store } from "./store.ts";

export async function openStore(
  folder: string,
  database: string | undefined,
  clock: Clock,
  log: Logger,
): Promise<Store> {
  const driver = database ? await (await import("./postgres.ts")).openPostgres(database, clock) : openSqlite(folder);
  const store = new Store(driver, clock, log);
  try {
    await store.write(migrate);
    await store.listen();
    return store;
  } catch (error) {
    await store.close();
    throw error;
  }
}
