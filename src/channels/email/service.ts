import { withdrawLoginLink } from "../../features/accounts/login-links.ts";
import type { Delivery } from "../../kernel/channels/channel.ts";
import { OutboxSender } from "../../kernel/channels/outbox-sender.ts";
import { every, HOUR, MINUTE, SECOND } from "../../kernel/clock.ts";
import { asWardroomError } from "../../kernel/errors.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { RateLimit } from "../../kernel/gate/rates.ts";
import { findPersonByEmail } from "../../kernel/identity/email-addresses.ts";
import type { Service } from "../../kernel/service.ts";
import { inBackground } from "../../kernel/store/sweep.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { sendAudited } from "../notifications/audited-send.ts";
import { emailOutbox, type Mail } from "./channel.ts";
import { writeLetter } from "./letters.ts";
import { emailLimits } from "./limits.ts";
import { sendLetter } from "./smtp.ts";

const POLL_MS = 15 * SECOND;

export interface Email extends Service {
  /** Queues an invitation for a new person who has an address. Returns false if this server sends no mail. */
  invite(tx: Tx, handle: string): Promise<boolean>;
  /** Queues a sign-in link for whoever has this address. It tells the caller nothing, not even by how long it takes. */
  requestSignInLink(address: string): void;
}

export function createEmail(core: Core): Email {
  const { config, store, clock, log } = core;
  const signInRate = new RateLimit(core, "sign-in mails", HOUR);
  const sender = new OutboxSender(core, emailOutbox, (delivery) => send(core, delivery));
  const poll = (): void => void (config.current.email && sender.poll());
  let stopPolling = (): void => {};

  async function queueSignInLink(address: string): Promise<void> {
    const person = await findPersonByEmail(store, config.current, address);
    if (!person) return;
    // Requests within the same minute, as from a double click, share one mail.
    const id = `sign-in:${person.id}:${Math.floor(clock.now() / MINUTE)}`;
    if ((await emailOutbox.find(store, id)) || signInRate.take(person.id, emailLimits.signInLinksPerHour) > 0) return;
    await store.write((tx) => emailOutbox.enqueue(tx, { id, destination: person.id, payload: { kind: "sign-in" } }));
  }

  return {
    capabilities: [],
    async invite(tx, handle) {
      if (!config.current.email) return false;
      await emailOutbox.enqueue(tx, {
        id: `invitation:${handle}`,
        destination: handle,
        payload: { kind: "invitation" },
      });
      return true;
    },
    requestSignInLink: (address) => inBackground(queueSignInLink(address), log),
    start() {
      stopPolling = every(clock, POLL_MS, poll);
      poll();
    },
    async close() {
      stopPolling();
      await sender.close();
    },
  };
}

async function send(core: Core, delivery: Delivery<Mail>): Promise<void> {
  const { email } = core.config.current;
  const letter = email && (await core.store.write((tx) => writeLetter(core, tx, delivery)));
  if (!letter) return;
  try {
    await sendAudited(core, "email_send", delivery, () => sendLetter(email, letter));
  } catch (error) {
    const { loginLink } = letter;
    // Each attempt makes a link of its own, since none is stored in the clear.
    if (loginLink && !asWardroomError(error).inDoubt) await core.store.write((tx) => withdrawLoginLink(tx, loginLink));
    throw error;
  }
}
