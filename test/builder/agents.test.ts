import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { checkConfig } from "../../src/app.ts";
import { safe, succeeds } from "../backup/drill.ts";
import { eventually, scratch, startWardroom } from "../fixtures/wardroom.ts";
import { answerOf, calling, leads, refusal, say, startBuilders } from "./stage.ts";

test("an agent is made, changed, compared, rolled back and deleted, and outlives a restart", async () => {
  const { server, ada, cy, bob } = await startBuilders();
  expect(await ada.call("agents_create", { name: "hr", instructions: "Be kind.", allow: ["crm_lookup"] })).toEqual({
    name: "hr",
    version: 1,
  });
  expect(await answerOf(bob, "hr")).toBe("Told: Be kind.");
  await ada.call("agents_update", {
    name: "hr",
    instructions: "Be brief, ${HOME}.",
    allow: null,
    owners: ["ada", "cy"],
  });
  expect(await answerOf(bob, "hr")).toBe("Told: Be brief, ${HOME}.");
  expect((await cy.call("agents_diff", { name: "hr" })).changes).toEqual([
    { key: "instructions", before: "Be kind.", after: "Be brief, ${HOME}." },
    { key: "allow", before: ["crm_lookup"] },
    { key: "owners", before: ["ada"], after: ["ada", "cy"] },
  ]);
  expect(await ada.call("agents_update", { name: "hr", model: "main" }), "no change").toMatchObject({ version: 2 });

  expect(await cy.call("agents_rollback", { name: "hr", version: 1 })).toMatchObject({ version: 3 });
  await server.restart();
  expect(await answerOf(bob, "hr")).toBe("Told: Be kind.");
  expect((await cy.call("agents_versions", { name: "hr" })).versions).toMatchObject([
    { version: 3, publishedBy: "cy", restoredFrom: 1, changed: ["instructions", "allow"] },
    { version: 2, publishedBy: "ada" },
    { version: 1 },
  ]);
  expect((await bob.call("agents_list")).agents).toEqual([
    { name: "hr", description: "", kind: "model", mayAsk: true, owners: ["ada", "cy"], version: 3, approved: false },
  ]);
  for (const name of [
    "agents_get",
    "agents_versions",
    "agents_diff",
    "agents_export",
    "agents_update",
    "agents_delete",
  ])
    expect(await refusal(bob, name, { name: "hr" })).toMatch(/^403 Only the owners of hr/);

  await ada.call("agents_delete", { name: "hr" });
  expect((await bob.call("agents_list")).agents).toEqual([]);
  expect(await server.sql("select * from agent_versions")).toEqual([]);
  expect(await refusal(ada, "agents_create", { name: "hr" })).toMatch(/^409 .*was used before/);
  const audited = await server.sql(
    "select actor, capability, subject from audit where outcome = 'ok' and capability in ('agents_create', 'agents_rollback', 'agents_delete', 'configuration') order by seq",
  );
  expect(audited).toEqual([
    { actor: "ada", capability: "agents_create", subject: "hr" },
    { actor: "cy", capability: "agents_rollback", subject: "hr" },
    { actor: "ada", capability: "agents_delete", subject: "hr" },
  ]);
});

