import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { checkConfig } from "../../src/app.ts";
import { serve } from "../fixtures/provider.ts";
import { scratch, startWardroom } from "../fixtures/wardroom.ts";
import { refusal } from "./stage.ts";

const KEY = "key-0123456789-of-the-test";

test("an admin connects a model, whose key is then in .env and nowhere else", { tags: ["I5"] }, async () => {
  const url = await serve(async (request, response) => {
    const { model, max_tokens, messages } = await json(request);
    const isValid = request.url === "/v1/messages" && max_tokens && messages && request.headers["anthropic-version"];
    response.writeHead(request.headers["x-api-key"] !== KEY ? 401 : !isValid ? 400 : model === "known" ? 200 : 404);
    response.end("{}");
  });
  const settings = {
    models: { main: { provider: "scripted", ceiling: "partner" } },
    agents: { docs: { model: "main" } },
  };
  const server = await startWardroom(settings, { store: "sqlite", files: { ".env": "OTHER=kept" } });
  const [root, bob] = [await server.person("root", { admin: true }), await server.person("bob")];
  const good = { provider: "anthropic", baseUrl: `${url}/v1`, model: "known", apiKey: ` ${KEY}\n` };
  const read = (name) => readFileSync(join(server.folder, name), "utf8");
  const before = [read("wardroom.yaml"), read(".env")];

  expect(await refusal(bob, "configuration_connect", good)).toMatch(/^404/);
  for (const [change, message] of [
    [{ apiKey: "another-key" }, /^400 The provider refuses this key/],
    [{ model: "knwon" }, /^400 The provider answered HTTP 404. Check the model's name/],
    [{ model: "${OTHER}" }, /^400 model must be one line, without \$/],
    [{ baseUrl: `${url}/\${OTHER}` }, /^400 baseUrl must be one line/],
    [{ apiKey: `${KEY}\nOTHER=changed` }, /^400 apiKey must be the key alone/],
    [{ apiKey: undefined }, /^400 apiKey is required/],
  ])
    expect(await refusal(root, "configuration_connect", { ...good, ...change })).toMatch(message);

  // The price list does not know this model, so a budget in dollars makes the new file invalid.
  await server.configure({ ...settings, budgets: { everything: { usdPerDay: 1 } } });
  const withBudget = read("wardroom.yaml");
  expect(await refusal(root, "configuration_connect", good)).toMatch(/^400 .*has no price/);
  expect([read("wardroom.yaml"), read(".env")]).toEqual([withBudget, before[1]]);
  await server.configure(settings);

  const results = [await root.call("configuration_connect", good), await root.call("configuration_setup")];
  expect(results).toMatchObject([{ agents: ["docs"] }, { scripted: false }]);
  expect(await refusal(root, "configuration_connect", good)).toMatch(/^409 A model is connected already/);
  await server.restart();
  expect(server.core.config.current.models.main).toMatchObject({
    provider: "anthropic",
    apiKey: KEY,
    ceiling: "partner",
  });
  expect([read(".env"), statSync(join(server.folder, ".env")).mode & 0o777]).toEqual([
    `OTHER=kept\nWARDROOM_MODEL_KEY=${KEY}\n`,
    0o600,
  ]);
  expect(
    JSON.stringify([results, read("wardroom.yaml"), server.log, await server.sql("select * from audit")]),
  ).not.toContain(KEY);
});

test("a key from the server's environment is never paired with an admin's address", { tags: ["M1"] }, async () => {
  const url = await serve((_, response) => response.end("{}"));
  const settings = { models: { main: { provider: "scripted" } }, agents: { docs: { model: "main" } } };
  const server = await startWardroom(settings, { store: "sqlite", env: { WARDROOM_MODEL_KEY: KEY } });
  const root = await server.person("root", { admin: true });
  const input = { provider: "compatible", baseUrl: `${url}/v1`, model: "any", apiKey: "a-key-of-the-admin" };
  expect(await refusal(root, "configuration_connect", input)).toMatch(/^409 .*already sets WARDROOM_MODEL_KEY/);
  expect(await root.call("configuration_setup")).toMatchObject({ scripted: true });
});

test("the usual MCP snippet can be pasted, under tools or under its own key", async () => {
  const file = join(scratch(), "wardroom.yaml");
  const load = (text) => {
    writeFileSync(file, text);
    return checkConfig(file, {});
  };
  const entries = JSON.stringify({
    files: { type: "stdio", command: "npx", args: ["-y", "server@1.0.0", 8080], env: { API_KEY: KEY } },
    crm: { type: "http", url: "https://crm.example.org/mcp" },
  });
  const own = await load(
    `tools:\n  files: { command: [npx, -y, server@1.0.0, "8080"], env: { API_KEY: ${KEY} } }\n  crm: { url: "https://crm.example.org/mcp" }`,
  );
  for (const text of [`tools: ${entries}`, `version: 1\n"mcpServers": ${entries}`, `{"mcpServers": ${entries}}`]) {
    const { tools, secrets } = await load(text);
    expect([tools, secrets]).toEqual([own.tools, expect.arrayContaining([KEY])]);
  }
  await expect(load(`tools: ${entries}\nmcpServers: ${entries}`)).rejects.toThrow(
    "mcpServers.files is also under tools",
  );
  await expect(load("tools: { a: { command: npx server } }")).rejects.toThrow("tools.a.command must be a list");
  await expect(load("mcpServers: { rooms: { command: npx } }")).rejects.toThrow("like Wardroom's own");
  await expect(load("tools: { a: { url: 'https://example.org', args: [x] } }")).rejects.toThrow(
    "args is for a command",
  );
});

test("wardroom tools lists the names that rules need", async () => {
  const server = await startWardroom(
    { mcpServers: { files: { command: "mcp-server-filesystem", args: ["."] } } },
    { store: "sqlite" },
  );
  const [all, some] = await Promise.all([server.cli("tools"), server.cli("tools", "list", "WRITE_F")]);
  expect(all.stdout).toMatch(/^files: up.*\nfiles_read_text_file +read .*\nknowledge_search +read /s);
  expect(some.stdout).toMatch(/^files_write_file +write +\S.*\n$/);
});
