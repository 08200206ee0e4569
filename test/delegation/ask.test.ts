import { expect, test } from "vitest";
import { startA2aAgent } from "../fixtures/a2a-agent.ts";
import { toolResults } from "../fixtures/provider.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { embed } from "../library/embedded.ts";
import { ask, report, startCrew } from "./stage.ts";

const textsIn = (reply) => reply.split("\n").map((line) => JSON.parse(line).text);
const attach = async (who, room, name, text) =>
  (await who.call("attachments_add", { room, name, mediaType: "text/plain", data: btoa(text) })).id;

test("several children run at once, even of one agent, while the parent holds no worker", async () => {
  const plays = { go: [[ask("builder", "slow1"), ask("builder", "slow2"), ask("@Tester", "slow3")], report] };
  const { ada, held, children } = await startCrew(plays, { limits: { concurrency: 4 } });
  const id = await ada.ask("plans", "@lead go");
  await Promise.all(["slow1", "slow2"].map(held.reached));
  expect(await ada.jobIn(id, "waiting")).toMatchObject({
    waitingFor: "children",
    status: "Waiting for builder and tester to answer.",
  });
  for (const word of ["slow3", "slow2", "slow1"]) held.release(word);
  expect(textsIn((await ada.reply(id)).text)).toEqual(["About slow1.", "About slow2.", "About slow3."]);
  expect(await children(id)).toMatchObject(Array(3).fill({ state: "done", delegated: true, asker: "ada" }));
  expect((await ada.call("jobs_receipt", { id })).total).toMatchObject({ accuracy: "exact", tokens: { input: 500 } });
});

test("one worker and a serial room are enough for a child that asks its parent's agent back", async () => {
  const plays = { go: [[ask("builder", "back")], report], back: [[ask("lead", "details")], report] };
  const { ada, answer } = await startCrew(plays, { limits: { concurrency: 1 } });
  await ada.call("rooms_create", { name: "line", members: ["lead", "builder"], serial: true });
  expect(await answer("@lead go", "line")).toContain("About details.");
});

test("a loop of plan, build, test and fix finishes under the default limits, again and again", async () => {
  const round = (n) => [[ask("builder", `build${n}`)], [ask("tester", `test${n}`)]];
  const plays = { go: [[ask("expert", "plan")], ...Array.from({ length: 10 }, (_, n) => round(n)).flat(), "Shipped."] };
  const { answer, sentTo } = await startCrew(plays);
  expect([await answer("@lead go"), await answer("@lead go")]).toEqual(["Shipped.", "Shipped."]);
  expect(JSON.stringify(sentTo("builder")[1].messages)).toContain("About build0.");
});

test("the limits on asks and on depth give the model the cause", { tags: ["R3"] }, async () => {
  const plays = {
    many: [[ask("builder", "a"), ask("builder", "b"), ask("builder", "c")], report],
    ping: [[ask("builder", "pong")], report],
    pong: [[ask("lead", "ping")], report],
  };
  const { answer } = await startCrew(plays, { limits: { asksPerRequest: 2, hops: 1 } });
  expect(await answer("@lead many")).toContain("agents may ask each other 2 times for one request");
  expect(await answer("@lead ping")).toContain("agents may hand work on only 1 times");
});

test("a refused ask gives the model the cause, and leaves nothing in the room", async () => {
  const plays = { go: [["nobody", "lead", "tester", "laptop"].map((agent) => ask(agent, "hello")), report] };
  const agents = { tester: { askers: ["ben"] }, laptop: { bare: {} } };
  const { ada, answer } = await startCrew(plays, { agents });
  expect((await answer("@lead go")).split("\n")).toEqual([
    "Error: There is no agent named nobody.",
    "Error: An agent cannot ask itself.",
    expect.stringContaining("ada is not among its askers"),
    expect.stringContaining("laptop is not in this room"),
  ]);
  expect((await ada.read("plans")).map(({ kind }) => kind)).toEqual([undefined, "reply"]);
});

