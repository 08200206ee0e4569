import { expect, test } from "vitest";
import { startProvider, turns } from "../fixtures/provider.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { startWorld } from "./world.ts";

const SECRET = "The secret is 42.";
const tags = ["S4", "K3"];

test("a channel's ceiling follows from who can read it", { tags }, async () => {
  const { slack, server, settingsWith } = await startWorld();
  const [own, open, withStranger, withGuest, shared, pending] = [
    await slack.channel(["ada", "ben"]),
    await slack.channel(["ada"], { isPrivate: false }),
    await slack.channel(["ada", "nia"]),
    await slack.channel(["ada", "gus"]),
    await slack.channel(["ada"]),
    await slack.channel(["ada"]),
  ];
  slack.traits[shared.id] = { is_ext_shared: true };
  slack.traits[pending.id] = { is_pending_ext_shared: true };
  for (const { id } of [shared, pending]) await slack.emit({ type: "channel_shared", channel: id });
  const ceilingsAre = (expected) =>
    eventually(async () => {
      const rooms = await server.sql("select name, ceiling from rooms");
      const ceilingOf = ({ room }) => rooms.find(({ name }) => name === room)?.ceiling;
      expect([own, open, withStranger, withGuest, shared, pending].map(ceilingOf).join(" ")).toBe(expected);
    });
  await ceilingsAre("internal partner partner partner partner partner");
  await open.say("ada", "@app help");
  await open.shown("can read it without having a Wardroom account");

  await server.configure(settingsWith({ membersAreLocal: true }));
  await ceilingsAre("internal internal internal partner partner partner");
  await slack.changeUser("ben", { is_ultra_restricted: true });
  await withGuest.remove("gus");
  await ceilingsAre("partner internal internal internal partner partner");
});

test("an answer is withheld from someone who joined while the job ran, even if no event said so", {
  tags,
}, async () => {
  const { slack, waiting, release, ada } = await startWorld();
  const channel = await slack.channel(["ada"]);
  await channel.say("ada", "@app look");
  await eventually(() => expect(waiting).toHaveLength(1));
  slack.losesEvents = true;
  await channel.invite("gus");
  release();
  await channel.shown("This message is withheld");
  expect(JSON.stringify(slack.calls)).not.toContain(SECRET);
  expect((await ada.read(channel.room)).at(-1).text).toBe(SECRET);
});

