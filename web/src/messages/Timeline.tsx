import { Fragment, type ReactNode } from "react";
import { Draft } from "../jobs/Draft.tsx";
import { JobStatus } from "../jobs/JobStatus.tsx";
import type { JobView, RoomEvent } from "../server/calls.ts";
import { Message } from "./Message.tsx";
import { Notice } from "./Notice.tsx";

const SAME_BREATH_MS = 5 * 60_000;
const longDate = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });

interface Props {
  events: RoomEvent[];
  /** All of the room's open jobs. */
  jobs: JobView[];
  thread: number | undefined;
}

export function Timeline({ events, jobs, thread }: Props): ReactNode {
  const line = thread ? events : events.filter((event) => !event.thread);
  const jobsHere = jobs.filter((job) => job.thread === thread);
  const replies = new Map<number | undefined, number>();
  const questions = new Map<string | undefined, number>();
  for (const event of events) {
    if (event.type === "message") replies.set(event.thread, (replies.get(event.thread) ?? 0) + 1);
    if (event.kind === "question") questions.set(event.job, event.id);
  }
  const startedBy = (event: RoomEvent): JobView[] =>
    event.jobs ? jobsHere.filter((job) => event.jobs?.some(({ id }) => id === job.id)) : [];
  // A retry, or a job whose message is on an earlier page, is shown at the end.
  const placed = new Set(line.flatMap(startedBy));
  const asking = (event: RoomEvent): JobView | undefined =>
    questions.get(event.job) === event.id
      ? jobs.find(({ id, waitingFor }) => id === event.job && waitingFor === "answer")
      : undefined;

  return (
    <>
      <div role="log" aria-label={thread ? "Replies" : "Messages"}>
        {line.map((event, index) => {
          const previous = line[index - 1];
          const newDay = !previous || dayOf(previous) !== dayOf(event);
          return (
            <Fragment key={event.id}>
              {newDay && <div className="day">{dayLabel(event)}</div>}
              {event.type === "message" ? (
                <Message
                  event={event}
                  continues={!newDay && continues(previous, event)}
                  replies={thread ? undefined : (replies.get(event.id) ?? 0)}
                  threadStatus={thread ? undefined : jobs.find((job) => job.thread === event.id)?.status}
                  answerer={asking(event)?.asker}
                />
              ) : (
                <Notice event={event} />
              )}
              {startedBy(event).map((job) => (
                <JobStatus key={job.id} job={job} />
              ))}
            </Fragment>
          );
        })}
      </div>
      {/* Outside the log, so that a screen reader hears the reply once, and not as it grows. */}
      {jobsHere.map((job) => (
        <Fragment key={job.id}>
          {!placed.has(job) && <JobStatus job={job} />}
          <Draft job={job} />
        </Fragment>
      ))}
    </>
  );
}

function continues(previous: RoomEvent, event: RoomEvent): boolean {
  const plain = !event.kind && !previous.kind && !previous.jobs;
  return plain && previous.sender === event.sender && Date.parse(event.at) - Date.parse(previous.at) < SAME_BREATH_MS;
}

function dayOf({ at }: RoomEvent): string {
  return new Date(at).toDateString();
}

function dayLabel(event: RoomEvent): string {
  return dayOf(event) === new Date().toDateString() ? "Today" : longDate.format(new Date(event.at));
}
