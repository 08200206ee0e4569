import type { Problem } from "../config/problems.ts";
import { agentNamed, type Config, reservedHandles } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { columns, query } from "../store/query.ts";
import type { PrincipalRow } from "../store/schema/identity.ts";
import type { Reader, Tx } from "../store/transaction.ts";

export interface Principal {
  id: string;
  kind: "person" | "agent" | "operator";
  admin: boolean;
  groups: string[];
}

/** Whoever can read the data folder. */
export const OPERATOR: Principal = { id: "operator", kind: "operator", admin: true, groups: [] };

const byHandle = query((db, $: { handle: string }) =>
  db.selectFrom("principals").selectAll().where("handle", "=", $.handle),
);
const everyone = query((db) => db.selectFrom("principals").selectAll().orderBy("handle"));
const insert = query((db, $: PrincipalRow) =>
  db.insertInto("principals").values(columns($, "handle", "kind", "admin", "disabled", "groups", "createdAt")),
);
const update = query((db, $: PrincipalRow) =>
  db
    .updateTable("principals")
    .set(columns($, "admin", "disabled", "groups"))
    .where("handle", "=", $.handle),
);

export function principalRow(reader: Reader, handle: string): Promise<PrincipalRow | undefined> {
  return reader.get(byHandle, { handle });
}

export function principalRows(reader: Reader): Promise<PrincipalRow[]> {
  return reader.all(everyone, {});
}

/** A disabled person, or an agent that has left the configuration, is nobody. */
export function activePrincipal(row: PrincipalRow | undefined, config: Config): Principal | undefined {
  if (!row || row.disabled || (row.kind === "agent" && !agentNamed(config, row.handle))) return undefined;
  return { id: row.handle, kind: row.kind, admin: row.admin === 1, groups: JSON.parse(row.groups) };
}

export async function findPrincipal(reader: Reader, config: Config, handle: string): Promise<Principal | undefined> {
  return handle === OPERATOR.id ? OPERATOR : activePrincipal(await principalRow(reader, handle), config);
}

/** `parties` are handles and `group:NAME`. */
export function isAmong(principal: Principal, parties: string[]): boolean {
  return parties.some((party) =>
    party.startsWith("group:") ? principal.groups.includes(party.slice(6)) : party === principal.id,
  );
}

export interface PersonChange {
  admin?: boolean | undefined;
  groups?: string[] | undefined;
  disabled?: boolean | undefined;
}

export async function addPerson(tx: Tx, handle: string, { admin, groups = [] }: PersonChange): Promise<void> {
  const taken = await principalRow(tx, handle);
  if (taken || reservedHandles.includes(handle)) {
    const advice =
      taken?.kind === "person" ? `For a new login link, run: wardroom user link ${handle}` : "Choose another.";
    throw new WardroomError("CONFLICT", `The name "${handle}" is taken. ${advice}`);
  }
  const stored = { admin: Number(admin ?? false), disabled: 0, groups: JSON.stringify(groups) };
  await tx.run(insert, { handle, kind: "person", ...stored, createdAt: tx.now });
}

export async function changePerson(tx: Tx, handle: string, change: PersonChange): Promise<void> {
  const row = await principalRow(tx, handle);
  if (row?.kind !== "person") throw new WardroomError("NOT_FOUND", `There is no person named "${handle}".`);
  await tx.run(update, {
    ...row,
    admin: Number(change.admin ?? row.admin),
    disabled: Number(change.disabled ?? row.disabled),
    groups: change.groups ? JSON.stringify(change.groups) : row.groups,
  });
  tx.signal("access");
}

/** Claims each configured agent's handle, and reports those that a person has. */
export async function registerAgents(tx: Tx, config: Config): Promise<Problem[]> {
  const problems: Problem[] = [];
  for (const handle of Object.keys(config.agents)) {
    const row = await principalRow(tx, handle);
    if (!row) await tx.run(insert, { handle, kind: "agent", admin: 0, disabled: 0, groups: "[]", createdAt: tx.now });
    else if (row.kind !== "agent")
      problems.push({ path: ["agents", handle], message: "is a person's name: choose another" });
  }
  return problems;
}
