import { randomUUID } from "node:crypto";
import pg from "pg";
import { type Clock, SECOND } from "../clock.ts";
import { messageOf, WardroomError } from "../errors.ts";
import type { Connection, Driver, Transaction } from "./driver.ts";

const CHANNEL = "wardroom";

/** Longer than a frozen server can hold the write lock. Past it, the database counts as down. */
const QUERY_MS = 15 * SECOND;

/** A frozen server loses the write lock after the timeout, and a commit is synced whatever the database's default. */
const BEGIN = `begin;
  set local idle_in_transaction_session_timeout = '10s';
  select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off';
  select pg_advisory_xact_lock(hashtext('wardroom.' || current_schema()))`;

/** Every integer that we store fits a JavaScript number. */
const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);
types.setTypeParser(pg.types.builtins.NUMERIC, Number);

export async function openPostgres(url: string, clock: Clock): Promise<Driver> {
  const options = {
    connectionString: url,
    types,
    connectionTimeoutMillis: 5 * SECOND,
    query_timeout: QUERY_MS,
    keepAlive: true,
  };
  const readers = new pg.Pool({ ...options, max: 4 });
  const writers = new pg.Pool({ ...options, max: 1, pipeline: true, idleTimeoutMillis: 0 });
  // A broken connection fails its next query, which reports it. Unheard, its error event would end the process.
  for (const pool of [readers, writers]) pool.on("error", ignore).on("connect", (client) => client.on("error", ignore));
  try {
    await readers.query("select 1");
  } catch (cause) {
    const message = `Cannot use PostgreSQL: ${messageOf(cause) || "no connection"}. Check the database setting.`;
    throw new WardroomError("UNAVAILABLE", message, { cause });
  }

  const self = randomUUID();
  let stopListening = (): unknown => undefined;
  return {
    ...connectionOf(readers),
    dialect: "postgres",
    begin: async () => begin(await writers.connect().catch(unavailable), self),
    async listen(hear) {
      stopListening = await listen(options, clock, self, hear);
    },
    async close() {
      await Promise.all([readers.end(), writers.end(), stopListening()]);
    },
  };
}

function connectionOf(client: pg.Pool | pg.PoolClient): Connection {
  const send = (id: number, text: string, values: unknown[]): Promise<pg.QueryResult> =>
    client.query({ name: `q${id}`, text, values: values.map(storable) }).catch(unavailable);
  return {
    all: async ({ id, sql }, values) => (await send(id, sql, values)).rows,
    run: async ({ id, sql }, values) => (await send(id, sql, values)).rowCount ?? 0,
  };
}

/** PostgreSQL's text cannot hold U+0000. */
function storable(value: unknown): unknown {
  return typeof value === "string" ? value.replaceAll("\0", "\uFFFD") : value;
}

function begin(client: pg.PoolClient, self: string): Transaction {
  const execute = async (sql: string): Promise<void> => void (await client.query(sql).catch(unavailable));
  // Not awaited, to save a round trip. If one fails, so does every later statement, and the commit rolls back.
  const send = (sql: string): void => void client.query(sql).catch(ignore);
  let marked = false;
  send(BEGIN);
  return {
    ...connectionOf(client),
    execute,
    mark() {
      send(marked ? "release unit; savepoint unit" : "savepoint unit");
      marked = true;
    },
    undo: () => execute("rollback to unit"),
    async commit(topics) {
      if (topics.length > 0) send(`notify ${CHANNEL}, ${client.escapeLiteral([self, ...topics].join(" "))}`);
      const { command } = await client.query("commit").catch(unavailable);
      if (command !== "COMMIT") unavailable(new Error("The transaction was rolled back."));
      client.release();
    },
    // Closing the connection rolls back, and works when the connection is what failed.
    rollback: () => client.release(true),
  };
}

async function listen(
  options: pg.ClientConfig,
  clock: Clock,
  self: string,
  hear: (topics: string[] | undefined) => void,
): Promise<() => Promise<void>> {
  let client: pg.Client;
  let stopped = false;
  let cancelRetry = (): void => {};
  const connect = async (): Promise<void> => {
    client = new pg.Client(options).on("error", ignore);
    client.on("notification", ({ payload = "" }) => {
      const [sender, ...topics] = payload.split(" ");
      if (sender !== self) hear(topics);
    });
    client.once("end", () => {
      if (!stopped) cancelRetry = clock.after(SECOND, () => void connect().catch(() => client.end()));
    });
    await client.connect();
    await client.query(`listen ${CHANNEL}`);
    hear(undefined);
  };
  await connect();
  return async () => {
    stopped = true;
    cancelRetry();
    await client.end();
  };
}

/** Classes 08, 53, 57 and 58 are the server's condition, and 25 follows from them. Any other SQL error is our fault. */
function unavailable(cause: unknown): never {
  if (cause instanceof pg.DatabaseError && !/^(08|25|53|57|58)/.test(cause.code ?? "")) throw cause;
  throw new WardroomError("UNAVAILABLE", "The database is not available. Try again in a moment.", { cause });
}

function ignore(): void {}
