import { requestOf, startProvider, toolResults } from "../fixtures/provider.ts";
import { OPEN_READ, READ, startToolServer } from "../fixtures/tool-server.ts";
import { startWardroom } from "../fixtures/wardroom.ts";

export { refusal } from "../builder/stage.ts";

/** A request in which the model is to take these turns, each a list of `[tool, input]`. */
export const playing = (...turns) => JSON.stringify(turns);

/**
 * Plays the turns of a request that is JSON, and then repeats the first line of its instructions and the results. As a
 * judge, it passes an answer that holds the statement's last word.
 */
export function script(body) {
  const instructions = body.messages[0].content.split("\n")[0];
  if (instructions.startsWith("You summarise")) return "A summary.";
  if (instructions.startsWith("You judge")) {
    const { statement, answer } = JSON.parse(body.messages[1].content);
    if (statement === "Dither") return "It depends.";
    return answer.includes(statement.split(" ").at(-1)) ? "**PASS**: It does." : "FAIL. It does not.";
  }
  const request = requestOf(body).replace(/^@\S+ /, "");
  const own = body.messages.slice(body.messages.findLastIndex(({ role }) => role === "user"));
  const turns = request.startsWith("[[[") ? JSON.parse(request) : [];
  const answer = [instructions, ...toolResults({ messages: own })].join(" ").replaceAll("@", "");
  return turns[own.filter(({ role }) => role === "assistant").length] ?? answer.slice(0, 2000);
}

export const scribe = {
  model: "main",
  instructions: "Be brief.",
  owners: ["olga"],
  keepTranscripts: "7d",
  allow: ["crm_lookup", "crm_note", "web_*", "knowledge_search", "memory_*"],
  ask: ["crm_send"],
};

/** olga owns `scribe`, which keeps transcripts, and may build. `plain` keeps none. root is an admin. */
export async function startStage(more = {}, options = {}) {
  const provider = await startProvider((...call) => stage.script(...call));
  const crm = await startToolServer({
    lookup: { annotations: READ, run: ({ id, size = 0 }) => `Customer ${id}${".".repeat(size)}` },
    note: {},
    send: { run: ({ text }) => `Sent ${text}` },
  });
  const web = await startToolServer({ fetch: { annotations: OPEN_READ, run: () => "A page." } });
  const settings = {
    models: { main: provider.model, dear: { ...provider.model, price: { input: 30, output: 150 } } },
    tools: { crm: { url: crm.url, trusted: true }, web: { url: web.url } },
    agents: { scribe, plain: { ...scribe, keepTranscripts: undefined } },
    builders: [{ who: ["olga"], models: ["main", "dear"], allow: ["crm_lookup"] }],
    limits: { jobsPerMinutePerSender: 10_000, jobsPerMinutePerRoom: 10_000, callsPerMinute: 100_000 },
    ...more,
  };
  const server = await startWardroom(settings, options);
  const [ada, bob, olga, root] = await Promise.all([
    server.person("ada", { groups: ["hr"] }),
    server.person("bob"),
    server.person("olga"),
    server.person("root", { admin: true }),
  ]);
  let rooms = 0;
  const stage = {
    ...{ server, settings, provider, crm, web, script, ada, bob, olga, root },
    /** A room of ada's with both agents. */
    room: async (members = ["bob", "olga"], terms = {}) =>
      (await ada.call("rooms_create", { name: `room-${++rooms}`, members: [...members, "scribe", "plain"], ...terms }))
        .name,
    privateRoom: async (person, agent = "scribe") => (await person.call("rooms_private", { agent })).name,
    /** Asks `scribe`, and returns the job's id once it has replied. */
    async answered(person, room, text) {
      const job = await person.ask(room, `@scribe ${text}`);
      await person.reply(job);
      return job;
    },
    configure: (changes) => server.configure({ ...settings, ...changes }),
    /** How many rows hold text of this copy, or of any. */
    stored: async (id) =>
      Number((await server.sql(`select count(*) as n from copy_parts${id ? ` where "copy" = '${id}'` : ""}`))[0].n),
  };
  return stage;
}

export const transcriptOf = (person, id) => person.call("jobs_transcript", { id });
export const statusOf = async (person, id) => (await person.attempt("jobs_transcript", { id })).status;
export const textOf = async (person, id) => JSON.stringify(await transcriptOf(person, id));
