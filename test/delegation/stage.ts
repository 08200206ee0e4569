import { once } from "node:events";
import { requestOf, startProvider, toolResults, turns } from "../fixtures/provider.ts";
import { READ, startToolServer } from "../fixtures/tool-server.ts";
import { startWardroom } from "../fixtures/wardroom.ts";
import { holding } from "../jobs/team.ts";

export const ask = (agent, text, more) => ["agents_ask", { agent, text, ...more }];

/** A last turn that repeats the results of the job's calls. */
export const report = (body) => toolResults(body).join("\n");

/**
 * ada and ben share `plans` with lead, builder and tester. expert is in no room.
 *
 * The first word of a request, after any mention, picks the model's turns from `plays`. A word that starts with `slow`
 * holds the answer until `held.release`.
 */
export async function startCrew(plays, { agents, ...more } = {}, options = {}) {
  const held = holding();
  const provider = await startProvider(async (body, response) => {
    const [word] = requestOf(body)
      .replace(/^@\w+ /, "")
      .split(/\s/);
    if (word.startsWith("slow")) await held.hold(word, once(response, "close"));
    return turns(...(plays[word] ?? [`About ${word}.`]))(body, response);
  });
  const tools = await startToolServer({ look: { annotations: READ, run: () => "Nothing." }, write: {}, send: {} });
  const agent = { model: "main", allow: ["files_*", "agents_ask", "jobs_checklist"], ask: ["files_send"] };
  const crew = { lead: {}, builder: {}, tester: {}, expert: { description: "Knows the law." }, ...agents };
  const settings = {
    models: { main: provider.model },
    tools: { files: { url: tools.url, trusted: true } },
    agents: Object.fromEntries(Object.entries(crew).map(([name, own]) => [name, own.bare ?? { ...agent, ...own }])),
    ...more,
  };
  const server = await startWardroom(settings, options);
  const [ada, ben] = await Promise.all(["ada", "ben"].map((name) => server.person(name)));
  await ada.call("rooms_create", { name: "plans", members: ["ben", "lead", "builder", "tester"] });
  return {
    ...{ server, settings, provider, tools, held, ada, ben },
    /** The reply to this request. */
    answer: async (text, room = "plans", extra = {}) => (await ada.reply(await ada.ask(room, text, extra))).text,
    /** All that this agent's model was sent. */
    sentTo: (name) => provider.requests.filter(({ messages }) => messages[0].content.includes(`"agent":"${name}"`)),
    children: async (id) => (await ada.call("jobs_receipt", { id })).children,
  };
}
