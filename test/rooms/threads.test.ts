import { expect, test } from "vitest";
import { HOUR } from "../../src/kernel/clock.ts";
import { startProvider } from "../fixtures/provider.ts";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";

const room = "plans";

async function team(settings) {
  const server = await startWardroom(settings);
  const [ada, ben, cy] = [await server.person("ada"), await server.person("ben"), await server.person("cy")];
  await ada.call("rooms_create", { name: room, members: ["ben", "cy"] });
  const say = async (who, text, thread) => (await who.call("rooms_say", { room, text, thread })).id;
  return { server, ada, ben, cy, say };
}

const counts = async (who) => (await who.call("rooms_unread")).rooms.flatMap((it) => [it.unread, it.mentions]);
const followed = async (who, input) =>
  (await who.call("rooms_threads", input)).threads.map(({ root, latest, replies }) => [
    root.text,
    latest.text,
    replies,
  ]);
const mentions = async (who) => (await who.call("rooms_mentions")).results.map(({ excerpt }) => excerpt);

test("a thread has its own read mark, and counts only for those who follow it", async () => {
  const { ada, ben, cy, say } = await team();
  const thread = await say(ada, "Plan");
  const first = await say(ben, "One", thread);
  await say(ben, "Two", thread);
  const id = await say(ben, "Elsewhere");
  for (const who of [ada, cy]) await who.call("rooms_seen", { room, id, main: true });
  expect([await counts(ada), await counts(cy)]).toEqual([
    [2, 0],
    [0, 0],
  ]);

  await say(ben, "@Cy-- look", thread);
  await say(ben, "Later");
  expect(await counts(cy)).toEqual([2, 1]);
  await cy.call("rooms_seen", { room, id: 10 ** 12, thread });
  await ada.call("rooms_seen", { room, id: first, thread });
  expect([await counts(ada), await counts(cy)]).toEqual([
    [3, 0],
    [1, 0],
  ]);
  await ada.call("rooms_seen", { room, id: 10 ** 12 });
  expect(await counts(ada)).toEqual([0, 0]);
  expect((await ada.attempt("rooms_seen", { room, id, thread, main: true })).status).toBe(400);

  const { name: direct } = await ada.call("rooms_direct", { person: "cy" });
  const { id: root } = await ada.call("rooms_say", { room: direct, text: "Lunch?" });
  await ada.call("rooms_say", { room: direct, text: "At noon", thread: root });
  expect((await followed(cy))[0]).toEqual(["Lunch?", "At noon", 1]);
});

test("a person follows and unfollows, and only a mention or their own reply draws them back", async () => {
  const { ada, ben, cy, say } = await team();
  const [older, thread] = [await say(ada, "Older"), await say(ada, "Plan")];
  const reply = await say(ben, "One", thread);
  await cy.call("rooms_follow", { room, thread });
  await ada.call("rooms_follow", { room, thread, on: false });
  await cy.call("rooms_seen", { room, id: thread, main: true });
  const second = await say(ben, "Two", thread);
  await cy.call("rooms_follow", { room, thread });
  expect([await counts(ada), await counts(cy), await followed(ada)]).toEqual([[0, 0], [1, 0], []]);

  await ben.call("rooms_edit", { room, id: second, text: "Two, @ada" });
  expect([await counts(ada), await mentions(ada)]).toEqual([[1, 1], ["Two, @ada"]]);
  await ben.call("rooms_edit", { room, id: second, text: "Two, `@ada`, ada and @adam" });
  expect([await counts(ada), await mentions(ada)]).toEqual([[1, 0], []]);

  const before = await say(ben, "Revived", older);
  expect(await ada.call("rooms_threads", { limit: 1 })).toMatchObject({
    threads: [{ root: { id: older } }],
    more: true,
  });
  expect(await followed(ada, { before })).toEqual([["Plan", "Two, `@ada`, ada and @adam", 2]]);
  expect(await followed(ada, { thread: older })).toEqual([["Older", "Revived", 1]]);
  expect((await ada.attempt("rooms_follow", { room, thread: reply })).status).toBe(404);
});

test("an edit that mentions nobody new draws nobody back into a thread", async () => {
  const { ada, ben, cy, say } = await team();
  const thread = await say(ada, "Plan");
  const id = await say(ben, "@cy teh plan", thread);
  for (const who of [ben, cy]) await who.call("rooms_follow", { room, thread, on: false });
  await ben.call("rooms_edit", { room, id, text: "@cy the plan" });
  expect([await followed(ben), await followed(cy)]).toEqual([[], []]);
});

test("marking a room as seen up to its newest clears its threads too", async () => {
  const { ada, ben, say } = await team();
  const thread = await say(ada, "Plan");
  const [inMain, inThread] = [await say(ben, "Elsewhere"), await say(ben, "@ada one", thread)];
  const [unread] = (await ada.call("rooms_unread")).rooms;
  expect(unread).toMatchObject({ newest: inThread, unread: 2, main: { newest: inMain, unread: 1, mentions: 0 } });
  await ada.call("rooms_seen", { room, id: unread.newest });
  expect(await counts(ada)).toEqual([0, 0]);
});

test("a message that holds only a file stays unread when it is pinned, until it is deleted", async () => {
  const { ada, ben } = await team();
  const file = await ben.call("attachments_add", { room, name: "plan.txt", text: "Ship." });
  const { id } = await ben.call("rooms_say", { room, text: "", attachments: [file.id] });
  await ben.call("rooms_pin", { room, id });
  expect(await counts(ada)).toEqual([1, 0]);
  await ben.call("rooms_delete", { room, id });
  expect(await counts(ada)).toEqual([0, 0]);
});

test("an asker follows the thread in which an agent answers, and so does whoever the answer mentions", async () => {
  const { model } = await startProvider(() => "Ask @cy.");
  const { server, ada, ben, cy, say } = await team({ models: { main: model }, agents: { scribe: { model: "main" } } });
  await ada.call("rooms_invite", { room, member: "scribe" });
  const thread = await say(ada, "Plan");
  const { jobs } = await ben.call("rooms_say", { room, text: "@scribe who knows?", thread });
  await ben.reply(jobs[0].id);
  for (const who of [ada, ben, cy]) expect(await followed(who)).toEqual([["Plan", "Ask @cy.", 2]]);
  expect(await server.sql("select handle from thread_follows")).toHaveLength(3);
});

test("mentions and threads end with a membership, and with retention", { tags: ["R1"] }, async () => {
  const { server, ada, ben, say } = await team();
  const outsider = await server.person("dee");
  const thread = await say(ada, "Plan");
  await say(ada, "@ben and @dee, look", thread);
  const all = async (who) => [await mentions(who), await followed(who), await counts(who)];
  expect(await mentions(ben)).toHaveLength(1);
  expect((await outsider.attempt("rooms_follow", { room, thread })).status).toBe(404);
  await ada.call("rooms_remove", { room, member: "ben" });
  expect([await all(ben), await all(outsider)]).toEqual([
    [[], [], []],
    [[], [], []],
  ]);

  const rows = () => server.sql("select handle from thread_follows");
  expect(await rows()).toEqual([{ handle: "ada" }]);
  await ada.call("rooms_retention", { room, retention: "1m", evidence: "none" });
  await eventually(async () => {
    await server.clock.advance(HOUR);
    expect(await rows()).toEqual([]);
  });
});
