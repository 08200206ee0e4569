import { spawn } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { safe, succeeds } from "../backup/drill.ts";
import { BIN, cli, eventually, startWardroom } from "../fixtures/wardroom.ts";
import { startAgents } from "../matrix/stage.ts";
import { startWorkspace, TOKENS } from "./workspace.ts";
import { startWorld } from "./world.ts";

test("setup prints the manifest, two tokens finish it, and the doctor checks them", async () => {
  const [slack, { settings }] = [await startWorkspace(), await startAgents()];
  // A tool server can still be named slack.
  const server = await startWardroom({ ...settings, tools: { ...settings.tools, slack: settings.tools.files } });
  await server.person("ada");
  const read = (name) => readFileSync(join(server.folder, name), "utf8");
  const setUp = (env, ...options) => cli(server.folder, ["slack", "setup", "--api-url", slack.apiUrl, ...options], env);
  const before = read("wardroom.yaml");

  const first = await setUp({});
  expect(first).toMatchObject({ code: 0, stderr: expect.stringContaining("SLACK_BOT_TOKEN and SLACK_APP_TOKEN") });
  const manifest = JSON.parse(first.stdout);
  expect(manifest.settings).toMatchObject({ socket_mode_enabled: true, interactivity: { is_enabled: true } });
  // The workspace enforces exactly these scopes in every test.
  expect(manifest.oauth_config.scopes.bot).toEqual(slack.scopes);
  expect((await setUp({}, "--events-api")).stderr).toContain("Set publicUrl");

  const swapped = await setUp({ SLACK_BOT_TOKEN: TOKENS.appToken, SLACK_APP_TOKEN: TOKENS.botToken });
  expect(swapped).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("One is in the other's place"),
  });
  expect(read("wardroom.yaml")).toBe(before);

  const tokens = { SLACK_BOT_TOKEN: ` ${TOKENS.botToken}\n`, SLACK_APP_TOKEN: TOKENS.appToken };
  expect(await setUp(tokens, "--default-agent", "scribe")).toMatchObject({
    code: 0,
    stdout: "",
    stderr: expect.stringMatching(/deleted from Slack for good.*--members-are-local/),
  });
  expect(read("wardroom.yaml")).toContain("botToken: ${SLACK_BOT_TOKEN}");
  expect(read("wardroom.yaml")).toContain("membersAreLocal: false");
  expect(statSync(join(server.folder, ".env")).mode & 0o777).toBe(0o600);
  expect(await server.cli("slack", "link", slack.ids.ada, "ada")).toMatchObject({ code: 0 });
  await server.core.config.reload();
  const direct = await slack.direct("ada");
  await direct.say("ada", "ships");
  await direct.shown("About ships.");

  slack.scopes = slack.scopes.filter((scope) => scope !== "files:read");
  const doctor = await server.cli("doctor");
  expect(doctor.code).toBe(1);
  expect(doctor.stdout).toMatch(/ok +slack +Slack accepts the app token/);
  expect(doctor.stdout).toMatch(/failed +slack +The bot token lacks files:read\./);
  expect(doctor.stdout).toMatch(/warning +slack +Full members of the workspace with no Wardroom account: 3\./);

  expect(await server.cli("slack", "unlink", slack.ids.ada)).toMatchObject({ code: 0 });
  await server.core.config.reload();
  await direct.say("ada", "boats");
  await direct.shown("may not use the agents here");
  await server.configure(settings);
  await eventually(() => expect(slack.sockets.clients.size).toBe(0));
});

test("at a terminal, setup asks for the tokens and does not show them", async () => {
  const [slack, server] = [await startWorkspace(), await startWardroom({})];
  const command = [process.execPath, BIN, "slack", "setup", "--api-url", slack.apiUrl];
  const terminal = spawn("python3", ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", ...command], {
    cwd: server.folder,
  });
  onTestFinished(() => terminal.kill());
  let shown = "";
  terminal.stdout.on("data", (text) => (shown += text));
  const answers = { "Bot token (": TOKENS.botToken, "App-level token (": TOKENS.appToken, "[y/N]": "y" };
  for (const [question, answer] of Object.entries(answers)) {
    await eventually(() => expect(shown).toContain(question), 30_000);
    terminal.stdin.write(`${answer}\r`);
  }
  await eventually(() => expect(shown).toContain("write: @Wardroom AGENT: hello"), 30_000);
  const stored = readFileSync(join(server.folder, ".env"), "utf8");
  for (const token of [TOKENS.botToken, TOKENS.appToken]) {
    expect(stored).toContain(token);
    expect(shown).not.toContain(token);
  }
});

test("setup can go back from the Events API to Socket Mode", async () => {
  const { apiUrl } = await startWorkspace();
  const { botToken, appToken, signingSecret } = TOKENS;
  const { folder } = await startWardroom({ slack: { apiUrl, botToken, signingSecret } });
  const tokens = { SLACK_BOT_TOKEN: botToken, SLACK_APP_TOKEN: appToken };
  await succeeds(cli(folder, ["slack", "setup", "--no-events-api"], tokens));
  const written = readFileSync(join(folder, "wardroom.yaml"), "utf8");
  expect(written).toContain("${SLACK_APP_TOKEN}");
  expect(written).not.toContain("signingSecret");
});

test("after a restore, what was said since the backup is not answered again", { tags: ["O2"] }, async () => {
  const { slack, server, settingsWith, idle } = await startWorld();
  const channel = await slack.channel(["ada"]);
  const backup = await safe();
  await idle();
  await succeeds(server.cli("backup", backup.file, ...backup.lock));
  await channel.say("ada", "@app ships");
  await channel.shown("About ships.");
  await server.stop();
  // A message's time is in whole seconds in the emulator.
  const { ts } = await channel.shown("About ships.");
  await eventually(() => expect(Date.now() / 1000).toBeGreaterThan(Math.floor(ts) + 1));

  const copy = await startWardroom(settingsWith(), { stopped: true });
  await succeeds(copy.cli("restore", backup.file, ...backup.open));
  const reads = () => slack.calls.filter(({ method }) => method === "conversations.replies").length;
  const before = reads();
  await copy.start();
  await eventually(() => expect(reads()).toBeGreaterThan(before));
  await copy.token("ada");
  await channel.say("ada", "@app boats");
  await channel.shown("About boats.");
  expect(await channel.texts()).toEqual(["About ships.", "About boats."]);
});
