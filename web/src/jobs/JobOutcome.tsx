import { CircleSlash, Play, RotateCw, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { Action } from "../controls/Action.tsx";
import { Problem } from "../controls/Problem.tsx";
import { TranscriptLink } from "../evals/TranscriptLink.tsx";
import { useRead } from "../server/cache.ts";
import { useDirectory } from "../server/directory.ts";
import { useRetry } from "../surface/say.ts";
import { ReceiptButton } from "./Receipt.tsx";

const tones: Record<string, string> = { failed: "bad", denied: "warn", ambiguous: "warn" };

/** Why a job ended without a reply, and the way to try again. */
export function JobOutcome({ id, text }: { id: string; text: string }): ReactNode {
  const { me } = useDirectory();
  // A job that was cleared or has aged out is not found, and its notice then stands alone.
  const { data: job } = useRead("jobs_get", { id });
  const retry = useRetry(job?.room);
  const tone = job && tones[job.state];
  const isOpenToRetry = job && !job.delegated && !job.retriedAs && !retry.isSuccess && (tone || job.resumes);
  const mayRetry = isOpenToRetry && (me.admin || me.name === job.asker);
  const isInDoubt = job?.state === "ambiguous" || job?.inDoubt === true;
  const asksFirst = isInDoubt || !!job?.alreadyRan;
  const continues = job?.resumes === "answer" || (job?.resumes && job.state === "cancelled");
  const button = (onClick?: () => void) => (
    <button type="button" className="link" aria-disabled={retry.isPending} onClick={onClick}>
      {continues ? <Play /> : <RotateCw />} {continues ? "Continue" : "Retry"}
    </button>
  );
  return (
    <div className="indented">
      <div className={`callout ${tone ?? ""}`}>
        {tone ? <TriangleAlert /> : <CircleSlash />}
        <div className="grow">
          <p>{text}</p>
          <div className="row after">
            {mayRetry && !asksFirst && button(() => retry.mutate({ id }))}
            {mayRetry && asksFirst && (
              <Action
                title={isInDoubt ? "This may already have happened" : "Some of this has already run"}
                trigger={button()}
                label="I have checked. Retry"
                run={() => retry.mutateAsync({ id, confirm: true })}
              >
                {isInDoubt && (
                  <p>
                    {job.agent}'s last action was sent, and no answer came back. A retry could do it a second time.
                    Check whether it took effect first.
                  </p>
                )}
                {job.alreadyRan && (
                  <p>
                    {job.agent} already ran {job.alreadyRan.join(", ")}. A retry starts from the original message, and
                    could repeat that.
                  </p>
                )}
              </Action>
            )}
            {(retry.isSuccess || job?.retriedAs) && <span className="muted">A new job took over.</span>}
            {job && <ReceiptButton job={id} />}
            {job?.startedAt && <TranscriptLink job={id} agent={job.agent} />}
          </div>
        </div>
      </div>
      {!asksFirst && <Problem error={retry.error} />}
    </div>
  );
}
