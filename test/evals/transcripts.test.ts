import { expect, test } from "vitest";
import { DAY, HOUR } from "../../src/kernel/clock.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { browserOf, startProtected } from "../tools/authorization.ts";
import { playing, refusal, scribe, startStage, statusOf, textOf, transcriptOf } from "./stage.ts";

const lookup = (id, size) => [["crm_lookup", { id, size }]];

/** Rebuilds each whole request from the differences that a transcript gives. */
function requestsIn({ entries }) {
  let previous = [];
  return entries
    .filter(({ sent }) => sent)
    .map(({ sent: { kept, messages }, summary }) => {
      const whole = [...previous.slice(0, kept), ...messages];
      if (!summary) previous = whole;
      return whole.map(({ text }) => text).join("\n\n");
    });
}
/** On the wire, neighbouring messages of one role are joined by a blank line. */
const sentTo = ({ requests }) =>
  requests.map(({ messages }) => messages.map(({ content }) => content ?? "").join("\n\n"));

test("a transcript holds each request, answer and call, encrypted, and only if it is configured", {
  tags: ["J6", "V1"],
}, async () => {
  const secret = "hunter2-Correct-Horse";
  const { server, provider, ada, room, answered, stored } = await startStage({ secret: `${secret}-${secret}` });
  const name = await room();
  const job = await answered(ada, name, playing(lookup("zebra"), [["crm_missing", {}]]));
  const transcript = await transcriptOf(ada, job);
  const spent = { kind: "model", model: "main", tokens: { input: 100, output: 10 }, costUsd: 0.00045 };
  expect(transcript).toMatchObject({ id: job, agent: "scribe", room: name, asker: "ada", owners: ["olga"] });
  expect(transcript.entries).toMatchObject([
    {
      ...spent,
      ms: expect.any(Number),
      sent: { kept: 0, tools: expect.arrayContaining(["crm_lookup"]) },
      said: { calls: [{ name: "crm_lookup", input: { id: "zebra" } }] },
    },
    { kind: "tool", name: "crm_lookup", outcome: "ok", input: { id: "zebra" }, result: "Customer zebra" },
    { ...spent, sent: { kept: 3 } },
    { kind: "tool", outcome: "denied", result: expect.stringContaining("no capability") },
    { ...spent, said: { text: (await ada.reply(job)).text, finish: "stop" } },
  ]);
  expect(requestsIn(transcript)).toEqual(sentTo(provider));
  const rows = [await server.sql("select * from copies"), await server.sql("select * from copy_parts")];
  expect(JSON.stringify(rows)).not.toMatch(/zebra|brief/);
  expect(await server.sql("select * from steps where result is not null")).toEqual([]);

  const before = await stored();
  const unkept = await ada.ask(name, "@plain Hello");
  await ada.reply(unkept);
  expect(await refusal(ada, "jobs_transcript", { id: unkept })).toMatch(/^404 .*keepTranscripts/);
  expect(await stored()).toBe(before);
  const { agents } = await ada.call("agents_list");
  expect(agents.map(({ keepTranscripts }) => keepTranscripts)).toEqual(["7d", undefined]);

  const leaky = await answered(ada, name, `The key is ${secret}-${secret}`);
  expect(JSON.stringify((await transcriptOf(ada, leaky)).entries)).not.toContain(secret);
  const model = await server.token("ada", { forModel: true });
  expect((await model.attempt("jobs_transcript", { id: job })).body.error.code).toBe("CAPABILITY_NOT_FOUND");
});

