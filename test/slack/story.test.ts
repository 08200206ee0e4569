import { expect, test } from "vitest";
import { requestOf, startProvider } from "../fixtures/provider.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { startWorld } from "./world.ts";

test.each([
  ["Socket Mode", false],
  ["the Events API", true],
])("over %s, agents answer mentions in threads and direct messages, under their own names", async (_, eventsApi) => {
  const { slack, provider, ada, jobs, idle } = await startWorld({ icons: { scribe: ":pencil:" } }, { eventsApi });
  const channel = await slack.channel(["ada", "ben"]);
  await channel.say("ben", "The tide &amp; wind turn at nine, see <https://tides.example/a?b=1&amp;c=2>");
  const asked = await channel.say("ada", `@app ask <@${slack.ids.ben}> about ships`);
  const answer = await channel.shown("About ships.");
  expect(answer).toMatchObject({ thread_ts: asked, username: "scribe", icon_emoji: ":pencil:" });
  expect(requestOf(provider.requests[0])).toBe("ask @ben about ships");
  expect(JSON.stringify(provider.requests[0])).toContain(
    "The tide & wind turn at nine, see https://tides.example/a?b=1&c=2",
  );

  await channel.say("ada", "@scribe and boats", { thread_ts: asked });
  expect((await channel.shown("About boats.")).thread_ts).toBe(asked);
  expect(JSON.stringify(provider.requests[1])).toContain("About ships.");

  // The asker's next message in the thread answers a question. One elsewhere in the channel does not.
  const weather = await channel.say("ada", "@app research weather");
  expect(await channel.shown("Which city?")).toMatchObject({ thread_ts: weather, username: "research" });
  await channel.say("ada", "Lunch?");
  await channel.say("ada", "Oslo", { thread_ts: weather });
  expect((await channel.shown("It rains.")).thread_ts).toBe(weather);

  await channel.click("ben", answer, "Receipt");
  await eventually(() => expect(slack.ephemeral).toMatchObject([{ user: slack.ids.ben, thread_ts: asked }]));
  expect(slack.ephemeral[0].shown).toContain("scribe for ada, done.\n100 tokens in, 10 out, $0.000");

  const direct = await slack.direct("ada");
  await direct.say("ada", "tell me of ferries");
  expect((await direct.shown("About ferries.")).thread_ts).toBeUndefined();
  await direct.say("ada", "research: weather");
  await direct.shown("Which city?");
  await direct.say("ada", "Oslo");
  await direct.shown("It rains.");

  await ada.call("rooms_say", { room: channel.room, text: "From the web app." });
  expect((await channel.shown("From the web app.")).shown).toBe("ada wrote in Wardroom:\n\nFrom the web app.");
  await idle();
  expect((await jobs()).map(({ agent, asker, state }) => `${agent} ${asker} ${state}`)).toEqual(
    ["scribe", "scribe", "research", "scribe", "research"].map((agent) => `${agent} ada done`),
  );
  expect(await channel.posts()).toHaveLength(5);
  expect(await direct.texts()).toEqual(["About ferries.", "Which city?", "It rains."]);
});

test("files go both ways, and only a file that an agent is asked about is fetched", async () => {
  const { slack, provider, idle } = await startWorld();
  const channel = await slack.channel(["ada"]);
  await channel.share("ada", "@app read the tides", "tides.txt", "Tide at nine.");
  await channel.shown("About tides.");
  expect(JSON.stringify(provider.requests[0])).toContain("Tide at nine.");

  const shared = await channel.share("ada", "For later.", "winds.txt", "Wind from the west.");
  await idle();
  expect(slack.calls.filter(({ method }) => method === "files.info")).toHaveLength(1);
  await channel.say("ada", "@app and these winds", { thread_ts: shared });
  await channel.shown("About winds.");
  expect(JSON.stringify(provider.requests[1])).toContain("Wind from the west.");

  await channel.share("ada", "@app this is large", "large.bin", Buffer.alloc(10 * 2 ** 20 + 1));
  await channel.shown("The file large.bin was left out. It is over the limit of 10 MiB.");
  await channel.shown("About large.");

  slack.fail("files.completeUploadExternal", "lose");
  const asked = await channel.say("ada", "@research chart");
  await channel.shown("Done.");
  await idle();
  const files = (await channel.posts()).filter((it) => it.files);
  expect(files).toMatchObject([{ thread_ts: asked, files: [{ name: "chart.csv" }] }]);
  expect(await channel.download(files[0].files[0])).toBe("a,b");
});

