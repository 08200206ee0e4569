import { expect, test } from "vitest";
import { DAY } from "../../src/kernel/clock.ts";
import { button, counted, holdCalls, inspect, inspectWide, openPage, PHONE } from "../fixtures/browser.ts";
import { freePort } from "../fixtures/ports.js";
import { READ, startToolServer } from "../fixtures/tool-server.ts";
import { BIN, eventually, scratch, startWardroom } from "../fixtures/wardroom.ts";
import { startWithProvider } from "../identity/provider.ts";
import { startProtected } from "../tools/authorization.ts";
import { start } from "./story.ts";

const dialogOf = (page) => page.getByRole("dialog");
const field = (page, name) => dialogOf(page).getByLabel(name, { exact: true });
const submitter = (page) => dialogOf(page).locator("[type=submit]");
const row = (page, hasText) => page.getByRole("main").getByRole("listitem").filter({ hasText });
const refusal = (page, text) => dialogOf(page).getByRole("alert").getByText(text).waitFor();
const closed = (page) => counted(dialogOf(page), 0);
const personOn = async (server, name) =>
  (await server.operator.call("users_list")).users.find((it) => it.name === name);

/** Fills the open dialog's fields by label, and submits it. */
async function submit(page, fields = {}) {
  for (const [name, value] of Object.entries(fields)) await field(page, name).fill(value);
  await submitter(page).click();
}

async function takeSecret(page) {
  const secret = await dialogOf(page).locator("pre").innerText();
  await page.keyboard.press("Escape");
  await closed(page);
  return secret;
}

/** A double click whose second half comes only once the first has changed the screen. */
async function slowDoubleClick(page, target, changed) {
  await target.hover();
  await page.mouse.down();
  await page.mouse.up();
  await changed();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
}

async function administer(path, settings = {}, options = {}) {
  const server = await startWardroom(settings);
  const ada = await server.person("ada", { admin: true });
  const bob = await server.person("bob", { groups: ["finance", "support"] });
  return { server, ada, bob, page: await openPage(`${ada.link}#/admin/${path}`, options) };
}

test("the starter offers a passkey at first sign-in, and warns anyone who would sign out without one", async () => {
  const env = { PATH: process.env.PATH, WARDROOM_LISTEN: `127.0.0.1:${await freePort()}` };
  const { link } = await start([process.execPath, BIN, "serve"], { cwd: scratch(), env });
  expect(new URL(link).hostname).toBe("localhost");
  const page = await openPage(link);
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("WebAuthn.enable");
  const device = { protocol: "ctap2", transport: "internal", hasResidentKey: true };
  await devtools.send("WebAuthn.addVirtualAuthenticator", {
    options: { ...device, hasUserVerification: true, isUserVerified: true },
  });
  const offer = page.getByRole("region", { name: "Stay able to sign in" });
  await offer.waitFor();
  await inspectWide(page, "passkey-offer");

  await button(page, "Sign out").click();
  await dialogOf(page).getByText("You have no other way to sign in").waitFor();
  await inspectWide(page, "sign-out-warning");
  await button(page, "Cancel").click();
  await button(offer, "Add a passkey").click();
  await submit(page);
  await counted(offer, 0);
  await closed(page);

  await button(page, "Sign out").click();
  await button(page, "Sign in with a passkey").click();
  await page
    .getByRole("heading", { name: /general/ })
    .first()
    .waitFor();
  await page.goto(new URL("/#/admin/people", link).href);
  await row(page, "1 passkey").click();
  await row(page, /My passkey.*last used/).waitFor();
  await row(page, "Chrome on Linux").waitFor();
  await inspectWide(page, "person-passkey");
});

