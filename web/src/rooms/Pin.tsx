import { Pin, PinOff } from "lucide-react";
import type { ReactNode } from "react";
import { Problem } from "../controls/Problem.tsx";
import { useWrite } from "../server/cache.ts";
import type { RoomEvent } from "../server/calls.ts";
import { useDisplayName } from "../server/directory.ts";

/** Returns the button that pins or unpins a message, and the refusal to show near it. */
export function usePinButton({ room, id, pinnedBy }: RoomEvent): { pinButton: ReactNode; pinProblem: ReactNode } {
  const pin = useWrite("rooms_pin", "rooms_pinned");
  const label = pinnedBy ? "Unpin" : "Pin to this room";
  return {
    pinButton: (
      <button
        type="button"
        className="icon"
        aria-label={label}
        title={label}
        onClick={() => pin.mutate({ room, id, on: !pinnedBy })}
      >
        {pinnedBy ? <PinOff /> : <Pin />}
      </button>
    ),
    pinProblem: <Problem error={pin.error} />,
  };
}

export function PinnedBy({ name }: { name: string }): ReactNode {
  return (
    <p className="pinned-by">
      <Pin /> Pinned by {useDisplayName(name)}
    </p>
  );
}
