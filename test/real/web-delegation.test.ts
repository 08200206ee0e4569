import { expect, test } from "vitest";
import { ask, startCrew } from "../delegation/stage.ts";
import { button, counted, inspect, openPage, say } from "../fixtures/browser.ts";

const checklist = (...states) => [
  "jobs_checklist",
  { items: ["Build the page", "Check it"].map((text, n) => ({ text, state: states[n] })) },
];

test("a checklist changes as agents hand work to each other, and their exchange is folded away", async () => {
  const { ada, held } = await startCrew({
    go: [
      [checklist("doing", "todo"), ask("builder", "slow and careful, please")],
      [checklist("done", "doing"), ask("tester", "send the report")],
      [checklist("done", "done")],
      "The page is ready.",
    ],
    slow: ["Built it.\n\nIt has **three** parts."],
    send: [[["files_send", {}]], "Sent."],
  });
  const page = await openPage(ada.link);
  await say(page, "@lead go");
  const items = (name) => page.getByRole("list", { name: "Checklist" }).getByRole("img", { name });
  await page.getByText("Waiting for builder to answer.").waitFor();
  await counted(items("Under way"), 1);
  await counted(items("Done"), 0);

  held.release("slow");
  await button(page, /^Approve/)
    .first()
    .waitFor();
  await counted(items("Done"), 1);
  await inspect(page, "delegation");
  await button(page, /^Approve/)
    .first()
    .click();
  await page.getByRole("log").getByText("The page is ready.").waitFor();
  await counted(items("Done"), 2);

  const inside = page.locator("strong", { hasText: "three" });
  expect(await inside.isVisible()).toBe(false);
  await page.locator("summary", { hasText: "Its answer" }).first().press("Enter");
  await inside.waitFor();
});
