import type { Briefer } from "../../executors/model/briefings.ts";
import { agentHandles, agentNamed, approvedDescription } from "../../kernel/config/schema.ts";
import { mayAsk } from "../../kernel/gate/policy.ts";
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
  const purposes = outside
    .filter(
      (handle) => agentNamed(config, handle)?.kind.insideGate && handle !== job.agent && !members.includes(handle),
    )
    .filter((handle) => !agentNamed(config, handle)?.stored?.isDraft)
    .filter((handle) => mayAsk(caller.job.asker, handle, config) || mayAsk(caller.principal, handle, config))
    .slice(0, delegationLimits.listedAgents)
    .map((handle) => [handle, approvedDescription(config, handle)]);
  const others = purposes.length > 0 ? `, or from one of these: ${JSON.stringify(Object.fromEntries(purposes))}` : ".";
  return { instructions: `With ${ASK} you get an answer back, from an agent in this room${others}` };
};
