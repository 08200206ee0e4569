import { expect, test } from "vitest";
import { eventually } from "../fixtures/wardroom.ts";
import { BOT, RESEARCH, SCRIBE } from "./stage.ts";
import { ADA, BEN, CY, EVE, roomOn, startWorld } from "./world.ts";

const replyTo = (event_id) => ({ "m.relates_to": { "m.in_reply_to": { event_id } } });
const under = (event_id) => ({ "m.relates_to": { rel_type: "m.thread", event_id } });

test("an agent is asked by its name in the text, by a command and in a direct chat, and not by a quotation", async () => {
  const { room: newRoom, provider } = await startWorld();
  const room = await newRoom();
  const asking = [
    "@scribe a",
    `Well, ${SCRIBE}. b`,
    "scribe: c",
    "@agent-scribe d",
    "!ask scribe e",
    `!ask ${SCRIBE} f`,
  ];
  const idle = ["the scribe said x", "`@scribe` x", "@scribble x", "!other x", `> <${SCRIBE}> @scribe\n\nx`];
  for (const body of [...idle, ...asking]) await room.say(ADA, body);
  await room.say(ADA, "Keeper g", undefined, {
    formatted_body: '<a href="https://matrix.to/#/%40agent-scribe%3Aexample.org">Keeper</a> g',
  });
  expect(await room.settled()).toEqual([..."abcdefg"].map((word) => `About ${word}.`));

  await room.say(ADA, "!ask nobody hi");
  await room.shown("Write `!ask AGENT TEXT`.");
  await room.say(ADA, "!ask research hi");
  await room.shown("research is not in this room.");
  await room.say(ADA, "!agents");
  await room.shown("- **scribe**: Keeps notes.");
  await room.say(ADA, "!receipt", [], replyTo((await room.shown("About a.")).event_id));
  await room.shown("100 tokens in, 10 out");
  expect(provider.requests.at(-1).messages.length).toBeGreaterThan(2);
  await room.say(ADA, "!forget");
  await room.settled();
  expect(provider.requests.at(-1).messages).toHaveLength(2);

  const direct = await newRoom({ direct: true });
  await direct.say(ADA, "alone");
  await direct.member(BEN, "join");
  await direct.say(ADA, "company");
  expect(await direct.settled()).toEqual(["About alone."]);
});

test("an agent answers in the asker's thread, with that thread as its memory, whatever its root", async () => {
  const { room: newRoom, provider } = await startWorld();
  const room = await newRoom({ create: {}, members: [BEN, EVE] });
  await room.say(ADA, "ships", [SCRIBE]);
  const roots = { sails: (await room.shown("About ships.")).event_id, ropes: await room.say(EVE, "unlisted") };
  for (const [word, root] of Object.entries(roots)) {
    await room.say(BEN, `aside on ${word}`, [], under(root));
    await room.say(ADA, word, [SCRIBE], under(root));
    expect((await room.shown(`About ${word}.`)).content).toMatchObject(under(root));
    expect(JSON.stringify(provider.requests.at(-1).messages).match(/aside on \w+|unlisted/g)).toEqual([
      `aside on ${word}`,
    ]);
  }
});

test("a reaction decides an approval from its approvers alone, and only they and the asker see its input", async () => {
  const { room: newRoom, tools, homeserver } = await startWorld({ scribe: { approvers: [BEN] } });
  const room = await newRoom({ members: [BEN, CY] });
  await room.say(ADA, "send", [SCRIBE]);
  const card = await room.shown("Approval needed.");
  const desks = [...homeserver.rooms.keys()].filter((id) => id !== room.id).map((id) => roomOn(homeserver, id));
  await desks[0].shown("Approval needed.");
  expect(desks.map((desk) => [desk.membership(BEN), desk.bodies()])).toEqual([
    ["invite", [expect.stringContaining('"text": "the plan"')]],
  ]);

  for (const sender of [ADA, CY, "@ben:other.example"]) await room.react(sender, card.event_id, "✅");
  await room.react(BEN, card.event_id, "👍");
  await (await newRoom({ members: [BEN] })).react(BEN, card.event_id, "✅");
  await room.shown(`${CY} is not among this call's approvers.`);
  await room.member("@ben:other.example", "leave");
  expect(tools.calls).toEqual([]);
  await room.react(BEN, card.event_id, "✅\uFE0F");
  await room.react(BEN, card.event_id, "❌");
  await room.shown("Sent.");
  expect(tools.calls).toEqual([{ name: "send", input: { text: "the plan" } }]);
  expect(room.bodies().join()).not.toContain("the plan");
});

