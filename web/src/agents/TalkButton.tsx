import { MessageSquare } from "lucide-react";
import type { ReactNode } from "react";
import { Problem } from "../controls/Problem.tsx";
import { useWrite } from "../server/cache.ts";
import type { Agent } from "../server/calls.ts";
import { go, roomLink } from "../shell/route.ts";

/** Opens the person's private room with an agent, if they may ask it. */
export function TalkButton({ agent: { name, mayAsk } }: { agent: Agent }): ReactNode {
  const open = useWrite("rooms_private", "rooms_list");
  if (!mayAsk) return null;
  return (
    <>
      <Problem error={open.error} />
      <button
        type="button"
        className="button small talk"
        aria-label={`Talk to ${name}`}
        onClick={() => open.mutate({ agent: name }, { onSuccess: (room) => go(roomLink(room.name)) })}
      >
        <MessageSquare /> Talk
      </button>
    </>
  );
}
