import { describeRoom } from "../../../src/kernel/wording.ts";
import { cost } from "../jobs/amounts.ts";
import { roomLabel } from "../rooms/naming.ts";
import type { Period } from "./calls.ts";

export type Measure = "costUsd" | "tokens";

const DAY = 86_400_000;
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
/** A report's days are dates without a time, which no time zone may shift. */
const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

export function amount(measure: Measure, value: number | null): string {
  return measure === "tokens" && value !== null ? value.toLocaleString() : cost(value);
}

/** A label on a chart's axis, which has little space. */
export function tick(measure: Measure, value: number): string {
  if (measure === "tokens") return compact.format(value);
  return value < 10 ? cost(value) : `$${compact.format(value)}`;
}

/** `name` is a person, team, agent, room, model or partner, as `kind` says. */
export function nameOf(kind: string, name: string): string {
  if (name === "(none)") return `No ${kind}`;
  if (kind !== "room") return name;
  return name.includes("~") ? describeRoom(name).replace("the p", "P") : roomLabel(name);
}

export function dayLabel(date: string): string {
  return days.format(new Date(date));
}

export const periods = { "7": "7 days", "30": "30 days", "90": "90 days", month: "This month" };

/** `to` is today's date in the installation's time zone, which can differ from the browser's. */
export function periodOf(name: keyof typeof periods, to: string): Period {
  if (name === "month") return { from: `${to.slice(0, 8)}01`, to };
  return { from: new Date(Date.parse(to) - (Number(name) - 1) * DAY).toISOString().slice(0, 10), to };
}
