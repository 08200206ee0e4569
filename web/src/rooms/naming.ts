import { Archive, Bot, Hash, Lock, type LucideIcon, Radar, User } from "lucide-react";
import { isDraft } from "../agents/address.ts";
import { cache } from "../server/cache.ts";
import type { Me, Result, Room, Unread } from "../server/calls.ts";

/** Where the server tells admins of its flags. */
export function isMonitor(room: Room): boolean {
  return room.name === "wardroom~monitor";
}

/** Returns the handle of the other person in a direct message. */
export function otherPersonIn(room: Room, me: Me): string | undefined {
  return room.direct ? room.members.find((name) => name !== me.name) : undefined;
}

/** What a room is called on screen: its title, or the one other party in it. */
export function titleOf(room: Room, me: Me): string {
  if (isMonitor(room)) return "Monitor";
  if (isDraft(room.agent)) return "your draft";
  const other = otherPersonIn(room, me);
  if (!other) return room.title ?? room.agent ?? room.name;
  const people = cache.getQueryData<Result<"users_list">>(["users_list", {}])?.users;
  return people?.find(({ name }) => name === other)?.displayName ?? other;
}

export function labelOf(room: Room, me: Me): string {
  return isShared(room) && !isMonitor(room) ? `#${titleOf(room, me)}` : titleOf(room, me);
}

/** For a room that the reader may not be in. Only its members know its title. */
export function roomLabel(name: string): string {
  if (name.includes("~")) return "a private room";
  const rooms = cache.getQueryData<Result<"rooms_list">>(["rooms_list", {}])?.rooms;
  return `#${rooms?.find((room) => room.name === name)?.title ?? name}`;
}

export function iconOf(room: Room): LucideIcon {
  if (isMonitor(room)) return Radar;
  if (room.archived) return Archive;
  return room.agent ? Bot : room.direct ? User : room.open ? Hash : Lock;
}

export function isShared(room: Room): boolean {
  return !room.agent && !room.direct;
}

/** Another system holds its messages too, so they are changed there. */
export function isMirrored(room: Room): boolean {
  return room.owner === "wardroom";
}

/** Returns whether people decide here who is in the room, who owns it and when it ends. */
export function isOrdinary(room: Room): boolean {
  return isShared(room) && !isMonitor(room) && !isMirrored(room);
}

export function mayManage(room: Room, me: Me): boolean {
  return me.admin || me.name === room.owner;
}

/** A muted room stands out only for a mention. */
export function wantsAttention(room: Room, counts: Pick<Unread, "unread" | "mentions"> | undefined): boolean {
  return !!counts && (counts.mentions > 0 || (counts.unread > 0 && !room.muted));
}

export const alphabetically = new Intl.Collator(undefined, { numeric: true }).compare;

/** Returns text without its case and accents, so that "cafe" finds "Café". */
export function folded(text: string): string {
  return text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();
}

/** Returns whether any of these texts holds what was typed in a filter. */
export function matches(typed: string, ...texts: (string | undefined)[]): boolean {
  const wanted = folded(typed.trim()).replace(/^[#@]/, "");
  return texts.some((text) => text !== undefined && folded(text).includes(wanted));
}

/** As the sidebar lists them. It leaves out the archived ones. */
export function inOrder(rooms: Room[], me: Me): Room[] {
  const rank = (room: Room): number => (room.agent ? 3 : room.direct ? 2 : Number(isMonitor(room)));
  return rooms
    .filter(({ archived, agent }) => !archived && !isDraft(agent))
    .sort((a, b) => rank(a) - rank(b) || alphabetically(titleOf(a, me), titleOf(b, me)));
}
