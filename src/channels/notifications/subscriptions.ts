import { randomUUID } from "node:crypto";
import { z } from "zod";
import { Handle } from "../../kernel/config/fields.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Caller } from "../../kernel/gate/caller.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { Empty } from "../../kernel/gate/results.ts";
import { findPrincipal } from "../../kernel/identity/principals.ts";
import { macOf } from "../../kernel/identity/signed.ts";
import { columns, query } from "../../kernel/store/query.ts";
import type { Reader } from "../../kernel/store/transaction.ts";
import type { PushConfig } from "./config.ts";
import { Subscription } from "./results.ts";
import type { SubscriberRow } from "./tables.ts";

const all = query((db) => db.selectFrom("push_subscribers").selectAll());
const byHandle = query((db, $: { handle: string }) =>
  db.selectFrom("push_subscribers").selectAll().where("handle", "=", $.handle),
);
const insert = query((db, $: SubscriberRow) =>
  db.insertInto("push_subscribers").values(columns($, "handle", "salt", "createdAt")),
);
const remove = query((db, $: { handle: string }) => db.deleteFrom("push_subscribers").where("handle", "=", $.handle));

export function findSubscriber(reader: Reader, handle: string): Promise<SubscriberRow | undefined> {
  return reader.get(byHandle, { handle });
}

export function allSubscribers(reader: Reader): Promise<SubscriberRow[]> {
  return reader.all(all, {});
}

/**
 * On an open ntfy server the topic acts as a password, so it is 192 bits that cannot be worked out from the handle or
 * the database.
 */
export function topicOf({ keys }: Core, { salt, createdAt }: SubscriberRow): string {
  // A phone cannot be told of a new topic, so a subscription keeps using the key that was current when it was made.
  const key = keys.madeAt(createdAt).derive("push");
  return `wardroom-${macOf(key, salt).slice(0, 32)}`;
}

export function subscriptionOf(core: Core, { ntfy }: PushConfig, subscriber: SubscriberRow): Subscription {
  const topic = topicOf(core, subscriber);
  return { topic, url: `${ntfy.replace(/\/+$/, "")}/${topic}` };
}

const name = Handle.optional().describe("For an admin: the person or agent. Default: you.");

function subscriberHandle({ principal }: Caller, named = principal.id): string {
  if (named === principal.id || principal.admin) return named;
  throw new WardroomError("DENIED", "Only an admin may do this for someone else.");
}

export function subscriberCapabilities(core: Core) {
  return [
    defineCapability({
      name: "push_subscribe",
      summary: "Turn on push for mentions and approvals, and get the private ntfy topic to subscribe to.",
      effect: "write",
      access: "inPerson",
      input: z.object({ name }),
      subject: ({ name }, caller) => name ?? caller.principal.id,
      result: Subscription,
      async commit(input, { caller }, tx) {
        const config = core.config.current;
        if (!config.push) throw new WardroomError("UNAVAILABLE", "Push is off. The operator can set push.ntfy.");
        const handle = subscriberHandle(caller, input.name);
        const kind = (await findPrincipal(tx, config, handle))?.kind;
        if (kind !== "person" && kind !== "agent")
          throw new WardroomError("NOT_FOUND", `There is no person or agent named "${handle}". Give one as name.`);
        const earlier = await tx.get(byHandle, { handle });
        const subscriber = earlier ?? { handle, salt: randomUUID(), createdAt: tx.now };
        if (!earlier) await tx.run(insert, subscriber);
        return subscriptionOf(core, config.push, subscriber);
      },
    }),
    defineCapability({
      name: "push_unsubscribe",
      summary: "Turn off push. Its topic is never used again: a later subscription gets a new one.",
      effect: "write",
      access: "inPerson",
      input: z.object({ name }),
      subject: ({ name }, caller) => name ?? caller.principal.id,
      result: Empty,
      async commit(input, { caller }, tx) {
        await tx.run(remove, { handle: subscriberHandle(caller, input.name) });
      },
    }),
  ];
}
