import type { Audience } from "../../kernel/gate/audience.ts";
import type { Receipt } from "../../kernel/jobs/results.ts";
import { detailIn, eventForAudience } from "../../kernel/rooms/events.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";
import { formatUsd } from "../../kernel/wording.ts";

const WITHHELD =
  "This message is withheld: not everyone who can read this room may read what it drew on. Ask again for an answer without that.";

/** Returns the event, or one that says why it is withheld if this audience may not read it. */
export function withheldUnlessReadable(event: EventRow, audience: Audience): EventRow {
  const shown = eventForAudience(event, audience);
  return shown === event ? event : { ...shown, text: WITHHELD };
}

/** Returns an event's Markdown. With `namesSender`, it begins with its sender, who is not the one that posts it. */
export function describeEvent(event: EventRow, namesSender: boolean): string {
  const { kind, jobs, trigger } = detailIn(event);
  const body = kind === "partial" ? `${event.text}\n\n_(Cut off here.)_` : event.text;
  const asked = kind === "request" && jobs?.[0]?.agent;
  if (asked) return `To **${asked}**:\n\n${body}`;
  if (!namesSender) return body;
  // Its sender did not write it just now, and may not have written it at all.
  if (trigger) return `Posted automatically for **${event.sender}**:\n\n${body}`;
  return `**${event.sender}** wrote in Wardroom:\n\n${body}`;
}

export function describeReceipt(id: string, { agent, asker, state, calls, approvals, total }: Receipt): string {
  const cost = total.costUsd === null ? "no price" : formatUsd(total.costUsd);
  const accuracy = total.accuracy === "exact" ? "" : ` (${total.accuracy})`;
  return [
    `Job \`${id}\`: ${agent} for ${asker}, ${state}.`,
    `- ${total.tokens.input} tokens in, ${total.tokens.output} out, ${cost}${accuracy}`,
    ...calls.map(({ name, outcome }) => `- \`${name}\`: ${outcome}`),
    ...approvals.map((it) => `- Approval of \`${it.capability}\`: ${it.state}${it.decider ? ` by ${it.decider}` : ""}`),
  ].join("\n");
}
