import { type RefObject, useEffect, useLayoutEffect, useRef, useState } from "react";
import { type Counts, countsIn, markSeen, useUnread } from "../rooms/unread.ts";
import { type History, type Place, useHistory } from "../server/history.ts";
import { roomLink, useRoute } from "../shell/route.ts";
import { isOnScreen, lastOnScreen, useIsWatched } from "./seen.ts";

const AWAY_PX = 300;
/** The next page is read while this much is still left to scroll. */
const AHEAD_PX = 1200;

/** Where the reader is taken: to a message that the address names, or to the first event after their mark. */
interface Destination {
  id: number;
  isNamed: boolean;
}

interface Position extends Pick<History, "events" | "threads" | "query"> {
  /** The window begins with the first event, and ends with the newest. */
  complete: boolean;
  live: boolean;
  /** The reader has scrolled up from the end. */
  away: boolean;
  /** The message that the reader came for. */
  target: number | undefined;
  /** The reader's mark when they came to unread messages. Later ones stand under "New". */
  newAfter: number | undefined;
  onScroll(): void;
  toLatest(): void;
}

const firstUnread = (counts: Counts | undefined): Destination | undefined =>
  counts?.unread ? { id: counts.seen + 1, isNamed: false } : undefined;

/** Holds the window of a place's history, takes the reader to where they should be in it, and marks what they see. */
export function usePosition(
  place: Place,
  retention: string | undefined,
  scroller: RefObject<HTMLElement | null>,
): Position {
  const route = useRoute();
  const named = route.page === "room" && route.thread === place.thread ? route.at : undefined;
  const counts = countsIn(useUnread(), place);
  const isWatched = useIsWatched(scroller);
  const [destination, setDestination] = useState(named ? { id: named, isNamed: true } : firstUnread(counts));
  const [newAfter, setNewAfter] = useState(counts?.unread ? counts.seen : undefined);
  const [start, setStart] = useState(destination?.id);
  const [away, setAway] = useState(false);
  const { events, threads, query, reset } = useHistory(place, start, retention);
  const loaded = !!query.data;
  const [complete, live] = [loaded && !query.hasNextPage, loaded && !query.hasPreviousPage];
  const [first, last] = [events[0]?.id ?? 0, events.at(-1)?.id];

  function openWindowAt(id: number | undefined): void {
    if (id !== start) setStart(id);
    else if (loaded) reset();
  }

  function goTo(next: Destination): void {
    const isInWindow = (complete || (loaded && first <= next.id)) && (live || next.id <= (last ?? 0));
    if (!isInWindow) openWindowAt(next.id);
    setDestination(next);
  }

  // What came while nobody was looking has pushed the view along, so the reader is taken back to the first of it.
  const [before, setBefore] = useState({ named, isWatched });
  if (named !== before.named || isWatched !== before.isWatched) {
    setBefore({ named, isWatched });
    const missed = isWatched && !before.isWatched && firstUnread(counts);
    if (named && named !== before.named) goTo({ id: named, isNamed: true });
    else if (missed && !named && !away) {
      setNewAfter(missed.id - 1);
      goTo(missed);
    }
  }

  // It scrolls again once the page before the destination is there, which leaves room to put it in its place.
  const reached = useRef<Destination>(undefined);
  useLayoutEffect(() => {
    if (!destination || reached.current === destination || !loaded || !scroller.current?.clientHeight) return;
    const row = scroller.current.querySelector(destination.isNamed ? ".target" : ".fresh");
    row?.scrollIntoView({ block: destination.isNamed ? "center" : "start" });
    if (complete || first < destination.id) reached.current = destination;
  });

  /** The address names a message only while it is on screen, so that a link to it always leads back there. */
  function forgetNamed(): void {
    if (named) location.replace(roomLink(place.room, place.thread));
  }

  // The column is reversed, so it starts at the newest message and `scrollTop` counts down from 0.
  function onScroll(): void {
    const view = scroller.current;
    if (!view?.clientHeight) return;
    setAway(view.scrollTop < -AWAY_PX);
    if (reached.current === destination || !destination) {
      const seen = isWatched && lastOnScreen(view, last);
      if (seen && seen > (counts?.seen ?? place.thread ?? 0)) markSeen(place, seen);
      const target = named && view.querySelector(".target");
      if (target && !isOnScreen(target, view)) forgetNamed();
    }
    if (query.isFetching || query.isError) return;
    const once = { cancelRefetch: false };
    if (query.hasNextPage && view.scrollHeight - view.clientHeight + view.scrollTop < AHEAD_PX)
      void query.fetchNextPage(once);
    else if (query.hasPreviousPage && view.scrollTop > -AHEAD_PX) void query.fetchPreviousPage(once);
  }
  useEffect(onScroll);

  function toLatest(): void {
    forgetNamed();
    setDestination(undefined);
    if (!live) openWindowAt(undefined);
    scroller.current?.scrollTo({ top: 0 });
  }

  const target = destination?.isNamed ? destination.id : undefined;
  return { events, threads, query, complete, live, away, target, newAfter, onScroll, toLatest };
}
