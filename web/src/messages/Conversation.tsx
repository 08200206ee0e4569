import { ArrowDown } from "lucide-react";
import { type ReactNode, useEffect, useLayoutEffect, useMemo, useRef, useState } from "react";
import { Composer } from "../composer/Composer.tsx";
import { Typing } from "../composer/Typing.tsx";
import { Problem } from "../controls/Problem.tsx";
import { Archived } from "../rooms/Archived.tsx";
import { useSeen, useThreadSeen } from "../rooms/unread.ts";
import type { Room, RoomEvent } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { useHistory } from "../server/history.ts";
import { useOpenJobs } from "../server/jobs.ts";
import { roomLink, useRoute } from "../shell/route.ts";
import { Anchor } from "./Anchor.tsx";
import { Beginning } from "./Beginning.tsx";
import { rightsOver } from "./rights.ts";
import { Timeline } from "./Timeline.tsx";

const AWAY_PX = 300;
/** The next page is read while this much is still left to scroll. */
const AHEAD_PX = 1200;

/** A room's main line or, with `root`, the thread under that message. */
export function Conversation({ room, root }: { room: Room; root?: RoomEvent }): ReactNode {
  const { me } = useDirectory();
  const thread = root?.id;
  const [at, leave] = useTarget(room.name, thread);
  const { events, threads, query, reset } = useHistory({ room: room.name, thread }, at, room.retention);
  const jobs = useOpenJobs(room.name);
  const scroller = useRef<HTMLDivElement>(null);
  const [away, setAway] = useState(false);
  const [editing, edit] = useState<number>();
  const loaded = !!query.data;
  const [complete, live] = [loaded && !query.hasNextPage, loaded && !query.hasPreviousPage];
  const visit = useSeen(room.name, live && !away && !thread);
  useThreadSeen(thread, events.at(-1)?.id);
  const shown = useMemo(() => (root && complete ? [root, ...events] : events), [root, complete, events]);
  const asking = jobs.find(
    (job) => job.waitingFor === "answer" && job.asker === me.name && [job.thread, job.event].includes(thread),
  );

  // The column is reversed, so it starts at the newest message and `scrollTop` counts down from 0.
  function slide(): void {
    if (!scroller.current) return;
    const { scrollTop, scrollHeight, clientHeight } = scroller.current;
    if (clientHeight === 0 || query.isFetching || query.isError) return;
    const once = { cancelRefetch: false };
    if (query.hasNextPage && scrollHeight - clientHeight + scrollTop < AHEAD_PX) void query.fetchNextPage(once);
    else if (query.hasPreviousPage && scrollTop > -AHEAD_PX) void query.fetchPreviousPage(once);
  }
  useEffect(slide);

  // Again once the page before the target is there, which leaves room to centre it.
  const settled = complete || (events[0]?.id ?? 0) < (at ?? 0);
  const reached = useRef<number>(undefined);
  useLayoutEffect(() => {
    if (!loaded || reached.current === at) return;
    scroller.current?.querySelector(".target")?.scrollIntoView({ block: "center" });
    if (settled || !at) reached.current = at;
  }, [at, loaded, settled]);

  function toLatest(): void {
    if (at) leave();
    else if (!live) reset();
    scroller.current?.scrollTo({ top: 0 });
  }

  function upwards(toMessages: boolean): void {
    if (toMessages) [...(scroller.current?.querySelectorAll<HTMLElement>("[data-event]") ?? [])].at(-1)?.focus();
    else edit(shown.findLast((event) => rightsOver(event, room, me).edit)?.id);
  }

  return (
    <>
      <div
        className="scroller"
        ref={scroller}
        onScroll={({ currentTarget }) => {
          setAway(currentTarget.scrollTop < -AWAY_PX);
          slide();
        }}
      >
        <div>
          <Problem error={query.error} retry={query.refetch} />
          <Anchor scroller={scroller} live={live}>
            {query.hasNextPage && <p className="earlier muted">Reading earlier messages…</p>}
            {complete && !root && <Beginning room={room} />}
            {loaded && <Timeline {...{ room, thread, threads, jobs, live, at, visit, editing, edit }} events={shown} />}
          </Anchor>
        </div>
      </div>
      <div className="foot">
        {(away || query.hasPreviousPage) && (
          <button type="button" className="button small latest" onClick={toLatest}>
            <ArrowDown /> Latest
          </button>
        )}
        {room.archived ? (
          <Archived room={room} />
        ) : (
          <Composer room={room} thread={thread} answering={asking?.agent} sent={toLatest} upwards={upwards} />
        )}
        {!thread && <Typing room={room.name} />}
      </div>
    </>
  );
}

/** The message that the address points at here, and the way to let go of it. Opening a thread beside it keeps it. */
function useTarget(room: string, thread: number | undefined): [number | undefined, () => void] {
  const route = useRoute();
  const named = route.page === "room" && route.thread === thread ? route.at : undefined;
  const [kept, keep] = useState(named);
  useEffect(() => {
    if (named) keep(named);
  }, [named]);
  function leave(): void {
    if (named) location.replace(roomLink(room, thread));
    keep(undefined);
  }
  return [kept, leave];
}
