import { matches } from "../../kernel/config/fields.ts";
import { agentNamed, type Config } from "../../kernel/config/schema.ts";
import type { Catalog } from "../../kernel/gate/catalog.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { couldMatchServer } from "../../kernel/gate/policy.ts";
import { findPrincipal } from "../../kernel/identity/principals.ts";
import { findMembership } from "../../kernel/rooms/rooms.ts";
import { skillProblems } from "../skills/config.ts";
import { amountsOverCap, budgetCap, entriesWithModel, mayGive, mayGiveSkill } from "./bounds.ts";
import { mayManage, type ResolvedAgent } from "./resolve.ts";
import type { AgentVersion } from "./rows.ts";

/** Returns false if nothing can match this name. The tools of a browser tab, or of a server that is down, are unknown. */
export function toolExists(name: string, catalog: Catalog, config: Config): boolean {
  const listed = catalog.offers().flatMap(([server, { capabilities }]) => (capabilities.length > 0 ? server : []));
  const unlisted = Object.entries(config.tools).flatMap(([server, { oauth }]) =>
    oauth || !listed.includes(server) ? server : [],
  );
  return (
    [...unlisted, "surface"].some((server) => couldMatchServer({ name }, server)) ||
    catalog.all().some((capability) => matches(name, capability.name))
  );
}

/** Returns a sentence for each way in which a version does less than its definition says. */
export async function problemsOf(
  { store, catalog, config: { written } }: Core,
  version: AgentVersion,
  { agent, sponsor, entries }: ResolvedAgent,
): Promise<string[]> {
  const { name, definition } = version;
  if (agentNamed(written, name)) return [`The configuration file also has an agent named ${name}, which runs instead.`];
  if (agent.stored?.stopped) return [agent.stored.stopped];
  const problems: string[] = [];
  for (const kind of ["allow", "ask"] as const) {
    for (const tool of definition[kind] ?? []) {
      if (!mayGive(entries, "ask", tool))
        problems.push(`${sponsor} may no longer give ${tool}, so it does without what is not permitted.`);
      else if (!mayGive(entries, kind, tool))
        problems.push(`${sponsor} may no longer let ${tool} run unasked, so it asks.`);
      else if (!toolExists(tool, catalog, written)) problems.push(`The tool ${tool} was removed, so it does without.`);
    }
  }
  for (const path of definition.skills ?? []) {
    if (!mayGiveSkill(entries, path, written))
      problems.push(`${sponsor} may no longer give the skill ${path}, so it does without.`);
    else if (skillProblems(written, [path]).length > 0)
      problems.push(`The skill ${path} cannot be read, so it does without.`);
  }
  const cap = budgetCap(entriesWithModel(entries, definition.model ?? ""));
  for (const key of amountsOverCap(definition.budget, cap))
    problems.push(`Its ${key} is held to ${cap[key]}, which is the most that ${sponsor} may give.`);
  for (const owner of definition.owners ?? [])
    if (!(await findPrincipal(store, written, owner))) problems.push(`Its owner ${owner} has left.`);
  for (const [index, { owner = "", room }] of (definition.schedules ?? []).entries()) {
    const person = await findPrincipal(store, written, owner);
    const cause = !person ? "has left" : !mayManage(person, version) && "is no longer an owner";
    if (cause)
      problems.push(`Schedule ${index + 1} does not run, because ${owner} ${cause}. Change it to take it over.`);
    else if (room && !(await findMembership(store, room, name)))
      problems.push(`Schedule ${index + 1} asks in ${room}. Add ${name} to that room.`);
  }
  return problems;
}
