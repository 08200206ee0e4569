import type { Generated } from "kysely";

/** Whose a call is. A part that does not apply is empty. */
export interface Attribution {
  person: string;
  /** The person's groups at the time, joined by commas. */
  groups: string;
  partner: string;
  agent: string;
  room: string;
}

/** One request to a provider. While it is `held`, its amounts are the reservation. Costs are billionths of a dollar. */
export interface UsageRow extends Attribution {
  id: number;
  at: number;
  /**
   * The day on which it began. It is stored, so that a call is settled on that day even if the time zone changes. It is
   * 0 for a call that was settled in format 1.
   */
  day: number;
  model: string;
  job: string | null;
  root: string | null;
  /** `forfeited`: its server died, so the whole reservation was set aside. */
  state: "held" | "exact" | "estimated" | "forfeited";
  input: number;
  output: number;
  cost: number | null;
  /** What it may have used beyond an estimate. */
  asideTokens: number;
  asideCost: number;
  /** The version of the price list. */
  prices: string | null;
  /** While held: when it counts as orphaned, unless its server renews it. */
  heldUntil: number | null;
}

/** What budgets read: one scope, such as `person:ada`, on one day. Days count from 1970, in the installation's time zone. */
export interface SpendingRow {
  scope: string;
  day: number;
  tokens: number;
  cost: number;
  asideTokens: number;
  asideCost: number;
  heldTokens: number;
  heldCost: number;
}

/** What reports read. */
export interface UsageDayRow extends Attribution {
  day: number;
  model: string;
  calls: number;
  input: number;
  output: number;
  cost: number;
  /** How many of the calls were estimated, and how many had no price. */
  estimated: number;
  unpriced: number;
}

export interface BudgetNoticeRow {
  key: string;
  at: number;
  scope: string;
  text: string;
}

type Defaulted = "id" | "asideTokens" | "asideCost";

export interface UsageTables {
  /** `cachedInput` is the part of `input` that the provider read from its cache. */
  usage: Omit<UsageRow, Defaulted> & Record<Defaulted | "cachedInput", Generated<number>>;
  spending: SpendingRow;
  usage_days: UsageDayRow;
  budget_notices: BudgetNoticeRow;
}

export const usageTables = `
  create table usage (
    id SERIAL_KEY, at bigint not null, model text not null, person text not null, "groups" text not null,
    partner text not null, agent text not null, room text not null, job text, root text, state text not null,
    input bigint not null, output bigint not null, cost bigint, prices text, "heldUntil" bigint,
    "asideTokens" bigint not null default 0, "asideCost" bigint not null default 0
  );
  create index usage_by_time on usage (at);
  create index usage_of_tree on usage (root) where root is not null;
  create index usage_held on usage ("heldUntil") where "heldUntil" is not null;
  create table spending (
    scope text not null, day bigint not null, tokens bigint not null, cost bigint not null,
    "asideTokens" bigint not null default 0, "asideCost" bigint not null default 0,
    "heldTokens" bigint not null, "heldCost" bigint not null, primary key (scope, day)
  );
  create table usage_days (
    day bigint not null, person text not null, "groups" text not null, partner text not null, agent text not null,
    room text not null, model text not null, calls bigint not null, input bigint not null, output bigint not null, cost bigint not null,
    estimated bigint not null, unpriced bigint not null,
    primary key (day, person, "groups", partner, agent, room, model)
  );
  create table budget_notices (key text primary key, at bigint not null, scope text not null, text text not null);
  create index budget_notices_by_time on budget_notices (at);
`;

export const usageCachedInput = `alter table usage add column "cachedInput" bigint not null default 0;`;

export const usageDay = "alter table usage add column day bigint not null default 0";

/** Format 1 counted days in UTC. A settled call no longer needs its day, so the table is not rewritten. */
export const daysOfOpenCalls = `update usage set day = at / 86400000 where "heldUntil" is not null`;
