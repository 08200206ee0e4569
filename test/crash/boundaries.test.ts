import { describe, expect, test } from "vitest";
import { patiently } from "../fixtures/wardroom.ts";
import { startTeam } from "../jobs/team.ts";
import { shareOf } from "./share.ts";
import { stories } from "./stories.ts";

/** The kill comes just before, or just after, the first commit in which the query finds a row. */
const before = (when) => ({ side: "before", when });
const after = (when) => ({ side: "after", when });
/** The kill comes when the remote side has this request in hand. */
const during = (request) => ({ request });

const job = (condition) => `select 1 from jobs where ${condition}`;
const step = (key, outcome) => `select 1 from steps where key like '${key}' and outcome = '${outcome}'`;
const event = (kind) => `select 1 from events where detail like '%"kind":"${kind}"%'`;
const approval = (state) => `select 1 from approvals where state = '${state}'`;
const doubt = (room, effects) => ({ jobs: "ambiguous", room: `${room} outcome`, ...effects });

/** By story, each boundary: its name, the kill, and what then differs from the story's ordinary end. */
const boundaries = {
  "model with tools": [
    ["before the request is stored", before(job("true"))],
    ["after the request is stored, unacknowledged", after(job("true"))],
    ["after a model call's intent", after(step("turn:0", "started"))],
    ["during a model call", during("model"), { turns: 4 }],
    ["after a model's answer is stored", after(step("turn:0", "ok"))],
    ["during a read", during("read")],
    ["after a write's intent", after(step("turn:1:0", "started")), doubt("said", { turns: 2, writes: 0 })],
    ["during a write", during("write"), doubt("said", { turns: 2 })],
    ["before a write's result is stored", before(step("turn:1:0", "ok")), doubt("said", { turns: 2 })],
    ["after a write's result is stored", after(step("turn:1:0", "ok"))],
    ["before the last turn and its reply are stored", before(event("reply")), { turns: 4 }],
    ["after the reply is posted", after(event("reply"))],
  ],
  "model with an approval": [
    ["after the approval is stored, before the job waits", after(approval("pending"))],
    ["after the job begins to wait", after(job("state = 'waiting'"))],
    ["after the decision", after(approval("approved"))],
    ["before the approval is spent", before(approval("used"))],
    ["after the approval is spent", after(approval("used")), doubt("said approval", { turns: 1, writes: 0 })],
  ],
  "model with child jobs": [
    ["after a message starts a child job", after(job("depth = 1"))],
    ["after a reply starts a child job", after(job("depth = 0 and state = 'done'"))],
  ],
  "model that asks another agent": [
    ["before the child is stored", before(job("delegated = 1"))],
    ["after the child is stored", after(job("delegated = 1"))],
    ["after the child's answer is posted", after(job("delegated = 1 and state = 'done'"))],
    ["after the parent has taken the answer", after(step("turn:0:0:answer", "ok"))],
  ],
  "model with a queue and a cancel": [
    ["after a job is queued in its lane", after(job("turn = 'wants'"))],
    ["after the cancel", after(job("state = 'cancelled'"))],
  ],
  "model with a workspace": [
    ["after a command's intent", after(step("turn:0:0", "started"))],
    ["before a command's files are stored", before("select 1 from workspace_files")],
    ["after a command's files are stored", after("select 1 from workspace_files")],
  ],
  "model told to forget": [["after the forgetting", after("select 1 from members where forgot > 0")]],
  "A2A task": [
    ["after the send's intent", after(step("send", "started")), doubt("said", { sends: 0 })],
    ["during the send", during("sends"), doubt("said")],
    ["after the task's id is stored", after(job("memo is not null"))],
    ["during a read of the task", during("gets")],
    ["after progress is posted", after(event("progress"))],
    ["before the reply is posted", before(event("reply"))],
  ],
  "long A2A task": [["after the job gives up its worker", after(job("state = 'waiting'"))]],
  "A2A task with a question": [
    ["before the question is posted", before(event("question"))],
    ["after the question is posted", after(event("question"))],
    ["after the answer is stored", after(job("answer is not null"))],
    ["during the continuation", during("answer"), doubt("said question said", { cancels: 1 })],
    ["after the continuation's result is stored", after(step("answer:%", "ok"))],
  ],
  "cancelled A2A task": [
    ["after the cancel", after(job("state = 'cancelled'"))],
    [
      "after the remote cancel's intent",
      after(step("cancel", "started")),
      { cancels: 0, room: "said progress outcome outage" },
    ],
    ["during the remote cancel", during("cancels"), { room: "said progress outcome outage" }],
  ],
  "ACP agent with a permission": [
    ["before the prompt's intent, with the process started", before(step("prompt", "started"))],
    ["after the prompt's intent", after(step("prompt", "started")), doubt("said", { prompts: 0, acts: 0 })],
    ["after progress is posted", after(event("progress")), doubt("said progress", { acts: 0 })],
    ["after the approval is spent", after(approval("used")), doubt("said progress approval", { acts: 0 })],
    ["after the agent's answer is stored", after(step("prompt", "ok"))],
  ],
  "ACP agent whose request nobody decides": [["after the job begins to wait", after(job("state = 'waiting'"))]],
  "cancelled ACP agent": [["after the cancel", after(job("state = 'cancelled'"))]],
};

