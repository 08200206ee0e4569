import type { AgentConfig } from "../../kernel/config/agents.ts";
import { matches } from "../../kernel/config/fields.ts";
import type { Rule } from "../../kernel/config/rules.ts";
import type { Capability } from "../../kernel/gate/capability.ts";
import type { Catalog } from "../../kernel/gate/catalog.ts";
import { ceilingAdmits } from "../../kernel/gate/provenance.ts";
import { givableCapabilities, showTool } from "../tools/names.ts";
import type { Ability } from "./results.ts";

/** Returns what an agent can do, and when each of those calls waits for a person. */
export function abilitiesOf(agent: AgentConfig, catalog: Catalog): Ability[] {
  return givableCapabilities(catalog).flatMap((capability) => {
    const covers = ({ name }: Rule): boolean => matches(name, capability.name);
    const [allow, ask] = [agent.allow.filter(covers), agent.ask.filter(covers)];
    if (allow.length + ask.length === 0 || !ceilingAdmits(agent.ceiling, capability.classification ?? "public"))
      return [];
    return { ...showTool(capability), ...whenItAsks(capability, allow, ask, agent) };
  });
}

function whenItAsks(
  capability: Capability,
  allow: Rule[],
  ask: Rule[],
  agent: AgentConfig,
): Pick<Ability, "asks" | "when"> {
  const { effect, openWorld, personal, upstream, contained, alwaysAsk, approvalReason } = capability;
  const isUnconditional = ({ when, askers }: Rule): boolean => !when && !askers;
  const limited = [...allow, ...ask].some(isUnconditional) ? "" : " The operator limits it to some calls.";
  if (allow.length === 0 || ask.some(isUnconditional) || alwaysAsk || approvalReason) {
    const approvers = ask[0]?.approvers?.join(" or ") ?? "whoever asked";
    return { asks: "always", when: `Waits for ${approvers} to approve each call.${limited}` };
  }
  const isUnapproved = Boolean(agent.stored?.editors.length);
  // Notes, the workspace and the like need no approval. A capability that looks at its input is contained only sometimes.
  const isChange = effect === "write" && (!contained || contained.length > 0);
  const causes = [
    ask.length > 0 && "when the operator's rule says so",
    isUnapproved && personal && "before it uses someone's own account, until an admin approves the agent",
    isUnapproved && isChange && !upstream && "when anyone but its editor asked, until an admin approves the agent",
    (isChange || openWorld) && "after reading text that someone else may have written",
  ].filter(Boolean);
  if (causes.length === 0) return { asks: "never", when: `Runs without asking.${limited}` };
  return { asks: "sometimes", when: `Asks only ${causes.join(", or ")}.${limited}` };
}
