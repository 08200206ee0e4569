import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { button, counted, inspect, inspectWide, openPage, PHONE, say } from "../fixtures/browser.ts";
import { makeHrAssistant, startHr } from "../fixtures/hr-assistant.ts";
import { startProvider } from "../fixtures/provider.ts";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";

const link = (within, name) => within.getByRole("link", { name, exact: typeof name === "string" });
const choose = (page, group, name) =>
  page.getByRole("radiogroup", { name: group }).getByRole("radio", { name }).check();

test("a person who is no admin makes an HR assistant over two files in under ten actions, and a colleague finds it", async () => {
  const { ada, bob, root } = await startHr();
  const other = { source: "old.md", text: "Leave was 99 days.", readers: ["everyone"], classification: "internal" };
  await root.call("knowledge_add", other);
  const page = await openPage(ada.link);
  await link(page, "Agents").waitFor();
  await page.evaluate(() => {
    window.actions = 0;
    for (const type of ["click", "change"]) addEventListener(type, () => window.actions++, true);
  });
  await makeHrAssistant(page);
  await button(page, "Talk to hr").click();
  await say(page, "How much leave do I get?");
  await page.getByText(/25 days of leave/).waitFor();
  // Typing the question is one more.
  expect((await page.evaluate(() => window.actions)) + 1).toBeLessThan(10);
  expect((await ada.call("agents_get", { name: "hr" })).definition.sources).toEqual([
    "uploads/ada/hr/leave.md",
    "uploads/ada/hr/expenses.txt",
  ]);

  const phone = await openPage(bob.link, PHONE);
  await button(phone, /^Menu/).click();
  await link(phone, "Agents").click();
  await phone.getByLabel("Find an agent").fill("LEAVE pay");
  await counted(phone.locator(".rows > li"), 1);
  await counted(link(phone, "New agent"), 0);
  await inspect(phone, "agents-directory-phone");
  await link(phone, "hr").click();
  await phone.getByText("Approved by an admin").waitFor();
  await counted(phone.getByText("Instructions"), 0);
  await button(phone, "Talk to hr").click();
  await say(phone, "What about hotel expenses and leave?");
  await phone.getByText(/140 euros/).waitFor();
  await counted(phone.getByText(/99 days/), 0);
});

test("a draft is tried, published, changed by two people, rolled back and approved", async () => {
  const { server, ada, cy, bob, root } = await startHr();
  const page = await openPage(ada.link);
  await page.goto(`${server.url}/#/agents`);
  await link(page, "New agent").waitFor();
  await inspectWide(page, "agents-directory");
  await link(page, "New agent").click();
  await link(page, /^HR assistant/).waitFor();
  await inspectWide(page, "agents-templates");
  await link(page, /^HR assistant/).click();
  await page
    .getByLabel("Upload files")
    .setInputFiles({ name: "leave.md", mimeType: "text/markdown", buffer: Buffer.from("You get 25 days of leave.") });
  await page.getByLabel("Find a tool").fill("crm");
  await counted(page.getByRole("radiogroup", { name: "crm_edit_customer" }).getByRole("radio"), 2);
  await choose(page, "crm_lookup", "Runs");
  await choose(page, "crm_edit_customer", "Asks");
  await page.getByLabel(/^count-days/).check();
  await choose(page, "Who may ask it", "Chosen people");
  await page.getByLabel("Add a person or a group").fill("leads");
  await page.getByLabel("Add an owner").fill("@Cy");
  await button(page, "Add a schedule").click();
  await page.getByLabel("Request").fill("Who is away this week?");
  await page.getByLabel("When").selectOption("Every Monday");
  const abilities = page.getByRole("region", { name: "What it will be able to do" });
  await abilities.getByText("Waits for whoever asked to approve each call.").scrollIntoViewIfNeeded();
  await inspectWide(page, "agents-builder-end");

  await button(page, "Try it").click();
  const pane = page.getByRole("region", { name: "Try the draft" });
  await pane.getByText("This draft keeps transcripts for 7 days.").waitFor();
  await say(pane, "How much leave?");
  await pane.getByText(/25 days of leave/).waitFor();
  expect([
    (await bob.call("agents_list")).agents.length,
    (await cy.call("knowledge_search", { query: "leave" })).results,
  ]).toEqual([1, []]);
  await page.getByLabel("Instructions").fill("Answer in French.");
  await inspectWide(page, "agents-try");
  await button(pane, "Try the changes").click();
  await counted(button(pane, "Try the changes"), 0);
  await say(pane, "Leave?");
  await pane.getByText(/Answer in French/).waitFor();
  await button(pane, "Close the draft").click();

  await page.getByLabel("Name", { exact: true }).fill("bob");
  await button(page, "Publish").click();
  await page
    .getByRole("alert")
    .getByText(/"bob" is taken/)
    .waitFor();
  await page.getByLabel("Name", { exact: true }).fill("everyone");
  await button(page, "Publish").click();
  await page
    .getByRole("alert")
    .getByText(/"everyone" is taken/)
    .waitFor();
  await page.getByLabel("Name", { exact: true }).fill("hr");
  await button(page, "Publish").dblclick();
  await page.getByRole("heading", { name: "What it can do" }).waitFor();
  await inspectWide(page, "agents-about");
  expect((await ada.call("agents_get", { name: "hr" })).definition).toMatchObject({
    ...{ allow: ["knowledge_search", "crm_lookup"], ask: ["crm_edit_customer"], skills: ["skills/count-days"] },
    ...{ askers: ["group:leads"], owners: ["ada", "cy"], schedules: [{ cron: "0 9 * * 1", owner: "ada" }] },
  });
  expect((await ada.call("knowledge_uploads")).sources).toMatchObject([
    { source: "uploads/ada/hr/leave.md", readers: ["ada", "cy", "group:leads"] },
  ]);

  await link(page, "Edit").click();
  await page.getByLabel("Instructions").fill("A slip.");
  await button(page, "Discard").click();
  await button(page.getByRole("dialog"), "Discard").click();
  await counted(page.getByText("Edited", { exact: true }), 0);
  await page.getByLabel("Instructions").fill("Answer in German.");
  await link(page, "Versions").click();
  await cy.call("agents_update", { name: "hr", description: "By cy." });
  await link(page, "Edit").click();
  await page.getByText("cy published version 2 while you were editing.").waitFor();
  await inspectWide(page, "agents-conflict");
  await button(page, "Review").click();
  await page.getByRole("dialog").getByText("cy").waitFor();
  await button(page, "Keep my changes on top").click();
  await button(page, "Publish").click();
  await page.getByRole("heading", { name: "What it can do" }).waitFor();
  expect((await ada.call("agents_get", { name: "hr" })).definition).toMatchObject({
    description: "By cy.",
    instructions: "Answer in German.",
  });

  await link(page, "Versions").click();
  await page.getByText("Changed: instructions").click();
  await page.locator("ins", { hasText: "German" }).waitFor();
  await inspectWide(page, "agents-versions");
  await button(page, "Roll back").last().click();
  await button(page.getByRole("dialog"), "Roll back").click();
  await page.getByText("A copy of version 1").waitFor();

  const admin = await openPage(root.link);
  await admin.goto(`${server.url}/#/agents/hr`);
  await button(admin, "Approve").click();
  await button(admin.getByRole("dialog"), "Approve").click();
  await eventually(async () =>
    expect(await ada.call("agents_get", { name: "hr" })).toMatchObject({ version: 4, approvedBy: "root" }),
  );
  const [download] = await Promise.all([admin.waitForEvent("download"), button(admin, "Export YAML").click()]);
  expect(readFileSync(await download.path(), "utf8")).toContain("instructions: Answer in French.");
  await button(admin, "Delete").click();
  await button(admin.getByRole("dialog"), "Delete").click();
  await admin.getByRole("heading", { name: "Directory" }).waitFor();
  await counted(link(admin, "hr"), 0);
});

