import type { ReactNode } from "react";
import { Outcome } from "../controls/Outcome.tsx";
import { formatTime } from "../controls/Time.tsx";
import type { Result } from "../server/calls.ts";
import { adminLink, useAddress } from "./parts/address.ts";

type AuditRecord = Result<"audit_list">["records"][number];

export const scopeWords = { once: "", job: ", for the job", always: ", always" };

/** No rule is behind a refused job or sign-in, and a model's name is no capability's. */
function isExplicable({ outcome, capability, via }: AuditRecord): boolean {
  const refused = outcome === "denied" || outcome === "suspended";
  return refused && /^[\w.-]+_[\w.-]+$/.test(capability) && ["job", "session", "api", "model"].includes(via);
}

export function Records({ records, empty }: { records: AuditRecord[]; empty: ReactNode }): ReactNode {
  const traced = useAddress().params.id;
  if (records.length === 0) return empty;
  return (
    <ol className="rows records" aria-label="Records">
      {records.map((record) => {
        const { seq, at, actor, via, asker, origin, job, capability, outcome, subject, decider, scope } = record;
        return (
          <li key={seq}>
            <time className="muted" dateTime={at} title={`Record ${seq}`}>
              {formatTime(at, "toTheSecond")}
            </time>
            <span>
              {actor}{" "}
              <span className="muted">
                {asker ? asker !== actor && `for ${asker}` : via !== actor && `via ${via}`}
                {origin && `, ${origin}`}
              </span>
            </span>
            <span className="act">
              <code>{capability}</code> {subject}
              {decider && (
                <span className="muted decider">
                  {scope ? `Approved by ${decider}${scopeWords[scope]}` : `Denied by ${decider}`}
                </span>
              )}
            </span>
            <Outcome state={outcome} />
            <span className="row">
              {isExplicable(record) && (
                <a className="link" href={adminLink("why", { caller: actor, capability, job, via: job ? "" : via })}>
                  Why?
                </a>
              )}
              {job && job !== traced && (
                <a className="link" href={adminLink("audit", { id: job })}>
                  Job
                </a>
              )}
            </span>
          </li>
        );
      })}
    </ol>
  );
}
