import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { safe, succeeds } from "../backup/drill.ts";
import { startWardroom } from "../fixtures/wardroom.ts";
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

test("a restore keeps transcripts and cases, and repeats what was taken back after its backup", {
  tags: ["V1", "O2"],
  timeout: 120_000,
}, async () => {
  const { server, settings, ada, olga, room, privateRoom, answered } = await startStage();
  const [name, own] = [await room(), await privateRoom(ada)];
  const [forgotten, shared] = [await answered(ada, name, "One"), await answered(ada, own, "Two")];
  await ada.call("jobs_share", { id: shared, people: ["olga", "bob"] });
  const save = (name) =>
    olga.call("agents_save_case", { agent: "scribe", name, request: "Hi", checks: { omits: "?" } });
  const [, deleted] = [await save("Kept"), await save("Deleted")];
  const rating = { room: name, id: (await ada.reply(forgotten)).id };
  await ada.call("rooms_rate", { ...rating, rating: "down" });
  const backup = await safe();
  await succeeds(server.cli("backup", backup.file, ...backup.lock));

  await ada.call("rooms_forget", { room: name });
  await ada.call("rooms_rate", { ...rating, rating: null });
  await ada.call("jobs_share", { id: shared, people: ["bob"] });
  await olga.call("agents_delete_case", { agent: "scribe", id: deleted.id });
  await server.stop();
  const copy = await startWardroom(settings, { stopped: true });
  await succeeds(copy.cli("restore", backup.file, ...backup.open, "--removals", server.data));
  await copy.start();
  const read = (name) => copy.operator.call(name, { agent: "scribe" });
  expect((await read("jobs_transcripts")).transcripts).toMatchObject([{ id: shared }]);
  expect(await copy.operator.call("jobs_transcript", { id: shared })).toMatchObject({
    sharedWith: ["bob"],
    entries: [{ said: {} }],
  });
  expect((await read("agents_cases")).cases).toMatchObject([{ name: "Kept" }]);
  expect((await read("agents_feedback")).down).toBe(0);
});

test("wardroom eval reads the other file's own skills, and warns of a call that has no result", {
  timeout: 120_000,
}, async () => {
  const skill = (days) => `---\nname: leave\ndescription: On leave.\n---\nSay ${days} days.`;
  const written = [
    { name: "Leave", request: playing([["skills_load", { name: "leave" }]]), checks: { contains: "25 days" } },
    { name: "Search", request: playing([["knowledge_search", { query: "pay" }]]), checks: { omits: "zebra" } },
  ];
  const files = {
    "leave/SKILL.md": skill(20),
    "main/leave/SKILL.md": skill(25),
    "cases.yaml": stringify({ scribe: written }),
  };
  const { server, settings } = await startStage({ agents: { scribe: { ...scribe, skills: ["./leave"] } } }, { files });
  writeFileSync(join(server.folder, "main/wardroom.yaml"), stringify(settings));
  const { code, stdout, stderr } = await server.cli("eval", "--cases", "cases.yaml", "--against", "main/wardroom.yaml");
  expect([code, stderr]).toEqual([1, "1 of 2 cases regressed.\n"]);
  expect(stdout).toContain("scribe: Search\n  The case has no result for knowledge_search.");
});
