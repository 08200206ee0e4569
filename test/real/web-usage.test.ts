import { expect, test } from "vitest";
import { DAY } from "../../src/kernel/clock.ts";
import { button, counted, inspectWide, openPage } from "../fixtures/browser.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { startTeam } from "../jobs/team.ts";

const rowsOf = (page, name) =>
  page
    .getByRole("table", { name })
    .locator("tbody tr")
    .evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent)));
const choose = (page, name) => page.getByRole("radio", { name, exact: true }).check();

test("an admin sees everyone's usage by day and by name against the budgets, and a person only their own", async () => {
  const budgets = { everything: { usdPerDay: 0.005, usdPerMonth: 20 }, people: { ada: { tokensPerDay: 500 } } };
  const { server, settings, ada, ben, cy } = await startTeam();
  const others = await Promise.all(["dee", "eli", "fay"].map((name) => server.person(name)));
  for (const member of ["dee", "eli", "fay"]) await ada.call("rooms_invite", { room: "plans", member });
  // Each job is one model call of 110 tokens, which costs $0.00045.
  await server.operator.call("users_update", { name: "ben", groups: ["eng", "ops", "staff"] });
  const days = [[ada, ben], [ben, cy, ...others], [], [ada, ada, ben, cy, others[0]], [ada, ada, ada, ada, ben]];
  for (const askers of days) {
    await server.clock.advance(DAY - (server.clock.now() % DAY));
    for (const asker of askers)
      await asker.reply(await asker.ask("plans", `@${asker === ben ? "clerk" : "scribe"} hi`));
  }
  await server.configure({ ...settings, budgets });
  const page = await openPage((await server.person("root", { admin: true })).link);
  await page.clock.setSystemTime(server.clock.now());
  await page.getByRole("link", { name: "Usage" }).click();

  const chart = page.getByRole("img", { name: /^Cost per day\. The highest day is .*, with \$0\.00225/ });
  await chart.waitFor();
  expect(await page.locator("dl").innerText()).toMatch(/Cost\s+\$0\.00765\s+Tokens in\s+1,700\s+Tokens out\s+170/);
  expect((await rowsOf(page, "By person")).slice(0, 2)).toEqual([
    ["ada", "7", "770", "$0.00315"],
    ["ben", "4", "440", "$0.0018"],
  ]);
  expect(await page.locator("figcaption").innerText()).toMatch(/ada\s+ben.*All others\s+Daily budget: \$0\.005/s);
  expect(await page.getByRole("list", { name: "Budgets" }).innerText()).toMatch(
    /^ada person, today\s+88%\s+440 of 500 tokens/,
  );
  await inspectWide(page, "usage");
  await page.getByRole("heading", { name: "Budgets" }).evaluate((it) => it.scrollIntoView());
  await inspectWide(page, "usage-budgets");

  await choose(page, "7 days");
  await choose(page, "Tokens");
  await choose(page, "Agent");
  await page.locator("figcaption", { hasText: "clerk" }).waitFor();
  const bars = page.getByRole("img", { name: /^Tokens per day/ });
  const { width } = await bars.boundingBox();
  await bars.hover({ position: { x: width - 5, y: 50 } });
  expect(await page.locator(".readout").innerText()).toMatch(/550\s+scribe\s+440\s+clerk\s+110/);
  await inspectWide(page, "usage-week");
  await choose(page, "Table");
  const perDay = async () => (await rowsOf(page, "Tokens per day")).map((row) => row.slice(1).join("+")).join(" ");
  expect(await perDay()).toBe("440+110 440+110 0+0 440+110 110+110 0+0 0+0");
  await inspectWide(page, "usage-table");
  await button(page.getByRole("main"), "clerk").click();
  await eventually(async () => expect(await perDay()).toBe("110 110 0 110 110 0 0"));
  for (const [by, name] of Object.entries({ Room: "#plans", Model: "main", Partner: "No partner" })) {
    await choose(page, by);
    await eventually(async () => expect(await rowsOf(page, `By ${by}`)).toEqual([[name, "17", "1,870", "$0.00765"]]));
  }

  await choose(page, "Team");
  await page.getByLabel("Split each team by").selectOption("Agent");
  await page.getByLabel("Groups that are teams").fill("eng, ops");
  await page.keyboard.press("Enter");
  await eventually(async () =>
    expect((await rowsOf(page, "By team and agent")).map(([name, , tokens]) => `${name} ${tokens}`)).toEqual([
      "No team · scribe 1,430",
      "eng · clerk 220",
      "ops · clerk 220",
    ]),
  );
  await page.getByRole("table", { name: "By team and agent" }).evaluate((it) => it.scrollIntoView({ block: "end" }));
  await inspectWide(page, "usage-teams");

  const { status } = await ada.jobIn(await ada.ask("plans", "@scribe hi"), "denied");
  expect(status).toContain("Too little is left of a budget");
  await page.reload();
  await eventually(async () =>
    expect(await page.getByRole("list", { name: "Budgets" }).innerText()).toMatch(/^ada person, today\s+Used up/),
  );

  await page.goto((await server.operator.call("users_link", { name: "ben" })).link);
  await page.getByRole("link", { name: "Usage" }).click();
  await page.getByRole("heading", { name: "Your usage" }).waitFor();
  await eventually(async () => expect(await rowsOf(page, "By agent")).toEqual([["clerk", "4", "440", "$0.0018"]]));
  const jobs = page.getByRole("table", { name: "Costliest jobs" }).getByRole("link");
  await counted(jobs, 4);
  expect(await page.getByRole("main").innerText()).not.toMatch(/ada|scribe/);
  await jobs.first().click();
  await page.getByRole("heading", { name: "clerk's job for ben" }).waitFor();
});

