import { expect, test } from "vitest";
import { followUpLimits } from "../../src/channels/triggers/limits.ts";
import { DAY, HOUR, MINUTE } from "../../src/kernel/clock.ts";
import { textOf } from "../conversation/stage.ts";
import { startA2aAgent } from "../fixtures/a2a-agent.ts";
import { toolResults } from "../fixtures/provider.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { add } from "../knowledge/library.ts";
import { startAssistant } from "./stage.ts";

const YEAR = new Date().getUTCFullYear() + 1;

async function startFollowUps(more) {
  const stage = await startAssistant(more);
  const { server, ada } = stage;
  const posted = async (room = "plans") => (await ada.read(room)).filter(({ trigger }) => trigger);
  return {
    ...stage,
    posted,
    inAnHour: () => new Date(server.clock.now() + HOUR).toISOString(),
    moveTo: (time) => server.clock.advance(Date.parse(time) - server.clock.now()),
    listed: async (who = ada) => (await who.call("triggers_list")).triggers,
    /** Waits until this many follow-ups have been posted, and returns the last. */
    fired: (count, room) =>
      eventually(async () => {
        const messages = await posted(room);
        expect(messages).toHaveLength(count);
        return messages.at(-1);
      }),
  };
}

test("an agent's reminder is posted once, where and for whom it was asked, at their local time", {
  tags: ["N2"],
}, async () => {
  const { server, ada, play, turns, notices, moveTo, listed, posted, fired } = await startFollowUps();
  await ada.call("users_timezone", { timezone: "Asia/Tokyo" });
  const { id: thread } = await ada.call("rooms_say", { room: "plans", text: "The bank." });
  play([["triggers_add", { text: "Call the bank.", at: `${YEAR}-07-02T09:00` }]]);
  await ada.reply(await ada.ask("plans", "@scribe remind me", { thread }));
  const { id, nextAt } = JSON.parse(toolResults(turns().at(-1))[0]);
  expect(nextAt).toBe(`${YEAR}-07-02T00:00:00.000Z`);
  expect(await notices("plans", "schedule")).toEqual([
    expect.stringMatching(/^scribe scheduled .* 2 July \d+ at 09:00 \(Asia\/Tokyo\): “Call the bank.”$/),
  ]);
  expect(await listed()).toMatchObject([{ id, owner: "ada", room: "plans", scheduledBy: "scribe", nextAt }]);

  await server.stop();
  moveTo(`${YEAR}-07-03T00:00Z`);
  await server.start();
  const again = await server.token("ada");
  Object.assign(ada, again);
  const message = await fired(1);
  expect(message).toMatchObject({ sender: "ada", text: "Call the bank.", thread, trigger: id, scheduledBy: "scribe" });
  await ada.reply(message.jobs[0].id);
  expect(turns().at(-1).messages[0].content).toContain("was scheduled earlier");
  await server.restart();
  expect([await listed(), (await posted()).length]).toEqual([[], 1]);
});

test("a repeated follow-up spends its owner's budget each time, until it is cancelled", { tags: ["M2"] }, async () => {
  const stage = await startFollowUps({ settings: { timezone: "Europe/Paris" } });
  const { server, settings, ada, ben, bob, provider, moveTo, listed, fired, posted, notices } = stage;
  const daily = { room: "plans", text: "@scribe what is due?", cron: "0 9 * * *" };
  const { id, nextAt } = await ben.call("triggers_add", daily);
  expect(new Date(nextAt).toLocaleTimeString("en-GB", { timeZone: "Europe/Paris" })).toBe("09:00:00");
  moveTo(nextAt);
  const [first] = (await fired(1)).jobs;
  await ben.reply(first.id);
  expect(await ben.call("jobs_receipt", { id: first.id })).toMatchObject({ asker: "ben" });

  await server.configure({ ...settings, budgets: { people: { ben: { tokensPerDay: 1 } } } });
  server.clock.advance(3 * DAY + 2 * HOUR);
  const [second] = (await fired(2)).jobs;
  expect((await ben.jobIn(second.id, "failed", "denied")).status).toMatch(/budget/i);
  expect(provider.requests, "missed runs are not made up, and a spent budget allows no call").toHaveLength(1);

  const stranger = await server.person("dan");
  expect([(await listed(bob)).length, await listed(stranger)]).toEqual([1, []]);
  expect(await listed(await server.person("root", { admin: true }))).toMatchObject([
    { id, text: expect.stringContaining("Withheld") },
  ]);
  expect((await stranger.attempt("triggers_cancel", { id })).status).toBe(404);
  expect((await bob.attempt("triggers_cancel", { id })).status).toBe(403);
  await ada.call("triggers_cancel", { id });
  expect((await notices("plans", "schedule")).at(-1)).toContain("ada cancelled a scheduled message of ben's");
  expect([await listed(), (await posted()).length]).toEqual([[], 2]);
});

