import { accountsOfKind, type ExternalSender, findExternalSender, isExternalId } from "../channels/channel.ts";
import { type Config, reservedHandles } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { columns, query } from "../store/query.ts";
import { accessNarrowed } from "../store/removals.ts";
import type { ExternalKind, PrincipalRow } from "../store/schema/identity.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import { accessChanged } from "./access-changes.ts";

/** Someone who can act: a person, an agent, the operator, or one of a channel's senders. */
export interface Principal {
  /** A handle, or a channel's external id. */
  id: string;
  kind: "person" | "agent" | "operator" | ExternalKind;
  admin: boolean;
  groups: string[];
  /** The time zone that a person has set. `timeZoneOf` adds the default. */
  timezone?: string | undefined;
  /** A person's address, which an admin or the sign-on provider set. `findPersonByEmail` looks the other way. */
  email?: string | undefined;
  /** Where it speaks from, if that is outside the organisation. A person has one while they speak from there. */
  origin?: string | undefined;
  /** Set for a channel's sender, to say whether it is a human or a program. */
  external?: "human" | "program";
}

export function isHuman({ kind, external }: Principal): boolean {
  return kind === "person" || external === "human";
}

export function isOutsider({ kind, origin }: Principal): boolean {
  return origin !== undefined && kind !== "person";
}

/** Returns whether this is a person with an account, or a channel's human sender within the organisation. */
export function isLocalPerson(principal: Principal): boolean {
  return isHuman(principal) && !isOutsider(principal);
}

/** The operator is whoever can read the data folder. */
export const OPERATOR: Principal = { id: "operator", kind: "operator", admin: true, groups: [] };

/** The `disabled` value of a person who came from a backup, and who may have been disabled after it was taken. */
export const DISABLED_BY_RESTORE = 2;

const byHandle = query((db, $: { handle: string }) =>
  db.selectFrom("principals").selectAll().where("handle", "=", $.handle),
);
const everyone = query((db) => db.selectFrom("principals").selectAll().orderBy("handle"));
const insert = query((db, $: PrincipalRow) =>
  db.insertInto("principals").values(columns($, "handle", "kind", "admin", "disabled", "groups", "createdAt")),
);
const update = query((db, $: PrincipalRow) =>
  db
    .updateTable("principals")
    .set(columns($, "admin", "disabled", "groups"))
    .where("handle", "=", $.handle),
);

export function principalRow(reader: Reader, handle: string): Promise<PrincipalRow | undefined> {
  return reader.get(byHandle, { handle });
}

/** Returns a person's row, even if they are disabled. Throws NOT_FOUND for anyone who is not a person. */
export async function personRow(reader: Reader, handle: string): Promise<PrincipalRow> {
  const row = await principalRow(reader, handle);
  if (row?.kind !== "person") throw new WardroomError("NOT_FOUND", `There is no person named "${handle}".`);
  return row;
}

export function principalRows(reader: Reader): Promise<PrincipalRow[]> {
  return reader.all(everyone, {});
}

/** Returns false for an agent or a channel's account that has left the configuration, and so can no longer act. */
export function isConfigured(kind: Principal["kind"], handle: string, config: Config): boolean {
  if (kind === "person" || kind === "operator") return true;
  return Object.hasOwn(
    kind === "agent" ? config.agents : (accountsOfKind(config, kind)?.configured(config) ?? {}),
    handle,
  );
}

export function externalPrincipal(id: string, { kind, human, origin }: ExternalSender): Principal {
  return { id, kind, admin: false, groups: [], origin, external: human ? "human" : "program" };
}

export function findExternalPrincipal(config: Config, id: string): Principal | undefined {
  const sender = findExternalSender(config, id);
  return sender && externalPrincipal(id, sender);
}

/** Returns the principal of a stored account, unless it is disabled or has left the configuration. */
export function activePrincipal(row: PrincipalRow | undefined, config: Config): Principal | undefined {
  if (!row || row.disabled || !isConfigured(row.kind, row.handle, config)) return undefined;
  const accounts = accountsOfKind(config, row.kind);
  if (accounts) return externalPrincipal(row.handle, accounts.sender);
  const [timezone, email] = [row.timezone ?? undefined, row.email ?? undefined];
  return { id: row.handle, kind: row.kind, admin: row.admin === 1, groups: JSON.parse(row.groups), timezone, email };
}

export async function findPrincipal(reader: Reader, config: Config, id: string): Promise<Principal | undefined> {
  if (isExternalId(id)) return findExternalPrincipal(config, id);
  return id === OPERATOR.id ? OPERATOR : activePrincipal(await principalRow(reader, id), config);
}

/** Returns whether the principal is one of `parties`, which are handles, external ids and `group:NAME`. */
export function isAmong(principal: Principal, parties: string[]): boolean {
  return parties.some((party) =>
    party.startsWith("group:") ? principal.groups.includes(party.slice(6)) : party === principal.id,
  );
}

interface PersonChange {
  admin?: boolean | undefined;
  groups?: string[] | undefined;
  disabled?: boolean | undefined;
}

export async function addPerson(tx: Tx, handle: string, { admin, groups = [] }: PersonChange): Promise<void> {
  const taken = await principalRow(tx, handle);
  if (taken || reservedHandles.includes(handle)) {
    const advice =
      taken?.kind === "person"
        ? `For a new login link, open ${handle} under People, or run: wardroom user link ${handle}`
        : "Choose another.";
    throw new WardroomError("CONFLICT", `The name "${handle}" is taken. ${advice}`);
  }
  const stored = { admin: Number(admin ?? false), disabled: 0, groups: JSON.stringify(groups) };
  await tx.run(insert, { handle, kind: "person", ...stored, createdAt: tx.now });
}

export async function changePerson(tx: Tx, handle: string, change: PersonChange): Promise<void> {
  const row = await personRow(tx, handle);
  const next = {
    admin: Number(change.admin ?? row.admin),
    disabled: Number(change.disabled ?? row.disabled),
    groups: change.groups ? JSON.stringify(change.groups) : row.groups,
  };
  if (next.admin === row.admin && next.disabled === row.disabled && next.groups === row.groups) return;
  await tx.run(update, { ...row, ...next });
  await accessChanged(tx, handle);
  const [groupsBefore, groups]: [string[], string[]] = [JSON.parse(row.groups), JSON.parse(next.groups)];
  const disabled = change.disabled === true;
  if (disabled || next.admin < row.admin || groupsBefore.some((group) => !groups.includes(group)))
    await accessNarrowed.record(tx, { handle, admin: next.admin === 1, groups, disabled });
}

/**
 * Enables a person whom a restore disabled. An admin who makes a link or a token for them has decided that they belong.
 */
export async function enableIfRestored(tx: Tx, handle: string): Promise<void> {
  if ((await principalRow(tx, handle))?.disabled === DISABLED_BY_RESTORE)
    await changePerson(tx, handle, { disabled: false });
}
