import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, watch } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { button, counted, inspect, openPage, say } from "../fixtures/browser.ts";
import { freePort } from "../fixtures/ports.js";
import { eventually, scratch } from "../fixtures/wardroom.ts";

/** In a process group of its own, so that SIGKILL reaches the server behind a launcher such as npx. */
export async function start([program, ...args], options) {
  const child = spawn(program, args, { ...options, detached: true });
  const exited = once(child, "exit");
  let [printed, logged] = ["", ""];
  child.stderr.on("data", (text) => (logged += text));
  async function kill() {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, "SIGKILL");
    await exited;
  }
  onTestFinished(kill);
  await new Promise((resolve, reject) => {
    child.stdout.on("data", (text) => {
      printed += text;
      if (printed.includes("is ready")) resolve();
    });
    exited.then(() => reject(new Error(`The server exited: ${printed}${logged}`)), reject);
  });
  return { link: /http\S+\/login\/\S+/.exec(printed)?.[0], kill };
}

/**
 * The first five minutes, in Chromium, on the starter. `command` starts the server, as `["npx", "wardroom", "serve"]`
 * does. It runs in `cwd`, which must hold no configuration yet: by default, an empty folder.
 */
export async function tellStory(command, { cwd = scratch(), env = {} } = {}) {
  const listen = `127.0.0.1:${await freePort()}`;
  const options = { cwd, env: { PATH: process.env.PATH, HOME: process.env.HOME, WARDROOM_LISTEN: listen, ...env } };
  const first = await start(command, options);
  const notes = join(cwd, "notes");
  // The filesystem server replaces a file by way of a temporary one, so a second write would add a name here.
  const touched = new Set();
  const watcher = watch(notes, (_, name) => touched.add(name));
  onTestFinished(() => watcher.close());

  const page = await openPage(first.link, { deviceScaleFactor: 2 });
  await page.getByRole("heading", { name: "Welcome to #general" }).waitFor();
  const box = page.getByRole("textbox", { name: "Message #general" });
  await box.pressSequentially("@no");
  await page.getByRole("option", { name: "Keeps notes" }).waitFor();
  await box.press("Enter");
  await box.pressSequentially("remember that the launch is on Friday");
  await box.press("Enter");

  const call = page.getByRole("group", { name: "notes_write_file" });
  await button(call, "Approve").waitFor();
  expect(await call.innerText()).toMatch(/content\s+the launch is on Friday\s+path\s+the-launch-is-on-friday-\w+\.md/);
  await inspect(page, "story-approval");

  await first.kill();
  const lost = page.getByText("Connection lost");
  await lost.waitFor();
  await start(command, options);
  await lost.waitFor({ state: "hidden" });
  expect(readdirSync(notes)).toEqual([]);

  await button(call, "Approve").click();
  const reply = page.getByRole("log").getByRole("article").filter({ hasText: "Saved in" });
  await button(reply, "Receipt").click();
  const receipt = page.getByRole("dialog", { name: "Receipt" });
  const steps = receipt.getByRole("list", { name: "notes's steps" }).getByRole("listitem");
  await counted(steps.filter({ hasText: /notes_list_directory.*ok/ }), 1);
  await counted(steps.filter({ hasText: /^notes_write_file/ }), 1);
  await counted(steps.filter({ hasText: /^Approval of notes_write_file by \S+approved/ }), 1);
  await inspect(page, "story-receipt");
  await page.keyboard.press("Escape");

  await say(page, "@docs how do approvals work?");
  await page
    .getByRole("log")
    .getByRole("article")
    .filter({ hasText: /From .*docs\// })
    .waitFor();
  await inspect(page, "story-replies");
  await page.getByRole("log").getByRole("link", { name: "Approvals" }).first().click();
  const cited = page.getByRole("region", { name: "Citation" });
  await cited.getByRole("article", { name: "Cited passage" }).getByText("Approvals").first().waitFor();
  await inspect(page, "story-citation");
  await button(cited, "Close citation").click();
  await counted(reply, 1);
  await page.reload();
  await counted(reply, 1);
  const written = readdirSync(notes);
  expect(written.map((name) => readFileSync(join(notes, name), "utf8"))).toEqual(["the launch is on Friday"]);
  await eventually(() => expect([...touched]).toEqual(written));
}
