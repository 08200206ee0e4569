import { Globe, ReceiptText, ShieldCheck, Sparkles, Wrench } from "lucide-react";
import type { ReactNode } from "react";
import { Avatar } from "../controls/Avatar.tsx";
import { Dialog } from "../controls/Dialog.tsx";
import { Outcome } from "../controls/Outcome.tsx";
import { Problem } from "../controls/Problem.tsx";
import { Time } from "../controls/Time.tsx";
import { useRead } from "../server/cache.ts";
import type { Receipt } from "../server/calls.ts";
import { cost, duration, tokens } from "./amounts.ts";

const icons = { model: <Sparkles />, tool: <Wrench />, remote: <Globe /> };

const accuracies: Record<Receipt["accuracy"], string> = {
  exact: "Exact: the usage is as it was reported for each model call.",
  estimated: "Estimated: a model call reported no usage, so it was charged at its upper bound.",
  unknown: "Incomplete: an agent spends on its own side, which is not counted here.",
};

const OPEN_RECHECK_MS = 2000;

export function ReceiptButton({ job }: { job: string }): ReactNode {
  const trigger = (
    <button type="button" className="link quiet">
      <ReceiptText /> Receipt
    </button>
  );
  return (
    <Dialog title="Receipt" at="end" trigger={trigger}>
      {() => <Whole id={job} />}
    </Dialog>
  );
}

function Whole({ id }: { id: string }): ReactNode {
  const { data, error, refetch } = useRead(
    "jobs_receipt",
    { id },
    { staleTime: 0, refetchInterval: ({ state }) => !!state.data && isOpen(state.data) && OPEN_RECHECK_MS },
  );
  if (!data) return <Problem error={error} retry={refetch} />;
  const { total, children, createdAt, finishedAt, asker } = data;
  // Zero would claim that a remote agent's work was free.
  const uncounted = total.accuracy === "unknown" && total.tokens.input + total.tokens.output === 0;
  return (
    <>
      <dl className="totals">
        <div>
          <dt>{children.length > 0 ? "Total cost" : "Cost"}</dt>
          <dd>{uncounted ? "Unknown" : cost(total.costUsd)}</dd>
        </div>
        <div>
          <dt>{children.length > 0 ? "Total tokens" : "Tokens"}</dt>
          <dd>{uncounted ? "Unknown" : tokens(total.tokens)}</dd>
        </div>
        <div>
          <dt>Time</dt>
          <dd>{finishedAt ? duration(Date.parse(finishedAt) - Date.parse(createdAt)) : "Not over"}</dd>
        </div>
      </dl>
      <p className="muted">{accuracies[total.accuracy]}</p>
      <Job receipt={data} />
      <p className="muted">
        Asked by {asker}, <Time at={createdAt} withDate />
        <br />
        <code>{id}</code>
      </p>
    </>
  );
}

function isOpen({ finishedAt, children }: Receipt): boolean {
  return !finishedAt || children.some(isOpen);
}

function Job({ receipt }: { receipt: Receipt }): ReactNode {
  const { agent, state, status, steps, approvals, children, parent } = receipt;
  return (
    <section className="job">
      <div className="person">
        <Avatar name={agent} />
        <h3>{agent}</h3>
        <Outcome state={state} />
        {(parent || children.length > 0) && (
          <span className="muted own">
            {receipt.accuracy === "unknown" ? "Not counted" : `${tokens(receipt.tokens)} · ${cost(receipt.costUsd)}`}
          </span>
        )}
      </div>
      {state !== "done" && <p className="muted">{status}</p>}
      {steps.length > 0 && (
        <ol aria-label={`${agent}'s steps`}>
          {steps.map(({ kind, name, outcome, ms }, index) => (
            <li key={index}>
              {icons[kind]}
              <span className="grow">
                {kind !== "tool" && `${kind === "model" ? "Model" : "Remote"} `}
                <code>{name}</code>
              </span>
              {ms !== null && <span className="muted">{duration(ms)}</span>}
              <Outcome state={outcome} />
            </li>
          ))}
        </ol>
      )}
      {approvals.length > 0 && <h4 className="muted">Approvals</h4>}
      {approvals.length > 0 && (
        <ul aria-label={`${agent}'s approvals`}>
          {approvals.map(({ id, capability, state, decider }) => (
            <li key={id}>
              <ShieldCheck />
              <code className="grow">{capability}</code>
              <Outcome state={state} /> {decider && <span className="muted">by {decider}</span>}
            </li>
          ))}
        </ul>
      )}
      {children.map((child) => (
        <Job key={child.id} receipt={child} />
      ))}
    </section>
  );
}
