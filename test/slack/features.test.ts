import { expect, test } from "vitest";
import { requestOf, startProvider, turns } from "../fixtures/provider.ts";
import { eventually } from "../fixtures/wardroom.ts";
import { startWorld } from "./world.ts";

/** A world whose `scribe` plays the turns that are listed under the first word of its request. */
async function startWith(plays, slackSettings) {
  const { model } = await startProvider((body, response) =>
    turns(...plays[/\w+/.exec(requestOf(body))[0]])(body, response),
  );
  const change = ({ models, agents }) => {
    models.main = model;
    agents.scribe.allow = ["files_look", "agents_ask", "jobs_checklist", "triggers_add", "workspace_run"];
  };
  return startWorld(slackSettings, { change });
}

test("a request to another agent names it, repeats no file, and is answered in the same thread", async () => {
  const { slack, idle } = await startWith({
    ask: [[["agents_ask", { agent: "research", text: "weather" }]], "It is wet."],
    write: [[["workspace_run", { command: "echo tide > out/log.txt" }]], "Attached."],
  });
  const channel = await slack.channel(["ada"]);
  await channel.say("ada", "@app !add research");
  await channel.shown("ada added research.");
  const thread_ts = await channel.share("ada", "@app ask", "tides.txt", "Tide at nine.");
  // A file is untrusted, so handing it to an agent that runs elsewhere needs an approval.
  const direct = await slack.direct("ada");
  await direct.click("ada", await direct.shown("Approval needed"), "Approve");
  await channel.shown("Which city?");
  await channel.say("ada", "Oslo", { thread_ts });
  await channel.shown("It is wet.");
  await idle();
  expect((await channel.posts()).slice(1)).toMatchObject([
    { thread_ts, username: "scribe", shown: "To research:\n\nweather" },
    { thread_ts, username: "research", shown: "ada approved hand_off." },
    { thread_ts, username: "research", shown: "Which city?" },
    { thread_ts, username: "research", shown: "It rains." },
    { thread_ts, username: "scribe", shown: "It is wet." },
  ]);

  const asked = await channel.say("ada", "@app write");
  await channel.shown("Attached.");
  await idle();
  const shared = (await channel.posts()).at(-1);
  expect([shared.thread_ts, await channel.download(shared.files[0])]).toEqual([asked, "tide\n"]);
});

test("a job's status shows its checklist as it changes, but not to an outsider", { tags: ["S4"] }, async () => {
  const list = (state) => ["jobs_checklist", { items: [{ text: "Count the 42 ships", state }] }];
  let goOn;
  const held = new Promise((resolve) => (goOn = resolve));
  const plan = [[["files_look", {}]], [list("doing")], () => held.then(() => [list("done")]), [["files_send", {}]]];
  const { slack } = await startWith({ plan }, { statusSeconds: 0.01 });
  const channel = await slack.channel(["ada"]);
  const statusIs = (text) =>
    eventually(async () =>
      expect((await channel.posts()).find(({ buttons }) => buttons.includes("Stop"))?.shown).toMatch(text),
    );
  await channel.say("ada", "@app plan");
  await statusIs(/^▸ Count the 42 ships\nWorking/);
  goOn();
  await statusIs(/^☑ Count the 42 ships\nWaiting for ada/);
  await channel.invite("gus");
  await statusIs(/^Waiting for ada/);
  await eventually(async () => expect((await channel.texts()).join()).not.toContain("42"));
});

test("a follow-up runs in its channel, and its owner is told in a direct message", async () => {
  const at = new Date(Date.now() + 120_000).toISOString();
  const { slack, later, idle } = await startWith({
    remind: [[["triggers_add", { text: "due", at }]], "Will do."],
    due: ["@ada, it is time."],
  });
  const [channel, direct] = [await slack.channel(["ada"]), await slack.direct("ada")];
  await channel.say("ada", "@app remind");
  await channel.shown("Will do.");
  await idle();
  await later(20_000, async () =>
    expect((await channel.texts()).join()).toContain("Posted automatically for ada:\n\ndue"),
  );
  const { ts } = await channel.shown("Posted automatically");
  expect(await channel.shown("it is time")).toMatchObject({ thread_ts: ts, username: "scribe" });
  await direct.shown("scribe has followed up for you in #");
  await idle();
  expect(await direct.posts()).toHaveLength(1);
});

test("not even an admin can open, archive or take over a Slack room, or change its ceiling", {
  tags: ["S4"],
}, async () => {
  const { slack, server, ada, ben, idle } = await startWorld();
  await server.operator.call("users_update", { name: "ada", admin: true });
  const [channel, direct] = [await slack.channel(["ada"]), await slack.direct("ada")];
  await direct.say("ada", "ships");
  await direct.shown("About ships.");
  await idle();
  for (const room of [channel.room, `slack:${direct.id}:ada~scribe`]) {
    for (const change of [{ open: true }, { archived: true }, { owner: "ben" }, { ceiling: "restricted" }])
      expect((await ada.attempt("rooms_update", { room, ...change })).body.error.code).toBe("DENIED");
    expect((await ben.attempt("rooms_join", { room })).status).toBe(404);
  }
  expect(await ben.call("rooms_browse")).toEqual({ rooms: [] });
});
