import { serialize } from "cookie";
import type { FastifyReply, FastifyRequest } from "fastify";
import { openSession, SESSION_MS } from "../accounts/sessions.ts";
import { SECOND } from "../clock.ts";
import type { Door } from "./door.ts";

type LinkRequest = FastifyRequest<{ Params: { token: string } }>;

const CONFIRM = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Wardroom</title><form method="post"><button autofocus>Sign in to Wardroom</button></form></html>`;

export const loginDoor: Door = (app, { core, auth }) => {
  const cookie = (value: string, lifetimeMs: number): string =>
    serialize(auth.cookieName, value, {
      ...{ path: "/", httpOnly: true, sameSite: "strict", maxAge: lifetimeMs / SECOND },
      secure: core.publicUrl().startsWith("https:"),
    });

  async function signIn(request: LinkRequest, reply: FastifyReply): Promise<FastifyReply> {
    const session = await openSession(core, request.params.token);
    if (session) reply.header("set-cookie", cookie(session, SESSION_MS));
    return reply.header("cache-control", "no-store").redirect(session ? "/" : "/?login=expired", 303);
  }

  // A chat program that previews the link must not spend it. Browsers send Fetch Metadata, and previewers do not.
  app.get("/login/:token", { exposeHeadRoute: false }, (request: LinkRequest, reply) => {
    const opened = request.headers["sec-fetch-mode"] && !request.headers["sec-purpose"];
    if (opened) return signIn(request, reply);
    const policy = "default-src 'none'; form-action 'self'; frame-ancestors 'none'";
    return reply
      .headers({ "cache-control": "no-store", "content-security-policy": policy })
      .type("text/html")
      .send(CONFIRM);
  });
  app.post("/login/:token", signIn);

  app.post("/logout", async (request, reply) => {
    const session = await auth.session(request.headers);
    if (session)
      await core.gate.call({ principal: session.principal, via: "session" }, "tokens_revoke", { id: session.id });
    reply.header("set-cookie", cookie("", 0));
    return {};
  });
};
