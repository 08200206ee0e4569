import { expect, test } from "vitest";
import { startProvider } from "../fixtures/provider.ts";
import { startWardroom } from "../fixtures/wardroom.ts";

test("M3: a job's receipt has its tokens and cost", async () => {
  const { model } = await startProvider(() => "Hello there.");
  const server = await startWardroom({ models: { main: model }, agents: { scribe: { model: "main" } } });
  const ada = await server.person("ada");
  await ada.call("rooms_create", { name: "plans", members: ["scribe"] });
  const id = await ada.ask("plans", "@scribe hi");
  expect((await ada.reply(id)).text).toBe("Hello there.");
  expect(await ada.call("jobs_receipt", { id })).toMatchObject({
    tokens: { input: 100, output: 10 },
    costUsd: 0.00045,
  });
});
