import { type ReactNode, useState } from "react";
import { Action } from "../controls/Action.tsx";
import { isTouch } from "../controls/touch.ts";
import { change } from "../server/cache.ts";
import type { Room } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { AddMember } from "./AddMember.tsx";
import { Identity } from "./Identity.tsx";
import { Leave } from "./Leave.tsx";
import { isOrdinary, labelOf, matches, mayManage } from "./naming.ts";
import { useEveryone } from "./people.ts";

/** More than this are found by typing. */
const MOST_LISTED = 100;

export function Members({ room }: { room: Room }): ReactNode {
  const { me, agents, people } = useDirectory();
  const [filter, setFilter] = useState("");
  // No row moves while the dialog is open, because a click that was meant for one would land on another.
  const [atOpening] = useState(room.members);
  const isWanted = (name: string): boolean => matches(filter, name, people.get(name)?.displayName);
  const inside = atOpening.filter(isWanted);
  const outside = useEveryone().filter(({ name }) => !atOpening.includes(name) && isWanted(name));
  const mayChange = isOrdinary(room) && !room.archived;

  function describe(member: string): string {
    if (!room.members.includes(member)) return "No longer here";
    return member === room.owner ? "Owner" : (agents.find(({ name }) => name === member)?.description ?? "");
  }

  function actionOn(member: string): ReactNode {
    if (!room.members.includes(member)) return <AddMember room={room.name} member={member} />;
    if (member === me.name) return <Leave room={room} />;
    return mayManage(room, me) && <Remove room={room} member={member} />;
  }

  return (
    <>
      <div className="field">
        <input
          // biome-ignore lint/a11y/noAutofocus: this is a dialog's first field, and it appears after the dialog has opened
          autoFocus={!isTouch()}
          aria-label="Find a person or an agent"
          placeholder="Find a person or an agent"
          value={filter}
          onChange={(event) => setFilter(event.target.value)}
        />
      </div>
      <ul className="people members" aria-label="In this room">
        {inside.slice(0, MOST_LISTED).map((member) => (
          <li key={member} className="person">
            <Identity name={member} description={describe(member)} />
            {isOrdinary(room) && actionOn(member)}
          </li>
        ))}
      </ul>
      {mayChange && (
        <>
          <div>
            <h3>Add to this room</h3>
            <p className="muted">
              {outside.length > 0 ? "Whoever you add can read its whole history." : "There is nobody to add."}{" "}
              {me.admin ? (
                <a href="#/admin/people">Invite someone new to Wardroom</a>
              ) : (
                outside.length === 0 && "An admin can invite someone new to Wardroom."
              )}
            </p>
          </div>
          <ul className="people members" aria-label="Not in this room">
            {outside.slice(0, MOST_LISTED).map((party) => (
              <li key={party.name} className="person">
                <Identity {...party} />
                <AddMember room={room.name} member={party.name} />
              </li>
            ))}
          </ul>
        </>
      )}
      {Math.max(inside.length, outside.length) > MOST_LISTED && <p className="muted">Type a name to find others.</p>}
    </>
  );
}

function Remove({ room, member }: { room: Room; member: string }): ReactNode {
  const { me } = useDirectory();
  return (
    <Action
      title={`Remove ${member} from ${labelOf(room, me)}?`}
      label="Remove"
      run={() => change("rooms_remove", { room: room.name, member }, "rooms_list")}
      trigger={
        <button type="button" className="button small" aria-label={`Remove ${member}`}>
          Remove
        </button>
      }
    >
      <p>
        Their open jobs here are cancelled. Any member can add them again.
        {room.open && " The room is open, so a person can also join it again."}
        {member === room.owner && " They own the room, so an admin here takes over."}
      </p>
    </Action>
  );
}
