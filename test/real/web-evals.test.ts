import { expect, test } from "vitest";
import { button, counted, inspect, inspectWide, openPage, PHONE, say } from "../fixtures/browser.ts";
import { startHr } from "../fixtures/hr-assistant.ts";
import { requestOf, toolResults } from "../fixtures/provider.ts";

const link = (within, name) => within.getByRole("link", { name, exact: typeof name === "string" });

/** Searches, and then answers from the older of two policies unless its instructions say to use the newest. */
function leaveAdviser(body) {
  if (body.messages.at(-1).role !== "tool") return [["knowledge_search", { query: requestOf(body) }]];
  const year = body.messages[0].content.includes("newest policy") ? 2027 : 2024;
  const [, days] = new RegExp(`Since ${year} you get (\\d+) days`).exec(toolResults(body).at(-1)) ?? [];
  return days ? `You get ${days} days of leave.` : "The documents do **not** say.";
}

/** Moves the focus to a control with Tab alone, so the test fails if a keyboard cannot reach it. */
async function tabTo(page, control) {
  await control.waitFor();
  const hasFocus = () => control.evaluate((element) => element === document.activeElement);
  for (let presses = 0; !(await hasFocus()); presses++) {
    expect(presses, `Tab presses to reach ${control}`).toBeLessThan(80);
    await page.keyboard.press("Tab");
  }
}