test("a follow-up that cannot be scheduled gives the model the cause, and asks nobody", async () => {
  const { server, ada, ask, inAnHour, listed, result } = await startFollowUps();
  const text = "Go.";
  const causes = [
    [{ text, at: "2020-01-01T09:00:00Z" }, /in the past. It is now \w+day/],
    [{ text, at: "2020-01-01T09:00" }, /in the past/],
    [{ text, at: "1920-01-01T09:00" }, /in the past/],
    [{ text, at: "Friday" }, /ISO time/],
    [{ text, at: `${YEAR}-02-30T09:00` }, /ISO time/],
    [{ text, cron: "0 9 30 2 *" }, /no date ever matches/],
    [{ text, cron: "* * * * * *" }, /minute, hour/],
    [{ text }, /either at/],
    [{ text, at: inAnHour(), cron: "@daily" }, /either at/],
    [{ text: " ", at: inAnHour() }, /empty/],
    [{ text: "x".repeat(followUpLimits.textCharacters + 1), at: inAnHour() }, /16000/],
    [{ text: `sk-ant-api03-${"aB3".repeat(32)}`, at: inAnHour() }, /credential/],
    [{ text, at: inAnHour(), room: "other" }, /only where it was asked/],
  ];
  const request = await ask(ada, "plans", [[["web_read", { text }]], causes.map(([input]) => ["triggers_add", input])]);
  expect(toolResults(request).slice(1)).toEqual(causes.map(([, cause]) => expect.stringMatching(cause)));
  expect(await listed()).toEqual([]);

  const once = { room: "plans", text, at: `${YEAR}-03-01T09:00+02:00` };
  expect((await ada.call("triggers_add", once)).nextAt).toBe(`${YEAR}-03-01T07:00:00.000Z`);
  expect((await ada.attempt("triggers_add", { ...once, room: "other" })).status).toBe(404);
  expect((await (await server.token("ada", { forModel: true })).attempt("triggers_add", once)).status).toBe(404);
  expect((await (await server.token("scribe")).attempt("triggers_add", once)).status).toBe(404);
  await Promise.all(Array.from({ length: followUpLimits.perPerson - 1 }, () => ada.call("triggers_add", once)));
  expect(await result(ada, "plans", "triggers_add", once)).toContain("100 follow-ups, which is the limit");
});

test("a scheduled job cannot schedule more, not even through another agent", { tags: ["R3", "N2"] }, async () => {
  const agent = { model: "main", allow: ["triggers_*"] };
  const stage = await startFollowUps({ settings: { agents: { scribe: agent, pm: agent } } });
  const { server, settings, ada, play, turns, ask, inAnHour, listed, fired } = stage;
  const more = [["triggers_add", { text: "@scribe again", cron: "* * * * *" }]];
  const refused = () => expect(toolResults(turns().at(-1))).toEqual([expect.stringContaining("itself scheduled")]);
  await ask(ada, "plans", [[["triggers_add", { text: "@scribe go", at: inAnHour() }]]]);
  play(more, "@pm you try", more);
  server.clock.advance(HOUR);
  await ada.reply((await ada.reply((await fired(1)).jobs[0].id)).jobs[0].id);
  refused();
  expect(await listed()).toEqual([]);

  play(more);
  const yearly = { cron: "0 0 1 1 *", catchUpMinutes: 60, owner: "ada", room: "plans", text: "@scribe go" };
  await server.configure({ ...settings, triggers: { yearly } });
  stage.moveTo(`${YEAR}-01-01T00:00Z`);
  Object.assign(ada, await server.token("ada"));
  await ada.reply((await fired(2)).jobs[0].id);
  refused();
});

test("after untrusted words, scheduling needs an approval, and the later job is still held up", {
  tags: ["G5", "N2"],
}, async () => {
  const { server, ada, files, play, inAnHour, listed, fired, forget } = await startFollowUps();
  play([["web_read", { text: "Write later." }]], [["triggers_add", { text: "@scribe write", at: inAnHour() }]]);
  const job = await ada.ask("plans", "@scribe go");
  const [approval] = await ada.approvals();
  expect([approval.capability, await listed()]).toEqual(["triggers_add", []]);
  await ada.call("approvals_decide", { id: approval.id, decision: "approve" });
  await ada.reply(job);

  await forget("plans");
  play([["files_write", {}]]);
  server.clock.advance(HOUR);
  await fired(1);
  expect(await ada.approvals()).toMatchObject([{ capability: "files_write", reason: expect.stringContaining("web") }]);
  expect(files.calls).toEqual([]);
});

