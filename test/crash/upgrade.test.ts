import { cpSync } from "node:fs";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { FORMAT } from "../../src/kernel/store/migrations.ts";
import { isWhole, safe, succeeds } from "../backup/drill.ts";
import { cli, eventually, onPostgres } from "../fixtures/wardroom.ts";
import { installation, path, released } from "./released.ts";

// The routes of an upgrade on PostgreSQL. Those that SQLite has too are in test/formats.

async function serves({ server, format }) {
  await server.start();
  const ada = await server.token("ada");
  await ada.call("rooms_say", { room: "plans", text: "After the upgrade" });
  const texts = (await ada.read("plans")).map(({ text }) => text);
  expect(texts).toEqual(expect.arrayContaining(["A walrus 🦭 in the café", "After the upgrade"]));
  expect(await format()).toBe(`${FORMAT}`);
  await isWhole(server);
  // A backup reads every table.
  const { file, lock } = await safe();
  await succeeds(server.cli("backup", file, ...lock));
}

const cannotChangeAudit = ({ database }) =>
  expect(onPostgres(database, "delete from audit")).rejects.toMatchObject({ code: "42501" });

test("a server that owns its tables upgrades them as it starts", async () => {
  await serves(await released("owner"));
});

async function connect(connectionString, application_name) {
  const client = await new pg.Client({ connectionString, application_name }).on("error", () => {}).connect();
  onTestFinished(() => client.end());
  return client;
}

/** A connection that is named as that of a server of the first release. test/slow/rolling-upgrade.test.ts runs real ones. */
async function olderServer({ database }) {
  const place = `select concat(oid, '.', 'public'::regnamespace::oid) as place
    from pg_database where datname = current_database()`;
  return connect(database, `wardroom ${(await onPostgres(database, place)).rows[0].place} ${"ab".repeat(12)}`);
}

test("an older server serves through db migrate, until a new server takes over between two of its writes", {
  tags: ["J4"],
}, async () => {
  const it = await released("serving");
  const older = await olderServer(it);
  await expect(it.server.start()).rejects.toThrow(/run wardroom db migrate and then start a new server/);
  expect((await it.asOwner("db", "migrate")).stdout).toContain("The older servers go on serving");
  // A command serves nobody, so it must not take the database from them.
  expect((await it.server.cli("user", "list")).stderr).toMatch(/An older Wardroom is serving/);
  await older.query(`insert into steps (job, key, n, kind, name, once, outcome, "startedAt")
    select id, 'sent', 99, 'tool', 'crm_send', 1, 'started', 0 from jobs where "finishedAt" is null`);
  await older.query("update jobs set due = due");

  const serving = serves(it);
  const activity = `select max(state_change)::text as at from pg_stat_activity
    where datname = current_database() and pid != pg_backend_pid()`;
  const tries = new Set();
  await eventually(async () => expect(tries.add((await older.query(activity)).rows[0].at).size).toBeGreaterThan(30));
  expect(await it.format()).toBe("1");
  await older.query("update steps set outcome = 'ok' where key = 'sent'");
  await serving;
  await expect(older.query("insert into audit select * from audit")).rejects.toThrow(/Stop this server, and upgrade/);
  await expect(older.query("update jobs set due = due")).rejects.toThrow(/Stop this server, and upgrade/);
  // It writes these in the background, in commits that hold no audit record.
  for (const table of ["usage", "knowledge_sources", "matrix_outbox", "push_approvals"])
    await expect(older.query(`delete from ${table} where false`), table).rejects.toThrow(/Stop this server/);
  await cannotChangeAudit(it);
});

test("a backup from between db migrate and the first new server restores whole", { tags: ["O2"] }, async () => {
  const [from, to] = await Promise.all([released("serving"), installation("owner")]);
  await olderServer(from);
  await from.asOwner("db", "migrate");
  const { file, lock, open } = await safe();
  await succeeds(from.server.cli("backup", file, ...lock));
  expect(await from.format()).toBe("1");
  await succeeds(to.server.cli("restore", file, ...open));
  await serves(to);
});

test("an upgrade gives way to a backup, and rewrites no message, finished job or settled call", async () => {
  const it = await released("owner");
  const backup = await connect(it.database);
  const versions = `select xmin::text, ctid::text from events union all select xmin::text, ctid::text from audit
    union all select xmin::text, ctid::text from jobs where "finishedAt" is not null
    union all select xmin::text, ctid::text from usage where state <> 'held' order by 1, 2`;
  await backup.query(`update usage set state = 'held', "heldUntil" = at where id = 1`);
  await backup.query("begin");
  const before = (await backup.query(versions)).rows;
  expect((await cli(it.server.folder, ["db", "migrate"], it.env)).stderr).toMatch(/such as a backup's/);
  await backup.query("rollback");
  await it.asOwner("db", "migrate");
  expect(await it.format()).toBe(`${FORMAT}`);
  expect((await backup.query(versions)).rows).toEqual(before);
  // A call that is still open is settled on the day for which it was reserved.
  expect((await backup.query("select distinct id::int from usage join spending using (day)")).rows).toEqual([
    { id: 1 },
  ]);
});

test.each([
  ["with", true],
  ["without", false],
])("a serving role is told to run db migrate, and serves after that ran %s its name", async (_, named) => {
  const it = await released("serving");
  await expect(it.server.start()).rejects.toThrow(/must be made or upgraded.*Run wardroom db migrate/);
  expect(await it.format()).toBe("1");
  await it.asOwner("db", "migrate", ...(named ? ["--serving-role", it.serving] : []));
  await serves(it);
  await cannotChangeAudit(it);
});

test("an old backup restores into a database that db migrate has prepared, beside another program's table", async () => {
  const it = await installation("serving");
  await onPostgres(it.as(it.owner), "create table theirs as select 1 as kept");
  await it.asOwner("db", "migrate", "--serving-role", it.serving);
  await it.asOwner("restore", path("backup.age"), "--identity", path("backup.key"));
  await serves(it);
  await cannotChangeAudit(it);
  expect((await onPostgres(it.as(it.owner), "select * from theirs")).rows).toEqual([{ kept: 1 }]);
  expect((await onPostgres(it.database, "delete from knowledge_vectors where false")).rowCount).toBe(0);
});

test("an old SQLite folder moves into a database that db migrate has prepared", async () => {
  const it = await installation("serving");
  cpSync(path("data"), it.server.data, { recursive: true });
  await it.asOwner("db", "migrate", "--serving-role", it.serving);
  await it.asOwner("migrate", "--to", it.as(it.owner));
  await serves(it);
  await cannotChangeAudit(it);
});

test("a database that was recovered to a time before the upgrade is restored in place", async () => {
  const it = await released("serving");
  await it.asOwner("restore", "--in-place");
  await serves(it);
});

test("the new version backs up a database that is not yet upgraded, and leaves it so", async () => {
  const { server, format } = await released("owner");
  const { file, lock, open } = await safe();
  await succeeds(server.cli("backup", file, ...lock));
  await succeeds(server.cli("restore", file, "--check", ...open));
  expect(await format()).toBe("1");
});
