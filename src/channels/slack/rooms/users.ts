import { WardroomError } from "../../../kernel/errors.ts";
import { type Provenance, untrustedVoice } from "../../../kernel/gate/provenance.ts";
import { EmailAddress, emailHolder } from "../../../kernel/identity/email-addresses.ts";
import {
  activePrincipal,
  externalPrincipal,
  type Principal,
  principalRow,
} from "../../../kernel/identity/principals.ts";
import { readMeta, writeMeta } from "../../../kernel/store/meta.ts";
import { columns, listIn, query } from "../../../kernel/store/query.ts";
import type { Reader, Tx } from "../../../kernel/store/transaction.ts";
import type { Installation } from "../api/client.ts";
import { parseUser, type User } from "../api/payloads.ts";
import type { SlackContext } from "../context.ts";
import { BRIDGED_SENDER, externalIdOf } from "../names.ts";
import { LISTED_WORKSPACE, type SlackUserRow, type UserKind } from "../tables.ts";

/** Slack's own bot, which its list of users does not mark as one. */
const SLACKBOT = "USLACKBOT";
const NOT_SHOWN = ["user_not_found", "user_not_visible"];

/** What Slack says of a user. */
type Profile = Omit<SlackUserRow, "wasPerson">;

export interface Sender {
  /** The id in Slack. */
  user: string;
  /** The person, or else a bridged sender. */
  principal: Principal;
  /** Why their messages are refused, if they are. */
  denial: string | undefined;
  /** The provenance of their messages. */
  provenance: Provenance;
}

/** A Slack user, with the person that they stand for. `disabled` is that person's. */
export interface Account {
  id: string;
  kind: UserKind;
  handle: string | null;
  disabled: number | null;
  wasPerson: number;
}

const ACCOUNT = ["slack_users.id", "slack_users.kind", "handle", "disabled", "wasPerson"] as const;

const byId = query((db, $: { id: string }) => db.selectFrom("slack_users").selectAll().where("id", "=", $.id));
const byEmail = query((db, $: { email: string }) =>
  db.selectFrom("slack_users").select("id").where("email", "=", $.email),
);
const upsert = query((db, $: Profile) =>
  db
    .insertInto("slack_users")
    .values({ ...columns($, "id", "kind", "email"), wasPerson: 0 })
    .onConflict((conflict) =>
      conflict.column("id").doUpdateSet((eb) => ({
        ...columns($, "kind", "email"),
        wasPerson: eb
          .case()
          .when("excluded.kind", "=", "member")
          .then(eb.ref("slack_users.wasPerson"))
          .else(eb.lit(0))
          .end(),
      })),
    ),
);
const markPeople = query((db, $: { linked: string }, dialect) =>
  db
    .updateTable("slack_users")
    .set({ wasPerson: 1 })
    .where("wasPerson", "=", 0)
    .where("kind", "=", "member")
    .where((eb) =>
      eb.or([
        eb.exists(
          eb
            .selectFrom("principals")
            .select("handle")
            .whereRef("principals.email", "=", "slack_users.email")
            .where("disabled", "=", 0),
        ),
        eb("id", "in", listIn($.linked, dialect)),
      ]),
    ),
);
const deleteAll = query((db) => db.deleteFrom("slack_users"));
const accountsByIds = query((db, $: { ids: string }, dialect) =>
  db
    .selectFrom("slack_users")
    .leftJoin("principals", "principals.email", "slack_users.email")
    .select(ACCOUNT)
    .where("slack_users.id", "in", listIn($.ids, dialect)),
);
const withoutActivePerson = query((db) =>
  db
    .selectFrom("slack_users")
    .leftJoin("principals", "principals.email", "slack_users.email")
    .select(ACCOUNT)
    .where("slack_users.kind", "=", "member")
    .where((eb) => eb("handle", "is", null).or("disabled", "!=", 0)),
);

function kindOf(user: User, { team, enterprise }: Installation): UserKind {
  const isOurs = user.team_id === team || (enterprise && user.enterprise_user?.enterprise_id === enterprise);
  if (user.deleted) return "deactivated";
  if (user.is_stranger || !isOurs) return "external";
  if (user.is_bot || user.id === SLACKBOT) return "bot";
  return user.is_restricted || user.is_ultra_restricted ? "guest" : "member";
}

/** Only a full member's address counts, because another organisation can give its users any address. */
export function userRowOf(user: User, installation: Installation): Profile {
  const kind = kindOf(user, installation);
  const counts = kind === "member" && user.is_email_confirmed !== false;
  return { id: user.id, kind, email: (counts && EmailAddress.safeParse(user.profile?.email).data) || null };
}

export async function isStored(reader: Reader, { id, kind, email }: Profile): Promise<boolean> {
  const stored = await reader.get(byId, { id });
  return stored?.kind === kind && stored.email === email;
}

/** Stores all of the workspace's users. Who can read a public channel is unknown until this has run once. */
export async function listWorkspace({ core: { store }, slack }: SlackContext): Promise<void> {
  const installation = await slack.installation();
  await store.write(async (tx) => {
    const listed = await readMeta(tx, LISTED_WORKSPACE);
    // The tokens now lead to another workspace, so the members of the earlier one count for nothing.
    if (!listed || listed === installation.team) return;
    await tx.run(deleteAll, {});
    await writeMeta(tx, LISTED_WORKSPACE, "");
  });
  for await (const { members = [] } of slack.pages((web, page) => web.users.list(page))) {
    const rows = members.flatMap((raw) => parseUser(raw) ?? []).map((user) => userRowOf(user, installation));
    await store.write(async (tx) => {
      for (const row of rows) tx.send(upsert, row);
    });
  }
  await store.write((tx) => writeMeta(tx, LISTED_WORKSPACE, installation.team));
}

