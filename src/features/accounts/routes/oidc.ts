import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { readCookie, setCookie, setSession } from "../../../http/cookies.ts";
import type { Door } from "../../../http/door.ts";
import { failureOf } from "../../../http/failure.ts";
import { MINUTE, SECOND } from "../../../kernel/clock.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import type { Core } from "../../../kernel/gate/core.ts";
import { browserName } from "../browser-names.ts";
import type { OidcConfig } from "../config.ts";
import { accountLimits } from "../limits.ts";
import type { Attempt } from "../oidc/provider.ts";
import { completeSignOn } from "../oidc/sign-on.ts";
import { defineSignedValue } from "../signed-values.ts";
import { attemptLimit } from "./attempt-limit.ts";

export const OIDC_PATH = "/sign-in/oidc";
const CALLBACK = `${OIDC_PATH}/callback`;
const ATTEMPT_MS = accountLimits.signOnSeconds * SECOND;

/** Where to go after signing on. It must be a page of the web app, and short enough for a cookie. */
const Start = z.object({ next: z.string().regex(/^#\/[!-~]{0,2600}$/) }).catch({ next: "" });

const Started = defineSignedValue<Attempt & { issuer: string; next: string }>("oidc attempt", ATTEMPT_MS);

/** The error travels in a signed cookie. In the address, anyone could make the sign-in page show any text. */
const Problem = defineSignedValue<string>("sign-in problem", MINUTE);

/** Returns why this browser's last sign-on failed, and clears the cookie so that it is shown once. */
export function takeProblem(core: Core, request: FastifyRequest, reply: FastifyReply): string | undefined {
  const problem = Problem.verify(core, readCookie(core, request.headers, "problem"));
  if (problem) setCookie(core, reply, "problem");
  return problem;
}

export const oidcDoor: Door = (app, { core, jobs }) => {
  const attempts = attemptLimit(core, "oidc");
  const started = ({ headers }: FastifyRequest) => Started.verify(core, readCookie(core, headers, "oidc"));

  function configured(): OidcConfig {
    const { oidc } = core.config.current.signIn;
    if (!oidc) throw new WardroomError("NOT_FOUND", "Single sign-on is not set up here (signIn.oidc).");
    return oidc;
  }

  app.setErrorHandler((thrown, request, reply) => {
    const { code, message, cause } = failureOf(thrown, reply, core.log);
    if (code === "UNAVAILABLE") core.log.warn({ err: cause }, message);
    setCookie(core, reply, "problem", Problem.sign(core, message), MINUTE);
    reply.redirect(`/${Start.parse(request.query).next || (started(request)?.next ?? "")}`, 303);
  });

  async function sendToProvider(reply: FastifyReply, next: string, offlineAccess: boolean): Promise<FastifyReply> {
    const oidc = configured();
    const { beginSignOn } = await import("../oidc/provider.ts");
    const { url, ...attempt } = await beginSignOn(core, oidc, core.publicUrl() + CALLBACK, offlineAccess);
    const signed = Started.sign(core, { ...attempt, issuer: oidc.issuer, next });
    setCookie(core, reply, "oidc", signed, ATTEMPT_MS);
    return reply.redirect(url, 303);
  }

  app.get(OIDC_PATH, attempts, async (request, reply) =>
    sendToProvider(reply, Start.parse(request.query).next, configured().offlineAccess),
  );

  app.get(CALLBACK, attempts, async (request, reply) => {
    const [oidc, attempt] = [configured(), started(request)];
    const callbackUrl = new URL(core.publicUrl() + request.url);
    if (attempt?.issuer !== oidc.issuer || attempt.state !== callbackUrl.searchParams.get("state"))
      throw new WardroomError("DENIED", "That sign-in took too long, or began in another browser or tab. Try again.");
    setCookie(core, reply, "oidc");
    const { exchangeCode } = await import("../oidc/provider.ts");
    const signOn = await exchangeCode(core, oidc, callbackUrl, attempt);
    if (signOn === "offlineAccessRefused") {
      core.log.warn(
        `The identity provider refused the scope offline_access, so a person whom it removes is suspended only after ${oidc.absenceDays} days. Allow Wardroom that scope there.`,
      );
      return sendToProvider(reply, attempt.next, false);
    }
    setSession(
      core,
      reply,
      await completeSignOn(core, oidc, { ...signOn, browser: browserName(request.headers) }, jobs.cancelAskedBy),
    );
    // The browser withholds the new cookie from this redirect too. The page needs none, and its own requests carry it.
    return reply.redirect(`/${attempt.next}`, 303);
  });
};
