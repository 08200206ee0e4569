import { Archive, Bell, BellOff } from "lucide-react";
import type { ReactNode } from "react";
import { Action } from "../controls/Action.tsx";
import { Facts } from "../controls/Facts.tsx";
import { Name } from "../controls/Name.tsx";
import { Problem } from "../controls/Problem.tsx";
import { change, useWrite } from "../server/cache.ts";
import type { Room } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { Leave } from "./Leave.tsx";
import { isOrdinary, isShared, labelOf, mayManage } from "./naming.ts";
import { describeRetention, SettingsForm } from "./SettingsForm.tsx";

export function Settings({ room, close }: { room: Room; close(): void }): ReactNode {
  const { me } = useDirectory();
  const mute = useWrite("rooms_mute", "rooms_list");
  const mayChange = mayManage(room, me) || room.direct;
  return (
    <>
      <div className="row">
        <button
          type="button"
          className="button small"
          title="A muted room stays quiet, unless someone mentions you."
          aria-disabled={mute.isPending}
          onClick={() => mute.mutate({ room: room.name, on: !room.muted })}
        >
          {room.muted ? <Bell /> : <BellOff />} {room.muted ? "Unmute" : "Mute"}
        </button>
        {isOrdinary(room) && mayManage(room, me) && !room.archived && <Archiving room={room} done={close} />}
        {isOrdinary(room) && <Leave room={room} />}
      </div>
      <Problem error={mute.error} />
      {!mayChange && room.topic && (
        <p className="whole-topic" dir="auto">
          {room.topic}
        </p>
      )}
      <Facts>
        {{
          Id: <code className="room-id">{room.name}</code>,
          "Agents work": room.serial ? "One at a time" : "Side by side",
          ...(!mayChange && {
            Owner: <Name handle={room.owner} withHandle />,
            "Who can join": isShared(room) && (room.open ? "Anyone" : "Those whom a member adds"),
            "Data allowed": `Up to ${room.ceiling}`,
            "Keep messages": describeRetention(room.retention ?? ""),
            Evidence: room.evidence === "keep" && "Kept",
          }),
        }}
      </Facts>
      {mayChange ? (
        <SettingsForm room={room} close={close} />
      ) : (
        <p className="muted">
          Only <Name handle={room.owner} /> or an admin can change these.
        </p>
      )}
    </>
  );
}

function Archiving({ room, done }: { room: Room; done(): void }): ReactNode {
  const { me } = useDirectory();
  const archive = (): Promise<void> =>
    change("rooms_update", { room: room.name, archived: true }, "rooms_list", "rooms_browse").then(done);
  const trigger = (
    <button type="button" className="button small">
      <Archive /> Archive
    </button>
  );
  return (
    <Action title={`Archive ${labelOf(room, me)}?`} label="Archive" run={archive} trigger={trigger}>
      <p>
        It leaves everyone's sidebar, its open jobs are cancelled, and nobody can post in it. Its members can still read
        and search it, under Browse rooms. You can unarchive it at any time.
      </p>
    </Action>
  );
}
