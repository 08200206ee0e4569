import type { ReactNode } from "react";
import { browserZone } from "../account/zone.ts";
import { Action } from "../controls/Action.tsx";
import { Choice, Lines, Text } from "../controls/Inputs.tsx";
import { inOrder, isMonitor, labelOf } from "../rooms/naming.ts";
import { change } from "../server/cache.ts";
import { useDirectory } from "../server/directory.ts";
import { cronOf, REPEATS } from "./repeats.ts";

export function ScheduleMessage(): ReactNode {
  const { me, rooms } = useDirectory();
  const places = inOrder(rooms, me).filter((room) => !isMonitor(room));
  if (places.length === 0) return null;
  return (
    <Action
      label="Schedule a message"
      action="Schedule"
      title="Schedule a message"
      look="primary"
      run={({ room, text = "", at = "", repeat }) =>
        change("triggers_add", { room, text, ...(repeat ? { cron: cronOf(at, repeat) } : { at }) }, "triggers_list")
      }
    >
      <Choice label="Room" name="room" options={places.map((room) => [room.name, labelOf(room, me)] as const)} />
      <Lines label="Message" name="text" hint="Mention an agent to give it work." required spellCheck />
      <Text label="Time" name="at" type="datetime-local" hint={`In ${me.timezone ?? browserZone}.`} required />
      <Choice
        label="Repeat"
        name="repeat"
        hint="A repeated message starts at the next time that fits."
        options={REPEATS}
      />
    </Action>
  );
}
