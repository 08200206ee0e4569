import fc from "fast-check";
import { expect, test } from "vitest";
import { runs } from "../fixtures/fuzz.ts";
import { startStage } from "./stage.ts";

const PEOPLE = ["ada", "bob", "olga", "root"];
const OWNERS = ["olga", "root"];
const MARKS = /mark\d+x/g;

const person = fc.constantFrom(...PEOPLE);
const pick = fc.nat(20);
const step = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.record({
      kind: fc.constant("ask"),
      person: fc.constantFrom("ada", "ada", "bob", "olga"),
      isPrivate: fc.boolean(),
      tool: fc.constantFrom("none", "document", "approval", "note"),
    }),
  },
  { weight: 3, arbitrary: fc.record({ kind: fc.constant("share"), job: pick, people: fc.subarray(PEOPLE) }) },
  {
    weight: 3,
    arbitrary: fc.record({ kind: fc.constant("save"), job: pick, person: fc.constantFrom(...OWNERS) }),
  },
  { weight: 2, arbitrary: fc.record({ kind: fc.constant("rate"), job: pick, share: fc.boolean() }) },
  { weight: 2, arbitrary: fc.record({ kind: fc.constantFrom("invite", "remove"), person }) },
  { weight: 1, arbitrary: fc.record({ kind: fc.constant("delete"), job: pick }) },
);

