import { useRead } from "../server/cache.ts";
import type { Room } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";

export interface Party {
  name: string;
  description: string;
}

/** Every agent and every person who could be added to a room. */
export function useEveryone(): Party[] {
  const { agents } = useDirectory();
  const people = useRead("users_list", {}, { staleTime: 0 }).data?.users ?? [];
  return [...agents, ...people.filter(({ disabled }) => !disabled).map(({ name }) => ({ name, description: "" }))];
}

/** The people who could own a room, as the options of a `Choice`. */
export function useActivePeopleIn(room: Room): [handle: string, words: string][] {
  const people = useRead("users_list", {}, { staleTime: 0 }).data?.users ?? [];
  return people
    .filter(({ name, disabled }) => !disabled && room.members.includes(name))
    .map(({ name, displayName }) => [name, displayName ? `${displayName} (@${name})` : name]);
}
