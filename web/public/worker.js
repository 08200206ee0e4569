// This worker stores nothing. It shows and opens notifications, keeps Web Push subscribed, and stands in for the browser's error page.

const OFFLINE = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Wardroom</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="color-scheme" content="light dark">
<main style="max-width: 24em; margin: 30vh auto 0; padding: 0 24px; font: 15px/1.5 system-ui; text-align: center">
<h1 style="font-size: 19px">Wardroom cannot be reached</h1>
<p>Check your connection. This page tries again every five seconds.</p></main>
<script>setTimeout(() => location.reload(), 5000)</script></html>`;

const isApp = (address) => new URL(address).pathname === "/";

addEventListener("install", () => skipWaiting());

addEventListener("fetch", (event) => {
  if (event.request.mode !== "navigate" || !isApp(event.request.url)) return;
  const offline = () => new Response(OFFLINE, { status: 503, headers: { "content-type": "text/html" } });
  event.respondWith(fetch(event.request).catch(offline));
});

addEventListener("push", (event) => {
  const { title, path } = event.data.json();
  event.waitUntil(
    registration.showNotification(title, { tag: path, renotify: true, data: path, icon: "/icon-192.png" }),
  );
});

// The browser has ended its subscription, perhaps while the app is closed. If this fails, the app renews it when it opens.
addEventListener("pushsubscriptionchange", (event) => event.waitUntil(navigator.locks.request("web push", renew)));

async function renew() {
  const { webPush } = await call("push_status", {});
  if (!webPush) return;
  // The browser may have made a new one already, with a key that the server has since replaced.
  await (await registration.pushManager.getSubscription())?.unsubscribe();
  const options = { userVisibleOnly: true, applicationServerKey: webPush.key };
  const { endpoint, keys } = (await registration.pushManager.subscribe(options)).toJSON();
  await call("push_add_device", { endpoint, keys });
}

async function call(name, input) {
  const headers = { "content-type": "application/json" };
  return (await fetch(`/rpc/${name}`, { method: "POST", headers, body: JSON.stringify(input) })).json();
}

addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.data));
});

async function show(link) {
  const tab = (await clients.matchAll({ type: "window", includeUncontrolled: true })).find(({ url }) => isApp(url));
  tab?.postMessage(link);
  await (tab ? tab.focus() : clients.openWindow(`/${link}`));
}
