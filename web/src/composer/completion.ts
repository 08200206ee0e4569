import { isShared } from "../rooms/naming.ts";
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
export function completionAt(text: string, caret: number, room: Room, { me, agents }: Directory): Completion {
  const typed = /(?<![\w@/`])[@＠]([\w-]*)$/.exec(text.slice(Math.max(0, caret - 40), caret))?.[1]?.toLowerCase();
  if (typed === undefined) return { start: caret, offers: [] };
  const inRoom = ({ name }: Party): boolean => room.members.includes(name);
  const people = room.members.filter((member) => member !== me.name && !agents.some(({ name }) => name === member));
  const offers = [
    ...agents.filter(inRoom).map((it) => (it.mayAsk ? it : { ...it, description: "You are not among its askers" })),
    ...people.map((name) => ({ name, description: "" })),
    ...agents
      .filter((it) => isShared(room) && !inRoom(it))
      .map(({ name }) => ({ name, description: "Not in this room" })),
  ]
    .filter(({ name }) => name.startsWith(typed))
    .sort((a, b) => Number(b.name === typed) - Number(a.name === typed));
  return { start: caret - typed.length - 1, offers: offers.slice(0, MOST_OFFERED) };
}
