import { z } from "zod";
import type { Email } from "../../channels/email/service.ts";
import { Handle, TimeZone } from "../../kernel/config/fields.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { askerOf, inPerson } from "../../kernel/gate/caller.ts";
import { defineCapability } from "../../kernel/gate/capability.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { mayAsk } from "../../kernel/gate/policy.ts";
import { Empty } from "../../kernel/gate/results.ts";
import { EmailAddress, setEmail } from "../../kernel/identity/email-addresses.ts";
import {
  addPerson,
  changePerson,
  DISABLED_BY_RESTORE,
  enableIfRestored,
  personRow,
  principalRows,
} from "../../kernel/identity/principals.ts";
import { setTimeZone } from "../../kernel/identity/time-zones.ts";
import { revokeLoginLinks } from "../../kernel/identity/tokens.ts";
import { joinDefaultRooms } from "../../kernel/rooms/directory.ts";
import type { PrincipalRow } from "../../kernel/store/schema/identity.ts";
import type { Tx } from "../../kernel/store/transaction.ts";
import { mayUpload } from "../knowledge/config.ts";
import { hasMemoryRules } from "../memory/rules.ts";
import { hasTabRules, OWN_APP } from "../surface/config.ts";
import { revokeAllAccess } from "./access.ts";
import { accountLimits } from "./limits.ts";
import { issueLoginLink } from "./login-links.ts";
import { endSuspension, markConfirmed, SUSPENDED } from "./oidc/suspension.ts";
import { avatarPaths, DisplayName, setDisplayName } from "./profiles.ts";
import { AgentList, OwnProfile, SignInLink, UserList } from "./results.ts";
import { readSignInMethods, shouldOfferPasskey } from "./sign-in-methods.ts";

const Group = z.string().refine((name) => Handle.safeParse(name).success, {
  error:
    'is not a name that a group can have. Start with a letter, and use up to 32 of a-z, 0-9, - and _, as in "hr-team"',
});
const Groups = z
  .array(Group)
  .overwrite((groups) => [...new Set(groups)])
  .max(accountLimits.groups);

const GroupChange = z.object({
  groups: Groups.optional().describe("Replaces all of their groups."),
  addGroups: Groups.default([]).describe("Groups to put them in, leaving their others as they are."),
  removeGroups: Groups.default([]).describe("Groups to take them out of."),
});

function groupsAfter(stored: string[], { groups, addGroups, removeGroups }: z.output<typeof GroupChange>): string[] {
  const after = [...new Set([...(groups ?? stored), ...addGroups])].filter((group) => !removeGroups.includes(group));
  if (after.length <= accountLimits.groups) return after;
  throw new WardroomError("INVALID_INPUT", `A person can be in at most ${accountLimits.groups} groups.`);
}

