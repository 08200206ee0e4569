import type { AgentFunction } from "./executors/function/job.ts";
import type { Briefer } from "./executors/model/briefings.ts";
import type { Routes } from "./http/door.ts";
import type { Checkpoints } from "./kernel/audit/checkpoints.ts";
import type { Channel } from "./kernel/channels/channel.ts";
import type { ConfigSection } from "./kernel/config/format.ts";
import type { Core } from "./kernel/gate/core.ts";
import type { GateParts } from "./kernel/gate/gate.ts";
import type { CatalogOverlay } from "./kernel/gate/views.ts";
import type { TokenExpiry } from "./kernel/identity/identity.ts";
import type { Executor } from "./kernel/jobs/executor.ts";
import type { Jobs } from "./kernel/jobs/jobs.ts";
import type { OnMessagesRemoved } from "./kernel/jobs/message-removal.ts";
import type { RecheckSources } from "./kernel/jobs/post-message.ts";
import type { Feed } from "./kernel/rooms/feed.ts";
import type { Service } from "./kernel/service.ts";
import type { Migrations } from "./kernel/store/migrations.ts";
import type { RestoreStep } from "./kernel/store/restore-steps.ts";
import type { Stage } from "./ops/environments/chain.ts";

/** What a feature is given when Wardroom opens. */
export interface Kernel {
  core: Core;
  jobs: Jobs;
  feed: Feed;
  checkpoints: Checkpoints;
  /** The environment that was named with `--env`. */
  stage: Stage | undefined;
  /** The functions that a program passed to `createWardroom`, by handle. */
  functions: Record<string, AgentFunction>;
  /** The `afterRestore` steps of all features. */
  restoreSteps: RestoreStep[];
  /** The `brief` functions of all features. */
  briefers: Briefer[];
  /** Whether this process has opened its port. */
  isListening(): boolean;
  /** Returns the service of another feature. While features are being created, only earlier ones exist. */
  use<Other extends Service>(feature: Feature<Other>): Other;
}

/** All that one folder adds to Wardroom. It takes effect by being in the list in app.ts. */
export interface Feature<Own extends Service = Service> {
  /** The first words of its capabilities' names. No tool server or host program may use them. */
  prefixes?: string[];
  /** First words that well-known tool servers have too, and may keep. Where a whole name is the same, this feature's wins. */
  sharedPrefixes?: string[];
  /** Its keys in wardroom.yaml. */
  config?: ConfigSection;
  /** The SQL that makes and upgrades its tables. */
  migrations?: Migrations;
  /** What a restore must do to its tables. Any table that holds credentials or pending work needs a step. */
  afterRestore?: RestoreStep[];
  /** Who its senders are, if it brings messages from another system. */
  channel?: Channel;
  /** Ends some tokens before their stored expiry. */
  tokenExpiry?: TokenExpiry;
  /** Makes what changes the catalog for one caller at a time. The gate is built with it. */
  catalogOverlay?(parts: GateParts): CatalogOverlay;
  /** Makes the executor that runs the jobs of its `config.agentKind`. It can `use` other features once it has a job. */
  executor?(kernel: Omit<Kernel, "jobs">): Executor;
  /** For the one feature that puts `sources` in a provenance: applies their current terms to text that leaves a job. */
  recheckSources?: RecheckSources;
  /** Deletes what it has made from messages that were deleted or have expired. */
  onMessagesRemoved?: OnMessagesRemoved;
  /** Adds to what a model is told at the start of a job. */
  brief?: Briefer;
  /** Makes its capabilities and its background work. */
  create?(kernel: Kernel): Own | Promise<Own>;
  /** Loads its HTTP routes. Only a server calls this, so a command does not pay for importing them. */
  routes?(service: Own): Promise<Routes>;
}

export function defineFeature<Own extends Service>(feature: Feature<Own>): Feature<Own> {
  return feature;
}
