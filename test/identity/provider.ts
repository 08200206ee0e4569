import { once } from "node:events";
import { createServer } from "node:http";
import { exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";
import { onTestFinished } from "vitest";
import { freePort } from "../fixtures/ports.js";
import { startWardroom } from "../fixtures/wardroom.ts";

export const SECRET = "a-client-secret-0123456789";

const key = generateKeyPair("RS256", { extractable: true }).then(({ privateKey }) => exportJWK(privateKey));

const FORM = `<!doctype html><html lang="en"><title>Provider</title>
<form><label>Account <input name="account"></label><button>Continue</button></form></html>`;

/**
 * A real oidc-provider, and a Wardroom that signs on through it. `accounts` holds claims by subject, and may be changed.
 * The provider is on localhost and Wardroom on 127.0.0.1, so that to a browser they are different sites.
 * `provider.tamper` may rewrite the token endpoint's answer, and with `provider.refreshes` that holds a refresh token.
 * With `provider.refusesOffline`, the scope `offline_access` is refused, as for a client that is not allowed it.
 */
export async function startWithProvider(accounts, oidc = {}, settings = {}) {
  const listen = `127.0.0.1:${await freePort()}`;
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const stop = () => listener.close().closeAllConnections();
  onTestFinished(stop);
  const issuer = `http://localhost:${listener.address().port}`;
  const redirect_uris = [`http://${listen}/sign-in/oidc/callback`];
  const real = new Provider(issuer, {
    clients: [
      {
        client_id: "wardroom",
        client_secret: SECRET,
        redirect_uris,
        token_endpoint_auth_method: "client_secret_post",
        grant_types: ["authorization_code", "refresh_token"],
      },
    ],
    jwks: { keys: [await key] },
    cookies: { keys: ["a key for tests"] },
    pkce: { required: () => true },
    claims: { profile: ["preferred_username", "name", "groups"], email: ["email", "email_verified"] },
    ttl: { Interaction: 600, RefreshToken: 600, Session: 600, Grant: 600, AccessToken: 600, IdToken: 600 },
    issueRefreshToken: () => provider.refreshes,
    rotateRefreshToken: true,
    features: { devInteractions: { enabled: false } },
    findAccount: (_, sub) => accounts[sub] && { accountId: sub, claims: () => ({ sub, ...accounts[sub] }) },
  });
  const provider = { issuer, stop, key: await key, tamper: undefined, refreshes: false, refusesOffline: false };
  real.use(async (context, next) => {
    await next();
    if (context.path !== "/token" || !provider.tamper) return;
    context.body = await provider.tamper(context.body);
    if (context.body.error) context.status = 400;
  });
  const handle = real.callback();
  listener.on("request", async (request, response) => {
    const query = new URL(request.url, issuer).searchParams;
    if (provider.refusesOffline && query.get("scope")?.includes("offline_access")) {
      const refusal = new URLSearchParams({ error: "invalid_scope", state: query.get("state"), iss: issuer });
      return response.writeHead(303, { location: `${query.get("redirect_uri")}?${refusal}` }).end();
    }
    if (!request.url.startsWith("/interaction/")) return handle(request, response);
    const accountId = query.get("account");
    if (!accountId) return response.writeHead(200, { "content-type": "text/html" }).end(FORM);
    if (!accounts[accountId]) return real.interactionFinished(request, response, { error: "access_denied" });
    const grant = new real.Grant({ accountId, clientId: "wardroom" });
    grant.addOIDCScope("openid profile email");
    await real.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  });

  const base = { issuer, clientId: "wardroom", clientSecret: SECRET, handleClaim: "preferred_username" };
  const settingsWith = (more) => ({
    ...settings,
    listen,
    signIn: { ...settings.signIn, oidc: { ...base, create: "everyone", ...more } },
  });
  const server = await startWardroom(settingsWith(oidc));
  return { server, provider, configure: (more) => server.configure(settingsWith(more)) };
}
