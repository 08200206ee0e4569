import { expect, test } from "vitest";
import { DAY, SECOND } from "../../src/kernel/clock.ts";
import { withCoder } from "../acp/room.ts";
import { latch, longTask, startA2aAgent } from "../fixtures/a2a-agent.ts";
import { roomWith } from "../fixtures/a2a-room.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { startFleet } from "./fleet.ts";

const onHold = (client, id) =>
  eventually(async () => {
    const job = await client.call("jobs_get", { id });
    expect(job.waitingFor).toBe("pause");
    return job;
  });

const chat = (client, word) =>
  client.request("/v1/chat/completions", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ model: "main", stream: true, messages: [{ role: "user", content: word }] }),
  });

test("pausing an agent cuts its model call, holds its jobs across a restart, and resuming finishes them in order", {
  tags: ["G8"],
}, async () => {
  const { server, ada, laptop, held, asked, notices, take } = await startFleet();
  const running = await ada.ask("plans", "@scribe slow");
  await held.reached("slow");
  await server.operator.call("pauses_add", { agent: "scribe", reason: "under review" });
  expect((await onHold(ada, running)).status).toContain("paused scribe (under review)");
  await server.operator.call("pauses_add", { agent: "scribe", reason: "until Monday" });
  expect((await onHold(ada, running)).status).toContain("paused scribe (until Monday)");
  await eventually(() => expect(held.cut).toEqual(["slow"]));
  const later = await ada.ask("plans", "@scribe later");
  await ada.ask("plans", "@laptop another agent");
  expect(await take()).toHaveLength(1);

  held.release("slow");
  await server.restart();
  // The tool server has started, so that the jump cannot time it out.
  await laptop.call("files_look");
  server.clock.advance(DAY);
  await onHold(ada, running);
  expect(asked).toEqual(["slow"]);
  await server.operator.call("pauses_remove", { agent: "scribe" });
  await ada.reply(later);
  expect((await ada.reply(running)).text).toBe("About slow.");
  expect(asked).toEqual(["slow", "slow", "later"]);
  expect(await notices(running)).toEqual([expect.stringContaining("on hold")]);
});

test("a job that a pause holds counts as queued", { tags: ["J2"] }, async () => {
  const { server, ada, ben, held } = await startFleet({ limits: { roomQueue: 2 } });
  await ada.ask("plans", "@scribe slow");
  await held.reached("slow");
  await server.operator.call("pauses_add", { agent: "scribe" });
  await ben.ask("plans", "@scribe second");
  await expect(ben.ask("plans", "@scribe third")).rejects.toThrow("limits.roomQueue is 2");
});

test("a write that was sent gets its answer, the next waits for the resume, and neither is repeated", {
  tags: ["G8", "J4"],
}, async () => {
  const plays = {
    both: [
      [
        ["files_wait", {}],
        ["files_write", {}],
      ],
      "Both ran.",
    ],
  };
  const { server, ada, held, tools } = await startFleet({ plays });
  const job = await ada.ask("plans", "@scribe both");
  await held.reached("wait");
  await server.operator.call("pauses_add", { everything: true });
  held.release("wait");
  await onHold(ada, job);
  expect([tools.calls.length, held.cut]).toEqual([1, []]);
  await server.operator.call("pauses_remove", { everything: true });
  expect((await ada.reply(job)).text).toBe("Both ran.");
  expect((await ada.call("jobs_receipt", { id: job })).calls).toEqual([
    { name: "files_wait", outcome: "ok" },
    { name: "files_write", outcome: "ok" },
  ]);
});

test("a call that is approved during a pause runs only after it", { tags: ["G8"] }, async () => {
  const { server, ada, tools } = await startFleet();
  const job = await ada.ask("plans", "@scribe send");
  const [{ id }] = await ada.approvals();
  await server.operator.call("pauses_add", { everything: true });
  await ada.call("approvals_decide", { id, decision: "approve" });
  await onHold(ada, job);
  expect(tools.calls).toEqual([]);
  await server.operator.call("pauses_remove", { everything: true });
  await ada.jobIn(job, "done");
  expect(tools.calls).toHaveLength(1);
});