export async function isWorkspaceListed({ core, slack }: SlackContext): Promise<boolean> {
  return (await readMeta(core.store, LISTED_WORKSPACE)) === (await slack.installation()).team;
}

export async function requireListedWorkspace(context: SlackContext): Promise<void> {
  if (!(await isWorkspaceListed(context)))
    throw new WardroomError("UNAVAILABLE", "Slack has not yet listed the workspace's members.");
}

/** Reads one user from Slack. Returns the unit that stores them. One whom Slack does not show is an outsider. */
export async function fetchUser({ slack }: SlackContext, id: string): Promise<(tx: Tx) => Promise<unknown>> {
  const found = await slack
    .call((web) => web.users.info({ user: id }))
    .catch((error) => {
      if (NOT_SHOWN.includes(error.reason)) return undefined;
      // Any other refusal says nothing of the user, and a colleague who counted as an outsider would cause deletions.
      throw error.code === "DENIED"
        ? new WardroomError("UNAVAILABLE", `A user could not be read. ${error.message}`)
        : error;
    });
  const row = userRowOf({ ...parseUser(found?.user), id }, await slack.installation());
  return (tx) => tx.run(upsert, row);
}

/** Records which members stand for a person now, so that one who later loses their account is not taken for a newcomer. */
export async function rememberPeople({ settings }: SlackContext, tx: Tx): Promise<void> {
  await tx.run(markPeople, { linked: JSON.stringify(Object.keys(settings.links)) });
}

/** Returns whether this user can read Slack, and stands for no person or for a disabled one. */
export function lacksAccount({ kind, handle, disabled }: Account): boolean {
  return kind !== "deactivated" && (!handle || Boolean(disabled));
}

/** Returns who a Slack user is. With `fresh`, Slack is asked even if the user is known. */
export async function senderOf(context: SlackContext, user: string, { fresh = false } = {}): Promise<Sender> {
  const { core, settings } = context;
  const { store, config } = core;
  // A message from a webhook has only a bot's id, which is no user's.
  const isUser = !user.startsWith("B");
  if (isUser && (fresh || !(await store.get(byId, { id: user })))) await store.write(await fetchUser(context, user));
  const { kind = "bot", email } = (await store.get(byId, { id: user })) ?? {};
  const link = kind === "member" ? settings.links[user] : undefined;
  const row = link ? await principalRow(store, link) : email ? await emailHolder(store, email) : undefined;
  const person = row?.kind === "person" ? activePrincipal(row, config.current) : undefined;
  if (person)
    return { user, principal: person, denial: undefined, provenance: { voices: [person.id], level: "public" } };

  const principal = externalPrincipal(externalIdOf(user), BRIDGED_SENDER);
  const advice =
    kind === "member"
      ? `An admin can add them to Wardroom with the email address that they have in Slack, or run: wardroom slack link ${user} NAME`
      : "The operator can list them under slack.senders.";
  const denial = row?.disabled
    ? `The Wardroom account of Slack user ${user} is disabled.`
    : settings.senders.includes(user)
      ? undefined
      : `Slack user ${user} may not use the agents here. ${advice}`;
  return { user, principal, denial, provenance: { voices: [untrustedVoice(principal.id)], level: "public" } };
}

/** Returns the ids that may be this person's in Slack. `senderOf` decides whether one is. */
export async function slackIdsOf({ core, settings }: SlackContext, { id, email }: Principal): Promise<string[]> {
  const linked = Object.keys(settings.links).filter((user) => settings.links[user] === id);
  const matching = email ? await core.store.all(byEmail, { email }) : [];
  return [...new Set([...linked, ...matching.map((row) => row.id)])];
}

/** Returns an account for each of these users. One who is not stored counts as external. */
export async function accountsOf(context: SlackContext, reader: Reader, ids: string[]): Promise<Account[]> {
  const rows = await withLinks(context, reader, await reader.all(accountsByIds, { ids: JSON.stringify(ids) }));
  const stored = new Map(rows.map((row) => [row.id, row]));
  return ids.map((id) => stored.get(id) ?? { id, kind: "external", handle: null, disabled: null, wasPerson: 0 });
}

/** Returns the workspace's full members who stand for no person, or for a disabled one. */
export async function membersWithoutAccount(
  context: Pick<SlackContext, "settings">,
  reader: Reader,
): Promise<Account[]> {
  const accounts = await withLinks(context, reader, await reader.all(withoutActivePerson, {}));
  return accounts.filter(lacksAccount);
}

async function withLinks(
  { settings }: Pick<SlackContext, "settings">,
  reader: Reader,
  accounts: Account[],
): Promise<Account[]> {
  const linked: Account[] = [];
  for (const account of accounts) {
    const link = account.kind === "member" && settings.links[account.id];
    const row = link ? await principalRow(reader, link) : undefined;
    const { handle = null, disabled = null } = row?.kind === "person" ? row : {};
    linked.push(link ? { ...account, handle, disabled } : account);
  }
  return linked;
}