test("a receipt follows a job and its child on one time axis, with the wait for a person and each call's cost", async () => {
  const plays = { mail: [[["files_look", { text: "a" }]], [["files_send", {}]], "@clerk slow"] };
  const { server, ada, held } = await startTeam({ plays });
  const page = await openPage(ada.link);
  await page.getByRole("link", { name: "Usage" }).click();
  await page.getByText("Nothing was spent in this period").waitFor();
  await inspectWide(page, "usage-empty");

  const job = await ada.ask("plans", "@scribe mail");
  const [{ id }] = await ada.approvals();
  await page.goto(`${server.url}/#/receipts/${job}`);
  await page.getByText("Time so far").waitFor();
  await page.getByText("Waiting for ada to approve.").waitFor();
  await server.clock.advance(30_000);
  await ada.call("approvals_decide", { id, decision: "approve" });
  await held.reached("slow");
  await server.clock.advance(10_000);
  held.release("slow");
  await page.getByText("Time", { exact: true }).waitFor();

  expect(await page.locator("dl").innerText()).toMatch(/Total cost\s+\$0\.0018\s+Total tokens\s+400 in, 40 out/);
  const steps = (agent) => page.getByRole("list", { name: `${agent}'s steps` }).getByRole("listitem");
  expect(await steps("scribe").locator(".grow").allTextContents()).toEqual([
    ...["Model main", "files_look", "Model main"],
    ...["Approval of files_send by ada", "files_send", "Model main"],
  ]);
  const [wait, child, track] = await Promise.all(
    [
      steps("scribe").nth(3).locator(".extent"),
      steps("clerk").locator(".extent"),
      steps("clerk").locator(".track"),
    ].map((it) => it.boundingBox()),
  );
  expect(wait.width).toBeGreaterThan(track.width / 2);
  expect(child.x).toBeGreaterThan(wait.x + wait.width - 1);
  expect(child.x + child.width).toBeLessThan(track.x + track.width + 1);
  expect((await rowsOf(page, "Model calls")).at(-1)).toEqual(["clerk · main", "100", "10", "$0.00045"]);
  await inspectWide(page, "receipt-page");

  await page.getByRole("main").getByRole("link", { name: "#plans" }).click();
  await button(page, "Receipt").first().click();
  await page.getByRole("dialog").getByRole("heading", { name: "clerk" }).waitFor();
  await inspectWide(page, "receipt-sheet");
  await page.getByRole("link", { name: "Open as a page" }).click();
  await page.waitForURL(`${server.url}/#/receipts/${job}`);

  await page.goto((await server.person("dee")).link);
  await page.goto(`${server.url}/#/receipts/${job}`);
  await page.getByText("This receipt is not here").waitFor();
});
