import type { ReactNode } from "react";

/** Every moment in the app is shown in one of these styles, in the browser's language and time zone. */
const styles = {
  time: new Intl.DateTimeFormat(undefined, { timeStyle: "short" }),
  date: new Intl.DateTimeFormat(undefined, { dateStyle: "medium" }),
  fullDate: new Intl.DateTimeFormat(undefined, { dateStyle: "full" }),
  dateAndTime: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" }),
  toTheSecond: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" }),
};

export function formatTime(at: string | number, style: keyof typeof styles): string {
  return styles[style].format(new Date(at));
}

/** Returns "Today", "Yesterday" or the full date. */
export function formatDay(at: string): string {
  const [day, yesterday] = [new Date(at).toDateString(), new Date()];
  yesterday.setDate(yesterday.getDate() - 1);
  if (day === new Date().toDateString()) return "Today";
  return day === yesterday.toDateString() ? "Yesterday" : formatTime(at, "fullDate");
}

export function Time({ at, withDate }: { at: string; withDate?: boolean }): ReactNode {
  return (
    <time dateTime={at} title={formatTime(at, "dateAndTime")}>
      {formatTime(at, withDate ? "dateAndTime" : "time")}
    </time>
  );
}
