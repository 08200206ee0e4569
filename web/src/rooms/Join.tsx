import type { ReactNode } from "react";
import { useWrite } from "../server/cache.ts";
import type { Result } from "../server/calls.ts";

export type OpenRoom = Result<"rooms_browse">["rooms"][number];

export function countOfPeople(count: number): string {
  return count === 1 ? "1 person" : `${count} people`;
}

/** The page holds it, and shows its refusal: a room that was closed meanwhile is gone from the page, with its button. */
export function useJoin(): ReturnType<typeof useWrite<"rooms_join">> {
  return useWrite("rooms_join", "rooms_list", "rooms_browse");
}

interface Props {
  room: OpenRoom;
  look: "primary" | "small";
  join: ReturnType<typeof useJoin>;
  joined?(): void;
}

export function Join({ room: { name, title = name }, look, join, joined }: Props): ReactNode {
  return (
    <button
      type="button"
      className={`button ${look}`}
      aria-label={`Join ${title}`}
      aria-disabled={join.isPending && join.variables.room === name}
      onClick={() => join.mutate({ room: name }, { onSuccess: joined })}
    >
      Join
    </button>
  );
}
