import { posix } from "node:path";
import { wordsMatching } from "../approvals/words.ts";
import { accountsOfKind } from "../channels/channel.ts";
import type { AgentConfig } from "../config/agents.ts";
import { type Condition, compileCondition } from "../config/condition.ts";
import { matches } from "../config/fields.ts";
import type { Rule } from "../config/rules.ts";
import { agentNamed, type Config } from "../config/schema.ts";
import { WardroomError } from "../errors.ts";
import { isAmong, isHuman, isLocalPerson, type Principal } from "../identity/principals.ts";
import { askerOf, type Caller, ceilingOf, inPerson } from "./caller.ts";
import type { Capability, Input } from "./capability.ts";
import { grantableBy, grantableRules } from "./grants.ts";
import { ceilingAdmits } from "./provenance.ts";

type Permissions = Pick<AgentConfig, "allow" | "ask" | "models" | "approvers">;

/** What the configuration says about one caller and one capability. */
export interface EffectivePermissions {
  /** The caller has it without a rule. */
  inherent: boolean;
  allow: Rule[];
  ask: Rule[];
  bound: Input | undefined;
}

interface Verdict {
  ask: boolean;
  /** The rules that hold for this call, of the kind that decided it. */
  rules: Rule[];
}

const NOTHING: Permissions = { allow: [], ask: [], models: [] };

export function configuredPermissions({ id, kind }: Principal, config: Config): Permissions {
  return (kind === "person" ? config.people : agentNamed(config, id)) ?? NOTHING;
}

/** A reason why a caller cannot have a capability, whatever the rules say. */
export type Barrier = "only" | "inPerson" | "admins" | "grantees" | "ceiling" | "without";

export function barrierOf(caller: Caller, capability: Capability, config: Config): Barrier | undefined {
  const { principal, job } = caller;
  const { access, classification = "public", source } = capability;
  if (capability.only?.(caller) === false) return "only";
  if ((access === "inPerson" || access === "admins") && !inPerson(caller)) return "inPerson";
  if (access === "admins" && !principal.admin) return "admins";
  if (access === "grantees") {
    return (principal.admin && inPerson(caller)) || grantableBy(principal, config).length > 0 ? undefined : "grantees";
  }
  if (!ceilingAdmits(ceilingOf(caller, config), classification)) return "ceiling";
  return source && capability.effect === "read" && job?.without.includes(source) ? "without" : undefined;
}

/**
 * Returns undefined if the caller may not have the capability, which is then treated as if it did not exist. `granted`
 * says that the caller holds a grant of it.
 */
export function effectivePermissions(
  caller: Caller,
  capability: Capability,
  config: Config,
  granted = false,
): EffectivePermissions | undefined {
  if (barrierOf(caller, capability, config)) return undefined;
  const [{ principal }, { access }] = [caller, capability];
  if (access === "grantees") return { inherent: true, allow: [], ask: [], bound: undefined };

  const inherent = principal.kind === "operator" || access === "members" || (isHuman(principal) && access !== "rules");
  // A rule such as `ask: ["*"]` must not put deciding an approval behind an approval.
  const permissions = access === "inPerson" || access === "admins" ? NOTHING : configuredPermissions(principal, config);
  const covers = (rule: Rule): boolean => matches(rule.name, capability.name) && appliesToAsker(rule, askerOf(caller));
  const allow = permissions.allow.filter(covers);
  if (granted) allow.push(...grantableRules(principal, capability.name, config));
  const ask = permissions.ask.filter(covers);
  if (!inherent && allow.length + ask.length === 0) return undefined;
  const binds = [...ask, ...allow].flatMap((rule) => (rule.bind ? [bindOf(rule, capability)] : []));
  return { inherent, allow, ask, bound: binds.length > 0 ? Object.assign({}, ...binds.reverse()) : undefined };
}

export function appliesToAsker({ askers }: Rule, asker: Principal): boolean {
  return !askers || isAmong(asker, askers);
}

/**
 * Returns, for each rule that lists askers, whether it applies to this one. Callers who differ in this see different
 * catalogs.
 */
export function rulesForAsker(caller: Caller, config: Config): boolean[] {
  const { allow, ask } = configuredPermissions(caller.principal, config);
  return [...allow, ...ask].filter(({ askers }) => askers).map((rule) => appliesToAsker(rule, askerOf(caller)));
}

/**
 * Returns the arguments that a rule binds. A pattern binds only arguments that the capability can take. An exact name
 * binds all of them, so that a typo causes an error.
 */
function bindOf({ name, partOf = name, bind = {} }: Rule, capability: Capability): Input {
  const { properties = {}, additionalProperties } = capability.schema();
  if (partOf === capability.name || additionalProperties !== false) return bind;
  return Object.fromEntries(Object.entries(bind).filter(([key]) => Object.hasOwn(properties, key)));
}

/**
 * Returns whether the call needs an approval, as `asker` would make it. Throws DENIED unless a rule or the caller's own
 * right covers it. `words` are those that the job's asker typed.
 */
