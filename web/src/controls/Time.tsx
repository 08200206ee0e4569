import type { ReactNode } from "react";

const short = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const dated = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function Time({ at, withDate }: { at: string; withDate?: boolean }): ReactNode {
  const date = new Date(at);
  return (
    <time dateTime={at} title={dated.format(date)}>
      {(withDate ? dated : short).format(date)}
    </time>
  );
}
