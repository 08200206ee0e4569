import { Document, visit } from "yaml";
import type { Rule } from "../../kernel/config/rules.ts";
import { escapeVariables } from "../../kernel/config/variables.ts";
import type { ResolvedAgent } from "./resolve.ts";
import type { AgentVersion } from "./rows.ts";

const TERMS_NOTE =
  " The rules marked below have conditions, binds or approvers under builders. Copy those here, or they no longer apply.";

/** Returns agents as the file would hold them, with no more than their bounds let them have today. */
export function exportYaml(exported: { version: AgentVersion; resolved: ResolvedAgent }[]): string {
  const agents: Record<string, object> = {};
  const triggers: Record<string, object> = {};
  // The terms themselves are the operator's, and a bind can hold a secret.
  const withTerms = new Set<string>();
  for (const { version, resolved } of exported) {
    const { schedules: _, ...definition } = version.definition;
    const { allow, ask, askers, budget, ceiling, model, skills, stored } = resolved.agent;
    for (const rule of [...allow, ...ask]) if (hasTerms(rule)) withTerms.add(rule.name);
    agents[version.name] = {
      ...definition,
      ...{ model: model ?? definition.model, allow: namesOf(allow), ask: namesOf(ask), skills, askers },
      ...{
        budget: stored?.stopped ? definition.budget : budget,
        ceiling: ceiling === "internal" ? undefined : ceiling,
      },
    };
    for (const [index, [, { owner, room, text, cron, timezone }]] of resolved.triggers.entries()) {
      let number = index + 1;
      const name = (): string => `${version.name.slice(0, 26)}-${number}`;
      while (Object.hasOwn(triggers, name())) number++;
      triggers[name()] = { owner, room, text, cron, timezone };
    }
  }
  const document = new Document(
    { agents, ...(Object.keys(triggers).length > 0 && { triggers }) },
    { aliasDuplicateObjects: false },
  );
  visit(document, {
    Scalar(key, node) {
      if (typeof node.value !== "string") return;
      if (typeof key === "number" && withTerms.has(node.value)) node.comment = " See builders.";
      node.value = escapeVariables(node.value);
    },
  });
  if (withTerms.size > 0) document.commentBefore = TERMS_NOTE;
  return document.toString({ lineWidth: 0 });
}

function hasTerms({ when, bind, askers, approvers }: Rule): boolean {
  return Boolean(when ?? bind ?? askers ?? approvers);
}

function namesOf(rules: Rule[]): string[] | undefined {
  return rules.length > 0 ? [...new Set(rules.map(({ name }) => name))] : undefined;
}
