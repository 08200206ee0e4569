import { z } from "zod";
import { defineCapability } from "../gate/capability.ts";
import type { JobServices } from "../jobs/services.ts";
import type { ApprovalRow } from "../store/schema/approvals.ts";
import { ApprovalId, decideCapability } from "./decide.ts";
import { approvalLimits } from "./limits.ts";
import { permissionCapabilities } from "./permission-capabilities.ts";
import { ApprovalList } from "./results.ts";
import { approvalState, approvalsOfJob } from "./rows.ts";
import { inboxOf, maySee, pageOf, requireVisibleApproval, showApprovals } from "./visibility.ts";

const PageSize = z.int().min(1).max(approvalLimits.page).default(approvalLimits.page);
const ApprovalPage = ApprovalList.extend({ next: z.string().optional() });

export function approvalCapabilities(services: JobServices) {
  const { store, clock, config } = services.core;
  return [
    defineCapability({
      name: "approvals_list",
      summary: "The approvals that you can decide now, oldest first. Page on with `after: next`.",
      effect: "read",
      access: "inPerson",
      input: z.object({ after: ApprovalId.optional(), limit: PageSize }),
      result: ApprovalPage,
      async run({ after = "", limit }, { caller: { principal } }) {
        const now = clock.now();
        const { rows, ...more } = await inboxOf(store, principal, { after, limit, now });
        return { approvals: await showApprovals(store, config.current, principal, rows, now), ...more };
      },
    }),
    defineCapability({
      name: "approvals_get",
      summary: "One approval that you asked for or may decide, with the others of its job, oldest first.",
      effect: "read",
      access: "inPerson",
      input: z.object({ id: ApprovalId }),
      result: ApprovalList,
      async run({ id }, { caller: { principal } }) {
        const approval = await requireVisibleApproval(store, config.current, principal, id);
        const rows = approval.job ? await approvalsOfJob(store, approval.job) : [approval];
        const card = rows.filter((row) => maySee(principal, row));
        return { approvals: await showApprovals(store, config.current, principal, card, clock.now()) };
      },
    }),
    defineCapability({
      name: "approvals_history",
      summary: "Approvals in any state that you asked for or may decide, newest first. Page on with `before: next`.",
      effect: "read",
      access: "inPerson",
      input: z.object({
        job: z.string().max(100).optional().describe("Only this job's, all at once."),
        settled: z.boolean().default(false).describe("Leave out those that still wait."),
        before: ApprovalId.optional(),
        limit: PageSize,
      }),
      result: ApprovalPage,
      async run({ job, settled, before = "b", limit }, { caller: { principal } }) {
        const now = clock.now();
        const wanted = (row: ApprovalRow): boolean =>
          maySee(principal, row) && !(settled && approvalState(row, now) === "pending");
        const { rows, ...more } = job
          ? { rows: (await approvalsOfJob(store, job)).reverse().filter(wanted) }
          : await pageOf(store, wanted, { before, limit });
        return { approvals: await showApprovals(store, config.current, principal, rows, now), ...more };
      },
    }),
    decideCapability(services),
    ...permissionCapabilities(services.core),
  ];
}
