import type { ReactNode } from "react";
import { Choice } from "../controls/Inputs.tsx";
import { Problem } from "../controls/Problem.tsx";
import { useRead } from "../server/cache.ts";
import { type By, FRESH, type Period } from "./calls.ts";
import { amount, nameOf } from "./measures.ts";
import { useShortened } from "./shortened.tsx";
import { Table } from "./Table.tsx";

interface Props {
  period: Period;
  by: By;
  thenBy: By | undefined;
  teams: string[] | undefined;
  /** The splits that this reader is offered, with their labels. */
  splits: Partial<Record<By, string>>;
  choose(thenBy: By | ""): void;
}

/** Splits each row of the report a second way. */
export function SecondSplit({ splits, choose, thenBy, ...rest }: Props): ReactNode {
  const others = Object.entries(splits).filter(([split]) => split !== rest.by);
  return (
    <section className="report-part">
      <Choice
        label={`Split each ${rest.by} by`}
        options={[["", "Nothing"], ...others]}
        value={thenBy ?? ""}
        onChange={({ target }) => choose(target.value as By | "")}
      />
      {thenBy && <Pairs {...rest} thenBy={thenBy} />}
    </section>
  );
}

function Pairs({ period, by, thenBy, teams }: Pick<Props, "period" | "by" | "teams"> & { thenBy: By }): ReactNode {
  const input = { ...period, by, thenBy, teams: by === "team" || thenBy === "team" ? teams : undefined };
  const { data, error, refetch } = useRead("usage_report", input, FRESH);
  const [shown, more] = useShortened(data?.rows ?? []);
  const cells = shown.map(({ name, thenName = "", calls, tokens, costUsd }) => [
    `${nameOf(by, name)} · ${nameOf(thenBy, thenName)}`,
    calls.toLocaleString(),
    amount("tokens", tokens),
    amount("costUsd", costUsd),
  ]);
  return (
    <>
      <Problem error={error} retry={refetch} />
      {data && <Table label={`By ${by} and ${thenBy}`} columns={["Name", "Calls", "Tokens", "Cost"]} rows={cells} />}
      {more}
    </>
  );
}
