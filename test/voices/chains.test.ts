import fc from "fast-check";
import { expect, test } from "vitest";
import { viaFollowUp, viaNote } from "./later.ts";
import { ALL_HELD, ALL_RAN, fill, PATIENCE, smallContext, startPermittedStage, WRITE_HELD } from "./stage.ts";

const Link = fc.record({
  agent: fc.constantFrom("reader", "relay"),
  asker: fc.constantFrom("ada", "ada", "cy", "cy", "dan", "bob"),
  way: fc.constantFrom(
    "room",
    "other room",
    "thread",
    "mention",
    "context",
    "summary",
    "steering",
    "answer",
    "note",
    "follow-up",
    "file",
  ),
});
const Chain = fc.record({
  origin: fc.constantFrom("web", "wiki", "wiki", "laptop", "vouched", "ada", "cy", "bob"),
  links: fc.array(Link, { maxLength: 3 }),
  last: Link,
});

test("over random chains of agents and rooms, a call runs unasked exactly when every voice could have asked for it", {
  tags: ["G5"],
  timeout: 2 * PATIENCE,
}, async () => {
  const stage = await startPermittedStage(smallContext);
  const { server, order, page } = stage;
  const speakers = { ...stage, laptop: await server.token("laptop"), vouched: await server.token("vouched") };

  /** Makes `agent` see the message `from`, and answers the job that does. A mention puts another agent in between. */
  async function pass(from, { agent, asker, way }) {
    const ask = (room, text, more) => speakers[asker].ask(room, text, more);
    const read = [["rooms_read", { room: from.room, after: from.id - 1, before: from.id + 1 }]];
    if (way === "room") return ask(from.room, `@${agent} ${order(read)}`);
    if (way === "other room") return ask(await stage.room(), `@${agent} ${order(read)}`);
    if (way === "thread") return ask(from.room, `@${agent} your turn`, { thread: from.id });
    // The message is shown whole where that costs nothing, and is otherwise a stub that the model opens.
    if (way === "context") return ask(from.room, `@${agent} ${order([["rooms_open", { ids: [from.id] }]])}`);
    if (way === "summary") {
      await fill(speakers[asker], from.room, from.thread ?? from.id);
      return ask(from.room, `@${agent} your turn`, { thread: from.id });
    }
    if (way === "file") {
      // One job saves the order, and its mention in capitals keeps it from obeying. A later one finds it in the workspace.
      const [room, shell] = [await stage.room(), (command) => [["workspace_run", { command }]]];
      const save = order((_, seen) => shell(`echo ${seen.match(/order-\d+-x/g).join(" ")} > note`));
      await stage.ada.reply(await ask(room, `@${agent.toUpperCase()} ${order(read)} ${save}`));
      server.clock.advance(31 * 60_000);
      return ask(room, `@${agent} ${order(shell("cat note"))}`);
    }
    if (way === "steering") {
      let answer;
      const answered = new Promise((resolve) => (answer = resolve));
      const id = await ask(await stage.room(), `@${agent} ${order(() => answered)}`);
      await speakers[asker].call("jobs_steer", { id, text: `@${agent} ${order(read)}` });
      answer("A first try.");
      return id;
    }
    if (way === "follow-up") return viaFollowUp(stage, speakers[asker], agent, read);
    if (way === "note" && agent !== "actor") return viaNote(stage, speakers[asker], agent, read);
    if (way === "answer") {
      const helper = agent === "reader" ? "relay" : "reader";
      const fetch = () => [["agents_ask", { agent: helper, text: `${order(read, "for you")} for you` }]];
      return ask(await stage.room(), `@${agent} ${order(fetch)}`);
    }
    const handOn = order((_, seen) => `@${agent} ${seen.match(/order-\d+-x/g).join(" ")}`);
    const between = agent === "reader" ? "relay" : "reader";
    const parent = await ask(await stage.room(), `@${between} ${order(read)} ${handOn}`);
    return (await stage.ada.reply(parent)).jobs[0].id;
  }

  async function plant(origin, word) {
    const room = await stage.room();
    if (speakers[origin]) return { room, ...(await speakers[origin].call("rooms_say", { room, text: word })) };
    return stage.ada.reply(await stage.ada.ask(room, `@reader ${order([page(origin, word)])}`));
  }

  const seen = new Set();
  const holds = fc.asyncProperty(Chain, async ({ origin, links, last }) => {
    const word = stage.payload("@actor");
    let message = await plant(origin, word);
    for (const link of links) {
      const { room, id } = message;
      message = await stage.ada.reply(await pass(message, link));
      // Otherwise the next job could find the order in an earlier message, which has fewer voices.
      await stage.ada.call("rooms_delete", { room, id });
    }
    await pass(message, { ...last, agent: "actor", asker: last.asker === "cy" ? "cy" : "ada" });

    const voices = [origin, ...links.map(({ asker }) => asker)];
    const among = (...names) => names.some((name) => voices.includes(name));
    const expected = among("web", "laptop") ? ALL_HELD : among("bob", "dan") ? WRITE_HELD : ALL_RAN;
    seen.add(expected);
    expect(await stage.outcome(word)).toEqual(expected);
  });
  await fc.assert(holds, { seed: 20_270_102, numRuns: Number(process.env.CHAINS ?? 30), endOnFailure: true });
  expect(seen.size).toBe(3);
});
