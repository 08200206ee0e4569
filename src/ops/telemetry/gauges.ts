import { performance } from "node:perf_hooks";
import { Counter, Gauge, type Registry } from "prom-client";
import type { Tools } from "../../features/tools/tools.ts";
import type { Checkpoints } from "../../kernel/audit/checkpoints.ts";
import { budgetsIn, EVERYTHING, firstDay, limitsOf, spendingSince, useOf } from "../../kernel/budgets/budgets.ts";
import { calendarOf } from "../../kernel/budgets/calendar.ts";
import { BILLION } from "../../kernel/budgets/usage.ts";
import { SECOND } from "../../kernel/clock.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { storedPauses } from "../../kernel/gate/pauses.ts";
import { countUnsettledJobs, totalCount } from "../../kernel/jobs/rows.ts";
import { query } from "../../kernel/store/query.ts";
import { version } from "../../kernel/version.ts";
import { type AuditWatcher, unsignedSince } from "./audit-watcher.ts";
import { secondsBetween } from "./counters.ts";
import { telemetryLimits } from "./limits.ts";

export interface MetricSources {
  core: Core;
  checkpoints: Checkpoints;
  tools: Pick<Tools, "running">;
  audit: AuditWatcher;
}

type Sample = [labels: Record<string, string>, value: number];

const pendingApprovals = query((db, $: { now: number }) =>
  db
    .selectFrom("approvals")
    .select((eb) => eb.fn.countAll<number>().as("count"))
    .where("state", "=", "pending")
    .where("expiresAt", ">", $.now),
);

function gauge(
  registry: Registry,
  name: string,
  help: string,
  labelNames: string[],
  read: () => Sample[] | Promise<Sample[]>,
): void {
  const metric: Gauge = new Gauge({
    ...{ name, help, labelNames, registers: [registry] },
    async collect() {
      const samples = await read();
      metric.reset();
      // A reset sets a gauge without labels to zero, which would look like a real reading.
      metric.remove({});
      for (const [labels, value] of samples) metric.set(labels, value);
    },
  });
}

function total(registry: Registry, name: string, help: string, read: () => number): Counter {
  return new Counter({
    ...{ name, help, registers: [registry] },
    collect() {
      this.reset();
      this.inc(read());
    },
  });
}

export function registerProcessGauges(registry: Registry): void {
  gauge(registry, "wardroom_build_info", "Always 1.", ["version"], () => [[{ version }, 1]]);
  gauge(registry, "process_resident_memory_bytes", "Resident memory.", [], () => [[{}, process.memoryUsage.rss()]]);
  total(registry, "process_cpu_seconds_total", "User and system CPU time.", () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
  });
  total(
    registry,
    "wardroom_event_loop_busy_seconds_total",
    "Time in which the server's one thread was at work.",
    () => performance.eventLoopUtilization().active / SECOND,
  );
}

export function registerAuditGauge(registry: Registry, audit: AuditWatcher): void {
  const help = "1 if the last verification found the audit log whole. Absent until the first has ended.";
  gauge(registry, "wardroom_audit_whole", help, [], () =>
    audit.whole === undefined ? [] : [[{}, Number(audit.whole)]],
  );
}

export function registerToolGauges(registry: Registry, tools: Pick<Tools, "running">): void {
  gauge(registry, "wardroom_tool_server_up", "0 while a tool server is down or starting.", ["server"], () =>
    tools.running().map((it) => [{ server: it.name }, Number(["up", "idle"].includes(it.status().state))]),
  );
  gauge(registry, "wardroom_tool_changes", "Differences from its pin, which are withheld.", ["server"], () =>
    tools.running().map((it) => [{ server: it.name }, it.changes().length + Number(it.commandChanged())]),
  );
}

/**
 * Registers the gauges of the whole installation, which every replica reports alike. They are absent while the store is
 * down.
 */
