import type { Classification } from "../../../kernel/config/fields.ts";
import type { Reader } from "../../../kernel/store/transaction.ts";
import type { SlackContext } from "../context.ts";
import type { ChannelState } from "./channels.ts";
import { type Account, membersWithoutAccount } from "./users.ts";

const DECLARE =
  "The operator can set `slack.membersAreLocal` if all of the workspace's full members may read internal data.";

/** Why a channel's ceiling is below `internal`, and what lifts it. */
const EXPLANATIONS = {
  shared: "it is shared with another organisation. For internal work, use another channel.",
  guest: "a guest or someone from another organisation is in it. For internal work, use a channel without them.",
  stranger: `someone, or another app, can read it without having a Wardroom account. ${DECLARE}`,
  disabled: "someone whose Wardroom account is disabled can still read it in Slack.",
};
export type Exposure = keyof typeof EXPLANATIONS;

/** `members` are the accounts of the channel's members. */
export async function exposureOf(
  context: SlackContext,
  reader: Reader,
  { sharedWith, isPublic }: ChannelState,
  members: Account[],
): Promise<Exposure | undefined> {
  if (sharedWith === "organisation") return "shared";
  if (members.some(({ kind }) => kind === "guest" || kind === "external")) return "guest";
  if (context.settings.membersAreLocal) return undefined;
  const passersBy = isPublic ? await membersWithoutAccount(context, reader) : [];
  const readers = [...members.filter(({ kind }) => kind !== "deactivated"), ...passersBy];
  if (sharedWith || readers.some(({ handle }) => !handle)) return "stranger";
  return readers.some(({ disabled }) => disabled) ? "disabled" : undefined;
}

export function ceilingFor(exposure: Exposure | undefined): Classification {
  return exposure ? "partner" : "internal";
}

export function explainCeiling(exposure: Exposure | undefined): string {
  const limit = `Agents use no tool or document here that is classified above \`${ceilingFor(exposure)}\``;
  return exposure ? `${limit}, because ${EXPLANATIONS[exposure]}` : `${limit}.`;
}
