import { hash } from "node:crypto";
import { newId } from "../store/ids.ts";
import { columns, query } from "../store/query.ts";
import type { TokenKind, TokenRow } from "../store/schema/identity.ts";
import { defineSweep } from "../store/sweep.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import { accessChanged } from "./access-changes.ts";
import { newSecret } from "./root-secret.ts";

const insert = query((db, $: TokenRow & { label: string | null }) =>
  db
    .insertInto("tokens")
    .values(
      columns($, "hash", "id", "principal", "kind", "job", "consent", "taker", "label", "createdAt", "expiresAt"),
    ),
);
const byHash = query((db, $: { hash: string }) => db.selectFrom("tokens").selectAll().where("hash", "=", $.hash));
const byId = query((db, $: { id: string }) => db.selectFrom("tokens").selectAll().where("id", "=", $.id));
const live = query((db, $: { principal: string; now: number }) =>
  db.selectFrom("tokens").selectAll().where("principal", "=", $.principal).where("expiresAt", ">", $.now).orderBy("id"),
);
const countMade = query((db, $: { principal: string; now: number }) =>
  db
    .selectFrom("tokens")
    .select((eb) => eb.fn.countAll<number>().as("n"))
    .where("principal", "=", $.principal)
    .where("kind", "in", ["api", "model"])
    .where("consent", "is", null)
    .where("expiresAt", ">", $.now),
);
const under = query((db, $: { principal: string; id: string }) =>
  db.selectFrom("tokens").select("id").where("principal", "=", $.principal).where("consent", "=", $.id).orderBy("id"),
);
const setExpiry = query((db, $: { id: string; expiresAt: number; lifetimeMs: number }) =>
  db
    .updateTable("tokens")
    .set(columns($, "expiresAt", "lifetimeMs"))
    .where("id", "=", $.id),
);
const setUsedAt = query((db, $: { id: string; usedAt: number }) =>
  db
    .updateTable("tokens")
    .set(columns($, "usedAt"))
    .where("id", "=", $.id)
    .where((eb) => eb(eb.fn.coalesce("usedAt", "createdAt"), "<=", $.usedAt)),
);
const deleteOne = query((db, $: { id: string }) =>
  db.deleteFrom("tokens").where("id", "=", $.id).returning("principal"),
);
const deleteOf = query((db, $: { principal: string }) => db.deleteFrom("tokens").where("principal", "=", $.principal));

interface IssuedToken {
  id: string;
  token: string;
  expiresAt: number;
}

export function randomToken(): string {
  return `wr_${newSecret()}`;
}

/** A token has 256 random bits, so a fast hash is as good as a slow one. */
export function hashToken(token: string): string {
  return hash("sha256", token, "base64url");
}

export async function issueToken(
  tx: Tx,
  grant: {
    principal: string;
    kind: TokenKind;
    lifetimeMs: number;
    job?: string;
    consent?: string;
    taker?: string | undefined;
    label?: string | null | undefined;
  },
): Promise<IssuedToken> {
  const issued = { id: newId("tok", tx.now), token: randomToken(), expiresAt: Math.ceil(tx.now + grant.lifetimeMs) };
  await tx.run(insert, {
    ...grant,
    ...issued,
    job: grant.job ?? null,
    consent: grant.consent ?? null,
    taker: grant.taker ?? null,
    label: grant.label ?? null,
    hash: hashToken(issued.token),
    createdAt: tx.now,
  });
  return issued;
}

export function tokenByHash(reader: Reader, hash: string): Promise<TokenRow | undefined> {
  return reader.get(byHash, { hash });
}

export function tokenById(reader: Reader, id: string): Promise<TokenRow | undefined> {
  return reader.get(byId, { id });
}

export function liveTokens(reader: Reader, principal: string, now: number): Promise<TokenRow[]> {
  return reader.all(live, { principal, now });
}

/** Counts the live API and model tokens that someone created. Sessions, job tokens and OAuth clients do not count. */
export async function countTokens(tx: Tx, principal: string): Promise<number> {
  return (await tx.get(countMade, { principal, now: tx.now }))?.n ?? 0;
}

/** Returns the tokens that were issued under an OAuth consent, oldest first. */
export function tokensOfConsent(reader: Reader, consent: { principal: string; id: string }): Promise<{ id: string }[]> {
  return reader.all(under, consent);
}

/** Keeps the later time if another server has stored one. */
export async function markTokenUsed(tx: Tx, id: string, usedAt: number): Promise<void> {
  await tx.run(setUsedAt, { id, usedAt });
}

/** Returns how long a token was made to last, even if it has since been shortened. */
export function lifetimeOf({ lifetimeMs, createdAt, expiresAt }: TokenRow): number {
  return lifetimeMs ?? expiresAt - createdAt;
}

export async function shortenToken(tx: Tx, token: TokenRow, remainingMs: number): Promise<void> {
  const expiresAt = Math.min(token.expiresAt, Math.ceil(tx.now + remainingMs));
  await tx.run(setExpiry, { id: token.id, expiresAt, lifetimeMs: lifetimeOf(token) });
  await accessChanged(tx, token.principal);
}

export async function revokeToken(tx: Tx, id: string): Promise<void> {
  for (const { principal } of await tx.all(deleteOne, { id })) await accessChanged(tx, principal);
}

export async function revokeLoginLinks(tx: Tx, name: string): Promise<void> {
  for (const { id, kind } of await liveTokens(tx, name, tx.now)) if (kind === "login") await revokeToken(tx, id);
}

export async function revokeTokensOf(tx: Tx, principal: string): Promise<void> {
  await tx.run(deleteOf, { principal });
  await accessChanged(tx, principal);
}

export const deleteExpiredTokens = defineSweep({ table: "tokens", key: "id" }, (eb, now) => eb("expiresAt", "<=", now));