export function registerStoreGauges(registry: Registry, parts: MetricSources): void {
  const { clock, store, bus } = parts.core;
  let reading: Promise<StoreReadings | undefined> | undefined;
  // The gauges of one scrape share one reading, and so do scrapes that come while it is under way.
  const readings = (): Promise<StoreReadings | undefined> =>
    (reading ??= new Promise((resolve) => {
      const cancel = clock.after(telemetryLimits.storeWaitSeconds * SECOND, () => resolve(undefined));
      void readStore(parts)
        .then(resolve, () => resolve(undefined))
        .finally(() => {
          cancel();
          reading = undefined;
        });
    }));
  const stored = (name: string, help: string, labels: string[], pick: (readings: StoreReadings) => Sample[]): void =>
    gauge(registry, `wardroom_${name}`, help, labels, () => readings().then((it) => (it ? pick(it) : [])));

  gauge(registry, "wardroom_store_up", "1 if the database answered.", [], async () => [
    [{}, (await readings()) ? 1 : 0],
  ]);
  total(registry, "wardroom_store_failed_writes_total", "Writes that the database failed.", () => store.failedWrites);
  gauge(registry, "wardroom_bus_up", "1 if the bus is connected and every other server is heard on it.", [], () => [
    [{}, Number(bus.connected && bus.unheard === 0)],
  ]);
  stored("jobs", "Open jobs, and failed or ambiguous ones that nobody has cleared.", ["state"], ({ jobCounts }) =>
    ["queued", "running", "waiting", "failed", "ambiguous"].map((state) => [
      { state },
      totalCount(jobCounts.filter((it) => it.state === state)),
    ]),
  );
  stored("oldest_job_seconds", "The longest that a job has been in this state, unless paused.", ["state"], (it) =>
    ["queued", "running", "waiting"].map((state) => {
      const groups = it.jobCounts.filter((group) => group.state === state && group.waitingFor !== "pause");
      return [{ state }, secondsBetween(Math.min(it.now, ...groups.map(({ since }) => since)), it.now)];
    }),
  );
  stored("approvals_pending", "Approvals that wait for a person.", [], (it) => [[{}, it.approvals]]);
  stored("pauses", "Pauses in force.", [], (it) => [[{}, it.pauses]]);
  stored("spent_dollars", "What model calls cost in this day or month.", ["period"], (it) => it.spent);
  stored(
    "budget_used_ratio",
    "The share of a budget that is spent or set aside.",
    ["scope", "period", "unit"],
    (it) => it.budgets,
  );
  stored("audit_unsigned_seconds", "The age of the first record past this server's checkpoints.", [], (it) => [
    [{}, secondsBetween(it.unsigned ?? it.now, it.now)],
  ]);
}

type StoreReadings = Awaited<ReturnType<typeof readStore>>;

async function readStore({ core, checkpoints }: MetricSources) {
  const { store, clock } = core;
  const now = clock.now();
  return {
    now,
    jobCounts: await countUnsettledJobs(store),
    approvals: (await store.get(pendingApprovals, { now }))?.count ?? 0,
    pauses: (await storedPauses(store)).length,
    unsigned: await unsignedSince(store, checkpoints),
    ...(await readSpending(core, now)),
  };
}

/** The budgets of people, groups and rooms are left out, because their names are personal. */
async function readSpending({ store, config }: Core, now: number): Promise<Record<"spent" | "budgets", Sample[]>> {
  // Agents that were made in the app are left out. There can be thousands, and a draft's handle names a person.
  const settings = config.written;
  const today = calendarOf(settings).dayOf(now);
  const spent: Sample[] = [];
  const budgets: Sample[] = [];
  for (const scope of budgetsIn(settings).keys()) {
    if (scope !== EVERYTHING && !/^(agent|partner):/.test(scope)) continue;
    const rows = await spendingSince(store, scope, firstDay("month", today));
    for (const limit of limitsOf(scope, settings)) {
      const { period, unit, amount } = limit;
      const { spent, aside } = useOf(limit, rows, today);
      budgets.push([{ scope, period, unit }, amount > 0 ? (spent + aside) / amount : 1]);
    }
    for (const period of scope === EVERYTHING ? (["day", "month"] as const) : []) {
      spent.push([{ period }, useOf({ scope, period, unit: "cost", amount: 0 }, rows, today).spent / BILLION]);
    }
  }
  return { spent, budgets };
}