test("with a keyboard, a person who is no admin finds why an answer was bad, saves it as a case, and fixes it", async () => {
  const { ada, provider } = await startHr(leaveAdviser);
  const page = await openPage(ada.link);
  await link(page, "Agents").click();
  await link(page, "New agent").click();
  await link(page, /^HR assistant/).click();
  const policy = (year, days) => ({
    ...{ name: `leave-${year}.md`, mimeType: "text/markdown" },
    buffer: Buffer.from(`# Leave\n\nSince ${year} you get ${days} days of leave.`),
  });
  await page.getByLabel("Upload files").setInputFiles([policy(2024, 20), policy(2027, 25)]);
  await page.getByLabel("Keep transcripts").selectOption("For a week");
  await button(page, "Publish").click();
  await page.getByRole("heading", { name: "What it can do" }).waitFor();
  await button(page, "Talk to hr").click();
  await page.getByText("hr keeps transcripts for 7 days.").waitFor();
  await say(page, "How much leave do I get?");
  await page.getByText("You get 20 days of leave.").waitFor();
  await inspectWide(page, "evals-room");

  const press = (control) => tabTo(page, control).then(() => page.keyboard.press("Enter"));
  const type = (field, text) => tabTo(page, field).then(() => page.keyboard.insertText(text));
  await press(link(page, "Transcript"));
  await page
    .getByText(/Since 2024 you get 20 days[\s\S]*Since 2027|Since 2027 you get 25 days[\s\S]*Since 2024/)
    .waitFor();
  await inspectWide(page, "evals-transcript");
  await press(page.getByText(/^What it was sent: its instructions/));
  await page.getByText(/You answer colleagues' questions/).waitFor();
  await inspect(page, "evals-transcript-sent");

  await press(button(page, "Save as a test case"));
  await press(button(page, "Save"));
  await page.getByText(/Fill in at least one check/).waitFor();
  await type(page.getByLabel("The answer must contain"), "25 days");
  await inspectWide(page, "evals-save");
  await press(button(page, "Save"));
  await press(button(page, "Run 1 case"));
  await page.getByText(/^0 of 1 passed · \$0\.0009/).waitFor();

  await press(link(page, "Edit"));
  await type(page.getByLabel("Instructions"), "Where documents differ, use the newest policy. ");
  await press(link(page, "Tests"));
  await counted(page.getByRole("option", { name: "Your draft", selected: true }), 1);
  await press(button(page, "Run 1 case"));
  await page.getByText("fixed", { exact: true }).waitFor();
  await press(link(page, "Edit"));
  await press(button(page, /^Publish/));
  await page.getByRole("heading", { name: "What it can do" }).waitFor();

  await press(link(page, "Tests"));
  provider.requests.length = 0;
  await button(page, "Run 1 case").dblclick();
  await page.getByText("1 of 1 case done.").waitFor();
  expect(await page.locator(".facts").innerText()).toMatch(
    /Version 1\s+0 of 1 passed · \$0\.0009\s+Version 2 \(live\)\s+1 of 1 passed · \$0\.0009/,
  );
  await page.getByText("You get 25 days of leave.").waitFor();
  expect(provider.requests).toHaveLength(4);
  await inspectWide(page, "evals-comparison");
});

test("a colleague's thumb, comment and shared transcript reach the owner, who writes a case by hand", async () => {
  const { server, ada, bob, cy } = await startHr(leaveAdviser);
  await ada.call("agents_create", { name: "hr", model: "main", allow: ["knowledge_search"], keepTranscripts: "1d" });
  const { name: room } = await bob.call("rooms_private", { agent: "hr" });
  const job = await bob.ask(room, "How much <b>leave</b>?");
  const phone = await openPage(bob.link, PHONE);
  await phone.goto(`${server.url}/#/rooms/${room}`);
  await button(phone, "Good answer").click();
  await counted(phone.getByRole("button", { name: "Good answer", pressed: true }), 1);
  await button(phone, "Bad answer").click();
  await counted(phone.getByRole("button", { name: "Bad answer", pressed: true }), 1);
  await button(phone, "Say why").click();
  await phone.getByLabel("Comment", { exact: true }).fill("It is in the <i>handbook</i>.");
  await phone.getByLabel(/^Share the transcript too/).check();
  await inspect(phone, "evals-comment-phone");
  await button(phone.getByRole("dialog"), "Send").click();
  await counted(phone.getByRole("dialog"), 0);
  await phone.reload();
  await button(phone, "Change your comment").waitFor();

  const page = await openPage(ada.link);
  await page.goto(`${server.url}/#/agents/hr/feedback`);
  await page.getByText("It is in the <i>handbook</i>.").waitFor();
  expect(await page.locator(".facts").innerText()).toMatch(/Good answers\s+0\s+Bad answers\s+1/);
  await page.getByText("The documents do not say.").waitFor();
  await inspectWide(page, "evals-feedback");
  await link(page, "Transcripts").click();
  await link(page, "How much <b>leave</b>?").waitFor();
  await inspectWide(page, "evals-transcripts");
  await link(page, "How much <b>leave</b>?").click();
  await page.getByText("The documents do **not** say.").waitFor();
  await counted(button(page, "Share"), 0);
  await counted(link(page, "Receipt"), 0);

  await link(phone, "Transcript").click();
  await link(phone, "Receipt").waitFor();
  await button(phone, "Share").click();
  await phone.getByLabel("People").fill("@Cy");
  await inspect(phone, "evals-share-phone");
  await button(phone, "Save").click();
  await counted(phone.getByRole("dialog"), 0);
  expect((await cy.call("jobs_transcript", { id: job })).sharedWith).toEqual(["cy"]);
  await page.reload();
  await page.getByText("This transcript is not here").waitFor();

  await page.goto(`${server.url}/#/agents/hr/tests`);
  await button(page, "Write a case").click();
  await page.getByLabel("Name", { exact: true }).fill("Quotes the policy");
  await page.getByLabel("Request").fill("Leave?");
  await button(page, "Add a tool's result").click();
  await page.getByLabel("When it calls the tool").fill("knowledge_search");
  await page.getByLabel("It gets this result").fill("Since 2024 you get 31 days.");
  await page.getByLabel("The answer must contain").fill("31 days");
  await page.getByText("Checks of tools, approvals and cost").click();
  await page.getByLabel("It must never call").fill("knowledge_*");
  await inspectWide(page, "evals-write");
  await button(page, "Save").click();
  await button(page, "Run 1 case").click();
  await page.getByText(/^0 of 1 passed/).waitFor();
  await button(page, "Edit").click();
  await page.getByLabel("It must never call").fill("");
  await button(page, "Save").click();
  await button(page, "Run 1 case").click();
  await page.getByText(/^1 of 1 passed/).waitFor();
  await button(page, "Delete").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await page.getByText("No test cases yet").waitFor();
});
