import { createHmac, hash } from "node:crypto";
import { DAY, MINUTE, SECOND } from "../../../kernel/clock.ts";
import { constantTimeEqual } from "../../../kernel/identity/signed.ts";
import { secretsOf, signingKeyOf, type Webhook } from "../config.ts";
import { webhookLimits } from "../limits.ts";

export interface WebhookRequest {
  /** By name, in lower case. */
  headers: Record<string, string>;
  body: Buffer;
}

/** Identifies a repeated delivery, from authenticated data only, and says how long it must be remembered. */
export interface ReplayKey {
  digest: string;
  expiresAt: number | null;
}

/** The header in which each form proves that its sender has the secret. */
export const CREDENTIAL_HEADERS = {
  standard: "webhook-signature",
  github: "x-hub-signature-256",
  sentry: "sentry-hook-signature",
  gitlab: "x-gitlab-token",
  bearer: "authorization",
} satisfies Record<Webhook["form"], string>;

/** Returns whether the sender proves itself by showing the secret, and signs nothing. */
export function sendsSecret({ form }: Webhook): boolean {
  return form === "bearer" || form === "gitlab";
}

/** Returns how the delivery is known if it comes again, or why it is not to be believed. */
export function authenticate(
  webhook: Webhook,
  request: WebhookRequest,
  now: number,
): ReplayKey | "credential" | "stale" {
  const { form } = webhook;
  const { headers, body } = request;
  const offered = headers[CREDENTIAL_HEADERS[form]] ?? "";
  if (sendsSecret(webhook)) {
    const token = form === "bearer" ? (/^Bearer +(.*)$/i.exec(offered)?.[1] ?? "") : offered;
    if (!secretsOf(webhook).some((secret) => constantTimeEqual(digestOf(token), digestOf(secret)))) return "credential";
    const id = headers["idempotency-key"];
    // An alert that is still firing is sent again with the same body, so only a quick repeat is taken for a retry.
    return id
      ? { digest: digestOf(`id ${id}`), expiresAt: now + webhookLimits.rememberedDays * DAY }
      : { digest: digestOf(body), expiresAt: now + webhookLimits.retryMinutes * MINUTE };
  }

  const macs = secretsOf(webhook).map((secret) => createHmac("sha256", signingKeyOf({ form, secret })));
  if (form !== "standard") {
    const prefix = form === "github" ? "sha256=" : "";
    if (!macs.some((mac) => constantTimeEqual(offered, prefix + mac.update(body).digest("hex")))) return "credential";
    // GitHub and Sentry sign neither a time nor a delivery's id, so a replay can be recognised only by its body.
    return { digest: digestOf(body), expiresAt: null };
  }
  const { "webhook-id": id = "", "webhook-timestamp": seconds = "" } = headers;
  const expected = macs.map((mac) => `v1,${mac.update(`${id}.${seconds}.`).update(body).digest("base64")}`);
  const signed = offered.split(" ").some((signature) => expected.some((it) => constantTimeEqual(signature, it)));
  // With a dot in the id or the time, the same signed text could be divided in another way.
  if (!/^[^.]+$/.test(id) || !/^\d+$/.test(seconds) || !signed) return "credential";
  if (Math.abs(now - Number(seconds) * SECOND) > webhookLimits.clockMinutes * MINUTE) return "stale";
  return { digest: digestOf(id), expiresAt: now + webhookLimits.rememberedDays * DAY };
}

/** Tells a trigger's owner why a delivery's credential failed. The sender learns none of this. */
export function explainCredential({ form }: Webhook, { headers }: WebhookRequest): string {
  const expected = CREDENTIAL_HEADERS[form];
  if (headers[expected]) return `Its ${expected} header does not match the secret.`;
  const [other, header] = Object.entries(CREDENTIAL_HEADERS).find(([, name]) => headers[name]) ?? [];
  return `It has no ${expected} header.${other ? ` It has ${header}, which needs form: ${other}.` : ""}`;
}

function digestOf(data: string | Buffer): string {
  return hash("sha256", data, "base64url");
}
