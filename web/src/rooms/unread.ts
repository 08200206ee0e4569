import { useEffect, useMemo, useRef } from "react";
import { mentionsIn } from "../../../src/kernel/rooms/mentions.ts";
import { attended } from "../server/attention.ts";
import { useRead } from "../server/cache.ts";
import type { Unread } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { arrivals } from "../server/history.ts";
import { live, useLive } from "../server/live.ts";
import { rpc } from "../server/rpc.ts";

const STORE_AFTER_MS = 1000;

/** The last event of each room that this tab has shown. The server hears of it a little later. */
const marks = live(new Map<string, number>());

/** The stored counts, with what has arrived and been seen since. Outside a shared room, all is meant for the reader. */
export function useUnread(): Map<string, Unread> {
  const { me, rooms } = useDirectory();
  // Another device may have read on.
  const { data } = useRead("rooms_unread", {}, { refetchOnWindowFocus: "always" });
  const [arrived, marked] = [useLive(arrivals), useLive(marks)];
  return useMemo(() => {
    const current = (stored: Unread): Unread => {
      const { room } = stored;
      const seen = Math.max(stored.seen, marked.get(room) ?? 0);
      const base = seen >= stored.newest ? { unread: 0, mentions: 0 } : stored;
      const later = (arrived.get(room) ?? []).filter(({ id }) => id > Math.max(seen, stored.newest));
      const news = later.filter(({ type, sender, deleted }) => type === "message" && sender !== me.name && !deleted);
      const naming = news.filter(({ text }) => mentionsIn(text, (name) => name === me.name).includes(me.name));
      const unread = base.unread + news.length;
      const personal = rooms.some((it) => it.name === room && (it.direct || it.agent) && !it.muted);
      const mentions = personal ? unread : base.mentions + naming.length;
      return { room, seen, newest: later.at(-1)?.id ?? stored.newest, unread, mentions, threads: [] };
    };
    return new Map(data?.rooms.map((stored) => [stored.room, current(stored)]));
  }, [data, arrived, marked, me, rooms]);
}

/** The room's counts when the reader came to it, or last looked away. */
export type Visit = Pick<Unread, "seen" | "unread">;

/** Marks the room as seen while its end is on screen, and someone is there. */
export function useSeen(room: string, atEnd: boolean): Visit | undefined {
  const now = useUnread().get(room);
  const reading = useLive(attended) && atEnd;
  const visit = useRef<Visit>(undefined);
  if (!visit.current || (now?.unread && !attended.get())) visit.current = now;
  const due = now && reading && now.newest > now.seen ? now.newest : undefined;
  useEffect(() => {
    if (due) mark(room, due);
  }, [room, due]);
  return visit.current;
}

/** For each thread that this tab has opened, the last reply that it showed. */
export const threadsSeen = live(new Map<number, number>());

export function useThreadSeen(thread: number | undefined, last: number | undefined): void {
  useEffect(() => {
    if (thread && last && last > (threadsSeen.get().get(thread) ?? 0))
      threadsSeen.set(new Map(threadsSeen.get()).set(thread, last));
  }, [thread, last]);
}

const resting = new Set<string>();

/** The first mark is stored at once, and a run of them once a second. */
function mark(room: string, id: number): void {
  marks.set(new Map(marks.get()).set(room, id));
  if (resting.has(room)) return;
  resting.add(room);
  // If it fails, the next mark covers it.
  rpc("rooms_seen", { room, id }).catch(() => {});
  setTimeout(() => {
    resting.delete(room);
    const latest = marks.get().get(room) ?? id;
    if (latest > id) mark(room, latest);
  }, STORE_AFTER_MS);
}
