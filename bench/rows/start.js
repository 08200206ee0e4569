import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { median } from "../load.js";
import { BIN, startStub, startWardroom } from "../wardroom.js";

const timed = (action) =>
  median(
    [1, 2, 3, 4, 5].map(() => {
      const began = performance.now();
      action();
      return performance.now() - began;
    }),
  ).toFixed(0);

export default async function start() {
  const models = { main: (await startStub()).model("instant") };
  const tools = { files: { command: ["mcp-server-filesystem", "."] } };
  for (const [name, settings] of [
    ["one agent", {}],
    ["one agent and a tool server", { tools }],
  ]) {
    const server = await startWardroom({ models, agents: { scribe: { model: "main" } }, ...settings });
    const times = [];
    for (let run = 0; run < 5; run++) {
      await server.stop();
      times.push(await server.start());
    }
    await sleep(5000);
    console.log(
      `\nStart, with ${name}\n  ready in ${median(times).toFixed(0)} ms, and ${server.memoryMb().toFixed(0)} MB when idle`,
    );
    const command = () => execFileSync(process.execPath, [BIN, "call", "rooms_list"], { cwd: server.folder });
    const running = timed(command);
    await server.stop();
    console.log(`  a command takes ${running} ms while it runs, and ${timed(command)} ms while it does not`);
  }
}
