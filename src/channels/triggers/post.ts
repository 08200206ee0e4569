import { WardroomError } from "../../kernel/errors.ts";
import { type Caller, provenanceOf } from "../../kernel/gate/caller.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { readsLikeInstruction } from "../../kernel/gate/instruction-detector.ts";
import { mergeProvenance, type Provenance, untrustedVoice } from "../../kernel/gate/provenance.ts";
import type { MessagePoster, NewMessage } from "../../kernel/jobs/post-message.ts";
import { type Attachment, storeAttachment } from "../../kernel/rooms/attachments.ts";
import type { PostedMessage } from "../../kernel/rooms/results.ts";
import { findRoom } from "../../kernel/rooms/rooms.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import type { Trigger } from "./config.ts";
import { recordRun } from "./rows.ts";

export interface TriggerParts {
  core: Core;
  poster: MessagePoster;
}

interface TriggerRun {
  name: string;
  trigger: Pick<Trigger, "owner" | "room" | "text">;
  /** How a follow-up's message differs from one that its owner would type in the room. */
  message?: Pick<NewMessage, "thread" | "provenance" | "targets" | "scheduledBy">;
  payload?: Attachment;
  /** Runs in the commit that posts the message. Throws if this tick or webhook delivery has been posted already. */
  claim(tx: Tx): Promise<void>;
}

/** Posts the trigger's text as its owner. A payload is attached as a file, so that it cannot mention an agent. */
export async function postTriggerMessage(
  { core, poster }: TriggerParts,
  { name, trigger, payload, claim, message: overrides }: TriggerRun,
): Promise<PostedMessage> {
  const { gate, identity, config } = core;
  const { owner, text } = trigger;
  const sender = await identity.principal(owner);
  if (sender?.kind !== "person") throw new WardroomError("DENIED", `Its owner, ${owner}, is not an active person.`);
  const caller: Caller = { principal: sender, via: "trigger" };
  const input = { room: trigger.room, text };
  const own = provenanceOf(caller, config.current);
  const provenance = payload ? mergeProvenance(own, payloadProvenance(name, payload)) : own;
  let posted: PostedMessage;
  return gate.perform(caller, {
    kind: "tool",
    name: "rooms_say",
    input: JSON.stringify(input),
    once: true,
    storedBytes: Buffer.byteLength(text) + (payload?.data.length ?? 0),
    async before(tx) {
      await claim(tx);
      if (!gate.allows(caller, "rooms_say", input)) {
        throw new WardroomError("DENIED", `The policy does not let ${owner} call rooms_say without an approval.`);
      }
      const room = await findRoom(tx, caller, trigger.room, config.current);
      if (!room) throw new WardroomError("DENIED", `Its owner, ${owner}, is not in a room named "${trigger.room}".`);
      const place = { room: room.name, owner, job: null, provenance };
      const attachments = payload && [await storeAttachment(tx, place, payload)];
      // It must never pass for the owner's answer to an agent's question.
      const message = { room, thread: null, sender, text, provenance, attachments, answers: null, trigger: name };
      posted = await poster.postMessage(tx, { ...message, ...overrides });
      await recordRun(tx, name);
    },
    run: async () => posted,
  });
}

/** Returns whether a post that failed with this error is worth trying again shortly. */
export function isPassing({ code }: WardroomError): boolean {
  return code === "UNAVAILABLE" || code === "RATE_LIMITED";
}

function payloadProvenance(name: string, { data }: Attachment): Provenance {
  const source = `the webhook ${name}`;
  const flagged = readsLikeInstruction(data.toString());
  return { voices: [untrustedVoice(source)], level: "public", ...(flagged && { flagged: [source] }) };
}
