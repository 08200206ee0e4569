import type { Problem } from "../config/problems.ts";
import type { Config } from "../config/schema.ts";
import { query } from "../store/query.ts";
import type { PrincipalRow } from "../store/schema/identity.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import { principalRow } from "./principals.ts";

type Claim = Pick<PrincipalRow, "handle" | "kind"> & { configKey: string };

const insert = query((db, $: Claim & { now: number }) =>
  db
    .insertInto("principals")
    .values({ handle: $.handle, kind: $.kind, admin: 0, disabled: 0, groups: "[]", createdAt: $.now })
    .onConflict((conflict) => conflict.doNothing()),
);

function claimsOf(config: Config): Claim[] {
  const claims = Object.keys(config.agents).map((handle): Claim => ({ handle, kind: "agent", configKey: "agents" }));
  for (const { sender, configKey, configured } of config.channels.flatMap(({ accounts }) => accounts ?? [])) {
    for (const handle of Object.keys(configured(config))) claims.push({ handle, kind: sender.kind, configKey });
  }
  return claims;
}

/** Returns a problem for each configured agent or channel's account whose handle belongs to someone else. */
export async function checkHandles(reader: Reader, config: Config): Promise<Problem[]> {
  const problems: Problem[] = [];
  const claimed = new Map<string, string>();
  for (const { handle, kind, configKey } of claimsOf(config)) {
    const holder = (await principalRow(reader, handle))?.kind ?? claimed.get(handle) ?? kind;
    claimed.set(handle, holder);
    const owner = holder === "agent" ? "an agent" : `a ${holder}`;
    if (holder !== kind) problems.push({ path: [configKey, handle], message: `is ${owner}'s name: choose another` });
  }
  return problems;
}

/** Reserves a handle for an agent that is made in the app. Returns false if anyone has ever had it. */
export async function claimAgentHandle(tx: Tx, handle: string): Promise<boolean> {
  return (await tx.run(insert, { handle, kind: "agent", configKey: "agents", now: tx.now })) > 0;
}

/**
 * Reserves all of the configuration's handles permanently. If any belongs to someone else, it reserves none and returns
 * the problems.
 */
export async function claimHandles(tx: Tx, config: Config): Promise<Problem[]> {
  const problems = await checkHandles(tx, config);
  if (problems.length === 0) for (const claim of claimsOf(config)) await tx.run(insert, { ...claim, now: tx.now });
  return problems;
}
