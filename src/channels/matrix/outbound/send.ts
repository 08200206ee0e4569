import type { Send } from "../../../kernel/channels/outbox-sender.ts";
import { jobById } from "../../../kernel/jobs/rows.ts";
import { attachmentById } from "../../../kernel/rooms/attachments.ts";
import { roomAudience } from "../../../kernel/rooms/audience.ts";
import { detailIn, eventById, provenanceIn } from "../../../kernel/rooms/events.ts";
import { roomNamed } from "../../../kernel/rooms/rooms.ts";
import type { EventRow } from "../../../kernel/store/schema/rooms.ts";
import { describeEvent, withheldUnlessReadable } from "../../bridge/message-text.ts";
import type { MatrixContext } from "../context.ts";
import { clientPath } from "../homeserver/client.ts";
import { ignoreRefusal } from "../homeserver/errors.ts";
import { agentMxid } from "../identity.ts";
import { explainCeiling } from "../rooms/exposure.ts";
import { findMatrixRoom } from "../rooms/rows.ts";
import { refreshRoom } from "../rooms/state.ts";
import { placeFor } from "../rooms/threads.ts";
import { postCard, postPrivateCard, settleCard } from "./approval-cards.ts";
import type { MatrixPayload } from "./delivery-policy.ts";
import { DeliveryWriter } from "./delivery-writer.ts";
import { matrixOutbox, recordSent } from "./outbox.ts";
import { privateRoomWith } from "./private-room.ts";
import { redactHistory } from "./redact-history.ts";
import { asEdit, renderNotices, withRelation } from "./render.ts";

const HISTORY_CLOSED =
  "From now on, members see this room's history only since they were invited, so that an outsider who is invited later cannot read internal answers. You can change that back, and agents then use nothing here that is classified above `partner`.";

/** Returns the function with which the outbox sends to Matrix. */
export function matrixSend(context: MatrixContext): Send<MatrixPayload> {
  return (delivery, onFinish) => {
    const writer = new DeliveryWriter(context, delivery);
    onFinish(async (tx) => {
      for (const { room, id } of writer.sent) await recordSent(tx, delivery, room, id);
    });
    return deliver(context, writer);
  };
}

async function deliver(context: MatrixContext, writer: DeliveryWriter): Promise<void> {
  const { room, sender: as } = writer;
  const { action } = writer.delivery.payload;
  switch (action.kind) {
    case "join":
    case "leave":
      await context.users.ensureRegistered(as);
      await context.homeserver.call("POST", clientPath`/v3/rooms/${room}/${action.kind}`, { as });
      return action.kind === "join" ? refreshRoom(context, room, as) : undefined;
    case "text":
      for (const [part, content] of renderNotices(action.text).entries())
        await writer.message(`${part}`, withRelation(content, action));
      return;
    case "aside": {
      const privateRoom = await privateRoomWith(context, room);
      for (const [part, content] of renderNotices(action.text).entries())
        await writer.message(`${part}`, content, privateRoom);
      return;
    }
    case "closeHistory":
      return closeHistory(context, writer);
    case "withdraw":
      return redactHistory(context, writer);
    case "event":
      return postEvent(context, writer, action.replaces);
    case "card":
      return action.approver ? postPrivateCard(context, writer, action.approver) : postCard(context, writer);
    case "settledCard":
      return settleCard(context, writer, action.approver);
    case "pin":
      return pin(context, writer, action.of, action.pinned);
  }
}

/**
 * Hides the history from later members. An agent has the power to do so in most direct chats. Otherwise the room is
 * told what to change.
 */
async function closeHistory(context: MatrixContext, writer: DeliveryWriter): Promise<void> {
  const { room, sender: as } = writer;
  await refreshRoom(context, room, as);
  if ((await findMatrixRoom(context.core.store, room))?.state.told !== "history") return;
  const path = clientPath`/v3/rooms/${room}/state/m.room.history_visibility/`;
  const body = { history_visibility: "invited" };
  const closed = await context.homeserver.call("PUT", path, { as, body }).catch(ignoreRefusal);
  if (closed) await refreshRoom(context, room, as);
  const text = closed ? HISTORY_CLOSED : explainCeiling("history");
  for (const [part, content] of renderNotices(text).entries()) await writer.message(`${part}`, content);
}

async function postEvent(context: MatrixContext, writer: DeliveryWriter, replaces: string | undefined): Promise<void> {
  const { store } = context.core;
  const { sender } = writer;
  const stored = await eventById(store, writer.delivery.event ?? 0);
  if (!stored) return;
  const event = await checkedAgainstAudience(context, stored, sender);
  const { kind, attachments = [] } = detailIn(event);
  const job = event.job ? await jobById(store, event.job) : undefined;
  const answers = job?.room === event.room && (kind === "reply" || kind === "question" || kind === "outcome");
  const place = await placeFor(store, event.thread, answers ? job.event : undefined);
  const replaced = replaces && (await matrixOutbox.find(store, replaces))?.remoteId;
  // A linked person's message from the web app is posted by one of our users, under the person's name.
  const postedForPerson = event.type === "message" && sender !== agentMxid(context.settings, event.sender);
  const text = describeEvent(event, postedForPerson);

  for (const [part, content] of renderNotices(text || (replaced ? "Done." : "")).entries()) {
    const first = part === 0;
    const partPlace = first ? place : { thread: place.thread };
    await writer.message(`${part}`, first && replaced ? asEdit(content, replaced) : withRelation(content, partPlace));
  }
  for (const { id, name, mediaType: mimetype, size } of attachments) {
    const data = (await attachmentById(store, id))?.data;
    const url = data && (await context.users.upload(sender, mimetype, data).catch(ignoreRefusal));
    const msgtype = /^image\/(png|jpeg|gif|webp)$/.test(mimetype) ? "m.image" : "m.file";
    const content = url
      ? { msgtype, body: name, filename: name, url, info: { mimetype, size } }
      : {
          msgtype: "m.notice",
          body: `The homeserver did not take the file ${name}. Its admin can raise the upload limit.`,
        };
    await writer.message(id, withRelation({ ...content, "m.mentions": {} }, { thread: place.thread }));
  }
}

/**
 * Withholds the event if the room may not read it. The members are fetched again, because someone may have joined while
 * the job ran.
 */
async function checkedAgainstAudience(context: MatrixContext, event: EventRow, as: string): Promise<EventRow> {
  const { store, config } = context.core;
  const { level, readers } = provenanceIn(event);
  if (level === "public" && !readers) return event;
  await refreshRoom(context, event.room, as);
  const room = await roomNamed(store, event.room);
  const audience = room ? await roomAudience(store, room, config.current) : { ceiling: "public" as const, viewers: [] };
  return withheldUnlessReadable(event, audience);
}

async function pin(
  { core, homeserver }: MatrixContext,
  { room, sender: as }: DeliveryWriter,
  of: string,
  wanted: boolean,
): Promise<void> {
  const id = (await matrixOutbox.find(core.store, of))?.remoteId;
  const path = clientPath`/v3/rooms/${room}/state/m.room.pinned_events/`;
  const current = (await homeserver.call<{ pinned?: unknown }>("GET", path, { as }).catch(ignoreRefusal))?.pinned;
  const pins = Array.isArray(current) ? current : [];
  if (!id || pins.includes(id) === wanted) return;
  const pinned = wanted ? [...pins, id] : pins.filter((other) => other !== id);
  await homeserver.call("PUT", path, { as, body: { pinned } });
}
