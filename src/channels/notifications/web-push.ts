import { createECDH } from "node:crypto";
import { matches } from "../../kernel/config/fields.ts";
import type { Config } from "../../kernel/config/schema.ts";
import type { Core } from "../../kernel/gate/core.ts";
import type { Notification } from "./channel.ts";
import { pushLimits } from "./limits.ts";
import { type Attempt, failureOf, post } from "./post.ts";
import type { DeviceRow } from "./tables.ts";
import { headlineOf } from "./wording.ts";

/** A browser chooses its own address, so Wardroom posts only to the push services that the operator lists. */
export function isPushService(endpoint: string, { webPush }: Config): boolean {
  const { origin } = new URL(endpoint);
  return webPush.services.some((pattern) => matches(pattern, origin));
}

/** Returns the key pair (RFC 8292) of a given time. A browser accepts only the key with which it subscribed. */
export function serverKeysAt({ keys }: Core, time: number): { publicKey: string; privateKey: string } {
  const [pair, secret] = [createECDH("prime256v1"), keys.madeAt(time).derive("web push")];
  pair.setPrivateKey(secret);
  return { publicKey: pair.getPublicKey("base64url"), privateKey: secret.toString("base64url") };
}

/** Makes one attempt, encrypted for the browser alone. Returns false if its subscription has ended. */
export async function pushToDevice(
  core: Core,
  { endpoint, p256dh, auth, createdAt }: DeviceRow,
  notification: Notification,
  attempt: Attempt,
): Promise<boolean> {
  const { generateRequestDetails } = await import("web-push");
  const home = core.publicUrl();
  // The push service wants a way to reach the sender, and takes only https and mailto addresses.
  const subject = home.startsWith("https:") ? home : `mailto:wardroom@${new URL(home).hostname}`;
  const { headers, body } = generateRequestDetails(
    { endpoint, keys: { p256dh, auth } },
    JSON.stringify(headlineOf(notification)),
    {
      vapidDetails: { subject, ...serverKeysAt(core, createdAt) },
      TTL: pushLimits.heldHours * 3600,
      urgency: notification.kind === "approval" ? "high" : "normal",
    },
  );
  const answer = await post(endpoint, { headers, body: body as Uint8Array<ArrayBuffer> }, attempt);
  if (answer.status === 404 || answer.status === 410) return false;
  if (answer.status && answer.status < 300) return true;
  throw failureOf(new URL(endpoint).host, answer, "Check publicUrl, and that this server can reach the push service.");
}
