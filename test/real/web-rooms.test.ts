import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { button, counted, inspect, inspectWide, openPage, PHONE, say } from "../fixtures/browser.ts";
import { serve, startProvider } from "../fixtures/provider.ts";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";

async function team(options) {
  const { model } = await startProvider(() => "Noted.");
  const agents = { scribe: { model: "main", description: "Takes minutes." }, scout: { model: "main" } };
  const server = await startWardroom({ models: { main: model }, agents }, options);
  const [ada, bob] = [await server.person("ada"), await server.person("bob")];
  await ada.call("rooms_create", { name: "ops", members: ["bob", "scribe"] });
  return { server, ada, bob };
}

const messages = (within) => within.getByRole("log").getByRole("article");
const texts = (page) => messages(page).locator(".markdown").allInnerTexts();
const numbered = (count) => Array.from({ length: count }, (_, index) => `Message ${index}`);

test("the first load is under 250 kB, all from this server, under a policy that allows nothing inline", async () => {
  const { server, ada } = await team();
  const page = await openPage(ada.link);
  await page.getByRole("heading", { name: "Welcome to #ops" }).waitFor();
  const loaded = await page.evaluate(() =>
    ["navigation", "resource"].flatMap((type) => performance.getEntriesByType(type).map((entry) => entry.toJSON())),
  );
  expect(loaded.filter(({ name }) => !name.startsWith(server.url))).toEqual([]);
  const bytes = loaded.reduce((sum, { transferSize }) => sum + transferSize, 0);
  expect(bytes).toBeGreaterThan(50_000);
  expect(bytes).toBeLessThan(250_000);
  const policy = (await page.reload()).headers()["content-security-policy"];
  expect(policy).toMatch(/^default-src 'none'; script-src 'self'; style-src 'self';.*frame-ancestors 'none'/);
});

test("signing out, a spent link and a disabled account each lead to the page that says how to sign in", async () => {
  const { server, ada, bob } = await team();
  const page = await openPage(ada.link);
  await button(page, "Sign out").click();
  await button(page, "Sign out anyway").click();
  await page.getByRole("heading", { name: "Sign in to Wardroom" }).waitFor();
  await page.goto(ada.link);
  await page.getByRole("heading", { name: "That link no longer works" }).waitFor();
  await page.getByText("wardroom user link NAME").waitFor();
  await inspect(page, "signed-out");

  await page.goto(bob.link);
  await page.getByRole("heading", { name: "Welcome to #ops" }).waitFor();
  await server.operator.call("users_disable", { name: "bob" });
  await page.getByRole("heading", { name: "Sign in to Wardroom" }).waitFor();
});

test("a person creates a room, adds and removes members, and leaves", async () => {
  const { server, bob } = await team();
  const page = await openPage((await server.person("cy")).link);
  await button(page, "Create a room").click();
  await page.getByLabel("Name").fill("Release plan");
  await page.getByRole("checkbox", { name: "scribe" }).check();
  await inspect(page, "new-room");
  await button(page, "Create room").click();

  await button(page, "Members: 2").click();
  await button(page, "Add bob").click();
  await button(page, "Remove scribe").click();
  await button(page, "Remove").click();
  await button(page, "Add scribe").waitFor();
  await inspect(page, "members");
  await button(page, "Leave").click();
  await button(page.getByRole("dialog", { name: "Leave #Release plan?" }), "Leave").click();
  await page.getByText("You are not in a room yet").waitFor();
  expect((await bob.call("rooms_list")).rooms.at(-1)).toMatchObject({ name: "release-plan", members: ["bob"] });

  await bob.call("rooms_invite", { room: "ops", member: "cy" });
  await page.getByText("bob added cy.").waitFor();
});