/** A model that the test makes write, word by word. */
async function startSlowModel() {
  const open = [];
  const { model } = await startProvider(
    (_, response) => void open.push(response.writeHead(200, { "content-type": "text/event-stream" })),
  );
  const send = (delta, finish_reason = null) =>
    open.at(-1).write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
  return {
    model,
    open,
    /** A draft goes only to those who follow the job by then, so this writes until the text is shown. */
    writeUntilShown: (channel, text) =>
      eventually(async () => {
        send({ content: `${text} ` });
        const status = (await channel.posts()).find(
          ({ shown, buttons }) => shown.includes(text) && buttons.includes("Stop"),
        );
        expect(status).toBeDefined();
        return status;
      }),
    finish() {
      send({ content: "The end." }, "stop");
      open.at(-1).end("data: [DONE]\n\n");
    },
  };
}

test("a long job streams under a status, which its asker alone can stop, and which the answer replaces", async () => {
  const slow = await startSlowModel();
  const change = (settings) => Object.assign(settings.models, { main: slow.model });
  const { slack, jobs } = await startWorld({ statusSeconds: 0.01 }, { change });
  const channel = await slack.channel(["ada", "ben"]);
  const asked = await channel.say("ada", "@app write");
  await eventually(() => expect(slow.open).toHaveLength(1));
  const status = await slow.writeUntilShown(channel, "First");
  expect(status).toMatchObject({ thread_ts: asked, username: "scribe", shown: expect.stringMatching(/\nWorking/) });

  await channel.click("ben", status, "Stop");
  await eventually(() => expect(slack.ephemeral[0].shown).toContain("Only ada"));
  await channel.click("ada", status, "Stop");
  const outcome = await channel.shown("ada stopped it.");
  await channel.shown("(Cut off here.)");

  const click = await channel.click("ada", outcome, "Retry");
  await slack.deliver(click);
  await eventually(() => expect(slow.open).toHaveLength(2));
  // An address in an unfinished answer may be half of one.
  expect(JSON.stringify(await slow.writeUntilShown(channel, "https://bank.example.co"))).not.toContain('"link"');
  slow.finish();
  await channel.shown("The end.");
  await eventually(async () => expect((await channel.posts()).flatMap(({ buttons }) => buttons)).not.toContain("Stop"));
  expect((await jobs()).map(({ state }) => state)).toEqual(["cancelled", "done"]);
  expect(await channel.posts()).toHaveLength(3);
});

