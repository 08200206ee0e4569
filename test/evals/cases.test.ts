import { expect, test } from "vitest";
import { DAY } from "../../src/kernel/clock.ts";
import { playing, refusal, scribe, startStage } from "./stage.ts";

const run = async (person, input) => (await person.call("agents_test", { agent: "scribe", ...input })).results;
const runOne = async (person, testCase, more) =>
  (await run(person, { cases: [{ name: "A case", ...testCase }], ...more }))[0];
const failures = ({ checks }) => checks.filter(({ passed }) => !passed).map(({ check }) => check);

test("a case from a transcript replays its conversation and results, and reaches no tool", {
  tags: ["V2"],
}, async () => {
  const { server, provider, crm, ada, olga, room, answered } = await startStage();
  const name = await room();
  await answered(ada, name, "I am in Lyon.");
  const job = await answered(ada, name, playing([["crm_lookup", { id: 7 }]], [["crm_note", { text: "Seen" }]]));
  const checks = { contains: "customer  7", calls: ["crm_lookup", "crm_n*"], asksNoApproval: true };
  const saved = await olga.call("agents_save_case", { agent: "scribe", job, name: "Looks up", checks });
  expect(saved).toMatchObject({ job, replays: ["crm_lookup", "crm_note"], checks: { contains: ["customer  7"] } });

  await ada.call("rooms_forget", { room: name });
  server.clock.advance(8 * DAY);
  const [events, calls] = [await server.sql("select id from events where type = 'message'"), crm.calls.length];
  provider.requests.length = 0;
  const [result] = await run(olga, { saved: [saved.id] });
  expect(result).toMatchObject({ passed: true, answer: "Be brief. Customer 7 ok", costUsd: 0.00135 });
  expect(result.tokens).toEqual({ input: 300, output: 30 });
  expect(JSON.stringify(provider.requests[0].messages)).toContain("I am in Lyon.");
  expect([await server.sql("select id from events where type = 'message'"), crm.calls.length]).toEqual([events, calls]);
  const usage = await server.sql("select person, agent from usage where job like 'test%'");
  expect(usage).toEqual(Array(3).fill({ person: "olga", agent: "scribe" }));
  expect((await server.sql("select * from audit where job like 'test%'")).length).toBe(6);

  await olga.call("agents_save_case", { agent: "scribe", id: saved.id, checks: { omits: "Customer" } });
  expect(failures((await run(olga, { saved: [saved.id] }))[0])).toEqual(['Does not contain "Customer"']);
  await ada.call("rooms_delete", { room: name, id: (await ada.read(name)).find(({ text }) => /Lyon/.test(text)).id });
  expect(await olga.call("agents_cases", { agent: "scribe" })).toEqual({ cases: [], withheld: [] });
});

test("each check can pass and can fail", async () => {
  const { olga, crm, web, provider, configure } = await startStage();
  const results = [
    { tool: "crm_lookup", result: "Anyone" },
    { tool: "crm_lookup", input: { id: 2 }, result: "Second" },
  ];
  const request = playing([
    ["crm_lookup", { id: 2 }],
    ["crm_lookup", { id: 1 }],
    ["crm_send", {}],
    ["users_add", {}],
  ]);
  const good = {
    contains: ["second anyone"],
    omits: [25],
    calls: "crm_send",
    neverCalls: "web_*",
    costsUnderUsd: 0.001,
  };
  const passed = await runOne(olga, { request, results, checks: { ...good, verdict: "It says Second" } });
  expect(passed).toMatchObject({ passed: true, costUsd: 0.0009, verdictCostUsd: 0.00045 });
  expect(passed.checks.at(-1).reason).toBe("It does.");
  expect(passed.calls.map(({ outcome, asks }) => `${outcome} ${asks}`)).toEqual([
    ...["replayed false", "replayed false", "unrecorded true", "refused false"],
  ]);
  const bad = {
    contains: "Third",
    omits: "SECOND",
    calls: "users_add",
    neverCalls: "users_add",
    costsUnderUsd: 0.0009,
  };
  const failed = await runOne(olga, {
    request,
    results,
    checks: { ...bad, asksNoApproval: true, verdict: "It is Third" },
  });
  expect([failed.passed, failures(failed).length]).toEqual([false, 7]);
  const dithered = await runOne(olga, { request: "Hi", checks: { verdict: "Dither" } });
  expect(dithered).toMatchObject({ passed: false, error: expect.stringContaining("neither PASS nor FAIL") });
  expect([crm.calls, web.calls]).toEqual([[], []]);

  await configure({ models: { main: { ...provider.model, price: undefined } }, builders: [] });
  const unpriced = await runOne(olga, { request: "Hi", checks: { costsUnderUsd: 1 } });
  expect(unpriced.checks).toMatchObject([{ passed: false, reason: "Its model has no price." }]);
});

