import { expect } from "vitest";
import { latch, startA2aAgent } from "../fixtures/a2a-agent.ts";
import { codingAgent } from "../fixtures/acp.ts";

/*
 * A story is what ada does, and how it ends when no write is left in doubt: the states of its jobs, the kinds of
 * the room's events, and how often each outside effect happened.
 *
 * `stage(wire)` sets up the outside; a remote side awaits `wire(NAME)` where the server may be killed.
 * `play(ada, team)` acts through a client that repeats each call until a server answers it.
 */

function modelStory(turns, play, whole, allow) {
  const stage = (wire) => {
    const tools = { look: () => wire("read"), write: () => wire("write") };
    const wired = turns.map((turn) => () => wire("model").then(() => turn));
    const effects = ({ provider, tools }) => ({
      turns: provider.requests.length,
      writes: tools.calls.filter(({ name }) => name !== "look").length,
    });
    return { plays: { go: wired }, agents: allow && { scribe: { model: "main", allow } }, tools, effects, play };
  };
  return { stage, whole };
}

function a2aStory(script, play, whole) {
  async function stage(wire) {
    const finish = latch();
    const before = (request, _, next) =>
      wire(request.body?.params?.message?.taskId ? "answer" : request.list).then(() => next());
    const agent = await startA2aAgent((turn) => script(turn, finish), { before });
    return {
      agents: { research: agent.config },
      effects: () => ({ sends: agent.sends.length, cancels: agent.cancels.length }),
      play: (ada) => play(ada, agent, finish),
    };
  }
  return { stage, whole: { cancels: 0, ...whole } };
}

function acpStory(steps, play, whole) {
  function stage() {
    const agent = codingAgent(steps);
    return {
      agents: { coder: agent.config },
      effects: () => ({
        prompts: agent.events("prompt").length,
        acts: agent.events("acted").length,
        left: agent.alive(),
      }),
      play: (ada) => play(ada, agent),
    };
  }
  return { stage, whole: { prompts: 1, left: [], ...whole } };
}

const halfway = (turn, finish) => {
  turn.working("Halfway.");
  return finish;
};

export const stories = {
  "model with tools": modelStory(
    [[["files_look", {}]], [["files_write", {}]], "Written."],
    (ada) => ada.say("@scribe go"),
    { jobs: "done", room: "said reply", turns: 3, writes: 1 },
  ),

  "model with an approval": modelStory(
    [[["files_send", {}]], "Sent."],
    async (ada) => {
      await ada.until(await ada.say("@scribe go"), "waiting");
      await ada.approve();
    },
    { jobs: "done", room: "said approval reply", turns: 2, writes: 1 },
  ),

  "model with child jobs": modelStory(
    [[["rooms_say", { room: "plans", text: "@clerk one" }]], "@clerk two"],
    (ada) => ada.say("@scribe go"),
    // A child's model call may be under way at the kill, and is then made again.
    { jobs: "done done done", room: "said said reply reply reply", turns: expect.any(Number), writes: 0 },
  ),

  "model that asks another agent": modelStory(
    [[["agents_ask", { agent: "clerk", text: "one" }]], "It is filed."],
    (ada) => ada.say("@scribe go"),
    // A model call may be under way at the kill, and is then made again.
    { jobs: "done done", room: "said request reply reply", turns: expect.any(Number), writes: 0 },
  ),

  "model with a queue and a cancel": modelStory(
    ["Next."],
    async (ada, { held }) => {
      const first = await ada.say("@scribe slow");
      await held.reached("slow");
      await ada.say("@scribe go");
      await ada.call("jobs_cancel", { id: first });
    },
    // Whether a restart repeats the held model call before the cancel comes is a race, so turns are not counted.
    { jobs: "cancelled done", room: "said said outcome reply", turns: expect.any(Number), writes: 0 },
  ),

  "model with a workspace": modelStory(
    [[["workspace_run", { command: "echo once >> out/log.txt" }]], "Attached."],
    async (ada) => {
      await ada.until(await ada.say("@scribe go"), "done");
      const { events } = await ada.call("rooms_read", { room: "plans" });
      expect(events.at(-1).attachments).toMatchObject([{ name: "log.txt", size: "once\n".length }]);
    },
    { jobs: "done", room: "said reply", turns: 2, writes: 0 },
    ["workspace_run"],
  ),

  "model told to forget": modelStory(
    ["Noted."],
    async (ada, { provider }) => {
      await ada.until(await ada.say("@scribe marmalade go"), "done");
      await ada.forget();
      await ada.until(await ada.say("@scribe go"), "done");
      expect(JSON.stringify(provider.requests.at(-1))).not.toContain("marmalade");
    },
    { jobs: "done done", room: "said reply room said reply", turns: 2, writes: 0 },
  ),

  "A2A task": a2aStory(
    halfway,
    async (ada, agent, finish) => {
      const id = await ada.say("@research go");
      if (!(await ada.sees("progress", id))) return;
      // The same progress is read again, and must not be posted again.
      const seen = agent.gets.length;
      await ada.waitFor(() => expect(agent.gets.length).toBeGreaterThan(seen + 1));
      finish.open("Found.");
    },
    { jobs: "done", room: "said progress reply", sends: 1 },
  ),

  "long A2A task": a2aStory(
    halfway,
    async (ada, _, finish) => {
      await ada.until(await ada.say("@research go"), "waiting");
      finish.open("Found.");
    },
    { jobs: "done", room: "said progress reply", sends: 1 },
  ),

  "A2A task with a question": a2aStory(
    (turn) => (turn.resumed ? `It rains in ${turn.text}.` : turn.ask("Which city?")),
    async (ada) => {
      await ada.sees("question", await ada.say("@research go"));
      await ada.say("Oslo");
    },
    { jobs: "done", room: "said question said reply", sends: 2 },
  ),

  "cancelled A2A task": a2aStory(
    halfway,
    async (ada) => {
      const id = await ada.say("@research go");
      await ada.sees("progress", id);
      await ada.call("jobs_cancel", { id });
    },
    { jobs: "cancelled", room: "said progress outcome", sends: 1, cancels: 1 },
  ),

  "ACP agent with a permission": acpStory(
    [{ ask: "make" }, { say: "Built." }],
    async (ada) => {
      if ((await ada.until(await ada.say("@coder go"), "waiting")) === "waiting") await ada.approve();
    },
    { jobs: "done", room: "said progress approval reply", acts: 1 },
  ),

  "ACP agent whose request nobody decides": acpStory([{ ask: "make" }], (ada) => ada.say("@coder go"), {
    jobs: "ambiguous",
    room: "said progress approval outcome",
    acts: 0,
  }),

  "cancelled ACP agent": acpStory(
    [{ act: "edit" }, { hang: "deaf" }],
    async (ada, agent) => {
      const id = await ada.say("@coder go");
      await agent.logged("acted");
      await ada.call("jobs_cancel", { id });
    },
    { jobs: "cancelled", room: "said outcome", acts: 1 },
  ),
};
