import { WardroomError } from "../../../kernel/errors.ts";
import type { Attachment } from "../../../kernel/rooms/attachments.ts";
import type { Tx } from "../../../kernel/store/transaction.ts";
import type { Trigger, Webhook } from "../config.ts";
import { webhookLimits } from "../limits.ts";
import { postTriggerMessage, type TriggerParts } from "../post.ts";
import { claimWebhook, recordProblem } from "../rows.ts";
import { meetsCondition } from "./filter.ts";
import type { Refusals } from "./refusals.ts";
import { authenticate, explainCredential, type ReplayKey, sendsSecret, type WebhookRequest } from "./signatures.ts";

/** All that a webhook's sender learns, since it is not a member of the room. */
export interface WebhookResult {
  jobs: number;
}

const UNKNOWN = "There is no such webhook, or the signature does not match its secret.";
const STALE = `webhook-timestamp is over ${webhookLimits.clockMinutes} minutes from this server's clock. Sign it again.`;
const UNEVALUATED = "Its when could not be evaluated. If a field can be missing, test for it first with has().";

class Repeated extends WardroomError {
  constructor() {
    super("CONFLICT", "This delivery was received before, so nothing was done.");
  }
}

/** Takes one delivery. Not every sender tries again or reports a failure, so each one that asks nothing is recorded. */
export async function receive(
  parts: TriggerParts,
  refusals: Refusals,
  name: string,
  request: WebhookRequest,
): Promise<WebhookResult> {
  const { config, clock, store } = parts.core;
  const { triggers } = config.current;
  const trigger = Object.hasOwn(triggers, name) ? triggers[name] : undefined;
  const webhook = trigger?.webhook;
  const replayKey = webhook && authenticate(webhook, request, clock.now());
  if (!trigger || !webhook || !replayKey || replayKey === "credential") {
    refusals.record(name, "credential", webhook ? explainCredential(webhook, request) : UNKNOWN);
    throw new WardroomError("UNAUTHENTICATED", UNKNOWN);
  }
  if (replayKey === "stale") {
    refusals.record(name, "stale", STALE);
    throw new WardroomError("UNAUTHENTICATED", STALE);
  }

  try {
    return await deliver(parts, refusals, { name, trigger, webhook, replayKey }, request);
  } catch (error) {
    if (error instanceof Repeated) {
      refusals.record(name, "repeat", error.message);
      // Alertmanager sends a refused alert again, and GitLab disables a webhook that keeps failing.
      if (sendsSecret(webhook)) return { jobs: 0 };
    }
    if (!(error instanceof WardroomError) || error instanceof Repeated) throw error;
    if (!["DENIED", "CONFLICT", "RATE_LIMITED", "TOO_LARGE"].includes(error.code)) throw error;
    refusals.record(name, "owner", error.message);
    await store.write((tx) => recordProblem(tx, name, error.message));
    const message = "This trigger cannot ask now. Its owner sees why with triggers_list.";
    // To a sender, a conflict means that the delivery was received before.
    throw new WardroomError(error.code === "CONFLICT" ? "DENIED" : error.code, message, {
      retryAfterMs: error.retryAfterMs,
    });
  }
}

/** Posts an authentic delivery, unless it is one that the webhook does not want. */
async function deliver(
  parts: TriggerParts,
  refusals: Refusals,
  { name, trigger, webhook, replayKey }: { name: string; trigger: Trigger; webhook: Webhook; replayKey: ReplayKey },
  { headers, body }: WebhookRequest,
): Promise<WebhookResult> {
  const { store } = parts.core;
  const claim = async (tx: Tx): Promise<void> => {
    if (!(await claimWebhook(tx, { hook: name, ...replayKey }))) throw new Repeated();
  };
  const event = (webhook.form === "github" && headers["x-github-event"]) || "";
  if (event === "ping") return store.write(claim).then(() => ({ jobs: 0 }));

  const payload = payloadOf(event, body);
  const isWanted = meetsCondition(webhook, { headers, body: payload.data });
  if (isWanted) return { jobs: (await postTriggerMessage(parts, { name, trigger, claim, payload })).jobs.length };
  // No signature covers a header, so a signed body must not get a second try under other headers.
  if (!sendsSecret(webhook) && /\bheaders\b/.test(webhook.when ?? "")) await store.write(claim);
  if (isWanted === false) refusals.record(name, "filtered", "It did not meet the webhook's when.");
  else refusals.record(name, "condition", UNEVALUATED);
  return { jobs: 0 };
}

/**
 * Returns the body as an attachment. No header is signed, so its type is taken from the body, and the event's name is
 * used only if it is a plain word.
 */
function payloadOf(event: string, body: Buffer): Attachment {
  // Unless it is told otherwise, GitHub sends its JSON as a field of a form.
  const field =
    event && body.toString("utf8", 0, 8) === "payload=" && new URLSearchParams(body.toString()).get("payload");
  const data = field ? Buffer.from(field) : body;
  const name = /^[a-z_]{1,40}$/.test(event) ? event : "payload";
  return /^\s*[[{]/.test(data.toString("utf8", 0, 100))
    ? { name: `${name}.json`, mediaType: "application/json", data }
    : { name: `${name}.txt`, mediaType: "text/plain", data };
}
