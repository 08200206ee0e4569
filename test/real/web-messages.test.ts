import { expect, test } from "vitest";
import { button, counted, inspect, inspectWide, openPage, PHONE, say } from "../fixtures/browser.ts";
import { requestOf, startProvider, toolResults } from "../fixtures/provider.ts";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";
import { add } from "../knowledge/library.ts";

async function team(script = () => "Noted.", more = {}) {
  const { model, requests } = await startProvider(script);
  const agents = { scribe: { model: "main", allow: ["knowledge_search"] } };
  const server = await startWardroom({ models: { main: model }, agents, ...more });
  const [ada, bob] = [await server.person("ada"), await server.person("bob")];
  await server.operator.call("users_update", { name: "bob", displayName: "Bob Marsh" });
  for (const name of ["ops", "release"]) await ada.call("rooms_create", { name, members: ["bob", "scribe"] });
  const tell = async (text, more) => (await bob.call("rooms_say", { room: "ops", text, ...more })).id;
  const counts = async () => (await ada.call("rooms_unread")).rooms.map((it) => [it.unread, it.mentions])[0];
  return { server, ada, bob, tell, counts, requests };
}

const message = (page, hasText) => page.getByRole("log").getByRole("article").filter({ hasText });
const link = (page, name) => page.getByRole("link", { name, exact: true });
const box = (within) => within.locator(".composer textarea");
const threadOf = (page) => page.getByRole("region", { name: "Thread" });
const becomes = (read, expected) => eventually(async () => expect(await read()).toEqual(expected));
const isOnScreen = (locator) =>
  locator.evaluate((it) => {
    const [inner, outer] = [it, it.closest(".scroller")].map((element) => element.getBoundingClientRect());
    return inner.bottom > outer.top && inner.top < outer.bottom;
  });
const posted = async (who) => (await who.read("ops")).map(({ text }) => text);

/** Holds the matching requests, as a slow link would, until the returned function is called. */
async function holdRequests(page, pattern) {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  await page.route(pattern, (route) => held.then(() => route.continue()).catch(() => {}));
  return release;
}

async function enter(page, ...texts) {
  for (const text of texts) {
    await page.keyboard.type(text);
    await page.keyboard.press("Enter");
  }
}

test("on a phone, a mention behind an open thread or the menu stays unread until it is on screen", async () => {
  const { server, ada, tell, counts } = await team();
  const thread = await tell("The plan");
  const page = await openPage(ada.link, PHONE);
  await message(page, "The plan").waitFor();
  await becomes(counts, [0, 0]);
  await page.goto(`${server.url}/#/rooms/ops/${thread}`);
  await button(threadOf(page), "Follow").tap();
  await button(threadOf(page), "Unfollow").waitFor();
  await tell("@ada behind the thread");
  for (let n = 0; n < 50; n++) await tell(`Filler ${n}`);
  await tell("A reply", { thread });
  await message(page, "A reply").waitFor();
  // The thread's own reply has been marked, so the app has had its chance to mark the rest.
  await becomes(counts, [51, 1]);
  await inspect(page, "phone-thread");

  await link(page, "Close thread").tap();
  await becomes(() => isOnScreen(message(page, "behind the thread")), true);
  await eventually(async () => expect((await counts())[1]).toBe(0));
  expect((await counts())[0]).toBeGreaterThan(0);
  await button(page, "Latest").tap();
  await becomes(counts, [0, 0]);

  await button(page, "Menu").tap();
  await tell("@ada behind the menu");
  await page.getByRole("dialog").getByRole("link", { name: "ops 1 for you" }).waitFor();
  await button(page, "Close").tap();
  await becomes(counts, [0, 0]);
});

