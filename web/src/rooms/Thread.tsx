import { X } from "lucide-react";
import type { ReactNode } from "react";
import { Follow } from "../activity/Follow.tsx";
import { Problem } from "../controls/Problem.tsx";
import { Conversation } from "../messages/Conversation.tsx";
import { useRead } from "../server/cache.ts";
import type { Room } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { roomLink } from "../shell/route.ts";
import { labelOf } from "./naming.ts";

export function Thread({ room, thread }: { room: Room; thread: number }): ReactNode {
  const { data, error, refetch } = useRead("rooms_read", { room: room.name, after: thread - 1, before: thread + 1 });
  const { me } = useDirectory();
  const root = data?.events.find((event) => !event.thread);
  return (
    <section className="pane thread" aria-label="Thread">
      <div className="bar">
        <div className="heading grow">
          <h2>Thread</h2>
          <h1 className="thread-room muted clip">{labelOf(room, me)}</h1>
        </div>
        {root && <Follow room={room.name} thread={thread} />}
        <a className="icon" href={roomLink(room.name)} aria-label="Close thread">
          <X />
        </a>
      </div>
      {root ? (
        <Conversation room={room} root={root} />
      ) : (
        <div className="empty">
          {data && <p>There is no such thread in this room.</p>}
          <Problem error={error} retry={refetch} />
        </div>
      )}
    </section>
  );
}
