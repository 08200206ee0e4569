import { isoTime } from "../clock.ts";
import type { Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { mayRead } from "../gate/audience.ts";
import type { Input } from "../gate/capability.ts";
import { OUTSIDER_CEILING } from "../gate/provenance.ts";
import { isOutsider, type Principal } from "../identity/principals.ts";
import { audienceOfPrincipal } from "../rooms/audience.ts";
import { listIn, query } from "../store/query.ts";
import { type ApprovalRow, DecisionScope, ERASED_INPUT } from "../store/schema/approvals.ts";
import type { Reader } from "../store/transaction.ts";
import { CurrentApprovers } from "./approvers.ts";
import { describeArguments } from "./arguments.ts";
import { approvalLimits } from "./limits.ts";
import type { ApprovalView } from "./results.ts";
import {
  approvalById,
  approvalState,
  approvalsOfJob,
  canAllowForJob,
  decisionReasonOf,
  mayAllowAlways,
  mayDecide,
  requirementOf,
} from "./rows.ts";
import { suggestTerms } from "./suggestion.ts";
import { describeCall } from "./wording.ts";

const PAGE = approvalLimits.page;
/** One call looks through no more than this many pages of other people's approvals. */
const MOST_PAGES = 10;

const newest = query((db, $: { before: string }) =>
  db.selectFrom("approvals").selectAll().where("id", "<", $.before).orderBy("id", "desc").limit(PAGE),
);
/** It leaves out the inputs, which can be large. */
const waiting = query((db, $: { after: string; now: number }) =>
  db
    .selectFrom("approvals")
    .select(["id", "need"])
    .where("state", "=", "pending")
    .where("expiresAt", ">", $.now)
    .where("id", ">", $.after)
    .orderBy("id")
    .limit(PAGE),
);
const withIds = query((db, $: { ids: string }, dialect) =>
  db.selectFrom("approvals").selectAll().where("id", "in", listIn($.ids, dialect)).orderBy("id"),
);

/**
 * Returns a test for whether the principal may read an approval's input, which can hold anything that its job has read.
 */
export async function inputReadableBy(
  reader: Reader,
  principal: Principal,
): Promise<(approval: Pick<ApprovalRow, "need">) => boolean> {
  const audience = await audienceOfPrincipal(
    reader,
    principal,
    isOutsider(principal) ? OUTSIDER_CEILING : "restricted",
  );
  return (approval) => mayRead(audience, requirementOf(approval).label);
}

type ShownState = Exclude<ApprovalRow["state"], "used">;

export function shownState(approval: ApprovalRow, now: number): ShownState {
  const state = approvalState(approval, now);
  return state === "used" ? "approved" : state;
}

/** Returns the approvals as this principal may see them. */
export async function showApprovals(
  reader: Reader,
  config: Config,
  principal: Principal,
  rows: ApprovalRow[],
  now: number,
): Promise<ApprovalView[]> {
  const readable = await inputReadableBy(reader, principal);
  const isWaiting = (row: ApprovalRow): boolean => approvalState(row, now) === "pending";
  const callsOfJob = new Map<string | null, { capability: string; input: Input }[]>();
  for (const { job } of rows.filter(isWaiting)) {
    if (!job || callsOfJob.has(job)) continue;
    const shown = (await approvalsOfJob(reader, job)).filter((it) => readable(it) && it.input !== ERASED_INPUT);
    callsOfJob.set(
      job,
      shown.map(({ capability, input }) => ({ capability, input: JSON.parse(input) })),
    );
  }
  return rows.map((approval) => {
    const { id, caller, asker, job, room, capability, permission, decider, decidedAt } = approval;
    const { reason, approvers, sources, labels, tool } = requirementOf(approval);
    const withheld = !readable(approval);
    const others = ((isWaiting(approval) && callsOfJob.get(job)) || []).filter((it) => it.capability === capability);
    const described = withheld
      ? []
      : describeArguments(
          approval,
          others.map(({ input }) => input),
        );
    return {
      ...{ id, card: job ?? id, capability, effect: tool?.effect ?? null },
      summary: describeCall(caller, capability, tool?.effect, tool?.title),
      ...{ input: withheld ? null : JSON.parse(approval.input), arguments: described, withheld, reason },
      ...{ caller, asker, job, room, approvers, sources, labels, permission, decider },
      mayDecide: mayDecide(principal, approval),
      canAllowForJob: canAllowForJob(approval),
      canAllowAlways: mayAllowAlways(principal, approval, config),
      suggestion:
        isWaiting(approval) && !withheld && canAllowForJob(approval) ? suggestTerms(approval, described) : null,
      allowedForJob: approval.standing === DecisionScope.job,
      allowedAlways: approval.standing === DecisionScope.always,
      // A reason can quote the input.
      decisionReason: (!withheld && decisionReasonOf(approval)?.text) || null,
      state: shownState(approval, now),
      createdAt: isoTime(approval.createdAt),
      expiresAt: isoTime(approval.expiresAt),
      decidedAt: decidedAt ? isoTime(decidedAt) : null,
    };
  });
}

/** Returns a page of the approvals that this principal can approve now, oldest first. */
export async function inboxOf(
  reader: Reader,
  principal: Principal,
  { after, limit, now }: { after: string; limit: number; now: number },
): Promise<{ rows: ApprovalRow[]; next?: string }> {
  const readable = await inputReadableBy(reader, principal);
  const ids: string[] = [];
  for (let cursor: string | undefined = after; cursor !== undefined && ids.length <= limit; ) {
    const page: Pick<ApprovalRow, "id" | "need">[] = await reader.all(waiting, { after: cursor, now });
    ids.push(...page.filter((it) => mayDecide(principal, it) && readable(it)).map(({ id }) => id));
    cursor = page[PAGE - 1]?.id;
  }
  const next = ids.length > limit && ids[limit - 1];
  return { rows: await reader.all(withIds, { ids: JSON.stringify(ids.slice(0, limit)) }), ...(next && { next }) };
}

/** An approval holds the exact input, so only its approvers, its decider and its asker may see it. */
export function maySee(principal: Principal, approval: ApprovalRow): boolean {
  return mayDecide(principal, approval) || principal.id === approval.asker || principal.id === approval.decider;
}

/** Returns the approval with its current approvers. Throws NOT_FOUND if the principal may not see it. */
export async function requireVisibleApproval(
  reader: Reader,
  config: Config,
  principal: Principal,
  id: string,
): Promise<ApprovalRow> {
  const stored = await approvalById(reader, id);
  const approval = stored && (await new CurrentApprovers(reader, config).applyTo(stored));
  if (approval && maySee(principal, approval)) return approval;
  throw new WardroomError("NOT_FOUND", `There is no approval "${id}".`);
}

/**
 * Returns a page of the approvals that are `wanted`, newest first. They are filtered here because approvers are not a
 * column.
 */
export async function pageOf(
  reader: Reader,
  wanted: (approval: ApprovalRow) => boolean,
  { before, limit }: { before: string; limit: number },
): Promise<{ rows: ApprovalRow[]; next?: string }> {
  const rows: ApprovalRow[] = [];
  let next = before;
  for (let pages = 0; pages < MOST_PAGES; pages++) {
    const page = await reader.all(newest, { before: next });
    for (const row of page) {
      if (wanted(row)) {
        if (rows.length === limit) return { rows, next };
        rows.push(row);
      }
      next = row.id;
    }
    if (page.length < PAGE) return { rows };
  }
  return { rows, next };
}
