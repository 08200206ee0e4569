import { DAY } from "../clock.ts";
import type { Core } from "../gate/core.ts";
import { findPrincipal } from "../identity/principals.ts";
import { hashToken, issueToken, revokeToken, tokenByHash } from "../identity/tokens.ts";

import { readMeta, writeMeta } from "../store/meta.ts";
import type { Reader } from "../store/transaction.ts";

export const SESSION_MS = 30 * DAY;

const SIGNED_IN = "someone signed in";

export async function anyoneSignedIn(reader: Reader): Promise<boolean> {
  return (await readMeta(reader, SIGNED_IN)) !== undefined;
}

/** Spends a login link. Answers the signed cookie, or nothing for a link that is unknown, used or expired. */
export async function openSession({ store, config, audit, identity }: Core, link: string): Promise<string | undefined> {
  // A guess costs a read, never a write.
  if ((await identity.credential(link))?.kind !== "login") return undefined;
  return store.write(async (tx) => {
    const row = await tokenByHash(tx, hashToken(link));
    if (!row || !(await findPrincipal(tx, config.current, row.principal))) return undefined;
    await revokeToken(tx, row.id);
    await writeMeta(tx, SIGNED_IN, "yes");
    const { token } = await issueToken(tx, { principal: row.principal, kind: "session", lifetimeMs: SESSION_MS });
    audit.record(
      tx,
      { actor: row.principal, via: "login", asker: null, job: null, capability: "login", input: "" },
      "ok",
    );
    return identity.signCookie(token);
  });
}
