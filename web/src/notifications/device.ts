import { rpc } from "../server/rpc.ts";

/** Where the address of this browser's subscription is kept. It also names the lock that tabs and the worker share. */
const PUSHED = "web push";

/** While this browser gets Web Push, an open tab announces nothing itself, or each notification would show twice. */
export function isPushed(): boolean {
  return localStorage.getItem(PUSHED) !== null;
}

export async function deviceSubscription(): Promise<PushSubscription | null> {
  return (await (await navigator.serviceWorker?.getRegistration())?.pushManager?.getSubscription()) ?? null;
}

export async function startWebPush(key: string): Promise<void> {
  if ((await Notification.requestPermission()) !== "granted")
    throw new Error("This browser blocks Wardroom's notifications. Allow them in its site settings.");
  await navigator.locks.request(PUSHED, async () => {
    // A browser keeps one subscription, and refuses a second key while it has that one.
    await unsubscribe();
    await subscribe(key);
  });
}

export async function stopWebPush(): Promise<void> {
  await navigator.locks.request(PUSHED, unsubscribe);
}

/**
 * Renews a subscription that the browser has replaced or lost. Ends one that the server no longer has for this person,
 * as after a restore or "Stop on all devices", so that the open tab announces again.
 */
export async function checkWebPush(): Promise<void> {
  // The worker can subscribe, but cannot note that in local storage.
  if (!isPushed() && !(await deviceSubscription())) return;
  await navigator.locks.request(PUSHED, async () => {
    const known = localStorage.getItem(PUSHED);
    const endpoint = (await deviceSubscription())?.endpoint;
    const { webPush } = await rpc("push_status", { endpoint });
    if (endpoint && webPush?.here) return localStorage.setItem(PUSHED, endpoint);
    await unsubscribe();
    const wasReplaced = known !== null && endpoint !== known;
    if (webPush && wasReplaced && Notification.permission === "granted") await subscribe(webPush.key);
  });
}

async function subscribe(key: string): Promise<void> {
  const { pushManager } = await navigator.serviceWorker.ready;
  const subscription = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
  const { p256dh = "", auth = "" } = subscription.toJSON().keys ?? {};
  await rpc("push_add_device", { endpoint: subscription.endpoint, keys: { p256dh, auth } });
  localStorage.setItem(PUSHED, subscription.endpoint);
}

async function unsubscribe(): Promise<void> {
  const known = localStorage.getItem(PUSHED);
  localStorage.removeItem(PUSHED);
  const subscription = await deviceSubscription();
  const removals = [...new Set([known, subscription?.endpoint])].map(
    (endpoint) => endpoint && rpc("push_remove_device", { endpoint }),
  );
  await Promise.all([...removals, subscription?.unsubscribe()]);
}
