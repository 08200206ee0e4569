import { existsSync, mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Feature } from "./feature.ts";
import { createAudit } from "./kernel/audit/audit.ts";
import { Checkpoints } from "./kernel/audit/checkpoints.ts";
import { recordConfiguration } from "./kernel/audit/configuration.ts";
import { openBus } from "./kernel/bus/open.ts";
import { type Clock, systemClock } from "./kernel/clock.ts";
import type { ConfigFormat } from "./kernel/config/format.ts";
import { LiveConfig } from "./kernel/config/live.ts";
import { type Environment, loadConfig, refuseProblems } from "./kernel/config/load.ts";
import { type Config, localUrlOf, parseListen } from "./kernel/config/schema.ts";
import { createDocumentReader } from "./kernel/documents/reader.ts";
import { WardroomError } from "./kernel/errors.ts";
import { Catalog } from "./kernel/gate/catalog.ts";
import type { Core } from "./kernel/gate/core.ts";
import { redact } from "./kernel/gate/credentials.ts";
import { Gate } from "./kernel/gate/gate.ts";
import { Pauses } from "./kernel/gate/pauses.ts";
import { checkHandles, claimHandles } from "./kernel/identity/handles.ts";
import { createIdentity } from "./kernel/identity/identity.ts";
import { checkRootSecret, openKeys } from "./kernel/identity/keys.ts";
import { createLog, type LogOutput } from "./kernel/log.ts";
import { Sandbox } from "./kernel/sandbox/sandbox.ts";
import { holdsData } from "./kernel/store/folder.ts";
import type { Migrations } from "./kernel/store/migrations.ts";
import { openStore } from "./kernel/store/open.ts";
import { refuseHalfRestored, refuseMoved } from "./ops/backup/restore-marker.ts";
import { placesOf, type Stage } from "./ops/environments/chain.ts";
import { claimDatabase } from "./ops/environments/claim.ts";

export interface FoundationOptions {
  /** The configuration file, or the settings themselves. Default: `wardroom.yaml`. */
  config?: string | object | undefined;
  /** The data folder. Default: `.wardroom`. */
  data?: string | undefined;
  /** The environment to which the two belong. */
  stage?: Stage | undefined;
  /** In place of the configured address, for a command that needs the tables' owner. */
  database?: string | undefined;
  env?: Environment | undefined;
  clock?: Clock | undefined;
  /** Default: standard error. */
  log?: LogOutput | undefined;
  /** It is about to serve, and so may take a prepared database over from older servers. */
  serves?: boolean | undefined;
}

interface Foundation {
  core: Core;
  checkpoints: Checkpoints;
  /** Where the server listens, once it does: the configuration may leave the port open. */
  address: { host: string; port: number };
}

/** Opens what every area stands on: the configuration, the store, the keys, the audit and the gate. */
export async function openFoundation(
  options: FoundationOptions,
  { features, configFormat, migrations }: { features: Feature[]; configFormat: ConfigFormat; migrations: Migrations[] },
  functions: string[],
  closers: (() => unknown)[],
): Promise<Foundation> {
  const { env = process.env, config: source = "wardroom.yaml", stage } = options;
  const data = resolve(options.data ?? ".wardroom");
  const [file, settings] = typeof source === "string" ? [source, undefined] : ["wardroom.yaml", source];
  const config = new LiveConfig(
    await loadConfig(file, env, configFormat, { settings, functions }),
    configFormat,
    env,
    functions,
  );
  config.isFromFile = settings === undefined;
  const log = createLog(options.log ?? process.stderr, (line) => redact(line, config.current));

  mkdirSync(data, { recursive: true, mode: 0o700 });
  const newFolder = !holdsData(data);
  const database = options.database ?? config.current.database;
  if (!database) refuseLostDatabase(data);
  const store = await openStore(
    data,
    database,
    migrations,
    options.clock ?? systemClock,
    log,
    () => ({
      database: options.database ?? config.current.database ?? "",
      directDatabase: config.current.directDatabase,
      givenIn: options.database && "WARDROOM_DATABASE_OWNER",
    }),
    options.serves ? "server" : "command",
  );
  const { clock } = store;
  closers.push(() => store.close());
  await refuseMoved(store);
  await refuseHalfRestored(store, data);
  await store.write((tx) => claimDatabase(tx, stage?.name ?? ""));
  const keys = await openKeys({ data, config, store, clock });
  const bus = await openBus(config, store, keys, log);
  closers.push(() => bus.close());
  const checkpoints = new Checkpoints({ data, keys, store, clock, log });
  await checkpoints.open(newFolder);
  closers.push(async () => {
    await store.write(() => {}).catch(() => {});
    await checkpoints.flush();
  });
  const reserveHandles = async (next: Config): Promise<void> =>
    refuseProblems(next.file, await store.write((tx) => claimHandles(tx, next)), { settings });
  await reserveHandles(config.current);
  config.beforeChange(reserveHandles);
  config.checks.push(
    (next) => checkRootSecret(keys, next),
    (next) => checkHandles(store, next),
  );

  const address = parseListen(config.current.listen);
  const localUrl = (): string => localUrlOf(address);
  const publicUrl = (): string => config.current.publicUrl?.replace(/\/+$/, "") ?? localUrl();
  const audit = createAudit(keys, (head) => checkpoints.advance(head));
  await store.write((tx) => recordConfiguration(tx, audit, config.current));
  config.onChange(() => store.later((tx) => recordConfiguration(tx, audit, config.written)));
  const tokenExpiries = features.flatMap((feature) => feature.tokenExpiry ?? []);
  const identity = createIdentity(store, config, clock, tokenExpiries);
  const base = { config, store, bus, audit, clock, keys, identity, catalog: new Catalog() };
  const parts = { ...base, pauses: new Pauses(base) };
  const places = () => stage?.places ?? placesOf({ config: config.current.file, data }, config.current.environments);
  const sandbox = new Sandbox({ config, clock, env, places, keyFilesOf: configFormat.keyFilesOf });
  const documents = createDocumentReader({ clock, sandbox });
  closers.push(() => documents.close());
  const overlays = features.flatMap((feature) => feature.catalogOverlay?.(parts) ?? []);
  const core = { ...parts, gate: new Gate(parts, overlays), sandbox, documents, log, data, env, localUrl, publicUrl };
  return { core, checkpoints, address };
}

/** A new, empty SQLite database would pass for the installation, as after `database` fell out of the file. */
function refuseLostDatabase(data: string): void {
  if (existsSync(join(data, "wardroom.db")) || !existsSync(join(data, "checkpoints"))) return;
  const message = `${data} has been used, but holds no wardroom.db. If it served PostgreSQL, set database again. To start anew, name another folder with --data.`;
  throw new WardroomError("CONFLICT", message);
}
