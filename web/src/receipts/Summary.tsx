import "../usage/report.css";
import "./receipts.css";
import type { ReactNode } from "react";
import { Facts } from "../controls/Facts.tsx";
import { Name } from "../controls/Name.tsx";
import { Problem } from "../controls/Problem.tsx";
import { Time } from "../controls/Time.tsx";
import { cost, duration, tokens } from "../jobs/amounts.ts";
import type { Receipt } from "../server/calls.ts";
import { Tree } from "./Tree.tsx";
import { familyOf, useReceipt, wholeSpanOf } from "./timeline.ts";

const accuracies: Record<Receipt["accuracy"], string> = {
  exact: "Exact: the usage is as it was reported for each model call.",
  estimated: "Estimated: a model call reported no usage, or has fees that its price leaves out.",
  unknown: "Incomplete: an agent spends on its own side, which is not counted here.",
};

/** The receipt as a sheet beside a room. */
export default function Summary({ id }: { id: string }): ReactNode {
  const { data, error, refetch } = useReceipt(id);
  if (!data) return <Problem error={error} retry={refetch} />;
  return (
    <>
      <Totals receipt={data} />
      <Tree receipt={data} />
      <p className="muted">
        Asked by <Name handle={data.asker} withHandle />, <Time at={data.createdAt} withDate />
      </p>
    </>
  );
}

export function Totals({ receipt }: { receipt: Receipt }): ReactNode {
  const { total, children } = receipt;
  const family = familyOf(receipt);
  const { start, end } = wholeSpanOf(receipt);
  const used = ({ input, output }: Receipt["tokens"]): number => input + output;
  // Zero would claim that a remote agent's work was free.
  const uncounted = total.accuracy === "unknown" && used(total.tokens) === 0;
  const unseen = used(total.tokens) > family.reduce((sum, job) => sum + used(job.tokens), 0);
  return (
    <>
      <Facts figures>
        {{
          [children.length > 0 ? "Total cost" : "Cost"]: uncounted ? "Unknown" : cost(total.costUsd),
          [children.length > 0 ? "Total tokens" : "Tokens"]: uncounted ? "Unknown" : tokens(total.tokens),
          [family.every(({ finishedAt }) => finishedAt) ? "Time" : "Time so far"]: duration(end - start),
        }}
      </Facts>
      <p className="muted">
        {accuracies[total.accuracy]}
        {unseen && " The total includes child jobs in rooms that you are not in."}
      </p>
    </>
  );
}
