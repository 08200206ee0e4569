import type { Delivery } from "../../kernel/channels/channel.ts";
import { MINUTE } from "../../kernel/clock.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { sendAudited } from "./audited-send.ts";
import type { Notification } from "./channel.ts";
import { findDevice, removeDevice } from "./devices.ts";
import { pushLimits } from "./limits.ts";
import { publish } from "./ntfy.ts";
import { findSubscriber, topicOf } from "./subscriptions.ts";
import { isPushService, pushToDevice } from "./web-push.ts";

/** Sends one notification to an ntfy topic or to a device, unless it is stale or its subscription has ended. */
export async function sendPush(core: Core, delivery: Delivery<Notification>, signal: AbortSignal): Promise<void> {
  const { config, store, clock } = core;
  const { payload, at } = delivery;
  if (clock.now() - at > pushLimits.freshMinutes * MINUTE) return;
  const attempt = { clock, signal };
  if (payload.device) {
    const device = await findDevice(store, payload.device);
    // Another person may have subscribed in that browser since.
    if (!device || device.createdAt > at || !isPushService(device.endpoint, config.current)) return;
    const isSubscribed = await sendAudited(core, "push_send", delivery, () =>
      pushToDevice(core, device, payload, attempt),
    );
    if (!isSubscribed) await store.write((tx) => removeDevice(tx, device.id));
    return;
  }
  const [{ push }, subscriber] = [config.current, await findSubscriber(store, delivery.destination)];
  if (!push || !subscriber) return;
  const place = { topic: topicOf(core, subscriber), publicUrl: core.publicUrl() };
  await sendAudited(core, "push_send", delivery, () => publish(push, place, payload, attempt));
}
