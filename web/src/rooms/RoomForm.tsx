import { type ReactNode, useState } from "react";
import { roomLimits } from "../../../src/kernel/rooms/limits.ts";
import { ActionForm } from "../controls/Action.tsx";
import type { Fields } from "../controls/fields.ts";
import { Text } from "../controls/Inputs.tsx";
import { isTouch } from "../controls/touch.ts";
import { useDirectory } from "../server/directory.ts";
import { go, roomLink } from "../shell/route.ts";
import { Access } from "./Access.tsx";
import { createRoom, titleFrom } from "./create.ts";
import { Identity } from "./Identity.tsx";
import { matches } from "./naming.ts";
import { useEveryone } from "./people.ts";

/** More people and agents than this are found by typing. */
const MOST_LISTED = 8;

export function RoomForm({ close, created }: { close(): void; created?: () => void }): ReactNode {
  const { me, people } = useDirectory();
  const [open, setOpen] = useState(false);
  const [members, setMembers] = useState<string[]>([]);
  const [filter, setFilter] = useState("");
  const others = useEveryone().filter(({ name }) => name !== me.name);
  const found = others.filter(({ name }) => matches(filter, name, people.get(name)?.displayName)).slice(0, MOST_LISTED);
  const listed = others.filter((party) => found.includes(party) || members.includes(party.name));

  async function create({ title = "", topic }: Fields): Promise<void> {
    const name = await createRoom(titleFrom(title), { topic, open, members });
    created?.();
    go(roomLink(name));
  }

  return (
    <ActionForm action="Create room" run={create} close={close}>
      <Text
        label="Name"
        name="title"
        required
        autoFocus={!isTouch()}
        maxLength={roomLimits.titleCharacters}
        placeholder="Release planning"
      />
      <Text label="Topic" name="topic" maxLength={roomLimits.topicCharacters} placeholder="Optional" />
      <Access open={open} choose={setOpen} />
      {others.length > 0 && (
        <fieldset className="field">
          <legend>Members</legend>
          {others.length > MOST_LISTED && (
            <input
              aria-label="Find a person or an agent"
              placeholder="Find a person or an agent"
              value={filter}
              onChange={({ target }) => setFilter(target.value)}
              // Enter would create the room.
              onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
            />
          )}
          <div className="people">
            {listed.map((party) => (
              <label key={party.name} className="person">
                <input
                  type="checkbox"
                  checked={members.includes(party.name)}
                  onChange={({ target }) =>
                    setMembers(target.checked ? [...members, party.name] : members.filter((it) => it !== party.name))
                  }
                />
                <Identity {...party} />
              </label>
            ))}
          </div>
        </fieldset>
      )}
    </ActionForm>
  );
}