test("a room with 70 unread opens at the first, and counts down as they are read", async () => {
  const { ada, tell, counts } = await team();
  for (let n = 0; n < 50; n++) await tell(`Old ${n}`);
  await ada.call("rooms_seen", { room: "ops", id: 10 ** 12 });
  for (let n = 0; n < 70; n++) await tell(`Fresh ${n}.`);
  const page = await openPage(ada.link);
  await message(page, "Old 49").waitFor();
  await becomes(() => isOnScreen(message(page, "Fresh 0.")), true);
  expect(await isOnScreen(page.locator(".fresh"))).toBe(true);
  await eventually(async () => {
    const [left] = await counts();
    expect(left > 30 && left < 70).toBe(true);
    expect(await link(page, `ops ${left} unread`).count()).toBe(1);
  });
  await inspectWide(page, "first-unread");
  await message(page, "Fresh 69.").scrollIntoViewIfNeeded();
  await becomes(counts, [0, 0]);
  await link(page, "ops").waitFor();

  // What comes while the connection is down is not read merely because the view follows it.
  await page.route("**/events?*", (route) => route.abort());
  await page.evaluate(() => dispatchEvent(new Event("online")));
  await page.getByText("Connection lost").waitFor();
  for (let n = 0; n < 70; n++) await tell(`Missed ${n}.`);
  await page.unrouteAll();
  await page.evaluate(() => dispatchEvent(new Event("online")));
  await eventually(async () => {
    const [left] = await counts();
    expect(left > 30 && left < 70).toBe(true);
  });
  expect(await isOnScreen(message(page, "Missed 0."))).toBe(true);
});

test("a mention in an old thread waits on its own page, badges follow edits, and a thread can be unfollowed", async () => {
  const { ada, bob, tell, counts } = await team();
  const thread = await tell(
    "Last month's **budget**, with a first line that is long enough to need a second on a phone",
  );
  const page = await openPage(ada.link);
  await becomes(counts, [0, 0]);
  await tell("@ada can you check [the sheet](https://example.org/sheet)?", { thread });
  await tell("Meanwhile");
  await message(page, "Meanwhile").waitFor();
  await link(page, "ops 1 for you").waitFor();
  await link(page, "1 reply new").waitFor();
  await link(page, "A thread has unread messages").waitFor();
  await inspectWide(page, "new-replies");

  const edited = { room: "release", id: await tell("Shipping", { room: "release" }) };
  await link(page, "release 1 unread").waitFor();
  await bob.call("rooms_edit", { ...edited, text: "Shipping, @ada" });
  await link(page, "release 1 for you").waitFor();
  await link(page, "Mentions and threads 2").click();
  const mentions = page.getByRole("list", { name: "Mentions" }).getByRole("link");
  await counted(mentions.filter({ hasText: "new" }), 2);
  expect(await mentions.last().innerText()).toMatch(/Bob Marsh\s+in a thread in #ops.*@ada can you check the sheet\?/s);
  await inspectWide(page, "mentions");
  await bob.call("rooms_edit", { ...edited, text: "Shipping, all" });
  await link(page, "release 1 unread").waitFor();
  await counted(mentions, 1);

  await mentions.press("Enter");
  await threadOf(page).locator(".target").waitFor();
  await becomes(counts, [0, 0]);
  await link(page, "Mentions and threads").press("Enter");
  await link(page, "Threads").click();
  await tell("One more thing", { thread });
  const threads = page.getByRole("list", { name: "Threads" });
  await threads.getByText("2 replies · Bob Marsh: One more thing").waitFor();
  await threads.getByText("1 new").waitFor();
  await inspectWide(page, "threads");
  await button(threads, "Unfollow").dblclick();
  await page.getByRole("heading", { name: "You follow no thread" }).waitFor();
  await link(page, "ops").waitFor();
  expect((await ada.call("rooms_threads")).threads).toEqual([]);
  await button(page, "Mark all as read").press("Enter");
  await link(page, "release").waitFor();
});

test("on a slow link, messages queue in order behind an upload, a change of room, a failure and a reload", async () => {
  const { ada } = await team();
  const page = await openPage(ada.link);
  await box(page).waitFor();
  const releaseMessages = await holdRequests(page, "**/rpc/rooms_say");
  const releaseUpload = await holdRequests(page, "**/attachments?*");
  await enter(page, "yes", "no");
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("a") });
  await enter(page, "the file", "no");
  await counted(page.getByText("Sending…"), 4);
  await page.getByRole("img", { name: "Uploading" }).waitFor();
  await inspectWide(page, "queue");
  await link(page, "release").click();
  releaseMessages();
  await becomes(() => posted(ada), ["yes", "no"]);
  releaseUpload();
  await becomes(() => posted(ada), ["yes", "no", "the file", "no"]);
  expect((await ada.read("ops"))[2].attachments).toMatchObject([{ name: "a.txt" }]);

  await link(page, "ops").click();
  await message(page, "the file").waitFor();
  await page.route("**/rpc/rooms_say", (route) => route.abort(), { times: 1 });
  await enter(page, "first", "second");
  await page.getByText("Waiting for the message above").waitFor();
  await inspectWide(page, "queue-stuck");
  await link(page, "release").click();
  await link(page, "A message to #ops was not sent.").waitFor();
  await inspect(page, "not-sent");
  await page.unrouteAll();
  // A reload does not send what has failed. It does go on with what was on its way, as below.
  await page.reload();
  await link(page, "A message to #ops was not sent.").click();
  expect(await posted(ada)).toHaveLength(4);
  await holdRequests(page, "**/rpc/rooms_say");
  await button(page, "Try again").press("Enter");
  await counted(page.getByText("Sending…"), 2);
  await page.route("**/rpc/rooms_say", (route) => route.continue());
  await page.reload();
  await becomes(async () => (await posted(ada)).slice(4), ["first", "second"]);
  await counted(page.locator(".outgoing"), 0);
});

