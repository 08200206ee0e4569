import { expect, test } from "vitest";
import { button, counted, holdCalls, openPage } from "../fixtures/browser.ts";
import { startHr } from "../fixtures/hr-assistant.ts";
import { eventually } from "../fixtures/wardroom.ts";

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
