import { columns, query } from "../../../kernel/store/query.ts";
import type { Reader, Tx } from "../../../kernel/store/transaction.ts";
import { type Incoming, messageId, type SlackFile } from "../api/payloads.ts";
import type { SlackEventRow } from "../tables.ts";

/** Bounds the memory and the time of one commit's work. */
const BATCH = 100;

const insert = query((db, $: Pick<SlackEventRow, "id" | "lane" | "payload" | "at">) =>
  db
    .insertInto("slack_events")
    .values(columns($, "id", "lane", "payload", "at"))
    .onConflict((conflict) => conflict.doNothing()),
);
const byId = query((db, $: { id: string }) => db.selectFrom("slack_events").selectAll().where("id", "=", $.id));
const lanes = query((db) => db.selectFrom("slack_events").select("lane").distinct().where("payload", "is not", null));
const waiting = query((db, $: { lane: string }) =>
  db
    .selectFrom("slack_events")
    .select(["payload", "at"])
    .where("payload", "is not", null)
    .where("lane", "=", $.lane)
    .orderBy("seq")
    .limit(BATCH),
);
const clearPayload = query((db, $: { id: string }) =>
  db.updateTable("slack_events").set({ payload: null }).where("id", "=", $.id).where("payload", "is not", null),
);
const setCopy = query((db, $: Pick<SlackEventRow, "id" | "sender" | "event" | "files">) =>
  db
    .updateTable("slack_events")
    .set(columns($, "sender", "event", "files"))
    .where("id", "=", $.id),
);
const clearFiles = query((db, $: { id: string }) =>
  db.updateTable("slack_events").set({ files: null }).where("id", "=", $.id),
);

/** An event with the time at which it was stored. */
export type Received = Incoming & { at: number };

/** Each conversation's events are handled in order. A click does not wait behind them, so that Stop always works. */
export function laneOf(incoming: Incoming): string {
  if (incoming.kind === "user") return "users";
  return incoming.kind === "click" ? `clicks ${incoming.user}` : incoming.channel;
}

/** Stores an event, unless it has come before. */
export function addToInbox(tx: Tx, incoming: Incoming): void {
  tx.send(insert, { id: incoming.id, lane: laneOf(incoming), payload: JSON.stringify(incoming), at: tx.now });
}

export async function waitingLanes(reader: Reader): Promise<string[]> {
  return (await reader.all(lanes, {})).map(({ lane }) => lane);
}

/** Returns the oldest events of a lane that have not been handled. */
export async function waitingIn(reader: Reader, lane: string): Promise<Received[]> {
  return (await reader.all(waiting, { lane })).map(({ payload, at }) => ({ ...JSON.parse(payload ?? ""), at }));
}

/** Deletes an event's content. Returns false if this server or another had handled it already. */
export async function markHandled(tx: Tx, id: string): Promise<boolean> {
  return (await tx.run(clearPayload, { id })) > 0;
}

/** Makes sure that a message is not handled, even if Slack delivers it after its deletion. */
export async function markDeleted(tx: Tx, channel: string, ts: string): Promise<void> {
  const id = messageId(channel, ts);
  tx.send(insert, { id, lane: channel, payload: null, at: tx.now });
  await markHandled(tx, id);
  forgetFiles(tx, channel, ts);
}

export function findMessage(reader: Reader, channel: string, ts: string): Promise<SlackEventRow | undefined> {
  return reader.get(byId, { id: messageId(channel, ts) });
}

/** Records Wardroom's copy of a message, and the files that were not fetched with it. */
export function recordCopy(tx: Tx, id: string, sender: string, event: number, files: SlackFile[]): void {
  tx.send(setCopy, { id, sender, event, files: files.length > 0 ? JSON.stringify(files) : null });
}

export function forgetFiles(tx: Tx, channel: string, ts: string): void {
  tx.send(clearFiles, { id: messageId(channel, ts) });
}
