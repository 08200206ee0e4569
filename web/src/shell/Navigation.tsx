import { useMutation } from "@tanstack/react-query";
import { Bot, Hash, LogOut, Plus, ShieldCheck } from "lucide-react";
import type { ReactNode } from "react";
import { useWaiting } from "../approvals/waiting.ts";
import { Avatar } from "../controls/Avatar.tsx";
import { Problem } from "../controls/Problem.tsx";
import { NewRoom } from "../rooms/NewRoom.tsx";
import { useUnread } from "../rooms/unread.ts";
import { useWrite } from "../server/cache.ts";
import type { Room } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { post } from "../server/rpc.ts";
import { APPROVALS, go, roomLink, useRoute } from "./route.ts";

/** `chosen` lets the phone's drawer close. */
export function Navigation({ chosen }: { chosen?: () => void }): ReactNode {
  const { me, rooms, agents } = useDirectory();
  const route = useRoute();
  const waiting = useWaiting().length;
  const openPrivate = useWrite("rooms_private", "rooms_list");
  const signOut = useMutation({
    mutationFn: () => post("/logout"),
    onSuccess() {
      sessionStorage.clear();
      location.replace("/");
    },
  });
  const link = (room: Room): ReactNode => (
    <RoomLink key={room.name} room={room} current={route.page === "room" && route.room === room.name} chosen={chosen} />
  );
  const unopened = agents.filter(({ name, mayAsk }) => mayAsk && !rooms.some(({ agent }) => agent === name));
  const withAgents = [...rooms.flatMap(({ agent }) => agent ?? []), ...unopened.map(({ name }) => name)].sort();

  function privateLink(agent: string): ReactNode {
    const room = rooms.find((it) => it.agent === agent);
    if (room) return link(room);
    const onSuccess = ({ name }: { name: string }): void => {
      go(roomLink(name));
      chosen?.();
    };
    return (
      <button key={agent} type="button" className="entry" onClick={() => openPrivate.mutate({ agent }, { onSuccess })}>
        <Bot /> <span className="clip">{agent}</span>
      </button>
    );
  }

  return (
    <>
      <div className="brand">
        <img src="/icon.svg" alt="" width={22} height={22} /> Wardroom
      </div>
      <nav aria-label="Rooms and approvals">
        <a className="entry" href={APPROVALS} aria-current={route.page === "approvals" && "page"} onClick={chosen}>
          <ShieldCheck /> <span className="grow">Approvals</span>
          {waiting > 0 && <span className="count">{waiting}</span>}
        </a>
        <div className="group">
          Rooms
          <NewRoom
            created={chosen}
            trigger={
              <button type="button" className="icon" aria-label="New room" title="New room">
                <Plus />
              </button>
            }
          />
        </div>
        {rooms.filter(({ agent }) => !agent).map(link)}
        {withAgents.length > 0 && <div className="group">Private, with an agent</div>}
        {withAgents.map(privateLink)}
      </nav>
      <Problem error={openPrivate.error ?? signOut.error} />
      <div className="account">
        <Avatar name={me.name} />
        <strong className="grow clip">{me.name}</strong>
        <button type="button" className="icon" aria-label="Sign out" title="Sign out" onClick={() => signOut.mutate()}>
          <LogOut />
        </button>
      </div>
    </>
  );
}

function RoomLink({ room, current, chosen }: { room: Room; current: boolean; chosen?: () => void }): ReactNode {
  const unread = useUnread(room.name) && !current;
  return (
    <a className="entry" href={roomLink(room.name)} aria-current={current && "page"} onClick={chosen}>
      {room.agent ? <Bot /> : <Hash />} <span className="grow clip">{room.agent ?? room.name}</span>
      {unread && <span className="dot" role="img" aria-label="new messages" />}
    </a>
  );
}
