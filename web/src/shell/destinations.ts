import { Bot, Hash, Keyboard, type LucideIcon, Plus, User } from "lucide-react";
import { folded, iconOf, inOrder, otherPersonIn, titleOf, wantsAttention } from "../rooms/naming.ts";
import { useEveryone } from "../rooms/people.ts";
import { useUnread } from "../rooms/unread.ts";
import { refresh, useRead } from "../server/cache.ts";
import type { Room } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { rpc } from "../server/rpc.ts";
import { overlay } from "./overlay.ts";
import { maySee } from "./page.ts";
import { pages } from "./pages.ts";
import { go, roomLink } from "./route.ts";

export interface Destination {
  key: string;
  title: string;
  hint: string;
  /** A handle or a room's id, by which it is also found. */
  id?: string | undefined;
  icon: LucideIcon;
  run(): unknown;
}

async function enter(opening: Promise<{ name: string }>): Promise<void> {
  const { name } = await opening;
  await refresh({ queryKey: ["rooms_list"] });
  go(roomLink(name));
}

/** All that the palette can open or do, with unread rooms first. */
export function useDestinations(peopleOnly: boolean): Destination[] {
  const { me, rooms, agents, people: profiles } = useDirectory();
  const unread = useUnread();
  const openRooms = useRead("rooms_browse", {}, { staleTime: 0, enabled: !peopleOnly }).data?.rooms ?? [];
  const isUnread = (room: Room): boolean => wantsAttention(room, unread.get(room.name));
  const people = useEveryone()
    .filter(({ name }) => name !== me.name && !agents.some((agent) => agent.name === name))
    .map(({ name }) => ({
      id: name,
      title: profiles.get(name)?.displayName ?? name,
      hint: profiles.get(name)?.displayName ? `@${name}` : "Person",
      icon: User,
      run: () => enter(rpc("rooms_direct", { person: name })),
    }));
  // A private room with a title is one that Slack keeps, beside the person's own room with that agent.
  const partnerIn = (room: Room): string | undefined =>
    room.title ? undefined : (room.agent ?? otherPersonIn(room, me));
  const opened = new Set(rooms.map(partnerIn));
  const everything = [
    ...inOrder(rooms, me)
      .sort((a, b) => Number(isUnread(b)) - Number(isUnread(a)))
      .map((room) => ({
        id: partnerIn(room) ?? room.name,
        title: titleOf(room, me),
        hint: isUnread(room) ? "Unread" : room.agent ? "Agent" : room.direct ? "Person" : "Room",
        icon: iconOf(room),
        run: () => go(roomLink(room.name)),
      })),
    ...agents
      .filter(({ name, mayAsk }) => mayAsk && !opened.has(name))
      .map(({ name }) => ({
        title: name,
        hint: "Agent",
        icon: Bot,
        run: () => enter(rpc("rooms_private", { agent: name })),
      })),
    ...people.filter(({ id }) => !opened.has(id)),
    ...pages
      .filter((page) => maySee(me, page) && page.listed !== "nowhere")
      .map(({ path, title, icon }) => ({ title, hint: "Page", icon, run: () => go(`#/${path}`) })),
    { title: "New room", hint: "Action", icon: Plus, run: () => overlay.set("room") },
    { title: "Keyboard shortcuts", hint: "Action", icon: Keyboard, run: () => overlay.set("keys") },
    ...rooms
      .filter(({ archived }) => archived)
      .map((room) => ({
        id: room.name,
        title: titleOf(room, me),
        hint: "Archived",
        icon: iconOf(room),
        run: () => go(roomLink(room.name)),
      })),
    ...openRooms
      .filter(({ name }) => !rooms.some((room) => room.name === name))
      .map(({ name, title = name }) => ({
        id: name,
        title,
        hint: "Not joined",
        icon: Hash,
        run: () => go(roomLink(name)),
      })),
  ];
  return (peopleOnly ? people : everything).map((it, index) => ({ ...it, key: `to${index}` }));
}

/** Those that start with the text, then those that hold it, then those that hold its letters in order. */
export function ranked(all: Destination[], typed: string): Destination[] {
  const text = folded(typed.trim()).replace(/^[#@]/, "");
  function rank({ title, id }: Destination): number {
    const name = folded(title);
    if (id === text) return 0;
    if (name.includes(text)) return name === text ? 0 : name.startsWith(text) ? 1 : 2;
    if (id?.includes(text)) return 2;
    let from = 0;
    return [...text].every((letter) => (from = name.indexOf(letter, from) + 1)) ? 3 : -1;
  }
  return all.filter((it) => rank(it) >= 0).sort((a, b) => rank(a) - rank(b));
}
