import { type UseInfiniteQueryResult, useInfiniteQuery } from "@tanstack/react-query";
import { useMemo, useSyncExternalStore } from "react";
import { refresh } from "./cache.ts";
import type { RoomEvent } from "./calls.ts";
import { live } from "./live.ts";
import { rpc } from "./rpc.ts";

const MOST_ARRIVALS = 1000;

/** A room's main line, or one of its threads. */
export interface Place {
  room: string;
  thread?: number;
}

/** What the stream has brought, by room and in order. */
export const arrivals = live(new Map<string, RoomEvent[]>());

export function addArrival(event: RoomEvent): void {
  const { room, id } = event;
  const earlier = arrivals.get().get(room) ?? [];
  if (id <= (earlier.at(-1)?.id ?? 0)) return;
  const full = earlier.length >= MOST_ARRIVALS;
  if (full) void refresh({ queryKey: ["history", room] });
  arrivals.set(new Map(arrivals.get()).set(room, [...earlier.slice(full ? MOST_ARRIVALS / 2 : 0), event]));
}

export interface History {
  events: RoomEvent[];
  query: UseInfiniteQueryResult<unknown>;
}

/** The pages that were read, then what has arrived since. A room's history includes its threads. */
export function useHistory({ room, thread }: Place): History {
  const query = useInfiniteQuery({
    queryKey: ["history", room, thread],
    queryFn: ({ pageParam: before }) => rpc("rooms_read", { room, thread, before, latest: true }),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: ({ events, more }) => (more ? events[0]?.id : undefined),
  });
  const arrived = useSyncExternalStore(arrivals.subscribe, () => arrivals.get().get(room));
  const events = useMemo(() => {
    if (!query.data) return [];
    const read = query.data.pages.toReversed().flatMap((page) => page.events);
    const last = read.at(-1)?.id ?? 0;
    return [...read, ...(arrived ?? []).filter((event) => event.id > last && (!thread || event.thread === thread))];
  }, [query.data, arrived, thread]);
  return { events, query };
}
