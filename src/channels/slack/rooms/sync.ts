import { agentNamed } from "../../../kernel/config/schema.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import { untrustedVoice } from "../../../kernel/gate/provenance.ts";
import { openJobsIn } from "../../../kernel/jobs/rows.ts";
import { SERVER } from "../../../kernel/rooms/events.ts";
import { addMember, changeRoom, createRoom, membersOf, removeMember, roomNamed } from "../../../kernel/rooms/rooms.ts";
import { newId } from "../../../kernel/store/ids.ts";
import type { Tx } from "../../../kernel/store/transaction.ts";
import { isAbsence } from "../api/errors.ts";
import type { SlackContext } from "../context.ts";
import { channelRoomName, externalIdOf } from "../names.ts";
import { enqueue } from "../outbound/outbox.ts";
import { type ChannelState, findChannel, knownChannelIds, type SlackChannel, saveChannel } from "./channels.ts";
import { admitsOutsider, ceilingFor, type Exposure, exposureOf } from "./exposure.ts";
import { accountsOf, fetchUser, isWorkspaceListed, rememberPeople, requireListedWorkspace } from "./users.ts";

const SNAPSHOT_TRIES = 5;
/** Any member of a channel may have chosen its name. */
const TITLE_PROVENANCE = JSON.stringify({ voices: [untrustedVoice("a Slack channel's name")], level: "public" });
const LEFT: ChannelState = { joined: false, name: "", isPublic: false, members: [] };

/** Replaces what is stored of a conversation with what Slack says now, and updates its room. */
export async function refreshChannel(
  context: SlackContext,
  id: string,
): Promise<SlackChannel & { exposure: Exposure | undefined }> {
  const { store } = context.core;
  await requireListedWorkspace(context);
  for (let tries = 0; tries < SNAPSHOT_TRIES; tries++) {
    const before = JSON.stringify((await findChannel(store, id))?.state);
    const state = await fetchState(context, id).catch((error) => (isAbsence(error) ? LEFT : Promise.reject(error)));
    const channel = await store.write(async (tx) => {
      const stored = await findChannel(tx, id);
      const now = JSON.stringify(stored?.state);
      // Someone else stored another state meanwhile, which may be the newer one.
      if (now !== before && now !== JSON.stringify(state)) return undefined;
      // A withdrawal may be given up while the app is away, so its return queues another.
      const next = { id, state, exposed: (state.joined && stored?.exposed) || 0 };
      if (now !== JSON.stringify(state)) await saveChannel(tx, next);
      await rememberPeople(context, tx);
      const exposure = await syncRoom(context, tx, id);
      if (exposure === "formerPerson" && stored && (await admitsOutsider(context, tx, stored.state, state)))
        await queueWithdrawal(tx, id);
      return { ...next, exposure };
    });
    if (channel) return channel;
  }
  throw new WardroomError("UNAVAILABLE", "The channel's members keep changing.");
}

async function fetchState(context: SlackContext, id: string): Promise<ChannelState> {
  const { core, slack } = context;
  const { channel = {} } = await slack.call((web) => web.conversations.info({ channel: id }));
  if (channel.is_im) return { ...LEFT, joined: true, directWith: (channel as { user?: string }).user };
  const members: string[] = [];
  for await (const page of slack.pages((web, at) => web.conversations.members({ channel: id, ...at })))
    members.push(...(page.members ?? []));
  const { user: own } = await slack.installation();
  if (!members.includes(own)) return LEFT;
  const others = members.filter((member) => member !== own).sort();
  const isExternal = channel.is_ext_shared || channel.is_pending_ext_shared;
  // A new colleague would otherwise count as external. In a shared channel that changes nothing.
  for (const account of isExternal ? [] : await accountsOf(context, core.store, others))
    if (account.kind === "external") await core.store.write(await fetchUser(context, account.id));
  return {
    ...{ joined: true, name: channel.name ?? id, isPublic: !channel.is_private, members: others },
    sharedWith: isExternal ? "organisation" : channel.is_shared || channel.is_org_shared ? "workspace" : undefined,
  };
}

/** Updates the members and the ceiling of a channel's room from what is stored. Returns why the ceiling is low, if it is. */
export async function syncRoom(context: SlackContext, tx: Tx, id: string): Promise<Exposure | undefined> {
  const channel = await findChannel(tx, id);
  if (!channel || channel.state.directWith) return undefined;
  const { state } = channel;
  const name = channelRoomName(id);
  if (!state.joined) {
    await context.jobs.jobStore.cancelEach(tx, await openJobsIn(tx, name), "The app was removed from the channel.");
    await syncMembers(context, tx, name, []);
    return undefined;
  }

  const accounts = await accountsOf(context, tx, state.members);
  const exposure = await exposureOf(context, tx, state, accounts);
  const ceiling = ceilingFor(exposure);
  const room = await roomNamed(tx, name);
  const title = `${state.name} (Slack)`;
  // Slack shows a channel's whole history to each later member, which is what `open` says.
  if (!room) await createRoom(tx, { name, title, provenance: TITLE_PROVENANCE, owner: SERVER, ceiling, open: 1 }, []);
  else if (room.ceiling !== ceiling || room.title !== title) await changeRoom(tx, { ...room, ceiling, title });
  const listed = state.members.filter((user) => context.settings.senders.includes(user)).map(externalIdOf);
  await syncMembers(context, tx, name, [...accounts.flatMap(({ handle }) => handle ?? []), ...listed]);

  // Someone who had an account could already read the earlier answers, so those stay.
  const exposed = Number(exposure !== undefined && exposure !== "formerPerson");
  if (exposed === channel.exposed) return exposure;
  if (exposed) await queueWithdrawal(tx, id);
  await saveChannel(tx, { ...channel, exposed });
  return exposure;
}

function queueWithdrawal(tx: Tx, channel: string): Promise<void> {
  return enqueue(tx, newId("withdraw", tx.now), channel, { kind: "withdraw" });
}

/** Updates every channel's room, after a change to the workspace's users, to Wardroom's people or to the settings. */
export async function syncAllRooms(context: SlackContext): Promise<void> {
  const { store } = context.core;
  if (!(await isWorkspaceListed(context))) return;
  for (const id of await knownChannelIds(store)) await store.write((tx) => syncRoom(context, tx, id));
}

/** Gives the room exactly these people. Its agents stay, because Slack knows only the app. */
async function syncMembers({ core, jobs }: SlackContext, tx: Tx, room: string, people: string[]): Promise<void> {
  const wanted = new Set(people);
  for (const member of await membersOf(tx, room)) {
    if (wanted.delete(member) || agentNamed(core.config.current, member)) continue;
    await removeMember(tx, room, member);
    await jobs.cancelInRoom(tx, room, member, member);
  }
  for (const member of wanted) await addMember(tx, room, member);
}
