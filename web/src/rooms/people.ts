import { useRead } from "../server/cache.ts";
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
