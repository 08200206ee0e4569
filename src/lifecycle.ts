import type { AgentFunction } from "./executors/function/job.ts";
import type { Feature, Kernel } from "./feature.ts";
import { enforceCommandRate } from "./features/accounts/operator.ts";
import { logConfigWarnings } from "./features/tools/unused-rules.ts";
import { type FoundationOptions, openFoundation } from "./foundation.ts";
import { createApprovalUpkeep } from "./kernel/approvals/upkeep.ts";
import { sweepOutbox } from "./kernel/channels/outbox.ts";
import { every, HOUR } from "./kernel/clock.ts";
import type { ConfigFormat } from "./kernel/config/format.ts";
import { watchConfig } from "./kernel/config/watch.ts";
import type { Core } from "./kernel/gate/core.ts";
import type { Outcome } from "./kernel/gate/gate.ts";
import { OPERATOR } from "./kernel/identity/principals.ts";
import { createJobs, type Jobs } from "./kernel/jobs/jobs.ts";
import { createReassignment } from "./kernel/jobs/reassignment.ts";
import { createJobRetention } from "./kernel/jobs/retention.ts";
import { attachmentCapabilities } from "./kernel/rooms/attachments.ts";
import { roomCapabilities } from "./kernel/rooms/capabilities.ts";
import { directoryCapabilities } from "./kernel/rooms/directory.ts";
import { createRetention } from "./kernel/rooms/expiry.ts";
import { Feed } from "./kernel/rooms/feed.ts";
import { sweepFollows } from "./kernel/rooms/follows.ts";
import { memberCapabilities } from "./kernel/rooms/members.ts";
import { muteCapability } from "./kernel/rooms/mutes.ts";
import { pinnedMessageCapabilities } from "./kernel/rooms/pinned-messages.ts";
import { createSearch } from "./kernel/rooms/search/search.ts";
import { threadCapabilities } from "./kernel/rooms/threads.ts";
import { unreadCapabilities } from "./kernel/rooms/unread.ts";
import { updateCapability } from "./kernel/rooms/update.ts";
import type { Service } from "./kernel/service.ts";
import type { Migrations } from "./kernel/store/migrations.ts";
import { inBackground } from "./kernel/store/sweep.ts";

/** The features, and what they make up together. */
interface App {
  features: Feature[];
  configFormat: ConfigFormat;
  migrations: Migrations[];
}

export interface OpenOptions extends FoundationOptions {
  /** By handle. */
  agents?: Record<string, AgentFunction> | undefined;
}

/** An open data folder, which does no work of its own until it is started or serves. */
export interface Opened {
  core: Core;
  feed: Feed;
  jobs: Jobs;
  /** One command's call, as the operator. */
  call(name: string, input?: unknown): Promise<Outcome>;
  /** Connects the tool servers, runs jobs and follows the configuration, with no port. */
  start(): Promise<void>;
  /** In place of `start`: does the same, and listens. Answers the local address. */
  serve(): Promise<string>;
  /** Stops intake, lets running jobs finish, and closes the store. */
  close(): Promise<void>;
}

