import { sql } from "kysely";
import { pino } from "pino";
import { prepareVectors } from "../../features/knowledge/vectors.ts";
import { systemClock } from "../../kernel/clock.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { RING } from "../../kernel/identity/key-ring.ts";
import { sharedClock } from "../../kernel/store/cluster.ts";
import { readMeta, writeMeta } from "../../kernel/store/meta.ts";
import { dropTables, type Migrations, migrate, PREPARED, prepareTables } from "../../kernel/store/migrations.ts";
import { type Query, query } from "../../kernel/store/query.ts";
import { grantToRoles, servingRoles } from "../../kernel/store/roles.ts";
import { openSqlite } from "../../kernel/store/sqlite.ts";
import { Store } from "../../kernel/store/store.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { quoted, type Row, type Table, type Value } from "./snapshot.ts";

const BATCH = { rows: 100, bytes: 1024 * 1024 };

/** The `meta` rows that describe one store's own tables. The target writes its own. */
const STORE_SPECIFIC_META = ["format", "wordsIndexed", "wordsStale", "knowledge.vectors"];

/** Opens a database without migrating it, because it may turn out to belong to another installation. */
export async function openWithoutMigrating(
  data: string,
  database: string | undefined,
  givenIn?: string,
): Promise<Store> {
  const driver = database
    ? await (await import("../../kernel/store/postgres/driver.ts")).openPostgres(() => ({ database, givenIn }))
    : openSqlite(data);
  return new Store(
    driver,
    driver.cluster ? sharedClock(systemClock, driver.cluster) : systemClock,
    pino({ enabled: false }),
  );
}

/**
 * Fills an unused database, and returns the number of rows. The tables are created as they were at `format`, filled,
 * and then upgraded in the usual way.
 */
export async function loadTables(
  tx: Tx,
  migrations: Migrations[],
  format: number,
  contents: AsyncIterable<Table | Row>,
): Promise<number> {
  if (tx.dialect === "postgres") await tx.execute("set local idle_in_transaction_session_timeout = 0");
  await migrate(tx, migrations, format);
  if (await readMeta(tx, RING))
    throw new WardroomError("CONFLICT", "That database is in use by a Wardroom already. Name an empty one.");
  const roles = await servingRoles(tx);
  // `wardroom db migrate` has made today's tables, and they are still empty.
  if (Number(await readMeta(tx, "format")) !== format) {
    const hadVectors = await readMeta(tx, "knowledge.vectors");
    await dropTables(tx, migrations);
    await migrate(tx, migrations, format);
    if (hadVectors) await prepareVectors(tx);
  }
  const rows = await fillTables(tx, contents, migrations);
  await migrate(tx, migrations);
  await grantToRoles(tx, roles);
  return rows;
}

/** Copies rows into tables of their own format, and returns their number. */
export async function fillTables(
  tx: Tx,
  contents: AsyncIterable<Table | Row>,
  migrations: Migrations[],
): Promise<number> {
  let loader: Loader | undefined;
  let rows = 0;
  for await (const item of contents) {
    if (Array.isArray(item)) {
      await loader?.add(item);
      rows++;
    } else {
      await loader?.finish();
      if (item.table === "knowledge_vectors") await prepareVectors(tx);
      loader = item.table === "meta" ? metaLoader(tx, migrations) : tableLoader(tx, item);
    }
  }
  await loader?.finish();
  return rows;
}

interface Loader {
  add(row: Row): Promise<void> | undefined;
  finish(): Promise<void> | undefined;
}

function metaLoader(tx: Tx, migrations: Migrations[]): Loader {
  return {
    add([name, value]) {
      // A backup from the middle of an upgrade already has the next format's tables. `meta` comes before them.
      if (name === PREPARED) return prepareTables(tx, migrations, Number(value));
      return STORE_SPECIFIC_META.includes(`${name}`) ? undefined : writeMeta(tx, `${name}`, `${value}`);
    },
    finish: () => undefined,
  };
}

function tableLoader(tx: Tx, { table, columns, serial }: Table): Loader {
  const vector = tx.dialect === "postgres" && table === "knowledge_vectors" ? columns.indexOf("vector") : -1;
  const inserts = new Map<number, Query<Value[], unknown>>();
  let [batch, bytes] = [[] as Row[], 0];

  async function flush(): Promise<void> {
    if (batch.length === 0) return;
    const insert = inserts.get(batch.length) ?? insertOf(table, columns, batch.length);
    inserts.set(batch.length, insert);
    await tx.run(insert, batch.flat());
    [batch, bytes] = [[], 0];
  }

  return {
    add(row) {
      // Rows are sent in one flat list, so a short one would shift all that follow into other columns.
      if (row.length !== columns.length)
        throw new WardroomError("INVALID_INPUT", "The backup is damaged (a row does not fit its table). Use another.");
      if (vector >= 0) row[vector] = `[${new Float32Array(new Uint8Array(row[vector] as Buffer).buffer)}]`;
      for (const value of row) if (value && typeof value !== "number") bytes += value.length;
      return batch.push(row) === BATCH.rows || bytes >= BATCH.bytes ? flush() : undefined;
    },
    async finish() {
      await flush();
      if (serial) await setSequence(tx, table, serial.column, serial.last);
    },
  };
}

function insertOf(table: string, columns: string[], rows: number): Query<Value[], unknown> {
  return query((db, $: Value[]) => {
    const tuple = (_: unknown, row: number) => sql`(${sql.join(columns.map((_, at) => $[row * columns.length + at]))})`;
    const into = sql.raw(`${quoted(table)} (${columns.map(quoted)})`);
    return {
      compile: () => sql`insert into ${into} values ${sql.join(Array.from({ length: rows }, tuple))}`.compile(db),
    };
  });
}

const lastGiven = query((db, $: { table: string; column: string }, dialect) => {
  const last =
    dialect === "postgres"
      ? sql<{
          last: number | null;
        }>`select pg_sequence_last_value(pg_get_serial_sequence(${$.table}, ${$.column})) as last`
      : sql<{ last: number | null }>`select seq as last from sqlite_sequence where name = ${$.table}`;
  return { compile: () => last.compile(db) };
});

export async function lastSequenceValue(tx: Tx, table: string, column: string): Promise<number> {
  return (await tx.get(lastGiven, { table, column }))?.last ?? 0;
}

/** Makes the table's next number follow `last`. */
export function setSequence(tx: Tx, table: string, column: string, last: number): Promise<void> {
  const text = (it: string): string => `'${it.replaceAll("'", "''")}'`;
  return tx.execute(
    tx.dialect === "postgres"
      ? `select setval(pg_get_serial_sequence(${text(quoted(table))}, ${text(column)}), ${last})`
      : `delete from sqlite_sequence where name = ${text(table)};
         insert into sqlite_sequence (name, seq) values (${text(table)}, ${last})`,
  );
}