test("a private room needs no mention, its agent can forget, and other rooms show what is new", async () => {
  const { ada, bob } = await team();
  const page = await openPage(ada.link);
  await button(page.getByRole("navigation"), "scout").click();
  await page.getByRole("heading", { name: "Just you and scout" }).waitFor();
  await say(page, "Hello");
  await messages(page).getByText("Noted.").waitFor();
  await button(page, "New conversation").click();
  await page.getByText("ada told scout to forget").waitFor();

  await bob.call("rooms_say", { room: "ops", text: "Over here" });
  await page.getByRole("link", { name: "ops 1 unread" }).waitFor();
  await page.keyboard.press("Alt+ArrowUp");
  await messages(page).getByText("Over here").waitFor();
  await counted(page.getByRole("link", { name: "unread" }), 0);
});

test("a long room is read through a bounded window, in both directions, and the reader keeps their place", async () => {
  const { ada, bob } = await team();
  const all = numbered(600);
  for (const text of all) await bob.call("rooms_say", { room: "ops", text });
  await ada.call("rooms_seen", { room: "ops", id: 10 ** 12 });
  const page = await openPage(ada.link);
  await page.getByText("Message 599").waitFor();

  /** Goes to the window's edge until the room ends. The message there must stay put while the next page comes in. */
  async function travel(edge, end) {
    for (let shown = await texts(page); shown.at(edge) !== end; shown = await texts(page)) {
      expect(shown).toEqual(all.slice(all.indexOf(shown[0])).slice(0, Math.min(shown.length, 320)));
      const [text, before] = await messages(page).evaluateAll((rows, edge) => {
        const row = rows.at(edge).querySelector(".markdown");
        row.scrollIntoView({ block: "center" });
        return [row.textContent, row.getBoundingClientRect().y];
      }, edge);
      if (text === end) return;
      await eventually(async () => expect((await texts(page)).at(edge)).not.toBe(text));
      // The first row loses its sender's name once another is above it.
      expect(Math.abs((await page.getByText(text, { exact: true }).boundingBox()).y - before)).toBeLessThan(40);
    }
  }
  await travel(0, all[0]);
  await counted(page.getByText("Message 599"), 0);
  await travel(-1, all.at(-1));

  const held = page.getByText("Message 500", { exact: true });
  await held.scrollIntoViewIfNeeded();
  const place = await held.boundingBox();
  await bob.call("rooms_say", { room: "ops", text: "Message 600" });
  await page.getByText("Message 600").waitFor();
  expect(Math.abs((await held.boundingBox()).y - place.y)).toBeLessThan(2);
  await button(page, "Latest").click();
  await counted(button(page, "Latest"), 0);
});

test("an agent that is asked in a thread answers there, and the room shows the count", async () => {
  const { ada, bob } = await team();
  const { id } = await bob.call("rooms_say", { room: "ops", text: "@ada who takes the minutes?" });
  const page = await openPage(ada.link);
  await messages(page).hover();
  await page.getByRole("link", { name: "Reply in thread" }).click();
  const thread = page.getByRole("region", { name: "Thread" });
  const box = thread.getByRole("textbox");
  await box.pressSequentially("Over to @");
  expect(await page.getByRole("option").allTextContents()).toEqual([
    "scribeTakes minutes.",
    "Bbob",
    "scoutNot in this room",
  ]);
  await inspect(page, "completion");
  await box.press("Escape");
  await box.pressSequentially("sc");
  await box.press("Tab");
  expect(await box.inputValue()).toBe("Over to @scribe ");
  await box.press("Enter");
  await messages(thread).getByText("Noted.").waitFor();
  await inspect(page, "thread");

  await page.keyboard.press("Escape");
  await counted(thread, 0);
  await counted(page.locator("textarea:focus"), 1);
  await page.getByRole("link", { name: "2 replies", exact: true }).waitFor();
  await bob.call("rooms_say", { room: "ops", text: "Thanks", thread: id });
  await page.getByRole("link", { name: "3 replies new" }).waitFor();
  await counted(messages(page), 1);
  await say(page, "@scout are you there?");
  await page.getByText("scout is not in this room").waitFor();
});

