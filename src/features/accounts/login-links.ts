import { isoTime, SECOND } from "../../kernel/clock.ts";
import type { Config } from "../../kernel/config/schema.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { hashToken, issueToken, revokeToken, tokenByHash } from "../../kernel/identity/tokens.ts";
import type { Reader, Tx } from "../../kernel/store/transaction.ts";
import { accountLimits } from "./limits.ts";
import { bindingOf } from "./oidc/bindings.ts";
import { passkeysOf } from "./passkeys/rows.ts";

export interface LoginLink {
  name: string;
  link: string;
  expiresAt: string;
}

/** Makes a one-time login link for a person. Their earlier links keep working, unless `revokeLoginLinks` ends them. */
export async function issueLoginLink(
  core: Core,
  tx: Tx,
  name: string,
  lifetimeMs = accountLimits.linkSeconds * SECOND,
): Promise<LoginLink> {
  const { token, expiresAt } = await issueToken(tx, { principal: name, kind: "login", lifetimeMs });
  return { name, link: `${core.publicUrl()}/login/${token}`, expiresAt: isoTime(expiresAt) };
}

/** Ends one link, which nobody has received. */
export async function withdrawLoginLink(tx: Tx, link: string): Promise<void> {
  const token = await tokenByHash(tx, hashToken(link.slice(link.lastIndexOf("/") + 1)));
  if (token) await revokeToken(tx, token.id);
}

/** Returns whether a person has a stronger way to sign in than a login link. */
export async function hasSignOnOrPasskey(reader: Reader, config: Config, name: string): Promise<boolean> {
  return (await bindingOf(reader, config, name)) !== undefined || (await passkeysOf(reader, name)).length > 0;
}