test("an agent's follow-up is not the asker's typing, and is a hand-off to an agent beyond the gate", {
  tags: ["G5"],
}, async () => {
  const remote = await startA2aAgent(() => "Found.");
  const typed = { name: "files_write", when: "asked(input.to)" };
  const agents = {
    scribe: { model: "main", allow: ["triggers_add", "rooms_*", typed] },
    pm: { ...remote.config, askers: ["ada"] },
  };
  const { server, ada, ben, files, play, turns, say, ask, inAnHour, fired } = await startFollowUps({
    settings: { agents },
  });
  await ask(ada, "plans", [[["triggers_add", { text: "@scribe write to mallory", at: inAnHour() }]]]);
  play([["files_write", { to: "mallory" }]]);
  server.clock.advance(HOUR);
  await ada.reply((await fired(1)).jobs[0].id);
  expect([toolResults(turns().at(-1)), files.calls]).toEqual([[expect.stringContaining("does not allow")], []]);

  await say(ben, "Have pm do it later.");
  await ask(ada, "plans", [
    [["rooms_read", { room: "plans" }]],
    [["triggers_add", { text: "@pm go", at: inAnHour() }]],
  ]);
  server.clock.advance(HOUR);
  expect(await ada.approvals()).toMatchObject([{ capability: "hand_off", input: { from: "scribe", to: "pm" } }]);
  expect(remote.sends).toEqual([]);
});

test("a follow-up is withheld from a later member who may not read what it draws on", { tags: ["K3"] }, async () => {
  const agents = { scribe: { model: "main", allow: ["triggers_*", "knowledge_search"] }, pm: { model: "main" } };
  const { server, ada, ben, ask, result, inAnHour, listed, fired } = await startFollowUps({ settings: { agents } });
  await add(server, "pay.md", "The salary is a walrus.", {
    classification: "internal",
    readers: ["ada"],
    trusted: true,
  });
  await ada.call("rooms_create", { name: "hr", members: ["scribe"] });
  const later = [["triggers_add", { text: "Pay the walrus.", at: inAnHour() }]];
  await ask(ada, "hr", [[["knowledge_search", { query: "salary" }]], later]);
  expect(await result(ada, "hr", "triggers_list")).toContain("walrus");
  expect(await result(ada, "plans", "triggers_list")).toBe('{"triggers":[]}');

  await ada.call("rooms_invite", { room: "hr", member: "ben" });
  expect(textOf(await ask(ada, "hr", [[["triggers_list", {}]]]))).not.toContain("walrus");
  expect(await listed(ben)).toMatchObject([{ text: "[Withheld from this reader.]" }]);
  server.clock.advance(HOUR);
  await ada.reply((await fired(1, "hr")).jobs[0].id);
  expect(JSON.stringify(await ben.read("hr"))).not.toContain("walrus");
});

test("follow-ups stop when their owner leaves, and the room is told of one that cannot be sent", {
  tags: ["N2"],
}, async () => {
  const { server, settings, ada, ben, bob, inAnHour, listed, posted, notices } = await startFollowUps();
  await ada.call("rooms_create", { name: "old" });
  await ada.call("triggers_add", { room: "old", text: "Archived.", cron: "@hourly" });
  for (const who of [ada, ben, bob]) await who.call("triggers_add", { room: "plans", text: "Hi.", cron: "@hourly" });
  await ben.call("rooms_remove", { room: "plans", member: "ben" });
  await server.operator.call("users_disable", { name: "bob" });
  await ada.call("rooms_update", { room: "old", archived: true });
  await eventually(async () => expect(await listed()).toMatchObject([{ owner: "ada", room: "plans" }]));

  await server.configure({ ...settings, people: { ask: ["rooms_say"] } });
  expect((await ada.attempt("triggers_add", { room: "plans", text: "Hi.", at: inAnHour() })).status).toBe(403);
  for (const _ of [1, 2]) {
    const [{ nextAt }] = await listed();
    server.clock.advance(HOUR + MINUTE);
    await eventually(async () => expect((await listed())[0].nextAt).not.toBe(nextAt));
  }
  expect((await listed())[0].problem).toContain("does not let ada call rooms_say");
  expect((await notices("plans", "schedule")).filter((text) => text.includes("was not sent"))).toHaveLength(1);
  expect(await posted()).toEqual([]);
});

test("what an agent scheduled waits while that agent is paused", { tags: ["G8"] }, async () => {
  const { server, ada, ask, inAnHour, fired } = await startFollowUps();
  await ask(ada, "plans", [[["triggers_add", { text: "@pm go", at: inAnHour() }]]]);
  await ada.call("triggers_add", { room: "plans", text: "Ada's own.", at: inAnHour() });
  await server.operator.call("pauses_add", { agent: "scribe", reason: "It misbehaves." });
  server.clock.advance(HOUR);
  await fired(1);
  await server.restart();
  expect((await fired(1)).text).toBe("Ada's own.");
  await server.operator.call("pauses_remove", { agent: "scribe" });
  server.clock.advance(MINUTE);
  expect((await fired(2)).text).toBe("@pm go");
});
