import { BellOff, Bot, Plus, Search } from "lucide-react";
import type { ReactNode } from "react";
import { SignOut } from "../account/SignOut.tsx";
import { isDraft } from "../agents/address.ts";
import { Avatar } from "../controls/Avatar.tsx";
import { Problem } from "../controls/Problem.tsx";
import { NewRoom } from "../rooms/NewRoom.tsx";
import { iconOf, inOrder, isShared, otherPersonIn, titleOf } from "../rooms/naming.ts";
import { PresentAvatar } from "../rooms/PresentAvatar.tsx";
import { useUnread } from "../rooms/unread.ts";
import { useWrite } from "../server/cache.ts";
import type { Room, Unread } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { MODIFIER, overlay } from "./overlay.ts";
import { findPage, maySee, type Page } from "./page.ts";
import { pages } from "./pages.ts";
import { go, roomLink, useRoute } from "./route.ts";

const MOST_COUNTED = 99;

/** `chosen` lets the phone's drawer close. */
export function Navigation({ chosen }: { chosen?: () => void }): ReactNode {
  const { me, rooms, agents, people } = useDirectory();
  const route = useRoute();
  const unread = useUnread();
  const ordered = inOrder(rooms, me);
  const open = (dialog: "palette" | "people") => (): void => {
    chosen?.();
    overlay.set(dialog);
  };
  const seen = pages.filter((it) => maySee(me, it));
  const listed = (where: Page["listed"]): Page[] => seen.filter(({ listed = "top" }) => listed === where);
  const inSidebar = [...listed("top"), ...listed("rooms"), ...listed("bottom")];
  const shown = route.page === "other" ? findPage(inSidebar, route.path) : undefined;
  const pageLink = (page: Page): ReactNode => (
    <PageLink key={page.path} page={page} current={page === shown} chosen={chosen} />
  );
  const openPrivate = useWrite("rooms_private", "rooms_list");
  const link = (room: Room): ReactNode => (
    <RoomLink
      key={room.name}
      room={room}
      counts={unread.get(room.name)}
      current={route.page === "room" && route.room === room.name}
      chosen={chosen}
    />
  );
  const opened = rooms.flatMap(({ agent }) => (agent && !isDraft(agent) ? agent : []));
  // There can be thousands of agents that were made in the app, so those are found in the directory.
  const unopened = agents.filter(({ name, mayAsk, version }) => mayAsk && !version && !opened.includes(name));
  const withAgents = [...opened, ...unopened.map(({ name }) => name)].sort();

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
        <button type="button" className="entry finder" onClick={open("palette")}>
          <Search /> <span className="grow">Search</span> <kbd aria-hidden>{MODIFIER} K</kbd>
        </button>
        {listed("top").map(pageLink)}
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
        {ordered.filter(isShared).map(link)}
        {listed("rooms").map(pageLink)}
        <div className="group">
          Direct messages
          <button
            type="button"
            className="icon"
            aria-label="New direct message"
            title="New direct message"
            onClick={open("people")}
          >
            <Plus />
          </button>
        </div>
        {ordered.filter(({ direct }) => direct).map(link)}
        {withAgents.length > 0 && <div className="group">Private, with an agent</div>}
        {withAgents.map(privateLink)}
        {listed("bottom").length > 0 && <div className="group">Workspace</div>}
        {listed("bottom").map(pageLink)}
      </nav>
      <Problem error={openPrivate.error} />
      <div className="account">
        {/* biome-ignore lint/a11y/useValidAnchor: it leads to a page, and the drawer must not stay over that */}
        <a className="entry grow" href="#/account" title="Account" onClick={chosen}>
          <Avatar name={me.name} /> <span className="unseen">Account: </span>
          <strong className="clip">{people.get(me.name)?.displayName ?? me.name}</strong>
        </a>
        {listed("account").map(({ path, title, icon: Icon }) => (
          <a key={path} className="icon" href={`#/${path}`} aria-label={title} title={title} onClick={chosen}>
            <Icon />
          </a>
        ))}
        <SignOut look="icon" />
      </div>
    </>
  );
}

function PageLink({ page, current, chosen }: { page: Page; current: boolean; chosen?: () => void }): ReactNode {
  const { path, title, icon: Icon, useBadge = () => 0 } = page;
  const count = useBadge();
  return (
    <a
      className={page.listed === "rooms" ? "entry browse" : "entry"}
      href={`#/${path}`}
      aria-current={current && "page"}
      onClick={chosen}
    >
      <Icon /> <span className="grow clip">{title}</span>
      {count > 0 && <span className="count">{count}</span>}
    </a>
  );
}

function RoomLink(props: { room: Room; counts: Unread | undefined; current: boolean; chosen?: () => void }): ReactNode {
  const { room, counts: { unread = 0, mentions = 0 } = {}, current, chosen } = props;
  const { me } = useDirectory();
  const [title, other, Icon] = [titleOf(room, me), otherPersonIn(room, me), iconOf(room)];
  const [count, what] = mentions > 0 ? [mentions, "for you"] : [room.muted ? 0 : unread, "unread"];
  return (
    <a
      className={count > 0 ? "entry unread" : room.muted ? "entry muted-room" : "entry"}
      href={roomLink(room.name)}
      aria-current={current && "page"}
      onClick={chosen}
    >
      {other ? <PresentAvatar name={other} /> : <Icon />} <span className="grow clip">{title}</span>
      {room.muted && <BellOff role="img" aria-label="muted" />}
      {count > 0 && (
        <span className={mentions > 0 ? "count" : "count quiet"}>
          {count > MOST_COUNTED ? `${MOST_COUNTED}+` : count}
          <span className="unseen"> {what}</span>
        </span>
      )}
    </a>
  );
}
