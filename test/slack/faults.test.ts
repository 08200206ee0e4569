import { expect, test } from "vitest";
import { eventually } from "../fixtures/wardroom.ts";
import { LONG } from "../matrix/stage.ts";
import { TOKENS } from "./workspace.ts";
import { startWorld } from "./world.ts";

const tags = ["S1", "J5"];
const callsOf = (slack, name) => slack.calls.filter(({ method }) => method === name);

test("a 429, a 500, a fault and a lost response each delay a reply, which appears once", { tags }, async () => {
  const { slack, server, later, idle } = await startWorld();
  const [channel, direct] = [await slack.channel(["ada"]), await slack.direct("ada")];
  slack.fail("chat.postMessage", 429);
  await channel.say("ada", "@app ships");
  await eventually(() => expect(server.log).toContain("slow down (429)"));
  const refusedAt = server.clock.now();
  // Another conversation does not wait for it.
  await direct.say("ada", "rafts");
  await direct.shown("About rafts.");
  await later(2000, () => expect(callsOf(slack, "chat.postMessage")).toHaveLength(3));
  expect(server.clock.now() - refusedAt).toBeGreaterThan(25_000);
  await idle();

  for (const [place, how, word] of [
    [channel, "lose", "boats"],
    [direct, "lose", "canoes"],
    [channel, 500, "yachts"],
    [channel, "internal_error", "ferries"],
    [direct, "rate_limited", "barges"],
    [direct, "team_added_to_org", "tugs"],
  ]) {
    slack.fail("chat.postMessage", how);
    await place.say("ada", `@app ${word}`);
    await later(2000, async () => expect(await place.texts()).toContain(`About ${word}.`));
    await idle();
  }
  expect(await channel.texts()).toEqual(["ships", "boats", "yachts", "ferries"].map((word) => `About ${word}.`));
  expect(await direct.texts()).toEqual(["rafts", "canoes", "barges", "tugs"].map((word) => `About ${word}.`));
});

test("a reply past Slack's size arrives whole and in order, though a response is lost on the way", {
  tags,
}, async () => {
  const { slack, idle, ada } = await startWorld();
  const channel = await slack.channel(["ada"]);
  slack.fail("chat.postMessage", "lose");
  await channel.say("ada", "@app long");
  await eventually(() => expect(callsOf(slack, "chat.postMessage").at(-1).blocks).toContain("Receipt"));
  await idle();
  const texts = await channel.texts();
  expect(texts.length).toBeGreaterThan(10);
  expect(texts.join("\n")).toBe(LONG);

  await ada.call("rooms_say", { room: channel.room, text: "word ".repeat(30_000) });
  await channel.shown("The whole text is in the file below.");
  await idle();
  const [, { files }, ...more] = (await channel.posts()).slice(texts.length);
  expect([await channel.download(files[0]), more]).toEqual(["word ".repeat(30_000), []]);

  slack.fail("files.getUploadURLExternal", "file_uploads_disabled");
  await channel.say("ada", "@research chart");
  await channel.shown("Slack refused it (file_uploads_disabled).");
});

test("while the tokens are revoked, events and replies wait, and the log and the doctor say why", {
  tags,
}, async () => {
  const { slack, server, waiting, release, later } = await startWorld();
  const channel = await slack.channel(["ada"]);
  await channel.say("ada", "@app slow");
  await eventually(() => expect(waiting).toHaveLength(1));
  slack.revoked.add(TOKENS.botToken).add(TOKENS.appToken);
  release();
  // A new conversation cannot be looked up, so its event is acknowledged and waits.
  const direct = await slack.direct("ada");
  await direct.say("ada", "ships");
  for (const socket of slack.sockets.clients) socket.terminate();
  for (const key of ["botToken", "appToken"])
    await eventually(() => expect(server.log).toContain(`Slack refuses slack.${key} (token_revoked)`));
  const { findings } = await server.operator.call("doctor_examine");
  expect(findings.filter(({ area, state }) => area === "slack" && state === "failed")).toHaveLength(2);
  for (const token of Object.values(TOKENS)) expect(server.log).not.toContain(token);

  slack.revoked.clear();
  await later(1000, async () =>
    expect([await channel.texts(), await direct.texts()]).toEqual([["At last."], ["About ships."]]),
  );
  await channel.say("ada", "@app boats");
  await channel.shown("About boats.");
});

test("in a channel that the app has left, an answer waits for its return, and the asker is told", {
  tags,
}, async () => {
  const { slack, waiting, release, later, jobs, ada } = await startWorld();
  const [channel, direct] = [await slack.channel(["ada"]), await slack.direct("ada")];
  await channel.say("ada", "@app slow");
  await eventually(() => expect(waiting).toHaveLength(1));
  slack.losesEvents = true;
  await channel.remove("app");
  slack.losesEvents = false;
  release();
  await direct.shown("The app is not in the channel");
  await channel.invite("app");
  await later(20_000, async () => expect(await channel.texts()).toEqual(["At last."]));
  expect(await direct.posts()).toHaveLength(1);

  // Wardroom no longer learns who leaves, so the room closes with its jobs.
  await channel.say("ada", "@app slow");
  await eventually(() => expect(waiting).toHaveLength(1));
  await channel.remove("app");
  await eventually(async () => expect((await jobs()).at(-1).state).toBe("cancelled"));
  expect((await ada.attempt("rooms_read", { room: channel.room })).status).toBe(404);
});

test("what Slack sent while the server was away or cut off is read from history, once", { tags }, async () => {
  const { slack, server, jobs, idle } = await startWorld();
  const channel = await slack.channel(["ada"]);
  const thread = await channel.say("ada", "@app ships");
  await channel.shown("About ships.");
  await server.stop();
  slack.losesEvents = true;
  await channel.say("ada", "@app boats", { thread_ts: thread });
  const [unknown, direct] = [await slack.channel(["ben"]), await slack.direct("ben")];
  await unknown.say("ben", "@app rafts");
  await direct.say("ben", "canoes");
  await server.start();
  await Promise.all([channel.shown("About boats."), unknown.shown("About rafts."), direct.shown("About canoes.")]);

  await eventually(() => expect(slack.sockets.clients.size).toBe(1));
  await channel.say("ada", "@app yachts");
  for (const socket of slack.sockets.clients)
    socket.send(JSON.stringify({ type: "disconnect", reason: "refresh_requested" }));
  await channel.shown("About yachts.");
  await idle();
  expect(await jobs()).toHaveLength(5);
  expect(await channel.posts()).toHaveLength(3);
});

test("text reaches Slack with no mention, preview or link that Markdown did not make", { tags: ["S5"] }, async () => {
  const { slack, ada, idle } = await startWorld();
  const channel = await slack.channel(["ada"]);
  await idle();
  const text = `<!channel> @here <@${slack.ids.ben}> <#${channel.id}> &lt;!everyone&gt; notes.md [bank.example](https://evil.example/x) [a](javascript:x)`;
  await ada.call("rooms_say", { room: channel.room, text });
  const post = await channel.shown("<!channel> @here");
  expect(post).toMatchObject({
    parse: "none",
    link_names: false,
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
  });
  expect(post.text).not.toMatch(/[<>]/);
  expect(post.blocks[0].elements[0].elements.filter(({ type }) => type !== "text")).toEqual([
    { type: "link", url: "https://evil.example/x", text: "bank.example" },
  ]);
  expect(post.shown).toContain("bank.example (evil.example)");
});
