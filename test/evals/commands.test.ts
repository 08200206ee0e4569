import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { playing, scribe, startStage } from "./stage.ts";

const cases = {
  scribe: [
    { name: "Is brief", request: "Hi", checks: { contains: "brief" } },
    {
      name: "Looks up",
      request: playing([["crm_lookup", { id: 1 }]]),
      results: [{ tool: "crm_lookup", result: "Found" }],
      checks: { calls: "crm_lookup", contains: "Lost" },
    },
  ],
};

test("wardroom eval fails on a regression, with a server or without", { timeout: 120_000 }, async () => {
  const files = {
    "cases.yaml": `\uFEFF${stringify(cases).replaceAll("\n", "\r\n")}`,
    "bad.yaml": "scribe: [{name: A}]",
  };
  const stage = await startStage({}, { files });
  const { server, settings, crm, olga, configure } = stage;
  const evaluate = (...args) => server.cli("eval", "--cases", "cases.yaml", ...args);
  const models = { ...settings.models, main: settings.models.dear };
  writeFileSync(join(server.folder, "before.yaml"), stringify({ ...settings, models }));

  const alone = await evaluate();
  expect([alone.code, alone.stderr]).toEqual([1, "1 of 2 cases failed.\n"]);
  expect(alone.stdout).toMatch(/Is brief +pass +\$0\.000\d\n.*Looks up +fail[\s\S]*Failed: Contains "Lost"/);
  const same = await evaluate("--against", "before.yaml");
  expect(same.code).toBe(0);
  expect(same.stdout).toMatch(/Looks up +fail +\$0\.0090 +fail +\$0\.0009\n/);

  await olga.call("agents_create", { name: "hr", model: "main", instructions: "Say 25." });
  await olga.call("agents_save_case", { agent: "hr", name: "Leave", request: "Hi", checks: { contains: 25 } });
  await olga.call("agents_update", { name: "hr", instructions: "Say 20." });
  const stored = await server.cli("eval", "hr", "--against", "1", "--json");
  expect([stored.code, JSON.parse(stored.stdout)]).toMatchObject([
    1,
    [{ before: { passed: true }, now: { passed: false } }],
  ]);

  for (const [args, message] of [
    [["--cases", "bad.yaml"], /bad\.yaml: .*request/],
    [["--cases", "none.yaml"], /no file named none\.yaml/],
    [["plain"], /plain has no saved cases/],
    [[], /Name the agents/],
  ])
    expect(await server.cli("eval", ...args)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });

  await configure({ agents: { scribe: { ...scribe, instructions: "Ramble." } } });
  await server.stop();
  const worse = await evaluate("--against", "before.yaml");
  expect([worse.code, worse.stderr]).toEqual([1, "1 of 2 cases regressed.\n"]);
  expect(worse.stdout).toMatch(/Is brief +pass .* fail .*regression\n/);
  expect(worse.stdout).toContain("It answered: Ramble. Found");
  expect(crm.calls).toEqual([]);

  stage.script = (_, response) => void response.writeHead(400).end("{}");
  expect(await evaluate("--against", "before.yaml")).toMatchObject({ code: 1, stderr: "2 of 2 cases regressed.\n" });
});
