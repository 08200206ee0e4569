import type { Generated } from "kysely";

/** Each channel adds the kinds of its senders to this interface. */
// biome-ignore lint/suspicious/noEmptyInterface: channels fill it by declaration merging
export interface ExternalKinds {}
export type ExternalKind = keyof ExternalKinds;

/** A row is never deleted, so that a handle never passes to someone else with its rooms and history. */
export interface PrincipalRow {
  handle: string;
  kind: "person" | "agent" | ExternalKind;
  admin: number;
  disabled: number;
  groups: string;
  /** The time zone that a person has set. */
  timezone?: string | null;
  /** A person's address, in lower case. Nobody else has it. */
  email?: string | null;
  /** Free text that the person, an admin or the sign-on provider wrote. It must not reach a model as the server's words. */
  displayName?: string | null;
  createdAt: number;
}

export type TokenKind = "login" | "session" | "api" | "model" | "job" | "pass";

export interface TokenRow {
  hash: string;
  id: string;
  principal: string;
  kind: TokenKind;
  job: string | null;
  /** For a model token that an MCP client got by OAuth. */
  consent: string | null;
  /** For a job's token: the id of the agent's token that took the job. It ends when that one does. */
  taker: string | null;
  /** What tells it from its holder's others. */
  label?: string | null;
  /** It can lag by a few minutes. */
  usedAt?: number | null;
  /** For a token that a rotation has cut short: how long it was made to last. */
  lifetimeMs?: number | null;
  createdAt: number;
  expiresAt: number;
}

export interface IdentityTables {
  /** `changed` is a counter: the row whose access changed last has the highest value. */
  principals: PrincipalRow & { changed: Generated<number> };
  tokens: TokenRow;
}

export const identityTables = `
  create table principals (
    handle text primary key, kind text not null, admin bigint not null, disabled bigint not null,
    "groups" text not null, "createdAt" bigint not null, changed bigint not null default 0
  );
  create index principals_changed on principals (changed);
  create table tokens (
    hash text primary key, id text not null unique, principal text not null, kind text not null, job text,
    consent text, taker text, "createdAt" bigint not null, "expiresAt" bigint not null
  );
  create index tokens_principal on tokens (principal);
`;

export const timeZoneColumn = "alter table principals add column timezone text;";

export const tokenDetails = `
  alter table tokens add column label text;
  alter table tokens add column "usedAt" bigint;
  alter table tokens add column "lifetimeMs" bigint;
`;

export const profileColumns = `
  alter table principals add column email text;
  alter table principals add column "displayName" text;
  create unique index principals_email on principals (email);
`;
