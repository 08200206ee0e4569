import { z } from "zod";
import { AllowHttp, encrypted, HttpUrl, Secret } from "../../kernel/config/fields.ts";
import type { ConfigSection } from "../../kernel/config/format.ts";

export const DEFAULT_PER_MINUTE = 10;

export const Push = z
  .strictObject({
    ntfy: HttpUrl.refine(
      // If the address had a topic, ntfy would publish our JSON there as text, and reveal the subscriber's secret
      // topic.
      (url) => !URL.canParse(url) || new URL(url).pathname === "/",
      "must be the server's address alone, without a topic",
    ).describe("The address of the ntfy server, without a topic."),
    token: Secret.optional().describe("An ntfy access token that may write to the topics wardroom-*."),
    allowHttp: AllowHttp,
    perMinute: z
      .int()
      .positive()
      .default(DEFAULT_PER_MINUTE)
      .describe("Notifications that one subscriber gets in a minute, of mentions and of approvals each."),
  })
  .superRefine(encrypted("ntfy"))
  .optional()
  .describe("Tells subscribers of mentions and approvals through ntfy, with ids and a link only.");

export type PushConfig = NonNullable<z.output<typeof Push>>;

const WebPush = z
  .strictObject({
    services: z
      .array(
        z.string().regex(/^https?:\/\/[^/]+$/, "must be an origin with no path, such as https://*.push.example.org"),
      )
      .default([
        "https://fcm.googleapis.com",
        "https://jmt17.google.com",
        "https://*.push.services.mozilla.com",
        "https://*.push.apple.com",
        "https://*.notify.windows.com",
      ])
      .describe("The browsers' push services to which Wardroom may post. An empty list turns Web Push off."),
  })
  .prefault({})
  .describe("Notifies the browsers of those who turn it on, with an id and a link only, encrypted for that browser.");

export const pushConfig: ConfigSection = { keys: { push: Push, webPush: WebPush } };

declare module "../../kernel/config/schema.ts" {
  interface FeatureKeys {
    push: typeof Push;
    webPush: typeof WebPush;
  }
}