test("a stale tab follows a thread once, and keeps the text of an edit or a reply that is refused", async () => {
  const { server, ada, tell } = await team();
  const thread = await tell("The plan");
  const { id } = await ada.call("rooms_say", { room: "ops", text: "Teh answer" });
  const page = await openPage("about:blank");
  await page.route("**/events?*", () => {});
  await page.goto(ada.link);
  await page.goto(`${server.url}/#/rooms/ops/${thread}`);
  await button(page, "Follow").waitFor();
  await ada.call("rooms_follow", { room: "ops", thread });
  await button(page, "Follow").press("Enter");
  await button(page, "Unfollow").waitFor();

  await ada.call("rooms_delete", { room: "ops", id });
  await message(page, "Teh answer").press("e");
  await page.getByLabel("Edit message").fill("The answer");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("There is no message").waitFor();
  expect(await page.getByLabel("Edit message").inputValue()).toBe("The answer");

  await ada.call("rooms_update", { room: "ops", archived: true });
  await box(threadOf(page)).focus();
  await enter(page, "Too late", "Also this");
  await threadOf(page).getByRole("alert").getByText("is archived").waitFor();
  await button(threadOf(page), "Discard").dblclick();
  await threadOf(page).getByRole("alert").waitFor();
  await button(threadOf(page), "Edit").press("Enter");
  expect(await box(threadOf(page)).inputValue()).toBe("Also this");
});

test("what people type is shown as typed, and an agent's reply is still Markdown", async () => {
  const { ada } = await team(() => "1500. First\n1501. Second is \\*starred\\* and un*believ*able");
  const typed = ["1500. That is the price", "[Jira]: PROJ-123", String.raw`\\server\share`, "2*3*4"];
  const page = await openPage(ada.link);
  for (const text of typed) await say(page, text);
  await becomes(() => page.getByRole("log").locator(".markdown").allInnerTexts(), typed);
  await say(page, "@scribe a **list**, please");
  await message(page, "please").locator("p strong").waitFor();
  const list = message(page, "Second is *starred*").locator("ol");
  expect(await list.locator("em").innerText()).toBe("believ");
  expect(await list.evaluate((it) => Number.parseFloat(getComputedStyle(it).paddingLeft))).toBeGreaterThan(44);
  await inspectWide(page, "typed");
});

