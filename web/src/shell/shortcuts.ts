import { useEffect } from "react";
import type { Room } from "../server/calls.ts";
import { go, type Route, roomLink } from "./route.ts";

/** Alt with an arrow moves between rooms, and Escape closes a thread. */
export function useRoomKeys(rooms: Room[] | undefined, route: Route): void {
  const { room, thread } = route.page === "room" ? route : {};
  useEffect(() => {
    function onKey(event: KeyboardEvent): void {
      if (event.defaultPrevented || event.isComposing) return;
      if (event.key === "Escape" && room && thread) go(roomLink(room));
      const step = event.altKey && { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step || !rooms) return;
      const listed = rooms.toSorted((a, b) => Number(!!a.agent) - Number(!!b.agent));
      const next = listed.at((listed.findIndex(({ name }) => name === room) + step) % listed.length);
      event.preventDefault();
      if (next) go(roomLink(next.name));
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [rooms, room, thread]);
}
