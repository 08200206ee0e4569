import { once } from "node:events";
import { expect } from "vitest";
import { requestOf, startProvider, turns } from "../fixtures/provider.ts";
import { READ, startToolServer } from "../fixtures/tool-server.ts";
import { eventually, startWardroom } from "../fixtures/wardroom.ts";

/** Requests that stay open until the test releases them. `cut` names those that Wardroom hung up on. */
export function holding() {
  const [open, released, cut] = [new Map(), new Set(), []];
  return {
    cut,
    hold(name, closed) {
      if (released.has(name)) return undefined;
      closed.then(() => released.has(name) || cut.push(name));
      return new Promise((resolve) => open.set(name, resolve));
    },
    reached: (name) => eventually(() => expect([...open.keys()]).toContain(name)),
    release(name) {
      released.add(name);
      open.get(name)?.();
    },
  };
}

/**
 * ada (the owner), ben and cy share the room `plans` with the agents scribe and clerk.
 *
 * - The last word of a request picks the model's turns from `plays`, and goes into `asked`.
 * - A word that starts with `slow` holds the model's answer, and the tool `wait` holds its own, until `held.release`.
 * - The tools `look` and `write` run unasked, and `send` needs an approval.
 */
export async function startTeam({ plays = {}, ...more } = {}, options = {}) {
  const [held, asked] = [holding(), []];
  const provider = await startProvider(async (body, response) => {
    const [typed] = requestOf(body).split('\n\n{"attachment":');
    const word = typed.split(/\s/).at(-1);
    if (body.messages.at(-1).role === "user") asked.push(word);
    if (word.startsWith("slow")) await held.hold(word, once(response, "close"));
    return turns(...(plays[word] ?? standard[word] ?? [`About ${word}.`]))(body, response);
  });
  const tools = await startToolServer({
    look: { annotations: READ, run: ({ text }) => `Found ${text}` },
    wait: { run: (_, { signal }) => held.hold("wait", once(signal, "abort")) },
    write: {},
    send: {},
  });
  const agent = { model: "main", allow: ["files_*", "agents_ask"], ask: ["files_send"] };
  const settings = {
    models: { main: provider.model },
    tools: { files: { url: tools.url, trusted: true } },
    agents: { scribe: agent, clerk: agent },
    ...more,
  };
  const server = await startWardroom(settings, options);
  const [ada, ben, cy] = await Promise.all(["ada", "ben", "cy"].map((name) => server.person(name)));
  const room = (name, more) =>
    ada.call("rooms_create", { name, members: ["ben", "cy", ...Object.keys(settings.agents)], ...more });
  await room("plans");
  const notices = async (job, room = "plans") =>
    (await ada.read(room)).filter((event) => event.job === job && event.type === "notice").map(({ text }) => text);
  return { server, settings, ada, ben, cy, room, provider, tools, held, asked, notices };
}

const standard = { send: [[["files_send", {}]]], wait: [[["files_wait", {}]]] };
