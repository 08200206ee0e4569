import { execFile, execFileSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { serve } from "../fixtures/provider.ts";
import { CACHE } from "../fixtures/python.ts";
import { startToolServer } from "../fixtures/tool-server.ts";
import { scratch, startWardroom } from "../fixtures/wardroom.ts";

/** Later versions crash on Node 20. */
const SUITE = "@modelcontextprotocol/conformance@0.1.13";

const passing = [
  ...["server-initialize", "ping", "dns-rebinding-protection", "server-sse-multiple-streams", "json-schema-2020-12"],
  ...["list", "call-simple-text", "call-image", "call-audio", "call-embedded-resource"].map((it) => `tools-${it}`),
  ...["mixed-content", "error", "with-progress"].map((it) => `tools-call-${it}`),
  ...["list", "read-text", "read-binary", "templates-read"].map((it) => `resources-${it}`),
  ...["list", "get-with-args", "get-embedded-resource", "get-with-image"].map((it) => `prompts-${it}`),
];

function installSuite() {
  const folder = join(CACHE, "conformance");
  const program = join(folder, "node_modules", ".bin", "conformance");
  if (existsSync(program)) return program;
  mkdirSync(folder, { recursive: true });
  execFileSync("npm", ["install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", SUITE]);
  return program;
}

/** What the scenarios ask for by name. As the server `test`, its `simple_text` is their `test_simple_text`. */
function startFixtures() {
  const text = (words) => ({ type: "text", text: words });
  const image = { type: "image", mimeType: "image/png", data: "iVBORw0KGgo=" };
  const embedded = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "Embedded." } });
  const giving = (...content) => ({ run: () => ({ content }) });
  const saying = (...blocks) => ({ messages: blocks.map((content) => ({ role: "user", content })) });
  const prompt = (names, run) => ({ description: "A prompt.", arguments: names.map((name) => ({ name })), run });
  const tools = {
    simple_text: giving(text("Hello.")),
    image_content: giving(image),
    audio_content: giving({ type: "audio", mimeType: "audio/wav", data: "UklGRg==" }),
    embedded_resource: giving(embedded("test://embedded")),
    multiple_content_types: giving(text("Three kinds:"), image, embedded("test://embedded")),
    error_handling: { run: () => ({ content: [text("It failed.")], isError: true }) },
    tool_with_progress: {
      async run(_, { progress }) {
        for (const done of [0, 50, 100]) await progress({ progress: done, total: 100 }).then(() => setTimeout(50));
      },
    },
  };
  const prompts = {
    with_arguments: prompt(["arg1", "arg2"], ({ arg1, arg2 }) => `${arg1} ${arg2}`),
    with_embedded_resource: prompt(["resourceUri"], ({ resourceUri }) => saying(embedded(resourceUri))),
    with_image: prompt([], () => saying(image)),
  };
  const resource = (uri, body) => [uri, { description: uri, run: () => ({ contents: [{ uri, ...body }] }) }];
  const resources = Object.fromEntries([
    resource("test://static-text", { mimeType: "text/plain", text: "Static." }),
    resource("test://static-binary", { mimeType: "image/png", blob: image.data }),
    resource("test://template/123/data", { mimeType: "application/json", text: '{"id":"123"}' }),
  ]);
  const inputSchema = {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    type: "object",
    $defs: { address: { type: "object", properties: { city: { type: "string" } } } },
    properties: { address: { $ref: "#/$defs/address" } },
    additionalProperties: false,
  };
  return Promise.all([
    startToolServer(tools, { prompts, resources }),
    startToolServer({ schema_2020_12_tool: { inputSchema } }),
  ]);
}

test("the official conformance scenarios pass, for all that the door says it offers", async () => {
  const program = installSuite();
  const [fixtures, json] = await startFixtures();
  const server = await startWardroom({
    tools: { test: { url: fixtures.url }, json: { url: json.url } },
    people: { allow: ["test_*", "json_*"] },
  });
  const authorization = `Bearer ${(await server.person("ada")).token}`;
  // The suite cannot send a token. This adds one, and keeps Host and Origin.
  const proxy = await serve((incoming, outgoing) => {
    const { method, headers } = incoming;
    const onward = request(`${server.url}/mcp`, { method, headers: { ...headers, authorization } }, (answer) => {
      pipeline(answer, outgoing.writeHead(answer.statusCode, answer.headers), () => {});
    });
    pipeline(incoming, onward, () => {});
  });

  const cwd = scratch();
  for (const scenario of passing) {
    const args = [program, "server", "--url", `${proxy}/mcp`, "--scenario", scenario];
    const output = await new Promise((resolve) =>
      execFile(process.execPath, args, { cwd }, (_, out, error) => resolve(out + error)),
    );
    expect.soft(output, scenario).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
  }
});