test("storage grows with the turns, not their square, across approvals, restarts and compactions", async () => {
  const stage = await startStage();
  const { server, provider, ada, room, answered, configure } = stage;
  const size = async (job) =>
    Number((await server.sql(`select sum(length(sealed)) as n from copy_parts where "copy" = '${job}'`))[0].n);
  const work = (turns) => {
    let taken = 0;
    stage.script = (body) => (body.tools ? (++taken > turns ? "Done." : lookup(taken, 2000)) : "A summary.");
  };
  const sizes = [];
  for (const turns of [8, 32]) {
    work(turns);
    sizes.push(await size(await answered(ada, await room(), "Work.")));
  }
  expect(sizes[1] / sizes[0]).toBeLessThan(4.2);

  await configure({ models: { main: { ...provider.model, contextTokens: 12_000 } }, builders: [] });
  provider.requests.length = 0;
  work(32);
  const compacted = await answered(ada, await room(), "Work.");
  const transcript = await transcriptOf(ada, compacted);
  expect(transcript.entries.slice(1).some(({ sent }) => sent?.messages.length > 2)).toBe(true);
  expect(requestsIn(transcript)).toEqual(sentTo(provider));
  expect(await size(compacted)).toBeLessThan(2 * sizes[1]);

  provider.requests.length = 0;
  stage.script = () => (provider.requests.length === 1 ? [["crm_send", { text: "Hi" }]] : "Done.");
  const waiting = await ada.ask(await room(), "@scribe Send it.");
  const [{ id }] = await ada.approvals();
  await server.restart();
  await ada.call("approvals_decide", { id, decision: "approve" });
  await ada.reply(waiting);
  const resumed = await transcriptOf(ada, waiting);
  expect(resumed.entries).toMatchObject([{ kind: "model" }, { result: "Sent Hi" }, { sent: { kept: 3 } }]);
  expect(requestsIn(resumed)).toEqual(sentTo(provider));
});

test("a failed call and a stopped one show what was sent", async () => {
  const stage = await startStage();
  const { ada, provider, room } = stage;
  stage.script = (_, response) => void response.writeHead(400).end("{}");
  const failed = await ada.ask(await room(), "@scribe One");
  await ada.jobIn(failed, "failed");
  expect((await transcriptOf(ada, failed)).entries[0]).toMatchObject({ sent: { kept: 0 }, error: expect.any(String) });

  provider.requests.length = 0;
  stage.script = () => undefined;
  const stopped = await ada.ask(await room(), "@scribe Two");
  await eventually(() => expect(provider.requests).toHaveLength(1));
  await ada.call("jobs_cancel", { id: stopped });
  expect(requestsIn(await transcriptOf(ada, stopped))).toEqual(sentTo(provider));
});

test("the asker, the owners in the room and those with whom it is shared can open it", {
  tags: ["V1", "R1"],
}, async () => {
  const { ada, bob, olga, root, room, privateRoom, answered } = await startStage();
  const statuses = (job) => Promise.all([ada, bob, olga, root].map((person) => statusOf(person, job)));
  const listed = async (person, more) =>
    (await person.call("jobs_transcripts", { agent: "scribe", ...more })).transcripts.map(({ id }) => id);
  const name = await room();
  const shared = await answered(ada, name, "Hello");
  const own = await answered(ada, await privateRoom(ada), "Hello");
  expect([await statuses(shared), await statuses(own)]).toEqual([
    [200, 404, 200, 404],
    [200, 404, 404, 404],
  ]);
  expect([await listed(ada), await listed(olga), await listed(bob)]).toEqual([[own, shared], [shared], []]);
  const { next } = await ada.call("jobs_transcripts", { agent: "scribe", limit: 1 });
  expect(await listed(ada, { before: next })).toEqual([shared]);

  expect(await refusal(olga, "jobs_share", { id: shared, people: ["bob"] })).toMatch(/^403 Only ada/);
  expect(await refusal(ada, "jobs_share", { id: shared, people: ["root"] })).toMatch(/^403 root is not in/);
  expect(await refusal(ada, "jobs_share", { id: own, people: ["plain"] })).toMatch(/^404 There is no person/);
  await ada.call("jobs_share", { id: shared, people: ["bob"] });
  await ada.call("jobs_share", { id: own, people: ["olga"] });
  expect([await statuses(shared), await statuses(own)]).toEqual([
    [200, 200, 200, 404],
    [200, 404, 200, 404],
  ]);
  expect(await listed(olga)).toEqual([own, shared]);

  await ada.call("jobs_share", { id: own, people: [] });
  for (const member of ["bob", "olga"]) await ada.call("rooms_remove", { room: name, member });
  expect([await statuses(shared), await statuses(own)]).toEqual(Array(2).fill([200, 404, 404, 404]));
});

