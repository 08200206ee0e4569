import { z } from "zod";
import type { Audit } from "../audit/audit.ts";
import { DAY } from "../clock.ts";
import type { Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { defineCapability, type Input } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import type { Principal } from "../identity/principals.ts";
import { jobById } from "../jobs/rows.ts";
import type { JobServices } from "../jobs/services.ts";
import { awaitedBy } from "../jobs/states.ts";
import { newId } from "../store/ids.ts";
import { type ApprovalRow, DecisionScope, ERASED_INPUT, type PermissionRow } from "../store/schema/approvals.ts";
import { storable } from "../store/text.ts";
import type { Tx } from "../store/transaction.ts";
import { CurrentApprovers } from "./approvers.ts";
import { recordVerdict } from "./audit.ts";
import { updateCard } from "./card.ts";
import { approvalLimits } from "./limits.ts";
import {
  addPermission,
  covers,
  endPermission,
  freeOf,
  type HeldCall,
  lockDigest,
  permissionsForTool,
  rulesDigest,
  toolDigest,
} from "./permissions.ts";
import {
  approvalById,
  approvalState,
  approvalsOfJob,
  canAllowForJob,
  mayAllowAlways,
  mayDecide,
  requirementOf,
  saveApproval,
} from "./rows.ts";
import { inputReadableBy, requireVisibleApproval, shownState } from "./visibility.ts";

const { defaultCalls, mostCalls, defaultDays, mostDays, reasonCharacters } = approvalLimits;

export const ApprovalId = z.string().max(100).describe("The approval's id.");

const Decision = z.object({
  id: ApprovalId,
  decision: z.enum(["approve", "deny"]),
  reason: z
    .string()
    .trim()
    .max(reasonCharacters)
    .optional()
    .describe("Why. The agent is told the reason for a denial."),
  forJob: z.boolean().default(false).describe("With approve: also allow calls like this for the rest of its job."),
  always: z
    .boolean()
    .default(false)
    .describe(
      "With approve: also allow calls like this in the agent's later jobs. For admins, an account's holder, and an agent's owners where `builders` permits.",
    ),
  free: z
    .array(z.string().max(200))
    .max(200)
    .optional()
    .describe(
      "With `forJob` or `always`: the arguments that may vary. The others stay as shown, and absent ones stay absent. Default: none, but all for `forJob` on a read.",
    ),
  calls: z
    .int()
    .min(1)
    .max(mostCalls)
    .optional()
    .describe(
      `With \`forJob\` or \`always\`: how many calls it covers in a job, counting this one. Default: ${defaultCalls}.`,
    ),
  days: z
    .number()
    .positive()
    .max(mostDays)
    .optional()
    .describe(`With \`always\`: how long it lasts. Default: ${defaultDays}.`),
});
type Decision = z.output<typeof Decision>;

export function decideCapability({ core, jobStore }: JobServices) {
  return defineCapability({
    name: "approvals_decide",
    summary: "Approve or deny a call. An approved call runs once, with exactly the input shown.",
    effect: "write",
    access: "inPerson",
    input: Decision,
    subject: async ({ id }, _, reader) => (await approvalById(reader, id))?.id,
    result: z.object({
      id: z.string(),
      state: z.string(),
      permission: z.string().optional().describe("The standing permission that `forJob` or `always` made."),
    }),
    async commit(decision, { caller: { principal }, provenance }, tx) {
      const { id, reason, always } = decision;
      const state = decision.decision === "approve" ? "approved" : "denied";
      const approval = await requireVisibleApproval(tx, core.config.current, principal, id);
      if (!mayDecide(principal, approval))
        throw new WardroomError("DENIED", "You are not among this call's approvers.");
      if (state === "approved" && !(await inputReadableBy(tx, principal))(approval)) {
        const message = "This call's input draws on something that you may not read, so you cannot approve it.";
        throw new WardroomError("DENIED", message);
      }
      const before = shownState(approval, tx.now);
      if (before !== "pending") throw new WardroomError("CONFLICT", `This approval is already ${before}.`);
      checkOptions(decision, approval, principal, core.config.current);

      const permission = decision.forJob || always ? await grant(tx, core, approval, decision, principal) : undefined;
      const others = permission ? await othersCovered(tx, core, approval, permission, principal) : [];
      for (const each of [approval, ...others]) {
        const decided: ApprovalRow = {
          ...each,
          ...{ state, decider: principal.id, decidedAt: tx.now, permission: permission?.id ?? null },
          standing: always ? DecisionScope.always : permission ? DecisionScope.job : DecisionScope.once,
          reason: reason ? JSON.stringify({ text: storable(reason), provenance }) : null,
          // The approved call gets as long to run as the person had to decide.
          expiresAt: tx.now + requirementOf(each).lifetimeMs,
        };
        await saveApproval(tx, decided);
        recordVerdict(tx, core.audit, decided);
      }
      const job = approval.job && (await jobById(tx, approval.job));
      if (job) await updateCard(tx, job);
      if (job && awaitedBy(job) === "approval") await jobStore.wake(tx, job);
      return { id, state, ...(permission && { permission: permission.id }) };
    },
  });
}

function checkOptions(options: Decision, approval: ApprovalRow, by: Principal, config: Config): void {
  const { decision, forJob, always, free, calls, days } = options;
  const lasts = forJob || always;
  const { tool, cause } = requirementOf(approval);
  const known = [...Object.keys(JSON.parse(approval.input)), ...(tool?.absent ?? [])];
  const unknown = free?.find((name) => !known.includes(name));
  const problem =
    (lasts && decision !== "approve" && "forJob and always go only with approve.") ||
    (forJob && always && "Choose either forJob or always.") ||
    (!lasts && (free || calls) && "free and calls go only with forJob or always.") ||
    (!always && days && "days goes only with always.") ||
    (lasts && cause === "rule" && "A rule asks a person for each such call, so it can only be approved once.") ||
    (lasts && !canAllowForJob(approval) && "This request can only be approved once.") ||
    (unknown !== undefined && `${approval.capability} has no argument "${unknown}" to free.`);
  if (problem) throw new WardroomError("INVALID_INPUT", problem);
  if (!always || mayAllowAlways(by, approval, config)) return;
  if (requirementOf(approval).unapproved) {
    const message = "Nobody can allow this always until an admin approves the agent. You can allow it for this job.";
    throw new WardroomError("DENIED", message);
  }
  const who = tool?.personal ? `${approval.asker}, whose account it uses,` : "an admin";
  throw new WardroomError("DENIED", `Only ${who} can allow this always. You can allow it for this job.`);
}

function heldCall(approval: ApprovalRow): HeldCall {
  const { caller: agent, asker, job, capability } = approval;
  const input: Input = JSON.parse(approval.input);
  return { agent, asker, job: job ?? "", capability, input, requirement: requirementOf(approval) };
}

/** Stores the standing permission that a decision asks for. */
async function grant(
  tx: Tx,
  { audit, config, catalog }: Core,
  approval: ApprovalRow,
  { always, free: named, calls = defaultCalls, days = defaultDays }: Decision,
  by: Principal,
): Promise<PermissionRow> {
  const call = heldCall(approval);
  const { tool, cause } = call.requirement;
  const current = catalog.get(call.capability);
  if (current && toolDigest(current) !== tool?.digest) {
    const message = `${call.capability} has changed since this call was made, so it can only be approved once.`;
    throw new WardroomError("CONFLICT", message);
  }
  const free = named ? [...new Set(named)].sort() : !always && cause === "read" ? null : [];
  const permission: PermissionRow = {
    ...{ id: newId("prm", tx.now), approval: approval.id, agent: call.agent, capability: call.capability },
    job: always ? null : call.job,
    holder: tool?.personal ? call.asker : null,
    free: JSON.stringify(free),
    locked: lockDigest(audit, call, free),
    tool: tool?.digest ?? "",
    rules: rulesDigest(audit, config.current, call.agent),
    ...{ calls, grantedBy: by.id, createdAt: tx.now, expiresAt: Math.ceil(tx.now + days * DAY) },
    ...{ endedAt: null, revokedBy: null },
  };
  for (const earlier of await permissionsForTool(tx, audit, config.current, call)) {
    if (await replaces(tx, audit, permission, earlier)) await endPermission(tx, earlier.id, by.id);
  }
  await addPermission(tx, permission);
  return permission;
}

/**
 * A permission replaces one with the same locks, and one that allows only a part of what it does. Otherwise their caps
 * would add up, and revoking it would leave the other in force.
 */
async function replaces(tx: Tx, audit: Audit, permission: PermissionRow, earlier: PermissionRow): Promise<boolean> {
  if (earlier.job !== permission.job) return false;
  if (earlier.free === permission.free) return earlier.locked === permission.locked;
  if (earlier.calls > permission.calls || earlier.expiresAt > permission.expiresAt) return false;
  const free = freeOf(permission);
  if (free && !freeOf(earlier)?.every((name) => free.includes(name))) return false;
  const approval = await approvalById(tx, earlier.approval);
  return !!approval && approval.input !== ERASED_INPUT && covers(audit, permission, heldCall(approval));
}

/** Returns the job's other waiting calls that a new permission covers, and that this person could approve one by one. */
async function othersCovered(
  tx: Tx,
  { audit, config }: Core,
  approval: ApprovalRow,
  permission: PermissionRow,
  by: Principal,
): Promise<ApprovalRow[]> {
  const [approvers, readable] = [new CurrentApprovers(tx, config.current), await inputReadableBy(tx, by)];
  const others: ApprovalRow[] = [];
  for (const stored of await approvalsOfJob(tx, approval.job ?? "")) {
    if (stored.id === approval.id || approvalState(stored, tx.now) !== "pending") continue;
    const other = await approvers.applyTo(stored);
    if (covers(audit, permission, heldCall(other)) && mayDecide(by, other) && readable(other)) others.push(other);
  }
  return others.slice(0, permission.calls - 1);
}
