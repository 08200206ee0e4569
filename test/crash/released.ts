import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { parse } from "yaml";
import { migrations } from "../../src/app.ts";
import { migrate } from "../../src/kernel/store/migrations.ts";
import { grantServing } from "../../src/kernel/store/roles.ts";
import { fillTables, openWithoutMigrating } from "../../src/ops/backup/load.ts";
import { contentsOf } from "../../src/ops/backup/snapshot.ts";
import { sqliteSnapshot } from "../../src/ops/backup/sqlite-snapshot.ts";
import { succeeds } from "../backup/drill.ts";
import { startWorld } from "../fixtures/formats/world.js";
import { cli, onPostgres, scratch, startWardroom } from "../fixtures/wardroom.ts";
import { twoRoles } from "./two-roles.ts";

export const path = (name) => fileURLToPath(new URL(`../fixtures/formats/1/${name}`, import.meta.url));
const { writtenAt } = JSON.parse(readFileSync(path("expected.json"), "utf8"));
const settings = parse(readFileSync(path("wardroom.yaml"), "utf8"));

/** A server that has not started, and an empty database. It connects as the owner or as the serving role. */
export async function installation(role, postgres) {
  const roles = await twoRoles(postgres);
  await onPostgres(roles.as("wardroom"), "create extension vector");
  const world = await startWorld();
  onTestFinished(world.close);
  const env = { WORLD: world.url };
  const database = roles.as(roles[role]);
  const server = await startWardroom({ ...settings, database }, { store: "sqlite", stopped: true, env });
  server.clock.advance(writtenAt - Date.now());
  const asOwner = (...args) => succeeds(cli(server.folder, args, { ...env, ...roles.env }));
  const format = async () => (await onPostgres(database, "select value from meta where name = 'format'")).rows[0].value;
  return { ...roles, server, database, asOwner, format };
}

/** The same, with the tables, rows and grants that the first release left. */
export async function released(role, postgres) {
  const it = await installation(role, postgres);
  const data = scratch();
  cpSync(path("data"), data, { recursive: true });
  const [snapshot, store] = [sqliteSnapshot(data), await openWithoutMigrating("", it.as(it.owner))];
  await store.write(async (tx) => {
    await migrate(tx, migrations, 1);
    await fillTables(tx, contentsOf(snapshot), migrations);
    await grantServing(tx, it.serving);
  });
  await Promise.all([store.close(), snapshot.close()]);
  for (const name of ["secret.key", "checkpoints"])
    cpSync(join(data, name), join(it.server.data, name), { recursive: true });
  return it;
}
