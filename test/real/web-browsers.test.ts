import puppeteer from "puppeteer-core";
import { expect, onTestFinished, test } from "vitest";
import { DESKTOP, findChromium, findFirefox, PHONE, screenshot } from "../fixtures/browser.ts";
import { startPostgres } from "../fixtures/postgres.ts";
import { startTeam } from "../jobs/team.ts";

// Playwright needs commands that a stock Firefox lacks, so this story is told through Puppeteer, which drives both.

const firefox = () => ({ browser: "firefox", executablePath: findFirefox() });
// Chromium's own sandbox refuses to start as root, which is how CI runs. Playwright leaves it off too.
const chromium = () => ({ executablePath: findChromium(), args: ["--no-sandbox", "--disable-gpu", "--disable-quic"] });
const { viewport, ...touch } = PHONE;

test.each([
  { where: "in Firefox", browser: firefox, screen: DESKTOP },
  { where: "on a phone", browser: chromium, screen: { ...viewport, ...touch } },
  { where: "on PostgreSQL", browser: chromium, screen: DESKTOP, postgres: true },
])(
  "$where, a new person joins a room, chats, has an agent act, reads its receipt and starts a thread",
  async (setting) => {
    const postgres = setting.postgres && (await startPostgres());
    if (postgres) onTestFinished(() => postgres.remove());
    const plays = { offer: [[["files_send", { text: "The offer" }]], "The offer is **sent**."] };
    const { server, ada, tools } = await startTeam({ plays, ...(postgres && { database: postgres.url }) });
    await ada.call("rooms_update", { room: "plans", title: "Café plans", open: true });
    await ada.call("rooms_say", { room: "plans", text: "Who sends the offer?" });
    const dee = await server.person("dee");

    const browser = await puppeteer.launch({ ...setting.browser(), defaultViewport: setting.screen, timeout: 120_000 });
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    onTestFinished(async ({ task }) => {
      if (task.result?.state === "fail") await screenshot(page, `failed-${task.id}`).catch(() => {});
    });
    page.setDefaultTimeout(60_000);
    const problems = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (message) => message.type() === "error" && problems.push(message.text()));

    const find = (selector) => page.locator(selector).setVisibility("visible");
    const named = (role, name) => `::-p-aria([name="${name}"][role="${role}"])`;
    async function press(selector) {
      const element = await find(selector).waitHandle();
      await (setting.screen.hasTouch ? element.tap() : element.click());
    }
    async function shows(text, picture) {
      // biome-ignore lint/performance/useDomNodeTextContent: only the text that is drawn counts
      await page.waitForFunction((text) => document.body.innerText.includes(text), {}, text);
      const tooWide = await page.$$eval(
        "html, .scroller, .inbox, .dialog",
        (all) => all.filter((it) => it.scrollWidth > it.clientWidth).length,
      );
      expect(tooWide, `What shows "${text}" overflows`).toBe(0);
      if (picture && process.env.SCREENSHOTS)
        await screenshot(page, `story-${picture}-${setting.where.split(" ").at(-1)}`);
    }
    async function say(pane, text) {
      await find(`${pane} .composer textarea`).click();
      await page.keyboard.type(text);
      await (setting.screen.hasTouch ? press(`${pane} [aria-label=Send]`) : page.keyboard.press("Enter"));
    }

    // The link arrives in a mail, so it must be confirmed.
    await page.setContent(`<a href="${dee.link}">Welcome</a>`);
    await Promise.all([page.waitForNavigation(), press("a")]);
    await Promise.all([page.waitForNavigation(), press(named("button", "Sign in as dee"))]);
    await press(named("link", "Find a room"));
    await shows("Café plans", "directory");
    await press(named("button", "Join Café plans"));
    await shows("Who sends the offer?");

    await say("main", "I can do that.");
    await expect.poll(async () => (await ada.read("plans")).at(-1).text, { timeout: 30_000 }).toBe("I can do that.");
    await ada.call("rooms_say", { room: "plans", text: "Thank you!" });
    await shows("Thank you!");

    await say("main", "@scribe send the offer");
    await shows("Approve", "approval");
    expect(tools.calls).toEqual([]);
    await press(named("button", "Approve"));
    await shows("The offer is sent.");
    expect(tools.calls).toHaveLength(1);
    await press(named("button", "Receipt"));
    await shows("Approval of files_send by dee", "receipt");
    await press(named("button", "Close"));

    await press("article ::-p-text(The offer is)");
    await press(named("link", "Reply in thread"));
    await say(".thread", "@scribe and the tides");
    await shows("About tides.", "thread");
    await press(named("link", "Close thread"));
    await page.reload();
    await shows("2 replies", "room");
    // The browser logs each request that a navigation cuts off.
    expect(problems.filter((text) => !text.startsWith("Failed to load resource"))).toEqual([]);
  },
);
