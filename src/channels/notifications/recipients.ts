import type { Config } from "../../kernel/config/schema.ts";
import { query } from "../../kernel/store/query.ts";
import type { Reader } from "../../kernel/store/transaction.ts";
import { whoWants } from "./choices.ts";
import { allDevices } from "./devices.ts";
import type { Kind, Way } from "./results.ts";
import { allSubscribers } from "./subscriptions.ts";

/** One place where someone is notified: their ntfy topic, one of their browsers, or their mailbox. */
export interface Recipient {
  handle: string;
  way: Way;
  /** For Web Push: the device's id. */
  device?: string;
  /** It is told of nothing from before this time. */
  since: number;
}

const anyDevice = query((db) => db.selectFrom("push_devices").select("id").limit(1));
const withEmail = query((db) =>
  db.selectFrom("principals").select("handle").where("email", "is not", null).where("disabled", "=", 0),
);
/** Mentions are looked for all day, and few people have them mailed, so this does not read everyone. */
const withMailedMentions = query((db) =>
  db
    .selectFrom("notification_choices")
    .select("handle")
    .where("kind", "=", "mention")
    .where("way", "=", "email")
    .where("wanted", "=", 1),
);

export async function mayHaveRecipients(reader: Reader, { push, email }: Config): Promise<boolean> {
  return !!push || !!email || (await reader.get(anyDevice, {})) !== undefined;
}

/** Returns, by handle, all the places that want this kind of notification. */
export async function recipientsOf(reader: Reader, config: Config, kind: Kind): Promise<Map<string, Recipient[]>> {
  const [topics, devices, mailboxes, wants] = await Promise.all([
    config.push ? allSubscribers(reader) : [],
    allDevices(reader),
    config.email ? reader.all(kind === "mention" ? withMailedMentions : withEmail, {}) : [],
    whoWants(reader, kind),
  ]);
  const all = [
    ...topics.map(({ handle, createdAt }): Recipient => ({ handle, way: "push", since: createdAt })),
    ...devices.map(({ handle, id, createdAt }): Recipient => ({ handle, way: "push", device: id, since: createdAt })),
    ...mailboxes.map(({ handle }): Recipient => ({ handle, way: "email", since: 0 })),
  ];
  const byHandle = new Map<string, Recipient[]>();
  for (const to of all) if (wants(to.handle, to.way)) byHandle.set(to.handle, [...(byHandle.get(to.handle) ?? []), to]);
  return byHandle;
}

/** A notification that has yet to be queued. */
export interface NewNotification {
  to: Recipient;
  kind: Kind;
  /** The id of the event or the approval. */
  id: string;
  /** What it is about. Nobody is told twice of the same occasion. */
  occasion: string;
}

/** What one search has claimed. Only one server gets each notification. */
export interface Found {
  notifications: NewNotification[];
  /** There may be more to claim. */
  more: boolean;
}

export interface Search {
  config: Config;
  /** Returns whether this person has Wardroom open. Mail is for those who are away. */
  isPresent(handle: string): boolean;
}
