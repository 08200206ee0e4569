import type { ReactNode } from "react";
import { Avatar } from "../controls/Avatar.tsx";
import { Problem } from "../controls/Problem.tsx";
import { Time } from "../controls/Time.tsx";
import { Content } from "../messages/Content.tsx";
import { useRead } from "../server/cache.ts";
import type { Room, RoomEvent } from "../server/calls.ts";
import { useDisplayName } from "../server/directory.ts";
import { roomLink } from "../shell/route.ts";
import { usePinButton } from "./Pin.tsx";

export function PinnedMessages({ room, close }: { room: Room; close(): void }): ReactNode {
  const { data, error, refetch } = useRead("rooms_pinned", { room: room.name }, { staleTime: 0 });
  return (
    <>
      <Problem error={error} retry={refetch} />
      {data?.events.length === 0 && (
        <p className="muted">
          Nothing is pinned yet. To keep a message at hand for everyone here, point at it, or tap it, and choose the
          pin.
        </p>
      )}
      {data?.events.map((event) => (
        <PinnedMessage key={event.id} event={event} mayUnpin={!room.archived} chosen={close} />
      ))}
    </>
  );
}

function PinnedMessage({
  event,
  mayUnpin,
  chosen,
}: {
  event: RoomEvent;
  mayUnpin: boolean;
  chosen(): void;
}): ReactNode {
  const { pinButton, pinProblem } = usePinButton(event);
  return (
    <article className="pinned-message">
      <div className="person">
        <Avatar name={event.sender} />
        <strong className="clip">{useDisplayName(event.sender)}</strong>
        <span className="muted grow">
          <Time at={event.at} withDate />
        </span>
        {mayUnpin && pinButton}
      </div>
      <Content event={event} />
      <a className="link" href={roomLink(event.room, event.thread, event.id)} onClick={chosen}>
        Show in the room
      </a>
      {pinProblem}
    </article>
  );
}
