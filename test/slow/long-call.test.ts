import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { startToolServer } from "../fixtures/tool-server.ts";
import { startWardroom } from "../fixtures/wardroom.ts";

// In real time: a library's own timer does not follow the test's clock.
test("a tool that takes 90 s answers at /rpc and /mcp, from servers of both eras", async () => {
  const tools = { slow: { run: () => setTimeout(90_000, "worth the wait") } };
  const [old, modern] = [await startToolServer(tools), await startToolServer(tools, { era: "2026" })];
  const server = await startWardroom({
    tools: { old: { url: old.url }, modern: { url: modern.url } },
    people: { allow: ["old_*", "modern_*"] },
  });
  const ada = await server.person("ada");
  const atMcp = (name) =>
    fetch(`${server.url}/mcp`, {
      method: "POST",
      headers: { authorization: `Bearer ${ada.token}`, "content-type": "application/json" },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name } }),
    }).then((response) => response.text());
  const atRpc = (name) => ada.call(name).then(JSON.stringify);
  const answers = await Promise.all(["old_slow", "modern_slow"].flatMap((name) => [atRpc(name), atMcp(name)]));
  expect(answers).toEqual(Array(4).fill(expect.stringContaining("worth the wait")));
  expect([old.calls.length, modern.calls.length]).toEqual([2, 2]);
});
