import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { runningServers } from "../../src/cli/running.ts";
import { writeStarter } from "../../src/ops/starter/config-file.ts";
import { clientOf, eventually } from "../fixtures/client.ts";
import { freePort } from "../fixtures/ports.js";
import { serve, startProvider, turns } from "../fixtures/provider.ts";
import { BIN, cli, scratch } from "../fixtures/wardroom.ts";

async function serveIn(folder) {
  const env = { WARDROOM_LISTEN: `127.0.0.1:${await freePort()}` };
  const child = spawn(process.execPath, [BIN, "serve"], { cwd: folder, env, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const stop = () => child.kill() && exited;
  onTestFinished(stop);
  let printed = "";
  child.stdout.on("data", (text) => (printed += text));
  const url = await eventually(() => /ready at (\S+)/.exec(printed)[1]);
  return { url, stop, link: /\S+\/login\/\S+/.exec(printed)?.[0] };
}

const withoutOllama = async () => ({ OLLAMA_HOST: `127.0.0.1:${await freePort()}` });

test("in an empty folder, with no key and a bare environment, the starter's agents work and say that they are scripts", async () => {
  const folder = scratch();
  const server = await serveIn(folder);
  const [{ name }] = JSON.parse((await cli(folder, ["call", "users_list"])).stdout).users;
  const me = clientOf(server, (await cli(folder, ["token", "create", name])).stdout.trim());
  const answer = async (text) => (await me.reply(await me.ask("general", text))).text;

  expect(await answer("@docs how do approvals work?")).toMatch(
    /Approvals.*\n\n> [\s\S]*A script drives me.*wardroom init/,
  );
  const job = await me.ask("general", "@notes remember that the launch is on Friday");
  const [{ id, input }] = await me.approvals();
  expect(readdirSync(join(folder, "notes"))).toEqual([]);
  await me.call("approvals_decide", { id, decision: "approve" });
  await me.reply(job);
  expect(readFileSync(join(folder, "notes", input.path), "utf8")).toBe("the launch is on Friday");
  expect(await answer("@notes when is the launch?")).toMatch(/launch is on Friday[\s\S]*A script drives me/);

  // A running server cannot see the environment of `init`.
  const key = "a-provider-key-0123456789";
  expect((await cli(folder, ["init"], { ...(await withoutOllama()), ANTHROPIC_API_KEY: key })).stdout).toContain(
    "@docs, @notes and @assistant",
  );
  expect(readFileSync(join(folder, "wardroom.yaml"), "utf8")).toMatch(
    /provider: anthropic[\s\S]*apiKey: \$\{ANTHROPIC_API_KEY\}[\s\S]*# An agent has nothing/,
  );
  expect(statSync(join(folder, ".env")).mode & 0o077).toBe(0);
  expect((await cli(folder, ["check"])).code).toBe(0);
});

test("a login link is printed at each start until someone has signed in, and never after", async () => {
  const folder = scratch();
  await (await serveIn(folder)).stop();
  const second = await serveIn(folder);
  expect((await fetch(second.link, { method: "POST", redirect: "manual" })).headers.get("set-cookie")).toContain(
    "wardroom_",
  );
  await second.stop();
  expect((await serveIn(folder)).link).toBeUndefined();
});

test("init finds a local Ollama's chat model, and says what to do when there is nothing", async () => {
  const folder = scratch({ "wardroom.yaml": "version: 1 # mine\n" });
  expect(await cli(folder, ["init"], await withoutOllama())).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("OPENAI_API_KEY"),
  });
  const ollama = await serve((_, response) =>
    response.end(JSON.stringify({ data: [{ id: "nomic-embed-text" }, { id: "llama3.2" }] })),
  );
  expect((await cli(folder, ["init"], { OLLAMA_HOST: `":${new URL(ollama).port}"` })).stdout).toContain(
    "@assistant on llama3.2",
  );
  expect(readFileSync(join(folder, "wardroom.yaml"), "utf8")).toMatch(
    new RegExp(`# mine[\\s\\S]*baseUrl: ${ollama}/v1`),
  );
});

test("init again with another model changes that model, and adds nothing", async () => {
  const folder = scratch();
  const env = { ...(await withoutOllama()), OPENAI_API_KEY: "a-provider-key-0123456789" };
  await cli(folder, ["init"], env);
  expect((await cli(folder, ["init", "--model", "other"], env)).stdout).toContain(
    "runs @docs, @notes and @assistant on other",
  );
});

