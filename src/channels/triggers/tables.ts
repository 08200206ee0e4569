import type { Refusal } from "./results.ts";

export interface TriggerRow {
  name: string;
  /** Its cron line and time zone when it was last seen in the configuration. Empty for none. */
  schedule: string;
  /** No tick up to this time will run. */
  settledAt: number;
  ranAt: number | null;
  /** Why its last run failed. A successful run clears it. */
  problem: string | null;
}

export interface ReceivedWebhookRow {
  hook: string;
  digest: string;
  /** Null if its signature has no timestamp, so that it must be remembered for ever. */
  expiresAt: number | null;
}

export interface RefusalRow extends Omit<Refusal, "lastAt"> {
  hook: string;
  lastAt: number;
}

/** A message that a person, or an agent for them, has scheduled. */
export interface FollowUpRow {
  id: string;
  owner: string;
  /** The agent whose job scheduled it. */
  agent: string | null;
  room: string;
  thread: number | null;
  text: string;
  provenance: string;
  /** Null if it runs once. */
  cron: string | null;
  timezone: string;
  nextAt: number;
  ranAt: number | null;
  /** Why its last run failed. */
  problem: string | null;
}

declare module "../../kernel/store/tables.ts" {
  interface Tables {
    triggers: TriggerRow;
    deliveries: ReceivedWebhookRow;
    refused_deliveries: RefusalRow;
    follow_ups: FollowUpRow;
  }
}

export const triggerTables = `
  create table triggers (
    name text primary key, schedule text not null, "settledAt" bigint not null, "ranAt" bigint, problem text
  );
  create table deliveries (hook text not null, digest text not null, "expiresAt" bigint, primary key (hook, digest));
  create index deliveries_expiry on deliveries ("expiresAt") where "expiresAt" is not null;
`;

export const refusalTables = `
  create table refused_deliveries (
    hook text not null, cause text not null, reason text not null, count bigint not null, "lastAt" bigint not null,
    primary key (hook, cause)
  );
`;

export const followUpTables = `
  create table follow_ups (
    id text primary key, owner text not null, agent text, room text not null, thread bigint, text text not null,
    provenance text not null, cron text, timezone text not null, "nextAt" bigint not null, "ranAt" bigint, problem text
  );
  create index follow_ups_due on follow_ups ("nextAt");
  create index follow_ups_owner on follow_ups (owner);
`;
