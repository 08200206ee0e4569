import { isoTime } from "../clock.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import type { JobView } from "./results.ts";
import { phaseOf } from "./states.ts";

const awaited = { approval: "approve", answer: "answer", connection: "connect their account", children: "answer" };

export function showJob(job: JobRow): JobView {
  const { id, state, agent, asker, room, event, thread, parent, waitingFor, startedAt, retriedAs } = job;
  return {
    ...{ id, state, status: statusOf(job), agent, asker, room, event, createdAt: isoTime(job.createdAt) },
    ...(waitingFor && { waitingFor }),
    ...(thread && { thread }),
    ...(parent && { parent }),
    ...(job.delegated === 1 && { delegated: true }),
    ...(startedAt && { startedAt: isoTime(startedAt) }),
    ...(retriedAs && { retriedAs }),
  };
}

export function statusOf(job: JobRow): string {
  const { serial, thread, agent, asker, steps } = job;
  const phase = phaseOf(job);
  switch (phase.name) {
    case "behind": {
      const place = thread ? "in this thread" : `for ${asker}`;
      return `Queued behind ${serial ? "an earlier job in this room" : `${agent}'s earlier job ${place}`}.`;
    }
    case "ready":
      return "Queued for a free worker.";
    case "offered":
      return `Waiting for ${agent} to take it.`;
    case "running":
      return phase.activity ? `Working: ${phase.activity}.` : "Working.";
    case "waiting":
      return `Waiting for ${phase.who} to ${awaited[phase.for]}.`;
    case "sleeping":
      return phase.awaited ? `Waiting for ${phase.awaited}.` : "Working.";
    case "paused":
      return phase.reason;
    case "done":
      return "Done.";
    case "denied":
      return `${agent} ${steps > 1 ? "was stopped part of the way" : "did not take this job"}. ${phase.reason}`;
    case "cancelled":
      return `${agent}'s job was cancelled. ${phase.reason}`;
    case "failed":
      if (job.delegated) return `${agent} could not finish. ${phase.reason}`;
      return `${agent} could not finish. ${phase.reason} To try again, retry the job or mention it again.`;
    case "ambiguous":
      return `${agent} stopped with an outcome that is unknown. ${phase.reason} It will not be sent again. Check whether it took effect before you ${job.delegated ? "ask again" : "retry the job"}.`;
  }
}
