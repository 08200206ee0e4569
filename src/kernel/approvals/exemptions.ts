import canonicalize from "canonicalize";
import type { Audit } from "../audit/audit.ts";
import type { Config } from "../config/schema.ts";
import { query } from "../store/query.ts";
import type { PermissionRow } from "../store/schema/approvals.ts";
import type { Tx } from "../store/transaction.ts";
import { askerWords } from "./asked.ts";
import { covers, type HeldCall, permissionsForTool } from "./permissions.ts";
import { wordsMatching } from "./words.ts";

/** The start of the waiver of a read whose values the asker typed. The digests of the words that it used follow. */
const TYPED = "typed:";

/** The call's own step is left out, so that a read which is repeated after a crash does not count twice. */
const otherWaivers = query((db, $: { job: string; step: string }) =>
  db
    .selectFrom("steps")
    .select("waiver")
    .where("job", "=", $.job)
    .where("key", "!=", $.step)
    .where("waiver", "is not", null),
);
const approvedWith = query((db, $: { job: string; permission: string }) =>
  db.selectFrom("approvals").select("id").where("job", "=", $.job).where("permission", "=", $.permission),
);
const deniedInputs = query((db, $: { job: string; capability: string }) =>
  db
    .selectFrom("approvals")
    .select("input")
    .where("job", "=", $.job)
    .where("capability", "=", $.capability)
    .where("state", "=", "denied"),
);

/**
 * `waiver` is stored with the call's step, and counts it. Without one, `usedUp` is a permission that had no calls left,
 * and `missed` is one whose locks the call does not fit.
 */
type Exemption =
  | { waiver: string; permission?: PermissionRow; usedUp?: never; missed?: never }
  | { waiver?: never; permission?: never; usedUp?: PermissionRow | undefined; missed?: PermissionRow | undefined };

/** Finds what lets a call that voices hold up run unasked: the asker's own words, `unattended` or a standing permission. */
export async function findExemption(
  tx: Tx,
  audit: Audit,
  config: Config,
  call: HeldCall,
  step: string,
): Promise<Exemption> {
  const { job, requirement } = call;
  if (requirement.cause === "rule" || requirement.ruleless) return {};
  const waivers = (await tx.all(otherWaivers, { job, step })).map(({ waiver }) => waiver ?? "");
  const timesUsed = (waiver: string): number => waivers.filter((it) => it === waiver).length;

  const typed = await typedWaiver(tx, audit, call, waivers);
  if (typed) return { waiver: typed };
  const { waiver } = requirement;
  if (waiver && timesUsed(waiver.rule) < waiver.calls) return { waiver: waiver.rule };

  const granted = await permissionsForTool(tx, audit, config, call);
  const forTool = requirement.unapproved ? granted.filter((it) => it.job !== null) : granted;
  const permissions = forTool.filter((it) => covers(audit, it, call));
  if (permissions.length === 0) return { missed: forTool.at(-1) };
  if (await wasDenied(tx, call)) return {};
  for (const permission of permissions) {
    const { id, calls } = permission;
    // The calls that were on the card when the permission was given count towards its cap.
    const approved = await tx.all(approvedWith, { job, permission: id });
    if (approved.length + timesUsed(id) < calls) return { waiver: id, permission };
  }
  return { usedUp: permissions.at(-1) };
}

/** Returns whether a person has denied this very call in this job. No permission overrides that. */
async function wasDenied(tx: Tx, { job, capability, input }: HeldCall): Promise<boolean> {
  const json = canonicalize(input);
  return (await tx.all(deniedInputs, { job, capability })).some((denied) => denied.input === json);
}

/** Each word serves once. Otherwise planted text could spell out a secret by the order in which it repeats them. */
async function typedWaiver(tx: Tx, audit: Audit, call: HeldCall, waivers: string[]): Promise<string | undefined> {
  const { chosen = [] } = call.requirement;
  if (chosen.length === 0) return undefined;
  const words = [...new Set(await askerWords(tx, call.job))];
  const earlier = new Set(waivers.flatMap((it) => (it.startsWith(TYPED) ? it.slice(TYPED.length).split(" ") : [])));
  const used = new Set<string>();
  for (const value of chosen) {
    const digests = wordsMatching(words, value).map((word) => audit.digest(JSON.stringify([call.job, word])));
    if (digests.length === 0 || digests.some((it) => earlier.has(it) || used.has(it))) return undefined;
    for (const digest of digests) used.add(digest);
  }
  return TYPED + [...used].join(" ");
}
