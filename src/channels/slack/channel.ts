import type { Channel } from "../../kernel/channels/channel.ts";
import { BRIDGED_SENDER, isSlackExternalId, isSlackRoom } from "./names.ts";
import { slackDeliveryPolicy } from "./outbound/delivery-policy.ts";

declare module "../../kernel/store/schema/identity.ts" {
  interface ExternalKinds {
    slack: true;
  }
}

declare module "../../kernel/gate/caller.ts" {
  interface Doors {
    slack: true;
  }
}

export const slackChannel = {
  name: "slack",
  findSender: (id) => (isSlackExternalId(id) ? BRIDGED_SENDER : undefined),
  roomRestrictions(_, room) {
    if (!isSlackRoom(room.name)) return undefined;
    return {
      members: "A Slack room's members change in Slack. Do it there.",
      messages: "This room's messages are also kept in Slack. Change them there.",
      ceiling: "A Slack room's ceiling follows from who can read it in Slack.",
    };
  },
  showsRoom: isSlackRoom,
  delivery: slackDeliveryPolicy,
} satisfies Channel;
