import { keepPreviousData } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { Problem } from "../controls/Problem.tsx";
import { useRead } from "../server/cache.ts";
import { Chart, type Layer } from "./Chart.tsx";
import { Choice } from "./Choice.tsx";
import { type By, type Daily, FRESH, type Period } from "./calls.ts";
import { amount, dayLabel, type Measure, nameOf } from "./measures.ts";
import { Table } from "./Table.tsx";

const MOST_LAYERS = 5;

export function colourOf(rank: number): string {
  return `var(--series-${Math.min(rank, MOST_LAYERS)})`;
}

interface Props {
  period: Period;
  by: By;
  teams: string[] | undefined;
  /** All names, the largest first. */
  names: string[];
  /** The one name to show alone. */
  only: string | undefined;
  measure: Measure;
  limit: number | undefined;
  /** False while `names` are still those of an earlier choice. */
  ready: boolean;
}

export function Trend({ period, by, teams, names, only, measure, limit, ready }: Props): ReactNode {
  const [shape, setShape] = useState<"chart" | "table">("chart");
  const input = { ...period, by, teams, names: only ? [only] : names.slice(0, MOST_LAYERS) };
  const { data, error, refetch } = useRead("usage_daily", input, {
    ...FRESH,
    enabled: ready,
    placeholderData: keepPreviousData,
  });
  const title = `${measure === "tokens" ? "Tokens" : "Cost"} per day${only ? `: ${nameOf(by, only)}` : ""}`;

  function layersOf({ series, total }: Daily): Layer[] {
    const layers = series.map((it, index) => ({
      name: nameOf(by, it.name),
      colour: colourOf(only ? Math.max(names.indexOf(only), 0) : index),
      values: it[measure],
    }));
    if (only || names.length <= MOST_LAYERS) return layers;
    // Costs are whole billionths of a dollar, so less than one is a rounding error.
    const rest = (all: number, day: number): number =>
      Math.round(layers.reduce((left, { values }) => left - (values[day] ?? 0), all) * 1e9) / 1e9;
    return [...layers, { name: "All others", colour: colourOf(MOST_LAYERS), values: total[measure].map(rest) }];
  }

  const layers = data ? layersOf(data) : [];
  const blank = layers.every(({ values }) => !values.some(Boolean));
  return (
    <section className="report-part">
      <div className="row">
        <h2 className="grow clip">{title}</h2>
        <Choice label="Show as" options={{ chart: "Chart", table: "Table" }} value={shape} choose={setShape} />
      </div>
      <Problem error={error} retry={refetch} />
      {data && shape === "chart" && blank && (
        <p className="muted">
          These calls {measure === "tokens" ? "used no tokens" : "have no cost"}, so there is nothing to draw.
        </p>
      )}
      {data && shape === "chart" && !blank && (
        <Chart label={title} days={data.days} layers={layers} measure={measure} limit={limit} />
      )}
      {data && shape === "table" && (
        <Table
          label={title}
          columns={["Day", ...layers.map(({ name }) => name)]}
          rows={data.days
            .map((date, day) => [dayLabel(date), ...layers.map(({ values }) => amount(measure, values[day] ?? 0))])
            .reverse()}
        />
      )}
    </section>
  );
}
