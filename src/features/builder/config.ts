import { z } from "zod";
import { Budget } from "../../kernel/config/budgets.ts";
import { Ceiling, matches, Party } from "../../kernel/config/fields.ts";
import type { ConfigSection } from "../../kernel/config/format.ts";
import { permissions } from "../../kernel/config/rules.ts";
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
    "Who may make agents in the app, and the most that they may give them. Admins may give any model and tool, unless an entry lists admins.",
  );

const adminDefaults = new WeakMap<Config, Bounds>();

/** An admin does not read the server's disk, so they may give only the skills that the file names. */
function adminDefault(config: Config): Bounds {
  let bounds = adminDefaults.get(config);
  if (!bounds) {
    const holders = [...config.builders, ...Object.values(config.agents).filter(({ stored }) => !stored)];
    const skills = [...new Set(holders.flatMap((holder) => holder.skills ?? []))];
    bounds = Bounds.parse({ who: ["admins"], models: ["*"], allow: ["*"], skills, always: true });
    adminDefaults.set(config, bounds);
  }
  return bounds;
}

/** Returns the entries that apply to someone. With none, they may not build. */
export function boundsOf(principal: Principal, config: Config): Bounds[] {
  const { builders } = config;
  const areAdminsListed = builders.some(({ who }) => who.includes("admins"));
  // The default comes last, so that an admin never drops the conditions and binds that the operator put on a tool.
  if (principal.kind === "operator" || (principal.admin && !areAdminsListed))
    return [...builders, adminDefault(config)];
  return listedBounds(principal, config);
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
