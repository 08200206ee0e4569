import { ArrowDown } from "lucide-react";
import { type ReactNode, useMemo, useRef, useState } from "react";
import { Composer } from "../composer/Composer.tsx";
import { Problem } from "../controls/Problem.tsx";
import type { Room, RoomEvent } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { useHistory } from "../server/history.ts";
import { useOpenJobs } from "../server/jobs.ts";
import { Beginning } from "./Beginning.tsx";
import { Timeline } from "./Timeline.tsx";

const NEAR_PX = 300;

/** A room's main line or, with `root`, the thread under that message. */
export function Conversation({ room, root }: { room: Room; root?: RoomEvent }): ReactNode {
  const { me } = useDirectory();
  const thread = root?.id;
  const { events, query } = useHistory({ room: room.name, thread });
  const jobs = useOpenJobs(room.name);
  const scroller = useRef<HTMLDivElement>(null);
  const [away, setAway] = useState(false);
  const complete = !!query.data && !query.hasNextPage;
  const shown = useMemo(() => (root && complete ? [root, ...events] : events), [root, complete, events]);
  const asking = jobs.find(
    (job) => job.waitingFor === "answer" && job.asker === me.name && [job.thread, job.event].includes(thread),
  );

  // The column is reversed, so it starts at the newest message and `scrollTop` counts down from 0.
  const toLatest = (): void => scroller.current?.scrollTo({ top: 0 });
  function onScroll({ scrollTop, scrollHeight, clientHeight }: HTMLElement): void {
    setAway(scrollTop < -NEAR_PX);
    const nearOldest = scrollHeight - clientHeight + scrollTop < NEAR_PX;
    if (nearOldest && query.hasNextPage && !query.isFetching && !query.isError) void query.fetchNextPage();
  }

  return (
    <>
      <div className="scroller" ref={scroller} onScroll={(event) => onScroll(event.currentTarget)}>
        <div>
          <Problem error={query.error} retry={query.refetch} />
          {query.hasNextPage && (
            <button
              type="button"
              className="button small earlier"
              disabled={query.isFetchingNextPage}
              onClick={() => query.fetchNextPage()}
            >
              Show earlier messages
            </button>
          )}
          {complete && !root && <Beginning room={room} />}
          {!!query.data && <Timeline events={shown} jobs={jobs} thread={thread} />}
        </div>
      </div>
      <div className="foot">
        {away && (
          <button type="button" className="button small latest" onClick={toLatest}>
            <ArrowDown /> Latest
          </button>
        )}
        <Composer room={room} thread={thread} answering={asking?.agent} sent={toLatest} />
      </div>
    </>
  );
}
