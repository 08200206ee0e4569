import { useMemo } from "react";
import { isMentioned } from "../../../src/kernel/rooms/mentions.ts";
import { cache, refresh, useRead } from "../server/cache.ts";
import type { Result, RoomEvent, Unread } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { arrivals, type Place } from "../server/history.ts";
import { live, useLive } from "../server/live.ts";
import { rpc } from "../server/rpc.ts";
import { wantsAttention } from "./naming.ts";

const STORE_AFTER_MS = 1000;

/** What is unread in a room's main line, or in one thread. */
export type Counts = Unread["main"];

/** The last event of each place that this tab has shown. The server hears of it a little later. */
const marks = live(new Map<string, number>());

const keyOf = ({ room, thread }: Place): string => `${room} ${thread ?? ""}`;
const total = (all: Counts[], field: "unread" | "mentions"): number => all.reduce((sum, it) => sum + it[field], 0);

function useStored(): ReturnType<typeof useRead<"rooms_unread">> {
  // Another device may have read on.
  return useRead("rooms_unread", {}, { refetchOnWindowFocus: "always" });
}

/** The stored counts, with what has arrived and been seen since. Outside a shared room, all is meant for the reader. */
export function useUnread(): Map<string, Unread> {
  const { me, rooms } = useDirectory();
  const { data } = useStored();
  const [arrived, marked] = [useLive(arrivals), useLive(marks)];
  return useMemo(() => {
    function updated(place: Place, stored: Counts): Counts {
      const seen = Math.max(stored.seen, marked.get(keyOf(place)) ?? 0);
      const base = seen >= stored.newest ? { unread: 0, mentions: 0 } : stored;
      const later = (arrived.get(place.room) ?? []).filter(
        ({ id, thread }) => thread === place.thread && id > Math.max(seen, stored.newest),
      );
      const news = later.filter(({ type, sender, deleted }) => type === "message" && sender !== me.name && !deleted);
      const unread = base.unread + news.length;
      const isPersonal = rooms.some((it) => it.name === place.room && (it.direct || it.agent) && !it.muted);
      const mentions = base.mentions + news.filter(({ text }) => isMentioned(me.name, text)).length;
      return { seen, newest: later.at(-1)?.id ?? stored.newest, unread, mentions: isPersonal ? unread : mentions };
    }

    function inRoom(stored: Unread): Unread {
      const { room } = stored;
      const main = updated({ room }, stored.main);
      const threads = stored.threads.map((it) => ({ ...it, ...updated({ room, thread: it.thread }, it) }));
      const all = [main, ...threads];
      const [unread, mentions] = [total(all, "unread"), total(all, "mentions")];
      const newest = Math.max(...all.map((it) => it.newest));
      return { room, seen: main.seen, newest, unread, mentions, main, threads };
    }
    const archived = new Set(rooms.filter((room) => room.archived).map(({ name }) => name));
    return new Map(
      data?.rooms.filter(({ room }) => !archived.has(room)).map((stored) => [stored.room, inRoom(stored)]),
    );
  }, [data, arrived, marked, me, rooms]);
}

/** Returns nothing for a thread that is read, or is not followed. */
export function countsIn(unread: Map<string, Unread>, { room, thread }: Place): Counts | undefined {
  const inRoom = unread.get(room);
  return thread ? inRoom?.threads.find((it) => it.thread === thread) : inRoom?.main;
}

export function isUnseen(unread: Map<string, Unread>, message: Place & Pick<RoomEvent, "id">): boolean {
  const counts = countsIn(unread, message);
  return !!counts?.unread && message.id > counts.seen;
}

/** False until the first counts have come, or have failed to. */
export function useHasCounts(): boolean {
  return !useStored().isPending;
}

/** The number beside "Mentions and threads": mentions in main lines, and threads with new replies. */
export function useActivityCount(): number {
  const { rooms } = useDirectory();
  const isShared = (name: string): boolean => rooms.some((it) => it.name === name && !it.direct && !it.agent);
  const newThreads = ({ room, threads }: Unread): number =>
    threads.filter((counts) => rooms.some((it) => it.name === room && wantsAttention(it, counts))).length;
  return [...useUnread().values()]
    .map((it) => (isShared(it.room) ? it.main.mentions : 0) + newThreads(it))
    .reduce((sum, count) => sum + count, 0);
}

const resting = new Set<string>();

/** Moves a place's mark forward. The first mark is stored at once, and a run of them once a second. */
export function markSeen(place: Place, id: number): void {
  const key = keyOf(place);
  if (id <= (marks.get().get(key) ?? 0)) return;
  marks.set(new Map(marks.get()).set(key, id));
  if (!resting.has(key)) void storeMark(place);
}

async function storeMark(place: Place): Promise<void> {
  const key = keyOf(place);
  const id = marks.get().get(key) ?? 0;
  resting.add(key);
  // If it fails, the next mark covers it.
  await rpc("rooms_seen", { ...place, main: !place.thread, id }).catch(() => {});
  // The tab cannot tell how many of the counted messages are left when only some were seen.
  const stored = cache.getQueryData<Result<"rooms_unread">>(["rooms_unread", {}])?.rooms ?? [];
  const counts = countsIn(new Map(stored.map((it) => [it.room, it])), place);
  if (counts?.unread && id < counts.newest) void refresh({ queryKey: ["rooms_unread"] });
  setTimeout(() => {
    resting.delete(key);
    if ((marks.get().get(key) ?? 0) > id) void storeMark(place);
  }, STORE_AFTER_MS);
}
