import { Check, Link, ShieldAlert, ShieldCheck, TriangleAlert } from "lucide-react";
import { type ReactNode, useState } from "react";
import { approvalLimits } from "../../../src/kernel/approvals/limits.ts";
import { Text } from "../controls/Inputs.tsx";
import { Outcome } from "../controls/Outcome.tsx";
import { Problem } from "../controls/Problem.tsx";
import { Revealed } from "../controls/Revealed.tsx";
import { Time } from "../controls/Time.tsx";
import { useWrite } from "../server/cache.ts";
import type { Approval } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { useRetry } from "../surface/say.ts";
import { AllowMore, type Decision } from "./AllowMore.tsx";
import { approvalLink } from "./links.ts";
import { GRANT, Request } from "./Request.tsx";
import { TimeLeft } from "./TimeLeft.tsx";

/** With more decided calls than this, or more waiting calls to one tool, a card folds them into one line. */
const MOST_UNFOLDED = 4;

interface Props {
  /** The calls of one job. */
  calls: Approval[];
  /** Where they came from, for a card that is shown outside its room. */
  where?: ReactNode;
  /** The call that the address names. It stays unfolded once it is decided. */
  opened?: string | undefined;
}

export function ApprovalCard({ calls, where, opened }: Props): ReactNode {
  const { me } = useDirectory();
  const again = useRetry(calls[0]?.room);
  const [first] = calls;
  if (!first) return null;
  const { caller, asker, job } = first;
  const waiting = calls.filter(({ state }) => state === "pending");
  const pending = waiting.length > 0;
  const count = pending ? waiting.length : calls.length;
  const settled = calls.filter(({ id, state }) => state !== "pending" && id !== opened);
  const folded = settled.length > MOST_UNFOLDED ? settled : [];
  const waitingLike = (call: Approval): Approval[] => waiting.filter((it) => it.capability === call.capability);
  const show = (call: Approval): ReactNode => (
    <Call key={call.id} call={call} alike={waitingLike(call)} opened={call.id === opened} />
  );
  /** Of many waiting calls to one tool, it shows one and folds the others. It never folds away a different warning. */
  const showOrFold = (call: Approval): ReactNode[] => {
    const alike = waitingLike(call).filter((it) => plantedNames(it) === plantedNames(call));
    if (call.state !== "pending" || alike.length <= MOST_UNFOLDED) return [show(call)];
    if (call !== (alike.find(({ id }) => id === opened) ?? alike[0])) return [];
    return [
      show(call),
      <details key={`${call.capability} ${plantedNames(call)}`} className="folded-calls">
        <summary className="call">
          {alike.length - 1} more calls to <Revealed text={call.capability} /> are waiting
        </summary>
        {alike.filter((it) => it !== call).map(show)}
      </details>,
    ];
  };
  const sources = [...new Set(calls.flatMap((call) => call.sources))];
  const labels = [...new Set(calls.flatMap((call) => call.labels))];

  return (
    <div className={pending ? "card pending" : "card"}>
      <div className="heading">
        {pending ? <ShieldAlert /> : <ShieldCheck />}
        <h2>
          {caller} {pending ? "needs" : "asked for"}{" "}
          {calls.every(({ capability }) => capability === GRANT) ? "a grant" : "approval"}
          {count > 1 && ` for ${count} calls`}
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
      {folded.length > 0 && (
        <details className="folded-calls">
          <summary className="call">{folded.length} earlier calls</summary>
          {folded.map(show)}
        </details>
      )}
      {calls.filter((call) => !folded.includes(call)).flatMap(showOrFold)}
      {sources.length > 0 && (
        <div className="sources row">
          <span className="grow">
            This job read text that others can write, from{" "}
            <strong>
              <Revealed text={sources.join(", ")} />
            </strong>
            .
          </span>
          {pending && job && asker === me.name && (
            <button
              type="button"
              className="link"
              aria-disabled={again.isPending}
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

function plantedNames(call: Approval): string {
  return call.arguments.flatMap(({ name, origin }) => (origin === "untrusted" ? name : [])).join();
}

function Call({ call, alike, opened }: { call: Approval; alike: Approval[]; opened: boolean }): ReactNode {
  const { id, capability, state, approvers, decider, decidedAt, expiresAt, mayDecide, withheld, suggestion } = call;
  const decide = useWrite("approvals_decide", "approvals_list", "approvals_get", "approvals_history");
  const [form, setForm] = useState<"more" | "reason">();
  const send = (decision: Decision): void => decide.mutate({ id, ...decision });
  const close = (): void => setForm(undefined);
  const button = (label: ReactNode, choice: Decision, look = ""): ReactNode => (
    <button
      type="button"
      className={`button ${look}`}
      disabled={decide.isPending}
      // A decided call folds up, so the second half of a double click could land on another call's button.
      onClick={({ detail: clicks }) => clicks < 2 && send(choice)}
    >
      {label}
    </button>
  );

  if (state !== "pending") {
    return (
      <details className="call" open={opened}>
        <summary>
          <code>
            <Revealed text={capability} />
          </code>{" "}
          <Outcome state={state} />{" "}
          {decider && decidedAt && (
            <span className="muted">
              {state === "approved" || state === "denied" ? "by" : "after approval by"} {decider},{" "}
              <Time at={decidedAt} withDate={opened} />
              {call.allowedForJob && ", for the rest of the job"}
              {call.allowedAlways && ", always"}
            </span>
          )}
        </summary>
        <Request call={call} />
        {call.decisionReason && (
          <p>
            {decider}'s reason: {call.decisionReason}
          </p>
        )}
      </details>
    );
  }
  return (
    <fieldset className="call" aria-label={capability}>
      <div className="row">
        <strong className="grow">
          <Revealed text={call.summary} />
        </strong>
        <TimeLeft until={expiresAt} />
        {!opened && (
          <a className="link quiet" href={approvalLink(id)} aria-label="Link to this call" title="Link to this call">
            <Link />
          </a>
        )}
      </div>
      <Request call={call} />
      <Problem error={decide.error} />
      {!mayDecide && <p className="muted">Waiting for {approvers.join(" or ") || "an admin"} to decide.</p>}
      {mayDecide && form === "more" && suggestion && (
        <AllowMore
          call={call}
          alike={alike}
          suggestion={suggestion}
          busy={decide.isPending}
          decide={send}
          close={close}
        />
      )}
      {mayDecide && form === "reason" && <DenyWithReason call={call} decide={send} close={close} />}
      {mayDecide && !form && (
        <div className="row choices">
          {!withheld &&
            button(
              <>
                <Check /> Approve
              </>,
              { decision: "approve" },
              "primary",
            )}
          {button("Deny", { decision: "deny" })}
          {suggestion && (
            <button type="button" className="button" onClick={() => setForm("more")}>
              Allow similar…
            </button>
          )}
          <button type="button" className="button" onClick={() => setForm("reason")}>
            Deny and say why…
          </button>
        </div>
      )}
    </fieldset>
  );
}

function DenyWithReason(props: { call: Approval; decide(decision: Decision): void; close(): void }): ReactNode {
  const { caller, capability, effect } = props.call;
  const [reason, setReason] = useState("");
  // A coding agent's request and a hand-off can only be told yes or no.
  const isTold = effect !== null || capability === GRANT;
  return (
    <form
      className="stack form"
      onSubmit={(event) => {
        event.preventDefault();
        props.decide({ decision: "deny", reason });
      }}
    >
      <Text
        label="Reason"
        hint={isTold ? `${caller} is told this, and may repeat it.` : `This stays on the card. ${caller} is not told.`}
        maxLength={approvalLimits.reasonCharacters}
        autoFocus
        value={reason}
        onChange={({ target }) => setReason(target.value)}
      />
      <div className="row choices">
        <button type="submit" className="button primary">
          Deny
        </button>
        <button type="button" className="button" onClick={props.close}>
          Back
        </button>
      </div>
    </form>
  );
}
