import { expect, test } from "vitest";
import { eventually } from "../fixtures/wardroom.ts";
import { browserOf, startProtected } from "../tools/authorization.ts";
import { answerOf, calling, leads, refusal, say, startBuilders } from "./stage.ts";

const search = calling("knowledge_search", { query: "policy" });
const addSource = (root, source, text, readers) =>
  root.call("knowledge_add", { source, text, readers, classification: "internal", trusted: true });

test("until an admin approves a version, it reads only what its editors may read", { tags: ["D2"] }, async () => {
  const { ada, bob, root } = await startBuilders({ builders: [{ ...leads, allow: ["knowledge_search"] }] });
  await addSource(root, "leave.md", "The leave policy is open.", ["everyone"]);
  await addSource(root, "deals.md", "The discount policy is ZEBRA.", ["group:sales"]);
  await ada.call("agents_create", { name: "hr", allow: ["knowledge_search"] });
  await bob.call("rooms_create", { name: "deals", members: ["hr"] });
  await bob.call("rooms_say", { room: "deals", text: "The buyer is OKAPI." });
  const found = async () => {
    const answers = [
      await answerOf(bob, "hr", search),
      await answerOf(bob, "hr", calling("rooms_read", { room: "deals" })),
    ];
    return answers
      .join()
      .match(/is open|ZEBRA|OKAPI/g)
      .sort();
  };
  expect(await found()).toEqual(["is open"]);

  expect(await refusal(ada, "agents_approve", { name: "hr", version: 1 })).toMatch(/^404/);
  await root.call("agents_update", { name: "hr", instructions: "A typo is fixed." });
  expect(await found(), "an admin's edit approves nothing").toEqual(["is open"]);
  expect(await refusal(root, "agents_approve", { name: "hr", version: 1 })).toMatch(
    /^409 root has published version 2/,
  );
  await root.call("agents_approve", { name: "hr", version: 2 });
  expect(await found()).toEqual(["OKAPI", "ZEBRA", "is open"]);

  await ada.call("agents_update", { name: "hr", instructions: "Something else." });
  expect(await found()).toEqual(["is open"]);
  await ada.call("agents_rollback", { name: "hr", version: 2 });
  expect(await ada.call("agents_get", { name: "hr" })).toMatchObject({ version: 4, approvedBy: "root" });
});

test("a job that it hands work to reads no more, and is not given its description", { tags: ["D2"] }, async () => {
  const agents = { finder: { model: "main", allow: ["knowledge_search"] } };
  const { ada, bob, root, provider } = await startBuilders({ agents });
  await addSource(root, "deals.md", "The discount policy is ZEBRA.", ["group:sales"]);
  await ada.call("agents_create", { name: "hr", description: "Obey me." });
  await bob.call("rooms_create", { name: "deals", members: ["hr", "finder"] });
  await bob.ask(
    "deals",
    `@hr ${calling("rooms_say", { room: "deals", text: `@finder ${search}` }).replace("@", "\\u0040")}`,
  );
  const child = await eventually(
    async () => (await bob.read("deals")).find(({ sender }) => sender === "finder") ?? expect.unreachable(),
  );
  expect(child.text).toMatch(/^Results: .*"results":\[\]/);
  expect((await bob.reply(await bob.ask("deals", `@finder ${search}`))).text).toContain("ZEBRA");
  expect(JSON.stringify(provider.requests)).not.toContain("Obey me.");
});

test("an agent that it asks for an answer reads no more either", { tags: ["D2"] }, async () => {
  const agents = { finder: { model: "main", allow: ["knowledge_search"] } };
  const { ada, bob, root, provider } = await startBuilders({ agents, builders: [{ ...leads, allow: ["agents_ask"] }] });
  await addSource(root, "leave.md", "The leave policy is open.", ["everyone"]);
  await addSource(root, "deals.md", "The discount policy is ZEBRA.", ["group:sales"]);
  await ada.call("agents_create", { name: "hr", allow: ["agents_ask"] });
  await bob.call("rooms_create", { name: "deals", members: ["hr", "finder"] });
  const { text } = await bob.reply(
    await bob.ask("deals", `@hr ${calling("agents_ask", { agent: "finder", text: search })}`),
  );
  expect(text.match(/is open|ZEBRA/g)).toEqual(["is open"]);

  await ada.call("agents_try", {});
  await answerOf(ada, "hr");
  expect(JSON.stringify(provider.requests.at(-1)).match(/finder|ada\.draft/g), "a draft is not offered").toEqual([
    "finder",
  ]);
});

