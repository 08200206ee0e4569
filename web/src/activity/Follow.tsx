import { Bell, BellOff } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { Problem } from "../controls/Problem.tsx";
import { refresh, useRead, useWrite } from "../server/cache.ts";
import { useDirectory } from "../server/directory.ts";
import { arrivals } from "../server/history.ts";
import { useLive } from "../server/live.ts";

interface Props {
  room: string;
  thread: number;
}

/** For the header of an open thread. */
export function Follow({ room, thread }: Props): ReactNode {
  // Another device may have changed it.
  const { data } = useRead("rooms_threads", { thread }, { staleTime: 0, refetchOnWindowFocus: true });
  const { me } = useDirectory();
  const ownReply = useLive(arrivals)
    .get(room)
    ?.findLast((it) => it.thread === thread && it.sender === me.name)?.id;
  // A reply follows the thread, and its writer should not have to wait for the next batch of counts to see that.
  useEffect(() => {
    if (ownReply) void refresh({ queryKey: ["rooms_threads", { thread }] });
  }, [ownReply, thread]);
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
