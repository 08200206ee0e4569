import { CircleAlert } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { labelOf } from "../rooms/naming.ts";
import { useDirectory } from "../server/directory.ts";
import { useLive } from "../server/live.ts";
import { roomLink, useRoute } from "../shell/route.ts";
import { failed, resumeSending } from "./send.ts";

/** Starts the send queue, and tells of a message that failed after its writer had gone elsewhere. */
export function NotSent(): ReactNode {
  const { me, rooms } = useDirectory();
  const route = useRoute();
  useEffect(() => resumeSending(me.name), [me.name]);
  return useLive(failed).map(({ key, room: name, thread }) => {
    const room = rooms.find((it) => it.name === name);
    if (!room || (route.page === "room" && route.room === name && route.thread === thread)) return null;
    return (
      <p key={key} className="banner">
        <CircleAlert />
        <a href={roomLink(name, thread)}>A message to {labelOf(room, me)} was not sent.</a>
      </p>
    );
  });
}
