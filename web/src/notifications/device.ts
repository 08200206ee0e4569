import { rpc } from "../server/rpc.ts";

const PUSHED = "web push";

/** While this browser gets Web Push, an open tab announces nothing itself, or each notification would show twice. */
export function isPushed(): boolean {
  return localStorage.getItem(PUSHED) !== null;
}

async function pushManager(): Promise<PushManager | undefined> {
  return (await navigator.serviceWorker?.getRegistration())?.pushManager;
}

export async function deviceSubscription(): Promise<PushSubscription | null> {
  return (await (await pushManager())?.getSubscription()) ?? null;
}

export async function startWebPush(key: string): Promise<void> {
  if ((await Notification.requestPermission()) !== "granted")
    throw new Error("This browser blocks Wardroom's notifications. Allow them in its site settings.");
  // A browser keeps one subscription, and refuses a second key while it has that one.
  await stopWebPush();
  const { pushManager } = await navigator.serviceWorker.ready;
  const subscription = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
  const { p256dh = "", auth = "" } = subscription.toJSON().keys ?? {};
  await rpc("push_add_device", { endpoint: subscription.endpoint, keys: { p256dh, auth } });
  localStorage.setItem(PUSHED, "on");
}

export async function stopWebPush(): Promise<void> {
  localStorage.removeItem(PUSHED);
  const subscription = await deviceSubscription();
  if (!subscription) return;
  await Promise.all([rpc("push_remove_device", { endpoint: subscription.endpoint }), subscription.unsubscribe()]);
}
