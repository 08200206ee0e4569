import { expect, test } from "vitest";
import { startWardroom } from "../fixtures/wardroom.ts";
import { eras, mcpClient, toolNames } from "./clients.ts";

test.for(eras)("Wardroom's own capabilities are tools (%s)", async (era) => {
  const server = await startWardroom();
  const ada = await server.person("ada");
  const client = await mcpClient(server, ada.token, era);
  expect(await toolNames(client)).toContain("rooms_say");
  expect((await client.call("rooms_create", { name: "plans" })).structuredContent).toEqual({ name: "plans" });
});
