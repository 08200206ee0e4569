import { parse } from "yaml";
import { blocks } from "../fixtures/pages.ts";
import { startProvider } from "../fixtures/provider.ts";
import { startWardroom } from "../fixtures/wardroom.ts";

/** The blocks of YAML on one of the builders' guides. */
export const yamlOf = (guide) =>
  blocks
    .filter(({ page, language }) => page.endsWith(`/${guide}.md`) && language === "yaml")
    .map(({ text }) => parse(text));

/** The value of each variable in the guides. */
export const secretOf = (name) => `${name.toLowerCase()}-0123456789abcdef`;

/** A server with every webhook that the manual shows, as it is written there. */
export async function startRecipes(more = {}) {
  const provider = await startProvider(() => "Seen.");
  const shown = ["webhook-recipes", "start-work-automatically"].flatMap(yamlOf).map(({ triggers }) => triggers);
  const triggers = Object.assign({}, ...shown, more);
  const variables = JSON.stringify(triggers).match(/(?<=\$\{)\w+/g);
  const settings = { models: { main: provider.model }, agents: { scribe: { model: "main" } }, triggers };
  const server = await startWardroom(settings, { env: Object.fromEntries(variables.map((it) => [it, secretOf(it)])) });
  const ada = await server.person("ada");
  for (const name of ["triage", "ops"]) await ada.call("rooms_create", { name, members: ["scribe"] });
  return {
    ...{ server, settings, provider, ada },
    /** Returns how many jobs the delivery started, or else its status. */
    async post(name, payload, headers = {}) {
      const body = typeof payload === "string" ? payload : JSON.stringify(payload);
      const all = { "content-type": "application/json", ...(typeof headers === "function" ? headers(body) : headers) };
      const response = await fetch(`${server.url}/hooks/${name}`, { method: "POST", body, headers: all });
      return (await response.json()).jobs ?? response.status;
    },
    async refused(name) {
      const { refused = [] } = (await ada.call("triggers_list")).triggers.find((it) => it.name === name);
      return Object.fromEntries(refused.map((refusal) => [refusal.cause, refusal]));
    },
  };
}
