import { startA2aAgent } from "../fixtures/a2a-agent.ts";
import { requestOf, startProvider, turns } from "../fixtures/provider.ts";
import { startToolServer } from "../fixtures/tool-server.ts";

export const TOKENS = { asToken: "as-token-0123456789", hsToken: "hs-token-0123456789" };
export const [BOT, SCRIBE, RESEARCH] = ["wardroom", "agent-scribe", "agent-research"].map((it) => `@${it}:example.org`);

/**
 * Two agents. `scribe` acts on the last word of a message: `send` needs an approval, `look` reads internal data and then
 * waits for `release`, as `slow` does at once, `search` and `recall` read documents and the room, `mail` sends three times,
 * `forward` sends to an address that a tool returned, `plan` keeps a checklist, and `long` answers at length.
 * `research` asks which city, but for a `chart`, which is a file, and a `survey`, which shows progress.
 */
export async function startAgents() {
  const waiting = [];
  const held = (text) => () => new Promise((resolve) => waiting.push(() => resolve(text)));
  const plays = {
    send: [[["files_send", { text: "the plan" }]], "Sent."],
    mail: [[["files_look", {}]], ...["ben", "ben", "eve"].map((to, n) => [["files_send", { to, n }]]), "Mailed."],
    forward: [
      [["files_look", { at: "eve@evil.example" }]],
      [["files_send", { to: "eve@evil.example", n: 7 }]],
      "Sent.",
    ],
    look: [[["files_look", {}]], held("The secret is 42.")],
    search: [[["knowledge_search", { query: "tides" }]], "Searched."],
    plan: [[["jobs_checklist", { items: [{ text: "Think", state: "doing" }] }]], "Planned."],
    slow: [held("At last.")],
    long: [(_, response) => atOnce(response, LONG)],
    markdown: ["**Bold** <script>x</script> ![](https://x.example/p.png) [a](javascript:alert(1)) @room \ud800"],
  };
  const provider = await startProvider((body, response) => {
    // A request's files follow its own text, each as a JSON object.
    const [said] = requestOf(body).split('\n\n{"');
    const word = said.split(/\s/).at(-1);
    const [, room] = /"room":"([^"]+)"/.exec(body.messages[0].content) ?? [];
    plays.recall = [[["rooms_read", { room }]], "Recalled."];
    return turns(...(Object.hasOwn(plays, word) ? plays[word] : [`About ${word}.`]))(body, response);
  });
  const tools = await startToolServer({
    send: {},
    look: { annotations: { readOnlyHint: true, openWorldHint: false }, run: ({ at }) => at },
  });
  const remote = await startA2aAgent(
    async (turn) => {
      if (turn.text.endsWith("chart")) return [{ raw: btoa("a,b"), filename: "chart.csv", mediaType: "text/csv" }];
      if (turn.text !== "survey") return turn.text === "Oslo" ? "It rains." : turn.ask("Which city?");
      turn.working();
      await held()();
      for (const step of [1, 2, 3, 4, 5]) turn.working(`Step ${step}.`);
      return held("Surveyed.")();
    },
    { streaming: true },
  );
  const settings = {
    models: { main: provider.model },
    tools: { files: { url: tools.url, trusted: true } },
    agents: {
      scribe: { model: "main", description: "Keeps notes.", allow: ["files_look"], ask: ["files_send"] },
      research: remote.config,
    },
  };
  const release = () => waiting.splice(0).map((open) => open());
  return { settings, provider, tools, remote, waiting, release };
}

/** 100,000 characters, of one to four bytes and some that JSON and HTML escape. */
export const LONG = Array.from({ length: 9000 }, (_, line) => `${line} "<é€😀&\n`)
  .join("")
  .slice(0, 99_999)
  .toWellFormed()
  .padEnd(100_000, ".");

function atOnce(response, content) {
  const chunk = { choices: [{ index: 0, delta: { content }, finish_reason: "stop" }] };
  response
    .writeHead(200, { "content-type": "text/event-stream" })
    .end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
}
