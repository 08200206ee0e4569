import { writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { isMap, isScalar, parseDocument } from "yaml";
import { readText } from "../../kernel/config/files.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { ASSISTANT, writeExampleSkill } from "./assistant.ts";
import { EMBEDDING_NAME, type ModelOffer } from "./find-models.ts";

const AGENT = "assistant";

/**
 * Puts the model in place of each scripted one. If there is none, it changes the one entry for that provider, or adds
 * one. Comments are kept. Returns the agents that use the model, and adds an agent if none does.
 */
export function connectModel(file: string, { name, model }: ModelOffer): string[] {
  const document = parseDocument(readText(file));
  if (document.errors.length > 0)
    throw new WardroomError("INVALID_INPUT", `${file} is not valid YAML. Run: wardroom check`);
  const namesIn = (section: string, key: string, wanted: (value: unknown) => boolean): string[] => {
    const entries = document.get(section);
    const names = isMap(entries)
      ? entries.items.flatMap((pair) => (isScalar(pair.key) ? [String(pair.key.value)] : []))
      : [];
    return names.filter((entry) => wanted(document.getIn([section, entry, key])));
  };
  const put = (section: string, entry: string, value: object): void => {
    if (!isMap(document.get(section))) document.set(section, document.createNode({}));
    document.setIn([section, entry], document.createNode(value));
  };

  const scripted = namesIn("models", "provider", (provider) => provider === "scripted");
  const same = namesIn("models", "provider", (provider) => provider === model.provider).filter(
    (entry) =>
      document.getIn(["models", entry, "baseUrl"]) === model.baseUrl &&
      !EMBEDDING_NAME.test(String(document.getIn(["models", entry, "model"]))),
  );
  if (scripted.length === 0 && same.length === 1) document.setIn(["models", same[0], "model"], model.model);
  else if (scripted.length === 0 && document.hasIn(["models", name])) {
    throw new WardroomError("CONFLICT", `${file} already has a model named "${name}". Edit it there.`);
  }
  const added = scripted.length > 0 ? scripted : same.length === 1 ? [] : [name];
  const names = added.length > 0 ? added : same;
  for (const entry of added) {
    // The operator's ceiling for a script, which sends nothing anywhere, stays only if it is below the default.
    const ceiling = document.getIn(["models", entry, "ceiling"]);
    put("models", entry, ceiling === "public" || ceiling === "partner" ? { ...model, ceiling } : model);
  }
  const agents = namesIn("agents", "model", (used) => names.includes(String(used)));
  if (agents.length === 0) {
    const agent = document.hasIn(["agents", AGENT]) ? `${name}-${AGENT}` : AGENT;
    put("agents", agent, { model: names[0], ...ASSISTANT });
    writeExampleSkill(dirname(file));
    agents.push(agent);
  }
  writeFileSync(file, document.toString({ lineWidth: 0, flowCollectionPadding: false }));
  return agents;
}
