import type { Config } from "../../kernel/config/schema.ts";
import { suggest } from "../../kernel/config/suggest.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { findPrincipal, type Principal } from "../../kernel/identity/principals.ts";
import type { Reader } from "../../kernel/store/transaction.ts";
import { whyUnknown } from "../knowledge/labels.ts";
import { modelNamed } from "../models/config.ts";
import { skillProblems } from "../skills/config.ts";
import { amountsOverCap, budgetCap, entriesWithModel, mayGive, mayGiveSkill } from "./bounds.ts";
import { type Bounds, boundsOf } from "./config.ts";
import type { Definition } from "./definition.ts";
import { toolExists } from "./problems.ts";
import { mayManage } from "./resolve.ts";
import { type AgentVersion, findVersion } from "./rows.ts";

export function requireBuilder(principal: Principal, config: Config): Bounds[] {
  const entries = boundsOf(principal, config);
  if (entries.length > 0) return entries;
  throw new WardroomError("DENIED", "You may not build agents. The operator can list you under builders.");
}

/** Returns the version in force, if the principal is an owner of the agent or an admin. */
export async function requireOwnAgent(
  reader: Reader,
  config: Config,
  by: Principal,
  name: string,
): Promise<AgentVersion> {
  const current = await findVersion(reader, name);
  if (current && mayManage(by, current)) return current;
  if (current)
    throw new WardroomError("DENIED", `Only the owners of ${name}, and admins, can see or change its settings.`);
  const inFile =
    Object.hasOwn(config.agents, name) && `${name} is in the configuration file, where the operator changes it.`;
  throw new WardroomError("NOT_FOUND", inFile || `There is no agent named "${name}".`);
}

export async function requireVersion(reader: Reader, name: string, version: number): Promise<AgentVersion> {
  const found = await findVersion(reader, name, version);
  if (!found) throw new WardroomError("NOT_FOUND", `${name} has no version ${version}.`);
  return found;
}

/** Returns the names of the models that these entries permit. A pattern is no name, and an embedding model cannot chat. */
export function permittedModels(entries: Bounds[], config: Config): string[] {
  return [...new Set([...entries.flatMap(({ models }) => models), ...Object.keys(config.models)])].filter(
    (name) =>
      !name.includes("*") &&
      name !== config.knowledge.embedding?.model &&
      modelNamed(config.models, name) &&
      entriesWithModel(entries, name).length > 0,
  );
}

/**
 * Throws unless a builder may set this definition. What `before` had already is let through, so that a tool which has
 * since been removed blocks no other change. The bounds still hold it back when the agent runs.
 */
export async function checkDefinition(
  { config: { current: config }, catalog }: Core,
  reader: Reader,
  entries: Bounds[],
  definition: Definition,
  before: Definition,
): Promise<void> {
  const deny = (message: string): never => {
    throw new WardroomError("DENIED", `${message} The operator sets that under builders.`);
  };
  const refuse = (message: string): never => {
    throw new WardroomError("INVALID_INPUT", message);
  };
  const added = (key: "allow" | "ask" | "skills" | "askers" | "owners"): string[] =>
    (definition[key] ?? []).filter((it) => !before[key]?.includes(it));

  const model = definition.model ?? deny("There is no model that you may give an agent.");
  const [withModel, models] = [entriesWithModel(entries, model), permittedModels(entries, config)];
  if (withModel.length === 0)
    deny(`You may not give an agent the model "${model}". You may give: ${models.join(", ") || "none"}.`);
  if (!modelNamed(config.models, model)) refuse(`There is no model named "${model}". ${suggest(model, models)}`);

  for (const kind of ["allow", "ask"] as const) {
    for (const tool of added(kind)) {
      if (!mayGive(entries, "ask", tool)) deny(`You may not give an agent ${tool}.`);
      if (!mayGive(entries, kind, tool))
        deny(`You may give ${tool} only under ask, where each call needs an approval.`);
      if (!toolExists(tool, catalog, config))
        refuse(`No tool matches ${tool}. agents_options lists those that you may give.`);
    }
  }
  for (const path of added("skills")) {
    if (!mayGiveSkill(entries, path, config)) deny(`You may not give an agent the skill ${path}.`);
    if (skillProblems(config, [path]).length > 0) refuse(`There is no skill that can be read at ${path}.`);
  }
  const cap = budgetCap(withModel);
  for (const key of amountsOverCap(definition.budget, cap))
    if (definition.budget?.[key] !== before.budget?.[key]) deny(`An agent's ${key} may be at most ${cap[key]}.`);

  for (const asker of added("askers")) {
    const problem = await whyUnknown(reader, config, asker);
    if (problem) refuse(problem.replace("The reader", "The asker"));
  }
  for (const owner of added("owners"))
    if ((await findPrincipal(reader, config, owner))?.kind !== "person")
      refuse(`The owner "${owner}" is no person here.`);
}
