import { isMirrored } from "../rooms/naming.ts";
import type { Me, Room, RoomEvent } from "../server/calls.ts";

export interface Rights {
  react: boolean;
  edit: boolean;
  remove: boolean;
}

/** Which controls to offer. The server decides. */
export function rightsOver(event: RoomEvent, room: Room, me: Me): Rights {
  const open = event.type === "message" && !event.deleted && !isMirrored(room) && !room.archived;
  const own = event.sender === me.name;
  return {
    react: open && !event.withheld,
    edit: open && own && !event.withheld && !event.trigger && room.evidence !== "keep",
    remove: open && (own || (!room.direct && (me.admin || me.name === room.owner))),
  };
}