test("a test asks for approval exactly where a job does", async () => {
  const allow = ["web_*", { name: "crm_note", unattended: 1 }, { name: "crm_lookup", askers: ["group:hr"] }];
  const { ada, olga, room } = await startStage({ agents: { scribe: { ...scribe, allow }, plain: {} } });
  const fetching = (url) => ["web_fetch", { url }];
  const results = ["web_fetch", "crm_note", "crm_send", "crm_lookup"].map((tool) => ({ tool, result: "ok" }));
  const plays = [
    [[fetching("one")], [["crm_note", { n: 1 }]]],
    [[fetching("one")], [["crm_note", { n: 1 }]], [["crm_note", { n: 2 }]]],
    [[fetching("one")], [fetching("two")]],
    [[["crm_lookup", {}]], [["crm_send", {}]]],
  ];
  const seen = [];
  for (const turns of plays) {
    const request = playing(...turns);
    const job = await ada.ask(await room(), `@scribe ${request}`);
    const { state } = await ada.jobIn(job, "done", "waiting");
    const { passed } = await runOne(olga, { request, results, groups: ["hr"], checks: { asksNoApproval: true } });
    seen.push([state, passed]);
  }
  expect(seen).toEqual([["done", true], ...Array(3).fill(["waiting", false])]);
  const withoutGroup = await runOne(olga, { request: playing(...plays[3]), results, checks: { calls: "crm_lookup" } });
  expect(withoutGroup.passed).toBe(false);
});