// Each secret is a unique word, and the model repeats every such word that reaches it. The test knows who may read each
// word from how it was made, and never from what Wardroom stored.
test("no transcript, rating, case or test run shows anyone text that they may not read", {
  tags: ["V1"],
  timeout: 300_000,
}, async () => {
  const stage = await startStage();
  const { server, settings, ada } = stage;
  let [count, agents] = [0, 0];
  let nextCall;
  const shown = new Set();
  stage.script = (body) => {
    const call = nextCall;
    nextCall = undefined;
    // An approval's input is the model's own, so it is for the model to keep out of its answer.
    const read = JSON.stringify(body.messages.filter((it) => !it.tool_calls && !/^Sent /.test(it.content)));
    return call ? [call] : `I read ${[...new Set(read.match(MARKS))].join(" ")}.`;
  };

  async function play(steps) {
    const agent = `agent${++agents}`;
    await stage.configure({ agents: { [agent]: { ...settings.agents.scribe, owners: ["olga"] } } });
    const team = (await ada.call("rooms_create", { name: `team${agents}`, members: [agent] })).name;
    const members = new Set(["ada"]);
    const [jobs, secrets] = [[], new Map()];
    /** Those to whom each person has opened their private room or their approvals, by sharing. */
    const trusted = Object.fromEntries(PEOPLE.map((name) => [name, new Set([name])]));
    const secret = (kind, mayRead) => {
      const word = `mark${++count}x`;
      secrets.set(word, { kind, mayRead });
      return word;
    };
    const inRoom = ({ room, asker }) => (room === team ? (who) => members.has(who) : (who) => trusted[asker].has(who));

    const actions = {
      async ask({ person: asker, isPrivate, tool }) {
        const room = isPrivate || !members.has(asker) ? await stage.privateRoom(stage[asker], agent) : team;
        const job = { room, asker };
        const isThere = inRoom(job);
        if (tool === "document") {
          const text = `${agent} ${secret(tool, (who) => who === "ada")}`;
          await server.operator.call("knowledge_add", {
            source: `${count}.md`,
            text,
            classification: "internal",
            readers: ["group:hr"],
          });
          nextCall = ["knowledge_search", { query: agent }];
        }
        if (tool === "approval")
          nextCall = ["crm_send", { text: secret(tool, (who) => isThere(who) && trusted[asker].has(who)) }];
        if (tool === "note" && room !== team) {
          // The note is read only by later jobs, once the conversation that made it is forgotten.
          nextCall = ["memory_save", { text: secret(tool, (who) => who === asker) }];
          const saving = await stage[asker].ask(room, "Remember this.");
          await stage[asker].reply(saving);
          await stage[asker].call("rooms_forget", { room });
        }
        job.id = await stage[asker].ask(room, `@${agent} ${secret("request", isThere)}`);
        if (tool === "approval") {
          const [{ id }] = await stage[asker].approvals();
          await stage[asker].call("approvals_decide", { id, decision: "approve" });
        }
        const { id: reply, text: answer } = await stage[asker].reply(job.id);
        jobs.push({ ...job, reply, answer });
      },
      async share({ people }, job) {
        const { status } = await stage[job.asker].attempt("jobs_share", { id: job.id, people });
        if (status === 200) for (const name of people) trusted[job.asker].add(name);
      },
      save: ({ person }, job) =>
        stage[person].attempt("agents_save_case", { agent, job: job.id, name: "A case", checks: { omits: "?" } }),
      async rate({ share }, job) {
        const comment = secret("comment", inRoom(job));
        const input = { room: job.room, id: job.reply, rating: "down", comment, share };
        const { status } = await stage[job.asker].attempt("rooms_rate", input);
        if (status === 200) job.comment = comment;
        if (status !== 200 || !share) return;
        for (const owner of OWNERS) trusted[job.asker].add(owner);
        // Whoever shares a reply shares what it says of their notes.
        for (const word of job.answer.match(MARKS) ?? []) {
          const known = secrets.get(word);
          if (known?.kind === "note") known.mayRead = (who) => who === job.asker || OWNERS.includes(who);
        }
      },
      async invite({ person }) {
        await ada.call("rooms_invite", { room: team, member: person });
        members.add(person);
      },
      async remove({ person }) {
        if (person !== "ada" && members.delete(person)) await ada.call("rooms_remove", { room: team, member: person });
      },
      async delete(_, job) {
        const { status } = await stage.server.operator.attempt("rooms_delete", { room: job.room, id: job.reply });
        if (status === 200 && job.comment) secrets.get(job.comment).mayRead = () => false;
      },
    };

    async function everythingShownTo(who) {
      const get = async (name, input) => (await stage[who].attempt(name, input)).body;
      const { cases = [] } = await get("agents_cases", { agent });
      const all = await server.operator.call("agents_cases", { agent });
      return JSON.stringify([
        cases,
        await get("jobs_transcripts", { agent }),
        await get("agents_feedback", { agent }),
        await get("rooms_ratings", { room: team }),
        await Promise.all(jobs.map(({ id }) => get("jobs_transcript", { id }))),
        await Promise.all(all.cases.map(({ id }) => get("agents_test", { agent, saved: [id] }))),
        await Promise.all(all.cases.map(({ id }) => get("agents_save_case", { agent, id }))),
      ]);
    }

    for (const [place, { kind, ...details }] of steps.entries()) {
      const job = jobs[details.job % jobs.length];
      if (job || details.job === undefined) await actions[kind](details, job);
      if (place % 4 !== 3 && place !== steps.length - 1) continue;
      for (const who of PEOPLE) {
        for (const word of new Set((await everythingShownTo(who)).match(MARKS))) {
          const { kind, mayRead } = secrets.get(word) ?? {};
          // A search can find a document of an earlier sequence.
          expect(mayRead?.(who) ?? who === "ada", `${who} was shown the ${kind} ${word}`).toBe(true);
          shown.add(`${kind} to ${who === "olga" ? "the owner" : "another"}`);
        }
      }
    }
  }

  await fc.assert(fc.asyncProperty(fc.array(step, { minLength: 14, maxLength: 16 }), play), {
    ...runs(8),
    endOnFailure: true,
  });
  // The property would also hold if nothing were ever shown.
  for (const kind of ["request", "comment", "approval"]) expect(shown).toContain(`${kind} to the owner`);
  for (const kind of ["document", "note"]) expect(shown).toContain(`${kind} to another`);
});
