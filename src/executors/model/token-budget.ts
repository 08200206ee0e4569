import { matches } from "../../kernel/config/fields.ts";
import type { Capability } from "../../kernel/gate/capability.ts";
import type { CatalogView } from "../../kernel/gate/views.ts";
import type { JobRun } from "../../kernel/jobs/executor.ts";
import { firstThatFits } from "./sizes.ts";
import type { Transcript } from "./transcript.ts";

/** The tools that every agent has reserve about 3,000 tokens in each call. */
const MIN_TOKENS_FOR_ROOM_TOOLS = 8000;

/**
 * Returns a test of which tools are worth listing within an A2A task's `maxTokens`. A partner's job has only its own
 * room, so it has no use for the room tools that every agent has. This only shortens the list: the gate decides what
 * may run.
 */
export function isAffordable(
  { agent, caller }: JobRun,
  { entries }: CatalogView,
  maxTokens: number | undefined,
): (capability: Capability) => boolean {
  if (caller.job.asker.kind !== "partner" && (maxTokens ?? Number.POSITIVE_INFINITY) >= MIN_TOKENS_FOR_ROOM_TOOLS)
    return () => true;
  const rules = [...agent.allow, ...agent.ask];
  return ({ name, access }) =>
    access !== "members" ||
    rules.some((rule) => matches(rule.name, name)) ||
    name === "skills_load" ||
    (name === "tools_more" && entries.some(({ capability }) => capability.upstream));
}

/** Leaves out the oldest messages, so that they take at most half of what the request leaves of a task's tokens. */
export function dropUnaffordable(transcript: Transcript, maxTokens: number): void {
  const { all, entries } = transcript.render().sizes;
  const bare = entries.reduce((rest, size) => rest - size, all);
  const keptFrom = firstThatFits(entries, (maxTokens - bare) / 2);
  if (keptFrom === 0) return;
  const kept = transcript.conversation.entries.slice(keptFrom);
  transcript.conversation = { summary: undefined, entries: kept, incomplete: false };
}
