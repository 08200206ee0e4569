import type { Kind, Way } from "./results.ts";

export interface SubscriberRow {
  handle: string;
  /** The topic is derived from this and the server's key, and is never stored itself. */
  salt: string;
  createdAt: number;
}

/** An approval whose approvers have been notified. */
export interface PushedApprovalRow {
  id: string;
  expiresAt: number;
  /** When to mail those of them who had Wardroom open, if it still waits then. */
  mailAt: number | null;
}

/** A budget notice of which people have been notified. */
export interface PushedBudgetNoticeRow {
  key: string;
  expiresAt: number;
}

/** A browser's Web Push subscription. Its push service takes only what is signed with this server's key. */
export interface DeviceRow {
  id: string;
  handle: string;
  endpoint: string;
  p256dh: string;
  auth: string;
  createdAt: number;
}

/** Without a row, `DEFAULT_CHOICES` applies. */
export interface ChoiceRow {
  handle: string;
  way: Way;
  kind: Kind;
  wanted: number;
}

declare module "../../kernel/store/tables.ts" {
  interface Tables {
    push_subscribers: SubscriberRow;
    push_approvals: PushedApprovalRow;
    push_budget_notices: PushedBudgetNoticeRow;
    push_devices: DeviceRow;
    notification_choices: ChoiceRow;
  }
}

export const pushTables = `
  create table push_subscribers (handle text primary key, salt text not null, "createdAt" bigint not null);
  create table push_approvals (id text primary key, "expiresAt" bigint not null);
`;

export const devicesAndChoices = `
  alter table push_approvals add column "mailAt" bigint;
  create table push_budget_notices (key text primary key, "expiresAt" bigint not null);
  create table push_devices (
    id text primary key, handle text not null, endpoint text not null, p256dh text not null, auth text not null,
    "createdAt" bigint not null
  );
  create index push_devices_of_person on push_devices (handle);
  create table notification_choices (
    handle text not null, way text not null, kind text not null, wanted bigint not null,
    primary key (handle, way, kind)
  );
`;
