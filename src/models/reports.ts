import { z } from "zod";
import { DAY, isoTime } from "../clock.ts";
import { WardroomError } from "../errors.ts";
import { type Capability, defineCapability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import { query } from "../store/query.ts";
import {
  attributionOf,
  budgetsIn,
  dayOf,
  firstDay,
  type Limit,
  limitsOf,
  resetOf,
  scopesOf,
  spendingSince,
  useOf,
} from "./budgets.ts";
import { BILLION } from "./usage.ts";

export interface ReportRow {
  name: string;
  tokens: number;
  /** Of the calls that have a price. Null when none has. */
  costUsd: number | null;
  inputTokens: number;
  outputTokens: number;
  calls: number;
  estimatedCalls: number;
  unpricedCalls: number;
}

export interface Report {
  from: string;
  to: string;
  rows: ReportRow[];
}

/** The row of the calls that have no person, group, agent or room. It cannot be anyone's name. */
const NOBODY = "(none)";
const MOST_NOTICES = 100;

const sums = ["calls", "input", "output", "cost", "estimated", "unpriced"] as const;
type Sums = Record<(typeof sums)[number], number>;

const totalsBy = (column: "person" | "groups" | "agent" | "room" | "model") =>
  query((db, $: { from: number; to: number; only: string }) =>
    db
      .selectFrom("usage_days")
      .select(({ fn }) => [`${column} as name`, ...sums.map((sum) => fn.sum<number>(sum).as(sum))])
      .where("day", ">=", $.from)
      .where("day", "<=", $.to)
      .where((eb) => eb.or([eb(eb.val($.only), "=", ""), eb("person", "=", $.only)]))
      .groupBy(column)
      .$castTo<Sums & { name: string }>(),
  );
const totals = {
  person: totalsBy("person"),
  group: totalsBy("groups"),
  agent: totalsBy("agent"),
  room: totalsBy("room"),
  model: totalsBy("model"),
};
const activeScopes = query((db, $: { day: number }) =>
  db.selectFrom("usage_days").select(["person", "groups", "agent", "room"]).distinct().where("day", ">=", $.day),
);
const recentNotices = query((db) =>
  db.selectFrom("budget_notices").select(["at", "scope", "text"]).orderBy("at", "desc"),
);

const Day = z.iso.date("must be a date, such as 2027-01-31").optional();

export function usageCapabilities({ store, clock, config }: Core): Capability[] {
  return [
    defineCapability({
      name: "usage_report",
      summary: "Report tokens and cost over whole days (UTC). Admins see all; others see their own.",
      effect: "read",
      access: "inPerson",
      input: z.object({
        by: z.enum(["person", "group", "agent", "room", "model"]),
        from: Day.describe("The first day. Default: the first of the last day's month."),
        to: Day.describe("The last day. Default: today."),
      }),
      async run(input, { caller: { principal } }): Promise<Report> {
        const end = input.to ? Date.parse(input.to) : clock.now();
        const [from, to] = [input.from ? dayOf(Date.parse(input.from)) : firstDay("month", end), dayOf(end)];
        if (input.to && from > to) throw new WardroomError("INVALID_INPUT", "from must not be after to.");
        const named = new Map<string, Sums>();
        for (const row of await store.all(totals[input.by], { from, to, only: principal.admin ? "" : principal.id })) {
          for (const name of input.by === "group" ? row.name.split(",") : [row.name]) {
            const total = named.get(name);
            if (total) for (const sum of sums) total[sum] += row[sum];
            else if (row.calls > 0) named.set(name, { ...row });
          }
        }
        const rows = [...named].map(([name, total]) => reportRow(name || NOBODY, total));
        rows.sort((a, b) => (b.costUsd ?? 0) - (a.costUsd ?? 0) || b.tokens - a.tokens || (a.name < b.name ? -1 : 1));
        return { from: dateOf(from), to: dateOf(to), rows };
      },
    }),
    defineCapability({
      name: "budgets_list",
      summary: "List budgets with what is left of each, and recent notices. Admins see all; others, those they spend.",
      effect: "read",
      access: "inPerson",
      input: z.object({}),
      async run(_, { caller }) {
        const now = clock.now();
        const day = firstDay("month", now);
        const { admin } = caller.principal;
        const spenders = [attributionOf(caller), ...(admin ? await store.all(activeScopes, { day }) : [])];
        const named = admin ? [...budgetsIn(config.current).keys()].filter((scope) => !scope.endsWith("*")) : [];
        const scopes = new Set([...named, ...spenders.flatMap(scopesOf)]);
        const budgets = [];
        for (const scope of [...scopes].sort()) {
          const limits = limitsOf(scope, config.current);
          const rows = limits.length > 0 ? await spendingSince(store, scope, day) : [];
          budgets.push(...limits.map((limit) => showBudget(limit, useOf(limit, rows, now), now)));
        }
        const notices = (await store.all(recentNotices, {})).filter(({ scope }) => admin || scopes.has(scope));
        return { budgets, notices: notices.slice(0, MOST_NOTICES).map((it) => ({ ...it, at: isoTime(it.at) })) };
      },
    }),
  ];
}

function reportRow(name: string, { calls, input, output, cost, estimated, unpriced }: Sums): ReportRow {
  return {
    name,
    tokens: input + output,
    costUsd: unpriced === calls ? null : cost / BILLION,
    inputTokens: input,
    outputTokens: output,
    calls,
    estimatedCalls: estimated,
    unpricedCalls: unpriced,
  };
}

function showBudget({ scope, unit, period, amount }: Limit, use: ReturnType<typeof useOf>, now: number): object {
  const scale = unit === "cost" ? BILLION : 1;
  return {
    scope,
    unit: unit === "cost" ? "usd" : unit,
    period,
    limit: amount / scale,
    spent: use.spent / scale,
    held: use.held / scale,
    left: Math.max(amount - use.spent - use.held, 0) / scale,
    resetsAt: isoTime(resetOf(period, now) as number),
  };
}

function dateOf(day: number): string {
  return isoTime(day * DAY).slice(0, 10);
}
