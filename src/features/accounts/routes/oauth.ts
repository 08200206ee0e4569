import type { FastifyRequest } from "fastify";
import type { Door } from "../../../http/door.ts";
import { failureOf, parseJson } from "../../../http/failure.ts";
import type { ErrorCode } from "../../../kernel/errors.ts";
import type { Core } from "../../../kernel/gate/core.ts";
import { requireMcpSignIn } from "../clients/authorization.ts";
import { exchange, revoke } from "../clients/exchange.ts";
import { OAuthError, register } from "../clients/registration.ts";
import { attemptLimit } from "./attempt-limit.ts";

const RESOURCE_METADATA = "/.well-known/oauth-protected-resource";

const names: Partial<Record<ErrorCode, string>> = {
  INTERNAL: "server_error",
  UNAVAILABLE: "temporarily_unavailable",
  RATE_LIMITED: "too_many_requests",
};

/** Returns this server's address as the client knows it. A client checks that, and may use any loopback name. */
function addressFor(core: Core, { headers }: FastifyRequest): string {
  const local = /^(localhost|127\.0\.0\.1):\d+$/.test(headers.host ?? "") && !core.config.current.publicUrl;
  return local ? `http://${headers.host}` : core.publicUrl();
}

/** Returns the WWW-Authenticate header for a 401 at /mcp, which tells a client where to sign in. */
export function bearerChallenge(core: Core, request: FastifyRequest): string {
  const metadata = `, resource_metadata="${addressFor(core, request)}${RESOURCE_METADATA}/mcp"`;
  return `Bearer realm="wardroom"${core.config.current.signIn.mcp.enabled ? metadata : ""}`;
}

/** Wardroom as the authorization server of its own /mcp. */
export const oauthDoor: Door = (app, { core, admission }) => {
  const [registrations, exchanges] = [attemptLimit(core, "registrations"), attemptLimit(core, "exchanges")];
  const formOf = ({ body }: FastifyRequest): URLSearchParams => new URLSearchParams(body as string | undefined);

  admission.guard(app, { senderOf: () => "(strangers)", read: String });
  app.addHook("onRequest", async (_, reply) => {
    reply.header("cache-control", "no-store");
    requireMcpSignIn(core);
  });
  app.setErrorHandler((thrown, _, reply) => {
    const { code, message } = failureOf(thrown, reply, core.log);
    const error = thrown instanceof OAuthError ? thrown.error : (names[code] ?? "invalid_request");
    reply.send({ error, error_description: message });
  });

  for (const path of ["", "/mcp"]) {
    app.get(RESOURCE_METADATA + path, (request) => ({
      resource: addressFor(core, request) + path,
      resource_name: "Wardroom",
      authorization_servers: [core.publicUrl()],
      bearer_methods_supported: ["header"],
    }));
  }

  app.get("/.well-known/oauth-authorization-server", () => {
    const [issuer, { mcp }] = [core.publicUrl(), core.config.current.signIn];
    return {
      issuer,
      authorization_endpoint: `${issuer}/oauth/authorize`,
      token_endpoint: `${issuer}/oauth/token`,
      revocation_endpoint: `${issuer}/oauth/revoke`,
      registration_endpoint: mcp.register ? `${issuer}/oauth/register` : undefined,
      client_id_metadata_document_supported: mcp.documentOrigins.length > 0,
      response_types_supported: ["code"],
      grant_types_supported: ["authorization_code", "refresh_token"],
      code_challenge_methods_supported: ["S256"],
      token_endpoint_auth_methods_supported: ["none"],
      revocation_endpoint_auth_methods_supported: ["none"],
      authorization_response_iss_parameter_supported: true,
    };
  });

  // The browser comes from another site, so it omits the SameSite=Strict cookie. The web app asks for consent instead.
  app.get("/oauth/authorize", ({ url }, reply) =>
    reply.redirect(`/#/authorize?${new URL(url, core.publicUrl()).searchParams}`, 303),
  );
  app.post<{ Body?: string }>("/oauth/register", registrations, ({ body = "" }, reply) =>
    reply.code(201).send(register(core, parseJson(body))),
  );
  app.post("/oauth/token", exchanges, (request) => exchange(core, formOf(request)));
  app.post("/oauth/revoke", exchanges, async (request) => {
    await revoke(core, formOf(request).get("token") ?? "");
    return {};
  });
};
