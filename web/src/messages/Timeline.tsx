import { Fragment, type ReactNode } from "react";
import type { Unsent } from "../composer/unsent.ts";
import { formatDay } from "../controls/Time.tsx";
import { Draft } from "../jobs/Draft.tsx";
import { JobStatus } from "../jobs/JobStatus.tsx";
import { countsIn, useUnread } from "../rooms/unread.ts";
import type { Job, Room, RoomEvent, ThreadSummary } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import type { Live } from "../server/live.ts";
import { Message } from "./Message.tsx";
import { Notice } from "./Notice.tsx";

const SAME_BREATH_MS = 5 * 60_000;

interface Props {
  room: Room;
  thread: number | undefined;
  events: RoomEvent[];
  threads: Map<number, ThreadSummary>;
  /** All of the room's open jobs. */
  jobs: Job[];
  /** The events end with the newest. */
  live: boolean;
  /** The message that the reader came for. */
  target: number | undefined;
  /** The reader has not seen the messages after this event. */
  newAfter: number | undefined;
  unsent: Live<Unsent>;
  editing: number | undefined;
  edit(message: RoomEvent | undefined): void;
}

export function Timeline(props: Props): ReactNode {
  const { room, thread, threads, jobs, live, target, newAfter, unsent, editing, edit } = props;
  const events = withOutcomesLast(props.events);
  const { me } = useDirectory();
  const jobsHere = jobs.filter((job) => job.thread === thread);
  const questions = new Map(events.filter(({ kind }) => kind === "question").map(({ job, id }) => [job, id]));
  // A job's status stands under the last message that started or steered it.
  const latestFor = new Map(
    events.flatMap(({ id, jobs = [], steers }) =>
      [...jobs.map((job) => job.id), steers].map((job) => [job, id] as const),
    ),
  );
  const startedBy = (event: RoomEvent): Job[] =>
    event.jobs || event.steers ? jobsHere.filter((job) => latestFor.get(job.id) === event.id) : [];
  // A retry, or a job whose message is on an earlier page, is shown at the end.
  const placed = new Set(events.flatMap(startedBy));
  const asking = (event: RoomEvent): Job | undefined =>
    questions.get(event.job) === event.id
      ? jobs.find(({ id, waitingFor }) => id === event.job && waitingFor === "answer")
      : undefined;
  const unread = useUnread();
  const firstNew =
    newAfter !== undefined &&
    events.find(({ id, type, sender }) => id > newAfter && id !== thread && type === "message" && sender !== me.name);
  const lastMessage = events.findLast(({ type }) => type === "message");
  const days = events.map(dayOf);

  return (
    <>
      <div role="log" aria-label={thread ? "Replies" : "Messages"} aria-live={live ? "polite" : "off"}>
        {events.map((event, index) => {
          const previous = events[index - 1];
          const newDay = !previous || days[index - 1] !== days[index];
          const labels = [
            !!thread && previous?.id === thread && "Replies",
            newDay && formatDay(event.at),
            event === firstNew && "New",
          ];
          const divider = labels.filter(Boolean).join(" · ");
          const under = threads.get(event.id);
          return (
            <Fragment key={event.id}>
              {divider && <div className={event === firstNew ? "day fresh" : "day"}>{divider}</div>}
              {event.type === "message" ? (
                <Message
                  room={room}
                  event={event}
                  continues={!!previous && !divider && event.id !== target && continues(previous, event)}
                  replies={thread ? undefined : (under?.replies ?? 0)}
                  newReplies={!!countsIn(unread, { room: room.name, thread: event.id })?.unread}
                  threadStatus={thread ? undefined : jobs.find((job) => job.thread === event.id)?.status}
                  answerer={asking(event)?.asker}
                  target={event.id === target}
                  last={event === lastMessage}
                  editing={event.id === editing ? unsent : undefined}
                  edit={edit}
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
      {live &&
        jobsHere.map((job) => (
          <Fragment key={job.id}>
            {!placed.has(job) && <JobStatus job={job} />}
            <Draft job={job} />
          </Fragment>
        ))}
    </>
  );
}

/** An answer that another server stopped is stored after the notice of the stop, but that notice's Continue belongs under the answer. */
function withOutcomesLast(events: RoomEvent[]): RoomEvent[] {
  const partials = new Map(events.filter(({ kind }) => kind === "partial").map(({ job, id }) => [job, id]));
  const place = ({ id, kind, job }: RoomEvent): number =>
    kind === "outcome" ? Math.max(id, (partials.get(job) ?? 0) + 0.5) : id;
  return partials.size === 0 ? events : events.toSorted((a, b) => place(a) - place(b));
}

function continues(previous: RoomEvent, event: RoomEvent): boolean {
  const plain = !previous.jobs && [previous, event].every(({ kind, trigger, steers }) => !kind && !trigger && !steers);
  return plain && previous.sender === event.sender && Date.parse(event.at) - Date.parse(previous.at) < SAME_BREATH_MS;
}

function dayOf({ at }: RoomEvent): string {
  return new Date(at).toDateString();
}
