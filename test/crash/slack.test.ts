import { join } from "node:path";
import { expect, inject, onTestFinished, test } from "vitest";
import { openWardroom } from "../../src/app.ts";
import { patiently } from "../fixtures/wardroom.ts";
import { LONG } from "../matrix/stage.ts";
import { signedRequest } from "../slack/workspace.ts";
import { startWorld } from "../slack/world.ts";
import { shareOf } from "./share.ts";

const WAIT_MS = 120_000;

/** What a user does, and all that the app then shows. Each is in a channel of its own. */
const stories = {
  async mention({ channel }) {
    await channel.say("ada", "@app ships");
    return ["About ships."];
  },
  async long({ channel }) {
    await channel.say("ada", "@app long");
    return [LONG];
  },
  async fileIn({ channel, provider }) {
    await channel.share("ada", "@app tides", "tides.txt", channel.id);
    await channel.shown("About tides.", WAIT_MS);
    expect(JSON.stringify(provider.requests.at(-1).messages.at(-1))).toContain("tides.txt");
    return ["About tides."];
  },
  async fileOut({ channel }) {
    await channel.say("ada", "@research chart");
    return ["Done.", "chart.csv"];
  },
  async question({ channel }) {
    const thread_ts = await channel.say("ada", "@research weather");
    await channel.shown("Which city?", WAIT_MS);
    await channel.say("ada", "Oslo", { thread_ts });
    return ["Which city?", "It rains."];
  },
  async approval({ channel, direct, tools }) {
    const [calls, cards] = [tools.calls.length, (await direct.posts()).length];
    await channel.say("ada", "@app send");
    await direct.click("ada", await direct.shown("the plan", WAIT_MS), "Approve");
    await channel.shown("Sent.", WAIT_MS);
    await patiently(async () => expect((await direct.texts()).slice(cards)).toEqual(["ada approved files_send."]));
    expect(tools.calls).toHaveLength(calls + 1);
    return ["ada approved files_send.", "Sent."];
  },
  async stop({ channel }) {
    await channel.say("ada", "@app slow");
    await channel.click("ada", await channel.shown("Working", WAIT_MS), "Stop");
    return ["scribe's job was cancelled. ada stopped it."];
  },
};

const queued = (kind) => `outbox where destination = CHANNEL and key like 'slack:${kind}:%'`;
const claimed = (key, channel = "CHANNEL") => `slack_posts where channel = ${channel} and key like '${key}'`;
/** Just before this commit, Slack has the post and the store does not say so. */
const recorded = (...post) => `${claimed(...post)} and "remoteId" is not null`;
const jobs = "jobs where room = ROOM";
const cardOfThisJob = `and exists (select 1 from slack_cards where channel = CHANNEL and key like '%' || approval || '%')`;

/** The kill comes just before, or just after, the first commit with such a row. */
const allBoundaries = [
  ["mention", "before", "slack_events where id like CHANNEL || ':%'"],
  ["mention", "after", "slack_events where id like CHANNEL || ':%'"],
  ["mention", "before", jobs],
  ["mention", "after", jobs],
  ["mention", "before", queued("event")],
  ["mention", "after", queued("event")],
  ["mention", "after", claimed("event:%")],
  ["mention", "before", recorded("event:%")],
  ["mention", "before", `${queued("event")} and pending = 0`],
  ["long", "before", recorded("event:%#2")],
  ["fileIn", "before", "attachments where room = ROOM"],
  ["fileOut", "before", recorded("event:%:upload")],
  ["fileOut", "before", `${recorded("event:%")} and kind = 'file'`],
  ["question", "before", recorded("event:%")],
  ["approval", "before", queued("approvers")],
  ["approval", "before", `${recorded("card:%", "channel")} ${cardOfThisJob}`],
  ["approval", "before", "approvals where room = ROOM and state = 'approved'"],
  ["approval", "after", "approvals where room = ROOM and state = 'approved'"],
  ["stop", "before", recorded("status:%")],
  ["stop", "after", `${jobs} and state = 'cancelled'`],
  ["stop", "before", `${queued("removeStatus")} and pending = 0`],
];
/** Outside the slow tests, only these run: the store's first commit for an event, and those that follow a post. */
const sample = [0, 1, 7, 12, 15, 18].map((index) => allBoundaries[index]);