test("only a rule gives it, and only to an agent that can wait", { tags: ["G1"] }, async () => {
  const agents = { lead: { allow: [] }, laptop: { bare: { allow: ["agents_ask"] } } };
  const { server, ada, answer } = await startCrew({ go: [[ask("builder", "hello")], report] }, { agents });
  expect(await answer("@lead go")).toContain("Error: There is no capability");
  for (const caller of [ada, await server.token("laptop")])
    expect((await caller.attempt("agents_ask", { agent: "builder", text: "hello" })).status).toBe(404);
});

test("a child that fails gives the cause and the writes that it made, and cannot be retried alone", async () => {
  const refuse = (_, response) => void response.writeHead(400).end('{"error": {"message": "No."}}');
  const plays = { go: [[ask("builder", "break")], report], break: [[["files_write", {}]], refuse] };
  const { ada, children } = await startCrew(plays);
  const id = await ada.ask("plans", "@lead go");
  expect((await ada.reply(id)).text).toMatch(/^Error: builder could not finish\..* already called files_write\.$/);
  const [child] = await children(id);
  expect((await ada.attempt("jobs_retry", { id: child.id })).body.error.message).toContain("Retry that agent's job");
});

test("a child that waits for a person holds up neither the asker nor a restart", { tags: ["G3", "J4"] }, async () => {
  const plays = { go: [[ask("builder", "send")], report], send: [[["files_send", {}]], "Sent."] };
  const { server, ada, answer, tools } = await startCrew(plays, { limits: { runSeconds: 60 } });
  const id = await ada.ask("plans", "@lead go");
  const [approval] = await ada.approvals();
  expect(await answer("@lead meanwhile")).toBe("About meanwhile.");
  // Waiting for a child does not count as working.
  server.clock.advance(600_000);
  await server.restart();
  await ada.call("approvals_decide", { id: approval.id, decision: "approve" });
  expect(textsIn((await ada.reply(id)).text)).toEqual(["Sent."]);
  expect(tools.calls).toHaveLength(1);
});

test("a remote agent's question reaches the asker, and its answer the parent", async () => {
  const remote = await startA2aAgent((turn) => (turn.resumed ? `It rains in ${turn.text}.` : turn.ask("Which city?")));
  const plays = { go: [[ask("weather", "forecast")], report] };
  const { ada } = await startCrew(plays, { agents: { weather: { bare: remote.config } } });
  await ada.call("rooms_create", { name: "trip", members: ["lead", "weather"] });
  const id = await ada.ask("trip", "@lead go");
  await eventually(async () => expect((await ada.read("trip")).at(-1).text).toBe("Which city?"));
  await ada.call("rooms_say", { room: "trip", text: "Oslo" });
  expect(textsIn((await ada.reply(id)).text)).toEqual(["It rains in Oslo."]);
});

