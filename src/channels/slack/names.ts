import type { ExternalSender } from "../../kernel/channels/channel.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";

/** No room that a person makes, and no key that a caller chooses, can begin with this. */
const PREFIX = "slack:";

/** Any Slack user who is no Wardroom person. */
export const BRIDGED_SENDER: ExternalSender = { kind: "slack", human: true, origin: "bridged:slack" };

export function externalIdOf(user: string): string {
  return `@${user}:slack`;
}

export function isSlackExternalId(id: string): boolean {
  return /^@[A-Z\d]+:slack$/.test(id);
}

export function channelRoomName(channel: string): string {
  return PREFIX + channel;
}

/**
 * A direct message with the app is one private room for each agent. The name includes its owner, so that the room does
 * not pass to someone else together with an email address.
 */
export function privateRoomName(channel: string, owner: string, agent: string): string {
  return `${PREFIX}${channel}:${owner}~${agent}`;
}

export function isSlackRoom(room: string): boolean {
  return room.startsWith(PREFIX);
}

export function isPrivateRoom(room: string): boolean {
  return room.includes("~");
}

/** Returns the id of the Slack conversation behind one of its rooms. */
export function channelOf(room: string): string {
  return room.split(":")[1] ?? "";
}

/** Returns the key of Wardroom's copy of the Slack message with this `ts`. */
export function copyKey(ts: string): string {
  return PREFIX + ts;
}

/** Returns the `ts` of the Slack message that this event is a copy of, if it is one. */
export function copiedTs({ key }: Pick<EventRow, "key">): string | undefined {
  return key?.startsWith(PREFIX) ? key.slice(PREFIX.length) : undefined;
}
