import { Cron } from "croner";
import { z } from "zod";
import { WardroomError } from "../../../kernel/errors.ts";
import { CronLine, nextTick } from "../config.ts";

/** Zod takes an offset after the minutes only if it is told to expect no seconds. */
const IsoTime = z.iso.datetime({ local: true, offset: true }).or(z.iso.datetime({ offset: true, precision: -1 }));

export const timingFields = {
  at: z
    .string()
    .refine((text) => IsoTime.safeParse(text).success, "must be an ISO time such as 2030-01-31T09:00")
    .optional()
    .describe("To send it once: an ISO time such as 2030-01-31T09:00, in the asker's zone unless it has an offset."),
  cron: CronLine.max(200)
    .optional()
    .describe(
      'To send it repeatedly: minute, hour, day, month and weekday in the asker\'s zone, such as "0 9 * * 1-5".',
    ),
};

type Timing = z.output<z.ZodObject<typeof timingFields>>;

/** Returns a time such as "Friday, 8 January 2027 at 09:00 (Europe/Paris)". */
export function describeTime(at: number, timeZone: string): string {
  return `${new Date(at).toLocaleString("en-GB", { timeZone, dateStyle: "full", timeStyle: "short" })} (${timeZone})`;
}

function instantOf(at: string, timezone: string): number {
  if (/(Z|[+-]\d\d:\d\d)$/.test(at)) return Date.parse(at);
  // Croner finds no run for a time before 1970.
  return new Cron(at, { timezone }).nextRun(new Date(0))?.getTime() ?? 0;
}

/** Returns when a new follow-up first runs. Throws INVALID_INPUT if it has no time, or one that has passed. */
export function firstRun({ at, cron }: Timing, timezone: string, now: number): number {
  if ((at === undefined) === (cron === undefined))
    throw new WardroomError("INVALID_INPUT", "Give either at, to send it once, or cron, to repeat it.");
  const first = at === undefined ? nextTick({ cron, timezone }, now) : instantOf(at, timezone);
  if (first > now && Number.isFinite(first)) return first;
  throw new WardroomError("INVALID_INPUT", `${at ?? cron} is in the past. It is now ${describeTime(now, timezone)}.`);
}
