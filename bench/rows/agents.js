import { compare, many, median } from "../load.js";
import { startStub, startWardroom } from "../wardroom.js";
import { asker } from "./mentions.js";

const AGENTS = 1000;
const STARTS = 11;
const INSTRUCTIONS = "Answer briefly, and say which document you rely on. ".repeat(40);

/** Both servers answer with a stored agent that no admin has approved. They differ only in how many others there are. */
async function startWith(stub, count) {
  const server = await startWardroom({
    models: { instant: stub.model("instant") },
    builders: [{ who: ["everyone"], models: ["instant"], allow: ["knowledge_*"], budget: { usdPerDay: 1e6 } }],
  });
  const builders = await many(20, (index) => server.person(`builder${index}`));
  for (let index = 0; index < count; index++) {
    const agent = { name: `agent${index}`, description: `Number ${index}.`, instructions: `${index}. ${INSTRUCTIONS}` };
    await builders[index % builders.length].call("agents_create", { ...agent, allow: ["knowledge_search"] });
  }
  return { name: count === 1 ? "one agent" : `${count} agents`, server, starts: [], cpu: [] };
}

export default async function agents() {
  const stub = await startStub();
  const sides = [await startWith(stub, AGENTS), await startWith(stub, 1)];
  for (let run = 0; run < STARTS; run++) {
    for (const { server, starts, cpu } of sides) {
      await server.stop();
      starts.push(await server.start());
      cpu.push(server.cpuMs());
    }
  }
  const [crowded, alone] = sides.map(({ starts }) => median(starts));
  console.log(`\nStart, with ${AGENTS} stored agents and with one`);
  console.log(
    `  ready in ${crowded.toFixed(0)} ms and ${alone.toFixed(0)} ms: ${(crowded / alone).toFixed(2)}x as long`,
  );

  console.log(`  CPU ${sides.map(({ cpu }) => `${median(cpu).toFixed(0)} ms`).join(" and ")}`);

  for (const side of sides) {
    const people = await many(32, (index) => asker(side.server, `person${index}`, ["agent0"]));
    side.once = (index) => people[index].ask("@agent0 what is due today?");
  }
  for (const callers of [32, 1]) await compare("Mention to reply, instant model", sides, { callers });
}
