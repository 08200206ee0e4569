import {
  CirclePause,
  Hourglass,
  Link,
  LoaderCircle,
  type LucideIcon,
  MessageCircleQuestion,
  ShieldCheck,
} from "lucide-react";
import { type ReactNode, useState } from "react";
import { Problem } from "../controls/Problem.tsx";
import { useWrite } from "../server/cache.ts";
import type { Job } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { Elapsed } from "./Elapsed.tsx";
import { Fold } from "./Fold.tsx";
import { Reasoning, useReasoning } from "./Reasoning.tsx";
import { Steps } from "./Steps.tsx";

const awaiting: Record<string, LucideIcon> = {
  approval: ShieldCheck,
  answer: MessageCircleQuestion,
  connection: Link,
  pause: CirclePause,
};

export function JobStatus({ job }: { job: Job }): ReactNode {
  const { me, rooms } = useDirectory();
  const cancel = useWrite("jobs_cancel", "jobs_list");
  const [unfolded, unfold] = useState(false);
  const [showsReasoning, showReasoning] = useState(false);
  const reasoning = useReasoning(job.id);
  const Waiting = awaiting[job.waitingFor ?? ""] ?? Hourglass;
  const working =
    job.state === "running" || job.state === "replying" || job.waitingFor === "remote" || job.waitingFor === "children";
  const mayStop = me.admin || me.name === job.asker || me.name === rooms.find(({ name }) => name === job.room)?.owner;
  return (
    <div className="indented">
      <div className="status">
        {working ? <LoaderCircle className="spin" /> : <Waiting />}
        <span>
          <strong>{job.agent}</strong> · {job.status}
        </span>
        <Elapsed since={job.createdAt} />
        <Fold label="Steps" isOpen={unfolded} toggle={unfold} />
        {reasoning && <Fold label="Reasoning" isOpen={showsReasoning} toggle={showReasoning} />}
        {mayStop && (
          <button
            type="button"
            className="link"
            aria-label={`Stop ${job.agent}`}
            aria-disabled={cancel.isPending}
            onClick={() => cancel.mutate({ id: job.id })}
          >
            Stop
          </button>
        )}
      </div>
      {unfolded && <Steps job={job.id} agent={job.agent} open={job} />}
      {showsReasoning && <Reasoning text={reasoning} />}
      <Problem error={cancel.error} />
    </div>
  );
}
