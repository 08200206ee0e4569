import { useEffect, useSyncExternalStore } from "react";
import { arrivals } from "../server/history.ts";

/** For each room, the last event that arrived while it was on screen. It lasts as long as the page. */
const seen = new Map<string, number>();

const newestIn = (room: string): number => arrivals.get().get(room)?.at(-1)?.id ?? 0;

export function useSeen(room: string): void {
  useEffect(() => {
    const mark = (): void => void seen.set(room, newestIn(room));
    mark();
    return arrivals.subscribe(mark);
  }, [room]);
}

export function useUnread(room: string): boolean {
  return useSyncExternalStore(arrivals.subscribe, () => newestIn(room) > (seen.get(room) ?? 0));
}