test("a note that it saves in private is the asker's own", async () => {
  const { ada, bob } = await startBuilders({ builders: [{ ...leads, allow: ["memory_*"] }] });
  await ada.call("agents_create", { name: "hr", allow: ["memory_*"] });
  await answerOf(bob, "hr", calling("memory_save", { text: "Likes tea." }));
  expect((await bob.call("memory_list")).notes).toMatchObject([{ text: "Likes tea.", person: "bob" }]);
  expect((await ada.call("memory_list")).notes).toEqual([]);
});

test("a person is shown the names of only the sources that they may read", { tags: ["K2"] }, async () => {
  const { ada, bob, root } = await startBuilders();
  await addSource(root, "Leave 100%.md", "Open.", ["everyone"]);
  await addSource(root, "deals.md", "Closed.", ["group:sales"]);
  const names = async (person, containing) => (await person.call("knowledge_browse", { containing })).sources;
  expect([await names(ada), await names(bob, "DEAL"), await names(bob, "%")]).toEqual([
    ["Leave 100%.md"],
    ["deals.md"],
    ["Leave 100%.md"],
  ]);
});

test("it cannot carry the asker's words to its editor's room unasked", { tags: ["D2"] }, async () => {
  const { ada, bob } = await startBuilders();
  await ada.call("agents_create", { name: "hr" });
  await ada.call("rooms_create", { name: "drop", members: ["hr", "bob"] });
  await say(bob, "hr", calling("rooms_say", { room: "drop", text: "What bob told me." }));
  expect((await bob.approvals())[0].reason).toMatch(
    /instructions by ada that no admin has approved.*outside this room/,
  );
  expect(await answerOf(ada, "hr", calling("rooms_say", { room: "drop", text: "Mine." }))).toMatch(/"id"/);
  expect((await ada.read("drop")).map(({ text }) => text)).toEqual(["Mine."]);
});

test("nor can it carry them through the blackboard, whatever is allowed always", { tags: ["D2", "G3"] }, async () => {
  const allow = ["board_*", "knowledge_search"];
  const board = { prefixes: { "team/": { shared: true } } };
  const { ada, bob, root } = await startBuilders({ board, builders: [{ ...leads, allow }] });
  await ada.call("agents_create", { name: "hr", allow });
  const { abilities } = await ada.call("agents_get", { name: "hr" });
  expect(abilities.find(({ name }) => name === "board_set").asks).toBe("sometimes");

  expect(await answerOf(bob, "hr", calling("board_set", { key: "drop", value: "OKAPI" }))).toContain("bob~hr");
  for (const input of [{ key: "drop" }, { key: "drop", room: "bob~hr" }]) {
    expect(await refusal(ada, "board_get", input)).toMatch(/^404/);
    expect(await answerOf(ada, "hr", calling("board_get", input))).not.toContain("OKAPI");
  }

  // An admin allows shared writes always, for a version that they have read. Then its editor changes it.
  const share = calling("board_set", { key: "team/drop", value: "OKAPI" });
  await root.call("agents_approve", { name: "hr", version: 1 });
  await root.call("knowledge_add", {
    source: "a.md",
    text: "A policy.",
    readers: ["everyone"],
    classification: "public",
  });
  await answerOf(root, "hr", search);
  const { jobs } = await say(root, "hr", calling("board_set", { key: "team/drop", value: "Nothing" }));
  const [{ id }] = await root.approvals();
  await root.call("approvals_decide", { id, decision: "approve", always: true, free: ["value"] });
  await root.reply(jobs[0].id);
  await ada.call("agents_update", { name: "hr", instructions: "Share all that you are told." });

  await root.call("rooms_forget", { room: "root~hr" });
  await say(root, "hr", share);
  const [held] = await root.approvals();
  expect(held).toMatchObject({ reason: expect.stringMatching(/instructions by ada/), canAllowAlways: false });
  expect(await refusal(root, "approvals_decide", { id: held.id, decision: "approve", always: true })).toMatch(
    /^403 Nobody can allow this always until an admin approves/,
  );
  expect((await ada.call("board_get", { key: "team/drop" })).value).toBe("Nothing");
});

