import { type Trigger, Triggers } from "../../channels/triggers/config.ts";
import { modelKind } from "../../executors/model/config.ts";
import type { AgentConfig } from "../../kernel/config/agents.ts";
import { classifications } from "../../kernel/config/fields.ts";
import type { ConfigFormat } from "../../kernel/config/format.ts";
import type { Config } from "../../kernel/config/schema.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { findPrincipal, type Principal } from "../../kernel/identity/principals.ts";
import type { Reader } from "../../kernel/store/transaction.ts";
import { modelNamed } from "../models/config.ts";
import { boundedBudget, boundedRules, budgetCap, entriesWithModel, mayGiveSkill } from "./bounds.ts";
import { type Bounds, boundsOf, listedBounds } from "./config.ts";
import { isDraftHandle } from "./definition.ts";
import type { AgentVersion } from "./rows.ts";

/** The people whom stored agents name, by handle. One who has left is undefined. */
export type People = ReadonlyMap<string, Principal | undefined>;

/** What a stored version comes to, under today's file and with today's people. */
export interface ResolvedAgent {
  agent: AgentConfig;
  /** The person whose bounds apply to it, and those bounds. */
  sponsor: string;
  entries: Bounds[];
  /** Its schedules, by their names among the triggers. */
  triggers: [string, Trigger][];
}

/** Returns the people on whom a version's effective configuration depends. */
export function peopleOf({ sponsor, definition: { owners = [], schedules = [] } }: AgentVersion): string[] {
  return [sponsor, ...owners, ...schedules.flatMap(({ owner }) => owner ?? [])];
}

export async function readPeople(reader: Reader, config: Config, handles: string[]): Promise<People> {
  const read = async (handle: string) => [handle, await findPrincipal(reader, config, handle)] as const;
  return new Map(await Promise.all([...new Set(handles)].map(read)));
}

/** Resolves any version, such as an old one or one that is not stored, with the people as they are now. */
export async function resolveNow(
  { config: { written, format } }: Core,
  reader: Reader,
  version: AgentVersion,
): Promise<ResolvedAgent> {
  return resolveAgent(version, await readPeople(reader, written, peopleOf(version)), written, format);
}

export function mayManage({ id, admin }: Principal, { definition }: AgentVersion): boolean {
  return admin || definition.owners?.includes(id) === true;
}

export function unapprovedEditors({ editors, approvedBy }: AgentVersion): string[] {
  return approvedBy === null ? editors : [];
}

export function resolveAgent(
  version: AgentVersion,
  people: People,
  config: Config,
  format: ConfigFormat,
): ResolvedAgent {
  const { definition } = version;
  const { allow, ask, schedules, model = "", askers, owners = [], budget, ...settings } = definition;
  const allowsAlways = (owner: string): boolean => {
    const person = people.get(owner);
    return !!person && boundsOf(person, config).some(({ always }) => always);
  };
  const { sponsor, entries } = sponsorOf(version, people, config);
  const withModel = entriesWithModel(entries, model);
  const stopped = reasonToStop(model, sponsor, !!people.get(sponsor), entries, config);
  const stored = {
    version: version.version,
    editors: unapprovedEditors(version),
    allowsAlways: owners.filter(allowsAlways),
    stopped,
    isDraft: isDraftHandle(version.name),
  };
  const base = { ...defaultsOf(format), description: settings.description, owners, stored };
  if (stopped) return { agent: { ...base, askers: [] }, sponsor, entries, triggers: [] };
  const agent: AgentConfig = {
    ...base,
    ...settings,
    ...boundedRules(definition, entries),
    model,
    skills: settings.skills?.filter((path) => mayGiveSkill(entries, path, config)),
    askers: askers && !askers.includes("everyone") ? [...new Set([...askers, ...owners])] : undefined,
    budget: boundedBudget(budget, budgetCap(withModel)),
    ceiling: classifications.findLast((level) => withModel.some(({ ceiling }) => ceiling === level)) ?? base.ceiling,
  };
  return { agent, sponsor, entries, triggers: triggersOf(version, people) };
}

const agentDefaults = new WeakMap<ConfigFormat, AgentConfig>();

/**
 * A definition was validated by the file's own schemas when it was published, so it needs only the defaults. Parsing
 * each one again would slow start-up.
 */
function defaultsOf(format: ConfigFormat): AgentConfig {
  const defaults = agentDefaults.get(format) ?? { ...format.agent.parse({}), kind: modelKind };
  agentDefaults.set(format, defaults);
  return defaults;
}

/**
 * An owner steps in only for a sponsor who has left, and only with entries that list them. Owners are not asked, so
 * naming one would otherwise be a way out of narrower bounds.
 */
function sponsorOf(version: AgentVersion, people: People, config: Config): Pick<ResolvedAgent, "sponsor" | "entries"> {
  const { sponsor, definition } = version;
  const person = people.get(sponsor);
  if (person) return { sponsor, entries: boundsOf(person, config) };
  for (const owner of definition.owners ?? []) {
    const heir = people.get(owner);
    const entries = heir ? listedBounds(heir, config) : [];
    if (entries.length > 0) return { sponsor: owner, entries };
  }
  return { sponsor, entries: [] };
}

function reasonToStop(
  model: string,
  sponsor: string,
  isActive: boolean,
  entries: Bounds[],
  config: Config,
): string | undefined {
  const takeOver = "An admin, or an owner who may build, can publish it again.";
  if (!isActive) return `It has stopped, because ${sponsor}, who published it, has left. ${takeOver}`;
  if (entries.length === 0) return `It has stopped, because ${sponsor} may no longer build agents. ${takeOver}`;
  const chooseAnother = "An owner can choose another model.";
  if (!modelNamed(config.models, model))
    return `It has stopped, because its model ${model} was removed. ${chooseAnother}`;
  if (entriesWithModel(entries, model).length > 0) return undefined;
  return `It has stopped, because ${sponsor} may no longer give it the model ${model}. ${chooseAnother}`;
}

let triggerDefaults: Trigger | undefined;

/**
 * No name in the file holds a dot, so these names clash with none. A schedule asks in its owner's name, so it runs only
 * while they can still see and remove it.
 */
function triggersOf(version: AgentVersion, people: People): [string, Trigger][] {
  const { name, definition } = version;
  return (definition.schedules ?? []).flatMap((schedule, index): [string, Trigger][] => {
    const { cron, timezone = "UTC", owner = "", room = `${owner}~${name}`, text } = schedule;
    const person = people.get(owner);
    if (!person || !mayManage(person, version)) return [];
    triggerDefaults ??= Triggers.parse({ any: { cron: "@daily", owner: "any", room, text } }).any as Trigger;
    return [[`${name}.${index + 1}`, { ...triggerDefaults, cron, timezone, owner, room, text: `@${name} ${text}` }]];
  });
}
