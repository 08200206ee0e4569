import { SECOND } from "../../kernel/clock.ts";
import { isLoopback } from "../../kernel/config/fields.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { EmailConfig } from "./config.ts";
import { emailLimits } from "./limits.ts";

export interface Letter {
  to: string;
  subject: string;
  text: string;
  /** The link in its text that signs in, if it has one. */
  loginLink?: string;
}

/** The mail server certainly did not take the mail, and may take it later. */
export class NotSentYet extends WardroomError {}

interface SmtpFailure extends Error {
  code?: string;
  responseCode?: number;
  command?: string;
}

async function transportFor({ smtp, allowUnencrypted }: EmailConfig) {
  const { createTransport } = await import("nodemailer");
  const { protocol, hostname, port, username, password } = new URL(smtp);
  const [secure, isLocal, timeout] = [protocol === "smtps:", isLoopback(hostname), emailLimits.answerSeconds * SECOND];
  return createTransport({
    ...{ host: hostname.replace(/^\[|\]$/g, ""), port: Number(port || (secure ? 465 : 587)), secure },
    ...(username && { auth: { user: decodeURIComponent(username), pass: decodeURIComponent(password) } }),
    requireTLS: !isLocal && !allowUnencrypted,
    // A relay on this machine usually has a certificate of its own making.
    tls: { rejectUnauthorized: !isLocal },
    ...{ dnsTimeout: timeout, connectionTimeout: timeout, greetingTimeout: timeout, socketTimeout: timeout },
  });
}

/** Makes one attempt. Throws UNAVAILABLE unless the mail server took the mail. */
export async function sendLetter(settings: EmailConfig, { to, subject, text }: Letter): Promise<void> {
  const transport = await transportFor(settings);
  // The message starts to flow only once the mail server has accepted the envelope and asked for the text.
  let hasBegun = false;
  transport.use("stream", ({ message }, done) => {
    message.processFunc((stream) => stream.once("resume", () => (hasBegun = true)));
    done();
  });
  try {
    const headers = { "Auto-Submitted": "auto-generated" };
    await transport.sendMail({ from: settings.from, to: { name: "", address: to }, subject, text, headers });
  } catch (cause) {
    const { responseCode, command } = cause as SmtpFailure;
    const inDoubt = hasBegun && !responseCode;
    // A refused sign-in or sender is the operator's to mend, so the mail waits for that.
    const isRejected = (responseCode ?? 0) >= 500 && (command === "RCPT TO" || command === "DATA");
    const Failure = inDoubt || isRejected ? WardroomError : NotSentYet;
    throw new Failure("UNAVAILABLE", describeFailure(cause as SmtpFailure), { inDoubt });
  }
}

/** Connects and signs in, but sends nothing. Returns the problem, if there is one. */
export async function checkMailServer(settings: EmailConfig): Promise<string | undefined> {
  return (await transportFor(settings)).verify().then(() => undefined, describeFailure);
}

function describeFailure({ code, command, message }: SmtpFailure): string {
  const said = `(${message.slice(0, 300)})`;
  if (code === "EAUTH") return `The mail server refused the user name or password ${said}. Check email.smtp.`;
  if (code === "ETLS")
    return `The mail server offers no working TLS ${said}. Turn that on there, or set email.allowUnencrypted.`;
  if (message.includes("wrong version number"))
    return "The mail server does not begin with TLS on this port. In email.smtp, use smtp:// or its TLS port, usually 465.";
  if (message.includes("Greeting never received"))
    return "The port is open, but no mail server greeted Wardroom. Check the port in email.smtp. Port 465 needs smtps://.";
  if (command === "MAIL FROM") return `The mail server refused the sender ${said}. Check email.from and email.smtp.`;
  if (code === "EENVELOPE" || code === "EMESSAGE") return `The mail server refused the mail ${said}.`;
  return `The mail server did not answer ${said}. Check email.smtp, and that it is running.`;
}
