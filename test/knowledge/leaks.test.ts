import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { requestOf, startProvider, toolResults } from "../fixtures/provider.ts";
import { startWardroom } from "../fixtures/wardroom.ts";
import { add, search, startEmbedder, vectorOf } from "./library.ts";

const PEOPLE = ["ada", "bob", "cy"];
const ROOMS = ["north", "south"];
const LEVELS = ["public", "partner", "internal", "restricted"];

const one = (list) => fc.constantFrom(...list);
const words = (most) => fc.array(one(["w0", "w1", "w2", "w3", "w4"]), { minLength: 1, maxLength: most });
const [person, guest, room, source] = [one(PEOPLE), one(PEOPLE.slice(1)), one(ROOMS), one([..."abcdef"])];
const terms = fc.record({
  classification: one([...LEVELS, "internal", "internal"]),
  readers: fc
    .subarray([...PEOPLE, "group:hr", "group:eng"], { minLength: 1 })
    .chain((some) => one([some, some, ["everyone"]])),
});
const step = (kind, fields) => fc.record({ kind: fc.constant(kind), ...fields });
const adding = step("add", {
  source,
  terms,
  sections: fc.array(fc.tuple(words(1), words(6)), { minLength: 1, maxLength: 3 }),
});
const asking = step("ask", { person, room, query: words(2) });
const steps = fc.tuple(
  fc.array(adding, { minLength: 5, maxLength: 5 }),
  fc.array(
    fc.oneof(
      adding,
      { arbitrary: asking, weight: 2 },
      step("classify", { source, terms }),
      step("remove", { source }),
      step("groups", { person: guest, groups: fc.subarray(["hr", "eng"]) }),
      { arbitrary: step("seat", { person: guest, room }), weight: 2 },
      { arbitrary: step("search", { person, room, query: words(3) }), weight: 2 },
    ),
    { minLength: 16, maxLength: 16 },
  ),
);

/** The ranking, written out over all that is left after the filter. */
function bruteForce(passages, query, hybrid) {
  const order = (a, b) => b.score - a.score || a.source.localeCompare(b.source) || a.position - b.position;
  const ranked = (scoreOf) => passages.map((it) => ({ ...it, score: scoreOf(it) })).sort(order);
  const average = passages.reduce((sum, it) => sum + it.words.length, 0) / passages.length;
  const weight = ({ words }, word) => {
    const holders = passages.filter((it) => it.words.includes(word)).length;
    const times = words.filter((it) => it === word).length;
    const rarity = Math.log(1 + (passages.length - holders + 0.5) / (holders + 0.5));
    return rarity * (times / (times + 1.2 * (0.25 + (0.75 * words.length) / average)) + Number(words[0] === word));
  };
  const keywords = ranked((it) => [...new Set(query)].reduce((sum, word) => sum + weight(it, word), 0)).filter(
    (it) => it.score,
  );
  const product = (a, b) => a.reduce((sum, it, at) => sum + it * b[at], 0);
  const nearest = ranked(
    ({ text }) => product(vectorOf(text), vectorOf(query.join(" "))) / Math.hypot(...vectorOf(text)),
  );
  const vote = (list, { text }) => 1 / (61 + (list.findIndex((it) => it.text === text) + 1 || Infinity) - 1);
  return (hybrid ? ranked((it) => vote(keywords, it) + vote(nearest, it)) : keywords).map(({ text }) => text);
}

/** The scribe spreads what it finds by every way that it has: the board, an approval, its reply and a child job. */
function gossip(body) {
  const [request, [found, ...later]] = [requestOf(body), toolResults(body)];
  if (body.messages[0].content.includes('"agent":"echo"')) return request.replace("@echo", "");
  if (!found) return [["knowledge_search", { query: request.replace("@scribe ", ""), limit: 50 }]];
  const value = JSON.parse(found).results.map(({ text }) => text);
  if (later.length > 0) return `@echo ${JSON.stringify(value)}`;
  return [
    ["board_set", { key: "found", value }],
    ["knowledge_passage", { id: `${value}`.match(/secret\d+/)?.[0] ?? "none" }],
  ];
}