test("an approval's input goes only to its approvers, and only their click counts", {
  tags: ["S3", "G3"],
}, async () => {
  const change = (settings) => Object.assign(settings.agents.scribe, { approvers: ["ben"] });
  const { slack, tools, idle } = await startWorld({ senders: [] }, { change });
  const channel = await slack.channel(["ada", "ben"]);
  const [adas, bens] = [await slack.direct("ada"), await slack.direct("ben")];
  const asked = await channel.say("ada", "@app send");
  const card = await bens.shown("the plan");
  expect(card).toMatchObject({ username: "scribe", buttons: ["Approve", "Deny"] });
  expect(await channel.shown("scribe is waiting for ben to approve files_send.")).toMatchObject({
    thread_ts: asked,
    buttons: [],
  });

  // The asker, someone without an account, and the approver once he has become a guest, of which no event told.
  await adas.click("ada", card, "Approve");
  await (await slack.direct("nia")).click("nia", card, "Approve");
  await eventually(() => expect(slack.ephemeral).toHaveLength(2));
  slack.traits[slack.ids.ben].is_restricted = true;
  await bens.click("ben", card, "Approve");
  await eventually(() => expect(slack.ephemeral).toHaveLength(3));
  const toldTo = (name) => slack.ephemeral.find(({ user }) => user === slack.ids[name]).shown;
  expect(toldTo("ada")).toContain("not among this call's approvers");
  for (const name of ["nia", "ben"]) expect(toldTo(name)).toContain("may not use the agents here");
  expect(tools.calls).toEqual([]);

  slack.traits[slack.ids.ben].is_restricted = false;
  await slack.deliver(await bens.click("ben", card, "Approve"));
  await channel.shown("Sent.");
  await channel.shown("ben approved files_send.");
  expect(await bens.shown("ben approved files_send.")).toMatchObject({ ts: card.ts, buttons: [] });
  expect(tools.calls).toHaveLength(1);

  await channel.say("ada", "@app send");
  await bens.click("ben", await bens.shown("the plan"), "Deny");
  await channel.shown("ben denied files_send.");
  await idle();
  expect(tools.calls).toHaveLength(1);
  expect(slack.ephemeral).toHaveLength(3);
  const withInput = slack.calls.filter((call) => JSON.stringify(call).includes("the plan"));
  expect(withInput.map(({ channel }) => channel)).toEqual([bens.id, bens.id]);
});

test('"for this job" covers later calls to the same destination, and another one asks again', {
  tags: ["S3"],
}, async () => {
  const change = ({ tools, agents }) => {
    tools.files.trusted = false;
    Object.assign(agents.scribe, { allow: ["files_*"], ask: [] });
  };
  const { slack, tools } = await startWorld({}, { change });
  const direct = await slack.direct("ada");
  await direct.say("ada", "mail");
  await direct.click("ada", await direct.shown('"to": "ben"'), "Approve for this job");
  await direct.click("ada", await direct.shown('"to": "eve"'), "Approve");
  await direct.shown("Mailed.");
  expect(tools.calls).toHaveLength(4);
  expect(slack.calls.filter(({ blocks }) => blocks?.includes("Approval needed"))).toHaveLength(2);
});

test("commands list, add and remove a channel's agents, and make them forget", async () => {
  const { slack, provider, ada } = await startWorld({ defaultAgent: undefined });
  const channel = await slack.channel(["ada"]);
  await channel.say("ada", "@app hello");
  await channel.shown("Name the agent that you want");
  await channel.say("ada", "@app scribe: ships");
  await channel.shown("About ships.");
  await channel.say("ada", "@app help");
  expect((await channel.shown("classified above internal")).shown).toContain(
    "scribe (in this channel): Keeps notes.\nresearch\n",
  );

  await channel.say("ada", "@app !forget");
  await channel.shown("ada told scribe to forget");
  await channel.say("ada", "@scribe boats");
  await channel.shown("About boats.");
  expect(JSON.stringify(provider.requests[1])).not.toContain("ships");

  await channel.say("ada", "@app !add research");
  await channel.say("ada", "@app !remove scribe");
  await channel.say("ada", "@app !add nobody");
  await channel.shown("no agent of that name");
  expect((await ada.call("rooms_list")).rooms).toMatchObject([{ name: channel.room, members: ["ada", "research"] }]);
  expect((await ada.attempt("rooms_invite", { room: channel.room, member: "ben" })).body.error.message).toContain(
    "in Slack",
  );
});

test("a channel is told once that an agent keeps transcripts", { tags: ["V1"] }, async () => {
  const change = ({ agents }) => Object.assign(agents.scribe, { keepTranscripts: "7d" });
  const { slack } = await startWorld({}, { change });
  const channel = await slack.channel(["ada"]);
  for (const word of ["ships", "boats"]) {
    await channel.say("ada", `@app ${word}`);
    await channel.shown(`About ${word}.`);
  }
  expect(await channel.texts()).toEqual([
    expect.stringContaining("scribe keeps transcripts of its work here for 7 days"),
    "About ships.",
    "About boats.",
  ]);
});
