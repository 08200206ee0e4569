import { useEffect } from "react";
import { inOrder, wantsAttention } from "../rooms/naming.ts";
import { useUnread } from "../rooms/unread.ts";
import { useDirectory } from "../server/directory.ts";
import { overlay } from "./overlay.ts";
import { go, roomLink, useRoute } from "./route.ts";

/** The keys that work on every page. */
export function Shortcuts(): null {
  const { me, rooms } = useDirectory();
  const unread = useUnread();
  const route = useRoute();
  const { room, thread } = route.page === "room" ? route : {};
  useEffect(() => {
    function onKey(event: KeyboardEvent): void {
      if (event.defaultPrevented || event.isComposing) return;
      if (event.key === "Escape" && room && thread) go(roomLink(room));
      const opens = (event.ctrlKey || event.metaKey) && ({ k: "palette", "/": "keys" } as const)[event.key];
      const step = event.altKey && { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (opens || step) event.preventDefault();
      if (opens) overlay.set(overlay.get() === opens ? undefined : opens);
      if (!step) return;
      const listed = inOrder(rooms, me).filter(
        (it) => !event.shiftKey || it.name === room || wantsAttention(it, unread.get(it.name)),
      );
      const next = listed.at((listed.findIndex(({ name }) => name === room) + step) % listed.length);
      if (next) go(roomLink(next.name));
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [me, rooms, unread, room, thread]);
  return null;
}