export function peopleCapabilities(
  core: Core,
  disabled: (tx: Tx, name: string) => Promise<void>,
  mail: Pick<Email, "invite">,
) {
  const { store, config } = core;
  return [
    defineCapability({
      name: "users_me",
      summary: "Who you are.",
      effect: "read",
      access: "people",
      input: z.object({}),
      result: OwnProfile,
      run: async (_, { caller, caller: { principal } }) => ({
        name: principal.id,
        kind: principal.kind,
        admin: principal.admin,
        groups: principal.groups,
        ...(principal.timezone && { timezone: principal.timezone }),
        ...(principal.email && inPerson(caller) && { email: principal.email }),
        ...((await shouldOfferPasskey(core, caller)) && { offerPasskey: true }),
        ...(!principal.admin && mayUpload(principal, core.config.current) && { uploader: true }),
      }),
    }),
    defineCapability({
      name: "users_timezone",
      summary: "Set your time zone. Agents are told the date and time in it.",
      effect: "write",
      access: "inPerson",
      input: z.object({ timezone: TimeZone.describe("Such as Europe/Paris.") }),
      result: Empty,
      async commit({ timezone }, { caller }, tx) {
        await personRow(tx, caller.principal.id);
        await setTimeZone(tx, caller.principal.id, timezone);
      },
    }),
    defineCapability({
      name: "users_list",
      summary:
        "List the people here. Admins also see groups, email addresses, how each signs in, and those who are disabled.",
      effect: "read",
      access: "inPerson",
      input: z.object({}),
      result: UserList,
      async run(_, { caller }) {
        const people = (await principalRows(store)).filter(({ kind }) => kind === "person");
        const avatars = await avatarPaths(store);
        const profileOf = ({ handle, displayName }: PrincipalRow) => ({
          name: handle,
          ...(displayName && { displayName }),
          ...(avatars.has(handle) && { avatar: avatars.get(handle) }),
        });
        if (!caller.principal.admin) return { users: people.filter((row) => !row.disabled).map(profileOf) };
        const signInMethodsOf = await readSignInMethods(core);
        return {
          users: people.map((row) => ({
            ...profileOf(row),
            ...(row.email && { email: row.email }),
            admin: row.admin === 1,
            disabled: row.disabled !== 0,
            ...(row.disabled === DISABLED_BY_RESTORE && { held: true }),
            ...(row.disabled === SUSPENDED && { suspended: true }),
            groups: JSON.parse(row.groups),
            ...signInMethodsOf(row.handle),
          })),
        };
      },
    }),
    defineCapability({
      name: "agents_list",
      summary: "List the agents, and whether you may ask each.",
      effect: "read",
      access: "people",
      input: z.object({}),
      result: AgentList,
      run(_, { caller, read }) {
        const listed = Object.entries(config.current.agents).filter(([, { stored }]) => !stored?.isDraft);
        read({ voices: [...new Set(listed.flatMap(([, { stored }]) => stored?.editors ?? []))], level: "public" });
        const agents = listed.map(([name, agent]) => ({
          ...{ name, description: agent.description ?? "", kind: agent.kind.name },
          ...(agent.model && agent.keepTranscripts && { keepTranscripts: agent.keepTranscripts }),
          mayAsk: mayAsk(askerOf(caller), name, config.current),
          ...(hasMemoryRules(agent) && { remembers: true as const }),
          ...(hasTabRules(agent, OWN_APP) && { usesTabs: true }),
          ...(agent.owners && { owners: agent.owners }),
          ...(agent.stored && { version: agent.stored.version, approved: agent.stored.editors.length === 0 }),
          ...(agent.stored?.stopped && { stopped: agent.stored.stopped }),
        }));
        return { agents };
      },
    }),
    defineCapability({
      name: "users_add",
      summary: "Add a person, and make their one-time login link.",
      effect: "write",
      access: "admins",
      input: z.object({
        name: Handle,
        admin: z.boolean().default(false),
        groups: Groups.default([]),
        email: EmailAddress.optional().describe("Nobody else can have it, in any letter case."),
        displayName: DisplayName.optional(),
        invite: z
          .boolean()
          .default(true)
          .describe("Mail them an invitation, if they have an address and `email` is set."),
      }),
      subject: ({ name }) => name,
      result: SignInLink.extend({
        invited: z.literal(true).optional().describe("An invitation is being mailed to them."),
      }),
      async commit({ name, email, displayName, invite, ...person }, _, tx) {
        await addPerson(tx, name, person);
        if (email) await setEmail(tx, name, email);
        if (displayName) await setDisplayName(tx, name, displayName);
        await joinDefaultRooms(tx, name);
        const invited = !!email && invite && (await mail.invite(tx, name));
        return { ...(await issueLoginLink(core, tx, name)), ...(invited && { invited }) };
      },
    }),
    defineCapability({
      name: "users_link",
      summary: "Make a new one-time login link for a person. It lasts a day, and their earlier links end.",
      effect: "write",
      access: "admins",
      input: z.object({ name: Handle }),
      subject: ({ name }) => name,
      result: SignInLink,
      async commit({ name }, _, tx) {
        await enableIfRestored(tx, name);
        await endSuspension(tx, name);
        const row = await personRow(tx, name);
        if (row.disabled) throw new WardroomError("CONFLICT", `${name} is disabled. Run: wardroom user enable ${name}`);
        await revokeLoginLinks(tx, name);
        return issueLoginLink(core, tx, name);
      },
    }),
    defineCapability({
      name: "users_update",
      summary: "Change a person's role, groups, email address or display name. What is left out stays as it is.",
      effect: "write",
      access: "admins",
      input: z.object({
        name: Handle,
        admin: z.boolean().optional(),
        ...GroupChange.shape,
        email: EmailAddress.nullable().optional().describe("Null removes it."),
        displayName: DisplayName.nullable().optional().describe("Null removes it."),
      }),
      subject: ({ name }) => name,
      result: Empty,
      async commit({ name, admin, email, displayName, ...change }, _, tx) {
        const groups = groupsAfter(JSON.parse((await personRow(tx, name)).groups), change);
        await changePerson(tx, name, { admin, groups });
        if (email !== undefined) await setEmail(tx, name, email);
        if (displayName !== undefined) await setDisplayName(tx, name, displayName);
      },
    }),
    defineCapability({
      name: "users_disable",
      summary:
        "Disable a person: their tokens, sessions, links, passkeys, clients and jobs end at once. " +
        "Their own notes and follow-ups are deleted.",
      effect: "write",
      access: "admins",
      input: z.object({ name: Handle }),
      subject: ({ name }) => name,
      result: Empty,
      async commit({ name }, _, tx) {
        await changePerson(tx, name, { disabled: true });
        await revokeAllAccess(tx, name);
        await disabled(tx, name);
      },
    }),
    defineCapability({
      name: "users_enable",
      summary: "Let a disabled person back in, with a new login link. Their old tokens stay dead.",
      effect: "write",
      access: "admins",
      input: z.object({ name: Handle }),
      subject: ({ name }) => name,
      result: SignInLink,
      async commit({ name }, _, tx) {
        await changePerson(tx, name, { disabled: false });
        await markConfirmed(tx, name);
        await revokeLoginLinks(tx, name);
        return issueLoginLink(core, tx, name);
      },
    }),
  ];
}
