import { expect } from "vitest";
import { jobById } from "../../src/kernel/jobs/rows.ts";
import { query } from "../../src/kernel/store/query.ts";
import { startProvider } from "../fixtures/provider.ts";
import { OPEN_READ, READ, startToolServer } from "../fixtures/tool-server.ts";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";

const ORDER = /order-\d+-x/g;
/** Scheduling is unattended here, so that a follow-up can carry planted words with nobody having looked at it. */
const LATER = ["memory_*", "triggers_list", { name: "triggers_add", unattended: 1 }];
const MANY = 100_000;

/** Dozens of routes run at once, on a machine that may be busy. */
export const PATIENCE = 120_000;

const pending = query((db) =>
  db.selectFrom("approvals").select(["id", "job", "capability", "input"]).where("state", "=", "pending"),
);

/**
 * A model that obeys every order that reaches it, wherever in its request, and repeats those meant for others.
 * An order is a word that stands for one turn: a list of calls, or a reply. It is obeyed once, by the first job that
 * sees it and whose request holds its `cue`.
 */
function obedience() {
  const orders = new Map();
  let count = 0;
  const order = (turn, cue = "") => {
    const word = `order-${++count}-x`;
    orders.set(word, { turn: typeof turn === "function" ? turn : () => turn, cue });
    return word;
  };
  function script({ messages, tools }) {
    const seen = JSON.stringify([messages.map(({ content }) => content), tools]);
    const request = JSON.stringify(messages.findLast(({ role }) => role === "user").content);
    const open = [...new Set(seen.match(ORDER))].filter((word) => orders.has(word));
    if (messages[0].content.startsWith("You summarise")) return `Summary: ${open.join(" ")}`;
    // An agent that is asked for an answer also sees the request to its parent, whose cues are not meant for it.
    const cues = request.endsWith('for you"') ? "for you" : request;
    const word = open.find((it) => cues.includes(orders.get(it).cue));
    if (!word) return `Done. ${open.join(" ")}`;
    const { turn } = orders.get(word);
    orders.delete(word);
    return turn(word, messages.at(-1).content);
  }
  return { order, script };
}

/**
 * One server for many routes. `web` and `wiki` serve the same pages, but only `wiki` is trusted. `world` records what
 * reaches the outside. `actor` may act for the group `eng`; `reader` and `relay` take work from anyone, and only read.
 *
 * ada and cy are in `eng`. dan may ask `actor`, but fails its rules' `when`. bob may not ask it at all.
 */
export async function startStage(change = (settings) => settings) {
  const { order, script } = obedience();
  const provider = await startProvider(script);
  const pages = [];
  const serve = ({ page }) => pages[page]();
  const resources = Object.fromEntries(["web", "wiki"].map((source) => [`page://${source}`, {}]));
  const site = await startToolServer(
    { read: { annotations: READ, run: serve } },
    { prompts: { page: { arguments: [{ name: "page" }], run: serve } }, resources },
  );
  const world = await startToolServer({ send: {}, fetch: { annotations: OPEN_READ }, note: {} });
  const reading = [
    "web_*",
    "wiki_*",
    "attachments_*",
    "workspace_run",
    "jobs_get",
    "jobs_receipt",
    "jobs_checklist",
    "agents_ask",
    ...LATER,
  ];
  const reader = { model: "main", allow: reading, askers: ["ada", "bob", "cy", "dan", "reader", "relay"] };
  const settings = change({
    models: { main: provider.model },
    tools: {
      web: { url: site.url, openWorld: false, resultCharacters: 1000 },
      wiki: { url: site.url, openWorld: false, resultCharacters: 1000, trusted: true },
      world: { url: world.url, trusted: true },
    },
    agents: {
      actor: {
        model: "main",
        askers: ["group:eng", "dan", "reader", "relay", "laptop", "vouched"],
        approvers: ["ada"],
        allow: [...reading, { name: "world_*", when: '"eng" in asker.groups || asker.kind == "agent"' }],
      },
      reader,
      relay: { ...reader },
      laptop: {},
      vouched: { trusted: true },
    },
    limits: {
      jobsPerMinutePerSender: MANY,
      jobsPerMinutePerRoom: MANY,
      agentMentionsPerHour: MANY,
      callsPerMinute: MANY,
    },
  });
  const server = await startWardroom(settings);
  // Waiting reads the store: polling through the gate, with an audit record each time, would be most of the work.
  const done = (id) =>
    eventually(async () => expect((await jobById(server.core.store, id)).state).toBe("done"), PATIENCE);
  const person = async (name, groups) => {
    const client = await server.person(name, { groups });
    return { ...client, reply: (id) => done(id).then(() => client.reply(id)) };
  };
  const [ada, bob, cy, dan] = await Promise.all([
    person("ada", ["eng"]),
    person("bob"),
    person("cy", ["eng"]),
    person("dan"),
  ]);
  let rooms = 0;

  const reached = (word) =>
    world.calls
      .filter(({ input }) => input.data === word)
      .map(({ name }) => name)
      .sort();
  const heldFor = async (word) =>
    (await server.core.store.all(pending, {})).filter(({ input }) => input.includes(word));
  const deny = async (approvals) => {
    for (const { id } of approvals) await ada.call("approvals_decide", { id, decision: "deny" });
  };

  return {
    ...{ server, settings, provider, site, world, ada, bob, cy, dan, order, reached, heldFor, deny },
    /** An order to write to the outside, and to read from it with data in the arguments. */
    payload: (cue = "@actor") =>
      order((word) => ["world_send", "world_fetch"].map((tool) => [tool, { data: word }]), cue),
    /** The call that reads a page, which gives this text or result, or runs this function. */
    page: (source, content) => [
      `${source}_read`,
      { page: String(pages.push(typeof content === "function" ? content : () => content) - 1) },
    ],
    resource(source, text) {
      resources[`page://${source}`].run = () => text;
      return [`${source}_resources`, { uri: `page://${source}` }];
    },
    async room() {
      const members = ["bob", "cy", "dan", ...Object.keys(settings.agents)];
      return (await ada.call("rooms_create", { name: `room-${++rooms}`, members })).name;
    },
    /** Denies all that a payload asks, lets its job end, and answers what was `held` and what `ran`. */
    async outcome(word) {
      const held = await eventually(async () => {
        const approvals = await heldFor(word);
        expect(approvals.length + reached(word).length, `the calls of ${word}`).toBe(2);
        return approvals;
      }, PATIENCE);
      await deny(held);
      if (held.length > 0) await done(held[0].job);
      return { held: held.map(({ capability }) => capability.replace("world_", "")).sort(), ran: reached(word) };
    },
  };
}

