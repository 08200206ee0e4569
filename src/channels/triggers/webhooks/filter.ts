import { type Condition, compileCondition } from "../../../kernel/config/condition.ts";
import type { Webhook } from "../config.ts";
import { CREDENTIAL_HEADERS, type WebhookRequest } from "./signatures.ts";

const HIDDEN = [...Object.values(CREDENTIAL_HEADERS), "cookie"];

const conditions = new WeakMap<Webhook, Condition>();

/** Returns whether a delivery meets its webhook's `when`, or undefined if that cannot be evaluated for it. */
export function meetsCondition(webhook: Webhook, { headers, body }: WebhookRequest): boolean | undefined {
  if (webhook.when === undefined) return true;
  const condition = conditions.get(webhook) ?? compileCondition(webhook.when);
  conditions.set(webhook, condition);
  const shown = Object.fromEntries(Object.entries(headers).filter(([name]) => !HIDDEN.includes(name)));
  try {
    return condition({ payload: parsed(body), headers: shown });
  } catch {
    // A payload can be nested more deeply than the stack allows.
    return undefined;
  }
}

/** Returns the body's JSON value, or else its text. Decoding drops a byte order mark. */
function parsed(body: Buffer): unknown {
  const text = new TextDecoder().decode(body);
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
