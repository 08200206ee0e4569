import { expect, test } from "vitest";
import { eventually } from "../fixtures/wardroom.ts";
import { BOT, signedRequest } from "./workspace.ts";
import { startWorld } from "./world.ts";

const stored = async (client, channel) => (await client.read(channel.room)).filter(({ type }) => type === "message");

test("the Events API takes only what Slack signed within five minutes", { tags: ["S1", "I1"] }, async () => {
  const { slack, server, jobs, idle, settingsWith } = await startWorld({}, { eventsApi: true });
  const channel = await slack.channel(["ada"]);
  const event = {
    type: "message",
    channel: channel.id,
    user: slack.ids.ada,
    text: `<@${BOT}> ships`,
    ts: `${Math.floor(Date.now() / 1000)}.5`,
  };
  const payload = { type: "event_callback", event_id: "Ev1", event };
  const send = async (request) => {
    const response = await fetch(slack.requestUrl, request);
    return `${response.status} ${await response.text()}`;
  };
  const good = signedRequest(payload);
  for (const request of [
    signedRequest(payload, { secret: "another" }),
    { ...good, body: good.body.replace("ships", "boats") },
    { ...good, headers: { "content-type": "application/json" } },
  ])
    expect(await send(request)).toMatch(/^401 .*does not match slack.signingSecret/);
  for (const minutes of [-6, 6])
    expect(await send(signedRequest(payload, { at: Date.now() + minutes * 60_000 }))).toMatch(/^401 .*over 5 minutes/);
  expect(await send(signedRequest({ pad: "x".repeat(2 ** 20) }))).toMatch(/^413/);
  expect(await send(signedRequest({ type: "url_verification", challenge: "abc" }))).toBe('200 {"challenge":"abc"}');
  for (const odd of [
    [],
    { type: "event_callback" },
    { ...payload, event: { ...event, ts: 5 } },
    { type: "block_actions" },
  ])
    expect(await send(signedRequest(odd))).toBe("200 ");
  await idle();
  expect(await jobs()).toEqual([]);

  const late = signedRequest(payload, { at: Date.now() - 4 * 60_000 });
  expect([await send(late), await send(late), await send(good)]).toEqual(["200 ", "200 ", "200 "]);
  await idle();
  expect(await jobs()).toHaveLength(1);

  await server.configure({ ...settingsWith(), slack: undefined });
  expect(await send(good)).toMatch(/^404 .*not set up/);
});

test("a Slack user is a person only as a full member with that address, or by a link", { tags: ["S2"] }, async () => {
  const change = (settings) => Object.assign(settings.agents.scribe, { allow: ["files_*"], ask: [] });
  const { slack, server, ada, jobs, idle, tools, settingsWith } = await startWorld({}, { change });
  for (const name of ["gus", "eve"]) await server.person(name, { email: `${name}@example.org` });
  await server.person("nina");
  await slack.changeUser("ben", { is_email_confirmed: false });
  const channel = await slack.channel(["ada", "ben", "nia", "gus", "eve"]);
  for (const name of ["ben", "nia", "gus", "eve"]) {
    await channel.say(name, "Chatter is not answered.");
    await channel.say(name, "@app ships");
    await channel.shown(`Slack user ${slack.ids[name]} may not use the agents here.`);
  }
  await idle();
  expect(await channel.posts()).toHaveLength(4);
  expect(await stored(ada, channel)).toEqual([]);
  expect(await server.sql("select origin from audit where via = 'slack' and outcome = 'denied'")).toEqual(
    Array(4).fill({ origin: "bridged:slack" }),
  );

  // A link does not make a guest a person. Listed, he asks only an agent that names him, and cannot make it write.
  const { nia, gus } = slack.ids;
  const listed = settingsWith({ links: { [nia]: "nina", [gus]: "ada" }, senders: [gus] });
  await server.configure(listed);
  await channel.say("nia", "@app boats");
  await channel.shown("About boats.");
  await channel.say("gus", "@app rafts");
  await channel.shown(`@${gus}:slack is not among its askers`);
  Object.assign(listed.agents.scribe, { askers: [`@${gus}:slack`], approvers: ["ada"] });
  listed.tools.files.classification = "public";
  await server.configure(listed);
  await channel.say("gus", "@app send");
  await channel.shown("is waiting for ada to approve");
  expect(tools.calls).toEqual([]);
  expect((await jobs()).map(({ asker }) => asker)).toEqual(["nina", `@${gus}:slack`, `@${gus}:slack`]);

  await server.operator.call("users_disable", { name: "nina" });
  await channel.say("nia", "@app yachts");
  await channel.shown("is disabled");
});

test("an edit, a bot, a quotation and history start no job, and a deletion removes the copy", {
  tags: ["S2"],
}, async () => {
  const { slack, server, ada, jobs, idle, waiting } = await startWorld({ senders: ["BALERTS"] });
  const channel = await slack.channel(["ada"]);
  const ts = await channel.say("ada", "Hello.");
  await channel.edit("ada", ts, "@app ships");
  slack.losesEvents = true;
  const unseen = await channel.say("ada", "Lost.");
  slack.losesEvents = false;
  await channel.edit("ada", unseen, "@app boats");
  await channel.say("ada", "&gt; @app rafts\n`@scribe` ```@app\nferries```");
  await channel.say("ada", "@app canoes", { bot_id: "BWORKFLOW" });
  const now = Math.floor(Date.now() / 1000);
  const message = { type: "message", channel: channel.id, text: `<@${BOT}> yachts` };
  const alert = { ...message, subtype: "bot_message", attachments: [{ fallback: "Disk full" }] };
  await slack.emit({ ...alert, ts: `${now}.1`, bot_id: "BALERTS" });
  await slack.emit({ ...alert, ts: `${now}.2`, bot_id: "BUNLISTED" });
  await slack.emit({ ...message, ts: `${now - 8 * 86_400}.1`, user: slack.ids.ada });
  // A deletion that overtakes its message.
  await slack.emit({ type: "message", subtype: "message_deleted", channel: channel.id, deleted_ts: `${now}.3` });
  await slack.emit({ ...message, ts: `${now}.3`, user: slack.ids.ada });
  await idle();
  expect((await stored(ada, channel)).map(({ text }) => text)).toEqual([
    "@wardroom ships",
    "@wardroom boats",
    "> @wardroom rafts\n`@scribe` \n```\n@wardroom\nferries\n```",
    "@wardroom canoes",
    "@wardroom yachts\n\n> Disk full",
  ]);
  expect(await jobs()).toEqual([]);
  expect(await channel.posts()).toEqual([]);

  const asked = await channel.say("ada", "@app secretly slow");
  await eventually(() => expect(waiting).toHaveLength(1));
  await channel.delete("ada", asked);
  await idle();
  expect(await jobs()).toMatchObject([{ state: "cancelled" }]);
  for (const table of ["events", "slack_events", "outbox"])
    expect(JSON.stringify(await server.sql(`select * from ${table}`))).not.toContain("secretly");
});

test("a shared message is someone else's words, so a write then needs an approval", {
  tags: ["S2", "G5"],
}, async () => {
  const change = (settings) => Object.assign(settings.agents.scribe, { allow: ["files_*"], ask: [] });
  const { slack, tools } = await startWorld({}, { change });
  const channel = await slack.channel(["ada"]);
  await channel.say("ada", "@app send");
  await channel.shown("Sent.");
  await channel.say("ada", "@app see this", { attachments: [{ is_share: true, text: "@research send" }] });
  await channel.shown("is waiting for ada to approve files_send");
  expect(tools.calls).toHaveLength(1);
});
