import type { ReactNode } from "react";
import { Loaded } from "../admin/parts/Layout.tsx";
import Diff from "../approvals/Diff.tsx";
import { useRead } from "../server/cache.ts";
import { type Definition, describeBudget, type Schedule, titles } from "./definition.ts";

/** What differs between two versions. Without `from`, what `to` changed. */
export function Changes({ name, from, to }: { name: string; from?: number; to: number }): ReactNode {
  return (
    <Loaded from={useRead("agents_diff", { name, from, to })}>
      {({ changes }) => (
        <div className="stack tight changes">
          {changes.length === 0 && <p className="muted">Nothing differs.</p>}
          {changes.map(({ key, before, after }) => (
            <div key={key}>
              <h3>{titles[key as keyof Definition]}</h3>
              <Diff edit={{ names: ["before", "after"], before: asLines(key, before), after: asLines(key, after) }} />
            </div>
          ))}
        </div>
      )}
    </Loaded>
  );
}

function asLines(key: string, value: unknown): string {
  if (value === undefined) return key === "askers" ? "everyone\n" : key === "sources" ? "all\n" : "(none)\n";
  if (key === "budget") return `${describeBudget(value as object)}\n`;
  const line = (item: unknown): string => (key === "schedules" ? describeSchedule(item as Schedule) : String(item));
  return `${[value].flat().map(line).join("\n").trimEnd()}\n`;
}

function describeSchedule({ cron, timezone, room, owner, text }: Schedule): string {
  return `${cron} (${timezone}), as ${owner} ${room ? `in ${room}` : "in private"}: ${text}`;
}
