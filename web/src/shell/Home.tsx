import { Hash, MessagesSquare } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { Problem } from "../controls/Problem.tsx";
import { countOfPeople, Join, useJoin } from "../rooms/Join.tsx";
import { NewRoom } from "../rooms/NewRoom.tsx";
import { inOrder } from "../rooms/naming.ts";
import { useRead } from "../server/cache.ts";
import { useDirectory } from "../server/directory.ts";
import { PageHeader } from "./PageHeader.tsx";
import { BROWSE, roomLink } from "./route.ts";

/** Leads to the first room, if there is one. `missing` is a room that the address names and the person is not in. */
export function Home({ missing }: { missing: string | undefined }): ReactNode {
  const { me, rooms } = useDirectory();
  const first = missing ? undefined : inOrder(rooms, me)[0]?.name;
  useEffect(() => {
    if (first) location.replace(roomLink(first));
  }, [first]);
  if (first) return null;
  return missing ? (
    <OutsideRoom key={missing} name={missing} />
  ) : (
    <NoRoom title="Welcome" heading="You are not in a room yet" />
  );
}

/** A closed room looks the same as one that does not exist. */
function OutsideRoom({ name }: { name: string }): ReactNode {
  const { data, isPending } = useRead("rooms_browse", {}, { staleTime: 0 });
  const room = data?.rooms.find((it) => it.name === name);
  const join = useJoin();
  if (isPending) return <main className="pane" />;
  if (!room) return <NoRoom title="Room not found" heading="You are not in this room" />;
  return (
    <main className="pane">
      <PageHeader icon={<Hash />} title={room.title ?? name} />
      <div className="empty outside">
        <Hash />
        <h2 dir="auto">{room.title ?? name}</h2>
        {room.topic && <p dir="auto">{room.topic}</p>}
        <p>This room is open, and has {countOfPeople(room.people)}. Join it to read it.</p>
        <Join room={room} look="primary" join={join} />
        <Problem error={join.error} />
      </div>
    </main>
  );
}

function NoRoom({ title, heading }: { title: string; heading: string }): ReactNode {
  const { me } = useDirectory();
  return (
    <main className="pane">
      <PageHeader title={title} />
      <div className="empty">
        <MessagesSquare />
        <h2>{heading}</h2>
        <p>
          A room is where people and agents work together. Join an open one, create your own, or ask a member of a
          closed one to add <strong>{me.name}</strong>.
        </p>
        <div className="row">
          <a className="button primary" href={BROWSE}>
            Find a room
          </a>
          <NewRoom
            trigger={
              <button type="button" className="button">
                Create a room
              </button>
            }
          />
        </div>
      </div>
    </main>
  );
}
