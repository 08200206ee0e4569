import { z } from "zod";
import { WardroomError } from "../../kernel/errors.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { EventId, eventById } from "../../kernel/rooms/events.ts";
import { findMembership } from "../../kernel/rooms/rooms.ts";
import { choicesOf } from "./choices.ts";
import { deviceId, devicesOf, Endpoint } from "./devices.ts";
import { PushStatus } from "./results.ts";
import { findSubscriber, subscriptionOf } from "./subscriptions.ts";
import { serverKeysAt } from "./web-push.ts";

export function statusCapability(core: Core) {
  const { config, store, clock } = core;
  return defineCapability({
    name: "push_status",
    summary: "How this server can notify you, what you have chosen to get, and your ntfy topic if you have one.",
    effect: "read",
    access: "inPerson",
    input: z.object({ endpoint: Endpoint.optional() }),
    result: PushStatus,
    async run({ endpoint }, { caller: { principal } }): Promise<PushStatus> {
      const { push, webPush, email } = config.current;
      const [subscriber, devices, choices] = await Promise.all([
        findSubscriber(store, principal.id),
        devicesOf(store, principal.id),
        choicesOf(store, principal.id),
      ]);
      const here = !!endpoint && devices.includes(deviceId(endpoint));
      return {
        available: !!push,
        subscription: push && subscriber ? subscriptionOf(core, push, subscriber) : null,
        ...(webPush.services.length > 0 && {
          webPush: { key: serverKeysAt(core, clock.now()).publicKey, devices: devices.length, here },
        }),
        sendsEmail: !!email,
        choices,
      };
    },
  });
}

export function locateCapability({ store }: Core) {
  return defineCapability({
    name: "push_locate",
    summary: "The room and thread of the event that a notification names, if you are in that room.",
    effect: "read",
    access: "inPerson",
    input: z.object({ event: EventId }),
    result: z.object({ room: z.string(), thread: z.int().optional() }),
    async run({ event }, { caller }) {
      const row = await eventById(store, event);
      if (!row || !(await findMembership(store, row.room, caller.principal.id)))
        throw new WardroomError("NOT_FOUND", "That message is gone, or is in a room that you are not in.");
      return { room: row.room, ...(row.thread && { thread: row.thread }) };
    },
  });
}
