import { columns, query } from "../../../kernel/store/query.ts";
import type { Reader, Tx } from "../../../kernel/store/transaction.ts";
import type { SlackChannelRow } from "../tables.ts";

/** The part of a Slack conversation's state that Wardroom acts on. */
export interface ChannelState {
  /** False once the app has left it. Wardroom then no longer learns who reads it. */
  joined: boolean;
  name: string;
  /** For a direct message: the user on the other side. */
  directWith?: string | undefined;
  /** Any full member of the workspace can read it, without joining. */
  isPublic: boolean;
  /** It is shared, or about to be, with another organisation or with another workspace of this one. */
  sharedWith?: "organisation" | "workspace" | undefined;
  /** Its members' ids, without the app's own. */
  members: string[];
}

export type SlackChannel = Omit<SlackChannelRow, "state"> & { state: ChannelState };

const byId = query((db, $: { id: string }) => db.selectFrom("slack_channels").selectAll().where("id", "=", $.id));
const allIds = query((db) => db.selectFrom("slack_channels").select("id"));
const upsert = query((db, $: SlackChannelRow) =>
  db
    .insertInto("slack_channels")
    .values(columns($, "id", "state", "exposed"))
    .onConflict((conflict) => conflict.column("id").doUpdateSet(columns($, "state", "exposed"))),
);

export async function findChannel(reader: Reader, id: string): Promise<SlackChannel | undefined> {
  const row = await reader.get(byId, { id });
  return row && { ...row, state: JSON.parse(row.state) };
}

export async function knownChannelIds(reader: Reader): Promise<string[]> {
  return (await reader.all(allIds, {})).map(({ id }) => id);
}

export async function saveChannel(tx: Tx, channel: SlackChannel): Promise<void> {
  await tx.run(upsert, { ...channel, state: JSON.stringify(channel.state) });
}