test("a pasted screenshot has a preview, a file that is too large takes no other with it, and a drop attaches", async () => {
  const { ada, tell } = await team();
  await tell("Send me the files");
  const page = await openPage(ada.link);
  await message(page, "Send me").waitFor();
  const transfer = (name, type, bytes) =>
    page.evaluateHandle(
      ([name, type, bytes]) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], name, { type }));
        return data;
      },
      [name, type, [...bytes]],
    );
  await box(page).evaluate(
    (it, clipboardData) => it.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true })),
    await transfer("image.png", "image/png", await page.screenshot()),
  );
  const preview = page.getByRole("img", { name: "Preview of image.png" });
  await becomes(() => preview.evaluate((it) => it.naturalWidth), page.viewportSize().width);

  const file = (name, size) => ({ name, mimeType: "text/plain", buffer: Buffer.alloc(size, "x") });
  await page
    .locator("input[type=file]")
    .setInputFiles([file("1.txt", 1), file("2.txt", 10 * 2 ** 20 + 1), file("3.txt", 3)]);
  await page.getByRole("alert").getByText("2.txt is over the limit of 10 MiB").waitFor();
  await inspectWide(page, "files");
  const dataTransfer = await transfer("4.txt", "text/plain", Buffer.from("four"));
  await message(page, "Send me").dispatchEvent("dragover", { dataTransfer });
  await page.getByText("Drop files to attach them").waitFor();
  await message(page, "Send me").dispatchEvent("drop", { dataTransfer });
  await button(page, "Remove 4.txt").waitFor();
  await button(page, "Send").dblclick();
  await becomes(
    async () => (await ada.read("ops")).slice(1).map(({ attachments }) => attachments.map(({ name }) => name)),
    [["image.png", "1.txt", "3.txt", "4.txt"]],
  );
});

test("a search result leads to its message each time, Back keeps the filter, and an edit outlives a change of room", async () => {
  const { ada, tell } = await team();
  await tell("The failover runbook");
  await tell("A failover elsewhere", { room: "release" });
  for (let n = 0; n < 100; n++) await tell(`Filler ${n}`);
  await ada.call("rooms_seen", { room: "ops", id: 10 ** 12 });
  const page = await openPage(ada.link);
  for (const _ of ["first", "again", "once more"]) {
    await button(page, "Search").click();
    await page.keyboard.type("runbook");
    await page.getByRole("option", { name: "The failover runbook" }).click();
    await becomes(() => isOnScreen(page.locator(".target")), true);
    await message(page, "Filler 35").scrollIntoViewIfNeeded();
    await becomes(() => isOnScreen(page.locator(".target")), false);
  }

  await button(page, "Search").click();
  await enter(page, "failover");
  const results = page.getByRole("list", { name: "Results" }).getByRole("link");
  await counted(results, 2);
  await page.getByLabel("Where").selectOption("release");
  await counted(results, 1);
  await results.click();
  await message(page, "elsewhere").waitFor();
  await page.goBack();
  await counted(results, 1);
  expect([await page.getByRole("searchbox").inputValue(), await page.getByLabel("Where").inputValue()]).toEqual([
    "failover",
    "release",
  ]);

  await link(page, "release").click();
  await say(page, "Teh plan");
  await message(page, "Teh plan").waitFor();
  await box(page).press("ArrowUp");
  await page.getByLabel("Edit message").fill("The whole plan");
  await link(page, "ops").click();
  await link(page, "release").click();
  await page.getByLabel("Edit message").press("Enter");
  await becomes(async () => (await ada.read("release")).at(-1).text, "The whole plan");
});

test("in a thread with only their agent, the asker needs no mention, and can opt out for one message", async () => {
  const { server, ada, bob, tell, requests } = await team();
  const { id: thread } = await ada.reply(await ada.ask("ops", "@scribe take the minutes"));
  const [page, other] = [await openPage(ada.link), await openPage(bob.link)];
  for (const it of [page, other]) await it.goto(`${server.url}/#/rooms/ops/${thread}`);
  const replies = threadOf(page);
  const toAgent = replies.getByRole("checkbox", { name: "Send to scribe" });
  await toAgent.waitFor();
  await message(threadOf(other), "Noted.").waitFor();
  await counted(other.getByRole("checkbox"), 0);
  await say(replies, "shorter");
  await counted(message(replies, "Noted."), 2);
  expect(requestOf(requests.at(-1))).toBe("@scribe shorter");
  await inspectWide(page, "partner");

  await toAgent.uncheck();
  await say(replies, "a note to myself");
  expect(await toAgent.isChecked()).toBe(true);
  await box(replies).fill("@bob look");
  await counted(toAgent, 0);
  await box(replies).fill("");
  await toAgent.waitFor();
  await tell("May I join?", { thread });
  await counted(toAgent, 0);
  await say(replies, "of course");
  expect((await posted(ada)).slice(-3)).toEqual(["a note to myself", "May I join?", "of course"]);
  expect(requests).toHaveLength(2);
});

