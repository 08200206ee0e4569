import { Check, X } from "lucide-react";
import type { ReactNode } from "react";
import { isRegression } from "../../../src/features/evals/regression.ts";
import { Tag } from "../admin/parts/Layout.tsx";
import { Facts } from "../controls/Facts.tsx";
import { cost, duration } from "../jobs/amounts.ts";
import { Answer, callsAsText, Passage } from "./Entries.tsx";
import type { CaseResult, Run } from "./runs.ts";
import { totalCost } from "./totals.ts";

/** Each case's results, with the versions side by side. */
export function Comparison({ run: { sides, cases, results } }: { run: Run }): ReactNode {
  const totals = sides.map(({ title }, place) => {
    const own = [...results.values()].flatMap((both) => both[place] ?? []);
    return [title, `${own.filter(({ passed }) => passed).length} of ${own.length} passed · ${cost(totalCost(own))}`];
  });
  return (
    <>
      <Facts figures>{Object.fromEntries(totals)}</Facts>
      <ol className="entries">
        {cases
          .filter(({ id }) => results.has(id))
          .map(({ id, name }) => (
            <li key={id} className="boxed stack tight">
              <div className="row">
                <h3 dir="auto">{name}</h3>
                <Change results={results.get(id) ?? []} />
              </div>
              <div className="sides">
                {results.get(id)?.map((result, place) => (
                  <Outcome key={sides[place]?.title} title={sides[place]?.title} result={result} />
                ))}
              </div>
            </li>
          ))}
      </ol>
    </>
  );
}

function Change({ results: [before, now] }: { results: CaseResult[] }): ReactNode {
  if (!before || !now || before.error || now.error) return null;
  if (isRegression({ before, now })) return <Tag tone="bad">regression</Tag>;
  return now.passed && !before.passed && <Tag tone="good">fixed</Tag>;
}

function Outcome({ title, result }: { title: string | undefined; result: CaseResult }): ReactNode {
  const { passed, error, answer, calls, checks, notices, costUsd, verdictCostUsd, ms } = result;
  const unrecorded = new Set(calls.filter(({ outcome }) => outcome === "unrecorded").map(({ name }) => name));
  const warnings = [...notices, ...[...unrecorded].map((name) => `This case has no result for ${name}.`)];
  return (
    <div className="stack tight">
      <div className="row">
        <h4>{title}</h4>
        <Tag tone={passed ? "good" : error ? "warn" : "bad"}>
          {passed ? "passed" : error ? "could not run" : "failed"}
        </Tag>
        <span className="muted trailing">
          {cost(costUsd)}
          {!!verdictCostUsd && ` and ${cost(verdictCostUsd)} for the verdict`} · {duration(ms)}
        </span>
      </div>
      {error && <p className="callout warn">{error}</p>}
      <ul className="checks">
        {checks.map(({ check, passed, reason }) => (
          <li key={check} className={passed ? "passed" : "failed"}>
            {passed ? <Check aria-label="Passed" /> : <X aria-label="Failed" />}
            <span>
              {check} {reason && <span className="muted">{reason}</span>}
            </span>
          </li>
        ))}
      </ul>
      {warnings.map((warning) => (
        <p key={warning} className="callout warn">
          {warning}
        </p>
      ))}
      {calls.length > 0 && <Passage label="It called" text={callsAsText(calls)} isCode />}
      {answer && <Answer label="It answered" text={answer} />}
    </div>
  );
}