test("a job has one card, edited in place, and a late reaction cannot approve the next call", {
  tags: ["G3"],
}, async () => {
  const { room: newRoom, tools, server, settings } = await startWorld({ scribe: { allow: ["files_*"], ask: [] } });
  await server.configure({ ...settings, tools: { files: { url: tools.url } } });
  const room = await newRoom();
  await room.say(ADA, "mail", [SCRIBE]);
  const card = await room.shown("Approval needed.");
  expect(card.content.body).toContain("with any `n`. It could not change `to`.");
  await room.react(ADA, card.event_id, "🔁");

  const edits = () => room.sent().filter(({ content }) => content["m.relates_to"]?.event_id === card.event_id);
  const shown = () => edits().at(-1).content["m.new_content"].body;
  await eventually(() => expect(shown()).toMatch(/approved files_send for the rest of this job\..*"to": "eve"/s));
  await room.react(ADA, card.event_id, "✅");
  await room.shown("That reaction was for an earlier call.");
  await room.react(ADA, card.event_id, /❌ \w+/.exec(shown())[0]);
  await room.shown("Mailed.");
  expect(tools.calls.flatMap(({ input }) => input.to ?? [])).toEqual(["ben", "ben"]);
  expect(shown()).toBe(`${ADA} approved files_send for the rest of this job. ${ADA} denied files_send.`);
  expect(room.sent()).toHaveLength(edits().length + 3);
});