test("an owner sees no approval's input, nor what the model made of it, even in a retry", {
  tags: ["V1"],
}, async () => {
  const stage = await startStage();
  const { ada, olga, room } = stage;
  const turns = [lookup("early"), [["crm_send", { text: "zebra" }], ...lookup("zebra-too")], lookup("a-zebra-again")];
  stage.script = (_, response) => turns.shift() ?? void response.writeHead(400).end("{}");
  const job = await ada.ask(await room(), "@scribe Send it.");
  const [{ id }] = await ada.approvals();
  expect(await refusal(olga, "jobs_transcript", { id: job })).toMatch(/^409 This job has not ended/);
  await ada.call("approvals_decide", { id, decision: "approve" });
  await ada.jobIn(job, "failed");
  turns.push("Done.");
  const retry = (await ada.call("jobs_retry", { id: job })).id;
  await ada.reply(retry);

  for (const attempt of [job, retry]) {
    expect(await textOf(ada, attempt)).toContain("zebra");
    expect(await textOf(olga, attempt)).not.toContain("zebra");
  }
  const { entries } = await transcriptOf(olga, job);
  expect(entries[1].result).toBe("Customer early");
  expect(entries.slice(2).map(({ withheld }) => withheld)).toEqual(Array(entries.length - 2).fill("approval"));
  expect(entries.map(({ name }) => name)).toContain("crm_send");
  await ada.call("jobs_share", { id: job, people: ["olga"] });
  expect(await textOf(olga, job)).toContain("Sent zebra");
});

test("documents and private notes keep their readers, even when it is shared", { tags: ["V1", "K3"] }, async () => {
  const { server, ada, olga, room, privateRoom, answered } = await startStage();
  const add = (readers) =>
    server.operator.call("knowledge_add", {
      source: "pay.md",
      text: "Pay is zebra.",
      classification: "internal",
      readers,
    });
  await add(["group:hr"]);
  const name = await room([]);
  const job = await answered(ada, name, playing(lookup("early"), [["knowledge_search", { query: "pay" }]]));
  await ada.call("rooms_invite", { room: name, member: "olga" });
  await ada.call("jobs_share", { id: job, people: ["olga"] });
  expect(await textOf(ada, job)).toContain("zebra");
  expect(await textOf(olga, job)).toContain("Customer early");
  expect(await textOf(olga, job)).not.toContain("zebra");
  await server.operator.call("knowledge_remove", { source: "pay.md" });
  expect(await textOf(ada, job)).not.toContain("zebra");

  const own = await privateRoom(ada);
  await answered(ada, own, playing([["memory_save", { text: "She likes okapis." }]]));
  await ada.call("rooms_forget", { room: own });
  const withNote = await answered(ada, own, "Hello");
  await ada.call("jobs_share", { id: withNote, people: ["olga"] });
  expect(await textOf(ada, withNote)).toContain("okapis");
  expect(await textOf(olga, withNote)).not.toContain("okapis");
  await ada.call("jobs_share", { id: withNote, people: ["olga"], notes: true });
  expect(await textOf(olga, withNote)).toContain("okapis");
});

test("a transcript goes with any message that it holds, and when its time is up", { tags: ["V1", "R4"] }, async () => {
  const { server, ada, bob, room, answered, stored, configure } = await startStage();
  async function expectGone(job) {
    expect(await statusOf(ada, job)).toBe(404);
    await eventually(async () => expect(await stored(job)).toBe(0));
  }
  const other = await answered(ada, await room(), "Hello");
  const removals = [
    ({ name, earlier }) => bob.call("rooms_delete", { room: name, id: earlier }),
    ({ name, earlier }) => bob.call("rooms_edit", { room: name, id: earlier, text: "Nothing" }),
    async ({ name, job }) => ada.call("rooms_delete", { room: name, id: (await ada.reply(job)).id }),
    async ({ name, job }) => ada.call("rooms_delete", { room: name, id: (await ada.jobIn(job, "done")).event }),
    ({ name }) => ada.call("rooms_forget", { room: name }),
  ];
  for (const remove of removals) {
    const name = await room();
    const { id: earlier } = await bob.call("rooms_say", { room: name, text: "A zebra." });
    const job = await answered(ada, name, playing([["rooms_open", { ids: [earlier] }]]));
    expect(await textOf(ada, job)).toContain("A zebra.");
    await remove({ name, earlier, job });
    await expectGone(job);
  }

  const brief = await answered(ada, await room([], { retention: "1h", evidence: "none" }), "Hello");
  server.clock.advance(HOUR + 1000);
  await eventually(async () => expect(await stored(brief)).toBe(0));
  server.clock.advance(6 * DAY);
  const newer = await answered(ada, await room(), "Hello");
  expect(await statusOf(ada, other)).toBe(200);
  server.clock.advance(DAY);
  await expectGone(other);
  expect(await statusOf(ada, newer)).toBe(200);
  await configure({ agents: { scribe: { ...scribe, keepTranscripts: undefined } } });
  server.clock.advance(HOUR);
  await expectGone(newer);
});

