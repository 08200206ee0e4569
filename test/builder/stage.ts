import { requestOf, startProvider, toolResults } from "../fixtures/provider.ts";
import { READ, startToolServer } from "../fixtures/tool-server.ts";
import { startWardroom } from "../fixtures/wardroom.ts";

export const leads = {
  who: ["group:leads"],
  models: ["main"],
  allow: ["knowledge_search", "crm_lookup"],
  ask: ["crm_*_customer"],
};

/** A request that is a JSON list of calls is obeyed, and the answer is their results. Any other gets the instructions. */
export function obey(body) {
  const [request, results] = [requestOf(body).replace(/^@\S+ /, ""), toolResults(body)];
  if (body.messages.at(-1).role === "tool") return `Results: ${results.at(-1)}`.replaceAll("@", "");
  return request.startsWith("[[") ? JSON.parse(request) : `Told: ${body.messages[0].content.split("\n")[0]}`;
}

export const calling = (name, input = {}) => JSON.stringify([[name, input]]);

/** ada and cy may build, bob may not, and root is an admin. */
export async function startBuilders(more = {}, options = {}) {
  const provider = await startProvider(obey);
  const crm = await startToolServer({ lookup: { annotations: READ }, note: {}, edit_customer: {}, purge: {} });
  const settings = {
    models: { main: provider.model, large: provider.model },
    tools: { crm: { url: crm.url, trusted: true } },
    builders: [leads],
    limits: { jobsPerMinutePerSender: 10_000, jobsPerMinutePerRoom: 10_000 },
    ...more,
  };
  const server = await startWardroom(settings, options);
  const [ada, cy, bob, root] = await Promise.all([
    server.person("ada", { groups: ["leads"] }),
    server.person("cy", { groups: ["leads"] }),
    server.person("bob", { groups: ["sales"] }),
    server.person("root", { admin: true }),
  ]);
  const configure = (changes) => server.configure({ ...settings, ...changes });
  return { server, settings, provider, crm, ada, cy, bob, root, configure };
}

/** Says something in a person's private room with an agent. */
export async function say(person, agent, text = "Hello") {
  const { name: room } = await person.call("rooms_private", { agent });
  return person.call("rooms_say", { room, text });
}

export async function answerOf(person, agent, text) {
  const { jobs, suppressed } = await say(person, agent, text);
  return jobs[0] ? (await person.reply(jobs[0].id)).text : suppressed[0].reason;
}

export async function refusal(person, name, input) {
  const { status, body } = await person.attempt(name, input);
  return `${status} ${body.error?.message ?? body.message}`;
}
