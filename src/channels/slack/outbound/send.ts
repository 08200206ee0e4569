import type { Send } from "../../../kernel/channels/outbox-sender.ts";
import { agentNamed } from "../../../kernel/config/schema.ts";
import { asWardroomError } from "../../../kernel/errors.ts";
import { ceilingAdmits, OUTSIDER_CEILING } from "../../../kernel/gate/provenance.ts";
import { jobById } from "../../../kernel/jobs/rows.ts";
import { attachmentById } from "../../../kernel/rooms/attachments.ts";
import { detailIn, eventById, provenanceIn } from "../../../kernel/rooms/events.ts";
import type { JobRow } from "../../../kernel/store/schema/jobs.ts";
import { describeEvent, withheldUnlessReadable } from "../../bridge/message-text.ts";
import { ignoreRefusal, isAbsence, SlackError } from "../api/errors.ts";
import type { SlackContext } from "../context.ts";
import { slackLimits } from "../limits.ts";
import { audienceFor } from "../rooms/audience.ts";
import { threadForAnswers, threadOfEvent } from "../rooms/threads.ts";
import { findApprovers, postCard, renderNotice, settleCard, updateNotice } from "./approval-cards.ts";
import type { SlackDelivery, SlackPayload } from "./delivery-policy.ts";
import { DeliveryWriter } from "./delivery-writer.ts";
import { tellOfFollowUp } from "./follow-ups.ts";
import { slackAskerOf } from "./forwarder.ts";
import { enqueue } from "./outbox.ts";
import type { RecordLater } from "./posts.ts";
import { type Button, renderParts, withButtons, withNote } from "./render.ts";
import { removeStatus, type StatusMessages } from "./status-messages.ts";
import { withdrawInternalAnswers } from "./withdrawal.ts";

const IN_FILE = "This is only its beginning. The whole text is in the file below.";

/** Returns the function with which the outbox sends to Slack. */
export function slackSend(context: SlackContext, statuses: StatusMessages): Send<SlackPayload> {
  return async (delivery, onFinish) => {
    const { payload, destination: channel } = delivery;
    switch (payload.kind) {
      case "event":
        return postEvent(context, delivery, payload.cause, onFinish).catch(async (error) => {
          await tellAskerOfFailure(context, delivery, error);
          throw error;
        });
      case "text":
        return new DeliveryWriter(context, delivery, { channel, ...payload }).postMessages(renderParts(payload.text));
      case "ephemeral": {
        const writer = new DeliveryWriter(context, delivery, { channel, ...payload });
        return writer.postEphemeral(payload.user, renderParts(payload.text));
      }
      case "aside": {
        const opened = await context.slack.call((web) => web.conversations.open({ users: delivery.destination }));
        const writer = new DeliveryWriter(context, delivery, { channel: opened.channel?.id ?? "" });
        return writer.postMessages(renderParts(payload.text));
      }
      case "status":
        return statuses.post(delivery, payload.job);
      case "removeStatus":
        return removeStatus(context, channel, payload.job);
      case "findApprovers":
        return findApprovers(context, payload.approval);
      case "card":
        return postCard(context, delivery, payload.approval, payload.user);
      case "settledCard":
        return settleCard(context, channel, payload.approval);
      case "approvalNotice":
        return updateNotice(context, payload.job);
      case "withdraw":
        return withdrawInternalAnswers(context, delivery);
    }
  };
}

async function postEvent(
  context: SlackContext,
  delivery: SlackDelivery,
  cause: number | undefined,
  onFinish: RecordLater,
): Promise<void> {
  const { store, config } = context.core;
  const stored = await eventById(store, delivery.event ?? 0);
  if (!stored) return;
  // Someone may have joined while the job ran.
  const event = withheldUnlessReadable(stored, await audienceFor(context, stored.room, provenanceIn(stored)));
  const { kind, attachments: named = [] } = detailIn(event);
  // One agent's request to another passes on files that Slack has already.
  const attachments = kind === "request" ? [] : named;
  const job = event.job ? await jobById(store, event.job) : undefined;
  const isFromAgent = agentNamed(config.current, event.sender) !== undefined;
  const thread = cause ? await threadForAnswers(store, cause) : await threadOfEvent(store, event);
  const writer = new DeliveryWriter(context, delivery, {
    channel: delivery.destination,
    thread,
    agent: isFromAgent ? event.sender : job?.agent,
    isInternal: !ceilingAdmits(OUTSIDER_CEILING, provenanceIn(event).level),
  });
  if (job && kind === "approval") return writer.postMessages(await renderNotice(context, job.id));

  const text = describeEvent(event, event.type === "message" && !isFromAgent);
  const ends = job?.room === event.room && (kind === "reply" || kind === "outcome");
  const isTooLong = text.length > slackLimits.answerCharacters;
  const parts = isTooLong
    ? renderParts(text.slice(0, 2 * slackLimits.partBytes))
        .slice(0, 1)
        .map((part) => withNote(part, IN_FILE))
    : renderParts(ends && text.trim() === "" && attachments.length > 0 ? "Done." : text);
  const hasFiles = isTooLong || attachments.length > 0;
  await writer.postMessages(withButtons(parts, ends ? buttonsOf(job) : []), hasFiles ? undefined : onFinish);
  if (ends) await tellOfFollowUp(context, job);

  const postFile = (key: string, name: string, data: Buffer): Promise<void> =>
    writer.postFile(key, name, data).catch(async (error) => {
      ignoreRefusal(error);
      const refusal = `Slack did not take a file of this answer, which Wardroom's web app has. ${error.message}`;
      const payload = { kind: "text", text: refusal, thread } as const;
      await store.write((tx) => enqueue(tx, `refused:${delivery.id}`, delivery.destination, payload));
    });
  if (isTooLong) await postFile("whole", "answer.md", Buffer.from(event.text));
  for (const { id, name } of attachments) {
    const data = (await attachmentById(store, id))?.data;
    if (data) await postFile(id, name, data);
  }
}

function buttonsOf({ id, state, startedAt }: JobRow): Button[] {
  const receipt: Button[] = startedAt === null ? [] : [{ label: "Receipt", action: "receipt", value: id }];
  return state === "failed" || state === "cancelled"
    ? [{ label: "Retry", action: "retry", value: id }, ...receipt]
    : receipt;
}

/** Tells the asker, once for a job, that the channel does not take its messages. */
async function tellAskerOfFailure(
  { core: { store } }: SlackContext,
  delivery: SlackDelivery,
  thrown: unknown,
): Promise<void> {
  const { code, message } = asWardroomError(thrown);
  if (!(thrown instanceof SlackError) || !(isAbsence(thrown) || code === "DENIED")) return;
  const id = (await eventById(store, delivery.event ?? 0))?.job;
  const job = id ? await jobById(store, id) : undefined;
  const user = await slackAskerOf(store, job);
  if (!job || !user) return;
  const next = isAbsence(thrown)
    ? `It is posted if the app is invited back within ${slackLimits.absenceHours} hours.`
    : "It is in Wardroom's web app.";
  const text = `${job.agent} could not post its answer to your request (job \`${job.id}\`). ${message} ${next}`;
  await store.write((tx) => enqueue(tx, `undelivered:${job.id}`, user, { kind: "aside", text }));
}
