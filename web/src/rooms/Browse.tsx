import { Compass, Hash, type LucideIcon, Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Problem } from "../controls/Problem.tsx";
import { Tabs } from "../controls/Tabs.tsx";
import { isTouch } from "../controls/touch.ts";
import { useRead } from "../server/cache.ts";
import { useDirectory } from "../server/directory.ts";
import { PageHeader } from "../shell/PageHeader.tsx";
import type { PageProps } from "../shell/page.ts";
import { BROWSE, go, roomLink } from "../shell/route.ts";
import { countOfPeople, Join, type OpenRoom, useJoin } from "./Join.tsx";
import { NewRoom } from "./NewRoom.tsx";
import { alphabetically, iconOf, isMonitor, isShared, matches } from "./naming.ts";

const ARCHIVED = `${BROWSE}/archived`;

type Listing = OpenRoom & { icon: LucideIcon; standing?: string };

/** The directory: the open rooms, and the reader's own. */
export function Browse({ rest: [part] }: PageProps): ReactNode {
  const { rooms, people } = useDirectory();
  const [filter, setFilter] = useState("");
  // The stream says nothing of rooms that the reader is not in.
  const { data, error, refetch } = useRead("rooms_browse", {}, { staleTime: 0 });
  const join = useJoin();
  const showsArchived = part === "archived";
  const own = rooms
    .filter((room) => isShared(room) && !isMonitor(room) && !!room.archived === showsArchived)
    .map(
      (room): Listing => ({
        ...room,
        icon: iconOf(room),
        joined: true,
        people: room.members.filter((name) => people.has(name) && !people.get(name)?.disabled).length,
        standing: room.archived ? undefined : room.open ? "Joined" : "Closed",
      }),
    );
  const others = (showsArchived ? [] : (data?.rooms ?? []))
    .filter(({ name }) => !rooms.some((room) => room.name === name))
    .map((room): Listing => ({ ...room, icon: Hash, joined: false }));
  const listed = [...own, ...others]
    .filter(({ name, title, topic }) => matches(filter, name, title, topic))
    .sort((a, b) => alphabetically(a.title ?? a.name, b.title ?? b.name));

  const newRoom = (
    <button type="button" className="button small">
      <Plus /> Create a room
    </button>
  );
  return (
    <main className="pane">
      <PageHeader icon={<Compass />} title="Browse rooms">
        <span className="grow" />
        <NewRoom trigger={newRoom} />
      </PageHeader>
      <Tabs
        label="Rooms"
        tabs={[
          [BROWSE, "Rooms"],
          [ARCHIVED, "Archived"],
        ]}
        current={showsArchived ? ARCHIVED : BROWSE}
      />
      <div className="inbox">
        <div className="stack">
          <div className="field">
            <input
              // biome-ignore lint/a11y/noAutofocus: people come to this page to look for a room
              autoFocus={!isTouch()}
              type="search"
              aria-label="Find a room"
              placeholder="Find a room by its name or topic"
              value={filter}
              onChange={({ target }) => setFilter(target.value)}
            />
          </div>
          <Problem error={error} retry={refetch} />
          <Problem error={join.error} />
          {listed.length > 0 && (
            <ul className="directory" aria-label="Rooms">
              {listed.map((room) => (
                <Row key={room.name} room={room} join={join} />
              ))}
            </ul>
          )}
          {data && (
            <p className="muted" role="status">
              {listed.length === 0 && (filter ? "No room matches that. " : "There are none yet. ")}
              {showsArchived
                ? "These are the archived rooms that you are in."
                : "A closed room is listed only for its members. Ask one of them to add you."}
            </p>
          )}
        </div>
      </div>
    </main>
  );
}

function Row({ room, join }: { room: Listing; join: ReturnType<typeof useJoin> }): ReactNode {
  const { name, title = name, topic, people, joined, standing } = room;
  return (
    <li>
      <room.icon />
      <a className="grow" href={roomLink(name)}>
        <strong>
          <bdi>{title}</bdi>
        </strong>
        <span className="muted">
          {countOfPeople(people)}
          {topic && " · "}
          <bdi>{topic}</bdi>
        </span>
      </a>
      {standing && <span className="pill">{standing}</span>}
      {!joined && <Join room={room} look="small" join={join} joined={() => go(roomLink(name))} />}
    </li>
  );
}