export async function openWithFeatures(app: App, options: OpenOptions): Promise<Opened> {
  /** Run last to first, each even if one before it failed. */
  const closers: (() => unknown)[] = [];
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> =>
    (closing ??= closers.reduceRight<Promise<void>>((before, closer) => before.finally(closer), Promise.resolve()));
  try {
    return { ...(await assemble(app, options, closers)), close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** The services that exist with no feature. It returns a tuple, which keeps the capabilities' types for the client. */
export function kernelServices(core: Core, jobs: ReturnType<typeof createJobs>) {
  return [
    {
      capabilities: [
        ...roomCapabilities(core),
        updateCapability(core, jobs.cancelAllInRoom),
        ...memberCapabilities(core, jobs.cancelInRoom),
        ...directoryCapabilities(core),
        ...pinnedMessageCapabilities(core),
        muteCapability(core),
        ...attachmentCapabilities(core),
        ...unreadCapabilities(core),
        ...threadCapabilities(core),
        ...jobs.capabilities,
      ],
      sweep: (now) => sweepFollows(core.store, now),
    },
    createReassignment(core, jobs.jobStore),
    createApprovalUpkeep(core, jobs.jobStore),
    createRetention(core, jobs.removeText),
    createJobRetention(core),
    createSearch(core),
    { capabilities: [], sweep: (now) => sweepOutbox(core.store, now) },
  ] satisfies [Service, ...Service[]];
}

async function assemble(app: App, options: OpenOptions, closers: (() => unknown)[]): Promise<Omit<Opened, "close">> {
  const { agents = {} } = options;
  const { core, checkpoints, address } = await openFoundation(options, app, Object.keys(agents), closers);
  const { config, clock, log } = core;
  let listening = false;

  const feed = new Feed(core);
  closers.push(() => feed.close());
  const created = new Map<unknown, Service | undefined>();
  const use: Kernel["use"] = (feature) => {
    const service = created.get(feature);
    if (!service) throw new Error("A feature can use only those that come before it in app.ts.");
    return service as never;
  };
  const restoreSteps = app.features.flatMap((feature) => feature.afterRestore ?? []);
  const base = {
    core,
    feed,
    checkpoints,
    restoreSteps,
    briefers: app.features.flatMap((feature) => feature.brief ?? []),
    stage: options.stage,
    functions: agents,
    isListening: () => listening,
    use,
  };
  const executors = app.features.flatMap((feature) => feature.executor?.(base) ?? []);
  const recheckSources = app.features.find((it) => it.recheckSources)?.recheckSources;
  const removalListeners = app.features.flatMap((feature) => feature.onMessagesRemoved ?? []);
  const jobs = createJobs(core, feed, executors, recheckSources, removalListeners);
  const services: Service[] = [];
  function add(service: Service): void {
    services.push(service);
    core.catalog.add(service.capabilities);
    closers.push(() => service.close?.());
  }

  const kernel = { ...base, jobs };
  for (const feature of app.features) {
    const service = await feature.create?.(kernel);
    created.set(feature, service);
    if (service) add(service);
  }
  for (const executor of executors) if (executor.mode === "push") closers.push(() => executor.close?.());
  for (const service of kernelServices(core, jobs)) add(service);

  async function prepare(): Promise<void> {
    for (const service of services) await service.prepare?.();
  }

  function sweep(): void {
    for (const service of services) if (service.sweep) inBackground(service.sweep(clock.now()), log);
  }

  async function work(door?: { refuse(): void; close(): Promise<void> }): Promise<void> {
    if (typeof options.config !== "object") closers.push(watchConfig(config, clock, log));
    closers.push(every(clock, HOUR, sweep), async () => {
      door?.refuse();
      await jobs.worker.drain();
      feed.close();
      for (const service of services) await service.endWaits?.();
      await door?.close();
    });
    // The worker must not wait for a slow service. The port is open already, and on SQLite the worker begins by ending
    // every lease, which would include those granted meanwhile.
    const starts = [...services.map(async (service) => service.start?.()), jobs.worker.start()];
    // A failure closes everything, so it is thrown only when nothing is still starting.
    await Promise.allSettled(starts);
    await Promise.all(starts);
    logConfigWarnings(core);
    sweep();
  }

  return {
    core,
    feed,
    jobs,
    async call(name, input = {}) {
      await enforceCommandRate(core);
      for (const service of services) service.prepareCommand?.(name);
      return core.gate.call({ principal: OPERATOR, via: "operator" }, name, input);
    },
    async start() {
      await prepare();
      await work();
    },
    async serve() {
      const { Authenticator } = await import("./http/authenticate.ts");
      const auth = new Authenticator(core, jobs.callerOf);
      const { startServer } = await import("./http/server.ts");
      await prepare();
      const routes = await Promise.all(app.features.map((it) => it.routes?.(created.get(it) as Service) ?? {}));
      const server = await startServer({ core, auth, feed, jobs }, routes);
      address.port = server.port;
      listening = true;
      await work({ refuse: () => (auth.draining = true), close: () => server.close() });
      return core.localUrl();
    },
  };
}
