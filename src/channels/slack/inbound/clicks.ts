import { approvalById } from "../../../kernel/approvals/rows.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import type { Receipt } from "../../../kernel/jobs/results.ts";
import { jobById } from "../../../kernel/jobs/rows.ts";
import { freedForJob } from "../../bridge/approval-text.ts";
import { describeReceipt } from "../../bridge/message-text.ts";
import type { Action, IncomingClick } from "../api/payloads.ts";
import type { SlackContext } from "../context.ts";
import { channelOf, isSlackRoom } from "../names.ts";
import { type Sender, senderOf } from "../rooms/users.ts";
import { auditEvent, callAs, handleOnce } from "./once.ts";
import { replyToClick } from "./replies.ts";

const CAPABILITIES: Record<Action, string> = {
  approve: "approvals_decide",
  approve_for_job: "approvals_decide",
  deny: "approvals_decide",
  stop: "jobs_cancel",
  retry: "jobs_retry",
  receipt: "jobs_receipt",
};

type Click = IncomingClick & { id: string };

/** Calls the capability behind a button, as the user who clicked it. The gate decides whether they may. */
export async function handleClick(context: SlackContext, click: Click): Promise<void> {
  const { id, action, value, user } = click;
  const capability = CAPABILITIES[action];
  const isDecision = capability === "approvals_decide";
  // An approver who has since become a guest must not decide, even if the event that said so was lost.
  const sender = await senderOf(context, user, { fresh: isDecision });
  const { denial } = sender;
  if (denial) {
    return handleOnce(context, id, async (tx) => {
      auditEvent(context, tx, { id, sender }, capability, "denied");
      if (context.refusals.allow(context.settings, click.channel, user)) await replyToClick(tx, click, denial);
    });
  }
  if (isDecision) return decide(context, click, sender);

  const job = await jobById(context.core.store, value);
  if (!job || !isSlackRoom(job.room) || channelOf(job.room) !== click.channel)
    throw new WardroomError("NOT_FOUND", "There is no such job here.");
  if (action !== "receipt") return callAs(context, { id, sender }, capability, { id: job.id });
  const receipt = await callAs<Receipt>(context, { id, sender }, capability, { id: job.id });
  return handleOnce(context, id, (tx) => replyToClick(tx, click, describeReceipt(job.id, receipt)));
}

async function decide(context: SlackContext, { id, action, value }: Click, sender: Sender): Promise<void> {
  const approval = await approvalById(context.core.store, value);
  const terms = approval && action === "approve_for_job" && { forJob: true, free: freedForJob(approval) };
  const decision = { id: value, decision: action === "deny" ? "deny" : "approve", ...terms };
  await callAs(context, { id, sender }, "approvals_decide", decision).catch((error) => {
    const isHidden = error instanceof WardroomError && error.code === "NOT_FOUND";
    throw isHidden ? new WardroomError("DENIED", "You are not among this call's approvers.") : error;
  });
}
