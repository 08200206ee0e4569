import { Archive } from "lucide-react";
import type { ReactNode } from "react";
import { Problem } from "../controls/Problem.tsx";
import { useWrite } from "../server/cache.ts";
import type { Room } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { mayManage } from "./naming.ts";

/** Takes the place of the message box in an archived room. */
export function Archived({ room }: { room: Room }): ReactNode {
  const mayUnarchive = mayManage(room, useDirectory().me);
  const update = useWrite("rooms_update", "rooms_list", "rooms_browse");
  return (
    <div className="archived">
      <Archive />
      <p className="grow">This room is archived. {!mayUnarchive && `${room.owner} or an admin can unarchive it.`}</p>
      {mayUnarchive && (
        <button
          type="button"
          className="button small"
          aria-disabled={update.isPending}
          onClick={() => update.mutate({ room: room.name, archived: false })}
        >
          Unarchive
        </button>
      )}
      <Problem error={update.error} />
    </div>
  );
}