test("a reply can be copied, folds its steps and reasoning away, and opens its citation beside it", async () => {
  let finish;
  const chunk = (delta, finish_reason = null) =>
    `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
  const { server, ada } = await team((body, response) => {
    const [found] = toolResults(body);
    if (!found) return [["knowledge_search", { query: "vacation" }]];
    const content = `You get **30 days** ([leave.md](${/http[^"\s]+passages\/[\w-]+/.exec(found)[0]})).`;
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(chunk({ reasoning_content: "The policy says thirty." }) + chunk({ content }));
    finish = () => response.end(`${chunk({}, "stop")}data: [DONE]\n\n`);
  });
  await add(
    server,
    "leave.md",
    "# Leave under [the rules](rules.md)\n\nVacation is 30 days. See [sick leave](../sick.md#days).",
  );
  const page = await openPage(ada.link, { permissions: ["clipboard-read", "clipboard-write"] });
  await say(page, "@scribe how much vacation?");
  await button(page, "Reasoning").waitFor();
  finish();
  const reply = message(page, "30 days");
  await button(reply, "Copy answer").click();
  await becomes(() => page.evaluate(() => navigator.clipboard.readText()), (await posted(ada)).at(-1));
  await counted(page.getByText(/knowledge_search|says thirty/), 0);
  for (const name of ["Steps", "Reasoning"]) await button(reply, name).press(" ");
  await reply.getByText("knowledge_search").waitFor();
  await reply.getByText("The policy says thirty.").waitFor();
  await inspectWide(page, "reply");

  await link(reply, "leave.md").press("Enter");
  const citation = page.getByRole("region", { name: "Citation" });
  await citation.getByText("Vacation is 30 days. See sick leave.").waitFor();
  expect(await citation.innerText()).not.toContain("](");
  expect(await reply.isVisible()).toBe(true);
  await inspectWide(page, "citation");
  await page.keyboard.press("Escape");
  await counted(page.locator("a:focus", { hasText: "leave.md" }), 1);
});

test("a failure, a pause and Usage are plain and whole on a phone, and a double click retries once", async () => {
  let isDown = true;
  const script = (_, response) => (isDown ? void response.writeHead(401).end("{}") : "Back again.");
  const { server, ada } = await team(script, { budgets: { people: { ada: { usdPerDay: 0.05 } } } });
  const { name: room } = await ada.call("rooms_private", { agent: "scribe" });
  const page = await openPage(ada.link, { viewport: { width: 375, height: 700 }, timezoneId: "Asia/Tokyo" });
  await page.goto(`${server.url}/#/rooms/${room}`);
  await page.getByRole("heading", { name: "Just you and scribe" }).waitFor();
  await say(page, "hello");
  await page.getByText("scribe could not finish").waitFor();
  isDown = false;
  const retries = [];
  page.on("request", (request) => request.url().endsWith("/jobs_retry") && retries.push(request));
  const release = await holdRequests(page, "**/rpc/jobs_retry");
  await button(page, "Retry").dblclick();
  release();
  await message(page, "Back again.").waitFor();
  expect(retries).toHaveLength(1);
  await counted(page.getByRole("alert"), 0);

  const RAW = /job_|ada~scribe|\d{4}-\d\d-\d\dT|UTC/;
  await server.operator.call("pauses_add", { room });
  await page.getByRole("status").getByText("paused the private room of ada and scribe").waitFor();
  expect(await page.locator("main").innerText()).not.toMatch(RAW);
  await inspect(page, "phone-failure");

  await page.goto(`${server.url}/#/usage`);
  await page.getByRole("radio", { name: "Room", exact: true }).check();
  await button(page, "Private room of ada and scribe").waitFor();
  expect(await page.locator("main").innerText()).not.toMatch(RAW);
  expect(await page.getByRole("list", { name: "Budgets" }).innerText()).toContain("09:00");
  const tables = page.locator(".report-table");
  await counted(tables, 2);
  expect(await tables.evaluateAll((all) => all.map((it) => it.scrollWidth > it.clientWidth))).toEqual([false, false]);
  await tables.first().scrollIntoViewIfNeeded();
  await inspect(page, "phone-usage");
});
