import { expect, test } from "vitest";
import { button, counted, holdCalls, openPage } from "../fixtures/browser.ts";
import { startHr } from "../fixtures/hr-assistant.ts";
import { startPushService } from "../fixtures/push-service.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { startWithProvider } from "../identity/provider.ts";
import { startTeam } from "../jobs/team.ts";

async function save(page, name = "Save") {
  await button(page.getByRole("dialog"), name).click();
  await counted(page.getByRole("dialog"), 0);
}

test("a stale tab keeps what was since done to a rating, a transcript's readers and a test case", async () => {
  const { server, ada, cy } = await startHr(() => "Fine.");
  await ada.call("agents_create", { name: "hr", model: "main", owners: ["ada", "cy"], keepTranscripts: "1d" });
  const { name: room } = await ada.call("rooms_private", { agent: "hr" });
  const job = await ada.ask(room, "Leave?");
  const { id } = await ada.reply(job);
  const rating = async () => (await ada.call("rooms_ratings", { room })).ratings[0];
  await ada.call("rooms_rate", { room, id, rating: "up", comment: "Old", share: true });
  const page = await openPage(ada.link);
  await page.goto(`${server.url}/#/rooms/${room}`);
  await button(page, "Change your comment").waitFor();
  await ada.call("rooms_rate", { room, id, rating: "up", comment: "New", share: false });
  await button(page, "Bad answer").click();
  await page.getByRole("button", { name: "Bad answer", pressed: true }).waitFor();
  expect(await rating()).toMatchObject({ rating: "down", comment: "New", share: false });
  await button(page, "Change your comment").click();
  await page.getByLabel("Comment", { exact: true }).fill("Newer");
  await ada.call("rooms_rate", { room, id, rating: "up", comment: "New" });
  await save(page, "Send");
  expect(await rating()).toMatchObject({ rating: "up", comment: "Newer" });

  await ada.call("jobs_share", { id: job, people: ["bob"], notes: true });
  await page.goto(`${server.url}/#/transcripts/${job}`);
  await button(page, "Share").click();
  await page.getByLabel("People").fill("bob, cy");
  await ada.call("jobs_share", { id: job, people: ["root"], notes: false });
  await save(page);
  expect(await ada.call("jobs_transcript", { id: job })).toMatchObject({
    sharedWith: ["root", "cy"],
    sharesNotes: false,
  });

  const written = { agent: "hr", name: "Leave", request: "Leave?", checks: { contains: ["20"] } };
  const saved = await ada.call("agents_save_case", written);
  await page.goto(`${server.url}/#/agents/hr/tests`);
  await button(page, "Edit").click();
  await page.getByLabel("The answer must not contain").fill("99");
  const results = [{ tool: "knowledge_search", result: "25 days" }];
  await cy.call("agents_save_case", { agent: "hr", id: saved.id, checks: { contains: ["25"] }, results });
  await save(page);
  expect((await ada.call("agents_cases", { agent: "hr" })).cases).toMatchObject([
    { checks: { contains: ["25"], omits: ["99"] }, results },
  ]);
});

test("a tab without its stream does not stop a room's evidence by changing its retention", async () => {
  const { server, root } = await startHr();
  await root.call("rooms_create", { name: "legal" });
  const page = await openPage(root.link);
  await page.route("**/events*", (route) => route.abort());
  await page.goto(`${server.url}/#/rooms/legal`);
  await page.reload();
  await button(page, "Room settings").click();
  await page.getByLabel("Keep messages").selectOption("30d");
  await root.call("rooms_retention", { room: "legal", evidence: "keep" });
  await save(page);
  const { rooms } = await root.call("rooms_list");
  expect(rooms.find(({ name }) => name === "legal")).toMatchObject({ retention: "30d", evidence: "keep" });
});

test("the keyboard keeps its place while an action is under way, and when it removes its own button", async () => {
  const { server, root } = await startHr();
  await root.call("pauses_add", { agent: "scribe" });
  const page = await openPage(root.link);
  await page.goto(`${server.url}/#/admin/audit`);
  const verify = await holdCalls(page, "audit_verify");
  await button(page, "Verify").press("Enter");
  await button(page, "Verifying…").waitFor();
  await page.keyboard.press("Enter");
  verify.release();
  await button(page, "Verify").waitFor();
  expect([await page.locator(":focus").allInnerTexts(), verify.sent.length]).toEqual([["Verify"], 1]);

  await page.goto(`${server.url}/#/admin`);
  await button(page, "Resume").press("Enter");
  await button(page.getByRole("dialog"), "Resume").press("Enter");
  await page.getByText("Nothing is paused").waitFor();
  await eventually(async () => expect(await page.locator("main :focus").innerText()).toContain("Nothing is paused"));
});