test("a message whose answer was lost keeps its text, even over a reload, and is not doubled when sent again", async () => {
  const { ada } = await team();
  const page = await openPage(ada.link);
  const loseAnswer = (route) => route.fetch().then(() => route.abort());
  await page.route("**/rpc/rooms_say", loseAnswer, { times: 1 });
  await page.getByRole("textbox").fill("Only once");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("did not answer").waitFor();
  expect(await ada.read("ops")).toHaveLength(1);
  await page.reload();
  await messages(page).getByText("Only once").waitFor();
  await button(page, "Try again").click();
  await counted(page.locator(".outgoing"), 0);
  expect(await ada.read("ops")).toHaveLength(1);
  await say(page, "Only once");
  await counted(messages(page), 2);

  await page.getByRole("textbox").fill("x".repeat(300_000));
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("over the limit of 256 kB").waitFor();
  await button(page, "Edit").click();
  expect(await page.getByRole("textbox").inputValue()).toHaveLength(300_000);
});

test("an attachment comes back as a download with the same bytes, and one over the limit is refused", async () => {
  const { ada } = await team();
  const page = await openPage(ada.link);
  const pick = (name, buffer) =>
    page.locator("input[type=file]").setInputFiles({ name, mimeType: "text/html", buffer });
  await pick("huge.bin", Buffer.alloc(10 * 2 ** 20 + 1));
  await page.getByRole("alert").getByText("huge.bin is over the limit of 10 MiB").waitFor();
  const bytes = Buffer.from("<h1>Résumé</h1>\0");
  await pick("résumé.html", bytes);
  await button(page, "Remove résumé.html").waitFor();
  await say(page, "");
  const downloading = page.waitForEvent("download");
  await messages(page).getByRole("link", { name: "résumé.html" }).click();
  expect(readFileSync(await (await downloading).path())).toEqual(bytes);
});

test("an image or a plain SVG has a preview, another SVG is drawn on request and runs nothing, and a false image is a download", async () => {
  const { ada } = await team();
  const fetched = [];
  const elsewhere = await serve((request, response) => response.end(`${fetched.push(request.url)}`));
  const page = await openPage(ada.link);
  await page.getByRole("heading", { name: "Welcome to #ops" }).waitFor();
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="300" height="200"><circle cx="150" cy="100" r="80" fill="teal"/>
    <image href="${elsewhere}/a.png" width="9" height="9"/><script>fetch("${elsewhere}/b")</script></svg>`;
  await page.locator("input[type=file]").setInputFiles([
    { name: "screen.png", mimeType: "image/png", buffer: await page.screenshot() },
    { name: "chart.svg", mimeType: "image/svg+xml", buffer: Buffer.from(svg) },
    { name: "plain.svg", mimeType: "image/svg+xml", buffer: Buffer.from(svg.replace(/<image.*<\/script>/, "")) },
    { name: "false.png", mimeType: "image/png", buffer: Buffer.from("\0\x01\0\0\x02") },
  ]);
  await button(page, "Remove false.png").waitFor();
  await inspect(page, "attaching");
  await say(page, "@scribe what are these?");
  await page.getByText("scribe cannot read false.png.").waitFor();
  await messages(page).getByRole("link", { name: "false.png" }).waitFor();
  const drawn = (image, width) =>
    eventually(async () => expect(await image.evaluate((it) => it.naturalWidth)).toBe(width));
  await drawn(messages(page).getByRole("img", { name: "screen.png" }), page.viewportSize().width);
  await drawn(messages(page).getByRole("img", { name: "plain.svg" }), 300);
  expect(await messages(page).getByRole("img", { name: "chart.svg" }).count()).toBe(0);
  await inspectWide(page, "attachments");

  const dialog = page.getByRole("dialog");
  for (const [name, width] of Object.entries({ "screen.png": page.viewportSize().width, "chart.svg": 300 })) {
    await button(messages(page), new RegExp(`^${name}`)).click();
    await drawn(dialog.getByRole("img", { name }), width);
    await inspectWide(page, `preview-${name}`);
    const address = await dialog.getByRole("link", { name: "Download" }).getAttribute("href");
    const { headers } = await ada.request(address);
    expect(`${headers.get("content-type")} ${headers.get("content-disposition")}`).toMatch(
      /^(?!image.svg)\S+ attachment/,
    );
    await page.keyboard.press("Escape");
  }
  expect(fetched).toEqual([]);
});

test("HTML, script links and images in a message stay text and load nothing", async () => {
  const { server, ada, bob } = await team();
  const fetched = [];
  const elsewhere = await serve((request, response) => response.end(`${fetched.push(request.url)}`));
  const inert = [
    `<img src="${elsewhere}/a.png" onerror="document.title = 'ran'">`,
    "<script>document.title = 'ran'</script>",
    "[click](javascript:document.title='ran')",
    "[data](data:text/html,hello)",
    `![chart](${elsewhere}/b.png)`,
    `${"> ".repeat(5000)}deep`,
    `${"[".repeat(20_000)}wide`,
    `${"> a\n\n".repeat(9000)}long`,
  ];
  for (const text of inert) await bob.call("rooms_say", { room: "ops", text });
  const page = await openPage(ada.link);
  await eventually(async () => expect(await texts(page)).toEqual(inert));
  await counted(page.locator(".markdown :is(a, img, script)"), 0);

  const table = "| Host | State |\n|---|---|\n| db1 | **down** |";
  await say(
    page,
    `# Plan\n\n${table}\n\n- [x] Page @bob\n- [ ] [Check](/healthz)\n\n\`\`\`sh\nsystemctl restart db\n\`\`\``,
  );
  await page.getByRole("cell", { name: "down" }).waitFor();
  await inspect(page, "markdown");
  const opening = page.context().waitForEvent("page");
  await page.getByRole("link", { name: "Check" }).click();
  await (await opening).waitForURL(`${server.url}/healthz`);
  expect(fetched).toEqual([]);
  expect(await page.title()).toBe("ops · Wardroom");
});