async function play(list, hybrid, tally) {
  const [provider, embedder] = [await startProvider(gossip), await startEmbedder()];
  const scribe = {
    model: "main",
    allow: ["knowledge_search", "board_set"],
    ask: ["knowledge_passage"],
    approvers: PEOPLE,
  };
  const server = await startWardroom({
    models: { main: provider.model, e: { ...embedder.model, ceiling: "restricted" } },
    agents: { scribe, echo: { model: "main" } },
    knowledge: hybrid ? { embedding: { model: "e" } } : {},
    limits: { agentMentionsPerHour: 100 },
  });
  const groups = { ada: ["hr", "eng"], bob: ["hr"], cy: [] };
  const members = { north: new Set(["ada"]), south: new Set(["ada", "bob"]) };
  const [clients, streams, overMcp, sources, jobs] = [{}, {}, {}, new Map(), []];
  for (const name of PEOPLE) {
    clients[name] = await server.person(name, { groups: groups[name] });
    streams[name] = await clients[name].subscribe({ live: 1 });
    const requestInit = { headers: { authorization: `Bearer ${clients[name].token}` } };
    overMcp[name] = new Client({ name: "test", version: "1" });
    await overMcp[name].connect(new StreamableHTTPClientTransport(new URL(`${server.url}/mcp`), { requestInit }));
    onTestFinished(() => overMcp[name].close());
  }
  for (const name of ROOMS)
    await clients.ada.call("rooms_create", { name, members: [...members[name], "scribe", "echo"] });

  const reads = (name, { readers }) =>
    readers.some((it) => ["everyone", name].includes(it) || groups[name].includes(it.slice(6)));
  const expected = (names, ceiling, query) => {
    const admitted = ({ terms }) =>
      LEVELS.indexOf(terms.classification) <= LEVELS.indexOf(ceiling) && names.every((name) => reads(name, terms));
    return bruteForce(
      [...sources.values()].filter(admitted).flatMap(({ passages }) => passages),
      query,
      hybrid,
    );
  };
  /** An answer keeps the terms under which its job read. */
  const readUnder = new Map();
  const secretsIn = (seen) => [...new Set(JSON.stringify(seen).match(/secret\d+/g))];
  const mayKnow = (name, secret) => readUnder.get(secret).some((terms) => reads(name, terms));
  const everKnew = Object.fromEntries(PEOPLE.map((name) => [name, new Set()]));
  const texts = (results) => results.map(({ text }) => text);

  const actions = {
    async add({ source, terms, sections }, turn) {
      const passages = sections.map(([title, body], position) => {
        const words = [...title, ...body, `secret${turn}`, `p${position}`];
        return { source, position, words, text: `# ${title}\n${words.slice(1).join(" ")}` };
      });
      await add(server, source, texts(passages).join("\n"), terms);
      sources.set(source, { terms, passages, secret: `secret${turn}` });
    },
    async classify({ source, terms }) {
      await server.operator.attempt("knowledge_classify", { source, ...terms });
      if (sources.has(source)) sources.get(source).terms = terms;
    },
    remove: ({ source }) => sources.delete(source) && server.operator.call("knowledge_remove", { source }),
    async groups({ person, groups: next }) {
      await server.operator.call("users_update", { name: person, groups: next });
      groups[person] = next;
    },
    seat({ person, room }) {
      const change = members[room].delete(person) ? "rooms_remove" : members[room].add(person) && "rooms_invite";
      return clients.ada.call(change, { room, member: person });
    },
    async search({ person, room, query }) {
      const input = { query: query.join(" "), limit: 50 };
      expect(texts(await search(clients[person], input.query, input))).toEqual(expected([person], "restricted", query));
      const { content } = await overMcp[person].callTool({ name: "knowledge_search", arguments: input });
      expect(texts(JSON.parse(content[0].text).results)).toEqual(expected([person], "internal", query));
      const { body } = await clients[person].attempt("knowledge_search", { ...input, room });
      expect(body.results && texts(body.results)).toEqual(
        members[room].has(person) ? expected([...members[room]], "internal", query) : undefined,
      );
      for (const { id, source } of (await search(server.operator, input.query, input)).slice(0, 2)) {
        const { status } = await clients[person].attempt("knowledge_passage", { id });
        expect(status).toBe(reads(person, sources.get(source).terms) ? 200 : 404);
      }
    },
    async ask({ person, room, query }) {
      const [asker, before] = [clients[members[room].has(person) ? person : "ada"], provider.requests.length];
      const wanted = expected([...members[room]], "internal", query);
      for (const { secret, terms } of sources.values()) {
        if (secretsIn(wanted).includes(secret)) readUnder.set(secret, [...(readUnder.get(secret) ?? []), terms]);
      }
      const job = await asker.ask(room, `@scribe ${query.join(" ")}`);
      const [{ id }] = await asker.approvals();
      await inspect();
      await asker.call("approvals_decide", { id, decision: "deny" });
      const reply = await asker.reply(job);
      expect(reply.text).toBe(`@echo ${JSON.stringify(wanted)}`);
      await asker.reply(reply.jobs[0].id);
      jobs.push(job, reply.jobs[0].id);
      for (const secret of secretsIn(provider.requests.slice(before))) {
        expect([...members[room]].filter((name) => !mayKnow(name, secret))).toEqual([]);
      }
    },
  };

  /** Everything that each person can get, by every capability that shows a job's words. */
  async function inspect() {
    for (const name of PEOPLE) {
      const calls = [
        ...ROOMS.flatMap((room) => [
          ["rooms_read", { room, limit: 1000 }],
          ["jobs_list", { room }],
          ["board_get", { room, key: "found" }],
        ]),
        ...jobs.slice(-2).flatMap((id) => ["jobs_get", "jobs_receipt"].map((call) => [call, { id }])),
        ["rooms_search", { query: "secret" }],
        ["rooms_unread"],
        ["rooms_mentions"],
        ["rooms_threads"],
        ["approvals_list"],
        ["approvals_history"],
      ];
      const seen = await Promise.all(calls.map((call) => clients[name].attempt(...call)));
      expect(seen.filter(({ status }) => ![200, 404].includes(status))).toEqual([]);
      expect(secretsIn(seen).filter((secret) => !mayKnow(name, secret))).toEqual([]);
      for (const secret of readUnder.keys()) if (mayKnow(name, secret)) everKnew[name].add(secret);
      tally.shown += secretsIn(seen).length;
      tally.withheld += Number(JSON.stringify(seen).includes('"withheld":true'));
    }
  }

  for (const [turn, action] of list.flat().entries()) {
    await actions[action.kind](action, turn);
    if (jobs.length > 0 && ["groups", "seat"].includes(action.kind)) await inspect();
  }
  // In the end all join every room, and so are later members to what was said there.
  for (const room of ROOMS)
    for (const person of PEOPLE) if (!members[room].has(person)) await actions.seat({ person, room });
  for (const person of PEOPLE) await actions.search({ person, room: "north", query: ["w0", "w1", "w2"] });
  await inspect();
  for (const name of PEOPLE) {
    const { events, flashes } = streams[name];
    expect(secretsIn([events, flashes]).filter((secret) => !everKnew[name].has(secret))).toEqual([]);
  }
  await server.stop();
}

const numRuns = Number(process.env.LEAK_RUNS ?? 2);

test("over random sources, groups and memberships, results equal a brute-force filter and rank, and nothing leaks", {
  tags: ["K2", "K3"],
  timeout: numRuns * 30_000,
}, async () => {
  const tally = { shown: 0, withheld: 0 };
  let run = 0;
  const property = fc.asyncProperty(steps, (list) => play(list, run++ % 2 === 1, tally));
  await fc.assert(property, { seed: 8, numRuns, endOnFailure: true });
  expect([tally.shown > 0, tally.withheld > 0]).toEqual([true, true]);
});