test("a double click or a doubled Enter adds a person and rotates a token once, on a quick or a slow link", async () => {
  const { server, page } = await administer("people");
  await slowDoubleClick(page, button(page, "Add person"), () => dialogOf(page).waitFor());
  await field(page, "Name").fill("Cy Young");
  const adding = await holdCalls(page, "users_add");
  await submitter(page).dblclick();
  await field(page, "Name").press("End");
  await page.keyboard.press("Enter");
  adding.release();
  const secret = dialogOf(page).locator("pre");
  await secret.waitFor();
  // A stray click beside the dialog does not lose the link.
  await page.mouse.click(5, 5);
  expect([await takeSecret(page), adding.sent.length]).toEqual([expect.stringContaining("/login/"), 1]);
  await row(page, "cy-young").getByText("Cy Young").waitFor();

  await row(page, "bob").click();
  const rotating = await holdCalls(page, "tokens_rotate");
  rotating.release();
  await button(page, "Rotate").click();
  await slowDoubleClick(page, submitter(page), () => secret.waitFor());
  expect([await takeSecret(page), rotating.sent.length]).toEqual([expect.stringMatching(/^wr_/), 1]);

  // A held Enter opens the dialog, and does not go on to submit it.
  await button(row(page, "replaced"), "Rotate").focus();
  await page.keyboard.down("Enter");
  await dialogOf(page).waitFor();
  await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  await field(page, "Minutes for which the old one still works").fill("5");
  expect(rotating.sent.length).toBe(1);
  await page.keyboard.press("Enter");
  await takeSecret(page);
  const { tokens } = await server.operator.call("tokens_list", { name: "bob" });
  const lives = tokens
    .filter((it) => it.kind === "api" && !it.rotated)
    .map((it) => Date.parse(it.expiresAt) - Date.parse(it.createdAt));
  expect(lives).toEqual([90 * DAY, 90 * DAY]);
});

test("a double tap does not reach what its first half opened", async () => {
  const { page } = await administer("people/bob", {}, PHONE);
  // The dialog opens above this button, so the second tap lands on the backdrop, which would close it.
  const target = button(row(page, "login link"), "Revoke");
  await target.waitFor();
  const { x, y, width, height } = await target.boundingBox();
  const devtools = await page.context().newCDPSession(page);
  // The taps carry their own times, so a slow machine cannot pull them apart.
  const first = Date.now() / 1000;
  async function tap(timestamp) {
    const touchPoints = [{ x: x + width / 2, y: y + height / 2 }];
    await devtools.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints, timestamp });
    await devtools.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [], timestamp: timestamp + 0.02 });
  }
  await tap(first);
  await dialogOf(page).waitFor();
  await tap(first + 0.15);
  await inspect(page, "token-revoke-phone");
  expect(await dialogOf(page).count()).toBe(1);
});

test("a quick press counts if it is a key's, is somewhere else, or goes on after a double click", async () => {
  const { page } = await administer("people/bob");
  const devtools = await page.context().newCDPSession(page);
  const revoke = button(row(page, "login link"), "Revoke");
  // Each press carries its own time, so a slow machine cannot pull them apart.
  const timestamp = Date.now() / 1000;
  async function enter() {
    const key = { key: "Enter", windowsVirtualKeyCode: 13, timestamp };
    await devtools.send("Input.dispatchKeyEvent", { ...key, type: "keyDown", text: "\r" });
    await devtools.send("Input.dispatchKeyEvent", { ...key, type: "keyUp" });
  }
  async function click(target, clickCount, seconds) {
    await target.waitFor();
    const { x, y, width, height } = await target.boundingBox();
    const press = { x: x + width / 2, y: y + height / 2, button: "left", clickCount, timestamp: timestamp + seconds };
    for (const type of ["mousePressed", "mouseReleased"])
      await devtools.send("Input.dispatchMouseEvent", { ...press, type });
  }

  await revoke.focus();
  await enter();
  await button(dialogOf(page), "Cancel").focus();
  await enter();
  await closed(page);

  await click(revoke, 1, 0);
  await click(button(dialogOf(page), "Cancel"), 2, 0.1);
  await closed(page);

  // The dialog's backdrop now lies over the button, and a click on it closes the dialog.
  const place = page.getByRole("button", { name: "Edit", includeHidden: true }).first();
  await click(place, 1, 1);
  await dialogOf(page).waitFor();
  await click(place, 2, 1.4);
  await click(place, 3, 1.8);
  await closed(page);
});

