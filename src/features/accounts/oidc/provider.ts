import { decodeJwt } from "jose";
import * as client from "openid-client";
import { HOUR } from "../../../kernel/clock.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import type { Core } from "../../../kernel/gate/core.ts";
import { adaptAuthorizationUrl, offersOfflineAccess } from "../../../kernel/outbound/authorization.ts";
import { fetchOutside } from "../../../kernel/outbound/fetch.ts";
import type { OidcConfig } from "../config.ts";
import { issuerOf } from "./bindings.ts";
import { Subject } from "./capabilities.ts";
import type { Claims, SignOn } from "./sign-on.ts";

const TIMEOUT_SECONDS = 10;

/** The values that tie the provider's response to the browser that began the sign-on. */
export interface Attempt {
  state: string;
  nonce: string;
  verifier: string;
  /** Wardroom added `offline_access` to the configured scopes, so the sign-on can be repeated without it. */
  addedOfflineAccess: boolean;
}

/** The errors with which providers refuse a scope that the client or the person may not have. The last is Keycloak's. */
const SCOPE_REFUSALS = ["invalid_scope", "invalid_request", "unauthorized_client", "not_allowed"];

/** The cache is keyed by the configuration object, so a reload discovers the provider again. */
const discovered = new WeakMap<OidcConfig, { provider: client.Configuration; until: number }>();

async function discover({ clock }: Core, oidc: OidcConfig): Promise<client.Configuration> {
  const known = discovered.get(oidc);
  if (known && clock.monotonic() < known.until) return known.provider;
  const withSecret = oidc.clientAuth === "basic" ? client.ClientSecretBasic : client.ClientSecretPost;
  const authentication = oidc.clientSecret ? withSecret(oidc.clientSecret) : client.None();
  const issuer = new URL(oidc.issuer);
  // Left alone, the library trusts the connection and does not check an ID token's signature.
  const execute = [client.enableNonRepudiationChecks];
  if (issuer.protocol === "http:") execute.push(client.allowInsecureRequests);
  const provider = await client
    .discovery(issuer, oidc.clientId, undefined, authentication, {
      execute,
      timeout: TIMEOUT_SECONDS,
      [client.customFetch]: fetchOutside as client.CustomFetch,
    })
    .catch((cause) => {
      const message = "The identity provider cannot be reached. Try again, or have an admin check signIn.oidc.issuer.";
      throw new WardroomError("UNAVAILABLE", message, { cause });
    });
  // The library waives this check for some addresses, and at Entra ID's shared ones takes every tenant's tokens.
  const published = provider.serverMetadata().issuer;
  if (URL.parse(published)?.href !== issuerOf(oidc)) {
    const message = "The identity provider names another issuer. Have an admin check signIn.oidc.issuer.";
    throw new WardroomError("UNAVAILABLE", message, { cause: new Error(`It publishes the issuer ${published}`) });
  }
  discovered.set(oidc, { provider, until: clock.monotonic() + HOUR });
  return provider;
}

/** Returns where to send the browser. With `offlineAccess`, it asks for a refresh token if the provider offers them. */
export async function beginSignOn(
  core: Core,
  oidc: OidcConfig,
  callback: string,
  offlineAccess: boolean,
): Promise<Attempt & { url: string }> {
  const provider = await discover(core, oidc);
  const configured = oidc.scopes.includes("offline_access");
  const addedOfflineAccess = offlineAccess && !configured && offersOfflineAccess(provider.serverMetadata());
  const [state, nonce, verifier] = [client.randomState(), client.randomNonce(), client.randomPKCECodeVerifier()];
  const url = client.buildAuthorizationUrl(provider, {
    redirect_uri: callback,
    scope: [...new Set(["openid", ...oidc.scopes, ...(addedOfflineAccess ? ["offline_access"] : [])])].join(" "),
    code_challenge: await client.calculatePKCECodeChallenge(verifier),
    code_challenge_method: "S256",
    state,
    nonce,
  });
  const { href } = adaptAuthorizationUrl(url, configured || addedOfflineAccess);
  return { state, nonce, verifier, addedOfflineAccess, url: href };
}

