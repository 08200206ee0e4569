import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { serve } from "../fixtures/provider.ts";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";
import { startTeam } from "../jobs/team.ts";

/** The team, with ntfy scripted at the wire: it answers with `statuses` in turn, and then 200. */
async function startPush({ push, ...more } = {}) {
  const [posts, statuses] = [[], []];
  const ntfy = await serve(async (request, response) => {
    const [body, status] = [await json(request), statuses.shift() ?? 200];
    posts.push({ ...body, status, firebase: request.headers.firebase });
    if (status !== "silence") response.writeHead(status).end();
  });
  const team = await startTeam({ push: { ntfy, ...push }, ...more });
  const to = ({ topic }) => posts.filter((post) => post.topic === topic).map(({ message }) => message);
  return {
    ...{ ...team, posts, statuses, to },
    say: async (text, room = "plans") => `event ${(await team.ada.call("rooms_say", { room, text })).id}`,
    told: (subscription, messages) => eventually(() => expect(to(subscription).sort()).toEqual([...messages].sort())),
  };
}

test("a mention reaches only a subscriber who is named and may read it, without words, sender or room", {
  tags: ["R5"],
}, async () => {
  const { server, settings, ada, ben, cy, room, say, told, posts } = await startPush();
  await server.configure({ ...settings, agents: { ...settings.agents, laptop: {} } });
  await ada.call("rooms_invite", { room: "plans", member: "laptop" });
  await room("pay", { members: ["ben"] });
  await say("@ben before you subscribed");
  const [adas, bens, cys] = await Promise.all([ada, ben, cy].map((person) => person.call("push_subscribe")));
  const laptops = await server.operator.call("push_subscribe", { name: "laptop" });

  await say("@ada a note to myself, about `@ben` and ben@example.org");
  const toBen = await say("@ben @ben and @cy, the merger closes on Friday", "pay");
  await say("@laptop is not in this room", "pay");
  const toLaptop = await say("@laptop run the tests");
  await server.operator.call("users_disable", { name: "cy" });
  const last = await say("@cy has left, @ben");

  const direct = await say("No name needed", (await ada.call("rooms_direct", { person: "ben" })).name);

  await told(bens, [toBen, last, direct]);
  await told(laptops, [toLaptop]);
  for (const nobody of [adas, cys]) await told(nobody, []);
  expect(JSON.stringify(posts.map(({ topic: _, ...rest }) => rest))).not.toMatch(/merger|ada|ben|plans|pay/);
  expect(posts.map(({ firebase }) => firebase)).toEqual(["no", "no", "no", "no"]);
});

test("an approval that still waits at half its life is pushed once more", async () => {
  const { server, ada, told } = await startPush();
  const adas = await ada.call("push_subscribe");
  await ada.ask("plans", "@scribe send");
  const [{ id }] = await ada.approvals();
  await told(adas, [id]);
  server.clock.advance(13 * 3_600_000);
  await told(adas, [id, id]);
});

test("in a muted direct message only a mention is pushed", async () => {
  const { ada, ben, say, told } = await startPush();
  const bens = await ben.call("push_subscribe");
  const { name: room } = await ada.call("rooms_direct", { person: "ben" });
  await ben.call("rooms_mute", { room });
  await say("No name", room);
  await told(bens, [await say("＠ben this one", room)]);
});

test("a topic is its holder's alone, is never stored, and is replaced by subscribing anew", {
  tags: ["R5"],
}, async () => {
  const { server, settings, ada, ben, say, told } = await startPush();
  const first = await ben.call("push_subscribe");
  expect(await ben.call("push_subscribe")).toEqual(first);
  expect(first.topic).toMatch(/^wardroom-[\w-]{32}$/);
  expect(JSON.stringify(await server.sql("select * from push_subscribers"))).not.toContain(first.topic.slice(9));
  for (const name of ["push_subscribe", "push_unsubscribe"]) {
    expect((await ada.attempt(name, { name: "ben" })).status).toBe(403);
    expect((await (await server.token("scribe")).attempt(name)).status).toBe(404);
  }
  expect((await server.operator.attempt("push_subscribe", { name: "nobody" })).status).toBe(404);

  await ben.call("push_unsubscribe");
  const second = await ben.call("push_subscribe");
  await told(second, [await say("@ben hello")]);
  await told(first, []);

  await server.configure({ ...settings, push: undefined });
  expect((await ben.attempt("push_subscribe")).body.error.message).toContain("push.ntfy");
});

test("a flood of mentions is cut off and hides no approval, and a card is told once, to its approvers", async () => {
  const twice = [[1, 2].map((n) => ["files_send", { text: `${n}` }])];
  const { server, ada, ben, cy, say, told } = await startPush({ push: { perMinute: 2 }, plays: { twice } });
  const [bens, cys] = [await ben.call("push_subscribe"), await cy.call("push_subscribe")];
  const flood = [await say("@ben one"), await say("@ben two"), await say("@ben three")];
  await ben.ask("plans", "@scribe twice");
  const ids = (await ben.approvals(2)).map(({ id }) => id).sort();
  await told(bens, [flood[0], flood[1], ids[0]]);

  // As if the second call had been stored only after the first was pushed.
  await server.sql(`delete from push_approvals where id = '${ids[1]}'`);
  await server.restart();
  await told(cys, [await say("@cy after a restart")]);
  await told(bens, [flood[0], flood[1], ids[0]]);
  expect((await ada.call("approvals_list")).approvals).toEqual([]);
});