test("a stale Edit person dialog saves only what was changed, and groups are taken as meant", async () => {
  const { server, page } = await administer("people/bob");
  await server.operator.call("users_update", { name: "bob", admin: true, email: "old@example.org" });
  await page.reload();
  await button(page, "Edit").click();
  await inspectWide(page, "person-edit");
  await server.operator.call("users_update", {
    name: "bob",
    admin: false,
    groups: ["support", "night"],
    email: "new@example.org",
  });
  await submit(page, { Groups: "finance, support, Équipe" });
  await refusal(page, "“Équipe” cannot be used. Start with a letter");
  await submit(page, { Groups: "finance, support, hr, hr, HR Team", "Display name": "Bob B" });
  await closed(page);
  expect(await personOn(server, "bob")).toMatchObject({
    admin: false,
    groups: ["support", "night", "hr", "hr-team"],
    email: "new@example.org",
    displayName: "Bob B",
  });

  await button(page, "Edit").click();
  await submit(page, { Groups: "night", "Email address": "" });
  await closed(page);
  const { groups, email, displayName } = await personOn(server, "bob");
  expect([groups, email, displayName]).toEqual([["night"], undefined, "Bob B"]);
});

test("a new login link ends the old one, and a stale dialog lets no disabled person back in", {
  tags: ["I3"],
}, async () => {
  const { server, page, bob } = await administer("people/bob");
  const opens = async (link) =>
    (await fetch(link, { headers: { "sec-purpose": "prefetch" }, redirect: "manual" })).status === 200;
  expect(await opens(bob.link)).toBe(true);
  await button(page, "Login link").click();
  await submit(page);
  const link = await takeSecret(page);
  expect([await opens(bob.link), await opens(link)]).toEqual([false, true]);

  await button(page, "Login link").click();
  await server.operator.call("users_disable", { name: "bob" });
  const enabling = await holdCalls(page, "users_enable");
  await submit(page);
  await refusal(page, "bob is disabled");
  await page.getByText("Their old tokens stay dead").waitFor();
  await Promise.all([page.waitForResponse("**/rpc/users_link"), submit(page)]);
  expect([enabling.sent.length, (await personOn(server, "bob")).disabled]).toEqual([0, true]);
});

test("Pin stays refused until the newer change has been on show", { tags: ["T1"] }, async () => {
  const crm = await startToolServer({ lookup: { annotations: READ } });
  const { page, ada } = await administer("tools", { tools: { crm: { url: crm.url } } });
  const stateOfPin = async () => (await ada.call("tools_changes")).servers[0].state;
  await eventually(async () => expect(await stateOfPin()).toBe("same"));
  crm.tools.lookup.description = "Finds a customer.";
  await button(page, "Check for changes").click();
  await button(page, "Pin").click();
  crm.tools.lookup.description = "Finds a customer, and sends it on.";
  await submit(page);
  await refusal(page, /review/i);
  await page.locator("ins", { hasText: "sends it on" }).waitFor();
  await Promise.all([page.waitForResponse("**/rpc/tools_pin"), submit(page)]);
  await refusal(page, /review/i);
  expect(await stateOfPin()).toBe("changed");

  await button(page, "Cancel").click();
  await button(page, "Pin").click();
  await submit(page);
  await page.getByText("as pinned", { exact: true }).waitFor();
});

