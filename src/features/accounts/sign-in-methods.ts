import { SECOND } from "../../kernel/clock.ts";
import type { Caller } from "../../kernel/gate/caller.ts";
import type { Core } from "../../kernel/gate/core.ts";
import type { Principal } from "../../kernel/identity/principals.ts";
import { query } from "../../kernel/store/query.ts";
import { accountLimits } from "./limits.ts";
import { hasSignOnOrPasskey } from "./login-links.ts";
import { bindingOf, issuerOf } from "./oidc/bindings.ts";
import { passkeysUnavailableReason } from "./passkeys/availability.ts";
import { passkeysOf } from "./passkeys/rows.ts";

export interface SignInMethods {
  passkeys?: number | undefined;
  /** Who they are at the identity provider. */
  subject?: string | undefined;
}

const passkeyCounts = query((db) =>
  db
    .selectFrom("passkeys")
    .select((eb) => ["principal", eb.fn.countAll<number>().as("count")])
    .groupBy("principal"),
);
const subjectsAt = query((db, $: { issuer: string }) =>
  db.selectFrom("bindings").select(["handle", "subject"]).where("issuer", "=", $.issuer),
);

/** Reads how everyone signs in, and returns the function that looks one person up. */
export async function readSignInMethods({ store, config }: Core): Promise<(handle: string) => SignInMethods> {
  const { oidc } = config.current.signIn;
  const counts = new Map((await store.all(passkeyCounts, {})).map(({ principal, count }) => [principal, count]));
  const bindings = oidc ? await store.all(subjectsAt, { issuer: issuerOf(oidc) }) : [];
  const subjects = new Map(bindings.map(({ handle, subject }) => [handle, subject]));
  return (handle) => ({ passkeys: counts.get(handle), subject: subjects.get(handle) });
}

/** Returns whether a person who signs out can get back in without asking anyone. */
export async function canSignInAgain(core: Core, { id: handle, email }: Principal): Promise<boolean> {
  if (await bindingOf(core.store, core.config.current, handle)) return true;
  if ((await passkeysOf(core.store, handle)).length > 0) return !passkeysUnavailableReason(core);
  return !!email && core.config.current.email?.signInLinks === true;
}

/** A passkey outlasts the session that adds it, so an unattended browser or a copied cookie must not be enough. */
export function signedInRecently({ clock }: Core, { signedInAt = 0 }: Caller): boolean {
  return clock.now() - signedInAt < accountLimits.enrolSeconds * SECOND;
}

/** Returns whether this browser can add a passkey now, for a person who has neither one nor single sign-on. */
export async function shouldOfferPasskey(core: Core, caller: Caller): Promise<boolean> {
  if (caller.via !== "session" || !signedInRecently(core, caller) || passkeysUnavailableReason(core)) return false;
  return !(await hasSignOnOrPasskey(core.store, core.config.current, caller.principal.id));
}