/** Each server lives for a second or two, so V8's optimising compiler would cost more time than it saves. */
const SHORT_LIVED = ["--no-opt"];
const PATIENCE_MS = 60_000;
const waitFor = (check) => patiently(check, PATIENCE_MS);

describe.each(["sqlite", "postgres"])("on %s", (store) => {
  const all = Object.entries(boundaries).flatMap(([story, list]) => list.map((boundary) => [story, ...boundary]));
  for (const [story, name, kill, differences] of shareOf(store, all)) {
    test(`${story}, killed ${name}`, { tags: ["J1", "J4", "J5"] }, () =>
      survive(store, stories[story], kill, differences),
    );
  }
});

async function survive(store, { stage, whole }, { request, ...atCommit }, differences) {
  let killedOnTheWire = false;
  async function wire(name) {
    if (!request || name !== request || killedOnTheWire) return;
    killedOnTheWire = true;
    await team.server.kill();
  }
  const { plays, agents, tools = {}, effects, play } = await stage(wire);
  const preload = new URL(`./kill-at-commit.js?${new URLSearchParams(atCommit)}`, import.meta.url);
  const options = { spawned: true, store, nodeArgs: [...SHORT_LIVED, ...(request ? [] : ["--import", preload.href])] };
  const team = await startTeam({ plays, ...(agents && { agents }), limits: { leaseSeconds: 1 } }, options);
  const { server } = team;
  for (const [name, run] of Object.entries(tools)) team.tools.tools[name].run = run;

  async function restart() {
    await waitFor(() => expect(server.child.signalCode, "the kill").toBe("SIGKILL"));
    if (request) expect(killedOnTheWire).toBe(true);
    else expect((await server.sql(atCommit.when)).length > 0, "the commit is stored").toBe(atCommit.side === "after");
    await server.start(SHORT_LIVED);
  }
  await Promise.all([restart(), play(persistent(team.ada), team)]);

  await waitFor(async () => expect(await server.sql(job("due is not null"))).toEqual([]));
  const room = (await team.ada.read("plans")).map(({ kind = "said" }) => kind);
  expect(await server.operator.call("audit_verify")).toMatchObject({ whole: true });
  // A clean stop waits for all that is under way, so a late repeat would be counted.
  expect(await server.kill("SIGTERM")).toEqual([0, null]);
  const jobs = await server.sql("select state from jobs order by seq");
  const expected = { ...whole, ...differences };
  expect({ jobs: jobs.map(({ state }) => state).join(" "), room: room.sort(), ...effects(team) }).toEqual({
    ...expected,
    room: expected.room.split(" ").sort(),
  });
  const unkept = 'select key from steps join jobs on jobs.id = job where result is not null and "keptUntil" is null';
  expect(await server.sql(unkept)).toEqual([]);
}

/** Does as a good client does: it repeats a call that got no answer, with the same key. */
function persistent(client) {
  const call = (name, input) => waitFor(() => client.call(name, input));
  const over = async (id) => !["queued", "running", "waiting"].includes((await client.call("jobs_get", { id })).state);
  const shown = async (kind) => (await client.read("plans")).some((event) => event.kind === kind);
  return {
    call,
    waitFor,
    say: async (text) => (await call("rooms_say", { room: "plans", text, key: text })).jobs[0]?.id,
    /** Answers the job's state, once it is this one or the job is ambiguous. */
    until: async (id, state) => (await waitFor(() => client.jobIn(id, state, "ambiguous"))).state,
    /** Answers whether the room showed an event of this kind before the job was over. */
    sees: (kind, id) =>
      waitFor(async () => {
        const seen = await shown(kind);
        expect(seen || (await over(id))).toBe(true);
        return seen;
      }),
    approve: () =>
      waitFor(async () => {
        for (const { id } of (await client.call("approvals_list")).approvals)
          await client.call("approvals_decide", { id, decision: "approve" });
      }),
    forget: () => waitFor(async () => (await shown("room")) || client.call("rooms_forget", { room: "plans" })),
  };
}
