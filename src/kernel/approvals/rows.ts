import { sql } from "kysely";
import { agentNamed, type Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import type { Label } from "../gate/audience.ts";
import { askerOf, type Caller } from "../gate/caller.ts";
import { gateLimits } from "../gate/limits.ts";
import type { Provenance } from "../gate/provenance.ts";
import { isAmong, isHuman, type Principal } from "../identity/principals.ts";
import { newId } from "../store/ids.ts";
import { columns, query } from "../store/query.ts";
import { type ApprovalRow, DecisionScope, ERASED_INPUT } from "../store/schema/approvals.ts";
import type { Reader, Tx } from "../store/transaction.ts";

/** Why a call needs an approval, and who may decide. It is stored as JSON in the approval's `need` column. */
export interface ApprovalRequirement {
  /** `rule` means that an ask rule covers the call. `write` and `read` mean that the job's voices hold up such a call. */
  cause: "rule" | "write" | "read";
  reason: string;
  /** Handles and `group:NAME`. An empty list means the admins. */
  approvers: string[];
  /** The request is for something outside the gate, so no rule names its approvers. */
  ruleless?: boolean;
  /** The job follows unapproved instructions, which can change. So no permission that outlasts the job covers the call. */
  unapproved?: true;
  lifetimeMs: number;
  /** The untrusted sources that the job has read. */
  sources: string[];
  /** Warnings to show on the card. */
  labels: string[];
  /** Who may see the input, which can hold anything that the job has read. */
  label: Label;
  /** The `unattended` rule that lets a job make this many such calls without approval. */
  waiver?: { rule: string; calls: number };
  /** The capability that is called. A request for something outside the gate has none. */
  tool?: {
    effect: "read" | "write";
    title?: string | undefined;
    digest: string;
    personal: boolean;
    /** The approvers that the call's rule names. */
    ruleApprovers?: string[] | undefined;
    /** The arguments that a rule binds. */
    bound: string[];
    /** The arguments that the tool declares and the call leaves out. */
    absent: string[];
  };
  /** For an outside read: the values that the model chose. They are never stored. */
  chosen?: unknown[] | undefined;
  /** What `traceOrigins` returned. */
  origins?: string[];
  /** Says that a standing permission would have covered the call, but for its cap. */
  usedUp?: string;
}

/** Thrown when a job may ask a person for nothing more. */
export class ControlLimit extends WardroomError {
  constructor(limit: number) {
    super("DENIED", `The job reached its limit of ${limit} questions and undecided approvals (limits.controlsPerJob).`);
  }
}

const insert = query((db, $: ApprovalRow) =>
  db.insertInto("approvals").values({
    ...columns($, "id", "hash", "card", "caller", "asker", "job", "room", "capability", "input", "need"),
    ...columns($, "state", "standing", "remindAt", "createdAt", "expiresAt"),
  }),
);
const update = query((db, $: ApprovalRow) =>
  db
    .updateTable("approvals")
    .set(
      columns($, "state", "need", "standing", "permission", "reason", "remindAt", "decider", "decidedAt", "expiresAt"),
    )
    .where("id", "=", $.id),
);
const byId = query((db, $: { id: string }) => db.selectFrom("approvals").selectAll().where("id", "=", $.id));
const byJob = query((db, $: { job: string }) =>
  db.selectFrom("approvals").selectAll().where("job", "=", $.job).orderBy("id"),
);
const usable = query((db, $: { hash: string; now: number }) =>
  db
    .selectFrom("approvals")
    .selectAll()
    .where("hash", "=", $.hash)
    .where("state", "in", ["pending", "approved", "denied"])
    .where("expiresAt", ">", $.now),
);
const forgetPush = query((db, $: { id: string }) => db.deleteFrom("push_approvals").where("id", "=", $.id));
const anyByHash = query((db, $: { hash: string }) => db.selectFrom("approvals").selectAll().where("hash", "=", $.hash));
const pendingBytes = query((db, $: { now: number }) =>
  db
    .selectFrom("approvals")
    .select(["asker", sql<number>`sum(octet_length(input))`.as("bytes")])
    .where("state", "=", "pending")
    .where("expiresAt", ">", $.now)
    .groupBy("asker"),
);
const pendingFor = query((db, $: { asker: string; now: number }) =>
  db
    .selectFrom("approvals")
    .select((eb) => eb.fn.countAll<number>().as("count"))
    .where("state", "=", "pending")
    .where("asker", "=", $.asker)
    .where("expiresAt", ">", $.now)
    .where("job", "is", null),
);

interface NewApproval {
  caller: Caller;
  capability: string;
  /** Canonical JSON. */
  input: string;
  hash: string;
  requirement: ApprovalRequirement;
  card: string | undefined;
}

export function approvalById(reader: Reader, id: string): Promise<ApprovalRow | undefined> {
  return reader.get(byId, { id });
}

export function approvalsOfJob(reader: Reader, job: string): Promise<ApprovalRow[]> {
  return reader.all(byJob, { job });
}

export function requirementOf(approval: Pick<ApprovalRow, "need">): ApprovalRequirement {
  return JSON.parse(approval.need);
}

/** Returns an approval's state. It expires at its deadline, whether or not that has been stored yet. */
export function approvalState({ state, expiresAt }: ApprovalRow, now: number): ApprovalRow["state"] {
  return (state === "pending" || state === "approved") && expiresAt <= now ? "expired" : state;
}

export function mayDecide(principal: Principal, approval: Pick<ApprovalRow, "need">): boolean {
  const { approvers } = requirementOf(approval);
  if (!isHuman(principal)) return principal.kind === "operator";
  return approvers.length > 0 ? isAmong(principal, approvers) : principal.admin;
}

export function approversOf(approval: ApprovalRow): string {
  return requirementOf(approval).approvers.join(" or ") || "an admin";
}

/** Returns whether a standing permission could cover calls like this one. None ever loosens an `ask` rule. */
export function canAllowForJob(approval: ApprovalRow): boolean {
  const { cause, tool } = requirementOf(approval);
  return cause !== "rule" && tool !== undefined && approval.input !== ERASED_INPUT;
}

export function mayAllowAlways(principal: Principal, approval: ApprovalRow, config: Config): boolean {
  const { tool, unapproved } = requirementOf(approval);
  const isEntitled = tool?.personal
    ? principal.id === approval.asker
    : principal.admin || agentNamed(config, approval.caller)?.stored?.allowsAlways.includes(principal.id) === true;
  return isEntitled && !unapproved && canAllowForJob(approval) && mayDecide(principal, approval);
}

export function decisionReasonOf({ reason }: ApprovalRow): { text: string; provenance: Provenance } | undefined {
  return reason === null ? undefined : JSON.parse(reason);
}

/** Has the approvers notified of a waiting call once more. */
export async function pushAgain(tx: Tx, id: string): Promise<void> {
  await tx.run(forgetPush, { id });
  tx.signal("approvals");
}

export async function saveApproval(tx: Tx, approval: ApprovalRow): Promise<void> {
  await tx.run(update, approval);
  tx.signal("approvals");
}

/**
 * Finds the approval for a call. A job's step only ever gets one. For any other call, a used or expired one does not
 * count.
 */
export function findApproval(tx: Tx, hash: string, forOneStep: boolean): Promise<ApprovalRow | undefined> {
  return forOneStep ? tx.get(anyByHash, { hash }) : tx.get(usable, { hash, now: tx.now });
}

/**
 * Uses up an approval if it was granted, and returns it if it is still pending. A denial throws until it expires, so
 * that a caller cannot keep asking. `read` is given the provenance of the reason for a denial, which the error quotes.
 */
export async function useApproval(
  tx: Tx,
  approval: ApprovalRow,
  read: (provenance: Provenance) => void,
): Promise<ApprovalRow | undefined> {
  const { capability } = approval;
  switch (approvalState(approval, tx.now)) {
    case "pending":
      return approval;
    case "approved":
      await saveApproval(tx, { ...approval, state: "used" });
      return undefined;
    case "used":
      // The step is being repeated after a crash. The job store allows that only for a read.
      return undefined;
    case "denied": {
      // The error of a request for something outside the gate is shown in the room, and reaches no model.
      const reason = requirementOf(approval).ruleless ? undefined : decisionReasonOf(approval);
      if (reason) read(reason.provenance);
      const why = reason ? ` Their reason: ${reason.text}` : "";
      throw new WardroomError("DENIED", `${approval.decider} denied this call to ${capability}. It did not run.${why}`);
    }
    default:
      throw new WardroomError("DENIED", `The approval for ${capability} expired. It did not run.`);
  }
}

/** Refuses a large input while too much is pending, because a few such inputs could make an inbox unusable. */
async function checkPendingBytes(tx: Tx, asker: string, bytes: number): Promise<void> {
  if (bytes <= gateLimits.smallInputBytes) return;
  const rows = await tx.all(pendingBytes, { now: tx.now });
  const own = rows.find((row) => row.asker === asker)?.bytes ?? 0;
  const all = rows.reduce((sum, row) => sum + row.bytes, 0);
  if (own + bytes > gateLimits.askerPendingBytes || all + bytes > gateLimits.pendingBytes) {
    const message = "Too much input already waits for approval. Let those calls be decided first, or send less.";
    throw new WardroomError("RATE_LIMITED", message);
  }
}

export async function requestApproval(
  tx: Tx,
  { caller, capability, input, hash, requirement, card }: NewApproval,
): Promise<ApprovalRow> {
  const { job } = caller;
  const asker = askerOf(caller).id;
  if (!job && ((await tx.get(pendingFor, { asker, now: tx.now }))?.count ?? 0) >= gateLimits.pendingApprovals) {
    throw new WardroomError(
      "RATE_LIMITED",
      `${gateLimits.pendingApprovals} of your calls already wait for approval. Let those be decided first.`,
    );
  }
  await checkPendingBytes(tx, asker, Buffer.byteLength(input));
  const id = newId("apr", tx.now);
  const approval: ApprovalRow = {
    ...{ id, hash, capability, input, asker },
    card: job && card ? `${job.id}:${card}` : id,
    caller: caller.principal.id,
    job: job?.id ?? null,
    room: job?.room ?? null,
    need: JSON.stringify({ ...requirement, chosen: undefined }),
    state: "pending",
    standing: DecisionScope.once,
    permission: null,
    reason: null,
    remindAt: job ? tx.now + Math.ceil(requirement.lifetimeMs / 2) : null,
    decider: null,
    decidedAt: null,
    createdAt: tx.now,
    expiresAt: tx.now + requirement.lifetimeMs,
  };
  await tx.run(insert, approval);
  await job?.suspended(tx, approval);
  tx.signal("approvals");
  return approval;
}
