import { expect, test } from "vitest";
import { button, counted, inspectWide, openPage, PHONE } from "../fixtures/browser.ts";
import { received, startNtfy } from "../fixtures/ntfy.ts";
import { toolResults } from "../fixtures/provider.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { startTeam } from "../jobs/team.ts";

const call = (page, name) => page.getByRole("group", { name, exact: true });
const link = (page, name) => page.getByRole("link", { name });

test("on a phone, an edit is a diff that hides no character and no other field, and is approved by its link", {
  tags: ["G3"],
}, async () => {
  const input = {
    path: "deploy/access.yaml",
    edits: [
      {
        oldText: "users:\n  ada: reader\n  ben: reader\n",
        newText: "users:\n  ada: reader\n  ben: ad\u202Emin\u200B\n  cy: reader\n",
      },
      { oldText: "<b>timeout</b>: 30\r\n", newText: "<b>timeout</b>: 30", everywhere: true },
    ],
  };
  const { server, ada, tools } = await startTeam({ plays: { edit: [[["files_send", input]], "Edited."] } });
  const job = await ada.ask("plans", "@scribe edit");
  const [{ id }] = await ada.approvals();
  const page = await openPage(ada.link, PHONE);
  await page.goto(`${server.url}/#/approvals/${id}`);

  const card = call(page, "files_send");
  await counted(card.getByRole("figure"), 2);
  expect(await card.locator(".line").allTextContents()).toEqual([
    " users:",
    "   ada: reader",
    "−  ben: reader",
    "+  ben: adU+202EminU+200B",
    "+  cy: reader",
    "−<b>timeout</b>: 30U+000D",
    "+<b>timeout</b>: 30",
  ]);
  const text = await page.getByRole("main").innerText();
  for (const part of [/on behalf of ada in #plans/, /policy asks a person/, /2[34] h left/, /path\s+deploy\/access/])
    expect(text).toMatch(part);
  expect(text).toMatch(/everywhere\s+true.*Only oldText ends with a line break/s);
  await inspectWide(page, "approval-diff");
  await button(card, "JSON").tap();
  expect(await card.locator("pre").textContent()).toContain("ben: adU+202EminU+200B\\n");

  await button(card, "Approve").tap();
  await page.locator("details[open] summary", { hasText: "approved by ada" }).waitFor();
  await ada.reply(job);
  expect(tools.calls).toEqual([{ name: "send", input }]);
  await link(page, "What led to this").tap();
  await page.getByRole("heading", { name: "scribe's job for ada" }).waitFor();
});

test("a grant request reads as what, how long and why, and the history pages back to each decision", async () => {
  const agents = { scribe: { model: "main", ask: ["files_send"], grantable: ["files_write"] } };
  const { server, ada } = await startTeam({ agents });
  const [root, scribe] = [await server.person("root", { admin: true }), await server.token("scribe")];
  const page = await openPage(root.link);
  await link(page, "Approvals").click();
  await page.getByText("Nothing is waiting for you").waitFor();
  await inspectWide(page, "inbox-empty");
  await link(page, "History").click();
  await page.getByText("No decisions yet").waitFor();

  for (let n = 0; n < 27; n++) {
    await server.clock.advance(1);
    const { id } = (await scribe.attempt("files_send", { text: `Letter ${n}` })).body.approval;
    await root.call("approvals_decide", { id, decision: n % 3 ? "approve" : "deny" });
  }
  const reason =
    "The quarterly report needs its corrected totals written back to the finance folder before the review.";
  const request = { capability: "files_write", minutes: 90, reason };
  const { approval } = (await scribe.attempt("grants_request", request)).body;
  const rows = page.getByRole("list", { name: "Decisions" }).getByRole("link");
  await link(page, "Waiting 1").waitFor();
  await counted(rows, 25);
  await inspectWide(page, "inbox-history");
  await button(page, "Show older").click();
  await counted(rows, 27);
  await counted(button(page, "Show older"), 0);
  expect(await rows.last().innerText()).toMatch(/files_send\s+denied\s+by root\s+text: "Letter 0"/);
  await rows.last().click();
  await page.locator("pre", { hasText: "Letter 0" }).waitFor();
  await page.locator("summary", { hasText: "denied by root" }).waitFor();
  await inspectWide(page, "approval-settled");

  await link(page, "All approvals (1 more waiting)").click();
  await page.getByRole("heading", { name: "scribe needs a grant" }).waitFor();
  expect(await call(page, "grants_request").innerText()).toMatch(
    /May use\s+files_write\s+For\s+1 h 30 min, in every job of scribe.*quarterly report/s,
  );
  await inspectWide(page, "inbox-grant");
  await button(page, "Approve").click();
  await page.getByText("Nothing is waiting for you").waitFor();
  expect(await scribe.call("grants_request", request)).toMatchObject({ state: "live", approver: "root" });

  await page.goto(ada.link);
  await page.goto(`${server.url}/#/approvals/${approval.id}`);
  await page.getByText("This approval is not here").waitFor();
  await inspectWide(page, "approval-missing");
});

test("an approver who may not read a call's input is told so, and can only deny it", { tags: ["K3"] }, async () => {
  const post = [[["rooms_read", { room: "deal" }]], (body) => [["files_send", { text: toolResults(body)[0] }]]];
  const scribe = { model: "main", ask: [{ name: "files_send", approvers: ["ben", "cy"] }] };
  const { server, ada, ben, cy, room, tools } = await startTeam({ plays: { post }, agents: { scribe } });
  for (const name of ["deal", "small"]) await room(name, { members: ["ben", "scribe"] });
  await ada.call("rooms_say", { room: "deal", text: "The merger is on Friday" });
  const job = await ada.ask("small", "@scribe post");
  const [{ id }] = await ben.approvals();

  const page = await openPage(cy.link);
  await page.goto(`${server.url}/#/approvals/${id}`);
  await page.getByText("The input is withheld").waitFor();
  expect(JSON.stringify(await cy.call("approvals_get", { id }))).not.toContain("merger");
  await counted(button(page, "Approve"), 0);
  await inspectWide(page, "approval-withheld");
  await button(page, "Deny").click();
  await ada.reply(job);
  expect(tools.calls).toEqual([]);
});

test("the browser tells of approvals and mentions once asked to, without their words, and withdraws what is decided", async () => {
  const plays = { mail: [[["files_send", { text: "merger" }]]] };
  const { server, ada, ben } = await startTeam({ plays });
  const page = await openPage(ada.link, { permissions: ["notifications"] });
  // Listing notifications while one is being shown can lose it, so this counts those that have been shown.
  await page.evaluate(() => {
    const { prototype } = ServiceWorkerRegistration;
    const show = prototype.showNotification;
    window.announced = 0;
    prototype.showNotification = async function (...args) {
      await show.apply(this, args);
      window.announced++;
    };
  });
  const shown = async (count) => {
    expect(await page.evaluate("announced")).toBe(count);
    return page.evaluate(async () => {
      const all = await (await navigator.serviceWorker.ready).getNotifications();
      return all.map(({ title, body, data }) => [title, body, data]);
    });
  };
  await link(page, "Approvals").click();
  await page.getByText("Nothing is waiting for you").waitFor();
  await link(page, "Notifications").click();
  await page.getByLabel("A call needs my approval").click();
  await ben.call("rooms_say", { room: "plans", text: "@ada before you wanted mentions" });
  await ada.ask("plans", "@scribe mail");
  const [{ id }] = await ada.approvals();
  await eventually(async () =>
    expect(await shown(1)).toEqual([["scribe needs approval", "files_send in #plans", `#/approvals/${id}`]]),
  );
  await page.getByLabel("Someone mentions me").click();
  await inspectWide(page, "notifications");

  await ada.call("approvals_decide", { id, decision: "deny" });
  await ada.call("rooms_say", { room: "plans", text: "@ada a note to myself" });
  await ben.call("rooms_say", { room: "plans", text: "`@ada` and @adam" });
  const mention = await ben.call("rooms_say", { room: "plans", text: "@ada the merger" });
  const target = `#/rooms/plans?at=${mention.id}`;
  await eventually(async () => expect(await shown(2)).toEqual([["ben mentioned you", "In #plans", target]]));

  // No driver can click a system notification, so the worker is sent the event that a click makes.
  const [worker] = page.context().serviceWorkers();
  await worker.evaluate(async () => {
    const [notification] = await registration.getNotifications();
    dispatchEvent(new NotificationEvent("notificationclick", { notification }));
  });
  await page.waitForURL(`${server.url}/${target}`);

  const { name: room } = await ben.call("rooms_direct", { person: "ada" });
  await page.getByRole("navigation").getByRole("link", { name: "ben" }).waitFor();
  await ben.call("rooms_say", { room: "plans", text: "@ada you are looking at this" });
  await ben.call("rooms_say", { room, text: "Lunch?" });
  await eventually(async () => expect((await shown(3)).map(([title]) => title)).toEqual(["ben wrote to you"]));
});

test("push is turned on and off from its page, and its links open the approval and the room", {
  tags: ["R5"],
}, async () => {
  const ntfy = await startNtfy();
  const { ada, ben } = await startTeam({ push: { ntfy: ntfy.url, token: ntfy.token } });
  const page = await openPage(ada.link);
  await link(page, "Notifications").click();
  await button(page, "Turn on push").click();
  await button(page, "Copy the topic").waitFor();
  const address = (await page.locator("dd code").allTextContents()).join("/");
  await inspectWide(page, "notifications-push");

  await ben.call("rooms_say", { room: "plans", text: "@ada the merger" });
  await eventually(async () => expect(await received(address)).toHaveLength(1));
  await ada.ask("plans", "@scribe send");
  await eventually(async () => expect(await received(address)).toHaveLength(2));
  const [mention, approval] = await received(address);
  await page.goto(mention.click);
  await page.waitForURL(/#\/rooms\/plans\?at=\d+$/);
  await page.goto(approval.click);
  await link(page, "All approvals").waitFor();
  await button(call(page, "files_send"), "Approve").waitFor();

  await link(page, "Notifications").click();
  await button(page, "Turn off push").click();
  await button(page, "Turn off").click();
  await button(page, "Turn on push").waitFor();
  expect((await ada.call("push_status")).subscription).toBeNull();
});

test("Chromium finds the app installable, its worker stores nothing, and a stopped server gives a page that mends itself", async () => {
  const { server, settings, ada } = await startTeam();
  await server.configure({ ...settings, listen: new URL(server.url).host });
  const page = await openPage(ada.link);
  await page.evaluate(() => navigator.serviceWorker.ready.then(() => {}));
  expect((await page.reload()).fromServiceWorker()).toBe(true);
  await page.getByRole("heading", { name: "Welcome to #plans" }).waitFor();

  const devtools = await page.context().newCDPSession(page);
  const { errors, data } = await devtools.send("Page.getAppManifest");
  const { installabilityErrors } = await devtools.send("Page.getInstallabilityErrors");
  expect([...errors, ...installabilityErrors.filter(({ errorId }) => errorId !== "in-incognito")]).toEqual([]);
  for (const { src, sizes } of JSON.parse(data).icons) {
    const png = Buffer.from(await (await fetch(server.url + src)).arrayBuffer());
    expect(`${png.readUInt32BE(16)}x${png.readUInt32BE(20)}`).toBe(sizes);
  }
  expect(await page.evaluate(() => caches.keys())).toEqual([]);

  await server.stop();
  await page.reload();
  await page.getByRole("heading", { name: "Wardroom cannot be reached" }).waitFor();
  await inspectWide(page, "offline");
  await server.start();
  await page.getByRole("heading", { name: "Welcome to #plans" }).waitFor();
});