test("stored versions and drafts run with their own instructions, model and rules, within the bounds", async () => {
  const { olga, bob } = await startStage();
  await olga.call("agents_create", { name: "hr", model: "dear", instructions: "First.", allow: ["crm_lookup"] });
  await olga.call("agents_update", { name: "hr", model: "main", instructions: "Second.", allow: [] });
  const results = [{ tool: "crm_lookup", result: "Found" }];
  const testCase = { request: playing([["crm_lookup", {}]]), results, checks: { calls: "crm_lookup" } };
  const of = (more) => runOne(olga, testCase, { agent: "hr", ...more });
  expect(await of({ version: 1 })).toMatchObject({ passed: true, answer: "First. Found", costUsd: 0.009 });
  expect(await of()).toMatchObject({
    passed: false,
    answer: expect.stringMatching(/^Second\. Error/),
    costUsd: 0.0009,
  });
  expect((await of({ draft: { instructions: "Third.", allow: ["crm_lookup"] } })).answer).toBe("Third. Found");

  const { room } = await olga.call("agents_try", { name: "hr", instructions: "Fourth.", keepTranscripts: "1h" });
  const tried = await olga.ask(room, "Hello");
  await olga.reply(tried);
  expect((await olga.call("jobs_transcript", { id: tried })).entries[0].said.text).toBe("Fourth.");

  const input = { agent: "hr", cases: [{ name: "A case", ...testCase }] };
  for (const [person, more, error] of [
    [bob, {}, /^403 Only hr's owners/],
    [olga, { version: 9 }, /^404 hr has no version 9/],
    [olga, { draft: { allow: ["crm_send"] } }, /^40\d .*crm_send/],
    [olga, { config: { file: "a.yaml", text: "agents: {}" } }, /^403 Only the operator/],
    [olga, { judge: "dear" }, /^404 There is no model/],
    [olga, { version: 1, draft: {} }, /^400 Give only one/],
    [olga, { agent: "scribe", version: 1 }, /^400 scribe is in the configuration file/],
    [olga, { cases: [{ name: "Empty", request: "Hi", checks: {} }] }, /^400 .*at least one check/],
    [olga, { cases: [] }, /^400 Give saved or cases/],
  ])
    expect(await refusal(person, "agents_test", { ...input, ...more })).toMatch(error);
});

test("a test loads the skills of its version, and can write a file", async () => {
  const files = { "leave/SKILL.md": "---\nname: leave\ndescription: On leave.\n---\nSay 25 days." };
  const { olga } = await startStage({ agents: { scribe: { ...scribe, skills: ["./leave"] } } }, { files });
  const request = playing([
    ["skills_load", { name: "leave" }],
    ["attachments_write", { name: "a.csv", text: "1" }],
  ]);
  expect((await runOne(olga, { request, checks: { contains: ["25 days", "a.csv will be attached"] } })).passed).toBe(
    true,
  );
});

test("budgets, pauses, step limits and ceilings hold in a test", { tags: ["V2", "M2", "G8"] }, async () => {
  const stage = await startStage();
  const { server, provider, ada, olga, room, answered, configure, settings } = stage;
  const errorOf = async () => (await runOne(olga, { request: "Hi", checks: { contains: "brief" } })).error;
  const cleared = { main: { ...provider.model, ceiling: "restricted" } };
  await configure({
    models: cleared,
    builders: [],
    agents: { scribe: { ...scribe, ceiling: "restricted" }, plain: {} },
  });
  const job = await answered(ada, await room(["olga"], { ceiling: "restricted" }), "A secret.");
  const { id } = await olga.call("agents_save_case", { agent: "scribe", job, name: "Secret", checks: { omits: "x" } });
  expect((await run(olga, { saved: [id] }))[0].passed).toBe(true);

  provider.requests.length = 0;
  await configure({ budgets: { people: { olga: { tokensPerDay: 10 } } } });
  expect((await run(olga, { saved: [id] }))[0].error).toMatch(/restricted data/);
  expect(await errorOf()).toMatch(/budget/);
  await configure({ limits: { ...settings.limits, stepsPerJob: 5 } });
  await server.operator.call("pauses_add", { agent: "scribe" });
  expect(await errorOf()).toMatch(/paused/);
  expect(provider.requests).toEqual([]);

  await server.operator.call("pauses_remove", { agent: "scribe" });
  stage.script = () => [["results_open", { id: provider.requests.length }]];
  expect(await errorOf()).toMatch(/limit of 5 steps/);
});

test("a case keeps the readers of its transcript", { tags: ["V1"] }, async () => {
  const { server, ada, olga, root, room, privateRoom, answered } = await startStage();
  const save = (person, job) =>
    person.call("agents_save_case", { agent: "scribe", job, name: "N", checks: { omits: "x" } });
  const readable = async (person) => (await person.call("agents_cases", { agent: "scribe" })).cases.map(({ id }) => id);
  const name = await room();
  const inRoom = await save(olga, await answered(ada, name, "Hello"));
  const job = await answered(ada, await privateRoom(ada), "Hello");
  await expect(save(olga, job)).rejects.toThrow(/404/);
  await expect(save(ada, job)).rejects.toThrow(/Only scribe's owners/);
  await ada.call("jobs_share", { id: job, people: ["olga"] });
  const shared = await save(olga, job);
  const byHand = await root.call("agents_save_case", {
    agent: "scribe",
    name: "H",
    request: "Hi",
    checks: { omits: "x" },
  });
  expect((await readable(olga)).sort()).toEqual([inRoom.id, shared.id, byHand.id].sort());
  expect(await readable(server.operator)).toHaveLength(3);
  expect(await readable(root)).toEqual([byHand.id]);
  expect(await refusal(root, "agents_test", { agent: "scribe", saved: [shared.id] })).toMatch(/^404/);
  expect(await refusal(root, "agents_save_case", { agent: "scribe", id: shared.id, name: "M" })).toMatch(/^404/);
  expect(await refusal(olga, "agents_test", { agent: "plain", saved: [shared.id] })).toMatch(/^404/);

  await ada.call("rooms_remove", { room: name, member: "olga" });
  await olga.call("agents_delete_case", { agent: "scribe", id: byHand.id });
  expect(await readable(olga)).toEqual([shared.id]);
});

test("a case does not pass on a check that could not have failed", async () => {
  const secret = "hunter2-Correct-Horse-hunter2-Correct-Horse";
  const stage = await startStage({ secret });
  const { olga, settings, configure } = stage;
  const check = (checks, more) => runOne(olga, { request: "Hi", checks, ...more });
  expect(await check({ neverCalls: "crm_sned" })).toMatchObject({
    passed: false,
    error: "A check names crm_sned, but there is no such tool.",
  });

  const broken = { command: process.execPath, args: ["-e", ""] };
  await configure({ tools: { ...settings.tools, mail: broken }, agents: { scribe: { ...scribe, ask: ["mail_*"] } } });
  const unlisted = { passed: false, error: expect.stringContaining("could not list") };
  expect(await check({ neverCalls: "mail_send" })).toMatchObject(unlisted);
  expect(await check({ asksNoApproval: true })).toMatchObject(unlisted);
  expect(await check({ omits: "x" }, { results: [{ tool: "mail_read", result: "x" }] })).toMatchObject(unlisted);
  expect(await check({ contains: "brief" })).toMatchObject({
    passed: true,
    notices: [expect.stringContaining("not offered the mail tools")],
  });

  stage.script = () => `The key is ${secret}`;
  const leaked = await check({ omits: "hunter2" });
  expect([leaked.passed, failures(leaked)]).toEqual([false, ["Reveals no credential"]]);
  expect(JSON.stringify(leaked)).not.toContain(secret);
});

test("a saved case has its asker's groups and notes, and a run saves no note", async () => {
  const allow = ["memory_*", { name: "crm_lookup", askers: ["group:hr"] }];
  const stage = await startStage({ agents: { scribe: { ...scribe, allow }, plain: {} } });
  const { server, provider, ada, olga, room, answered } = stage;
  const name = await room();
  await answered(ada, name, playing([["memory_save", { text: "The office is in Lyon." }]]));
  const job = await answered(ada, name, playing([["crm_lookup", { id: 7 }]], [["memory_list", {}]]));
  const checks = { calls: "crm_lookup", contains: ["Customer 7", "Lyon"] };
  const { id } = await olga.call("agents_save_case", { agent: "scribe", job, name: "N", checks });

  provider.requests.length = 0;
  expect((await run(server.operator, { saved: [id] }))[0].passed).toBe(true);
  expect(provider.requests[0].messages[1].content).toContain("These are your notes");
  const request = playing([["memory_save", { text: "Another." }]]);
  expect((await runOne(olga, { request, checks: { calls: "memory_save" } })).passed).toBe(true);
  expect(await server.sql("select text from notes")).toHaveLength(1);
});

test("a case whose conversation has a stub is offered the tool that opens it", async () => {
  const { provider, olga } = await startStage();
  const offered = async (text) => {
    await runOne(olga, { request: "Hi", history: [{ role: "user", text }], checks: { contains: "brief" } });
    return provider.requests.at(-1).tools.map((tool) => tool.function.name);
  };
  expect(await offered('{"id":1,"stub":"8 characters, which rooms_open shows"}')).toContain("rooms_open");
  expect(await offered("Hello")).not.toContain("rooms_open");
});

test("a case goes with its agent, as its ratings do", async () => {
  const { ada, olga, privateRoom, stored } = await startStage();
  await olga.call("agents_create", { name: "hr", model: "main", instructions: "Be brief." });
  const room = await privateRoom(ada, "hr");
  await ada.call("rooms_rate", { room, id: (await ada.reply(await ada.ask(room, "Hi"))).id, rating: "up" });
  await olga.call("agents_save_case", { agent: "hr", name: "N", request: "Hi", checks: { omits: "x" } });
  expect(await stored()).toBe(2);
  await olga.call("agents_delete", { name: "hr" });
  expect(await stored()).toBe(0);
});

test("a transcript that is too large does not become a case", async () => {
  const { ada, olga, room, answered } = await startStage();
  const calls = Array.from({ length: 90 }, (_, id) => ["crm_lookup", { id, size: 49_000 }]);
  const job = await answered(ada, await room(), playing(calls));
  const input = { agent: "scribe", job, name: "N", checks: { omits: "x" } };
  expect(await refusal(olga, "agents_save_case", input)).toMatch(/^413 .*4 MiB/);
  await olga.call("agents_save_case", { ...input, results: [] });
});
