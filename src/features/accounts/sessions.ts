import { DAY } from "../../kernel/clock.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Call } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import type { Credential } from "../../kernel/identity/identity.ts";
import { findPrincipal } from "../../kernel/identity/principals.ts";
import { sign, unsign } from "../../kernel/identity/signed.ts";
import { hashToken, issueToken, revokeToken, tokenByHash } from "../../kernel/identity/tokens.ts";
import { readMeta, writeMeta } from "../../kernel/store/meta.ts";
import type { Reader, Tx } from "../../kernel/store/transaction.ts";
import { bindingOf, changeBinding } from "./oidc/bindings.ts";

const SIGNED_IN = "someone signed in";

export interface Session {
  cookie: string;
  lifetimeMs: number;
}

type Method = "login" | "oidc" | "passkey" | "oauth";

export async function anyoneSignedIn(reader: Reader): Promise<boolean> {
  return (await readMeta(reader, SIGNED_IN)) !== undefined;
}

/** Audits a sign-in. It cannot pass through the gate, because there is no caller until it has succeeded. */
export function recordSignIn({ audit }: Core, tx: Tx, actor: string, via: Method, what: string, outcome = "ok"): void {
  audit.record(tx, { actor, via, asker: null, job: null, capability: what, input: "" }, outcome);
}

export async function startSession(
  core: Core,
  tx: Tx,
  principal: string,
  via: Method,
  browser: string | undefined,
  lifetimeMs = core.config.current.signIn.sessionDays * DAY,
): Promise<Session> {
  await writeMeta(tx, SIGNED_IN, "yes");
  const { token } = await issueToken(tx, { principal, kind: "session", lifetimeMs, label: browser });
  recordSignIn(core, tx, principal, via, "login");
  return { cookie: sign(core.keys.derive("cookie"), token), lifetimeMs };
}

export async function sessionOf({ keys, identity }: Core, cookie = ""): Promise<Credential | undefined> {
  const token = unsign(keys.accepted("cookie"), cookie);
  const credential = token ? await identity.credential(token) : undefined;
  return credential?.kind === "session" ? credential : undefined;
}

/** Returns the person whom a login link would sign in. */
export async function loginLinkOwner({ identity }: Core, link: string): Promise<string | undefined> {
  const credential = await identity.credential(link);
  return credential?.kind === "login" ? credential.principal.id : undefined;
}

/** Uses up a login link and starts a session. Returns undefined if the link is unknown, used or expired. */
export async function signInByLink(core: Core, link: string, browser?: string): Promise<Session | undefined> {
  // A guess costs a read, never a write.
  if (!(await loginLinkOwner(core, link))) return undefined;
  return core.store.write(async (tx) => {
    const row = await tokenByHash(tx, hashToken(link));
    if (!row || !(await findPrincipal(tx, core.config.current, row.principal))) return undefined;
    await revokeToken(tx, row.id);
    // An admin's link counts as a confirmation by the identity provider, which may be down.
    const binding = await bindingOf(tx, core.config.current, row.principal);
    if (binding) await changeBinding(tx, { ...binding, vouchedAt: tx.now });
    return startSession(core, tx, row.principal, "login", browser);
  });
}

/** Refuses all callers but a browser session, so that a leaked token cannot add a new way into the account. */
export async function requireSession({ caller }: Call): Promise<void> {
  if (caller.via !== "session") throw new WardroomError("DENIED", "This is done in the web app, while signed in.");
}
