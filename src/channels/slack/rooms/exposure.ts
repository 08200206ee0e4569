import type { Classification } from "../../../kernel/config/fields.ts";
import type { Reader } from "../../../kernel/store/transaction.ts";
import type { SlackContext } from "../context.ts";
import type { ChannelState } from "./channels.ts";
import { type Account, accountsOf, lacksAccount, membersWithoutAccount } from "./users.ts";

const DECLARE =
  "The operator can set `slack.membersAreLocal` if all of the workspace's full members may read internal data.";

/** Why a channel's ceiling is below `internal`, and what lifts it. */
const EXPLANATIONS = {
  shared: "it is shared with another organisation. For internal work, use another channel.",
  guest: "a guest or someone from another organisation is in it. For internal work, use a channel without them.",
  stranger: `someone, or another app, can read it without having a Wardroom account. ${DECLARE}`,
  formerPerson: "someone can still read it in Slack whose Wardroom account is disabled, or is no longer theirs there.",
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
  const outsiders = [...members.filter(lacksAccount), ...passersBy];
  if (sharedWith || outsiders.some(({ wasPerson }) => !wasPerson)) return "stranger";
  return outsiders.length > 0 ? "formerPerson" : undefined;
}

/** Returns whether this change lets someone without an account read a channel that they could not read before. */
export async function admitsOutsider(
  context: SlackContext,
  reader: Reader,
  before: ChannelState,
  after: ChannelState,
): Promise<boolean> {
  if (!before.joined || before.isPublic) return false;
  const readers = after.isPublic
    ? await membersWithoutAccount(context, reader)
    : await accountsOf(context, reader, after.members);
  return readers.some((account) => lacksAccount(account) && !before.members.includes(account.id));
}

export function ceilingFor(exposure: Exposure | undefined): Classification {
  return exposure ? "partner" : "internal";
}

export function explainCeiling(exposure: Exposure | undefined): string {
  const limit = `Agents use no tool or document here that is classified above \`${ceilingFor(exposure)}\``;
  return exposure ? `${limit}, because ${EXPLANATIONS[exposure]}` : `${limit}.`;
}