export function evaluatePolicy(
  caller: Caller,
  asker: Principal,
  name: string,
  effective: EffectivePermissions,
  input: Input,
  words: string[] = [],
): Verdict {
  const holds = (rule: Rule): boolean => {
    const result = evaluateRule(rule, caller, asker, input, words);
    if (result !== undefined) return result;
    throw new WardroomError(
      "DENIED",
      `A condition on ${name} could not be evaluated for this input, so the call is denied. An argument may be missing, or a path may need writing without "." and "..".`,
    );
  };
  const [ask, allow] = [effective.ask.filter(holds), effective.allow.filter(holds)];
  if (ask.length > 0) return { ask: true, rules: ask };
  if (allow.length > 0 || effective.inherent) return { ask: false, rules: allow };
  throw new WardroomError("DENIED", `The policy does not allow ${name} with this input for ${asker.id}.`);
}

/** Returns whether a condition calls `asked`. Only then are the asker's words read from the store. */
export function usesAsked({ allow, ask }: Pick<EffectivePermissions, "allow" | "ask">): boolean {
  const calls = ({ when }: Rule): boolean => when !== undefined && /\basked\b/.test(when);
  return allow.some(calls) || ask.some(calls);
}

export function runsWithoutApproval(...call: Parameters<typeof evaluatePolicy>): boolean {
  try {
    return !evaluatePolicy(...call).ask;
  } catch {
    return false;
  }
}

export function mayAsk(asker: Principal, handle: string, config: Config): boolean {
  const agent = agentNamed(config, handle);
  if (!agent) return false;
  const accounts = accountsOfKind(config, asker.kind);
  if (accounts) return accounts.mayAsk(asker.id, handle, config);
  if (agent.askers) return isAmong(asker, agent.askers);
  return (isLocalPerson(asker) || asker.kind === "operator") && !agent.kind.needsAskers;
}

/** Returns whether a job may hand work to another agent, as it may if its asker or its own agent could ask that one. */
export function mayHandTo(caller: Caller, handle: string, config: Config): boolean {
  const { principal } = caller;
  return handle !== principal.id && (mayAsk(askerOf(caller), handle, config) || mayAsk(principal, handle, config));
}

export function mayUseModel({ principal }: Caller, name: string, config: Config): boolean {
  if (principal.kind === "operator" || agentNamed(config, principal.id)?.model === name) return true;
  return configuredPermissions(principal, config).models.some((pattern) => matches(pattern, name));
}

/** Returns whether one of the caller's rules could match a tool of this server, even if its tools are not known yet. */
export function mayUseServer({ principal }: Caller, server: string, config: Config): boolean {
  const { allow, ask } = configuredPermissions(principal, config);
  const rules = [...allow, ...ask, ...grantableBy(principal, config)];
  return principal.kind === "operator" || rules.some((rule) => couldMatchServer(rule, server));
}

export function couldMatchServer({ name }: Pick<Rule, "name">, server: string): boolean {
  const prefix = `${server}_`;
  return name.startsWith(prefix) || (name.includes("*") && prefix.startsWith(name.slice(0, name.indexOf("*"))));
}

const conditions = new WeakMap<Rule, Condition>();

/** Returns whether a rule holds for this call, or undefined if its condition cannot be evaluated. */
export function evaluateRule(
  rule: Rule,
  { principal, job }: { principal: Principal; job?: { room: string } },
  asker: Principal,
  input: Input,
  words: string[] = [],
): boolean | undefined {
  if (!appliesToAsker(rule, asker)) return false;
  if (rule.when === undefined) return true;
  const condition = conditions.get(rule) ?? compileCondition(rule.when);
  conditions.set(rule, condition);
  const facts = {
    asker: { id: asker.id, kind: asker.kind, groups: asker.groups },
    agent: principal.kind === "agent" ? principal.id : "",
    room: job?.room ?? "",
  };
  const isTyped = (value: unknown): boolean => wordsMatching(words, value).length > 0;
  const result = condition({ ...facts, input }, isTyped);
  // A tool resolves `docs/../secret` before it acts, so the condition must say the same of both spellings.
  const resolved = withResolvedPaths(input, rule.when);
  return !resolved || condition({ ...facts, input: resolved }, isTyped) === result ? result : undefined;
}

const DOT_SEGMENT = /\/(?:\.|%2e){1,2}(?:[/?#]|$)/i;

/** Returns the input with `.` and `..` resolved in the arguments that a condition names, or undefined if they have none. */
function withResolvedPaths(input: Input, when: string): Input | undefined {
  let changed = false;
  const resolve = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(resolve);
    if (typeof value === "object" && value !== null) {
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, resolve(item)]));
    }
    if (typeof value !== "string" || !DOT_SEGMENT.test(value)) return value;
    changed = true;
    return resolvePath(value);
  };
  const entries = Object.entries(input).map(([key, value]) => [key, when.includes(key) ? resolve(value) : value]);
  return changed ? Object.fromEntries(entries) : undefined;
}

function resolvePath(text: string): string {
  if (/^[a-z][a-z0-9+.-]*:\/\//i.test(text) && URL.canParse(text)) return new URL(text).href;
  // A leading `./` stays, because a condition may be written with it.
  return (text.startsWith("./") ? "./" : "") + posix.normalize(text);
}
