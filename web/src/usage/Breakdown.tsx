import type { ReactNode } from "react";
import { Name } from "../controls/Name.tsx";
import { Problem } from "../controls/Problem.tsx";
import { Time } from "../controls/Time.tsx";
import { roomLabel } from "../rooms/naming.ts";
import { useRead } from "../server/cache.ts";
import { Share } from "./Budgets.tsx";
import { type By, FRESH, type Period, type Report } from "./calls.ts";
import { amount, type Measure, nameOf } from "./measures.ts";
import { useShortened } from "./shortened.tsx";
import { Table } from "./Table.tsx";
import { colourOf } from "./Trend.tsx";

interface Props {
  by: By;
  rows: Report["rows"];
  measure: Measure;
  only: string | undefined;
  showOnly(name: string | undefined): void;
}

export function Breakdown({ by, rows, measure, only, showOnly }: Props): ReactNode {
  const [shown, more] = useShortened(rows);
  const largest = rows[0]?.[measure] || 1;
  const cells = shown.map((row, rank) => [
    <div key="name">
      <button
        type="button"
        className="usage-name"
        aria-pressed={row.name === only}
        title="Show it alone in the chart"
        onClick={() => showOnly(row.name === only ? undefined : row.name)}
      >
        {nameOf(by, row.name)}
      </button>
      <Share part={(row[measure] ?? 0) / largest} colour={colourOf(rank)} />
    </div>,
    row.calls.toLocaleString(),
    amount("tokens", row.tokens),
    amount("costUsd", row.costUsd),
  ]);
  return (
    <section className="report-part">
      <h2>By {by}</h2>
      <Table label={`By ${by}`} columns={["Name", "Calls", "Tokens", "Cost"]} rows={cells} />
      {more}
    </section>
  );
}

export function CostlyJobs({ period }: { period: Period }): ReactNode {
  const { data, error, refetch } = useRead("usage_jobs", period, FRESH);
  if (!data?.jobs.length) return <Problem error={error} retry={refetch} />;
  const cells = data.jobs.map(({ id, agent, asker, room, createdAt, tokens, costUsd }) => [
    <div key="name">
      <a href={`#/receipts/${id}`}>
        {agent} for <Name handle={asker} />
      </a>
      <p className="muted">
        {roomLabel(room)} · <Time at={createdAt} withDate />
      </p>
    </div>,
    amount("tokens", tokens),
    amount("costUsd", costUsd),
  ]);
  return (
    <section className="report-part">
      <h2>Costliest jobs</h2>
      <Table label="Costliest jobs" columns={["Receipt", "Tokens", "Cost"]} rows={cells} />
    </section>
  );
}
