import { z } from "zod";
import { AllowHttp, encrypted, Handle, HttpUrl, Secret } from "../../kernel/config/fields.ts";
import type { ConfigSection } from "../../kernel/config/format.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { refusalSettings } from "../bridge/refusal-limiter.ts";

export const SlackUserId = z.string().regex(/^[UWB][A-Z\d]{2,30}$/, "must be a Slack member id, such as U012AB3CD");

const Icon = z.union([z.string().regex(/^:[\w+'-]+:$/), HttpUrl], {
  error: "must be an emoji, such as :pencil:, or the address of an image",
});

const Settings = z.strictObject({
  botToken: Secret.describe("The app's bot token, which begins with xoxb-."),
  appToken: Secret.optional().describe("For Socket Mode: an app-level token with connections:write."),
  signingSecret: Secret.optional().describe("For the Events API, at POST /slack/events: the app's signing secret."),
  defaultAgent: Handle.optional().describe(
    "The agent that answers when a mention or a direct message names none. Default: the only agent in this file, if there is one.",
  ),
  membersAreLocal: z
    .boolean()
    .default(false)
    .describe(
      "States that the workspace's full members, and the apps that they install, may read internal data even without a Wardroom account.",
    ),
  links: z
    .record(SlackUserId, Handle)
    .default({})
    .describe("Full members who stand for a person although their email addresses differ, by Slack member id."),
  senders: z
    .array(SlackUserId)
    .default([])
    .describe("The ids of guests, bots and others without an account that Wardroom listens to. All others are denied."),
  icons: z.record(Handle, Icon).default({}).describe("An emoji or an image for each agent. Default: the app's icon."),
  statusSeconds: z.number().positive().default(1).describe("How long a job runs before it shows its status."),
  timeoutSeconds: z.number().positive().default(10).describe("How long a call to Slack may take."),
  ...refusalSettings,
  apiUrl: HttpUrl.default("https://slack.com/api/").describe("The address of Slack's Web API."),
  allowHttp: AllowHttp,
});
export type SlackConfig = z.output<typeof Settings>;

export const SlackSection = Settings.superRefine(encrypted("apiUrl"))
  .refine(
    ({ appToken, signingSecret }) => appToken || signingSecret,
    "needs an appToken for Socket Mode, or a signingSecret for the Events API",
  )
  .optional()
  .describe("Connects a Slack app, through which all agents take part in a workspace.");

export const slackConfig: ConfigSection = { keys: { slack: SlackSection } };

declare module "../../kernel/config/schema.ts" {
  interface FeatureKeys {
    slack: typeof SlackSection;
  }
}

export function requireSlackConfig({ slack }: { slack?: SlackConfig | undefined }): SlackConfig {
  if (slack) return slack;
  throw new WardroomError("NOT_FOUND", "Slack is not set up. Run: wardroom slack setup");
}
