import "./search.css";
import type { ReactNode } from "react";
import { Avatar } from "../controls/Avatar.tsx";
import { Name } from "../controls/Name.tsx";
import { Time } from "../controls/Time.tsx";
import { labelOf, roomLabel } from "../rooms/naming.ts";
import type { RoomEvent } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";

interface Props extends Pick<RoomEvent, "room" | "thread" | "sender" | "at"> {
  link: string;
  /** What to say of it while it is unread. */
  news?: string | false;
  children: ReactNode;
}

/** A message in a list of messages from many rooms, as a link to its place. */
export function Finding({ room, thread, sender, at, link, news, children }: Props): ReactNode {
  const { me, rooms } = useDirectory();
  const place = rooms.find(({ name }) => name === room);
  return (
    <a className="finding" href={link}>
      <Avatar name={sender} />
      <span className="byline">
        <strong className="clip">
          <Name handle={sender} />
        </strong>
        <span className="muted clip">
          {thread ? "in a thread in" : "in"} {place ? labelOf(place, me) : roomLabel(room)}
        </span>
        {news && <span className="pill info">{news}</span>}
        <Time at={at} withDate />
      </span>
      <span>{children}</span>
    </a>
  );
}
