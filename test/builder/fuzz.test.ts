import fc from "fast-check";
import { expect, test } from "vitest";
import { intersect } from "../../src/features/builder/bounds.ts";
import { matches } from "../../src/kernel/config/fields.ts";
import { runs } from "../fixtures/fuzz.ts";
import { calling, startBuilders } from "./stage.ts";

test("the intersection of two patterns matches exactly the names that both match", { tags: ["D1"] }, () => {
  const text = (letters, maxLength) => fc.string({ unit: fc.constantFrom(...letters), maxLength });
  const chosen = fc.tuple(text("ab", 3), fc.constantFrom("", "*")).map((parts) => parts.join(""));
  const property = fc.property(chosen, text("ab*", 5), text("ab", 6), (own, bound, name) => {
    expect(intersect(own, bound).some((it) => matches(it, name))).toBe(matches(own, name) && matches(bound, name));
  });
  fc.assert(property, runs(5000));
});

const TOOLS = ["crm_lookup", "crm_note", "crm_edit_customer", "crm_purge"];
const PEOPLE = ["ada", "cy", "bob"];
/** Each `builders`, and beside it, written out by hand, the most that it lets an agent do for each person. */
const POLICIES = [
  {
    builders: [
      {
        who: ["group:leads"],
        models: ["main"],
        allow: ["crm_*", "knowledge_search"],
        ask: ["*_customer", "*purge"],
        budget: { usdPerDay: 5 },
      },
    ],
    most: { runs: ["crm_lookup", "crm_note"], asks: TOOLS, models: ["main"], usd: 5, who: ["ada", "cy"] },
  },
  {
    builders: [
      {
        who: ["everyone"],
        models: ["*"],
        allow: ["crm_lookup", "knowledge_*"],
        ask: ["crm_n*"],
        budget: { usdPerDay: 9 },
      },
    ],
    most: { runs: ["crm_lookup"], asks: ["crm_lookup", "crm_note"], models: ["main", "large"], usd: 9, who: PEOPLE },
  },
  {
    builders: [
      {
        who: ["ada"],
        models: ["main"],
        allow: [{ name: "crm_*", when: "false" }, "knowledge_search"],
        budget: { usdPerDay: 1 },
      },
    ],
    most: { runs: [], asks: [], models: ["main"], usd: 1, who: ["ada"] },
  },
];

const some = (...values) => fc.uniqueArray(fc.constantFrom(...values), { maxLength: 2 });
const rules = fc.oneof(
  some(...TOOLS, "crm_*", "crm_e*", "*"),
  fc.constant(["crm_*", "knowledge_search"]),
  fc.constant(["crm_lookup", "knowledge_search"]),
);
const changes = fc.record(
  {
    allow: rules,
    ask: rules,
    model: fc.constantFrom("main", "main", "large"),
    owners: some(...PEOPLE, "root"),
    askers: some(...PEOPLE),
    budget: fc.record({ usdPerDay: fc.constantFrom(1, 1, 7) }),
  },
  { requiredKeys: [] },
);
const step = fc.record({
  act: fc.constantFrom("create", "update", "update", "rollback", "try", "policy"),
  by: fc.constantFrom("ada", "ada", "cy", "bob"),
  number: fc.nat(2),
  changes,
  asker: fc.constantFrom(...PEOPLE),
  tool: fc.constantFrom(...TOOLS),
});

test("no sequence of builder calls exceeds the bounds, or shows anyone what they may not read", {
  tags: ["D1", "D2"],
  timeout: 120_000,
}, async () => {
  const stage = await startBuilders({
    limits: { jobsPerMinutePerSender: 1e5, jobsPerMinutePerRoom: 1e5, callsPerMinute: 1e6 },
  });
  const { server, crm, root, configure } = stage;
  for (const reader of PEOPLE) {
    const source = { source: `${reader}.md`, text: `The policy is SECRET-OF-${reader}.`, readers: [reader] };
    await root.call("knowledge_add", { ...source, classification: "internal", trusted: true });
  }
  const seen = { ran: 0, asked: 0, found: 0, shown: 0, hidden: 0 };
  let count = 0;

  /** Has an agent make a call for someone. Returns its answer, or whether it asked for an approval. */
  async function probe(person, room, name, input) {
    await person.call("rooms_forget", { room });
    const { jobs } = await person.call("rooms_say", { room, text: calling(name, input) });
    if (!jobs[0]) return {};
    const { id, state } = await person.jobIn(jobs[0].id, "done", "waiting");
    if (state === "done") return person.reply(id);
    await person.call("jobs_cancel", { id });
    return { asked: true };
  }

  const property = fc.asyncProperty(fc.array(step, { minLength: 6, maxLength: 10 }), async (steps) => {
    const name = `agent${count++}`;
    let policy = POLICIES[0];
    await configure({ builders: policy.builders });
    await stage.ada.call("agents_create", {
      name,
      instructions: `HIDDEN-${name}`,
      allow: ["crm_*", "knowledge_search"],
      owners: ["ada", "cy"],
    });
    let owners = ["ada", "cy"];
    for (const { act, by, number, changes, asker: askerName, tool } of steps) {
      let [target, asker] = [name, askerName];
      const input = { create: { name, ...changes }, rollback: { name, version: number + 1 } }[act] ?? {
        name,
        ...changes,
      };
      if (act === "policy") {
        policy = POLICIES[number];
        await configure({ builders: policy.builders });
      } else if ((await stage[by].attempt(`agents_${act}`, input)).status === 200) {
        expect([act === "create", owners.includes(by), policy.most.who.includes(by)]).toEqual([false, true, true]);
        if (act === "update") owners = changes.owners ?? owners;
        if (act === "try") [target, asker] = [`${by}.draft`, by];
      }

      const { most } = policy;
      const { model, budget, stored } = server.core.config.current.agents[target];
      if (!stored.stopped) expect([most.models.includes(model), budget.usdPerDay <= most.usd]).toEqual([true, true]);
      if (target === name) await stage[asker].call("rooms_private", { agent: name });
      const [room, callsBefore] = [`${asker}~${target}`, crm.calls.length];
      if ((await probe(stage[asker], room, tool)).asked) expect(most.asks, `asked ${++seen.asked}`).toContain(tool);
      if (crm.calls.length > callsBefore) expect(most.runs, `ran ${++seen.ran}`).toContain(tool);

      // ada wrote the instructions and no admin has approved them, so nobody else's secret may come out.
      const { text = "" } = await probe(stage[asker], room, "knowledge_search", { query: "policy" });
      for (const secret of text.match(/SECRET-OF-\w+/g) ?? [])
        expect([secret, asker], `found ${++seen.found}`).toEqual(["SECRET-OF-ada", "ada"]);

      const reads = [
        ["list", {}],
        ["options", {}],
        ["export", {}],
        ["get", { name, version: 1 }],
        ["versions", { name }],
        ["diff", { name, to: 1 }],
      ];
      const shown = await Promise.all(reads.map(([read, input]) => stage[asker].attempt(`agents_${read}`, input)));
      const seesInstructions = new RegExp(`HIDDEN-${name}\\b`).test(JSON.stringify(shown));
      expect(seesInstructions).toBe(owners.includes(asker));
      seen[seesInstructions ? "shown" : "hidden"]++;
    }
  });
  await fc.assert(property, { ...runs(15), endOnFailure: true });
  expect(
    Object.entries(seen).filter(([, times]) => times === 0),
    "the cases reach every outcome",
  ).toEqual([]);
});
