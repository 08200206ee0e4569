import { z } from "zod";
import { Budget } from "../../kernel/config/budgets.ts";
import { Ceiling, matches, Party } from "../../kernel/config/fields.ts";
import type { ConfigSection } from "../../kernel/config/format.ts";
import { permissions, type Rule } from "../../kernel/config/rules.ts";
import type { Config } from "../../kernel/config/schema.ts";
import { suggest } from "../../kernel/config/suggest.ts";
import { isAmong, type Principal } from "../../kernel/identity/principals.ts";
import { skillProblems } from "../skills/config.ts";

const Bounds = z.strictObject({
  who: z.array(Party).min(1).describe("Who may build: handles, group:NAME, everyone or admins."),
  models: z.array(z.string()).default([]).describe("The models that their agents may run on; * matches."),
  allow: permissions.allow.describe("What their agents may run unasked. Each rule keeps its conditions and binds."),
  ask: permissions.ask.describe("What their agents may call only with an approval. Wins over allow."),
  skills: z.array(z.string().min(1)).default([]).describe("The skills that they may give, or folders of them."),
  budget: Budget.optional().describe("The most that each of their agents may spend."),
  ceiling: Ceiling.describe("The highest classification that may reach their agents."),
  always: z.boolean().default(false).describe("They may allow the calls of agents that they own always."),
});
export type Bounds = z.output<typeof Bounds>;

const Builders = z
  .array(Bounds)
  .default([])
  .describe(
    "Who may make agents in the app, and the most that they may give them. Every entry applies to admins, unless one lists admins.",
  );

/** The operator could write any agent into the file. The skills are those that the file names. */
function operatorBounds({ builders, agents }: Config): Bounds {
  const skills = [...new Set([...builders, ...Object.values(agents)].flatMap((holder) => holder.skills ?? []))];
  return Bounds.parse({ who: ["operator"], models: ["*"], allow: ["*", "surface_*"], skills });
}

/** A plain agent runs on a model that the file names in full, and can do only what every person can. */
function plainBounds({ models, people: { allow, ask, approvers } }: Config): Bounds {
  const named = Object.keys(models).filter((name) => !name.includes("*"));
  const plain = Bounds.parse({ who: ["admins"], models: named, allow: ["knowledge_search", "knowledge_passage"] });
  const withApprovers = (rule: Rule): Rule => (approvers ? { approvers, ...rule } : rule);
  return { ...plain, allow: [...allow, ...plain.allow].map(withApprovers), ask: ask.map(withApprovers) };
}

/** Returns the entries that apply to someone, under the file's configuration. With none, they may not build. */
export function boundsOf(principal: Principal, written: Config): Bounds[] {
  const { builders } = written;
  // The operator's own bounds come last, so that a tool keeps the conditions and binds that an entry gives it.
  if (principal.kind === "operator") return [...builders, operatorBounds(written)];
  if (!principal.admin || builders.some(({ who }) => who.includes("admins"))) return listedBounds(principal, written);
  // An admin can join any group, so every entry is within their reach anyway.
  return builders.length > 0 ? builders : [plainBounds(written)];
}

/** Returns only the entries that the operator wrote for someone. */
export function listedBounds(principal: Principal, { builders }: Config): Bounds[] {
  if (principal.kind !== "person") return [];
  const applies = (party: string): boolean =>
    party === "admins" ? principal.admin : party === "everyone" || isAmong(principal, [party]);
  return builders.filter(({ who }) => who.some(applies));
}

function builderWarnings({ builders, models }: Config): string[] {
  const defined = Object.keys(models);
  return builders.flatMap((entry, index) =>
    entry.models
      .filter((pattern) => !defined.some((name) => matches(pattern, name) || matches(name, pattern)))
      .map(
        (pattern) =>
          `builders.${index}.models has "${pattern}", which is not under models. ${suggest(pattern, defined)}`,
      ),
  );
}

export const buildersConfig: ConfigSection = {
  keys: { builders: Builders },
  check: (config) =>
    config.builders.flatMap(({ skills }, index) =>
      skillProblems(config, skills).map((it) => ({ ...it, path: ["builders", index, "skills", ...it.path] })),
    ),
  warnings: builderWarnings,
};

declare module "../../kernel/config/schema.ts" {
  interface FeatureKeys {
    builders: typeof Builders;
  }
}