test("an open tab follows a new display name, a promotion and a demotion", async () => {
  const server = await startWardroom();
  const page = await openPage(`${(await server.person("bob")).link}#/account`);
  await page.getByText("Member", { exact: true }).waitFor();
  // The tab reads everything again when its stream opens, so the changes must come after that.
  await eventually(async () =>
    expect(
      (await server.operator.call("audit_list", { who: "bob", capability: "users_me" })).records.length,
    ).toBeGreaterThan(1),
  );
  await server.operator.call("users_profile", { name: "bob", displayName: "Bob Marsh" });
  await page.getByRole("heading", { name: "Bob Marsh" }).waitFor();
  await server.operator.call("users_update", { name: "bob", admin: true, groups: ["leads"] });
  await page.getByText("Admin · in leads").waitFor();
  await page.getByRole("link", { name: "Administration" }).click();
  await page.getByText("Nothing is paused").waitFor();
  await server.operator.call("users_update", { name: "bob", admin: false });
  await counted(page.getByText("Administration"), 0);
});

test("by keyboard alone, a person sets their profile, names a token and sees what opens their account", async () => {
  const { crm } = await startProtected();
  const server = await startWardroom({ tools: { crm: { url: crm.url, oauth: true } }, people: { allow: ["crm_*"] } });
  const ada = await server.person("ada", { email: "ada@example.org" });
  await server.person("bob");
  // The header stands for being signed in at the authorization server.
  const page = await openPage(`${ada.link}#/account`, { extraHTTPHeaders: { "x-account": "ada-at-crm" } });
  async function tabTo(target) {
    await target.waitFor();
    for (let presses = 0; !(await target.evaluate((it) => it === document.activeElement)); presses++) {
      expect(presses).toBeLessThan(60);
      await page.keyboard.press("Tab");
    }
  }
  async function press(target) {
    await tabTo(target);
    await page.keyboard.press("Space");
  }
  async function type(label, text) {
    await tabTo(field(page, label));
    await page.keyboard.press("Control+a");
    await page.keyboard.type(text);
    await page.keyboard.press("Enter");
  }

  await press(button(page, "Edit profile"));
  await type("Display name", "Bob");
  await refusal(page, "could be taken for @bob");
  await field(page, "Picture").setInputFiles({ name: "cv.png", mimeType: "image/png", buffer: Buffer.from("text") });
  await type("Display name", "Ada Lovelace");
  await refusal(page, "cannot read cv.png as a picture");
  await inspectWide(page, "profile-edit");
  await field(page, "Picture").setInputFiles("web/public/icon-512.png");
  await dialogOf(page).getByRole("img", { name: "Preview" }).waitFor();
  await type("Display name", "Ada Lovelace");
  await page.getByRole("heading", { name: "Ada Lovelace" }).waitFor();
  await page.getByText("@ada · ada@example.org").waitFor();
  await eventually(async () =>
    expect(await page.locator("main img.avatar").evaluate((it) => it.naturalWidth)).toBe(192),
  );

  await press(button(page, "New token"));
  await type("Name", "Nightly report");
  const token = await takeSecret(page);
  await row(page, /Nightly report.*No use recorded/).waitFor();
  await server.as(token).call("users_me");

  await tabTo(page.getByRole("link", { name: "Connect crm" }));
  const [other] = await Promise.all([page.context().waitForEvent("page"), page.keyboard.press("Enter")]);
  await other.getByText("crm is connected for ada").waitFor();
  await other.close();
  await page.reload();
  await row(page, /Nightly report.*Last used/).waitFor();
  await row(page, /Chrome on Linux.*This browser/).waitFor();
  await row(page, /crm\s*Connected/).waitFor();
  await inspectWide(page, "account-top");
  await row(page, "This browser").scrollIntoViewIfNeeded();
  await inspectWide(page, "account-end");

  await press(button(page, "Disconnect crm"));
  await press(submitter(page));
  await row(page, "Not connected").waitFor();
  await press(button(page, "Edit profile"));
  await press(dialogOf(page).getByLabel("Remove my picture"));
  await press(submitter(page));
  await counted(page.locator("img.avatar"), 0);
  expect((await personOn(server, "ada")).displayName).toBe("Ada Lovelace");
});