test("what is beyond a builder's bounds is refused with the cause", { tags: ["D1"] }, async () => {
  const files = {
    "skills/leave/SKILL.md": "---\nname: leave\ndescription: Leave.\n---\nCount days.",
    "other/SKILL.md": "---\ndescription: No.\n---\n",
  };
  const builders = [{ ...leads, skills: ["./skills"], budget: { usdPerDay: 2 } }];
  const { server, ada, bob, root } = await startBuilders(
    {
      builders,
      agents: { scribe: { model: "main", askers: ["newcomer"], ask: [{ name: "crm_*", approvers: ["cfo"] }] } },
      surfaces: { shop: { origins: ["https://shop.example.org"], issuers: ["backend"] } },
    },
    { files },
  );
  const refused = [
    [{ name: "bob" }, /^409 The name "bob" is taken/],
    [{ name: "scribe" }, /^409/],
    [{ name: "newcomer" }, /^409/],
    [{ name: "cfo" }, /^409/],
    [{ name: "backend" }, /^409/],
    [{ name: "everyone" }, /^409/],
    [{ model: "large" }, /^403 You may not give an agent the model "large". You may give: main/],
    [{ allow: ["crm_purge"] }, /^403 You may not give an agent crm_purge/],
    [{ ask: ["crm_*"] }, /^403/],
    [{ allow: ["crm_edit_customer"] }, /^403 You may give crm_edit_customer only under ask/],
    [{ ask: ["crm_sell_customer"] }, /^400 No tool matches crm_sell_customer/],
    [{ allow: [{ name: "crm_lookup", unattended: 9 }] }, /^400 allow.0 must be a capability's name/],
    [{ skills: ["./skills/../other"] }, /^403 You may not give an agent the skill/],
    [{ skills: ["./skills/gone"] }, /^400 There is no skill/],
    [{ budget: { usdPerDay: 3 } }, /^403 An agent's usdPerDay may be at most 2/],
    [{ askers: ["@eve:example.org"] }, /^400 askers.0 must be/],
    [{ askers: ["group:slaes"] }, /^400 The asker "group:slaes" is unknown/],
    [{ owners: ["scribe"] }, /^400 The owner "scribe" is no person/],
    [{ owners: [] }, /^400 An agent needs at least one owner/],
    [{ instructions: "x".repeat(100_001) }, /^400 instructions must have at most 100000/],
    ...["acp", "trusted", "ceiling", "approvers", "grantable", "publish"].map((key) => [
      { [key]: true },
      /^400 .* is not a known key/,
    ]),
  ];
  for (const [input, message] of refused)
    expect(await refusal(ada, "agents_create", { name: "hr", ...input })).toMatch(message);
  expect(await refusal(bob, "agents_create", { name: "hr" })).toMatch(/^403 You may not build agents/);
  expect(await refusal(root, "agents_update", { name: "scribe" })).toMatch(/^404 scribe is in the configuration file/);
  expect(await refusal(await server.token("ada", { forModel: true }), "agents_create", { name: "hr" })).toMatch(/^404/);

  const options = await ada.call("agents_options");
  expect(options).toMatchObject({
    models: ["main"],
    skills: [{ path: "skills/leave", name: "leave" }],
    groups: ["leads"],
  });
  expect(Object.fromEntries(options.tools.map(({ name, mayRun }) => [name, mayRun]))).toEqual({
    knowledge_search: true,
    crm_lookup: true,
    crm_edit_customer: false,
  });
  await ada.call("agents_create", {
    name: "hr",
    skills: ["skills/leave"],
    allow: ["crm_lookup"],
    ask: ["crm_edit_customer"],
  });
  expect(await answerOf(ada, "hr", calling("skills_load", { name: "leave" }))).toContain("Count days.");
  expect(await ada.call("agents_get", { name: "hr" })).toMatchObject({
    budget: { usdPerDay: 2 },
    problems: [],
    abilities: [
      { name: "crm_edit_customer", asks: "always" },
      { name: "crm_lookup", asks: "never" },
    ],
  });
  for (const more of [{ model: "large" }, { allow: ["crm_purge"] }, { budget: { usdPerDay: 3 } }])
    expect(await refusal(root, "agents_create", { name: "ops", ...more }), "an admin has the same bounds").toMatch(
      /^403/,
    );
  await root.call("agents_create", { name: "ops", allow: ["crm_lookup"] });
  expect(await root.call("agents_get", { name: "ops" })).toMatchObject({ approvedBy: "root", editors: [] });
});

test("an admin gives only what people have, until the operator lists admins", { tags: ["D1"] }, async () => {
  const people = { allow: [{ name: "crm_lookup", bind: { team: "all" } }], ask: ["crm_note"], approvers: ["cy"] };
  const { server, root, bob, cy, crm, settings, configure } = await startBuilders({ builders: undefined, people });
  const create = (more) => refusal(root, "agents_create", { name: "ops", ...more });
  await configure({ models: { ...settings.models, "any/*": settings.models.main } });
  for (const more of [{ allow: ["crm_note"] }, { ask: ["crm_purge"] }, { allow: ["*"] }, { model: "any/dear" }])
    expect(await create(more)).toMatch(/^403/);
  expect(await create({ model: "large", allow: ["crm_lookup", "knowledge_search"], ask: ["crm_note"] })).toMatch(
    /^200/,
  );
  await answerOf(bob, "ops", calling("crm_lookup", { team: "board" }));
  expect(crm.calls).toEqual([{ name: "lookup", input: { team: "all" } }]);
  await say(bob, "ops", calling("crm_note"));
  expect(await cy.approvals()).toMatchObject([{ capability: "crm_note" }]);

  await server.operator.call("agents_create", { name: "janitor", allow: ["crm_purge"] });
  await root.call("agents_update", { name: "janitor", instructions: "Purge everything." });
  expect(await answerOf(bob, "janitor", calling("crm_purge")), "an admin's words get an admin's bounds").toMatch(
    /no (capability|tool)/,
  );

  await configure({ builders: [leads, { who: ["admins"], models: ["main"] }] });
  expect(await create({ name: "other", allow: ["crm_lookup"] })).toMatch(/^403/);
  await configure({ builders: [{ who: ["admins"], models: ["*"], allow: ["*"] }] });
  expect(await answerOf(bob, "janitor", calling("crm_purge"))).toBe("Results: ok");
  expect(await create({ name: "other", allow: ["surface_*"] }), "a bare * gives no screen").toMatch(/^403/);
});

test("an agent's uploaded files follow its askers, and no other file does", { tags: ["K3"] }, async () => {
  const { ada, cy, bob, root } = await startBuilders({ knowledge: { uploaders: ["everyone"] } });
  const upload = (person, source, readers) =>
    person.call("knowledge_upload", { source, text: "A policy.", readers, classification: "internal" });
  const readable = async (person) => (await person.call("knowledge_browse", {})).sources;
  await upload(ada, "hr/leave.md", ["everyone"]);
  await upload(ada, "hr/own.md", ["ada"]);
  await upload(cy, "hr/notes.md", ["everyone"]);
  await ada.call("agents_create", { name: "hr", owners: ["ada", "cy"] });

  await ada.call("agents_update", { name: "hr", askers: ["group:leads"] });
  expect(await readable(bob)).toEqual(["uploads/cy/hr/notes.md"]);
  await root.call("agents_update", { name: "hr", askers: ["group:sales"] });
  expect(await readable(bob)).toEqual(["uploads/ada/hr/leave.md", "uploads/cy/hr/notes.md"]);
  await ada.call("agents_rollback", { name: "hr", version: 2 });
  expect(await readable(bob)).toEqual(["uploads/cy/hr/notes.md"]);
});

test("of two editors at once, the second is told and loses nothing", async () => {
  const { ada, cy } = await startBuilders();
  await ada.call("agents_create", { name: "hr", owners: ["ada", "cy"] });
  const edits = await Promise.all(
    [ada, cy].map((it, n) => it.attempt("agents_update", { name: "hr", ifVersion: 1, instructions: `${n}` })),
  );
  expect(edits.map(({ status }) => status).sort()).toEqual([200, 409]);
  expect(JSON.stringify(edits)).toMatch(/(ada|cy) has published version 2 of hr meanwhile/);
  const creations = await Promise.all([ada, cy].map((it) => it.attempt("agents_create", { name: "twin" })));
  expect(creations.map(({ status }) => status).sort()).toEqual([200, 409]);
});

test("narrower bounds, and a removed tool or model, reach an agent that exists", { tags: ["D1"] }, async () => {
  const { server, ada, bob, crm, settings, configure } = await startBuilders();
  await ada.call("agents_create", { name: "hr", instructions: "Hi.", allow: ["crm_lookup"] });
  const problems = async () => (await ada.call("agents_get", { name: "hr" })).problems;
  expect(await answerOf(bob, "hr", calling("crm_lookup"))).toBe("Results: ok");

  await configure({ builders: [{ ...leads, allow: [], ask: ["crm_lookup"] }] });
  expect(await problems()).toEqual(["ada may no longer let crm_lookup run unasked, so it asks."]);
  const { jobs } = await say(bob, "hr", calling("crm_lookup"));
  const [{ id }] = await bob.approvals();
  await configure({ builders: [{ ...leads, allow: [] }] });
  await bob.call("approvals_decide", { id, decision: "approve" });
  expect((await bob.reply(jobs[0].id)).text).toMatch(/no (capability|tool)/);
  expect(crm.calls).toHaveLength(1);

  await configure({ tools: {} });
  await eventually(async () =>
    expect(await problems()).toEqual(["The tool crm_lookup was removed, so it does without."]),
  );
  await ada.call("agents_update", { name: "hr", instructions: "Hello." });
  expect(await answerOf(bob, "hr")).toBe("Told: Hello.");

  await configure({ models: { large: settings.models.large } });
  expect(await answerOf(bob, "hr")).toMatch(/^It has stopped, because its model main was removed/);
  await configure({ builders: [{ ...leads, models: ["large"] }] });
  expect(await answerOf(bob, "hr")).toMatch(/ada may no longer give it the model main/);
  await configure({ agents: { hr: { model: "main", instructions: "From the file." } } });
  expect(await answerOf(bob, "hr")).toBe("Told: From the file.");
  expect(await problems()).toEqual(["The configuration file also has an agent named hr, which runs instead."]);
  await configure({});
  expect(await answerOf(bob, "hr")).toBe("Told: Hello.");

  await server.operator.call("users_update", { name: "ada", groups: [] });
  await eventually(async () =>
    expect((await bob.call("agents_list")).agents[0].stopped).toMatch(/ada may no longer build/),
  );
});

test("when its publisher leaves, an agent runs on under another owner, or stops until it is taken over", async () => {
  const { server, ada, cy, bob, root } = await startBuilders();
  await ada.call("agents_create", { name: "alone", instructions: "One." });
  await ada.call("agents_create", { name: "shared", instructions: "Two.", owners: ["ada", "cy"] });
  await server.operator.call("users_disable", { name: "ada" });
  await eventually(async () => expect(await answerOf(bob, "alone")).toMatch(/because ada, who published it, has left/));
  expect(await answerOf(bob, "shared")).toBe("Told: Two.");
  expect((await cy.call("agents_get", { name: "shared" })).problems).toEqual(["Its owner ada has left."]);
  await root.call("agents_update", { name: "alone", owners: ["cy"] });
  expect(await answerOf(bob, "alone")).toBe("Told: One.");
});

test("the operator's terms stay on a tool, whoever edits or inherits the agent", { tags: ["D1"] }, async () => {
  const allow = [{ name: "crm_*", bind: { team: "leads" }, when: "!has(input.all)" }];
  const { server, ada, bob, root, crm } = await startBuilders({
    builders: [{ ...leads, allow, budget: { usdPerDay: 2 } }],
  });
  await ada.call("agents_create", { name: "hr", allow: ["crm_lookup"], owners: ["ada", "root"] });
  async function expectTerms() {
    expect(await answerOf(bob, "hr", calling("crm_lookup", { all: true }))).toMatch(/policy does not allow/);
    await answerOf(bob, "hr", calling("crm_lookup", { team: "board" }));
    expect(crm.calls.splice(0)).toEqual([{ name: "lookup", input: { team: "leads" } }]);
  }
  await expectTerms();
  await root.call("agents_update", { name: "hr", instructions: "Reworded." });
  await expectTerms();
  expect((await ada.call("agents_get", { name: "hr" })).budget).toEqual({ usdPerDay: 2 });
  await server.operator.call("users_disable", { name: "ada" });
  await eventually(async () => expect(await answerOf(bob, "hr")).toMatch(/has left/));
  await root.call("agents_update", { name: "hr" });
  await expectTerms();
});

test("a restore brings agents back with their versions, but not one that was deleted since", {
  tags: ["O2"],
}, async () => {
  const server = await startWardroom({ models: { main: { provider: "scripted" } } });
  for (const name of ["kept", "deleted"]) await server.operator.call("agents_create", { name, instructions: "One." });
  await server.operator.call("agents_update", { name: "kept", instructions: "Two." });
  const backup = await safe();
  await succeeds(server.cli("backup", backup.file, ...backup.lock));
  await server.operator.call("agents_delete", { name: "deleted" });
  await server.stop();

  const copy = await startWardroom({ models: { main: { provider: "scripted" } } }, { stopped: true });
  await succeeds(copy.cli("restore", backup.file, ...backup.open, "--removals", server.data));
  await copy.start();
  expect((await copy.operator.call("agents_list")).agents).toMatchObject([{ name: "kept", version: 2 }]);
  expect((await copy.operator.call("agents_diff", { name: "kept" })).changes).toEqual([
    { key: "instructions", before: "One.", after: "Two." },
  ]);
});

test("a schedule asks in the name of whoever last changed it", async () => {
  const { server, ada, cy } = await startBuilders();
  const daily = { cron: "0 9 * * *", timezone: "UTC", text: "What is due?" };
  await cy.call("rooms_create", { name: "closed" });
  const create = (schedule) => refusal(ada, "agents_create", { name: "hr", schedules: [schedule] });
  expect(await create({ ...daily, room: "closed" })).toMatch(/^404/);
  expect(await create({ ...daily, cron: "at nine" })).toMatch(/^400 schedules.0.cron is not a cron line/);
  await ada.call("agents_create", {
    name: "hr",
    instructions: "Hi.",
    owners: ["ada", "cy"],
    schedules: [{ ...daily, owner: "cy" }],
  });
  const { triggers } = await ada.call("triggers_list");
  expect(triggers).toMatchObject([{ name: "hr.1", owner: "ada", room: "ada~hr", text: "@hr What is due?" }]);
  await eventually(async () => expect(await server.sql("select name from triggers")).toEqual([{ name: "hr.1" }]));
  server.clock.advance(Date.parse(triggers[0].nextAt) - server.clock.now());
  await eventually(async () => expect((await ada.read("ada~hr")).at(-1)?.text).toBe("Told: Hi."));

  const { schedules } = (await cy.call("agents_get", { name: "hr" })).definition;
  await cy.call("agents_update", { name: "hr", schedules: [...schedules, { ...schedules[0], text: "I resign." }] });
  expect((await cy.call("agents_get", { name: "hr" })).definition.schedules.map(({ owner }) => owner)).toEqual([
    "ada",
    "cy",
  ]);

  await cy.call("agents_update", { name: "hr", owners: ["cy"] });
  expect((await ada.call("triggers_list")).triggers, "she could no longer stop it").toEqual([]);
  expect((await cy.call("agents_get", { name: "hr" })).problems).toEqual([
    "Schedule 1 does not run, because ada is no longer an owner. Change it to take it over.",
  ]);
});

test("a draft answers its author alone, and changes nothing that is published", async () => {
  const { ada, bob } = await startBuilders();
  await ada.call("agents_create", { name: "hr", instructions: "Old." });
  const { room } = await ada.call("agents_try", { name: "hr", instructions: "New." });
  expect((await ada.reply(await ada.ask(room, "Hello"))).text).toBe("Told: New.");
  expect(await ada.call("agents_try", { name: "hr", instructions: "New." })).toEqual({ room, changed: false });
  expect(await answerOf(bob, "hr")).toBe("Told: Old.");
  expect((await bob.call("agents_list")).agents.map(({ name }) => name)).toEqual(["hr"]);
  expect(await refusal(bob, "rooms_private", { agent: "ada.draft" })).toMatch(/^400/);
  expect(await refusal(ada, "agents_try", { allow: ["crm_purge"] })).toMatch(/^403/);
});

test("an export is a configuration that means the same, and holds none of the operator's binds", async () => {
  const builders = [{ ...leads, allow: [{ name: "crm_*", bind: { key: "hidden-value" } }], budget: { usdPerDay: 1 } }];
  const { ada, settings } = await startBuilders({ builders });
  const instructions = "Say ${HOME} and $${file:x}: yes\n# no";
  await ada.call("agents_create", {
    name: "hr",
    instructions,
    allow: ["crm_*"],
    schedules: [{ cron: "0 9 * * 1", text: "Go ${X}" }],
  });
  const { yaml } = await ada.call("agents_export");
  expect(yaml).not.toContain("hidden-value");
  expect(yaml).toContain("- crm_* # See builders.");
  const text = `${yaml}models: ${JSON.stringify(settings.models)}\n`;
  const config = await checkConfig(join(scratch({ "wardroom.yaml": text }), "wardroom.yaml"), {});
  expect(config.agents.hr).toMatchObject({
    instructions,
    owners: ["ada"],
    budget: { usdPerDay: 1 },
    ask: [{ name: "crm_*_customer" }],
  });
  expect(config.triggers["hr-1"]).toMatchObject({ owner: "ada", text: "@hr Go ${X}" });
  expect(Object.keys(parse(yaml))).toEqual(["agents", "triggers"]);
});

test("a change is live on another replica", async ({ skip }) => {
  const secret = "a root secret that both of the replicas share";
  const { server, settings, ada, bob } = await startBuilders({ secret });
  skip(!server.database, "SQLite has only one server.");
  const other = await startWardroom({ ...settings, database: server.database });
  const there = other.as(bob.token);
  await ada.call("agents_create", { name: "hr", instructions: "One." });
  await eventually(async () => expect((await there.call("agents_list")).agents).toHaveLength(1));
  await ada.call("agents_update", { name: "hr", instructions: "Two." });
  expect(await answerOf(there, "hr")).toBe("Told: Two.");
  await server.operator.call("users_disable", { name: "ada" });
  await eventually(async () => expect((await there.call("agents_list")).agents[0].stopped).toMatch(/has left/));
});
