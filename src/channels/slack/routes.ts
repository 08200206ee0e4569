import { createHmac } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import type { FastifyInstance } from "fastify";
import type { DoorParts } from "../../http/door.ts";
import { parseJson } from "../../http/failure.ts";
import { MINUTE, SECOND } from "../../kernel/clock.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { constantTimeEqual } from "../../kernel/identity/signed.ts";
import { slackLimits } from "./limits.ts";

/** The Events API's request address, which also takes clicks. `receive` resolves once what Slack sent is stored. */
export function slackDoor(
  app: FastifyInstance,
  { core: { config, clock }, admission }: DoorParts,
  receive: (body: unknown) => Promise<void>,
): void {
  function signingSecret(): string {
    const secret = config.current.slack?.signingSecret;
    if (secret) return secret;
    throw new WardroomError("NOT_FOUND", "Slack's Events API is not set up. Run: wardroom slack setup --events-api");
  }
  app.addHook("onRequest", async () => void signingSecret());
  // The signature covers the raw body, so the sender is unknown until the body is read.
  admission.guard(app, { senderOf: () => "(strangers)", read: (bytes) => bytes });

  const options = { bodyLimit: slackLimits.requestBytes };
  app.post<{ Body: Buffer | undefined }>(
    "/slack/events",
    options,
    async ({ headers, body = Buffer.alloc(0) }, reply) => {
      verifySignature(signingSecret(), headers, body, clock.now());
      // A click comes as a form with one field.
      const isForm = headers["content-type"]?.startsWith("application/x-www-form-urlencoded");
      const payload = parseJson(isForm ? (new URLSearchParams(body.toString()).get("payload") ?? "") : body.toString());
      const { type, challenge } = Object(payload);
      if (type === "url_verification") return { challenge };
      await receive(payload);
      return reply.send();
    },
  );
}

function verifySignature(secret: string, headers: IncomingHttpHeaders, body: Buffer, now: number): void {
  const seconds = String(headers["x-slack-request-timestamp"]);
  const expected = `v0=${createHmac("sha256", secret).update(`v0:${seconds}:`).update(body).digest("hex")}`;
  if (!/^\d+$/.test(seconds) || !constantTimeEqual(String(headers["x-slack-signature"]), expected))
    throw new WardroomError("UNAUTHENTICATED", "The signature does not match slack.signingSecret.");
  if (Math.abs(now - Number(seconds) * SECOND) > slackLimits.clockMinutes * MINUTE) {
    const message = `The request was signed over ${slackLimits.clockMinutes} minutes from this server's time. It is a replay, or this server's clock is wrong.`;
    throw new WardroomError("UNAUTHENTICATED", message);
  }
}
