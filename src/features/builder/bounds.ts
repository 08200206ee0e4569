import { relative, resolve } from "node:path";
import type { BudgetConfig } from "../../kernel/config/budgets.ts";
import { matches } from "../../kernel/config/fields.ts";
import type { Rule } from "../../kernel/config/rules.ts";
import type { Config } from "../../kernel/config/schema.ts";
import type { Bounds } from "./config.ts";
import type { Definition } from "./definition.ts";

// An agent's rules are never the builder's own. They are the operator's rules, cut down to the names that the builder
// chose, so each keeps its condition, binds, askers and approvers.

export type RuleKind = "allow" | "ask";
type Rules = Record<RuleKind, Rule[]>;

const TABS = "surface_";

/** Returns patterns for exactly the names that both patterns match. `chosen` can have a `*` only at its end. */
export function intersect(chosen: string, pattern: string): string[] {
  if (!chosen.endsWith("*")) return matches(pattern, chosen) ? [chosen] : [];
  const start = chosen.slice(0, -1);
  const found = new Set<string>();
  for (let cut = 0; cut <= pattern.length; cut++) {
    const [head, tail] = [pattern.slice(0, cut), pattern.slice(cut)];
    // A `*` at the cut can go on matching after it.
    if (matches(head, start)) found.add(start + (head.endsWith("*") ? "*" : "") + tail);
  }
  return [...found];
}

/** Returns whether an entry lets a builder give every capability that `chosen` matches, in this way. */
function permits({ allow, ask }: Bounds, kind: RuleKind, chosen: string): boolean {
  // As in an agent's own rules, only a rule that names tabs gives a person's screen.
  const covers = ({ name }: Rule): boolean =>
    matches(name, chosen) && (name.startsWith(TABS) || !chosen.startsWith(TABS));
  if (kind === "ask") return allow.some(covers) || ask.some(covers);
  return allow.some(covers) && !ask.some((rule) => covers(rule) && !rule.when && !rule.askers);
}

export function mayGive(entries: Bounds[], kind: RuleKind, chosen: string): boolean {
  return entries.some((entry) => permits(entry, kind, chosen));
}

/** Returns the rules of an agent with this definition. Each name is governed by the first entry that permits it. */
export function boundedRules({ allow = [], ask = [] }: Definition, entries: Bounds[]): Rules {
  const entryFor = (kind: RuleKind, chosen: string): Bounds | undefined =>
    entries.find((entry) => permits(entry, kind, chosen)) ??
    entries.find((entry) => [...entry.allow, ...entry.ask].some(({ name }) => intersect(chosen, name).length > 0));
  const rules: Rules = { allow: [], ask: [] };
  for (const entry of entries) {
    const runs = allow.filter((chosen) => entryFor("allow", chosen) === entry);
    const asks = ask.filter((chosen) => entryFor("ask", chosen) === entry);
    rules.allow.push(...cutDown(entry.allow, runs));
    rules.ask.push(...cutDown(entry.ask, [...runs, ...asks]), ...cutDown(entry.allow, asks));
  }
  return rules;
}

/** The rules keep their order, on which their binds and approvers depend. */
function cutDown(rules: Rule[], chosen: string[]): Rule[] {
  return rules.flatMap((rule) =>
    [...new Set(chosen.flatMap((it) => intersect(it, rule.name)))].map((name) => ({
      ...rule,
      name,
      partOf: rule.name,
    })),
  );
}

export function entriesWithModel(entries: Bounds[], model: string): Bounds[] {
  return entries.filter(({ models }) => models.some((pattern) => matches(pattern, model)));
}

/** A skill is permitted if an entry lists it, or the folder that it is directly in. */
export function mayGiveSkill(entries: Bounds[], path: string, { directory }: Config): boolean {
  const isWithin = (listed: string): boolean =>
    /^(?!\.)[^/\\]*$/.test(relative(resolve(directory, listed), resolve(directory, path)));
  return entries.some(({ skills }) => skills.some(isWithin));
}

const BUDGET_KEYS = ["tokensPerDay", "tokensPerMonth", "usdPerDay", "usdPerMonth"] as const;

/** Returns the first entry's budget, unless any entry has none. The amounts of two entries are never mixed. */
export function budgetCap(entries: Bounds[]): BudgetConfig {
  return entries.every(({ budget }) => budget) ? (entries[0]?.budget ?? {}) : {};
}

/** Returns the lower of each amount, or undefined if neither has any. */
export function boundedBudget(chosen: BudgetConfig = {}, cap: BudgetConfig): BudgetConfig | undefined {
  const amounts = BUDGET_KEYS.map((key) => [key, Math.min(chosen[key] ?? Infinity, cap[key] ?? Infinity)] as const);
  const set = amounts.filter(([, amount]) => Number.isFinite(amount));
  return set.length > 0 ? Object.fromEntries(set) : undefined;
}

export function amountsOverCap(chosen: BudgetConfig = {}, cap: BudgetConfig): (keyof BudgetConfig)[] {
  return BUDGET_KEYS.filter((key) => (chosen[key] ?? 0) > (cap[key] ?? Infinity));
}