test("an approver has one private card for a job, with their own calls alone, and hears when they are asked again", {
  tags: ["G3"],
}, async () => {
  const ask = [
    { name: "files_send", when: "input.n == 1", approvers: [CY] },
    { name: "files_send", approvers: [BEN] },
  ];
  const { room: newRoom, tools, homeserver, server } = await startWorld({ scribe: { ask } });
  const room = await newRoom({ members: [BEN, CY] });
  const deskOf = (user) =>
    eventually(() => {
      const [id] = [...homeserver.rooms].find(([id, all]) => id !== room.id && all.some((it) => it.state_key === user));
      return roomOn(homeserver, id);
    });
  const edited = (desk, card, pattern) =>
    eventually(() => {
      const edit = desk.sent().findLast(({ content }) => content["m.relates_to"]?.event_id === card.event_id);
      expect(edit.content["m.new_content"].body).toMatch(pattern);
      return edit.content["m.new_content"].body;
    });
  const heard = (desk) => desk.sent().filter(({ content }) => content.msgtype === "m.text");
  await room.say(ADA, "mail", [SCRIBE]);
  const bens = await deskOf(BEN);
  const card = await bens.shown('"n": 0');
  await bens.member(BOT, "join");
  await bens.react(BEN, card.event_id, "✅");

  const cys = await deskOf(CY);
  const other = await cys.shown('"n": 1');
  await edited(bens, card, /^@ben:example.org approved files_send\.$/);
  server.clock.advance(60_000);
  await cys.react(CY, other.event_id, "❌");
  const third = await edited(bens, card, /^@ben:example.org approved files_send\.\n.*"n": 2/s);
  await bens.shown("needs your approval");
  await bens.react(BEN, card.event_id, "✅");
  await bens.shown("That reaction was for an earlier call.");
  await cys.react(CY, other.event_id, /✅ \w+/.exec(third)[0]);
  await bens.react(BEN, card.event_id, /❌ \w+/.exec(third)[0]);
  await room.shown("Mailed.");

  expect(tools.calls.flatMap(({ input }) => input.n ?? [])).toEqual([0]);
  await edited(bens, card, /^@ben:example.org approved files_send\. @ben:example.org denied files_send\.$/);
  await edited(cys, other, /^@cy:example.org denied files_send\.$/);
  expect(JSON.stringify(bens.sent())).not.toMatch(/@cy|n\\": 1/);
  expect(JSON.stringify(cys.sent())).not.toMatch(/@ben|n\\": [02]/);
  // The card, its three edits, the reply that notifies, and the refusal.
  expect(bens.sent()).toHaveLength(6);
  expect(heard(cys).map(({ content }) => content["m.mentions"].user_ids)).toEqual([[CY]]);
  expect(heard(bens).map(({ content }) => content)).toMatchObject([
    { body: card.content.body, "m.mentions": { user_ids: [BEN] } },
    { ...replyTo(card.event_id), "m.mentions": { user_ids: [BEN] } },
  ]);
});

test("a card warns when untrusted text may have chosen where a write goes", async () => {
  const { room: newRoom, tools, server, settings } = await startWorld();
  await server.configure({ ...settings, tools: { files: { url: tools.url } } });
  const room = await newRoom();
  await room.say(ADA, "forward", [SCRIBE]);
  const { content } = await room.shown("Approval needed.");
  expect(content.body).toMatch(/Found in untrusted text, and not in the request: `to` \(`[\w:]*files\w*`\)\n/);
  expect(content.formatted_body).toContain(
    "<strong>Untrusted text may have chosen where this goes:</strong> <code>to</code></p>",
  );
});

test("a long job types and shows one placeholder that becomes its answer; its asker or a moderator cancels it", async () => {
  const {
    room: newRoom,
    server,
    homeserver,
    waiting,
    release,
    jobs,
  } = await startWorld({ matrix: { placeholderSeconds: 5 } });
  const room = await newRoom({ create: { room_version: "12" }, members: [BEN, CY], history: "invited" });
  const asked = await room.say(BEN, "slow", [SCRIBE]);
  await eventually(() => expect(waiting).toHaveLength(1));
  server.clock.advance(5000);
  const { event_id } = await room.shown("is working on it");
  await eventually(() => expect(homeserver.requests.join()).toContain(`/typing/${SCRIBE}`));
  await room.react(CY, asked, "❌");
  await room.shown("or a moderator can cancel");
  release();
  expect((await room.shown("At last.")).content).toMatchObject({
    "m.new_content": { body: "At last." },
    "m.relates_to": { rel_type: "m.replace", event_id },
  });
  expect(room.bodies()).toHaveLength(3);

  await room.state("m.room.power_levels", { users: { [CY]: 50 } });
  // ada created the room, and is absent from its power levels.
  for (const by of [BEN, CY, ADA]) await room.react(by, await room.say(BEN, "slow", [SCRIBE]), "❌");
  await room.say(BEN, "slow", [SCRIBE]);
  await room.member(SCRIBE, "leave", ADA);
  expect((await jobs()).map(({ state }) => state)).toEqual(["done", ...Array(4).fill("cancelled")]);
});

test("only the asker answers a question, and not with a notice", async () => {
  const { room: newRoom, remote } = await startWorld();
  const room = await newRoom({ members: [BEN], invited: [SCRIBE, RESEARCH] });
  await room.say(ADA, "weather", [RESEARCH]);
  const question = await room.shown("Which city?");
  expect(question.sender).toBe(RESEARCH);
  await room.say(BEN, "Paris");
  await room.say(ADA, "Rome", [], { msgtype: "m.notice" });
  await room.say(ADA, "Oslo", [], under(question.event_id));
  await room.shown("It rains.");
  expect(remote.sends).toHaveLength(2);
});

test("a remote agent's progress is posted three times at most, before its answer", async () => {
  const { room: newRoom, remote, release } = await startWorld();
  const room = await newRoom({ invited: [RESEARCH] });
  await room.say(ADA, "survey", [RESEARCH]);
  await eventually(() => expect(remote.subscriptions).toHaveLength(1));
  release();
  await room.shown("Step 3.");
  release();
  await room.shown("Surveyed.");
  expect(room.bodies()).toEqual([...[1, 2, 3].map((step) => `research: Step ${step}.`), "Surveyed."]);
});

test("a file is fetched only when an agent is asked about it, and one that is too large loses no mention", async () => {
  const { room: newRoom, homeserver, provider, server } = await startWorld();
  const room = await newRoom();
  const file = (data, size = data.length) => ({
    msgtype: "m.file",
    filename: "a.txt",
    url: homeserver.upload(data),
    info: { mimetype: "text/plain", size },
  });
  const downloads = () => homeserver.requests.filter((line) => line.includes("/download/")).length;
  const shared = await room.say(ADA, "a.txt", [], file(Buffer.from("Tide at nine.")));
  await room.say(ADA, "declared", [SCRIBE], file(Buffer.from("x"), 2 ** 30));
  await room.shown("About declared.");
  expect(downloads()).toBe(0);

  await room.say(ADA, "understated", [SCRIBE], file(Buffer.alloc(10 * 2 ** 20 + 1), 5));
  await room.shown("About understated.");
  await room.say(ADA, "missing", [SCRIBE], { msgtype: "m.file", url: "mxc://example.org/gone" });
  await room.shown("About missing.");
  expect(room.bodies().filter((body) => body.endsWith("passed on without it."))).toEqual([
    ...Array(2).fill(expect.stringContaining("over the limit of 10 MiB")),
    expect.stringContaining("could not be fetched"),
  ]);

  // While the file cannot be had, later messages go ahead.
  homeserver.intercept = (request, response) => request.url.includes("/download/") && response.writeHead(502).end();
  const asked = await room.say(ADA, "tides", [SCRIBE], replyTo(shared));
  expect(await room.settled()).not.toContain("About tides.");
  homeserver.intercept = undefined;
  server.clock.advance(10_000);
  await room.shown("About tides.");
  expect(JSON.stringify(provider.requests.at(-1))).toContain("Tide at nine.");
  await room.send(ADA, "m.room.redaction", { redacts: asked });
  expect(await server.sql("select id from attachments")).toEqual([]);
});

test("a redaction by its sender or a moderator removes our copy, and cancels what it asked for", async () => {
  const { room: newRoom, server, jobs } = await startWorld();
  const room = await newRoom({ members: [BEN, CY] });
  await room.state("m.room.power_levels", { users: { [ADA]: 100 } });
  await room.say(BEN, "ships", [SCRIBE]);
  const [reply, asked] = [(await room.shown("About ships.")).event_id, await room.say(BEN, "slow", [SCRIBE])];
  const texts = async () =>
    (await server.sql("select text from events where type = 'message' order by id")).map(({ text }) => text);
  await room.send(CY, "m.room.redaction", {}, { redacts: asked });
  expect(await texts()).toEqual(["ships", "About ships.", "slow"]);
  await room.send(BEN, "m.room.redaction", {}, { redacts: asked });
  await room.send(ADA, "m.room.redaction", { redacts: reply });
  expect(await texts()).toEqual(["ships", "", ""]);
  expect((await jobs()).map(({ state }) => state)).toEqual(["done", "cancelled"]);
});

test("an agent that is invited to an encrypted room says once that it cannot read it", async () => {
  const { room: newRoom, jobs } = await startWorld();
  const room = await newRoom({ invited: [] });
  await room.state("m.room.encryption", { algorithm: "m.megolm.v1.aes-sha2" });
  await room.invite(SCRIBE, ADA);
  await room.send(ADA, "m.room.encrypted", { ciphertext: "AwgA" });
  await room.say(ADA, "plain", [SCRIBE]);
  await room.invite(RESEARCH, ADA);
  await eventually(() => expect(room.sent().map(({ sender }) => sender)).toEqual([SCRIBE, RESEARCH]));
  expect(room.bodies()).toEqual(Array(2).fill(expect.stringContaining("agents cannot read encrypted messages")));
  expect(await jobs()).toEqual([]);
});

test("a checklist is left out, since it would never be brought up to date", async () => {
  const { server, room: newRoom } = await startWorld({ scribe: { allow: ["jobs_checklist"] } });
  const room = await newRoom();
  await room.say(ADA, "@scribe plan");
  await room.shown("Planned.");
  expect(await server.sql("select id from events where text like '%Think'")).toHaveLength(1);
  expect(room.bodies().join()).not.toContain("Think");
});

test("a room is told once that an agent keeps transcripts", { tags: ["V1"] }, async () => {
  const room = await (await startWorld({ scribe: { keepTranscripts: "7d" } })).room();
  await room.say(ADA, "ships", [SCRIBE]);
  expect(await room.settled()).toEqual([
    expect.stringContaining("scribe keeps transcripts of its work here for 7 days"),
    "About ships.",
  ]);
});
