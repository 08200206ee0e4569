import "./steps.css";
import { type ReactNode, useEffect } from "react";
import { Outcome } from "../controls/Outcome.tsx";
import { Problem } from "../controls/Problem.tsx";
import { refresh, useRead } from "../server/cache.ts";
import type { Job } from "../server/calls.ts";
import { duration } from "./amounts.ts";

/** A step can end without a change of status. */
const RECHECK_MS = 2000;
const verbs: Record<string, string> = { model: "Asks the model", tool: "Calls", remote: "Hands over to" };

/** What a job has done. While it is `open`, the list follows it. */
export function Steps({ job, agent, open }: { job: string; agent: string; open?: Job }): ReactNode {
  const refetchInterval = open?.state === "running" && RECHECK_MS;
  const { data, error } = useRead("jobs_receipt", { id: job }, { refetchInterval, gcTime: 0 });
  useEffect(() => {
    if (open) void refresh({ queryKey: ["jobs_receipt", { id: open.id }] });
  }, [open]);
  if (!data) return <Problem error={error} />;
  return (
    <ol className="live-steps" aria-label={`Steps of ${agent}`}>
      {data.steps.length === 0 && <li className="muted">No step has begun.</li>}
      {data.steps.map(({ kind, name, outcome, ms }, index) => (
        <li key={index}>
          <span className="grow clip">
            {verbs[kind] ?? kind} <code>{name}</code>
          </span>
          {ms !== null && <span className="muted">{duration(ms)}</span>}
          <Outcome state={outcome === "started" ? (open ?? data).state : outcome} />
        </li>
      ))}
    </ol>
  );
}
