// npm run pictures: follows docs/tutorial.md in Chromium, in an empty folder, and rewrites the pictures in docs/images.
import { execFileSync, execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { freePort } from "../test/fixtures/ports.js";

const inClone = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const tutorial = readFileSync(inClone("docs/tutorial.md"), "utf8");
const [question, note, holidayQuestion] = tutorial.match(/(?<=^> ).*/gm);
const [, addDocument, newAgent, check] = tutorial.match(/(?<=^```\w+\n)[^`]*/gm);

const cwd = mkdtempSync(join(tmpdir(), "tutorial-"));
const env = { PATH: process.env.PATH, BIN: inClone("dist/bin.js"), WARDROOM_LISTEN: `127.0.0.1:${await freePort()}` };
const run = (commands) =>
  execFileSync("sh", ["-ec", commands.replaceAll("npx wardroom", 'node "$BIN"')], { cwd, env, stdio: "inherit" });

let server;

/** Starts the server, and returns the login link if it prints one. */
async function start() {
  server = spawn(process.execPath, [env.BIN, "serve"], { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
  for await (const printed of server.stdout.iterator({ destroyOnReturn: false }))
    if (printed.includes("is ready")) return /http\S+\/login\/\S+/.exec(printed)?.[0];
  throw new Error("The server did not start.");
}

const stop = () => server?.kill("SIGINT") && once(server, "exit");

const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-lcd-text"] });
try {
  const page = await browser.newPage({
    viewport: { width: 960, height: 600 },
    reducedMotion: "reduce",
    locale: "en-GB",
  });
  const button = (name) => page.getByRole("button", { name, exact: true }).last();
  const reply = (text) => page.getByRole("log").getByRole("article").filter({ hasText: text });

  async function send(text) {
    await page.getByRole("textbox", { name: /^Message/ }).fill(text);
    await button("Send").click();
  }

  async function picture(name, subject) {
    await subject.waitFor();
    await page.mouse.move(0, 0);
    await page.waitForTimeout(1000);
    await page.screenshot({ path: inClone(`docs/images/${name}.png`) });
  }

  await page.goto(await start());
  await picture("welcome", page.getByRole("heading", { name: "Welcome to #general" }));

  await button("Not now").click();
  await send(question);
  await picture("answer", reply("A script drives me"));

  await send(note);
  await picture("approval", button("Approve"));
  await stop();
  await page.getByText("Connection lost").waitFor();
  await start();
  await page.getByText("Connection lost").waitFor({ state: "hidden" });
  await button("Approve").click();

  await reply("Saved in").getByRole("button", { name: "Receipt" }).click();
  await picture("receipt", page.getByRole("list", { name: "notes's steps" }));
  await page.keyboard.press("Escape");

  run(addDocument);
  appendFileSync(join(cwd, "wardroom.yaml"), newAgent);
  run(check);
  await page.waitForTimeout(8000);
  await page.reload();
  await page.getByRole("navigation").getByText("hr", { exact: true }).click();
  await page.getByRole("textbox", { name: /^Message.*hr/ }).waitFor();
  await send(holidayQuestion);
  await picture("your-agent", reply("From Holidays in handbook/holidays.md"));
} finally {
  await browser.close();
  await stop();
  rmSync(cwd, { recursive: true });
}