test("an agent is made with the keyboard alone", async () => {
  const { server, ada } = await startHr();
  const page = await openPage(ada.link);
  await page.goto(`${server.url}/#/agents`);
  async function tabTo(target) {
    await target.waitFor();
    for (let presses = 0; !(await target.evaluate((it) => it === document.activeElement)); presses++) {
      expect(presses).toBeLessThan(80);
      await page.keyboard.press("Tab");
    }
  }
  for (const target of [link(page, "New agent"), link(page, /^Blank/)]) {
    await tabTo(target);
    await page.keyboard.press("Enter");
  }
  await tabTo(page.getByLabel("Name", { exact: true }));
  await page.keyboard.type("Front Desk\n");
  await tabTo(page.getByRole("radiogroup", { name: "crm_lookup" }).getByRole("radio", { name: "Off" }));
  await page.keyboard.press("ArrowRight");
  await tabTo(button(page, "Try it"));
  await page.keyboard.press("Enter");
  await page.locator(".composer textarea:focus").waitFor();
  await tabTo(button(page, "Close the draft"));
  await page.keyboard.press("Enter");
  await page.locator("button:focus", { hasText: "Try it" }).waitFor();
  await tabTo(button(page, "Publish"));
  await page.keyboard.press("Enter");
  await eventually(async () =>
    expect((await ada.call("agents_get", { name: "front-desk" })).definition.allow).toEqual(["crm_lookup"]),
  );
});

test("an admin on the scripted model connects a real one", async () => {
  const provider = await startProvider(() => "A real answer.");
  const server = await startWardroom({
    models: { main: { provider: "scripted" } },
    agents: { docs: { model: "main" } },
  });
  const page = await openPage((await server.person("root", { admin: true })).link);
  await link(page, "Agents").click();
  await button(page, "Connect a model").click();
  await page.getByLabel("Provider").selectOption("compatible");
  await page.getByLabel("Address").fill(provider.model.baseUrl);
  await page.getByLabel("API key").fill("key-of-the-stand-in");
  await page.getByLabel("Model", { exact: true }).fill("stub");
  await inspectWide(page, "agents-connect");
  await button(page, "Connect").click();
  await counted(page.getByText("run on a script"), 0);
  await button(page, "Talk to docs").click();
  await say(page, "Hello");
  await page.getByText("A real answer.").waitFor();
  expect(readFileSync(join(server.folder, ".env"), "utf8")).toContain("key-of-the-stand-in");
});
