import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { SIGNATURE } from "../fixtures/protocols/answers.ts";
import { startWithEachProtocol } from "../fixtures/protocols/provider.ts";
import { CACHE } from "../fixtures/python.ts";
import { scratch } from "../fixtures/wardroom.ts";

const FOLDER = join(CACHE, "coding-clients");
const dependencies = { "@anthropic-ai/claude-code": "2.1.358", "@openai/codex": "0.177.4" };
const NOTE = "The harbour opens at six.";

beforeAll(() => {
  mkdirSync(FOLDER, { recursive: true });
  writeFileSync(join(FOLDER, "package.json"), JSON.stringify({ private: true, dependencies }));
  execFileSync("npm", ["install", "--prefix", FOLDER, "--ignore-scripts", "--no-audit", "--no-fund"]);
});

/** With a fresh home and no environment but `env`, so that it finds no account and no settings. */
async function run(script, args, { cwd, home = scratch(), env }) {
  const running = promisify(execFile)(process.execPath, [join(FOLDER, "node_modules", script), ...args], {
    cwd,
    env: { PATH: process.env.PATH, HOME: home, ...env },
    timeout: 120_000,
  });
  running.child.stdin.end();
  return (await running).stdout;
}

function claude({ server, token }, model, cwd) {
  const env = {
    ANTHROPIC_BASE_URL: server.url,
    ANTHROPIC_AUTH_TOKEN: token,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    DISABLE_AUTOUPDATER: "1",
    DISABLE_ERROR_REPORTING: "1",
    DISABLE_TELEMETRY: "1",
  };
  return run("@anthropic-ai/claude-code/cli-wrapper.cjs", ["--print", "Read the note.", "--model", model], {
    cwd,
    env,
  });
}

function codex({ server, token }, model, cwd) {
  const home = scratch({
    ".codex/config.toml": `
      model = "${model}"
      model_provider = "wardroom"
      sandbox_mode = "workspace-write"
      web_search = "disabled"
      check_for_update_on_startup = false
      analytics.enabled = false
      feedback.enabled = false
      otel.metrics_exporter = "none"
      features = { apps = false, plugins = false }

      [model_providers.wardroom]
      name = "Wardroom"
      base_url = "${server.url}/v1"
      env_key = "WARDROOM_TOKEN"
    `,
  });
  const args = ["exec", "--skip-git-repo-check", "Read the note."];
  return run("@openai/codex/bin/codex.js", args, { cwd, home, env: { WARDROOM_TOKEN: token } });
}

test.each([
  ["Claude Code", "messages"],
  ["Claude Code", "chat"],
  ["Codex", "responses"],
  ["Codex", "chat"],
  ["Codex", "messages"],
])("%s finishes a turn with a tool call on a %s provider", async (name, model) => {
  const cwd = scratch({ "note.txt": NOTE });
  const [program, own, call] =
    name === "Codex"
      ? [codex, "responses", ["exec_command", { cmd: "cat note.txt", login: false }]]
      : [claude, "messages", ["Read", { file_path: join(cwd, "note.txt") }]];
  const script = ({ results }) =>
    results.length > 0 ? { text: `I read: ${results[0]}` } : { thought: "A file.", text: "Reading.", calls: [call] };
  const wardroom = await startWithEachProtocol(script, { unchecked: [own] });

  expect(await program(wardroom, model, cwd)).toMatch(new RegExp(`I read: .*${NOTE}`, "s"));
  expect(wardroom.requests).toMatchObject([
    { protocol: model, tools: expect.arrayContaining([call[0]]) },
    { protocol: model, thoughts: ["A file."], signatures: model === "chat" ? [] : [SIGNATURE] },
  ]);
  const { rows } = await wardroom.server.operator.call("usage_report", { by: "person" });
  expect(rows).toMatchObject([{ name: "ada", tokens: 2 * 145 }]);
});

test("Claude Code loads a deferred tool through a chat provider", async () => {
  const script = ({ results }) =>
    results.length > 0
      ? { text: "Loaded." }
      : { calls: [["ToolSearch", { query: "select:NotebookEdit", max_results: 1 }]] };
  const wardroom = await startWithEachProtocol(script);
  expect(await claude(wardroom, "chat", scratch())).toContain("Loaded.");
  expect(wardroom.requests.map(({ tools }) => tools.includes("NotebookEdit"))).toEqual([false, true]);
});

test("Codex, which uses more kinds of tool for a model name that it knows, has them through a chat provider", async () => {
  const cwd = scratch();
  const patch = `*** Begin Patch\n*** Add File: note.txt\n+${NOTE}\n*** End Patch\n`;
  const calls = [
    ["tool_search", { query: "spawn agent" }],
    ["apply_patch", { input: patch }],
  ];
  const script = ({ results }) => (results.length > 0 ? { text: "Written." } : { calls });
  const wardroom = await startWithEachProtocol(script, { chatAlias: "gpt-5.5" });
  expect(await codex(wardroom, "gpt-5.5", cwd)).toContain("Written.");
  expect(readFileSync(join(cwd, "note.txt"), "utf8")).toBe(`${NOTE}\n`);
  expect(wardroom.requests.map(({ tools }) => tools.some((name) => name.endsWith("spawn_agent")))).toEqual([
    false,
    true,
  ]);
});
