import type { FastifyReply, FastifyRequest } from "fastify";
import { setCookie, setSession } from "../../../http/cookies.ts";
import type { Door } from "../../../http/door.ts";
import { sendPage } from "../../../http/page.ts";
import { isLoopback } from "../../../kernel/config/fields.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import { browserName } from "../browser-names.ts";
import { accountLimits } from "../limits.ts";
import { passkeysUnavailableReason } from "../passkeys/availability.ts";
import { loginLinkOwner, signInByLink } from "../sessions.ts";
import { canSignInAgain } from "../sign-in-methods.ts";
import { attemptLimit } from "./attempt-limit.ts";
import { OIDC_PATH, oidcDoor, takeProblem } from "./oidc.ts";

type Link = { Params: { token: string } };

const small = { bodyLimit: accountLimits.requestBytes };
const EXPIRED = "/?login=expired";

export const loginDoor: Door = (app, parts) => {
  const { core, auth, admission } = parts;
  const [links, passkeys] = [attemptLimit(core, "links"), attemptLimit(core, "passkeys")];
  app.addHook("onRequest", async (_, reply) => void reply.header("cache-control", "no-store"));
  admission.guard(app, { senderOf: () => "(strangers)" });
  app.register(async (scope) => oidcDoor(scope, parts));

  // What the sign-in page offers.
  app.post("/sign-in", small, async (request, reply) => {
    const { oidc } = core.config.current.signIn;
    const session = await auth.session(request.headers);
    return {
      provider: oidc && { name: oidc.name, url: core.publicUrl() + OIDC_PATH },
      passkeys: passkeysUnavailableReason(core) === undefined,
      email: core.config.current.email?.signInLinks,
      problem: takeProblem(core, request, reply),
      session: session?.id,
      canSignInAgain: session && (await canSignInAgain(core, session.principal)),
    };
  });

  async function useLoginLink({ params, headers }: FastifyRequest<Link>, reply: FastifyReply): Promise<FastifyReply> {
    const session = await signInByLink(core, params.token, browserName(headers));
    if (session) setSession(core, reply, session);
    return reply.redirect(session ? "/" : EXPIRED, 303);
  }

  // The person must confirm first, because mail scanners open links, and a link could be someone else's, sent as a
  // trap. Only a server on loopback skips the confirmation.
  app.get<Link>("/login/:token", links, async (request, reply) => {
    const person = await loginLinkOwner(core, request.params.token);
    if (!person) return reply.redirect(EXPIRED, 303);
    const current = (await auth.session(request.headers))?.principal.id ?? person;
    if (current === person && isLoopback(new URL(core.publicUrl()).hostname) && isOpenedByHand(request))
      return useLoginLink(request, reply);
    const instead = current === person ? "" : `You are signed in as ${current}. `;
    const text = `${instead}This link is for ${person}. Go on only if that is you: what you write belongs to that account.`;
    return sendPage(reply, text, `Sign in as ${person}`);
  });
  app.post<Link>("/login/:token", links, useLoginLink);

  function loadWebAuthn(): Promise<typeof import("../passkeys/webauthn.ts")> {
    const reason = passkeysUnavailableReason(core);
    if (reason) throw new WardroomError("DENIED", reason);
    return import("../passkeys/webauthn.ts");
  }

  app.post("/sign-in/passkey/options", passkeys, async () => (await loadWebAuthn()).signInOptions(core));
  app.post("/sign-in/passkey", passkeys, async (request, reply) => {
    setSession(
      core,
      reply,
      await (await loadWebAuthn()).signInByPasskey(core, request.body, browserName(request.headers)),
    );
    return {};
  });

  app.post("/logout", small, async (request, reply) => {
    const session = await auth.session(request.headers);
    if (session)
      await core.gate.call({ principal: session.principal, via: "session" }, "tokens_revoke", { id: session.id });
    setCookie(core, reply, "session");
    return {};
  });
};

/** Returns whether the Fetch Metadata headers rule out a preview, a prefetch and a link on another site. */
function isOpenedByHand({ method, headers }: FastifyRequest): boolean {
  const { "sec-fetch-mode": mode, "sec-fetch-site": site = "none", "sec-purpose": purpose } = headers;
  return method === "GET" && mode !== undefined && site === "none" && !purpose;
}
