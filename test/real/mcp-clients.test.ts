import { execFile } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { pythonWith } from "../fixtures/python.ts";
import { scratch, startWardroom } from "../fixtures/wardroom.ts";
import { eras, mcpClient, textOf, toolNames } from "../mcp/clients.ts";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const official = (name, ...args) => [process.execPath, here(`../../node_modules/.bin/mcp-server-${name}`), ...args];

async function startWithOfficialServers() {
  const folder = scratch();
  const server = await startWardroom({
    tools: {
      files: { command: official("filesystem", folder) },
      memory: { command: official("memory"), env: { MEMORY_FILE_PATH: join(folder, "memory.jsonl") } },
      all: { command: official("everything", "stdio") },
    },
    people: { allow: ["files_*", "memory_*", "all_*"] },
  });
  await server.person("ada");
  return { server, token: (await server.token("ada", { forModel: true })).token };
}

/** What each client must have seen after the same round of calls. */
const round = (name, read) => ({
  tools: expect.arrayContaining(["files_write_file", "memory_open_nodes", "all_echo", "rooms_say"]),
  read,
  entities: [{ name, entityType: "client", observations: [] }],
  blocks: expect.arrayContaining(["image"]),
  steps: expect.arrayContaining([1, 2]),
  prompt: expect.stringContaining("Oslo"),
  resource: expect.stringContaining("Resource 1"),
});

test("the JavaScript clients of both eras use the filesystem, memory and everything servers", async () => {
  const { server, token } = await startWithOfficialServers();
  for (const era of eras) {
    const client = await mcpClient(server, token, era);
    const tools = await toolNames(client);
    await client.call("files_write_file", { path: `${era}.md`, content: "From JavaScript." });
    await client.call("memory_create_entities", { entities: [{ name: era, entityType: "client", observations: [] }] });
    const steps = [];
    const onprogress = ({ progress }) => steps.push(progress);
    await client.call("all_trigger-long-running-operation", { duration: 0.3, steps: 3 }, { onprogress });
    const prompt = await client.getPrompt({ name: "all_prompt_args-prompt", arguments: { city: "Oslo" } });
    expect({
      tools,
      read: textOf(await client.call("files_read_text_file", { path: `${era}.md` })),
      entities: (await client.call("memory_open_nodes", { names: [era] })).structuredContent.entities,
      blocks: (await client.call("all_get-tiny-image", {})).content.map(({ type }) => type),
      steps,
      prompt: prompt.messages[0].content.text,
      resource: (await client.readResource({ uri: "demo://resource/dynamic/text/1" })).contents[0].text,
    }).toEqual(round(era, "From JavaScript."));
    for (const { uri } of (await client.listResources()).resources) {
      expect((await client.readResource({ uri })).contents).not.toEqual([]);
    }
  }
});

test("the Python client uses them in both eras", async () => {
  const python = pythonWith("mcp", ["mcp==2.4.1"]);
  const { server, token } = await startWithOfficialServers();
  for (const [mode, revision] of Object.entries({ legacy: "2025-11-25", auto: "2026-07-28" })) {
    const args = [here("mcp_client.py"), `${server.url}/mcp`, mode];
    const { stdout, stderr } = await promisify(execFile)(python, args, { env: { WARDROOM_TOKEN: token } });
    expect(JSON.parse(stdout)).toEqual({ revision, ...round(mode, "From Python.") });
    expect(stderr).toBe("");
  }
});
