import type { Config } from "../../kernel/config/schema.ts";
import { agentNamed } from "../../kernel/config/schema.ts";
import { principalRow } from "../../kernel/identity/principals.ts";
import { mentionsIn } from "../../kernel/rooms/mentions.ts";
import { findMembership } from "../../kernel/rooms/rooms.ts";
import type { Reader } from "../../kernel/store/transaction.ts";
import type { Trigger } from "./config.ts";

/** Returns why a trigger's message would be posted and yet start no job for a name that it mentions. */
export async function whyMentionFails(
  reader: Reader,
  config: Config,
  { owner, room, text }: Trigger,
): Promise<string | undefined> {
  // Who is in a room is no business of an owner who is outside it.
  if (!(await findMembership(reader, room, owner))) return undefined;
  const isAgent = (name: string): boolean => agentNamed(config, name) !== undefined;
  const names = mentionsIn(text, isAgent);
  const agents = names.filter(isAgent);
  for (const agent of agents) {
    if (!(await findMembership(reader, room, agent)))
      return `Its text mentions ${agent}, which is not in the room "${room}". Add it there.`;
  }
  // Beside an agent's name, an unknown one may be part of the request, such as a user on GitHub.
  for (const name of agents.length === 0 ? names : []) {
    if (!(await principalRow(reader, name))) return `Its text mentions ${name}, which is no agent. Correct the name.`;
  }
  return undefined;
}
