import { type InfiniteData, type UseInfiniteQueryResult, useInfiniteQuery } from "@tanstack/react-query";
import { useEffect, useMemo, useSyncExternalStore } from "react";
import { DAY, MINUTE } from "../../../src/kernel/clock.ts";
import { parsePeriod } from "../../../src/kernel/rooms/periods.ts";
import { cache, refresh, refreshSoon } from "./cache.ts";
import type { Page, RoomEvent, ThreadSummary } from "./calls.ts";
import { live } from "./live.ts";
import { rpc } from "./rpc.ts";

/** However long a room is, only a window of it is held and drawn. It slides as the reader scrolls. */
const WINDOW = { pages: 8, eventsPerPage: 40, arrivals: 200 };

/** A room's main line, or one of its threads. */
export interface Place {
  room: string;
  thread?: number;
}

interface Bounds {
  before?: number;
  after?: number;
}

/** What the stream has brought, by room and in order. */
export const arrivals = live(new Map<string, RoomEvent[]>());

export function addArrival(event: RoomEvent): void {
  const { room, id } = event;
  const earlier = arrivals.get().get(room) ?? [];
  if (id <= (earlier.at(-1)?.id ?? 0)) return;
  const full = earlier.length >= WINDOW.arrivals;
  if (full) for (const queryKey of [["history", room], ["rooms_unread"]]) void refresh({ queryKey });
  arrivals.set(new Map(arrivals.get()).set(room, [...earlier.slice(full ? WINDOW.arrivals / 2 : 0), event]));
}

export function refreshActivity(): void {
  refreshSoon("rooms_unread", "rooms_mentions", "rooms_threads");
}

/** An event was edited, deleted or reacted to. */
export function revise(event: RoomEvent): void {
  const { room, id } = event;
  const swap = (events: RoomEvent[]): RoomEvent[] => events.map((it) => (it.id === id ? event : it));
  arrivals.set(new Map(arrivals.get()).set(room, swap(arrivals.get().get(room) ?? [])));
  for (const { queryKey, state } of cache.getQueryCache().findAll({ queryKey: ["history", room] })) {
    if (state.fetchStatus !== "idle" || state.isInvalidated) void refresh({ queryKey, exact: true });
    else
      cache.setQueryData<InfiniteData<Page>>(
        queryKey,
        (old) => old && { ...old, pages: old.pages.map((page) => ({ ...page, events: swap(page.events) })) },
      );
  }
  void refresh({ queryKey: ["rooms_read", { room, after: id - 1 }] });
  if (event.deleted || event.edited) refreshActivity();
}

export interface History {
  events: RoomEvent[];
  /** By their first message. */
  threads: Map<number, ThreadSummary>;
  /** Its next page is older, and its previous page is newer. */
  query: UseInfiniteQueryResult<unknown>;
  /** Moves the window back to where it began. */
  reset(): void;
}

/** Nothing announces that retention has deleted a message, so the window is read again when its oldest is due. */
function untilExpiry(data: InfiniteData<Page & { readAt: number }> | undefined, retention: string): number {
  const oldest = data?.pages.findLast(({ events }) => events.length > 0)?.events[0];
  const since = oldest ? Date.parse(oldest.at) : (data?.pages[0]?.readAt ?? Date.now());
  return Math.min(Math.max(since + parsePeriod(retention) - Date.now(), MINUTE), DAY);
}

/** The window begins at the newest events or, given `at`, at that one. */
export function useHistory({ room, thread }: Place, at: number | undefined, retention: string | undefined): History {
  const queryKey = useMemo(() => ["history", room, thread, at], [room, thread, at]);
  const query = useInfiniteQuery({
    queryKey,
    queryFn: async ({ pageParam: bounds }) => {
      // An arrival from before the read, which the read lacks, has expired.
      const covered = arrivals.get().get(room)?.at(-1)?.id ?? 0;
      const latest = bounds.after === undefined;
      const span = { room, thread, main: !thread, ...bounds, latest, limit: WINDOW.eventsPerPage };
      return { ...(await rpc("rooms_read", span)), covered, readAt: Date.now() };
    },
    initialPageParam: (at ? { after: at - 1 } : {}) as Bounds,
    getNextPageParam: ({ events, more }, _, { after }): Bounds | undefined =>
      after !== undefined ? { before: after + 1 } : more ? { before: events[0]?.id } : undefined,
    getPreviousPageParam: ({ events, more }, _, { after, before }): Bounds | undefined =>
      before ? { after: before - 1 } : after !== undefined && more ? { after: events.at(-1)?.id } : undefined,
    maxPages: WINDOW.pages,
    refetchInterval: ({ state }) => !!retention && untilExpiry(state.data, retention),
    refetchIntervalInBackground: true,
  });
  // A room opens at its end again, unless its window is still there.
  useEffect(
    () => () => {
      const [first] = cache.getQueryData<InfiniteData<Page, Bounds>>(queryKey)?.pageParams ?? [];
      if (first?.before || first?.after !== undefined) cache.removeQueries({ queryKey, exact: true });
    },
    [queryKey],
  );

  const arrived = useSyncExternalStore(arrivals.subscribe, () => arrivals.get().get(room));
  const { data, hasPreviousPage } = query;
  const shown = useMemo(() => {
    const pages = data?.pages.toReversed() ?? [];
    const events = pages.flatMap((page) => page.events);
    const threads = new Map(pages.flatMap((page) => page.threads ?? []).map((it) => [it.id, it]));
    const last =
      data && !hasPreviousPage
        ? Math.max(events.at(-1)?.id ?? 0, pages.at(-1)?.covered ?? 0)
        : Number.POSITIVE_INFINITY;
    for (const event of arrived ?? []) {
      if (event.thread === thread && event.id > last) events.push(event);
      if (thread || !event.thread || event.type !== "message") continue;
      const known = threads.get(event.thread) ?? { id: event.thread, replies: 0, last: 0 };
      if (event.id > known.last) threads.set(known.id, { id: known.id, replies: known.replies + 1, last: event.id });
    }
    return { events, threads };
  }, [data, hasPreviousPage, arrived, thread]);
  return { ...shown, query, reset: () => void cache.resetQueries({ queryKey, exact: true }) };
}
