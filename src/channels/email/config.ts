import { z } from "zod";
import { Secret } from "../../kernel/config/fields.ts";
import type { ConfigSection } from "../../kernel/config/format.ts";

const Email = z
  .strictObject({
    smtp: Secret.refine(
      (url) => URL.canParse(url) && /^smtps?:\/\/[^/?#]+\/?$/.test(url) && URL.canParse(url.replace(/^smtp/, "http")),
      "must be an address such as smtp://user:password@mail.example.org:587, with any /, ?, # or % in the password percent-encoded",
    ).describe("The mail server: `smtp://` for STARTTLS (port 587 by default), or `smtps://` for TLS (port 465)."),
    from: z
      .string()
      .regex(/^([^<>\r\n]*<[^<>\s@]+@[^<>\s@]+>|[^<>\s@]+@[^<>\s@]+)$/, "must be an email address, or Name <address>")
      .describe("The sender of every mail."),
    allowUnencrypted: z
      .boolean()
      .default(false)
      .describe("Accept a mail server beyond this machine that has no TLS. Sign-in links then travel unencrypted."),
    signInLinks: z
      .boolean()
      .default(true)
      .describe("Let a person who has neither sign-on nor a passkey ask for a sign-in link by email."),
  })
  .optional()
  .describe("Sends invitations, sign-in links and notifications. No mail holds a message's text or a call's input.");

export type EmailConfig = NonNullable<z.output<typeof Email>>;

export const emailConfig: ConfigSection = {
  keys: { email: Email },
  warnings: ({ email, publicUrl }) =>
    email && !publicUrl ? ["email is set but publicUrl is not, so links in mails may work only on this machine."] : [],
};

declare module "../../kernel/config/schema.ts" {
  interface FeatureKeys {
    email: typeof Email;
  }
}
