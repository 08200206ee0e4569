import { formatUsd } from "../../../src/kernel/wording.ts";
import type { Read, Result } from "../server/calls.ts";

export type StoredAgent = Result<"agents_get">;
export type Definition = StoredAgent["definition"];
export type Options = Result<"agents_options">;
export type Schedule = NonNullable<Definition["schedules"]>[number];

/** What a part of the form is given. */
export interface PartProps {
  values: Definition;
  set(change: Definition): void;
  options: Options;
}

/** The reads that a new version changes. */
export const AGENT_READS: Read[] = ["agents_list", "agents_get", "agents_versions"];

export const SEARCH = "knowledge_search";

export const titles: Record<keyof Definition, string> = {
  description: "Description",
  instructions: "Instructions",
  model: "Model",
  reasoning: "Reasoning",
  temperature: "Temperature",
  maxOutputTokens: "Longest answer",
  keepTranscripts: "Keep transcripts",
  sources: "Documents",
  skills: "Skills",
  allow: "Tools that run",
  ask: "Tools that ask",
  askers: "Who may ask",
  owners: "Owners",
  budget: "Budget",
  schedules: "Schedules",
};

/** Returns the list with or without an item. */
export function toggled(list: string[] | undefined, item: string, isIn: boolean): string[] {
  const others = (list ?? []).filter((it) => it !== item);
  return isIn ? (list?.includes(item) ? list : [...others, item]) : others;
}

/** An empty list is left out, so that ticking and unticking an item changes nothing. */
export function orNone<Item>(list: Item[]): Item[] | undefined {
  return list.length > 0 ? list : undefined;
}

export function describeBudget(budget: NonNullable<Definition["budget"]>): string {
  const { usdPerDay, usdPerMonth, tokensPerDay, tokensPerMonth } = budget;
  return [
    usdPerDay !== undefined && `${formatUsd(usdPerDay)} a day`,
    usdPerMonth !== undefined && `${formatUsd(usdPerMonth)} a month`,
    tokensPerDay !== undefined && `${tokensPerDay.toLocaleString()} tokens a day`,
    tokensPerMonth !== undefined && `${tokensPerMonth.toLocaleString()} tokens a month`,
  ]
    .filter(Boolean)
    .join(" and ");
}
