import type { ReactNode } from "react";
import { unsentIn } from "../composer/unsent.ts";
import { Identity } from "../rooms/Identity.tsx";
import { isMonitor, titleOf } from "../rooms/naming.ts";
import type { Room } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";

/** The top of a room's history, which says what to do first. */
export function Beginning({ room }: { room: Room }): ReactNode {
  const { me, agents } = useDirectory();
  const unsent = unsentIn(me.name, { room: room.name });
  const here = agents.filter(({ name }) => room.members.includes(name));
  if (isMonitor(room)) {
    return (
      <div className="beginning">
        <h2>The monitor's flags</h2>
        <p>
          Admins hear here of what stands out in the agents' calls.{" "}
          <a href="#/admin/monitor">See the calls, or pause an agent.</a>
        </p>
      </div>
    );
  }
  if (room.direct) {
    return (
      <div className="beginning">
        <h2>Just you and {titleOf(room, me)}</h2>
        <p>Nobody else can join these messages, and no agent can be added.</p>
      </div>
    );
  }
  if (room.agent) {
    return (
      <div className="beginning">
        <h2>Just you and {titleOf(room, me)}</h2>
        <p>Every message here asks it, so you need no mention. {here[0]?.description}</p>
      </div>
    );
  }

  if (room.archived) {
    return (
      <div className="beginning">
        <h2>The start of #{titleOf(room, me)}</h2>
      </div>
    );
  }

  function mention(name: string): void {
    const now = unsent.get();
    unsent.set({ ...now, text: `@${name} ${now.text}` });
    document.querySelector<HTMLElement>(".composer textarea")?.focus();
  }

  return (
    <div className="beginning">
      <h2>Welcome to #{titleOf(room, me)}</h2>
      <p>
        {here.length > 0
          ? "Mention an agent to give it a job. Each reply comes with a receipt of what it did and cost."
          : "No agent is here yet. Add one from the members button above, then mention it to give it a job."}
      </p>
      <div className="suggestions">
        {here.map(({ name, description }) => (
          <button key={name} type="button" className="person" onClick={() => mention(name)}>
            <Identity name={name} description={description || `Mention @${name}`} />
          </button>
        ))}
      </div>
    </div>
  );
}