test.each([
  ["the starter's", {}],
  ["an added", { "wardroom.yaml": "listen: ${WARDROOM_LISTEN}\nfirstAdmin: ada\n" }],
])("after init, %s assistant remembers, computes, follows up, delegates and has a skill", async (_, files) => {
  const calls = [
    ["skills_load", { name: "meeting-notes" }],
    ["workspace_run", { command: "echo $((6 * 7))" }],
    ["memory_save", { text: "Prefers tables." }],
    ["triggers_add", { text: "Stand-up.", cron: "0 9 * * 1" }],
    ["jobs_checklist", { items: [{ text: "Start.", state: "done" }] }],
  ];
  const provider = await startProvider(turns(calls, "Done."));
  const folder = scratch(files);
  const env = { ...(await withoutOllama()), WARDROOM_LISTEN: `127.0.0.1:${await freePort()}` };
  const models = await serve((_, response) => response.end(JSON.stringify({ data: [{ id: "local" }] })));
  expect((await cli(folder, ["init", "--url", `${models}/v1`], env)).stdout).toContain("@assistant on local");
  const file = join(folder, "wardroom.yaml");
  writeFileSync(file, readFileSync(file, "utf8").replace(`${models}/v1`, provider.model.baseUrl));
  const server = await serveIn(folder);
  const [{ name }] = JSON.parse((await cli(folder, ["call", "users_list"], env)).stdout).users;
  const me = clientOf(server, (await cli(folder, ["token", "create", name], env)).stdout.trim());
  await me.reply(await me.ask("general", "@assistant go"));

  const { messages, tools } = provider.requests.at(-1);
  const results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
  expect(results.join("\n")).toMatch(/^# Write up a meeting.*"stdout":"42\\n"/s);
  expect(results.filter((text) => !text.startsWith("Error"))).toHaveLength(calls.length);
  expect(tools.map((tool) => tool.function.name)).toContain("agents_ask");

  rmSync(join(folder, "skills"), { recursive: true });
  expect((await cli(folder, ["check"], env)).code).toBe(0);
});

test("a pasted tool server named memory is given to none of the starter's agents or builders", async () => {
  const folder = scratch();
  await (await serveIn(folder)).stop();
  const file = join(folder, "wardroom.yaml");
  const program = fileURLToPath(import.meta.resolve("@modelcontextprotocol/server-memory/dist/index.js"));
  const snippet = `"mcpServers": ${JSON.stringify({ memory: { command: process.execPath, args: [program] } })}`;
  writeFileSync(file, `${readFileSync(file, "utf8")}${snippet}\n`);
  expect((await cli(folder, ["tools", "pin", "--yes"])).code).toBe(0);
  // This lists each agent that has one of a server's writes.
  const { stdout } = await cli(folder, ["check"]);
  expect(stdout).toContain("Tool servers: 2.");
  expect(stdout).not.toContain("memory");
  const [{ allow }] = parse(readFileSync(file, "utf8")).builders;
  expect(allow.filter((rule) => rule.includes("*"))).toEqual([]);
});

test("init sets up the provider's embedding model, or offers the local one", async () => {
  const init = async (folder, key, ...args) =>
    (await cli(folder, ["init", ...args], { ...(await withoutOllama()), [key]: "a-provider-key-0123456789" })).stdout;
  const settingsIn = (folder) => parse(readFileSync(join(folder, "wardroom.yaml"), "utf8"));
  const mistral = scratch();
  await init(mistral, "MISTRAL_API_KEY");
  expect(settingsIn(mistral)).toMatchObject({
    models: { embed: { provider: "mistral", model: "mistral-embed", apiKey: "${MISTRAL_API_KEY}" } },
    knowledge: { embedding: { model: "embed" } },
  });

  // The library is there already, so nothing is installed.
  const anthropic = scratch({ "node_modules/@huggingface/transformers/index.js": "" });
  expect(await init(anthropic, "ANTHROPIC_API_KEY")).toContain("wardroom init --embedding local");
  expect(settingsIn(anthropic).knowledge.embedding).toBeUndefined();
  expect(await init(anthropic, "ANTHROPIC_API_KEY", "--embedding", "local")).toContain("only English");
  expect(settingsIn(anthropic).knowledge.embedding).toEqual({ local: "Xenova/all-MiniLM-L6-v2" });
});

test("after init, a question about vacation finds the leave policy, and none of the manual", async () => {
  const folder = scratch({
    "leave.md": "# Leave\n\nStaff are entitled to 28 days of annual leave.",
    "desk.md": "# Desks\n\nBook a desk.",
  });
  const local = await serve(async (request, response) => {
    response.setHeader("content-type", "application/json");
    if (request.url === "/v1/models")
      return response.end(JSON.stringify({ data: [{ id: "chat" }, { id: "nomic-embed-text" }] }));
    const { model, input } = request.url === "/v1/embeddings" ? await json(request) : {};
    if (model !== "nomic-embed-text") return response.writeHead(404).end();
    const data = input.map((text, index) => ({ index, embedding: /vacation|leave/i.test(text) ? [1, 0] : [0, 1] }));
    response.end(JSON.stringify({ data, usage: { prompt_tokens: 1, total_tokens: 1 } }));
  });
  await cli(folder, ["init", "--url", `${local}/v1`], { WARDROOM_LISTEN: `127.0.0.1:${await freePort()}` });
  const server = await serveIn(folder);
  const me = clientOf(server, runningServers(join(folder, ".wardroom"))[0].token);
  const files = ["desk.md", "leave.md"].map((source) => ({ source, path: join(folder, source) }));
  await me.call("knowledge_add_files", { files, classification: "internal", readers: ["everyone"] });
  const query = "How much vacation do I get?";
  expect((await me.call("knowledge_search", { query, manual: true })).results[0].source).toMatch(/^wardroom\//);
  expect((await me.call("knowledge_search", { query })).results.map(({ source }) => source)).toEqual([
    "leave.md",
    "desk.md",
  ]);
});

test("in a container, the starter's address is a name that passkeys accept", () => {
  const file = join(scratch(), "wardroom.yaml");
  writeStarter(file, { WARDROOM_LISTEN: "0.0.0.0:7420" });
  expect(parse(readFileSync(file, "utf8"))).toMatchObject({
    listen: "0.0.0.0:7420",
    publicUrl: "http://localhost:7420",
  });
});
