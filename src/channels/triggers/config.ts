import { Cron } from "croner";
import { z } from "zod";
import { unknownVariables } from "../../kernel/config/condition.ts";
import { Handle, Secret, TimeZone } from "../../kernel/config/fields.ts";
import type { ConfigSection } from "../../kernel/config/format.ts";
import { messageOf } from "../../kernel/errors.ts";

function scheduleOf(cron: string, timezone: string): Cron {
  return new Cron(cron, { timezone, mode: "5-part" });
}

/** Returns a schedule's first time after `after`, or infinity if it has none. */
export function nextTick(
  { cron, timezone }: { cron?: string | null | undefined; timezone: string },
  after: number,
): number {
  return (cron && scheduleOf(cron, timezone).nextRun(new Date(after))?.getTime()) || Number.POSITIVE_INFINITY;
}

function cronProblem(cron: string): string | undefined {
  // Croner would take a text with a colon for a single date.
  if (!/^(@\w+|([^\s:]+\s+){4}[^\s:]+)$/.test(cron)) return "it needs minute, hour, day, month and weekday";
  try {
    return scheduleOf(cron, "UTC").nextRun() ? undefined : "no date ever matches it";
  } catch (error) {
    return messageOf(error).replace(/^CronPattern: |\.$/g, "");
  }
}

export const CronLine = z.string().superRefine((cron, context) => {
  const problem = cronProblem(cron.trim());
  if (problem) context.addIssue(`is not a cron line such as "0 9 * * 1-5": ${problem}`);
});

const When = z.string().superRefine((source, context) => {
  try {
    const unknown = unknownVariables(source, /^(payload|headers)(\.|$)/);
    if (unknown.length > 0) context.addIssue(`reads ${unknown.join(", ")}, but is given only payload and headers`);
  } catch (error) {
    context.addIssue(`is not a valid condition: ${messageOf(error)}`);
  }
});

/** Standard Webhooks writes its secret as base64 behind a prefix. */
export function signingKeyOf({ secret, form }: Pick<Webhook, "secret" | "form">): Buffer {
  return form === "standard" && secret.startsWith("whsec_")
    ? Buffer.from(secret.slice("whsec_".length), "base64")
    : Buffer.from(secret);
}

export function secretsOf({ secret, previousSecret }: Webhook): string[] {
  return previousSecret ? [secret, previousSecret] : [secret];
}

const Webhook = z.strictObject({
  secret: Secret.describe(
    "The key with which the sender signs, or the token that it sends: at least 16 bytes, and this trigger's alone.",
  ),
  previousSecret: Secret.optional().describe("During a rotation: accepted beside secret."),
  form: z
    .enum(["standard", "github", "sentry", "gitlab", "bearer"])
    .default("standard")
    .describe(
      "How a sender proves itself: by signing as Standard Webhooks, GitHub or Sentry does, or by sending the secret as GitLab does or as a bearer token.",
    ),
  when: When.optional().describe("A CEL condition over payload and headers. A delivery that fails it asks nothing."),
});
export type Webhook = z.output<typeof Webhook>;

const Trigger = z
  .strictObject({
    owner: Handle.describe("The person in whose name it asks. They must be a member of the room."),
    room: z.string().min(1).max(255).describe("The room in which it asks."),
    text: z.string().min(1).max(16_000).describe("What it says. Only mentions in this text ask an agent."),
    cron: CronLine.optional().describe("A schedule: minute, hour, day, month and weekday."),
    timezone: TimeZone.default("UTC").describe("The time zone of the schedule."),
    catchUpMinutes: z
      .int()
      .min(1)
      .max(10_080)
      .default(60)
      .describe("Of the ticks that no server was there for, the latest runs if it is at most this late."),
    webhook: Webhook.refine((webhook) => signingKeyOf(webhook).length >= 16, {
      path: ["secret"],
      error: "is shorter than 16 bytes. Make one with: openssl rand -hex 32",
    })
      .refine(({ previousSecret: secret, form }) => !secret || signingKeyOf({ secret, form }).length >= 16, {
        path: ["previousSecret"],
        error: "is shorter than 16 bytes",
      })
      .optional()
      .describe("Runs on each authentic POST to /hooks/NAME."),
  })
  .refine(({ cron, webhook }) => (cron === undefined) !== !webhook, "needs either cron or webhook, and not both");
export type Trigger = z.output<typeof Trigger>;

export const Triggers = z
  .record(Handle, Trigger)
  .superRefine((triggers, context) => {
    const secrets = new Set<string>();
    for (const [name, { webhook }] of Object.entries(triggers)) {
      if (webhook && secretsOf(webhook).some((secret) => secrets.has(secret))) {
        const message =
          "is also another trigger's, so a delivery to one could be replayed to the other. Make a new one";
        context.addIssue({ code: "custom", path: [name, "webhook", "secret"], message });
      }
      for (const secret of webhook ? secretsOf(webhook) : []) secrets.add(secret);
    }
  })
  .default({})
  .describe("Schedules and webhooks that ask in a person's name, by name.");

export const triggersConfig: ConfigSection = { keys: { triggers: Triggers } };

declare module "../../kernel/config/schema.ts" {
  interface FeatureKeys {
    triggers: typeof Triggers;
  }
}
