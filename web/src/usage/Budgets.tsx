import type { ReactNode } from "react";
import { Time } from "../controls/Time.tsx";
import type { Result } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import type { BudgetView } from "./calls.ts";
import { amount, nameOf } from "./measures.ts";
import { useShortened } from "./shortened.tsx";

const NEARLY = 0.8;
const MOST_NOTICES = 5;

const colours = { "": "var(--series-0)", warn: "var(--series-2)", bad: "var(--bad)" };

/** What requests under way hold is not used yet: most of it comes back when they end. */
const usedOf = ({ limit, spent, setAside, usedUp }: BudgetView): number => (usedUp ? 1 : (spent + setAside) / limit);

export function Budgets({ budgets, notices }: Result<"budgets_list">): ReactNode {
  const { admin } = useDirectory().me;
  const [shown, more] = useShortened(budgets.toSorted((a, b) => usedOf(b) - usedOf(a)));
  return (
    <section className="report-part">
      <h2>Budgets</h2>
      {budgets.length > 0 ? (
        <ul className="usage-budgets" aria-label="Budgets">
          {shown.map((budget) => (
            <Budget key={`${budget.scope} ${budget.unit} ${budget.period}`} budget={budget} />
          ))}
        </ul>
      ) : admin ? (
        <p className="muted">
          Nothing limits spending yet. Set one in the configuration, such as <code>budgets.everything.usdPerMonth</code>
          .
        </p>
      ) : (
        <p className="muted">No budget applies to you.</p>
      )}
      {more}
      {notices.slice(0, MOST_NOTICES).map(({ at, text }, index) => (
        <p key={index} className="callout">
          <span>
            {text}{" "}
            <span className="muted">
              <Time at={at} withDate />
            </span>
          </span>
        </p>
      ))}
    </section>
  );
}

function Budget({ budget }: { budget: BudgetView }): ReactNode {
  const { scope, unit, period, limit, spent, setAside, held, usedUp, resetsAt } = budget;
  const show = (value: number): string => amount(unit === "usd" ? "costUsd" : "tokens", value);
  const [, kind, name] = /^(\w+):(.*)/.exec(scope) ?? [];
  const used = usedOf(budget);
  const tone = usedUp ? "bad" : used >= NEARLY ? "warn" : "";
  return (
    <li>
      <div className="row">
        <span className="grow">
          <strong>{kind && name ? nameOf(kind, name) : "Everything"}</strong>{" "}
          <span className="muted">
            {kind && `${kind}, `}
            {period === "day" ? "today" : "this month"}
          </span>
        </span>
        <span className={`pill ${tone}`}>{usedUp ? "Used up" : `${Math.floor(used * 100)}%`}</span>
      </div>
      <Share part={used} colour={colours[tone]} />
      <p className="muted">
        {show(spent)} of {show(limit)}
        {unit === "tokens" && " tokens"}
        {setAside > 0 && `, and ${show(setAside)} for answers that were stopped or cut off`}
        {held > 0 && `, and ${show(held)} held for work under way`} · resets <Time at={resetsAt} withDate />
      </p>
    </li>
  );
}

/** It repeats a number that stands beside it. */
export function Share({ part, colour }: { part: number; colour: string }): ReactNode {
  return (
    <svg className="usage-share" aria-hidden>
      <rect width={`${part * 100}%`} height="100%" rx={3} style={{ fill: colour }} />
    </svg>
  );
}
