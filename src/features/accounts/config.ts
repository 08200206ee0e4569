import { z } from "zod";
import { AllowHttp, encrypted, Handle, HttpUrl, isLoopback, Secret } from "../../kernel/config/fields.ts";
import type { ConfigSection } from "../../kernel/config/format.ts";

const Name = z.string().min(1);
const ProviderGroups = z.array(Name);

const Oidc = z
  .strictObject({
    name: Name.max(40).default("single sign-on").describe('The button says "Continue with" and this.'),
    issuer: HttpUrl.describe("The provider's issuer. Its redirect address for Wardroom is /sign-in/oidc/callback."),
    clientId: Name.describe("Wardroom's client id at the provider."),
    clientSecret: Secret.optional().describe("Leave it out for a public client."),
    clientAuth: z.enum(["post", "basic"]).default("post").describe("How the secret is sent to the provider."),
    allowHttp: AllowHttp,
    scopes: z
      .array(Name)
      .default(["profile", "email"])
      .describe("The scopes to ask for, beside openid and offline_access."),
    offlineAccess: z
      .boolean()
      .default(true)
      .describe("Ask for a refresh token if the provider offers them, to learn within minutes that a person has left."),
    handleClaim: Name.describe("The claim that gives a new person's handle. People must be unable to edit it."),
    handleDomain: Name.optional().describe("For a claim such as ada@example.org: the domain that it must have."),
    create: z
      .union([z.enum(["nobody", "everyone"]), ProviderGroups], "must be nobody, everyone or a list of groups")
      .describe("Who gets an account at first sign-in: nobody, everyone, or members of these provider groups."),
    require: ProviderGroups.min(1).optional().describe("Only members of one of these provider groups may sign in."),
    groupsClaim: Name.default("groups").describe("The claim that lists a person's groups at the provider."),
    groups: z
      .record(Handle, ProviderGroups)
      .default({})
      .describe("For each Wardroom group, the provider groups whose members are in it."),
    admins: ProviderGroups.default([]).describe("The provider groups whose members are admins."),
    sessionHours: z
      .number()
      .positive()
      .max(8760)
      .default(12)
      .describe(
        "How long a session lasts, and how long tokens and clients work after the provider last answered for a person.",
      ),
    absenceDays: z
      .number()
      .positive()
      .max(3650)
      .default(7)
      .describe("A person for whom the provider has not answered in this long is suspended, until they sign on again."),
  })
  .superRefine(encrypted("issuer"));
export type OidcConfig = z.output<typeof Oidc>;

/** Works like `URL.origin`, and also for an app's custom scheme such as `cursor://`. */
export function originOf(address: string): string | undefined {
  const url = URL.parse(address);
  return url ? `${url.protocol}//${url.host}` : undefined;
}

function isSafe(address: string): boolean {
  const url = URL.parse(address);
  if (!url?.host || /^(javascript|data|blob|file|vbscript|about|ftp|wss?):$/.test(url.protocol)) return false;
  return url.protocol !== "http:" || isLoopback(url.hostname);
}

const Address = z.string().refine(isSafe, "must be an https address, a loopback one, or one in an app's own scheme");
const Origin = Address.refine((it) => originOf(it) === it, "must have no path, as in https://app.example.org");

const Mcp = z.strictObject({
  enabled: z.boolean().default(true).describe("Let MCP clients sign in by OAuth. Off also stops those that have."),
  register: z.boolean().default(true).describe("Let clients register by themselves. That gives no access yet."),
  redirectOrigins: z
    .array(Origin)
    .default(["cursor://anysphere.cursor-mcp"])
    .describe("Where, beside the person's own machine, a client that is not under clients may receive access."),
  documentOrigins: z
    .array(Origin.regex(/^http/, "must be an https address"))
    .default([])
    .describe("The sites from which client ID metadata documents are fetched."),
  clients: z
    .record(
      Handle,
      z.strictObject({
        name: Name.max(80).describe("Its name on the consent page."),
        redirectUris: z.array(Address).min(1).describe("Its redirect addresses. A loopback one may use any port."),
      }),
    )
    .default({})
    .describe("Clients that are registered in advance, by client id."),
  tokenMinutes: z.int().positive().max(1440).default(60).describe("How long an access token lasts."),
  days: z
    .number()
    .positive()
    .max(3650)
    .default(30)
    .describe("How long a consent lasts. Refreshing does not extend it."),
});
export type McpSignIn = z.output<typeof Mcp>;

export const SignIn = z
  .strictObject({
    oidc: Oidc.optional().describe("Single sign-on by OpenID Connect."),
    passkeys: z.boolean().optional().describe("Let people sign in with passkeys. Default: yes, unless oidc is set."),
    mcp: Mcp.prefault({}).describe("OAuth for MCP clients."),
    sessionDays: z.number().positive().max(400).default(30).describe("How long a sign-in by link or passkey lasts."),
    attemptsPerMinute: z
      .int()
      .positive()
      .default(60)
      .describe("Sign-in requests of one kind, from one address, that are taken in a minute."),
    proxies: z
      .int()
      .nonnegative()
      .optional()
      .describe(
        "How many reverse proxies of yours add to X-Forwarded-For, from which that address is then read. Default: 1 for a plain http request from a private address when publicUrl is https, and otherwise 0.",
      ),
  })
  .prefault({})
  .describe("How people and their MCP clients sign in.");

export const accountsConfig: ConfigSection = { keys: { signIn: SignIn } };

declare module "../../kernel/config/schema.ts" {
  interface FeatureKeys {
    signIn: typeof SignIn;
  }
}
