import { expect, test } from "vitest";
import { button, counted, inspectWide, openPage } from "../fixtures/browser.ts";
import { linkIn, startMailpit } from "../fixtures/mailpit.ts";
import { startPushService } from "../fixtures/push-service.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { startTeam } from "../jobs/team.ts";

/** Chromium subscribes only with Google's service, so that one step is replaced. The worker is the real one. */
async function subscribeLocally(page, service) {
  const browsers = [];
  await page.exposeFunction(
    "subscribeLocally",
    (key) => browsers[browsers.push(service.subscribe(key)) - 1].subscription,
  );
  await page.evaluate(() => {
    let current = null;
    PushManager.prototype.getSubscription = async () => current;
    PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
      const json = await window.subscribeLocally(applicationServerKey);
      current = { endpoint: json.endpoint, toJSON: () => json, unsubscribe: async () => (current = null) };
      return current;
    };
  });
  return browsers;
}

test("a person signs in by email, has this device notified, chooses what they get, and signs out", async () => {
  const [mail, service] = [await startMailpit(), await startPushService()];
  const { server, ada, ben } = await startTeam({ email: mail.settings, webPush: { services: [service.origin] } });
  await server.operator.call("users_update", { name: "ben", email: "ben@example.org" });
  const page = await openPage(server.url, { permissions: ["notifications"] });
  await page.getByLabel("Email address").fill("Ben@example.org");
  await button(page, "Email me a sign-in link").dblclick();
  await page.getByText("a link is on its way").waitFor();
  await inspectWide(page, "sign-in-by-email");
  await page.goto(linkIn((await mail.received("ben@example.org", 1))[0]));

  await page.getByRole("link", { name: "Notifications" }).waitFor({ state: "attached" });
  const browsers = await subscribeLocally(page, service);
  await page.evaluate(() => (location.hash = "#/notifications"));
  await button(page, "Notify this device").dblclick();
  await button(page, "Stop notifying this device").waitFor();
  await page.getByRole("checkbox", { name: "Budget notices by email" }).uncheck();
  await eventually(async () => expect((await ben.call("push_status")).choices.email.budget).toBe(false));
  await inspectWide(page, "notifications-pushed");

  const { id } = await ada.call("rooms_say", { room: "plans", text: "@ben look" });
  await eventually(() => expect(browsers.map(({ messages }) => messages.length)).toEqual([1]));
  const devtools = await page.context().newCDPSession(page);
  const registered = new Promise((resolve) =>
    devtools.on("ServiceWorker.workerRegistrationUpdated", ({ registrations: [first] }) => first && resolve(first)),
  );
  await devtools.send("ServiceWorker.enable");
  const { registrationId } = await registered;
  const data = JSON.stringify(browsers[0].messages[0]);
  const shown = () =>
    page.evaluate(async () =>
      (await (await navigator.serviceWorker.ready).getNotifications()).map(({ title, data }) => [title, data]),
    );
  // Chromium can lose a notification that is listed while it is being shown. A repeat replaces it.
  await expect
    .poll(
      async () => {
        const before = await shown();
        if (before.length === 0)
          await devtools.send("ServiceWorker.deliverPushMessage", { origin: server.url, registrationId, data });
        return before;
      },
      { interval: 500, timeout: 30_000 },
    )
    .toEqual([["You were mentioned", `#/mentions/${id}`]]);

  await button(page, "Sign out").first().click();
  await counted(page.getByLabel("Email address"), 1);
  expect((await ben.call("push_status")).webPush.devices).toBe(0);
});

test("a subscription that the browser ends is renewed, and one that the server drops is given up", async () => {
  const service = await startPushService();
  const { server, ada, ben } = await startTeam({ webPush: { services: [service.origin] } });
  const { link } = await server.operator.call("users_link", { name: "ben" });
  const page = await openPage(link, { permissions: ["notifications"] });
  await page.getByRole("link", { name: "Notifications" }).waitFor({ state: "attached" });
  const browsers = await subscribeLocally(page, service);
  const status = async (browser) =>
    (await ben.call("push_status", { endpoint: browser.subscription.endpoint })).webPush;
  const returnToTab = () => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  await page.evaluate(() => (location.hash = "#/notifications"));
  await button(page, "Notify this device").click();
  await button(page, "Stop notifying this device").waitFor();
  await page.evaluate(() => (location.hash = "#/usage"));

  await page.evaluate(async () => {
    const { pushManager } = await navigator.serviceWorker.ready;
    await (await pushManager.getSubscription()).unsubscribe();
  });
  await returnToTab();
  await eventually(async () => expect(await status(browsers[1])).toMatchObject({ here: true, devices: 1 }));

  await ben.call("push_remove_device", {});
  await returnToTab();
  await page.waitForFunction(() => localStorage.getItem("web push") === null);
  await page.evaluate(() => (location.hash = "#/notifications"));
  await button(page, "Notify this device").waitFor();
  await page.getByText("In this browser, while Wardroom is open").waitFor();
  expect(browsers).toHaveLength(2);

  // The worker renews it without the page.
  const { key } = await status(browsers[1]);
  const renewed = service.subscribe(key);
  await page
    .context()
    .serviceWorkers()[0]
    .evaluate(
      ([key, json]) => {
        PushManager.prototype.getSubscription = async () => null;
        PushManager.prototype.subscribe = async (options) =>
          options.applicationServerKey === key && { toJSON: () => json };
        dispatchEvent(Object.assign(new Event("pushsubscriptionchange"), { waitUntil() {} }));
      },
      [key, renewed.subscription],
    );
  await eventually(async () => expect((await status(renewed)).here).toBe(true));
  await ada.call("rooms_say", { room: "plans", text: "@ben look" });
  await eventually(() => expect(renewed.messages).toHaveLength(1));
});
