import { startProvider } from "../fixtures/provider.ts";
import { READ, startToolServer } from "../fixtures/tool-server.ts";
import { patiently, startWardroom } from "../fixtures/wardroom.ts";

/** Commands run at a low priority, on a machine that may be busy. */
export const PATIENCE = 120_000;

/**
 * ada and ben share `plans` with scribe, who has a workspace. `crm_list` returns `rows` lines of CSV.
 *
 * A request holds a number, which names the turns that the model plays for it. Each turn is one call.
 */
export async function startStage({ agent, ...more } = {}, options = {}) {
  const plays = [];
  const provider = await startProvider(({ messages }) => {
    const at = messages.findLastIndex(
      ({ role, content }) => role === "user" && /play \d+/.test(JSON.stringify(content)),
    );
    const play = plays[/.*play (\d+)/.exec(JSON.stringify(messages[at].content))[1]];
    play.messages = messages;
    play.results = messages.slice(at).flatMap(({ role, content }) => (role === "tool" ? content : []));
    const turn = play.turns[play.results.length];
    return turn ? [typeof turn === "string" ? ["workspace_run", { command: turn }] : turn] : "Done.";
  });
  const list = ({ rows }) => Array.from({ length: rows }, (_, n) => `${n + 1},customer`).join("\n");
  const crm = await startToolServer({ list: { annotations: READ, run: list } });
  const settings = {
    models: { main: provider.model },
    tools: { crm: { url: crm.url, openWorld: false } },
    agents: {
      scribe: { model: "main", allow: ["workspace_run", "crm_*", "knowledge_search", "agents_ask"], ...agent },
      analyst: { model: "main", allow: ["workspace_run"] },
    },
    limits: { jobsPerMinutePerSender: 10_000, jobsPerMinutePerRoom: 10_000 },
    ...more,
  };
  const server = await startWardroom(settings, options);
  const [ada, ben] = await Promise.all(["ada", "ben"].map((name) => server.person(name)));
  await ada.call("rooms_create", { name: "plans", members: ["ben", "scribe"] });

  /** Starts a job that takes these turns. `files` are attached to the request. */
  async function start(turns, { who = ada, room = "plans", files = {}, ...extra } = {}) {
    const play = { turns: [turns].flat() };
    const attachments = [];
    for (const [name, data] of Object.entries(files))
      attachments.push(
        (await who.call("attachments_add", { room, name, data: Buffer.from(data).toString("base64") })).id,
      );
    const said = await who.call("rooms_say", {
      room,
      text: `@scribe play ${plays.push(play) - 1}`,
      attachments,
      ...extra,
    });
    const job = said.jobs[0].id;
    async function finished() {
      await patiently(() => who.jobIn(job, "done"), PATIENCE);
      const reply = await who.reply(job);
      const results = play.results.map((text) => (text.startsWith('{"stdout"') ? JSON.parse(text) : text));
      return { ...results.at(-1), results, reply, request: said.id, messages: play.messages };
    }
    return { job, finished };
  }

  return {
    ...{ server, settings, provider, ada, ben, start },
    /** The call by which scribe asks the analyst, who is not in the room, to take these turns. */
    askAnalyst: (...turns) => ["agents_ask", { agent: "analyst", text: `play ${plays.push({ turns }) - 1}` }],
    /** Resolves to the last command's output, with every result, the reply, and what the model was sent. */
    run: async (...args) => (await start(...args)).finished(),
    download: async ({ id }) => Buffer.from((await ada.call("attachments_get", { id })).data, "base64").toString(),
    storedPaths: async () =>
      (await server.sql("select path from workspace_files order by path")).map(({ path }) => path),
  };
}
