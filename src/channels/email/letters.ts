import { hasSignOnOrPasskey, issueLoginLink } from "../../features/accounts/login-links.ts";
import { approvalById, approvalState, approvalsOfJob, mayDecide } from "../../kernel/approvals/rows.ts";
import type { Delivery } from "../../kernel/channels/channel.ts";
import { MINUTE } from "../../kernel/clock.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { findPrincipal, type Principal } from "../../kernel/identity/principals.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { headlineOf } from "../notifications/wording.ts";
import type { Mail } from "./channel.ts";
import { emailLimits } from "./limits.ts";
import type { Letter } from "./smtp.ts";

type Words = Omit<Letter, "to">;

/** Returns the mail as it is to be sent now, with any link that signs in. Returns nothing if it is no longer wanted. */
export async function writeLetter(core: Core, tx: Tx, delivery: Delivery<Mail>): Promise<Letter | undefined> {
  const person = await findPrincipal(tx, core.config.current, delivery.destination);
  const words = person?.email && (await wordsOf(core, tx, person, delivery));
  return person?.email && words ? { to: person.email, ...words } : undefined;
}

async function wordsOf(
  core: Core,
  tx: Tx,
  person: Principal,
  { payload: mail, at }: Delivery<Mail>,
): Promise<Words | undefined> {
  const home = core.publicUrl();
  if (mail.kind === "invitation" || mail.kind === "sign-in") {
    // A mailbox must not open an account that has a stronger way in.
    if (await hasSignOnOrPasskey(tx, core.config.current, person.id)) return undefined;
    return mail.kind === "invitation" ? invitation(core, tx, person) : signInLink(core, tx, person, at);
  }
  const id = mail.kind === "approval" ? await waitingOnCard(tx, person, mail.id) : mail.id;
  if (id === undefined) return undefined;
  const { title, path } = headlineOf({ kind: mail.kind, id });
  const text = `${title}. Sign in to see it:\n\n${home}/${path}\n\nChoose which mails you get: ${home}/#/notifications\n`;
  return { subject: `Wardroom: ${title}`, text };
}

/** One mail stands for a whole card. Returns the id of an approval on it that still waits for this person. */
async function waitingOnCard(tx: Tx, person: Principal, id: string): Promise<string | undefined> {
  const named = await approvalById(tx, id);
  if (!named) return undefined;
  const others = named.job ? await approvalsOfJob(tx, named.job) : [];
  return [named, ...others.filter(({ card }) => card === named.card)].find(
    (approval) => approvalState(approval, tx.now) === "pending" && mayDecide(person, approval),
  )?.id;
}

async function invitation(core: Core, tx: Tx, { id }: Principal): Promise<Words> {
  const { link } = await issueLoginLink(core, tx, id);
  return {
    loginLink: link,
    subject: "You are invited to Wardroom",
    text:
      `You have an account named ${id} on Wardroom, where your team works with AI agents. Sign in here:\n\n${link}\n\n` +
      `The link works once, and for a day. After that, go to ${core.publicUrl()}\n`,
  };
}

async function signInLink(core: Core, tx: Tx, { id }: Principal, askedAt: number): Promise<Words | undefined> {
  const minutes = emailLimits.signInLinkMinutes;
  if (tx.now - askedAt > minutes * MINUTE) return undefined;
  const { link } = await issueLoginLink(core, tx, id, minutes * MINUTE);
  return {
    loginLink: link,
    subject: "Your link to sign in to Wardroom",
    text:
      `Sign in as ${id}:\n\n${link}\n\n` +
      `The link works once, and for ${minutes} minutes. If you did not ask for it, you can ignore this mail.\n`,
  };
}
