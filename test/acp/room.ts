import { codingAgent } from "../fixtures/acp.ts";
import { startWardroom } from "../fixtures/wardroom.ts";

/** ada in the room `dev` with `coder`, a coding agent that follows these steps. */
export async function withCoder(steps, { script, agent, settings, ...options } = {}) {
  const coder = codingAgent(steps, script);
  const config = { ...settings, agents: { ...settings?.agents, coder: { ...coder.config, ...agent } } };
  const server = await startWardroom(config, options);
  const ada = await server.person("ada");
  await ada.call("rooms_create", { name: "dev", members: Object.keys(config.agents) });
  const ask = (text = "go", more = {}) => ada.ask("dev", `@coder ${text}`, more);
  const decide = ({ id }, decision) => ada.call("approvals_decide", { id, decision });
  return { server, ada, coder, ask, decide };
}
