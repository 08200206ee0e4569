import { type RefObject, useEffect, useState } from "react";
import { attended } from "../server/attention.ts";
import { useLive } from "../server/live.ts";
import { isCatchingUp } from "../server/news.ts";

// The one rule for what counts as seen: a message is seen once it has been on screen, in a tab that is in use, with no
// dialog over it. Everything before it in the same main line or thread then counts as seen too.

/** How much of a message must show. */
const GLIMPSE_PX = 24;
const END_PX = 4;

/** Whether someone is looking at this element. On a narrow screen, a thread or a citation takes the room's place. */
export function useIsWatched(element: RefObject<HTMLElement | null>): boolean {
  const [isShown, setShown] = useState(false);
  const [isCovered, setCovered] = useState(false);
  useEffect(() => {
    const sizes = new ResizeObserver(([entry]) => setShown(!!entry?.contentRect.height));
    if (element.current) sizes.observe(element.current);
    const checkCover = (): void => setCovered(!!document.querySelector("body > .backdrop"));
    const dialogs = new MutationObserver(checkCover);
    dialogs.observe(document.body, { childList: true });
    checkCover();
    return () => {
      sizes.disconnect();
      dialogs.disconnect();
    };
  }, [element]);
  // What a tab has missed arrives all at once, and rushes past faster than anyone can read.
  const [isAttended, isRushing] = [useLive(attended), useLive(isCatchingUp)];
  return isAttended && !isRushing && isShown && !isCovered;
}

export function isOnScreen(row: Element, scroller: HTMLElement): boolean {
  const [inner, outer] = [row.getBoundingClientRect(), scroller.getBoundingClientRect()];
  return inner.bottom > outer.top && inner.top < outer.bottom - GLIMPSE_PX;
}

/** Returns the id of the last message on screen or, at the very end, `lastEvent`, which may be a notice. */
export function lastOnScreen(scroller: HTMLElement, lastEvent: number | undefined): number | undefined {
  // The column is reversed, so `scrollTop` counts down from 0 at its end.
  if (scroller.scrollTop > -END_PX) return lastEvent;
  const row = [...scroller.querySelectorAll<HTMLElement>("[data-event]")].findLast((it) => isOnScreen(it, scroller));
  return row && Number(row.dataset.event);
}
