import { createContext, use } from "react";
import type { Agent, Me, Person, Room } from "./calls.ts";

/** Who and what is here. Every page needs it, so it is read once, before any is shown. */
export interface Directory {
  me: Me;
  rooms: Room[];
  agents: Agent[];
  /** By handle. Pages do not wait for it, so it is empty at first. */
  people: Map<string, Person>;
}

export const DirectoryContext = createContext(undefined as unknown as Directory);

export function useDirectory(): Directory {
  return use(DirectoryContext);
}

export function usePerson(name: string): Person | undefined {
  return useDirectory().people.get(name);
}

/** Anyone can choose any display name. Where it matters who someone is, as on an approval, show their handle. */
export function useDisplayName(name: string): string {
  return usePerson(name)?.displayName ?? name;
}

export function useAgent(name: string | undefined): Agent | undefined {
  return useDirectory().agents.find((agent) => agent.name === name);
}
