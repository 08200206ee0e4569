import { LogOut } from "lucide-react";
import type { ReactNode } from "react";
import { Action } from "../controls/Action.tsx";
import type { Fields } from "../controls/fields.ts";
import { Choice } from "../controls/Inputs.tsx";
import { change } from "../server/cache.ts";
import type { Room } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { go } from "../shell/route.ts";
import { labelOf } from "./naming.ts";
import { useActivePeopleIn } from "./people.ts";

/** An owner chooses who takes over, and the last person is told what becomes of the room. */
export function Leave({ room }: { room: Room }): ReactNode {
  const { me } = useDirectory();
  const others = useActivePeopleIn(room).filter(([name]) => name !== me.name);

  async function leave({ owner }: Fields): Promise<void> {
    if (owner) await change("rooms_update", { room: room.name, owner });
    await change("rooms_remove", { room: room.name, member: me.name }, "rooms_list", "rooms_browse");
    go("#/");
  }

  const trigger = (
    <button type="button" className="button small">
      <LogOut /> Leave
    </button>
  );
  return (
    <Action title={`Leave ${labelOf(room, me)}?`} label="Leave" run={leave} trigger={trigger}>
      <p>Your open jobs here are cancelled. {wayBack(room, others.length)}</p>
      {others.length === 0 && (
        <p className="callout warn">
          You are the last person here.{" "}
          {room.open && !room.archived
            ? "Whoever joins next will own the room."
            : "Nobody will be able to read this room again, unless whoever runs the server adds them."}
          {!room.archived && " To finish with it and keep its history, archive it instead."}
        </p>
      )}
      {others.length > 0 && room.owner === me.name && (
        <Choice label="New owner" name="owner" hint="You own this room, so choose who takes over." options={others} />
      )}
    </Action>
  );
}

function wayBack({ open, archived }: Room, others: number): string {
  if (archived) return "You cannot come back while the room is archived.";
  if (open) return "You can join again whenever you like.";
  return others > 0 ? "To come back, you will need a member to add you." : "";
}