test("after a SIGKILL and a refused stream, the room mends itself with nothing missed or doubled", {
  tags: ["R2"],
}, async () => {
  const { server, ada, bob } = await team({ spawned: true });
  const page = await openPage(ada.link);
  const all = numbered(130);
  await say(page, all[0]);
  await counted(messages(page), 1);

  let refused = 0;
  await page.route("**/events?*", (route) => route.fulfill({ status: 502, body: `Bad gateway ${++refused}` }));
  await server.kill();
  await page.getByText("Connection lost").waitFor();
  await inspect(page, "lost");
  await server.start();
  for (const text of all.slice(1, -1)) await bob.call("rooms_say", { room: "ops", text });
  await eventually(() => expect(refused).toBeGreaterThan(1));
  await page.unrouteAll();

  await counted(page.getByText("Connection lost"), 0);
  await bob.call("rooms_say", { room: "ops", text: all.at(-1) });
  await eventually(async () => {
    // The room is now open at the first message that was missed, with more to read on both sides.
    for (const edge of [page.locator(".day").first(), messages(page).last()]) {
      await edge.scrollIntoViewIfNeeded({ timeout: 1000 });
      await page.evaluate(() => new Promise(requestAnimationFrame));
    }
    expect(await texts(page)).toEqual(all);
  });
});

test("on a phone, rooms are in a drawer and a thread takes the screen", async () => {
  const { ada, bob } = await team();
  await bob.call("rooms_say", { room: "ops", text: "The deploy is done. Can someone write it up?" });
  const page = await openPage(ada.link, PHONE);
  await say(page, "@scribe please do");
  await messages(page).getByText("Noted.").waitFor();
  await inspect(page, "phone-room");
  await page.getByText("The deploy is done").tap();
  await inspect(page, "phone-actions");
  await page.getByRole("link", { name: "Reply in thread" }).tap();
  await counted(messages(page), 1);
  await page.getByRole("link", { name: "Close thread" }).tap();
  await button(page, "Menu").tap();
  await inspect(page, "phone-menu");
  await page.getByRole("link", { name: "Approvals" }).tap();
  await page.getByRole("heading", { name: "Nothing is waiting for you" }).waitFor();
});
