import { HOUR } from "../../../kernel/clock.ts";
import { Handle } from "../../../kernel/config/fields.ts";
import { reservedHandles } from "../../../kernel/config/schema.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import type { Core } from "../../../kernel/gate/core.ts";
import { EmailAddress, emailHolder, setEmail } from "../../../kernel/identity/email-addresses.ts";
import { addPerson, changePerson, principalRow } from "../../../kernel/identity/principals.ts";
import { seal, unsealWithAny } from "../../../kernel/identity/vault.ts";
import { joinDefaultRooms } from "../../../kernel/rooms/directory.ts";
import type { Tx } from "../../../kernel/store/transaction.ts";
import { revokeAllAccess } from "../access.ts";
import type { OidcConfig } from "../config.ts";
import { DisplayName, handleImitatedBy, setDisplayName } from "../profiles.ts";
import { recordSignIn, type Session, startSession } from "../sessions.ts";
import { type BindingRow, changeBinding, issuerOf, personBoundTo } from "./bindings.ts";
import { type CancelJobs, endSuspension, suspend } from "./suspension.ts";

/** The identity provider's claims about a person. */
export type Claims = { sub: string } & Record<string, unknown>;

export interface SignOn {
  claims: Claims;
  /** With it, the provider can be asked again while the person is away. */
  refresh: string | undefined;
}

export function encryptRefreshToken({ keys }: Core, handle: string, token: string | undefined): string | null {
  return token ? seal(keys.current.vault, ["oidc", handle], token) : null;
}

export function decryptRefreshToken({ keys }: Core, { handle, refresh }: BindingRow): string {
  return unsealWithAny<string>(keys.all, ["oidc", handle], refresh ?? "") ?? "";
}

function isInAny(oidc: OidcConfig, claims: Claims, groups: string[]): boolean {
  return [claims[oidc.groupsClaim]].flat().some((group) => groups.includes(group as string));
}

const isInRequiredGroup = (oidc: OidcConfig, claims: Claims): boolean =>
  !oidc.require || isInAny(oidc, claims, oidc.require);

/** Gives the person the role and groups that the claims map to. Returns whether they may still use Wardroom. */
export async function syncGroups(tx: Tx, oidc: OidcConfig, handle: string, claims: Claims): Promise<boolean> {
  const admin = isInAny(oidc, claims, oidc.admins);
  const groups = Object.entries(oidc.groups).flatMap(([name, theirs]) => (isInAny(oidc, claims, theirs) ? name : []));
  await changePerson(tx, handle, { admin, groups });
  return isInRequiredGroup(oidc, claims);
}

/** Gives the person the address that the provider has verified, and its name for them unless they have one already. */
export async function syncProfile({ log }: Core, tx: Tx, handle: string, claims: Claims): Promise<void> {
  const email = claims.email_verified === true ? EmailAddress.safeParse(claims.email).data : undefined;
  if (email) {
    const holder = (await emailHolder(tx, email))?.handle ?? handle;
    if (holder === handle) await setEmail(tx, handle, email);
    else log.warn(`The identity provider gives ${handle} an email address that ${holder} has here, so it was not set.`);
  }
  const name = DisplayName.safeParse(claims.name).data;
  if (name && !(await principalRow(tx, handle))?.displayName && !(await handleImitatedBy(tx, name, handle)))
    await setDisplayName(tx, handle, name);
}

/** Signs in the person who is bound to this subject, first making them if the configuration says so. */
export async function completeSignOn(
  core: Core,
  oidc: OidcConfig,
  { claims, refresh, browser }: SignOn & { browser: string | undefined },
  cancelJobs: CancelJobs,
): Promise<Session> {
  const [issuer, subject] = [issuerOf(oidc), claims.sub];

  async function start(tx: Tx, handle: string): Promise<Session> {
    const vouched = { vouchedAt: tx.now, refresh: encryptRefreshToken(core, handle, refresh), askedAt: tx.now };
    await changeBinding(tx, { handle, issuer, subject, ...vouched });
    await syncProfile(core, tx, handle, claims);
    return startSession(core, tx, handle, "oidc", browser, oidc.sessionHours * HOUR);
  }

  // A refusal is returned as a string and not thrown, so that its audit record is committed.
  async function decide(tx: Tx, known: string | undefined): Promise<Session | string> {
    if (known) await syncGroups(tx, oidc, known, claims);
    if (!isInRequiredGroup(oidc, claims)) {
      if (known) {
        await revokeAllAccess(tx, known);
        await suspend(core, tx, known, cancelJobs);
      }
      return "You are not in a group that may use Wardroom. Ask whoever manages your identity provider.";
    }
    if (known) {
      await endSuspension(tx, known);
      return (await principalRow(tx, known))?.disabled ? `${known} is disabled. Ask an admin.` : start(tx, known);
    }

    const who = `Your subject at the provider is ${JSON.stringify(subject)}.`;
    if (typeof oidc.create === "string" ? oidc.create === "nobody" : !isInAny(oidc, claims, oidc.create))
      return `You have no account here. Ask an admin for one. ${who}`;
    const handle = handleFrom(oidc, claims);
    if (!handle) return `Your ${oidc.handleClaim} claim cannot be a handle here. Ask an admin for an account. ${who}`;
    if (reservedHandles.includes(handle) || (await principalRow(tx, handle)))
      return `The name "${handle}" is taken, and accounts are never merged. If it is yours, ask an admin to bind it. ${who}`;
    await addPerson(tx, handle, {});
    await joinDefaultRooms(tx, handle);
    await syncGroups(tx, oidc, handle, claims);
    recordSignIn(core, tx, handle, "oidc", "users_add");
    return start(tx, handle);
  }

  const decided = await core.store.write(async (tx) => {
    const known = await personBoundTo(tx, issuer, subject);
    const outcome = await decide(tx, known);
    if (typeof outcome === "string") recordSignIn(core, tx, known ?? "wardroom", "oidc", "login", "denied");
    return outcome;
  });
  if (typeof decided === "string") throw new WardroomError("DENIED", decided);
  return decided;
}

function handleFrom({ handleClaim, handleDomain }: OidcConfig, claims: Claims): string | undefined {
  const value = claims[handleClaim];
  // Only ASCII is accepted, because the Kelvin sign would become "k" in lower case.
  if (typeof value !== "string" || !/^[!-~]+$/.test(value)) return undefined;
  if (handleClaim === "email" && claims.email_verified !== true) return undefined;
  const [name, suffix] = [value.toLowerCase(), handleDomain ? `@${handleDomain.toLowerCase()}` : ""];
  if (!name.endsWith(suffix)) return undefined;
  return Handle.safeParse(name.slice(0, name.length - suffix.length).replaceAll(".", "-")).data;
}
