import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expenses } from "../../test/workspace/workbook.js";
import { check, median } from "../load.js";
import { atEnd } from "../processes.js";
import { startWardroom } from "../wardroom.js";
import { asker } from "./mentions.js";

const ROWS = 50_000;
const CHART = "tee /tmp/totals.csv | chart bar --title Expenses > out/teams.svg; cat /tmp/totals.csv";
const totals = {
  xan: `xan groupby team 'sum(amount)' expenses.csv | ${CHART}`,
  Python: `python3 -c '
import collections, csv
totals = collections.Counter()
for row in csv.DictReader(open("expenses.csv")): totals[row["team"]] += float(row["amount"])
for team, total in totals.items(): print(f"{team},{total:.0f}")' | ${CHART}`,
};

/** A model that runs a list of commands, one in each turn, and then answers. It keeps the last result. */
async function startModel() {
  const model = { commands: [] };
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(404).end();
    model.result = (await json(request)).messages.at(-1).content;
    const command = model.commands.shift();
    const call = { name: "workspace_run", arguments: JSON.stringify({ command }) };
    const tool_calls = [{ index: 0, id: `call_${model.commands.length}`, type: "function", function: call }];
    const delta = command ? { tool_calls } : { content: "finished" };
    const choices = [{ index: 0, delta, finish_reason: command ? "tool_calls" : "stop" }];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(
      `data: ${JSON.stringify({ choices, usage: { prompt_tokens: 100, completion_tokens: 10 } })}\n\ndata: [DONE]\n\n`,
    );
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  atEnd(() => server.close().closeAllConnections());
  return Object.assign(model, { baseUrl: `http://127.0.0.1:${server.address().port}/v1` });
}

export default async function workspace() {
  const model = await startModel();
  const start = async () => {
    const server = await startWardroom({
      models: { main: { provider: "openai", baseUrl: model.baseUrl, price: { input: 3, output: 15 } } },
      agents: { scribe: { model: "main", allow: ["workspace_run"] } },
    });
    return { server, ada: await asker(server, "ada", ["scribe"]) };
  };
  /** Returns the time from the mention to the reply, and the CPU time of the server and its child processes. */
  async function job({ server, ada }, commands, attachments) {
    model.commands = commands;
    const [began, cpu] = [performance.now(), server.cpuMsWithChildren()];
    await ada.askOnly("@scribe go", undefined, attachments);
    return { ms: performance.now() - began, cpu: server.cpuMsWithChildren() - cpu };
  }
  const medianOf = (runs, key) => median(runs.map((run) => run[key]));

  console.log(`\nA total by team and a chart from an XLSX of ${ROWS} rows, on a new server (goal: under 3,000 ms)`);
  const data = expenses(ROWS).toString("base64");
  for (const [name, command] of Object.entries(totals)) {
    const runs = [];
    for (let round = 0; round < 3; round++) {
      const side = await start();
      const { id } = await side.ada.call("attachments_add", { room: "ada", name: "expenses.xlsx", data });
      runs.push(await job(side, ["head -3 expenses.csv", command], [id]));
      check(model.result, "Data,520000");
      await side.server.stop();
    }
    console.log(`  ${name.padEnd(7)}${medianOf(runs, "ms").toFixed(0)} ms, and ${medianOf(runs, "cpu")} ms of CPU`);
  }

  console.log("\nWhat one command adds to a job, with its extra turn (goal for a simple one: under 100 ms)");
  const side = await start();
  const first = await job(side, ["echo 1 > n"]);
  console.log(`  a server's first job, with one command: ${first.ms.toFixed(0)} ms`);
  for (const command of ["echo 1", "ls; cat n", "echo 1 >> n", "python3 -c 'print(1)'", "node -e 'console.log(1)'"]) {
    const [bare, runs] = [[], []];
    for (let round = 0; round < 9; round++) {
      bare.push(await job(side, []));
      runs.push(await job(side, [command]));
      check(model.result, '"exitCode":0');
    }
    const added = (key) => (medianOf(runs, key) - medianOf(bare, key)).toFixed(0);
    console.log(`  ${command.padEnd(26)}${added("ms")} ms, and ${added("cpu")} ms of CPU`);
  }
}
