import { type ReactNode, useState } from "react";
import { Action } from "../controls/Action.tsx";
import { Choice } from "../controls/Inputs.tsx";
import { inOrder, isShared, labelOf } from "../rooms/naming.ts";
import { change } from "../server/cache.ts";
import { useDirectory } from "../server/directory.ts";
import { NOTE_READS, NoteField } from "./NoteRow.tsx";

export function AddNote(): ReactNode {
  // Any other agent would never read the note.
  const agents = useDirectory().agents.filter(({ mayAsk, remembers }) => mayAsk && remembers);
  if (agents.length === 0) return null;
  return (
    <Action
      label="Add a note"
      action="Add"
      title="Add a note"
      look="primary"
      run={({ agent = "", room, text = "" }) => change("memory_add", { agent, room, text }, ...NOTE_READS)}
    >
      <Place agents={agents.map(({ name }) => name)} />
      <NoteField />
    </Action>
  );
}

function Place({ agents }: { agents: string[] }): ReactNode {
  const { me, rooms } = useDirectory();
  const [agent, setAgent] = useState(agents[0] ?? "");
  const withAgent = inOrder(rooms, me).filter((room) => isShared(room) && room.members.includes(agent));
  return (
    <>
      <Choice
        label="Agent"
        name="agent"
        hint="Only agents that have a memory are listed."
        options={agents}
        value={agent}
        onChange={({ target }) => setAgent(target.value)}
      />
      <Choice
        label="About"
        name="room"
        options={[["", "You"], ...withAgent.map((room) => [room.name, labelOf(room, me)] as const)]}
      />
    </>
  );
}
