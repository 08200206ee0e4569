import { Check, ShieldAlert, ShieldCheck, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { Outcome } from "../controls/Outcome.tsx";
import { Problem } from "../controls/Problem.tsx";
import { Time } from "../controls/Time.tsx";
import { useWrite } from "../server/cache.ts";
import type { Approval, Input } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { ExactInput } from "./ExactInput.tsx";
import { TimeLeft } from "./TimeLeft.tsx";
import { useWaiting } from "./waiting.ts";

/** The calls of one model turn. `where` says where they came from, for a card that is shown outside its room. */
export function ApprovalCard({ calls, where }: { calls: Approval[]; where?: ReactNode }): ReactNode {
  const { me } = useDirectory();
  const again = useWrite("jobs_retry", "jobs_list");
  const [first] = calls;
  if (!first) return null;
  const { caller, asker, job } = first;
  const pending = calls.some(({ state }) => state === "pending");
  const sources = [...new Set(calls.flatMap((call) => call.sources))];
  const labels = [...new Set(calls.flatMap((call) => call.labels))];

  return (
    <div className={pending ? "card pending" : "card"}>
      <div className="heading">
        {pending ? <ShieldAlert /> : <ShieldCheck />}
        <h2>
          {caller} {pending ? "needs" : "asked for"} approval{calls.length > 1 && ` for ${calls.length} calls`}
        </h2>
        <span className="muted">
          {asker !== caller && `on behalf of ${asker} `}
          {where}
        </span>
      </div>
      {labels.map((label) => (
        <p key={label} className="callout bad">
          <TriangleAlert /> {label}
        </p>
      ))}
      {calls.map((call) => (
        <Call key={call.id} call={call} />
      ))}
      {sources.length > 0 && (
        <div className="sources row">
          <span className="grow">
            This job read untrusted words from <strong>{sources.join(", ")}</strong>.
          </span>
          {pending && job && asker === me.name && (
            <button
              type="button"
              className="link"
              disabled={again.isPending}
              onClick={() => again.mutate({ id: job, fresh: true })}
            >
              Start again without it
            </button>
          )}
        </div>
      )}
      <Problem error={again.error} />
    </div>
  );
}

function Call({ call }: { call: Approval }): ReactNode {
  const { id, capability, input, reason, state, approvers, decider, decidedAt, expiresAt } = call;
  const mayDecide = useWaiting().some((it) => it.id === id);
  const decide = useWrite("approvals_decide", "approvals_list", "approvals_history");
  const button = (label: ReactNode, choice: Omit<Input<"approvals_decide">, "id">, look = ""): ReactNode => (
    <button
      type="button"
      className={`button ${look}`}
      disabled={decide.isPending}
      // A decided call folds up, so the second half of a double click could land on another call's button.
      onClick={({ detail: clicks }) => clicks < 2 && decide.mutate({ id, ...choice })}
    >
      {label}
    </button>
  );

  if (state !== "pending") {
    return (
      <details className="call">
        <summary>
          <code>{capability}</code> <Outcome state={state} />{" "}
          {decider && decidedAt && (
            <span className="muted">
              {state === "approved" || state === "denied" ? "by" : "after approval by"} {decider},{" "}
              <Time at={decidedAt} />
            </span>
          )}
        </summary>
        <p className="muted">{reason}</p>
        <ExactInput input={input} />
      </details>
    );
  }
  return (
    <fieldset className="call" aria-label={capability}>
      <div className="row">
        <code className="grow">{capability}</code>
        <span className="muted">
          <TimeLeft until={expiresAt} />
        </span>
      </div>
      <p className="muted">{reason}</p>
      <ExactInput input={input} />
      <Problem error={decide.error} />
      {mayDecide ? (
        <div className="row">
          {button(
            <>
              <Check /> Approve
            </>,
            { decision: "approve" },
            "primary",
          )}
          {button("Deny", { decision: "deny" })}
          {call.canAllowForJob && button("Allow this read for the job", { decision: "approve", forJob: true })}
        </div>
      ) : (
        <p className="muted">Waiting for {approvers.join(" or ") || "an admin"} to decide.</p>
      )}
    </fieldset>
  );
}
