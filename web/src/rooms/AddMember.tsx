import type { ReactNode } from "react";
import { Problem } from "../controls/Problem.tsx";
import { useWrite } from "../server/cache.ts";
import { useDirectory } from "../server/directory.ts";
import { isOrdinary } from "./naming.ts";

/** Adds someone to a room. It stays in its place afterwards, so that nothing else moves under the pointer or loses the focus. */
export function AddMember({ room: name, member, named }: { room: string; member: string; named?: boolean }): ReactNode {
  const room = useDirectory().rooms.find((it) => it.name === name);
  const invite = useWrite("rooms_invite", "rooms_list");
  if (!room || !isOrdinary(room) || room.archived) return null;
  const isIn = room.members.includes(member);
  const verb = isIn ? "Added" : "Add";
  return (
    <>
      <button
        type="button"
        className="button small"
        aria-label={`${verb} ${member}`}
        aria-disabled={isIn || invite.isPending}
        onClick={() => isIn || invite.mutate({ room: name, member })}
      >
        {named ? `${verb} ${member}` : verb}
      </button>
      <Problem error={invite.error} />
    </>
  );
}