test("a job that is running when its agent forgets leaves no transcript", { tags: ["V1"] }, async () => {
  const stage = await startStage();
  const { ada, room, answered, stored } = stage;
  const name = await room();
  const turns = [lookup("one"), "Done."];
  stage.script = () => ada.call("rooms_forget", { room: name }).then(() => turns.shift());
  await answered(ada, name, "Hello");
  expect(await stored()).toBe(0);
});

test("what came from the asker's own account is withheld from an owner, with all that follows", {
  tags: ["V1", "T2"],
}, async () => {
  const world = await startProtected();
  const { server, ada, olga, room, answered } = await startStage({
    tools: { crm: { url: world.crm.url, oauth: true, trusted: true } },
    agents: { scribe: { ...scribe, allow: ["crm_*"], ask: [] }, plain: {} },
  });
  await (await browserOf(ada.link, "ada-at-crm"))(`${server.url}/connect/crm`);
  const job = await answered(ada, await room(), playing([["crm_whoami", {}]]));
  await ada.call("jobs_share", { id: job, people: ["olga"], notes: true });
  expect(await textOf(ada, job)).toContain("ada-at-crm");
  expect(await textOf(olga, job)).not.toContain("ada-at-crm");
  expect((await transcriptOf(olga, job)).entries.map(({ withheld }) => withheld)).toEqual([
    undefined,
    "readers",
    "readers",
  ]);
});

test("an agent that is asked by another keeps its own transcript, and its answer is replayed in a case", async () => {
  const { ada, olga, provider, privateRoom, answered, stored } = await startStage({
    agents: {
      scribe: { ...scribe, allow: ["agents_ask", "workspace_run"] },
      guest: { ...scribe, instructions: "I help." },
    },
  });
  const room = await privateRoom(ada);
  const job = await answered(
    ada,
    room,
    playing([["agents_ask", { agent: "guest", text: "Hi" }]], [["workspace_run", { command: "echo 42" }]]),
  );
  const [child] = (await ada.call("jobs_transcripts", { agent: "guest" })).transcripts;
  expect(await textOf(ada, child.id)).toContain("I help.");
  await ada.call("jobs_share", { id: job, people: ["olga"] });
  const { id } = await olga.call("agents_save_case", {
    agent: "scribe",
    job,
    name: "Asks",
    checks: { contains: ["I help.", 42] },
  });
  provider.requests.length = 0;
  expect((await olga.call("agents_test", { agent: "scribe", saved: [id] })).results).toMatchObject([{ passed: true }]);
  expect(provider.requests).toHaveLength(3);
  await ada.call("rooms_forget", { room });
  expect(await stored(child.id)).toBe(0);
});

test("a retry that begins by asking for an approval keeps every later step", async () => {
  const stage = await startStage();
  const { ada, room } = stage;
  const job = await ada.ask(await room(), `@scribe ${playing([["crm_send", { text: "Hi" }]])}`);
  await ada.approvals();
  await ada.call("jobs_cancel", { id: job });
  const retry = (await ada.call("jobs_retry", { id: job })).id;
  await ada.jobIn(retry, "waiting");
  const [{ id }] = await ada.approvals();
  await ada.call("approvals_decide", { id, decision: "approve" });
  await ada.reply(retry);
  expect((await transcriptOf(ada, retry)).entries).toMatchObject([{ result: "Sent Hi" }, { said: {} }]);
});
