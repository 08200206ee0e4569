import { CirclePause, CirclePlay } from "lucide-react";
import { type ReactNode, useState } from "react";
import { describeRoom } from "../../../src/kernel/wording.ts";
import { Action } from "../controls/Action.tsx";
import { Choice, Text } from "../controls/Inputs.tsx";
import { Time } from "../controls/Time.tsx";
import { change } from "../server/cache.ts";
import type { Input } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { Blank, Loaded, Row, Rows, Section } from "./parts/Layout.tsx";
import { useWatched } from "./parts/reads.ts";

type PauseTarget = Input<"pauses_remove">;

const CHANGES = ["pauses_list", "jobs_list", "agents_permissions"] as const;

function nameOf({ agent, room }: PauseTarget): string {
  return agent ?? (room ? (room.includes("~") ? describeRoom(room) : `#${room}`) : "everything");
}

export function Pauses(): ReactNode {
  const none = (
    <Blank icon={<CirclePlay />} title="Nothing is paused">
      If an agent misbehaves, pause it first and look afterwards. Its jobs wait, and go on when you resume it.
    </Blank>
  );
  return (
    <Section title="Pause" hint="Stops agents at once. People can still read and speak." actions={<Pause look="" />}>
      <Loaded from={useWatched("pauses_list", {})}>
        {({ pauses }) => (
          <Rows empty={none}>
            {pauses.map(({ by, reason, at, ...target }) => (
              <Row
                key={JSON.stringify(target)}
                icon={<CirclePause className="alert" />}
                title={`${target.everything ? "Everything" : nameOf(target)} is paused`}
                detail={
                  <>
                    {reason && `${reason} · `}by {by} · <Time at={at} withDate />
                  </>
                }
              >
                <Resume target={target} />
              </Row>
            ))}
          </Rows>
        )}
      </Loaded>
    </Section>
  );
}

export function Pause({ agent, look }: { agent?: string; look?: "" }): ReactNode {
  return (
    <Action
      label="Pause"
      title={agent ? `Pause ${agent}` : "Pause"}
      look={look}
      run={({ reason = "", ...target }) =>
        change(
          "pauses_add",
          { reason, ...(agent ? { agent } : target.agent || target.room ? target : { everything: true }) },
          ...CHANGES,
        )
      }
    >
      {!agent && <Target />}
      <Text label="Reason" name="reason" maxLength={200} hint="Shown to everyone whose work it holds up." />
    </Action>
  );
}

function Target(): ReactNode {
  const { agents, rooms } = useDirectory();
  const [kind, setKind] = useState("everything");
  const kinds = [
    ["everything", "Everything: all agents, model calls and tools"],
    ["agent", "One agent, in every room"],
    ["room", "Every agent, in one room"],
  ] as const;
  return (
    <>
      <Choice label="What" options={kinds} value={kind} onChange={(event) => setKind(event.target.value)} />
      {kind === "agent" && <Choice label="Agent" name="agent" required options={agents.map(({ name }) => name)} />}
      {kind === "room" && (
        <Text label="Room" name="room" required pattern=".*\S.*" among={rooms.map(({ name }) => name)} />
      )}
    </>
  );
}

export function Resume({ target }: { target: PauseTarget }): ReactNode {
  return (
    <Action label="Resume" title={`Resume ${nameOf(target)}`} run={() => change("pauses_remove", target, ...CHANGES)}>
      <p>The jobs that this pause holds go on at once. Cancel any that should not, under Jobs, first.</p>
    </Action>
  );
}
