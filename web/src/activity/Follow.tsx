import { Bell, BellOff } from "lucide-react";
import type { ReactNode } from "react";
import { Problem } from "../controls/Problem.tsx";
import { useRead, useWrite } from "../server/cache.ts";

interface Props {
  room: string;
  thread: number;
}

/** For the header of an open thread. */
export function Follow({ room, thread }: Props): ReactNode {
  // Another device may have changed it.
  const { data } = useRead("rooms_threads", { thread }, { staleTime: 0, refetchOnWindowFocus: true });
  return data && <FollowButton room={room} thread={thread} isFollowing={data.threads.length > 0} />;
}

export function FollowButton({ room, thread, isFollowing }: Props & { isFollowing: boolean }): ReactNode {
  const { mutate, error } = useWrite("rooms_follow", "rooms_threads", "rooms_unread");
  return (
    <>
      <button type="button" className="button small" onClick={() => mutate({ room, thread, on: !isFollowing })}>
        {isFollowing ? <BellOff /> : <Bell />} {isFollowing ? "Unfollow" : "Follow"}
      </button>
      <Problem error={error} />
    </>
  );
}