test("a paused standing agent loses its calls and its stream, sees why, and gets its mentions back", {
  tags: ["G8"],
}, async () => {
  const { server, ada, laptop, desk, held, take, answer, aside } = await startFleet();
  const jobs = [await ada.ask("plans", "@laptop taken")];
  const [mention] = await take();
  const stream = await laptop.subscribe({ mentions: "0" });
  const underWay = chat(laptop, "slow").catch(() => "cut");
  await held.reached("slow");
  await server.operator.call("pauses_add", { agent: "laptop", reason: "runaway" });
  jobs.push(await aside("@laptop meanwhile"));

  expect(await underWay).toBe("cut");
  await eventually(() => expect([held.cut, stream.ended]).toEqual([["slow"], true]));
  const refusal = { status: 503, body: { error: { message: expect.stringContaining("runaway") } } };
  for (const attempt of [answer(mention), laptop.attempt("rooms_wait"), laptop.attempt("files_look")])
    expect(await attempt).toMatchObject(refusal);
  expect((await chat(laptop, "again")).status).toBe(503);
  const reasons = async (client) =>
    (await (await client.request("/rpc")).json()).capabilities.map((it) => it.unavailable);
  expect(new Set(await reasons(laptop))).toEqual(new Set([expect.stringContaining("runaway")]));
  expect(new Set(await reasons(desk))).toEqual(new Set([undefined]));

  await server.operator.call("pauses_remove", { agent: "laptop" });
  expect((await take()).map(({ job }) => job)).toEqual(jobs);
  expect((await answer(mention)).status).toBe(200);
});

test("a paused room stops its agents alone, and a job stays held until every pause over it has ended", {
  tags: ["G8"],
}, async () => {
  const { server, ada, laptop, room, take, asked } = await startFleet();
  await room("other");
  const offered = await ada.ask("plans", "@laptop hello");
  await server.operator.call("pauses_add", { room: "plans" });
  const job = await ada.ask("plans", "@scribe here");
  await ada.reply(await ada.ask("other", "@scribe there"));
  expect(await take({ seconds: 0 })).toEqual([]);
  expect((await laptop.attempt("rooms_say", { room: "plans", text: "Hello" })).status).toBe(503);
  await laptop.call("rooms_say", { room: "other", text: "Hello" });

  await server.operator.call("pauses_add", { agent: "scribe" });
  const { pauses } = await server.operator.call("pauses_remove", { room: "plans" });
  expect(pauses).toMatchObject([{ agent: "scribe" }]);
  expect(await take()).toMatchObject([{ job: offered }]);
  expect([(await onHold(ada, job)).status, asked]).toEqual([expect.stringContaining("paused scribe"), ["there"]]);
  await server.operator.call("pauses_remove", { agent: "scribe" });
  await ada.reply(job);
});

test("with everything paused, people read and speak, tools and models stop, and only an admin resumes", {
  tags: ["G8"],
}, async () => {
  const { server, ada } = await startFleet({ people: { allow: ["files_*"], models: ["main"] } });
  const root = await server.person("root", { admin: true });
  const model = await server.token("root", { forModel: true });
  expect((await ada.attempt("pauses_add", { everything: true })).status).toBe(404);
  for (const [input, status] of [
    [{}, 400],
    [{ agent: "scribe", room: "plans" }, 400],
    [{ agent: "ada" }, 404],
    [{ room: "none" }, 404],
  ])
    expect((await root.attempt("pauses_add", input)).status).toBe(status);
  await root.call("pauses_add", { everything: true });

  await ada.call("rooms_say", { room: "plans", text: "Still here." });
  expect(await ada.read("plans")).toHaveLength(1);
  for (const attempt of [ada.attempt("files_look"), model.attempt("rooms_list"), chat(ada, "hello")])
    expect((await attempt).status).toBe(503);
  for (const other of [ada, model])
    expect((await other.attempt("pauses_remove", { everything: true })).status).toBe(404);
  await root.call("pauses_remove", { everything: true });
  await ada.call("files_look");
});

test("a pause ends a coding agent's process, and its job says that the outcome is unknown", {
  tags: ["G8"],
}, async () => {
  const { server, ada, coder, ask } = await withCoder([{ ask: "make" }]);
  const job = await ask();
  await ada.jobIn(job, "waiting");
  await server.operator.call("pauses_add", { room: "dev" });
  expect((await ada.jobIn(job, "ambiguous")).status).toContain("which ended its process");
  await eventually(() => expect(coder.alive()).toEqual([]));
});

test("a remote task's reply waits for the resume, and a cancel reaches the remote agent during a pause", {
  tags: ["G8"],
}, async () => {
  const finish = latch();
  const agent = await startA2aAgent(longTask(finish));
  const { server, ada, ask, hurry, said } = await roomWith(agent.config);
  const { id: thread } = await ada.call("rooms_say", { room: "plans", text: "Another lane" });
  const [kept, cancelled] = [await ask(), await ask("go", { thread })];
  await eventually(() => expect(new Set(agent.gets.map(({ id }) => id)).size).toBe(2));
  await server.operator.call("pauses_add", { everything: true });
  await ada.call("jobs_cancel", { id: cancelled });
  await eventually(() => expect(agent.cancels).toHaveLength(1));
  finish.open("At last.");
  server.clock.advance(30 * SECOND);
  await onHold(ada, kept);
  expect(await said("reply")).toEqual([]);
  await server.operator.call("pauses_remove", { everything: true });
  await hurry(kept, SECOND, "done");
  expect([await said("reply"), agent.sends.length]).toEqual([["At last."], 2]);
});
