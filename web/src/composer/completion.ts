import { folded, isShared } from "../rooms/naming.ts";
import type { Party } from "../rooms/people.ts";
import type { Room } from "../server/calls.ts";
import type { Directory } from "../server/directory.ts";

const MOST_OFFERED = 8;

interface Completion {
  /** Where the `@` is. */
  start: number;
  offers: Party[];
}

/** Who could be meant by the mention that ends at the caret: the room's agents, its people, then other agents. */
export function completionAt(text: string, caret: number, room: Room, directory: Directory): Completion {
  const { me, agents } = directory;
  const typed = /(?<![\w@/`])[@＠]([\p{L}\p{M}\w-]*)$/u.exec(text.slice(Math.max(0, caret - 40), caret))?.[1];
  if (typed === undefined) return { start: caret, offers: [] };
  const wanted = folded(typed);
  const inRoom = ({ name }: Party): boolean => room.members.includes(name);
  const people = room.members.filter((member) => member !== me.name && !agents.some(({ name }) => name === member));
  const wordsOf = (name: string): string[] => folded(directory.people.get(name)?.displayName ?? name).split(" ");
  const offers = [
    ...agents.filter(inRoom).map((it) => (it.mayAsk ? it : { ...it, description: "You are not among its askers" })),
    ...people.map((name) => ({ name, description: "" })),
    ...agents
      .filter((it) => isShared(room) && !inRoom(it))
      .map(({ name }) => ({ name, description: "Not in this room" })),
  ]
    .filter(({ name }) => [name, ...wordsOf(name)].some((word) => word.startsWith(wanted)))
    .sort((a, b) => Number(b.name === wanted) - Number(a.name === wanted));
  return { start: caret - typed.length - 1, offers: offers.slice(0, MOST_OFFERED) };
}
