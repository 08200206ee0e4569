import { ArrowDown, MessagesSquare } from "lucide-react";
import { type ReactNode, useCallback, useMemo, useRef, useSyncExternalStore } from "react";
import { usePartner } from "../composer/addressing.ts";
import { Composer } from "../composer/Composer.tsx";
import { DropZone } from "../composer/DropZone.tsx";
import { Queue } from "../composer/Queue.tsx";
import { Typing } from "../composer/Typing.tsx";
import { changeUnsent, unsentIn } from "../composer/unsent.ts";
import { Problem } from "../controls/Problem.tsx";
import { Archived } from "../rooms/Archived.tsx";
import { useHasCounts, useUnread } from "../rooms/unread.ts";
import type { Room, RoomEvent } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { useOpenJobs } from "../server/jobs.ts";
import { roomLink, useRoute } from "../shell/route.ts";
import { Anchor } from "./Anchor.tsx";
import { Beginning } from "./Beginning.tsx";
import { WithCitations } from "./Citations.tsx";
import { usePosition } from "./position.ts";
import { rightsOver } from "./rights.ts";
import { Timeline } from "./Timeline.tsx";

interface Props {
  room: Room;
  root?: RoomEvent;
}

/** A room's main line or, with `root`, the thread under that message. */
export function Conversation(props: Props): ReactNode {
  // The counts decide where it opens.
  const hasCounts = useHasCounts();
  return <WithCitations>{hasCounts && <Messages {...props} />}</WithCitations>;
}

function Messages({ room, root }: Props): ReactNode {
  const { me } = useDirectory();
  const thread = root?.id;
  const place = { room: room.name, thread };
  const scroller = useRef<HTMLDivElement>(null);
  const position = usePosition(place, room.retention, scroller);
  const { events, threads, query, complete, live, target, newAfter, toLatest } = position;
  const jobs = useOpenJobs(room.name);
  const unsent = unsentIn(me.name, place);
  const editing = useSyncExternalStore(unsent.subscribe, () => unsent.get().editing?.id);
  const edit = useCallback(
    (message: RoomEvent | undefined) =>
      changeUnsent(unsent, () => ({ editing: message && { id: message.id, text: message.text } })),
    [unsent],
  );
  const shown = useMemo(() => (root && complete ? [root, ...events] : events), [root, complete, events]);
  const partner = usePartner(root, query.data ? events : undefined);
  const asking = jobs.find(
    (job) => job.waitingFor === "answer" && job.asker === me.name && [job.thread, job.event].includes(thread),
  );

  function upwards(toMessages: boolean): void {
    if (toMessages) [...(scroller.current?.querySelectorAll<HTMLElement>("[data-event]") ?? [])].at(-1)?.focus();
    else edit(shown.findLast((event) => rightsOver(event, room, me).edit));
  }

  return (
    <DropZone room={room.name} unsent={unsent}>
      {!root && <NewReplies room={room.name} />}
      <div className="scroller" ref={scroller} onScroll={position.onScroll}>
        <div>
          <Problem error={query.error} retry={query.refetch} />
          <Anchor scroller={scroller} live={live}>
            {query.hasNextPage && <p className="earlier muted">Reading earlier messages…</p>}
            {complete && !root && <Beginning room={room} />}
            {!!query.data && (
              <Timeline
                {...{ room, thread, threads, jobs, live, target, newAfter, unsent, editing, edit }}
                events={shown}
              />
            )}
          </Anchor>
          <Queue unsent={unsent} />
        </div>
      </div>
      <div className="foot">
        {(position.away || query.hasPreviousPage) && (
          <button type="button" className="button small latest" onClick={toLatest}>
            <ArrowDown /> Latest
          </button>
        )}
        {room.archived ? (
          <Archived room={room} />
        ) : (
          <Composer
            {...{ room, thread, upwards }}
            answering={asking?.agent}
            partner={room.agent ? undefined : partner}
            sent={toLatest}
          />
        )}
        {!thread && <Typing room={room.name} />}
      </div>
    </DropZone>
  );
}

/** A thread with unread replies may hang under a message far up, so the room leads to it. */
function NewReplies({ room }: { room: string }): ReactNode {
  const route = useRoute();
  const open = route.page === "room" ? route.thread : undefined;
  const threads =
    useUnread()
      .get(room)
      ?.threads.filter(({ thread, unread }) => unread && thread !== open) ?? [];
  const next = threads.find(({ mentions }) => mentions) ?? threads[0];
  if (!next) return null;
  return (
    <div className="new-replies">
      <a className="link" href={roomLink(room, next.thread)}>
        <MessagesSquare /> {threads.length === 1 ? "A thread has" : `${threads.length} threads have`} unread messages
      </a>
    </div>
  );
}
