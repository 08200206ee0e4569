import { compare, many } from "../load.js";
import { startStub, startWardroom } from "../wardroom.js";
import { asker } from "./mentions.js";

const CALLERS = 64;

/** The same jobs on two servers, of which one keeps transcripts. The model is instant, so nothing hides their cost. */
export default async function transcripts() {
  const stub = await startStub();
  const start = async (keepTranscripts) => {
    const agent = { instructions: "Answer from the handbook. ".repeat(40), allow: ["users_me"], keepTranscripts };
    const server = await startWardroom({
      models: { instant: stub.model("instant"), once: stub.model("once") },
      agents: { quick: { ...agent, model: "instant" }, caller: { ...agent, model: "once" } },
    });
    return { server, people: await many(CALLERS, (index) => asker(server, `person${index}`, ["quick", "caller"])) };
  };
  const servers = { kept: await start("7d"), "not kept": await start(undefined) };

  for (const [work, agent] of [
    ["A job of one turn", "quick"],
    ["A job with a tool call", "caller"],
  ]) {
    const sides = Object.entries(servers).map(([name, { server, people }]) => ({
      name,
      server,
      once: (index) => people[index].ask(`@${agent} what is due today?`),
    }));
    for (const callers of [CALLERS, 1]) {
      const [kept, plain] = await compare(work, sides, { callers });
      const added = (figure) => `${((kept[figure] / plain[figure] - 1) * 100).toFixed(1)}%`;
      console.log(`  A transcript adds ${added("p50")} to the time, and ${added("cpuUs")} to the CPU`);
    }
  }
}