test.each(["sqlite", "postgres"])(
  "on %s, SIGKILL at each Slack boundary leaves each mention one reply",
  { tags: ["S1", "J1", "J5"], timeout: 900_000 },
  async (store) => {
    const boundaries = shareOf(store, inject("fullSize") ? allBoundaries : sample);
    const change = (settings) => Object.assign(settings, { limits: { leaseSeconds: 1 } });
    // A post that may have been sent is not repeated for one and a half timeouts.
    const world = await startWorld(
      { timeoutSeconds: 3 },
      { spawned: true, store, change, eventsApi: store === "postgres" },
    );
    const { slack, server, settingsWith, idle } = world;
    const direct = await slack.direct("ada");
    const channels = [];
    while (channels.length < boundaries.length) channels.push(await slack.channel(["ada"]));
    const shownIn = async (channel) =>
      (await channel.posts()).map(({ shown, files }) => files?.[0].name ?? shown).join("\n");

    /** The server that recovers from one kill is the one that meets the next. */
    async function startFor(index) {
      const [, side, rows] = boundaries[index] ?? [];
      const { id, room } = channels[index] ?? {};
      const when = `select 1 from ${rows}`.replaceAll("CHANNEL", `'${id}'`).replaceAll("ROOM", `'${room}'`);
      const hasStatus = boundaries[index - 1]?.[0] === "stop" || boundaries[index]?.[0] === "stop";
      await server.configure(settingsWith(hasStatus ? { statusSeconds: 0.1 } : {}));
      const kill = rows && new URLSearchParams({ side, when });
      await server.start(kill ? ["--import", new URL(`./kill-at-commit.js?${kill}`, import.meta.url).href] : []);
    }
    await server.kill("SIGTERM");
    await startFor(0);
    const expected = [];
    for (const [index, [story, side, rows]] of boundaries.entries()) {
      const [name, channel] = [`${story}, killed ${side} ${rows}`, channels[index]];
      async function revive() {
        await patiently(() => expect(server.child.signalCode, name).toBe("SIGKILL"));
        await startFor(index + 1);
      }
      const [texts] = await Promise.all([stories[story]({ ...world, channel, direct }), revive()]);
      expected.push([name, channel, texts.join("\n")]);
      await patiently(async () => expect(await shownIn(channel), name).toBe(texts.join("\n")));
      await idle(WAIT_MS);
    }

    // Last, so that a late repeat is counted too.
    for (const [name, channel, text] of expected) expect(await shownIn(channel), name).toBe(text);
    expect(await world.jobs()).toHaveLength(boundaries.length);
    expect(await server.cli("audit", "verify")).toMatchObject({ code: 0 });
  },
);

test("two replicas that are given the same events answer each mention once, in order", {
  tags: ["S1", "J1", "J5"],
}, async () => {
  const { slack, server, jobs, idle, later } = await startWorld({}, { store: "postgres", eventsApi: true });
  const direct = await slack.direct("ada");
  const place = { config: join(server.folder, "wardroom.yaml"), data: server.data };
  const second = await openWardroom({ ...place, clock: server.clock, log: { write() {} } });
  onTestFinished(second.close);
  const addresses = [server.url, await second.serve()];
  const words = [..."abcdefghijkl"];
  for (const [index, text] of words.entries()) {
    const ts = `${Math.floor(Date.now() / 1000)}.${900_000 + index}`;
    const event = { type: "message", channel: direct.id, user: slack.ids.ada, text, ts };
    const request = signedRequest({ type: "event_callback", event }, { at: server.clock.now() });
    await Promise.all(addresses.map((to) => fetch(`${to}/slack/events`, request)));
    // Both look at the inbox and the outbox.
    server.clock.advance(5000);
  }
  await later(100, async () => expect(await direct.texts()).toContain("About l."));
  await idle();
  expect(await jobs()).toHaveLength(words.length);
  expect(await direct.texts()).toEqual(words.map((word) => `About ${word}.`));
});
