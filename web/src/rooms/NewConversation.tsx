import { MessageSquarePlus } from "lucide-react";
import type { ReactNode } from "react";
import { Action } from "../controls/Action.tsx";
import { Problem } from "../controls/Problem.tsx";
import { useWrite } from "../server/cache.ts";
import type { Room } from "../server/calls.ts";

/** In a private room it is one click. In any other it is for everyone there, so it asks first. */
export function NewConversation({ room }: { room: Room }): ReactNode {
  const forget = useWrite("rooms_forget");
  const button = (onClick?: () => void) => (
    <button
      type="button"
      className="button small"
      aria-label="New conversation"
      title="Agents start afresh. The messages so far stay in the room."
      aria-disabled={forget.isPending}
      onClick={onClick}
    >
      <MessageSquarePlus /> <span className="roomy">New conversation</span>
    </button>
  );
  if (room.agent) {
    return (
      <>
        <Problem error={forget.error} />
        {button(() => forget.mutate({ room: room.name }))}
      </>
    );
  }
  return (
    <Action
      title="Start a new conversation for everyone here?"
      trigger={button()}
      label="Start"
      run={() => forget.mutateAsync({ room: room.name })}
    >
      <p>The agents' next jobs start with no memory of what was said here so far. The messages stay in the room.</p>
    </Action>
  );
}
