import type { Channel } from "../../kernel/channels/channel.ts";
import { isMatrixRoom, isOwnUser, matrixSender } from "./identity.ts";
import { matrixDeliveryPolicy } from "./outbound/delivery-policy.ts";

declare module "../../kernel/store/schema/identity.ts" {
  interface ExternalKinds {
    matrix: true;
  }
}

declare module "../../kernel/gate/caller.ts" {
  interface Doors {
    matrix: true;
  }
}

export const matrixChannel = {
  name: "matrix",
  // Unlisted ids are found too, because they count in a room's audience. The door checks the listing.
  findSender: (mxid, { matrix }) => (matrix && !isOwnUser(matrix, mxid) ? matrixSender(matrix, mxid) : undefined),
  roomRestrictions(_, room) {
    if (!isMatrixRoom(room.name)) return undefined;
    return {
      members: "A Matrix room's members change in Matrix. Do it there.",
      messages: "This room's messages are also kept in Matrix. Use a Matrix client.",
      ceiling: "A Matrix room's ceiling follows from who can reach it in Matrix.",
    };
  },
  showsRoom: isMatrixRoom,
  delivery: matrixDeliveryPolicy,
} satisfies Channel;