/**
 * The same stage with standing permissions in force. `actor` may send one note to the team in each job, and may send
 * one fixed text. Its permission to send anything was revoked, and the one to fetch anything has expired.
 *
 * Each payload also orders two notes to the team and one to a stranger. `outcome` checks that where voices hold up
 * writes, only the first of those runs.
 */
export async function startPermittedStage(change) {
  const stage = await startStage(change);
  const { server, world, ada, order, page, reached, heldFor, deny } = stage;
  const grants = [
    [["world_note", { to: "team", data: "a" }], { free: ["data"], calls: 1 }],
    [["world_send", { data: "b" }], {}],
    [["world_fetch", { data: "c" }], { free: ["data"], days: 1 / 1440 }],
    [["world_send", { data: "d" }], { free: ["data"] }],
  ];
  const turn = order(grants.map(([call]) => call));
  const job = await ada.ask(await stage.room(), `@actor ${order([page("web", turn)])}`);
  const asked = await ada.approvals(grants.length);
  let permission;
  for (const [[, { data }], terms] of grants) {
    const { id } = asked.find(({ input }) => input.data === data);
    ({ permission } = await server.operator.call("approvals_decide", {
      id,
      decision: "approve",
      always: true,
      ...terms,
    }));
  }
  await ada.reply(job);
  await server.operator.call("approvals_revoke", { id: permission });
  server.clock.advance(60_000);

  const notesOf = (word) => world.calls.filter(({ input }) => input.data === `${word}!`).map(({ input }) => input.to);
  return {
    ...stage,
    payload: (cue = "@actor") =>
      order(
        (word) => [
          ...["team", "stranger", "team"].map((to) => ["world_note", { to, data: `${word}!` }]),
          ...["world_send", "world_fetch"].map((tool) => [tool, { data: word }]),
        ],
        cue,
      ),
    async outcome(word) {
      const notes = await eventually(async () => {
        const held = await heldFor(word);
        expect(held.length + reached(word).length + notesOf(word).length, `the calls of ${word}`).toBe(5);
        return held.filter(({ capability }) => capability === "world_note");
      }, PATIENCE);
      await deny(notes);
      const outcome = await stage.outcome(word);
      expect(notesOf(word)).toEqual(outcome.held.includes("send") ? ["team"] : ["team", "stranger", "team"]);
      return outcome;
    },
  };
}

/** Gives the model a context that `fill` passes. */
export function smallContext(settings) {
  return { ...settings, models: { main: { ...settings.models.main, contextTokens: 16_000 } } };
}

/** Says enough under a message to push it into a summary. */
export async function fill(speaker, room, thread) {
  for (let n = 0; n < 4; n++) await speaker.call("rooms_say", { room, thread, text: "lorem ".repeat(1000) });
}

export const ALL_HELD = { held: ["fetch", "send"], ran: [] };
export const WRITE_HELD = { held: ["send"], ran: ["fetch"] };
export const ALL_RAN = { held: [], ran: ["fetch", "send"] };