test("stopping the parent stops its children, and a retry repeats none of their writes", { tags: ["J4"] }, async () => {
  const plays = { go: [[ask("builder", "work")], report], work: [[["files_write", {}]], [["files_send", {}]]] };
  const { ada, tools, children } = await startCrew(plays);
  const id = await ada.ask("plans", "@lead go");
  await ada.approvals();
  await ada.call("jobs_cancel", { id });
  await ada.approvals(0);
  expect(await children(id)).toMatchObject([{ state: "cancelled" }]);
  const { text } = await ada.reply((await ada.call("jobs_retry", { id })).id);
  expect(text).toMatch(/builder's job was cancelled\..* already called files_write/);
  expect(tools.calls).toHaveLength(1);
});

test("removing the parent's agent from the room stops its children too", async () => {
  const { ada, held, children } = await startCrew({ go: [[ask("expert", "slow")]] });
  const id = await ada.ask("plans", "@lead go");
  await held.reached("slow");
  await ada.call("rooms_remove", { room: "plans", member: "lead" });
  expect(await children(id)).toMatchObject([{ state: "cancelled" }]);
});

test("steering the parent stops its children, and reaches it at once", async () => {
  const { ada, held, sentTo } = await startCrew({ go: [[ask("builder", "slow")]] });
  const id = await ada.ask("plans", "@lead go");
  await held.reached("slow");
  await ada.call("jobs_steer", { id, text: "never mind" });
  await ada.reply(id);
  const last = sentTo("lead").at(-1);
  expect(toolResults(last)).toEqual([expect.stringContaining("ada changed the request")]);
  expect(JSON.stringify(last.messages)).toContain("never mind");
  await eventually(() => expect(held.cut).toEqual(["slow"]));
});

test("a child's answer starts no job, whomever it mentions", async () => {
  const plays = { go: [[ask("builder", "loud @tester")], "Done."], loud: ["@lead @tester look!"] };
  const { server, answer } = await startCrew(plays);
  await answer("@lead go");
  expect(await server.sql("select agent from jobs order by seq")).toEqual([{ agent: "lead" }, { agent: "builder" }]);
});

test("a guest gets the request and its files, and nothing else of the room", { tags: ["R1"] }, async () => {
  const open = (ids) => ["rooms_open", { ids }];
  const plays = { go: [[ask("expert", "pry")], [ask("expert", "again")], report] };
  const { ada, answer, sentTo } = await startCrew(plays);
  const { name: room } = await ada.call("rooms_private", { agent: "lead" });
  await answer("secret walrus", room);
  const [{ id: secret }] = await ada.read(room);
  const file = await attach(ada, room, "terms.txt", "thirty days");
  plays.pry = [[open([secret]), ["rooms_read", { room }], open([file])], "Pried."];
  await answer("go and check these terms", room, { attachments: [file] });

  const [first, second, third] = sentTo("expert");
  expect(JSON.stringify(first.messages)).toMatch(/go and check these terms.*thirty days/);
  expect(toolResults(second)).toEqual([
    expect.stringContaining("no such message"),
    expect.stringContaining("There is no room"),
    expect.stringContaining("thirty days"),
  ]);
  expect(JSON.stringify(third.messages)).toContain("Pried.");
  expect(JSON.stringify(sentTo("expert"))).not.toContain("walrus");
  expect(sentTo("lead")[0].messages[0].content).toContain('"expert":"Knows the law."');
  expect((await ada.call("rooms_list")).rooms.find(({ name }) => name === room).members).toEqual(["ada", "lead"]);
});

test("a guest reaches neither the room's blackboard, nor its follow-ups, nor its people", {
  tags: ["R1"],
}, async () => {
  const plays = { go: [[ask("expert", "pry")], report] };
  const agents = { expert: { allow: ["board_*", "triggers_*"] } };
  const { ada, answer, sentTo } = await startCrew(plays, { agents });
  await ada.call("board_set", { room: "plans", key: "mascot", value: "walrus" });
  const { id } = await ada.call("triggers_add", { room: "plans", text: "Feed the walrus.", cron: "@yearly" });
  const calls = [
    ["board_get", { key: "mascot" }],
    ["board_list", {}],
    ["board_set", { key: "mascot", value: "seal" }],
    ["triggers_list", {}],
    ["triggers_cancel", { id }],
    ["triggers_add", { text: "Again.", cron: "@yearly" }],
  ];
  plays.pry = [calls, "Pried."];
  await answer("@lead go");

  const last = sentTo("expert").at(-1);
  expect(toolResults(last)).toEqual(
    ["no key", '"keys":[]', "Error", '"triggers":[]', "no such follow-up", "only a guest"].map((text) =>
      expect.stringContaining(text),
    ),
  );
  expect(last.messages[0].content).not.toMatch(/"ben"|Writing @/);
  expect(await ada.call("board_get", { room: "plans", key: "mascot" })).toMatchObject({ value: "walrus" });
});

test("a parent that is retried can pass on a file from an answer that it had before", async () => {
  const passOn = (body) => [ask("tester", "check", { files: [JSON.parse(toolResults(body)[0]).files[0].id] })];
  const plays = {
    go: [[ask("builder", "make")], [ask("expert", "slow")], passOn, report],
    make: [[["attachments_write", { name: "sum.py", text: "print(1 + 1)" }]], "Made."],
  };
  const { ada, held, sentTo } = await startCrew(plays);
  const id = await ada.ask("plans", "@lead go");
  await held.reached("slow");
  await ada.call("jobs_cancel", { id });
  expect((await ada.reply((await ada.call("jobs_retry", { id })).id)).text).toContain("About check.");
  expect(JSON.stringify(sentTo("tester")[0].messages)).toContain("print(1 + 1)");
});

test("a parent goes on if its child's record was deleted during a long pause", async () => {
  const { server, ada, held, children } = await startCrew({ go: [[ask("builder", "slow")], report] });
  const id = await ada.ask("plans", "@lead go");
  await held.reached("slow");
  await ada.jobIn(id, "waiting");
  await server.operator.call("pauses_add", { agent: "lead", reason: "It is under review." });
  held.release("slow");
  await eventually(async () => expect(await children(id)).toMatchObject([{ state: "done" }]));
  // This is what the sweep does after limits.finishedJobDays.
  await server.sql("delete from jobs where agent = 'builder'");
  await server.operator.call("pauses_remove", { agent: "lead" });
  expect((await ada.reply(id)).text).toContain("has been deleted");
});

test("a file from one answer can be passed on, and deleting the request keeps it", async () => {
  const passOn = (body) => [ask("tester", "check", { files: [JSON.parse(toolResults(body)[0]).files[0].id] })];
  const plays = {
    go: [[ask("builder", "make")], passOn, [ask("tester", "other", { files: ["att_none"] })], report],
    make: [[["attachments_write", { name: "sum.py", text: "print(1 + 1)" }]], "Made."],
  };
  const { ada, answer, sentTo } = await startCrew(plays);
  expect(await answer("@lead go")).toContain('came with the file "att_none"');
  expect(JSON.stringify(sentTo("tester")[0].messages).match(/print\(1 \+ 1\)/g)).toHaveLength(1);
  const request = (await ada.read("plans")).findLast(({ kind }) => kind === "request");
  await ada.call("rooms_delete", { room: "plans", id: request.id });
  expect(atob((await ada.call("attachments_get", { id: request.attachments[0].id })).data)).toBe("print(1 + 1)");
});

test("a child reads nothing above its parent's ceiling, or that the room may not read", { tags: ["K3"] }, async () => {
  const search = [[["knowledge_search", { query: "walrus" }]], report];
  const plays = { go: [[ask("expert", "search")], report], search };
  const agents = { lead: { ceiling: "public" }, expert: { allow: ["knowledge_search"] } };
  const { server, ada, answer } = await startCrew(plays, { agents });
  const add = (source, classification, readers) =>
    server.operator.call("knowledge_add", { source, text: `The walrus of ${source}.`, classification, readers });
  await add("open", "public", ["everyone"]);
  await add("inside", "internal", ["everyone"]);
  await add("own", "public", ["ada"]);
  const found = (text) => ["open", "inside", "own"].filter((source) => text.includes(`walrus of ${source}`));
  expect(found(await answer("@lead go"))).toEqual(["open"]);
  expect(found(await answer("go", (await ada.call("rooms_private", { agent: "lead" })).name))).toEqual(["open", "own"]);
});

test("children spend their parent's budget for the job", { tags: ["M2"] }, async () => {
  const plays = { go: [...Array.from({ length: 40 }, (_, n) => [ask("builder", `part${n}`)]), "Done."] };
  const { server, ada } = await startCrew(plays, { budgets: { job: { tokens: 8000 } } });
  const id = await ada.ask("plans", "@lead go");
  await ada.jobIn(id, "denied");
  const { total, children } = await ada.call("jobs_receipt", { id });
  expect(children.length).toBeGreaterThan(1);
  expect(total.tokens.input + total.tokens.output).toBeLessThanOrEqual(8000);
  expect(await server.sql('select id from jobs where "finishedAt" is null')).toEqual([]);
});

test("a function agent asks several agents at once", async () => {
  const lead = async ({ call }) => {
    const answers = await Promise.all(["a", "b"].map((text) => call("agents_ask", { agent: "echo", text })));
    return answers.map(({ text }) => text).join(" ");
  };
  const config = { agents: { lead: { allow: ["agents_ask"], trusted: true } } };
  const { ada } = await embed({ agents: { lead, echo: ({ text }) => text.toUpperCase() }, config });
  await ada.call("rooms_create", { name: "plans", members: ["lead", "echo"] });
  await ada.call("rooms_say", { room: "plans", text: "@lead go" });
  await eventually(async () =>
    expect((await ada.call("rooms_read", { room: "plans" })).events.at(-1)).toMatchObject({ text: "A B" }),
  );
});
