const WEEKDAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

export const REPEATS = [
  ["", "Never"],
  ["day", "Every day"],
  ["weekday", "Every weekday"],
  ["week", "Every week, on that day"],
  ["month", "Every month, on that date"],
] as const;

/** Returns the cron line that repeats a local time such as 2030-01-31T09:00. */
export function cronOf(local: string, repeat: string): string {
  // The time is read as UTC only to take it apart.
  const date = new Date(`${local}Z`);
  const days = { weekday: "* * 1-5", week: `* * ${date.getUTCDay()}`, month: `${date.getUTCDate()} * *` }[repeat];
  return `${date.getUTCMinutes()} ${date.getUTCHours()} ${days ?? "* * *"}`;
}

/** Puts the usual cron lines in words, and quotes any other. */
export function describeCron(cron: string): string {
  const [, minute, hour, date, weekday] = /^(\d+) (\d+) (\d+|\*) \* (1-5|[0-7]|\*)$/.exec(cron) ?? [];
  if (!minute || !hour || (date !== "*" && weekday !== "*")) return `Repeats as “${cron}”`;
  const time = `at ${hour.padStart(2, "0")}:${minute.padStart(2, "0")}`;
  if (date !== "*") return `On day ${date} of each month ${time}`;
  return `Every ${weekday === "1-5" ? "weekday" : (WEEKDAYS[Number(weekday)] ?? "day")} ${time}`;
}