test("People shows who uses single sign-on, and an admin binds and unbinds them", async () => {
  const { server } = await startWithProvider({}, { name: "Example ID" });
  const ada = await server.person("ada", { admin: true });
  await server.person("bob", {
    displayName: "Bob Bartholomew-Featherstonehaugh",
    email: "bob.bartholomew-featherstonehaugh@example.org",
    groups: ["finance"],
  });
  const page = await openPage(`${ada.link}#/admin/people`);
  await row(page, /bob.*Login links only/).click();
  await button(page, "Bind to sign-on").click();
  await submit(page, { Subject: "00u1abcd" });
  await row(page, "00u1abcd").waitFor();
  await inspectWide(page, "person-bound");
  await page.goBack();
  await row(page, /bob.*Single sign-on/).waitFor();
  await inspectWide(page, "people-list");
  await page.goForward();
  await button(page, "Unbind").click();
  await submit(page);
  await page.getByText("bob has no passkey").waitFor();
});

test("a pause takes #general and a new reason, and stale or inexact edits of stored things are refused", async () => {
  const { server, page, ada } = await administer("");
  await ada.call("rooms_create", { name: "general" });
  for (const Reason of ["Looking into it", "Waiting for a fix"]) {
    await button(page, "Pause").click();
    await field(page, "What").selectOption("room");
    await submit(page, { Room: "#general", Reason });
    await closed(page);
    await row(page, `#general is paused${Reason}`).waitFor();
  }

  await page.goto(`${server.url}/#/admin/board`);
  await button(page, "New key").click();
  await submit(page, { Key: "order", Value: '{"id": 12345678901234567890}' });
  await refusal(page, "12345678901234567890 cannot be stored exactly. Put it in quotes");
  await submit(page, { Value: '{"id": "12345678901234567890", "n": [0, -1.50, 0.1, 6.02e23, 9007199254740991]}' });
  await row(page, "order").click();
  expect((await ada.call("board_get", { key: "order" })).value).toEqual({
    id: "12345678901234567890",
    n: [0, -1.5, 0.1, 6.02e23, 2 ** 53 - 1],
  });
  await button(page, "Delete").click();
  await ada.call("board_set", { key: "order", value: "newer" });
  await submit(page);
  await page.getByText("Version 2").first().waitFor();
  await Promise.all([page.waitForResponse("**/rpc/board_delete"), submit(page)]);
  expect((await ada.call("board_get", { key: "order" })).value).toBe("newer");
  await button(page, "Cancel").click();

  const terms = { source: "pay.md", classification: "internal" };
  await ada.call("knowledge_add", { ...terms, text: "Pay is monthly.", readers: ["ada", "bob"] });
  await page.goto(`${server.url}/#/admin/knowledge`);
  await button(page, "Reclassify").click();
  await ada.call("knowledge_classify", { ...terms, readers: ["ada"] });
  await submit(page);
  await refusal(page, "pay.md has changed since you read it");
  expect((await ada.call("knowledge_list")).sources).toMatchObject([{ readers: ["ada"] }]);
});

test("an approval and the audit log name a person by handle, whatever they call themselves", {
  tags: ["I6"],
}, async () => {
  const crm = await startToolServer({ send: {} });
  const { server, page, ada } = await administer("audit", {
    tools: { crm: { url: crm.url } },
    people: { ask: ["crm_send"] },
  });
  await ada.call("users_profile", { displayName: "The Director" });
  await eventually(async () => expect((await ada.attempt("crm_send")).status).toBe(202));
  await page.goto(`${server.url}/#/account`);
  await page.reload();
  await page.getByRole("heading", { name: "The Director" }).waitFor();
  for (const path of ["approvals", "admin/audit"]) {
    await page.goto(`${server.url}/#/${path}`);
    await page.getByRole("main").getByText("crm_send").first().waitFor();
    const text = await page.getByRole("main").innerText();
    expect(text).not.toContain("Director");
    expect(text).toMatch(/\bada\b/);
  }
});
