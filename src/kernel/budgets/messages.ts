import type { Config } from "../config/schema.ts";
import type { Principal } from "../identity/principals.ts";
import { timeZoneOf } from "../identity/time-zones.ts";
import { describeMoment, describeRoom, formatUsd } from "../wording.ts";
import { type BudgetLimit, type BudgetUse, resetOf } from "./budgets.ts";
import { type Calendar, calendarOf } from "./calendar.ts";
import { BILLION } from "./usage.ts";

/** What a sentence about a budget depends on, beside the budget. */
export interface Viewpoint {
  now: number;
  calendar: Calendar;
  /** The zone in which times are shown. */
  timeZone: string;
  /** The scope of whoever reads it, who is addressed as "you". */
  reader?: string;
}

export function viewpointOf(person: Principal | undefined, config: Config, now: number): Viewpoint {
  return { now, calendar: calendarOf(config), timeZone: timeZoneOf(person, config) };
}

const CENT = BILLION / 100;

export function describeAmount(unit: BudgetLimit["unit"], amount: number, round = Math.round): string {
  if (unit === "tokens") return `${amount.toLocaleString("en-US")} ${amount === 1 ? "token" : "tokens"}`;
  return formatUsd(amount > 0 && amount < CENT ? amount / BILLION : round(amount / CENT) / 100);
}

export function describeScope(scope: string): string {
  if (scope.startsWith("room:")) return describeRoom(scope.slice("room:".length));
  return scope.includes(":") ? `the ${scope.replace(":", " ")}` : scope;
}

export function describeLimit({ scope, unit, period, amount }: BudgetLimit): string {
  const size = describeAmount(unit, amount);
  return period === "job" ? `cap of ${size} for each job` : `budget of ${size} a ${period} for ${describeScope(scope)}`;
}

export function describeNearlyUsed(limit: BudgetLimit, use: BudgetUse, view: Viewpoint): string {
  const used = describeAmount(limit.unit, use.spent + use.aside);
  const first = `${holderHas(limit, view)} used over 80% of ${budgetOf(limit)}: ${used} so far.`;
  const stopped = `That includes ${describeAmount(limit.unit, use.aside)} for answers that were stopped or cut off.`;
  return sentences(first, use.aside > 0 && stopped, describeReset(limit, view));
}

export function describeUsedUp(limit: BudgetLimit, use: BudgetUse, view: Viewpoint): string {
  const left = limit.amount - use.spent - use.aside;
  return sentences(
    `${holderHas(limit, view)} used ${budgetOf(limit)}.`,
    left > 0 && `What is left, ${describeAmount(limit.unit, left, Math.floor)}, was too little for the last request.`,
    setAside(limit, use),
    describeReset(limit, view),
  );
}

/** For a request that does not fit although the budget is not used up. It could come to `needed`. */
export function describeTooLarge(limit: BudgetLimit, use: BudgetUse, needed: number, view: Viewpoint): string {
  const most = `${limit.unit === "cost" ? "cost" : "use"} ${describeAmount(limit.unit, needed, Math.ceil)}`;
  return sentences(
    `${holderHasLeft(limit, limit.amount - use.spent - use.aside, view)}, and the last request could ${most}.`,
    limit.period !== "job" && "A shorter request or a new conversation may still fit.",
    setAside(limit, use),
    describeReset(limit, view),
  );
}

/** For a task that its sender's quota cannot cover. */
export function describeTaskRefusal(limit: BudgetLimit, use: BudgetUse, needed: number, view: Viewpoint): string {
  const needs = needed > 0 ? `, and this task needs ${describeAmount(limit.unit, needed)}` : "";
  return sentences(
    `${holderHasLeft(limit, use.left, view)}${needs}.`,
    use.held > 0 && `Its open tasks hold ${describeAmount(limit.unit, use.held)} until they end.`,
    setAside(limit, use),
    describeReset(limit, view),
  );
}

/** For readers who may learn neither whose budget it is nor its figures. */
export function describeWithoutFigures(limit: BudgetLimit, view: Viewpoint): string {
  return sentences("Too little is left of a budget that this request needs.", describeReset(limit, view));
}

function holderHas({ scope, ofTask }: BudgetLimit, { reader }: Viewpoint): string {
  const [, kind, name] = /^(\w+):(.*)/.exec(scope) ?? [];
  if (scope === reader) return "You have";
  if (kind === "job") return ofTask ? "This task has" : "This job has";
  if (kind === "person") return `${name} has`;
  return kind ? `${describeScope(scope).replace("the", "The")} has` : "Everyone together has";
}

function holderHasLeft(limit: BudgetLimit, left: number, view: Viewpoint): string {
  return `${holderHas(limit, view)} ${describeAmount(limit.unit, Math.max(left, 0), Math.floor)} left of ${budgetOf(limit)}`;
}

function budgetOf({ unit, period, amount, ofTask }: BudgetLimit): string {
  const size = describeAmount(unit, amount);
  if (period === "job") return `its cap of ${size}${ofTask ? " (maxTokens)" : ""}`;
  return `${period === "day" ? "today's" : "this month's"} budget of ${size}`;
}

function setAside({ unit }: BudgetLimit, { aside }: BudgetUse): string | false {
  return aside > 0 && `Answers that were stopped or cut off count for an extra ${describeAmount(unit, aside)}.`;
}

function describeReset({ period }: BudgetLimit, { now, calendar, timeZone }: Viewpoint): string {
  const reset = resetOf(period, now, calendar);
  if (!reset) return "A new job starts afresh.";
  return `The budget resets on ${describeMoment(reset, timeZone)}.`;
}

function sentences(...all: (string | false)[]): string {
  return all.filter(Boolean).join(" ");
}
