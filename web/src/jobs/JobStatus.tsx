import { Hourglass, LoaderCircle } from "lucide-react";
import type { ReactNode } from "react";
import { Problem } from "../controls/Problem.tsx";
import { useWrite } from "../server/cache.ts";
import type { JobView } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";

export function JobStatus({ job }: { job: JobView }): ReactNode {
  const { me, rooms } = useDirectory();
  const cancel = useWrite("jobs_cancel", "jobs_list");
  const working = job.state === "running" || job.state === "replying" || job.waitingFor === "remote";
  const mayStop = me.admin || me.name === job.asker || me.name === rooms.find(({ name }) => name === job.room)?.owner;
  return (
    <div className="indented">
      <div className="status">
        {working ? <LoaderCircle className="spin" /> : <Hourglass />}
        <span>
          <strong>{job.agent}</strong> · {job.status}
        </span>
        {mayStop && (
          <button
            type="button"
            className="link"
            aria-label={`Stop ${job.agent}`}
            disabled={cancel.isPending}
            onClick={() => cancel.mutate({ id: job.id })}
          >
            Stop
          </button>
        )}
      </div>
      <Problem error={cancel.error} />
    </div>
  );
}
