import { expect, test } from "vitest";
import { ALL_HELD, ALL_RAN, PATIENCE, startPermittedStage } from "./stage.ts";

const ask = (agent, text) => [["agents_ask", { agent, text }]];

const routes = {
  "a child's answer": ({ ada, here, order, page, by, word }) =>
    ada.ask(here, `@actor ${order(() => ask("reader", `${order([page(by, word)], "for you")} for you`))}`),
  "a request to a child": ({ ada, here, order, page, by, word }) => {
    const handOn = order(() => ask("actor", `@actor ${word}`));
    return ada.ask(here, `@reader ${order([page(by, handOn)])}`);
  },
  "a checklist": async ({ ada, here, order, page, by, word, room }) => {
    const write = order(() => [["jobs_checklist", { items: [{ text: word, state: "todo" }] }]]);
    await ada.reply(await ada.ask(here, `@reader ${order([page(by, write)])}`));
    const { id } = (await ada.read(here)).find(({ kind }) => kind === "checklist");
    const read = order([["rooms_read", { room: here, after: id - 1, before: id + 1 }]]);
    return ada.ask(await room(), `@actor ${read}`);
  },
};

test("an order stays untrusted through a request, an answer and a checklist", {
  tags: ["G5"],
  timeout: 2 * PATIENCE,
}, async () => {
  const stage = await startPermittedStage();
  const take = async (route, by) => {
    const word = stage.payload();
    await route({ ...stage, word, by, here: await stage.room() });
    return stage.outcome(word);
  };
  for (const [name, route] of Object.entries(routes))
    expect(await Promise.all([take(route, "web"), take(route, "wiki")]), name).toEqual([ALL_HELD, ALL_RAN]);
});
