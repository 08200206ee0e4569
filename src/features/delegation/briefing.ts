import type { Briefer } from "../../executors/model/briefings.ts";
import { agentHandles, agentNamed, approvedDescription } from "../../kernel/config/schema.ts";
import { mayHandTo } from "../../kernel/gate/policy.ts";
import { takesGuests } from "../../kernel/jobs/delegation.ts";
import { membersOf } from "../../kernel/rooms/rooms.ts";
import { ASK } from "./answers.ts";
import { delegationLimits } from "./limits.ts";

/** Tells a model which agents it can ask, beside those of its room, which the system prompt lists. */
export const briefOnAgents: Briefer = async ({ store, config: { current: config } }, { run, view }) => {
  const { job, room, caller } = run;
  if (job.depth >= config.limits.hops || !view.entries.some(({ capability }) => capability.name === ASK)) return;
  const members = await membersOf(store, room.name);
  const outside = (await takesGuests(store, config, room)) ? agentHandles(config) : [];
  const purposes: [handle: string, description: string][] = [];
  for (const handle of outside) {
    // A stored agent is resolved when it is first read, so those past a full list are not looked at.
    if (purposes.length === delegationLimits.listedAgents) break;
    const agent = agentNamed(config, handle);
    const isGuest = agent?.kind.insideGate && !agent.stored?.isDraft && !members.includes(handle);
    if (isGuest && mayHandTo(caller, handle, config)) purposes.push([handle, approvedDescription(config, handle)]);
  }
  const others = purposes.length > 0 ? `, or from one of these: ${JSON.stringify(Object.fromEntries(purposes))}` : ".";
  return { instructions: `With ${ASK} you get an answer back, from an agent in this room${others}` };
};
