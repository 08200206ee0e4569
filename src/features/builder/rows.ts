import { sql } from "kysely";
import { z } from "zod";
import { deleteLastingCopies } from "../../kernel/rooms/copies.ts";
import { columns, query } from "../../kernel/store/query.ts";
import { defineRemoval } from "../../kernel/store/removals.ts";
import { repeatRemoval } from "../../kernel/store/restore-steps.ts";
import type { Reader, Tx } from "../../kernel/store/transaction.ts";
import type { Definition } from "./definition.ts";
import type { AgentVersionRow } from "./tables.ts";

/** The topic that a change to any stored agent signals. */
export const AGENTS_TOPIC = "stored agents";

export interface AgentVersion extends Omit<AgentVersionRow, "definition" | "editors"> {
  definition: Definition;
  editors: string[];
}

/** The newest state of one agent. It has no `current` version if it was deleted. */
export interface AgentChange {
  name: string;
  revision: number;
  current: AgentVersion | undefined;
}

type Key = Pick<AgentVersionRow, "name" | "version">;

const NEXT_REVISION = sql<number>`(select coalesce(max(revision), 0) + 1 from stored_agents)`;
const CONTENT = [
  "definition",
  "editors",
  "sponsor",
  "publishedBy",
  "publishedAt",
  "approvedBy",
  "restoredFrom",
] as const;

const agentDeleted = defineRemoval("agent", { name: z.string() });

const since = query((db, $: { revision: number }) =>
  db
    .selectFrom("stored_agents as a")
    .leftJoin("agent_versions as v", (join) => join.onRef("v.name", "=", "a.name").onRef("v.version", "=", "a.version"))
    .select(["a.name", "a.version", "revision", ...CONTENT])
    .where("revision", ">", $.revision)
    .orderBy("revision"),
);
const current = query((db, $: { name: string }) =>
  db
    .selectFrom("stored_agents as a")
    .innerJoin("agent_versions as v", (join) =>
      join.onRef("v.name", "=", "a.name").onRef("v.version", "=", "a.version"),
    )
    .selectAll("v")
    .where("a.name", "=", $.name),
);
const oneVersion = query((db, $: Key) =>
  db.selectFrom("agent_versions").selectAll().where("name", "=", $.name).where("version", "=", $.version),
);
const versionsBefore = query((db, $: Key & { limit: number }) =>
  db
    .selectFrom("agent_versions")
    .selectAll()
    .where("name", "=", $.name)
    .where("version", "<", $.version)
    .orderBy("version", "desc")
    .limit($.limit),
);
const publishers = query((db, $: { name: string }) =>
  db.selectFrom("agent_versions").select("publishedBy").distinct().where("name", "=", $.name),
);
const upsertVersion = query((db, $: AgentVersionRow) =>
  db
    .insertInto("agent_versions")
    .values(columns($, "name", "version", ...CONTENT))
    .onConflict((conflict) => conflict.columns(["name", "version"]).doUpdateSet(columns($, ...CONTENT))),
);
const setCurrent = query((db, $: Key) =>
  db
    .insertInto("stored_agents")
    .values({ ...columns($, "name", "version"), revision: NEXT_REVISION })
    .onConflict((conflict) => conflict.column("name").doUpdateSet({ version: $.version, revision: NEXT_REVISION })),
);
const deleteVersions = query((db, $: { name: string }) => db.deleteFrom("agent_versions").where("name", "=", $.name));

function parsed(row: AgentVersionRow): AgentVersion {
  return { ...row, definition: JSON.parse(row.definition), editors: JSON.parse(row.editors) };
}

export async function changesSinceRevision(reader: Reader, after: number): Promise<AgentChange[]> {
  return (await reader.all(since, { revision: after })).map((row) => ({
    name: row.name,
    revision: row.revision,
    current: row.definition === null ? undefined : parsed(row as AgentVersionRow),
  }));
}

/** Returns this version of an agent, or by default the one in force. */
export async function findVersion(reader: Reader, name: string, version?: number): Promise<AgentVersion | undefined> {
  const row = await (version === undefined ? reader.get(current, { name }) : reader.get(oneVersion, { name, version }));
  return row && parsed(row);
}

export async function listVersions(
  reader: Reader,
  name: string,
  before: number,
  limit: number,
): Promise<AgentVersion[]> {
  return (await reader.all(versionsBefore, { name, version: before, limit })).map(parsed);
}

export async function publishersOf(reader: Reader, name: string): Promise<string[]> {
  return (await reader.all(publishers, { name })).map(({ publishedBy }) => publishedBy);
}

/** Stores a version, and makes it the one in force. */
export async function saveVersion(tx: Tx, version: AgentVersion): Promise<void> {
  const { definition, editors } = version;
  await tx.run(upsertVersion, { ...version, definition: JSON.stringify(definition), editors: JSON.stringify(editors) });
  await tx.run(setCurrent, version);
  tx.signal(AGENTS_TOPIC);
}

/** Erases every version. The row that stays tells other servers of the deletion. */
export async function deleteAgent(tx: Tx, name: string): Promise<void> {
  if ((await tx.run(deleteVersions, { name })) === 0) return;
  await tx.run(setCurrent, { name, version: 0 });
  await deleteLastingCopies(tx, name);
  await agentDeleted.record(tx, { name });
  tx.signal(AGENTS_TOPIC);
}

export const repeatDeletedAgents = repeatRemoval(agentDeleted, (tx, { name }) => deleteAgent(tx, name));
