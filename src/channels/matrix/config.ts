import { z } from "zod";
import { AllowHttp, encrypted, Handle, HttpUrl, Secret } from "../../kernel/config/fields.ts";
import type { ConfigSection } from "../../kernel/config/format.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { refusalSettings } from "../bridge/refusal-limiter.ts";

const SERVER_NAME = String.raw`(?:[A-Za-z0-9.-]{1,230}|\[[\dA-Fa-f:.]{2,45}\])(?::\d{1,5})?`;

const ServerName = z.string().regex(new RegExp(`^${SERVER_NAME}$`), "must be a server name, such as example.org");

export const Mxid = z
  .string()
  .max(255)
  .regex(new RegExp(`^@[!-9;-~]+:${SERVER_NAME}$`), "must be a full Matrix id, such as @ada:example.org");

/** A server name may hold a colon, and a localpart may not. */
export function splitMxid(mxid: string): { localpart: string; server: string } {
  const colon = mxid.indexOf(":");
  return { localpart: mxid.slice(1, colon), server: mxid.slice(colon + 1) };
}

const listing = {
  senders: z.array(Mxid).default([]).describe("The full Matrix ids that Wardroom listens to. All others are denied."),
  trusted: z.boolean().default(false).describe("The words of the listed senders are not untrusted."),
};

const Bridge = z.strictObject({
  prefixes: z
    .array(z.string().regex(/^[a-z0-9._=/+-]+$/, "must be the start of a localpart, without the @, such as slack_"))
    .min(1)
    .describe("How the localparts of the bridge's users begin, its bot's included: [slack_, slackbot]."),
  ...listing,
});

const Settings = z.strictObject({
  homeserver: HttpUrl.describe("The address of the homeserver's client API."),
  serverName: ServerName.describe("The homeserver's name: what follows the colon in its users' ids."),
  asToken: Secret.describe("The registration's as_token, with which Wardroom calls the homeserver."),
  hsToken: Secret.describe("The registration's hs_token, with which the homeserver calls Wardroom."),
  previousAsToken: Secret.optional().describe("During a rotation: used for as long as the homeserver refuses asToken."),
  previousHsToken: Secret.optional().describe("During a rotation: accepted beside hsToken."),
  allowHttp: AllowHttp,
  federates: z
    .boolean()
    .default(true)
    .describe(
      "False states that the homeserver federates with nobody, so that rooms which need no invitation may hold internal data too.",
    ),
  federation: z.record(ServerName, z.strictObject(listing)).default({}).describe("Other homeservers, by server name."),
  bridges: z.record(Handle, Bridge).default({}).describe("Bridges on this homeserver, by a name of your choice."),
  localUsers: z
    .array(Mxid)
    .default([])
    .describe("Your own users whose names look like a bridge's, such as @signal_ops:example.org."),
  links: z
    .record(Mxid, Handle)
    .default({})
    .describe("Matrix ids that stand for a person, whose groups, budget and approvals then apply."),
  placeholderSeconds: z.number().positive().default(5).describe("How long a job runs before it shows a placeholder."),
  pinJobs: z.boolean().default(false).describe("Pin a job's placeholder while it runs, where the agent has the power."),
  reconcileSeconds: z
    .int()
    .positive()
    .default(300)
    .describe("How often each room is checked for events that were lost."),
  ...refusalSettings,
});
export type MatrixConfig = z.output<typeof Settings>;

function checkSenders({ serverName, federation, bridges }: MatrixConfig, context: z.RefinementCtx): void {
  const refuse = (message: string, ...path: (string | number)[]): void =>
    context.addIssue({ code: "custom", path, message });
  for (const [name, { senders }] of Object.entries(federation)) {
    if (name === serverName) refuse("is this homeserver, whose users need no listing", "federation", name);
    senders.forEach((sender, index) => {
      if (splitMxid(sender).server !== name) refuse(`is not a user of ${name}`, "federation", name, "senders", index);
    });
  }
  for (const [name, { prefixes, senders }] of Object.entries(bridges)) {
    senders.forEach((sender, index) => {
      const { localpart, server } = splitMxid(sender);
      if (server === serverName && prefixes.some((prefix) => localpart.startsWith(prefix))) return;
      refuse(`is not a user of ${serverName} under this bridge's prefixes`, "bridges", name, "senders", index);
    });
  }
}

export const MatrixSection = Settings.superRefine(encrypted("homeserver"))
  .superRefine(checkSenders)
  .optional()
  .describe("Makes Wardroom an application service of a Matrix homeserver.");

export const matrixConfig: ConfigSection = { keys: { matrix: MatrixSection } };

declare module "../../kernel/config/schema.ts" {
  interface FeatureKeys {
    matrix: typeof MatrixSection;
  }
}

export function requireMatrixConfig({ matrix }: { matrix?: MatrixConfig | undefined }): MatrixConfig {
  if (matrix) return matrix;
  throw new WardroomError("UNAVAILABLE", "Matrix is not set up. Run: wardroom matrix setup");
}
