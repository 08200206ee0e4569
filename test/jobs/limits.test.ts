import { expect, test } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../src/kernel/clock.ts";
import { WorkerShares } from "../../src/kernel/jobs/worker-shares.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { startTeam } from "./team.ts";

test("a room's queue fills before the server's, and each overflow is a recorded denial", { tags: ["J2"] }, async () => {
  const { server, ada, room, held, notices } = await startTeam({ limits: { concurrency: 1, roomQueue: 2, queue: 3 } });
  await room("ops");
  await ada.ask("plans", "@scribe slow");
  await held.reached("slow");
  const say = (room, text) => ada.call("rooms_say", { room, text });
  await say("plans", "@scribe one");
  const full = await say("plans", "@scribe @clerk two");
  expect(full.jobs).toMatchObject([{ agent: "scribe" }]);
  expect(full.suppressed).toMatchObject([
    { target: "clerk", limit: "roomQueue", reason: expect.stringContaining("limits.roomQueue is 2") },
  ]);
  const last = await ada.ask("ops", "@scribe three");
  expect((await say("ops", "@scribe four")).suppressed[0].reason).toContain("limits.queue is 3");
  expect((await say("plans", "@scribe five")).suppressed[0].reason).toContain("limits.roomQueue");

  const denied = await ada.jobIn(full.suppressed[0].job, "denied");
  expect(denied.status).toMatch(/^clerk did not take this job\. This room's queue is full .* Ask again/);
  expect(await notices(denied.id)).toEqual([denied.status]);
  expect(await server.sql("select job from audit where capability = 'job' and outcome = 'denied'")).toHaveLength(3);

  held.release("slow");
  await ada.reply(last);
  await ada.reply(await ada.ask("plans", "@scribe six"));
});

test("a server runs no more jobs at once than its concurrency, and a waiting job takes no place", {
  tags: ["J2"],
}, async () => {
  const { ada, ben, cy, held, asked } = await startTeam({ limits: { concurrency: 2 } });
  const waiting = await ada.ask("plans", "@clerk send");
  await ada.jobIn(waiting, "waiting");
  await Promise.all([ada.ask("plans", "@scribe slow1"), ben.ask("plans", "@scribe slow2")]);
  await Promise.all([held.reached("slow1"), held.reached("slow2")]);
  const third = await cy.ask("plans", "@scribe third");
  await ada.call("approvals_decide", { id: (await ada.approvals())[0].id, decision: "approve" });
  for (const id of [third, waiting])
    expect((await cy.call("jobs_get", { id })).status).toBe("Queued for a free worker.");
  expect(asked).not.toContain("third");
  held.release("slow1");
  await Promise.all([cy.reply(third), ada.reply(waiting)]);
});

test("a model that never stops calling tools is stopped at the cap on steps", { tags: ["J2"] }, async () => {
  const look = [["files_look", {}]];
  const plays = { loop: Array(50).fill(look), short: [look, look] };
  const { server, ada, provider, tools } = await startTeam({ plays, limits: { stepsPerJob: 5 } });
  const { id, status } = await ada.jobIn(await ada.ask("plans", "@scribe loop"), "failed");
  expect(status).toContain("its limit of 5 steps (limits.stepsPerJob)");
  expect([provider.requests.length, tools.calls.length]).toEqual([3, 2]);
  expect(await server.sql(`select 1 from audit where job = '${id}' and outcome = 'denied'`)).not.toEqual([]);
  await ada.reply(await ada.ask("plans", "@scribe short"));
});

test("past the cap on controls a job opens no more approvals, its model and room are told why, and it fails", {
  tags: ["J2"],
}, async () => {
  const plays = { many: [[1, 2].map((n) => ["files_send", { n }]), [["files_send", { n: 1 }]]] };
  const { server, ada, provider, tools, notices } = await startTeam({ plays, limits: { controlsPerJob: 2 } });
  const job = await ada.ask("plans", "@scribe many");
  await ada.jobIn(job, "waiting");
  server.clock.advance(25 * 3_600_000);
  expect((await ada.jobIn(job, "failed")).status).toContain("limits.controlsPerJob");
  expect(await notices(job)).toContainEqual(expect.stringMatching(/^The job reached its limit of 2 .* did not run\.$/));
  expect(tools.calls).toEqual([]);
  expect(provider.requests.at(-1).messages.at(-1).content).toContain("limits.controlsPerJob");
});

test("a job is stopped at its run time, which does not count the wait for a person", { tags: ["J2"] }, async () => {
  const { server, ada, held } = await startTeam({ limits: { runSeconds: 60 } });
  const [patient, slow] = [await ada.ask("plans", "@clerk send"), await ada.ask("plans", "@scribe slow")];
  await Promise.all([ada.jobIn(patient, "waiting"), held.reached("slow")]);
  server.clock.advance(45 * SECOND);
  await ada.reply(await ada.ask("plans", "@clerk meanwhile"));
  await ada.jobIn(slow, "running");
  server.clock.advance(15 * SECOND);
  expect((await ada.jobIn(slow, "failed")).status).toBe(
    `scribe could not finish. It ran past its limit of 60 s (limits.runSeconds). To try again, retry the job or mention it again.`,
  );
  await eventually(() => expect(held.cut).toEqual(["slow"]));
  await ada.call("approvals_decide", { id: (await ada.approvals())[0].id, decision: "approve" });
  await ada.reply(patient);
});

test("a flood of mentions is bounded per sender and per room, and the sender is told", { tags: ["R3"] }, async () => {
  const { server, ada, ben } = await startTeam({ limits: { jobsPerMinutePerSender: 2, jobsPerMinutePerRoom: 3 } });
  const say = (person) => person.call("rooms_say", { room: "plans", text: "@scribe @clerk hello" });
  expect((await say(ada)).jobs).toHaveLength(2);
  const flood = await say(ada);
  expect(flood.jobs).toEqual([]);
  expect(flood.suppressed[0].reason).toContain("ada may start 2 jobs a minute");
  expect(await say(ben)).toMatchObject({
    jobs: [{ agent: "scribe" }],
    suppressed: [
      {
        target: "clerk",
        limit: "jobsPerMinutePerRoom",
        reason: expect.stringContaining("a room may start 3 jobs a minute"),
      },
    ],
  });
  server.clock.advance(MINUTE);
  expect((await say(ada)).jobs).toHaveLength(2);
});

test.for([
  ["the room's rate", { jobsPerMinutePerRoom: 2 }, "jobsPerMinutePerRoom"],
  ["the room's full queue", { roomQueue: 1 }, "roomQueue"],
])("a mention that %s refuses does not spend the sender's allowance", async ([, limits, limit]) => {
  const { ada, ben, room, held } = await startTeam({ limits: { jobsPerMinutePerSender: 2, ...limits } });
  await room("other");
  const say = (person, room, text) => person.call("rooms_say", { room, text });
  await say(ben, "plans", "@scribe slow");
  await held.reached("slow");
  await say(ben, "plans", "@scribe hello");
  for (let tries = 0; tries < 3; tries++) {
    expect((await say(ada, "plans", "@scribe hello")).suppressed).toMatchObject([{ limit }]);
  }
  expect((await say(ada, "other", "@scribe hello")).suppressed).toEqual([]);
  held.release("slow");
});

test("a message that is undone and runs again spends the sender's allowance once", async () => {
  // On PostgreSQL, the second job is past one commit's share of this queue, so the message starts again alone.
  const { ada } = await startTeam({ limits: { jobsPerMinutePerSender: 2, queue: 32 } });
  const { jobs, suppressed } = await ada.call("rooms_say", { room: "plans", text: "@scribe @clerk hello" });
  expect([jobs.length, suppressed]).toEqual([2, []]);
});

test("someone who may not ask an agent cannot spend the room's allowance on it", async () => {
  const agents = { scribe: { model: "main", askers: ["ada"] } };
  const { ada, ben } = await startTeam({ agents, limits: { jobsPerMinutePerRoom: 1 } });
  const say = (person) => person.call("rooms_say", { room: "plans", text: "@scribe hello" });
  expect((await say(ben)).suppressed[0].reason).toContain("not among its askers");
  expect((await say(ada)).suppressed).toEqual([]);
});

const rally = { ping: ["@clerk pong"], pong: ["@scribe ping"] };
const suppression = (person) =>
  eventually(async () => {
    const notice = (await person.read("plans")).find(({ kind }) => kind === "suppressed");
    return notice.text;
  });

test("two agents that mention each other stop at the hop limit, and the receipt has the tree and its total", {
  tags: ["R3", "A3"],
}, async () => {
  const { ada, asked } = await startTeam({ plays: rally });
  const id = await ada.ask("plans", "@scribe ping");
  expect(await suppression(ada)).toBe("scribe was not asked: agents may hand work on only 3 times (limits.hops).");
  expect(asked).toEqual(["ping", "pong", "ping", "pong"]);

  const node = (agent, jobs, children) => ({
    ...{ agent, asker: "ada", state: "done", tokens: { input: 100, output: 10 }, costUsd: 0.00045, children },
    total: { tokens: { input: 100 * jobs, output: 10 * jobs }, costUsd: (45 * jobs) / 1e5, accuracy: "exact" },
  });
  expect(await ada.call("jobs_receipt", { id })).toMatchObject(
    node("scribe", 4, [node("clerk", 3, [node("scribe", 2, [node("clerk", 1, [])])])]),
  );
});

test("one agent may mention another only so often in an hour, over all its jobs", { tags: ["R3"] }, async () => {
  const { server, ada, asked } = await startTeam({
    plays: { ping: ["@clerk fine"] },
    limits: { agentMentionsPerHour: 1 },
  });
  const ping = async () => ada.reply(await ada.ask("plans", "@scribe ping"));
  expect((await ping()).jobs).toHaveLength(1);
  expect((await ping()).suppressed[0].reason).toContain("scribe may mention it 1 times an hour");
  await eventually(() => expect(asked).toContain("fine"));
  server.clock.advance(HOUR);
  expect((await ping()).jobs).toHaveLength(1);
});

test("ten unknown names in a message get a hint, and the eleventh none", async () => {
  const { ada } = await startTeam();
  const names = Array.from({ length: 11 }, (_, n) => `scribe${n}`);
  const { suppressed } = await ada.call("rooms_say", { room: "plans", text: `@${names.join(" @")}` });
  expect(suppressed).toEqual(
    names.slice(0, 10).map((target) => ({ target, reason: expect.stringContaining("Did you mean scribe?") })),
  );
});

test("a job stays with its silent server until the lease ends, and is then taken over", { tags: ["J3"] }, async () => {
  const { server, ada, held, asked } = await startTeam({ limits: { leaseSeconds: 600 } });
  const job = await ada.ask("plans", "@scribe slow");
  await held.reached("slow");
  // As if another server had claimed it, and then died.
  await server.sql("update jobs set generation = generation + 1");
  server.clock.advance(580 * SECOND);
  await ada.reply(await ada.ask("plans", "@clerk meanwhile"));
  await eventually(() => expect(held.cut).toEqual(["slow"]));
  expect(asked).toEqual(["slow", "meanwhile"]);
  held.release("slow");
  server.clock.advance(20 * SECOND);
  expect((await ada.reply(job)).text).toBe("About slow.");
});

test("an agent takes seven eighths of the workers, and leaves one for each agent that has none", () => {
  const taken = (agents, concurrency, ...hanging) => {
    const config = {
      agents: Object.fromEntries([...agents].map((name) => [name, { model: "main" }])),
      limits: { concurrency },
    };
    const shares = new WorkerShares(config, { pushing: () => ({}), pullingAgents: () => [] }, []);
    return hanging.map((name) => {
      let count = 0;
      for (; !shares.mustWait(name); count++) shares.take(name);
      return count;
    });
  };
  expect(taken("a", 64, "a")).toEqual([64]);
  expect(taken("abc", 64, ..."abc")).toEqual([56, 7, 1]);
  expect(taken("abcdefghijklmnopq", 64, ..."abcdefghijklmnopq")).toEqual([48, ...Array(16).fill(1)]);
});