test("an answer that is being written is not shown to someone who has joined unannounced", { tags }, async () => {
  let write;
  const writing = (_, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    write = (content, finish_reason = null) => {
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta: { content }, finish_reason }] })}\n\n`);
      if (finish_reason) response.end("data: [DONE]\n\n");
    };
  };
  const { model } = await startProvider(turns([["files_look", {}]], writing));
  const change = (settings) => Object.assign(settings.models, { main: model });
  const { slack, server } = await startWorld({ statusSeconds: 0.01 }, { change });
  const channel = await slack.channel(["ada"]);
  await channel.say("ada", "@app look");
  await channel.shown("Working");
  await eventually(() => expect(write).toBeDefined());
  slack.losesEvents = true;
  await channel.invite("gus");
  // Nothing but the check before the first draft can lower the ceiling.
  await eventually(async () => {
    write(`${SECRET} `);
    expect(await server.sql("select ceiling from rooms")).toEqual([{ ceiling: "partner" }]);
  });
  write(SECRET, "stop");
  await channel.shown("This message is withheld");
  expect(JSON.stringify(slack.calls)).not.toContain("secret is");
});

test("internal answers are withdrawn when an outsider can read the history, and others stay", { tags }, async () => {
  const { slack, server, waiting, release, idle, ben } = await startWorld();
  const channel = await slack.channel(["ada", "ben"]);
  await channel.say("ada", "@app ships");
  await channel.shown("About ships.");
  await channel.say("ada", "@app look");
  await eventually(() => expect(waiting).toHaveLength(1));
  release();
  await channel.shown(SECRET);

  expect((await ben.read(channel.room)).at(-1).text).toBe(SECRET);
  await server.operator.call("users_disable", { name: "ben" });
  await channel.say("ada", "@app help");
  await channel.shown("whose Wardroom account is disabled");
  expect(await channel.texts()).toContain(SECRET);

  await channel.invite("eve");
  const notice = await channel.shown("Earlier answers that drew on internal data were removed");
  expect(notice.shown).toContain("because a guest or someone from another organisation is in it");
  await idle();
  expect(await channel.texts()).toEqual([
    "About ships.",
    expect.stringContaining("scribe"),
    expect.stringContaining("Earlier"),
  ]);
});

/** Has a channel get an internal answer. */
async function tellSecret({ waiting, release, idle }, channel) {
  await channel.say("ada", "@app look");
  await eventually(() => expect(waiting).toHaveLength(1));
  release();
  await eventually(async () => expect((await channel.texts()).at(-1)).toBe(SECRET));
  await idle();
}

test("nothing is withdrawn for an error, a changed address, or a guest who has already left", { tags }, async () => {
  const world = await startWorld();
  const { slack, server, idle, later } = world;
  const [shared, own] = [await slack.channel(["ada", "ben"]), await slack.channel(["ada"])];
  for (const channel of [shared, own]) await tellSecret(world, channel);
  const callsOf = (name) => slack.calls.filter(({ method }) => method === name);
  const ceilings = async () => (await server.sql("select ceiling from rooms order by ceiling")).map((it) => it.ceiling);

  // Ben changes his address in Slack, which at first does not say who he is.
  const lookups = callsOf("users.info").length;
  slack.fail("users.info", "access_denied");
  await slack.changeUser("ben", { profile: { email: "benjamin@example.org" } });
  await later(1000, () => expect(callsOf("users.info")).toHaveLength(lookups + 2));
  await idle();
  expect(await ceilings()).toEqual(["internal", "partner"]);

  // The withdrawal waits behind a 429, and the guest leaves meanwhile.
  slack.fail("chat.postMessage", 429);
  await own.say("ada", "@app ships");
  await eventually(() => expect(server.log).toContain("slow down (429)"));
  await own.invite("gus");
  await eventually(async () => expect(await ceilings()).toEqual(["partner", "partner"]));
  await own.remove("gus");
  await later(5000, async () => expect(await own.texts()).toContain("About ships."));
  await idle();
  expect(callsOf("chat.delete")).toEqual([]);

  // Ben could never read this channel while he had an account.
  await own.invite("ben");
  await own.shown("Earlier answers");
  expect([await own.texts(), await shared.texts()].map((texts) => texts.includes(SECRET))).toEqual([false, true]);
});

test("an answer that Slack will not delete is emptied, or else reported, and the others still go", {
  tags,
}, async () => {
  const world = await startWorld();
  const { slack, idle } = world;
  const channel = await slack.channel(["ada"]);
  for (const _ of [1, 2, 3]) {
    const { length } = await channel.posts();
    await tellSecret(world, channel);
    await eventually(async () => expect(await channel.posts()).toHaveLength(length + 1));
  }
  slack.fail("chat.delete", "cant_delete_message", 2);
  slack.fail("chat.update", "edit_window_closed");
  await channel.invite("gus");
  await channel.shown("Earlier answers");
  await idle();
  expect(await channel.texts()).toEqual([
    "Removed.",
    SECRET,
    expect.stringContaining("Slack did not let the app remove"),
    expect.stringContaining("Earlier answers"),
  ]);
});

test("a part of an answer whose response was lost is withdrawn with the rest", { tags }, async () => {
  const { model } = await startProvider(turns([["files_look", {}]], `${"word ".repeat(2000)}${SECRET}`));
  const change = (settings) => Object.assign(settings.models, { main: model });
  const { slack, later, idle } = await startWorld({}, { change });
  const channel = await slack.channel(["ada"]);
  slack.fail("chat.postMessage", undefined);
  slack.fail("chat.postMessage", "lose");
  // The guest arrives between that attempt and the next.
  slack.afterLoss = () => channel.invite("gus");
  await channel.say("ada", "@app look");
  await later(100, async () => expect((await channel.texts()).join()).toContain("Earlier answers"));
  await idle();
  expect(await channel.posts()).toHaveLength(1);
});

test("a channel gets only what everyone may read, and its asker is told to ask in private", { tags }, async () => {
  const change = (settings) => Object.assign(settings.agents.scribe, { allow: ["knowledge_search"] });
  const { slack, server, provider } = await startWorld({}, { change });
  for (const [source, text, readers] of [
    ["all", "The tides turn at nine.", ["everyone"]],
    ["own", "The tides of payroll are private.", ["ada"]],
  ])
    await server.operator.call("knowledge_add", { source, text, classification: "internal", readers });
  const [channel, direct] = [await slack.channel(["ada"]), await slack.direct("ada")];
  await channel.say("ada", "@app search");
  await channel.shown("Searched.");
  expect(JSON.stringify(provider.requests)).toContain("turn at nine");
  expect(JSON.stringify(provider.requests)).not.toContain("payroll");
  await direct.shown("left out documents that you may read");
  await direct.say("ada", "search");
  await direct.shown("Searched.");
  expect(JSON.stringify(provider.requests)).toContain("payroll");
});

test("a room is read by its channel's members alone, and a direct message does not follow an address", {
  tags: ["S4", "R1"],
}, async () => {
  const { slack, server, ada, ben, waiting, release, provider, idle } = await startWorld();
  const channel = await slack.channel(["ada", "ben"]);
  await idle();
  expect((await ben.attempt("rooms_read", { room: channel.room })).status).toBe(200);
  await channel.remove("ben");
  await idle();
  expect((await ben.attempt("rooms_read", { room: channel.room })).status).toBe(404);

  const direct = await slack.direct("ada");
  await direct.say("ada", "look");
  await eventually(() => expect(waiting).toHaveLength(1));
  await server.operator.call("users_update", { name: "ada", email: null });
  await server.operator.call("users_update", { name: "ben", email: "ada@example.org" });
  release();
  await direct.shown("This message is withheld");
  await direct.say("ada", "ships");
  await direct.shown("About ships.");
  expect(JSON.stringify(provider.requests.at(-1).messages.slice(1))).not.toMatch(/look|42/);
  expect((await ada.call("rooms_list")).rooms.map(({ name }) => name)).toContain(`slack:${direct.id}:ada~scribe`);
});
