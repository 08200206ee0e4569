import { z } from "zod";

export const Kind = z.enum(["approval", "mention", "budget"]);
export type Kind = z.infer<typeof Kind>;

export const Way = z.enum(["push", "email"]).describe("`push` is ntfy and Web Push alike.");
export type Way = z.infer<typeof Way>;

const wanted = z.object({ approval: z.boolean(), mention: z.boolean(), budget: z.boolean() });
export const Choices = z.object({ push: wanted, email: wanted });
export type Choices = z.infer<typeof Choices>;

export const Subscription = z.object({ topic: z.string(), url: z.string() });
export type Subscription = z.infer<typeof Subscription>;

export const PushStatus = z.object({
  available: z.boolean().describe("The operator has set `push.ntfy`."),
  subscription: Subscription.nullable(),
  webPush: z
    .object({
      key: z.string().describe("The `applicationServerKey` with which a browser subscribes."),
      devices: z.int().describe("How many of your browsers get Web Push."),
      here: z.boolean().describe("The given `endpoint` is one of them."),
    })
    .optional()
    .describe("Absent if the operator has turned Web Push off."),
  sendsEmail: z.boolean().describe("The operator has set `email`."),
  choices: Choices,
});
export type PushStatus = z.infer<typeof PushStatus>;
