import { requiredApproval } from "../../kernel/approvals/check.ts";
import { matches } from "../../kernel/config/fields.ts";
import { agentNamed } from "../../kernel/config/schema.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { askerOf, type Caller, ceilingOf, provenanceOf } from "../../kernel/gate/caller.ts";
import type { Capability, Input } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { grantableRules } from "../../kernel/gate/grants.ts";
import { asInput } from "../../kernel/gate/input.ts";
import { Paused } from "../../kernel/gate/pauses.ts";
import {
  type Barrier,
  barrierOf,
  type EffectivePermissions,
  evaluatePolicy,
  evaluateRule,
  mayAsk,
} from "../../kernel/gate/policy.ts";
import type { Explanation } from "./results.ts";
import { rulesOf } from "./rules.ts";

interface Decision {
  /** `depends`: on an input that was not given, or on the asker's screen. `held`: until a pause or an outage ends. */
  verdict: "runs" | "asks" | "denied" | "held" | "depends";
  by: Barrier | "name" | "rule" | "condition" | "grant" | "right" | "voices" | "input" | "outage" | "pause" | "tab";
  reason: string;
  /** For `asks`. Empty means the admins. */
  approvers?: string[];
}

/** A call that is being explained, and what is known of it so far. */
interface ExplainedCall {
  caller: Caller;
  name: string;
  raw: Input | undefined;
  evaluated?: { permissions: EffectivePermissions; input: Input };
}

/** Takes a call through the gate's own functions in the gate's order, but stops before any effect. */
export async function explain(core: Core, trial: ExplainedCall): Promise<Explanation> {
  const { caller, name } = trial;
  const decision = await decisionOn(core, trial);
  const [config, asker, { evaluated }] = [core.config.current, askerOf(caller), trial];
  const rules = [...rulesOf(caller.principal, config)]
    .filter(([rule]) => matches(rule.name, name))
    .map(([rule, shown]): Explanation["rules"][number] =>
      evaluated && [...evaluated.permissions.ask, ...evaluated.permissions.allow].includes(rule)
        ? { ...shown, holds: evaluateRule(rule, caller, asker, evaluated.input) ?? "error" }
        : shown,
    );
  const { id } = caller.principal;
  const isNotAsker = caller.job && !mayAsk(asker, id, config);
  const notes = isNotAsker
    ? [`${asker.id} is not among ${id}'s askers, so only another agent could hand it this job.`]
    : [];
  if (!caller.job && agentNamed(config, id)) notes.push(`This is for ${id}'s own token. Name an asker to judge a job.`);
  return { ...decision, rules, notes };
}

async function decisionOn(core: Core, trial: ExplainedCall): Promise<Decision> {
  const { caller, name } = trial;
  const onScreen: Decision = {
    verdict: "depends",
    by: "tab",
    reason: `${name} works on what its asker has on screen at the time.`,
  };
  try {
    const { capability, permissions, bindInputs } = await core.gate.views.find(caller, name);
    const decision = bindInputs ? onScreen : await evaluate(core, trial, capability, permissions);
    await core.store.write((tx) => core.pauses.check(tx, caller, capability));
    return decision;
  } catch (error) {
    if (!(error instanceof WardroomError)) throw error;
    const reason = error.message;
    if (error instanceof Paused) return { verdict: "held", by: "pause", reason };
    if (error.code === "CAPABILITY_NOT_FOUND") return { verdict: "denied", ...whyHidden(core, trial) };
    if (error.code === "UNAVAILABLE" && core.gate.views.overlayFor(caller, name)) return onScreen;
    if (error.code === "UNAVAILABLE") return { verdict: "held", by: "outage", reason };
    if (error.code === "INVALID_INPUT") return { verdict: "denied", by: "input", reason };
    if (error.code === "DENIED") return { verdict: "denied", by: "condition", reason };
    throw error;
  }
}