test("a busy ntfy is tried again, one that may have taken it is not, and neither holds up the room", async () => {
  const { server, ben, say, posts, statuses } = await startPush();
  await ben.call("push_subscribe");
  statuses.push(429, 200, 502);
  await say("@ben one");
  await eventually(() => {
    server.clock.advance(1000);
    expect(posts).toHaveLength(2);
  });
  await say("@ben two");
  await eventually(() => expect(server.log).toContain("ntfy answered 502"));
  expect(posts.map(({ status }) => status)).toEqual([429, 200, 502]);
  await eventually(async () => {
    const records = await server.sql("select outcome from audit where capability = 'push_send' order by seq");
    expect(records.map(({ outcome }) => outcome).sort()).toEqual([
      "error",
      "error",
      "ok",
      "started",
      "started",
      "started",
    ]);
  });
});

test("ntfy has 10 s to answer, and a mention is news for an hour", async () => {
  const { server, settings, ben, say, posts, statuses, told } = await startPush();
  const bens = await ben.call("push_subscribe");
  statuses.push("silence");
  const first = await say("@ben one");
  await eventually(() => expect(posts).toHaveLength(1));
  server.clock.advance(5000);
  await ben.call("push_status");
  expect(server.log).not.toContain("ntfy did not answer");
  server.clock.advance(5000);
  await eventually(() => expect(server.log).toContain("ntfy did not answer"));

  const { ntfy } = server.core.config.current.push;
  await server.configure({ ...settings, push: undefined });
  await say("@ben too long ago");
  server.clock.advance(60_000);
  const recent = await say("@ben not too long ago");
  server.clock.advance(59 * 60_000);
  await server.configure({ ...settings, push: { ntfy } });
  server.clock.advance(15_000);
  await told(bens, [first, recent]);
});

test("replicas tell of each mention once between them", { tags: ["R5"] }, async () => {
  const { server, settings, ada, ben, told } = await startPush({ secret: "x".repeat(32), push: { perMinute: 100 } });
  // SQLite has one server alone.
  const other = server.database ? await startWardroom({ ...settings, database: server.database }) : server;
  const bens = await ben.call("push_subscribe");
  const doors = [ada, other.as(ada.token)];
  const said = await Promise.all(
    Array.from({ length: 20 }, (_, n) => doors[n % 2].call("rooms_say", { room: "plans", text: `@ben ${n}` })),
  );
  const all = said.map(({ id }) => `event ${id}`);
  await told(bens, all);
  for (const replica of [server, other]) replica.clock.advance(15_000);
  await told(bens, [...all, `event ${(await doors[1].call("rooms_say", { room: "plans", text: "@ben last" })).id}`]);
});

test("a person sees only their own topic, and a notified event leads to its room only for a member", {
  tags: ["R5"],
}, async () => {
  const { server, settings, ada, ben, cy, room } = await startPush();
  const subscription = await ben.call("push_subscribe");
  expect(await ben.call("push_status")).toMatchObject({ available: true, subscription });
  expect(await ada.call("push_status")).toMatchObject({ available: true, subscription: null });

  await room("pay", { members: ["ben"] });
  const { id: thread } = await ada.call("rooms_say", { room: "pay", text: "Salaries" });
  const { id: event } = await ada.call("rooms_say", { room: "pay", thread, text: "@ben look" });
  expect(await ben.call("push_locate", { event })).toEqual({ room: "pay", thread });
  const [hidden, absent] = [
    await cy.attempt("push_locate", { event }),
    await cy.attempt("push_locate", { event: 9999 }),
  ];
  expect([hidden.status, hidden.body]).toEqual([404, absent.body]);

  await server.configure({ ...settings, push: undefined });
  expect(await ben.call("push_status")).toMatchObject({ available: false, subscription: null });
});

test("an address with a topic is refused, since ntfy would publish subscribers' own topics there", {
  tags: ["R5"],
}, async () => {
  await expect(startWardroom({ push: { ntfy: "http://127.0.0.1:1/alerts" } })).rejects.toThrow("without a topic");
});

test("notifications are not lost to the limit on one caller's calls", async () => {
  const { server, settings, ben, cy, say, told } = await startPush();
  const subscriptions = [await ben.call("push_subscribe"), await cy.call("push_subscribe")];
  await server.configure({ ...settings, limits: { callsPerMinute: 1 } });
  server.clock.advance(1000);
  const event = await say("@ben @cy hello");
  for (const subscription of subscriptions) await told(subscription, [event]);
});

test("a notification that waits for a busy ntfy outlives a restart, and one that was cut off is not repeated", async () => {
  const { server, ben, say, posts, statuses } = await startPush();
  await ben.call("push_subscribe");
  statuses.push(503);
  const first = await say("@ben one");
  await eventually(() => expect(server.log).toContain("Could not send to a push service"));
  const second = await say("@ben two");
  await eventually(async () => expect(await server.sql("select key from outbox")).toHaveLength(2));
  await server.stop();
  // As a server leaves it that dies during an attempt.
  await server.sql(`update outbox set "claimedUntil" = 1 where seq = (select max(seq) from outbox)`);
  await server.start();
  const third = await say("@ben three");
  await eventually(() => expect(posts).toHaveLength(3));
  expect(posts.map(({ message, status }) => `${message} ${status}`)).toEqual([
    `${first} 503`,
    `${first} 200`,
    `${third} 200`,
  ]);
  expect(posts.map(({ message }) => message)).not.toContain(second);
  expect(server.log).toContain("may have arrived");
});
