import type { ReactNode } from "react";
import { Avatar } from "../controls/Avatar.tsx";
import { Facts } from "../controls/Facts.tsx";
import { Outcome } from "../controls/Outcome.tsx";
import { Time } from "../controls/Time.tsx";
import { cost } from "../jobs/amounts.ts";
import { roomLabel } from "../rooms/naming.ts";
import type { Receipt, Result } from "../server/calls.ts";
import { adminLink } from "./parts/address.ts";
import { Blank, counted, Loaded, Row, Rows, Section } from "./parts/Layout.tsx";
import { useFresh } from "./parts/reads.ts";
import { Records } from "./Records.tsx";

type Said = NonNullable<Result<"audit_explain">["message"]>;

export function Attributed({ id }: { id: string }): ReactNode {
  return (
    <Loaded from={useFresh("audit_explain", { id })}>
      {({ message, request, jobs, gone, records, complete }) => (
        <>
          {message && <Message title={`Message ${message.id}`} {...message} />}
          {request && <Message title={`It goes back to message ${request.id}`} {...request} />}
          <Section title="Jobs" hint="Choose one for its receipt.">
            <Rows empty={gone.length === 0 && <Blank title="No job wrote it, and it started none" />}>
              {jobs.flatMap((job) => rowsOf(job))}
            </Rows>
            {gone.map((job) => (
              <p key={job} className="muted">
                {job} is no longer kept. <a href={adminLink("audit", { job })}>Search for its records</a>
              </p>
            ))}
          </Section>
          {records.length > 0 && (
            <Section title="Records" hint={complete ? "Oldest first." : "Oldest first. A limit cut the search short."}>
              <Records records={records} empty={null} />
            </Section>
          )}
        </>
      )}
    </Loaded>
  );
}

function Message({ title, room, sender, at, trigger, voices, level, suppressed }: Said & { title: string }): ReactNode {
  return (
    <Section title={title} hint="Its text stays with its room.">
      <Facts>
        {{
          From: `${sender} in ${roomLabel(room)}`,
          Trigger: trigger,
          Said: <Time at={at} withDate />,
          "Shaped by": voices.join(", "),
          Classified: level,
          "Not started": suppressed.map(({ target, reason }) => `${target}: ${reason}`).join(" "),
        }}
      </Facts>
    </Section>
  );
}

function rowsOf(job: Receipt, parent?: Receipt): ReactNode[] {
  const { id, agent, asker, state, steps, tokens, costUsd, approvals, children } = job;
  const spent = [
    counted(steps.length, "step"),
    counted(tokens.input + tokens.output, "token"),
    costUsd ? cost(costUsd) : "",
  ];
  const row = (
    <Row
      key={id}
      to={`#/receipts/${id}`}
      icon={<Avatar name={agent} />}
      title={`${agent} for ${asker}${parent ? `, asked by ${parent.agent}` : ""}`}
      tags={<Outcome state={state} />}
      detail={
        <>
          <p>{[id, ...spent].filter(Boolean).join(" · ")}</p>
          {approvals.map(({ id, capability, state, decider }) => (
            <p key={id}>
              {capability}: {state} {decider && `by ${decider}`}
            </p>
          ))}
        </>
      }
    />
  );
  return [row, ...children.flatMap((child) => rowsOf(child, job))];
}