async function evaluate(
  core: Core,
  trial: ExplainedCall,
  capability: Capability,
  permissions: EffectivePermissions,
): Promise<Decision> {
  const { caller, name, raw } = trial;
  const config = core.config.current;
  const readsInput = [...permissions.ask, ...permissions.allow].some(({ when = "" }) => /\binput\b/.test(when));
  const depends = (on: string): Decision => ({ verdict: "depends", by: "input", reason: `${on} Give one to be sure.` });
  if (!raw && readsInput) return depends(`A condition on ${name} looks at the input.`);
  const input = raw ? capability.parse({ ...asInput(raw), ...permissions.bound }) : {};
  if (raw) await capability.check?.(input, caller);
  trial.evaluated = { permissions, input };

  const { rules } = evaluatePolicy(caller, askerOf(caller), name, permissions, input);
  // `alwaysAsk` can itself have effects, so it is reported and not called.
  if (capability.alwaysAsk) return { verdict: "asks", by: "right", reason: `Every call of ${name} goes to a person.` };
  const [ceiling, provenance] = [ceilingOf(caller, config), provenanceOf(caller, config)];
  const call = {
    caller,
    ceiling,
    provenance,
    read() {},
    commitWithResult() {},
    signal: undefined,
    progress: undefined,
  };
  const assumed = raw ? capability : { ...capability, contained: () => false };
  const requirement = await requiredApproval(call, assumed, permissions, input, config, core.identity);
  if (requirement?.cause === "write" && !raw && capability.contained)
    return depends("Some inputs stay within the room.");
  if (requirement) {
    const { cause, reason, approvers, waiver } = requirement;
    const unless = waiver ? ` But a job's first ${waiver.calls} such calls run unasked (unattended).` : "";
    return { verdict: "asks", by: cause === "rule" ? "rule" : "voices", reason: reason + unless, approvers };
  }

  const shown = rules[0] && rulesOf(caller.principal, config).get(rules[0]);
  if (!shown) return { verdict: "runs", by: "right", reason: `${caller.principal.id} has ${name} without a rule.` };
  const reasons = {
    allow: `${shown.path} allows it.`,
    ask: `${shown.path} asks a person, and a person's own click is that.`,
    grantable: `A live grant switches on ${shown.path}.`,
  };
  return { verdict: "runs", by: shown.list === "grantable" ? "grant" : "rule", reason: reasons[shown.list] };
}

/**
 * Returns why a capability is hidden. The caller is only told that it does not exist, but an admin may know the reason.
 */
function whyHidden(
  { catalog, config: { current: config } }: Core,
  { caller, name }: ExplainedCall,
): Omit<Decision, "verdict"> {
  const [capability, { principal }] = [catalog.get(name), caller];
  if (!capability) return { by: "name", reason: `No capability is named ${name}. If it is a new tool, pin it first.` };
  const barrier = barrierOf(caller, capability, config);
  const reasons: Record<Barrier, string> = {
    only: `${name} is not for this kind of caller, or not in this situation.`,
    inPerson: `${name} is for people themselves. No rule gives it to an agent or a model token.`,
    admins: `${name} is for admins, and ${principal.id} is not one.`,
    grantees: `${name} is for admins, and for agents that have grantable rules.`,
    ceiling: `${name} is classified ${capability.classification}, above this caller's ceiling of ${ceilingOf(caller, config)}. In a job that is the lowest of the agent's, its model's and the room's.`,
    without: `This job was started again without ${capability.source}.`,
  };
  if (barrier) return { by: barrier, reason: reasons[barrier] };
  if (grantableRules(principal, name, config).length > 0)
    return { by: "grant", reason: `${principal.id} may ask for a grant of ${name}, and holds none now.` };
  const [, others] = [...rulesOf(principal, config)].find(([it]) => it.askers && matches(it.name, name)) ?? [];
  if (others) return { by: "rule", reason: `${askerOf(caller).id} is not among the askers of ${others.path}.` };
  const owner = { person: "people", agent: `agents.${principal.id}` }[principal.kind as string];
  const advice = owner ? ` Add it under ${owner}.allow or ${owner}.ask.` : "";
  return { by: "rule", reason: `No rule gives ${name} to ${principal.id}.${advice}` };
}