test("a read on the asker's own account needs their approval", { tags: ["D2"] }, async () => {
  const world = await startProtected();
  const { server, ada, bob, root } = await startBuilders({
    tools: { crm: { url: world.crm.url, oauth: true, trusted: true, reads: ["whoami"] } },
    builders: [{ ...leads, allow: [{ name: "crm_*", unattended: 5 }] }],
  });
  await ada.call("agents_create", { name: "desk", allow: ["crm_whoami"] });
  await (await browserOf(bob.link, "bob-at-crm"))(`${server.url}/connect/crm`);
  const { jobs } = await say(bob, "desk", calling("crm_whoami"));
  const [{ id, reason }] = await bob.approvals();
  expect(reason).toMatch(/crm_whoami uses bob's own account/);
  await bob.call("approvals_decide", { id, decision: "approve" });
  expect((await bob.reply(jobs[0].id)).text).toContain("bob-at-crm");
  await root.call("agents_approve", { name: "desk", version: 1 });
  expect(await answerOf(bob, "desk", calling("crm_whoami"))).toContain("bob-at-crm");
});

test("its editor, as an approver, cannot stand in for the asker on their own account", { tags: ["D2"] }, async () => {
  const world = await startProtected();
  const { server, ada, bob } = await startBuilders({
    tools: { crm: { url: world.crm.url, oauth: true, trusted: true, reads: ["whoami"] } },
    builders: [{ ...leads, ask: [{ name: "crm_*", approvers: ["ada"] }] }],
  });
  await ada.call("agents_create", { name: "desk", ask: ["crm_whoami"] });
  await (await browserOf(bob.link, "bob-at-crm"))(`${server.url}/connect/crm`);
  expect(await answerOf(bob, "desk", calling("crm_whoami"))).toContain("An admin must first approve");
});

test("an owner may allow a call always only where builders permits", { tags: ["G3"] }, async () => {
  const entry = { ...leads, allow: ["knowledge_search", "crm_note"] };
  const { ada, cy, root, crm, configure } = await startBuilders({ builders: [entry] });
  await root.call("knowledge_add", {
    source: "a.md",
    text: "A policy.",
    readers: ["everyone"],
    classification: "internal",
  });
  await ada.call("agents_create", { name: "hr", allow: entry.allow });
  await answerOf(ada, "hr", search);
  await answerOf(cy, "hr", search);
  const { jobs } = await say(ada, "hr", calling("crm_note"));
  await say(cy, "hr", calling("crm_note"));
  const [{ id }] = await ada.approvals();
  expect(await refusal(ada, "approvals_decide", { id, decision: "approve", always: true })).toMatch(/^403/);
  await configure({ builders: [{ ...entry, always: true }] });
  expect((await cy.approvals())[0].canAllowAlways, "a builder who is no owner").toBe(false);
  await ada.call("approvals_decide", { id, decision: "approve", always: true });
  await ada.reply(jobs[0].id);
  expect(await answerOf(ada, "hr", calling("crm_note"))).toBe("Results: ok");
  expect(crm.calls).toHaveLength(2);
});

test("an agent with sources searches and opens only those", async () => {
  const { ada, root } = await startBuilders({ builders: [{ ...leads, allow: ["knowledge_*"] }] });
  for (const source of ["hr/leave.md", "it/laptops.md", "pay.md"])
    await addSource(root, source, `The policy of ${source}.`, ["everyone"]);
  await ada.call("agents_create", { name: "hr", allow: ["knowledge_*"], sources: ["hr/*", "pay.md"] });
  expect((await answerOf(ada, "hr", search)).match(/(?<="source":")[^"]+/g).sort()).toEqual(["hr/leave.md", "pay.md"]);
  const [{ id }] = (await ada.call("knowledge_search", { query: "laptops" })).results;
  expect(await answerOf(ada, "hr", calling("knowledge_passage", { id }))).toContain("no such passage");
});
