import { type Audience, type Label, mayRead } from "../../../kernel/gate/audience.ts";
import { externalPrincipal } from "../../../kernel/identity/principals.ts";
import { roomAudience } from "../../../kernel/rooms/audience.ts";
import { roomNamed } from "../../../kernel/rooms/rooms.ts";
import { refusalBySlack } from "../api/errors.ts";
import type { SlackContext } from "../context.ts";
import { BRIDGED_SENDER, channelOf, externalIdOf, isPrivateRoom } from "../names.ts";
import { findChannel } from "./channels.ts";
import { refreshChannel } from "./sync.ts";
import { senderOf } from "./users.ts";

const ANYONE = externalPrincipal(externalIdOf("ANYONE"), BRIDGED_SENDER);

/** Returns the widest audience that a room can have in Slack. */
export function widestAudience(room: string): Audience {
  return { ceiling: "partner", viewers: [ANYONE], rooms: new Set([room]), openRoom: room };
}

/** Returns who will read what is posted for this room. With `fresh`, Slack is asked first. */
export async function audienceInSlack(context: SlackContext, name: string, { fresh = false } = {}): Promise<Audience> {
  const { store, config } = context.core;
  const id = channelOf(name);
  const channel = fresh && !isPrivateRoom(name) ? await refreshChannel(context, id) : await findChannel(store, id);
  if (!channel?.state.joined) throw refusalBySlack("not_in_channel", undefined, "");
  const room = await roomNamed(store, name);
  const { directWith } = channel.state;
  const reader = directWith && (await senderOf(context, directWith, { fresh }));
  // The user on the other side may no longer be the person whose room this is.
  if (!room || (reader && reader.principal.id !== room.owner)) return { ceiling: "public", viewers: [ANYONE] };
  return roomAudience(store, room, config.current);
}

/** Returns the audience to check a text against. Slack is asked only if the answer could keep the text from the room. */
export function audienceFor(context: SlackContext, room: string, label: Label): Promise<Audience> | Audience {
  const widest = widestAudience(room);
  return mayRead(widest, label) ? widest : audienceInSlack(context, room, { fresh: true });
}
