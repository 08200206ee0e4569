import { agentNamed } from "../../../kernel/config/schema.ts";
import { WardroomError } from "../../../kernel/errors.ts";
import { mayAsk } from "../../../kernel/gate/policy.ts";
import { isOutsider } from "../../../kernel/identity/principals.ts";
import { postNotice } from "../../../kernel/rooms/events.ts";
import { addMember, membersOf, removeMember } from "../../../kernel/rooms/rooms.ts";
import type { Tx } from "../../../kernel/store/transaction.ts";
import type { SlackContext } from "../context.ts";
import { channelRoomName, privateRoomName } from "../names.ts";
import { explainCeiling } from "../rooms/exposure.ts";
import { syncRoom } from "../rooms/sync.ts";
import { impliedAgent, NAME_AN_AGENT } from "./messages.ts";
import { callAs, handleThroughGate } from "./once.ts";
import { type IncomingMessage, replyTo } from "./replies.ts";
import type { Command } from "./text.ts";

const USAGE =
  "Ask one with `@Wardroom NAME: ...`. There are also `@Wardroom !forget`, and in a channel `@Wardroom !add NAME` and `@Wardroom !remove NAME`.";

export async function runCommand(context: SlackContext, incoming: IncomingMessage, command: Command): Promise<void> {
  const { name, agent } = command;
  if (name === "agents")
    return handleThroughGate(context, incoming, { name: "agents_list" }, (tx) => listAgents(context, tx, incoming));
  if (name === "forget") return forget(context, incoming, agent);
  const capability = name === "add" ? "rooms_invite" : "rooms_remove";
  return handleThroughGate(context, incoming, { name: capability }, (tx) =>
    changeAgents(context, tx, incoming, command),
  );
}

/** The whole channel sees the reply, so it lists only the agents that the sender may ask. */
async function listAgents(context: SlackContext, tx: Tx, incoming: IncomingMessage): Promise<void> {
  const { channel, sender } = incoming;
  const config = context.core.config.current;
  const exposure = await syncRoom(context, tx, channel.id);
  const present = await membersOf(tx, channelRoomName(channel.id));
  const lines = Object.entries(config.agents)
    .filter(([handle, { stored }]) => !stored?.isDraft && mayAsk(sender.principal, handle, config))
    .map(([handle, { description }]) => {
      const note = present.includes(handle) ? " (in this channel)" : "";
      return `- **${handle}**${note}${description ? `: ${description}` : ""}`;
    });
  const ceiling = channel.state.directWith ? [] : [explainCeiling(exposure)];
  await replyTo(tx, incoming, [lines.join("\n") || "You may ask no agent.", USAGE, ...ceiling].join("\n\n"));
}

async function forget(context: SlackContext, incoming: IncomingMessage, named: string | undefined): Promise<void> {
  const { channel, sender } = incoming;
  const agent = named ?? (channel.state.directWith && (await impliedAgent(context, context.core.store, incoming)));
  if (channel.state.directWith && !agent) throw new WardroomError("INVALID_INPUT", NAME_AN_AGENT);
  const room =
    channel.state.directWith && agent
      ? privateRoomName(channel.id, sender.principal.id, agent)
      : channelRoomName(channel.id);
  await callAs(context, incoming, "rooms_forget", { room, agent });
}

/** A channel has only the app as a member, so its agents are added and removed here. */
async function changeAgents(
  { core, jobs }: SlackContext,
  tx: Tx,
  { channel, sender: { principal } }: IncomingMessage,
  { name, agent = "" }: Command,
): Promise<void> {
  const config = core.config.current;
  if (channel.state.directWith) throw new WardroomError("INVALID_INPUT", `\`!${name}\` works only in a channel.`);
  if (isOutsider(principal)) throw new WardroomError("DENIED", "Only someone with a Wardroom account can do that.");
  if (!agentNamed(config, agent) || (name === "add" && !mayAsk(principal, agent, config)))
    throw new WardroomError(
      "NOT_FOUND",
      "You may ask no agent of that name. `@Wardroom help` lists those that you may.",
    );
  const room = channelRoomName(channel.id);
  const changed = await (name === "add" ? addMember : removeMember)(tx, room, agent);
  if (!changed)
    throw new WardroomError("CONFLICT", `${agent} is ${name === "add" ? "already" : "not"} in this channel.`);
  if (name === "remove") await jobs.cancelInRoom(tx, room, agent, principal.id);
  const text = `${principal.id} ${name === "add" ? "added" : "removed"} ${agent}.`;
  await postNotice(tx, { room, text, detail: { kind: "room" } });
}