test("the focus stays near when Approve, Stop or Retry goes away, and never lands in a draft", async () => {
  let isBroken = true;
  const plays = { flaky: [(_, response) => (isBroken ? void response.writeHead(400).end("{}") : "Mended.")] };
  const { ada, held } = await startTeam({ plays });
  const page = await openPage(`${ada.link}#/rooms/plans`);
  await ada.ask("plans", "@scribe send");
  await button(page, "Approve").press("Enter");
  await page.locator(".card:focus", { hasText: "approved" }).waitFor();

  await ada.jobIn(await ada.ask("plans", "@scribe flaky"), "failed");
  isBroken = false;
  await button(page, "Retry").press("Enter");
  await page.getByText("Mended.").waitFor();
  await page.locator(".conversation :focus").waitFor();

  for (const [draft, place] of [
    ["", ".composer textarea"],
    ["Half a thought", ".composer"],
  ]) {
    await page.locator(".composer textarea").fill(draft);
    await ada.ask("plans", `@clerk slow${draft.length}`);
    await held.reached(`slow${draft.length}`);
    await button(page, "Stop clerk").press("Enter");
    await counted(button(page, "Stop clerk"), 0);
    await page.locator(`${place}:focus`).waitFor();
  }
});

test("Publish leaves the focus on the agent's page, and on a phone each chevron stays beside its row", async () => {
  const { ada } = await startHr();
  const page = await openPage(`${ada.link}#/agents`, { viewport: { width: 390, height: 740 } });
  const row = page.getByRole("listitem").filter({ hasText: "scribe" });
  const [talk, chevron] = [await button(row, "Talk to scribe").boundingBox(), await row.locator("> svg").boundingBox()];
  expect(chevron.x).toBeGreaterThan(talk.x + talk.width);
  expect(chevron.y).toBeLessThan(talk.y + talk.height);

  await page.getByRole("link", { name: "New agent" }).click();
  await page.getByRole("link", { name: /^HR assistant/ }).click();
  await button(page, "Publish").press("Enter");
  await page.locator("main:focus", { hasText: "What it can do" }).waitFor();
});

test("on a slow link, a setting shows and keeps the last of several quick choices", async () => {
  const { ada } = await startTeam({ webPush: { services: [(await startPushService()).origin] } });
  await ada.call("users_timezone", { timezone: "Europe/Berlin" });
  const page = await openPage(`${ada.link}#/account`);
  const zones = await holdCalls(page, "users_timezone");
  const zone = page.getByLabel("Time zone");
  for (const next of ["Europe/Bratislava", "Europe/Brussels"]) {
    await zone.press("ArrowDown");
    await eventually(async () => expect(await zone.inputValue()).toBe(next));
  }
  zones.release();
  await eventually(async () => expect((await ada.call("users_me")).timezone).toBe("Europe/Brussels"));

  await page.getByRole("link", { name: "Notifications" }).click();
  const choices = await holdCalls(page, "push_choose");
  for (const checked of [true, false, true])
    await page.getByRole("checkbox", { name: "Approvals that wait by push", checked }).press("Space");
  choices.release();
  await eventually(() => expect(choices.sent.map(({ wanted }) => wanted)).toEqual([false, true, false]));
  await eventually(async () => expect((await ada.call("push_status")).choices.push.approval).toBe(false));
});

test("an admin is told when someone else has bound a person to sign-on first", async () => {
  const { server } = await startWithProvider({}, { name: "Example ID" });
  await server.person("bob");
  const page = await openPage(`${(await server.person("ada", { admin: true })).link}#/admin/people/bob`);
  await button(page, "Bind to sign-on").click();
  await page.getByLabel("Subject").fill("mine");
  await server.operator.call("users_bind", { name: "bob", subject: "theirs" });
  await button(page.getByRole("dialog"), "Bind").click();
  await page.locator("main code", { hasText: "theirs" }).waitFor();
  await page.getByRole("dialog").getByRole("alert").waitFor();
  await button(page, "Cancel").click();
  await counted(page.getByRole("dialog"), 0);
  await counted(button(page, "Bind to sign-on"), 0);
});

test("on a slow link, pressing a login link's button again does not waste the link", async () => {
  const { server, ada } = await startHr();
  const page = await openPage(server.url);
  await page.evaluate((link) => location.assign(link), ada.link);
  await button(page, "Sign in as ada").waitFor();
  let [posts, release] = [0];
  const released = new Promise((resolve) => (release = resolve));
  await page.route("**/login/*", async (route) => {
    posts++;
    await released;
    await route.continue();
  });
  // The page presses by itself, because a driver waits for the first press to be answered.
  const dropped = await page.evaluate(() => {
    const all = [];
    addEventListener("submit", ({ defaultPrevented }) => all.push(defaultPrevented));
    document.querySelector("button").click();
    document.querySelector("button").click();
    return all;
  });
  release();
  expect(dropped).toEqual([false, true]);
  await page.getByRole("link", { name: "Account" }).waitFor();
  expect(posts).toBe(1);
});
