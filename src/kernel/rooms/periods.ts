import { z } from "zod";
import { DAY, HOUR, MINUTE, SECOND } from "../clock.ts";

const units = { d: DAY, h: HOUR, m: MINUTE, s: SECOND };

export const Period = z
  .string("must be a number and a unit (s, m, h or d), such as 30d")
  .regex(/^[1-9]\d{0,5}[smhd]$/, "must be a number and a unit (s, m, h or d), such as 30d");

/** Returns the milliseconds in a period such as `30d`. */
export function parsePeriod(period: string): number {
  return Number.parseInt(period, 10) * units[period.at(-1) as keyof typeof units];
}

export function formatPeriod(ms: number): string {
  const [unit, size] = Object.entries(units).find(([, size]) => ms % size === 0) ?? ["s", SECOND];
  return `${ms / size}${unit}`;
}