/** Exchanges the provider's code for the person's claims. */
export async function exchangeCode(
  core: Core,
  oidc: OidcConfig,
  callbackUrl: URL,
  sent: Attempt,
): Promise<SignOn | "offlineAccessRefused"> {
  const provider = await discover(core, oidc);
  const checks = { expectedState: sent.state, expectedNonce: sent.nonce, pkceCodeVerifier: sent.verifier };
  try {
    const tokens = await client.authorizationCodeGrant(provider, callbackUrl, checks);
    const claims = await claimsFrom(provider, oidc, tokens, Subject.parse(tokens.claims()?.sub));
    return { claims, refresh: tokens.refresh_token };
  } catch (error) {
    const isRefusal = error instanceof client.AuthorizationResponseError || error instanceof client.ResponseBodyError;
    if (isRefusal && sent.addedOfflineAccess && SCOPE_REFUSALS.includes(error.error)) return "offlineAccessRefused";
    if (error instanceof client.AuthorizationResponseError && error.error === "access_denied")
      throw new WardroomError("DENIED", "The identity provider did not sign you in.");
    throw toProviderError(error);
  }
}

/** Exchanges a refresh token for the next one. Returns undefined if the provider no longer accepts it. */
export async function refreshSignOn(
  core: Core,
  oidc: OidcConfig,
  subject: string,
  refresh: string,
): Promise<{ refresh: string; claims(): Promise<Claims> } | undefined> {
  const provider = await discover(core, oidc);
  try {
    const tokens = await client.refreshTokenGrant(provider, refresh);
    return { refresh: tokens.refresh_token ?? refresh, claims: () => claimsFrom(provider, oidc, tokens, subject) };
  } catch (error) {
    if (error instanceof client.ResponseBodyError && error.error === "invalid_grant") return undefined;
    throw toProviderError(error);
  }
}

/** Without `offline_access`, Keycloak gives a refresh token that ends with the person's session there, every day. */
export function endsWithSession(refresh: string): boolean {
  try {
    return decodeJwt(refresh).typ === "Refresh";
  } catch {
    return false;
  }
}

function toProviderError(thrown: unknown): WardroomError {
  if (thrown instanceof WardroomError) return thrown;
  const { error, error_description } = thrown as Partial<client.ResponseBodyError>;
  const message = "The identity provider's answer was not accepted. Try again, or have an admin read the log.";
  return new WardroomError("UNAVAILABLE", message, {
    cause: error ? new Error(`${error}: ${error_description}`) : thrown,
  });
}

async function claimsFrom(
  provider: client.Configuration,
  oidc: OidcConfig,
  tokens: client.TokenEndpointResponse & client.TokenEndpointResponseHelpers,
  sub: string,
): Promise<Claims> {
  const signed: Claims = { sub, ...tokens.claims() };
  // The library does not compare a refreshed ID token with the first.
  if (signed.sub !== sub) throw new Error("The ID token is another subject's.");
  const wanted = [oidc.handleClaim, oidc.groupsClaim, ...(oidc.handleClaim === "email" ? ["email_verified"] : [])];
  if (oidc.scopes.includes("email")) wanted.push("email");
  const complete = wanted.every((claim) => claim in signed) || !provider.serverMetadata().userinfo_endpoint;
  const claims = complete ? signed : { ...(await client.fetchUserInfo(provider, tokens.access_token, sub)), ...signed };
  // A reference in place of the groups must not be read as an empty list, which would remove every group.
  if (Object.hasOwn(Object(claims._claim_names), oidc.groupsClaim)) {
    const message = "The provider left your groups out, as there are too many. Have it send only those Wardroom uses.";
    throw new WardroomError("DENIED", message);
  }
  return claims;
}
