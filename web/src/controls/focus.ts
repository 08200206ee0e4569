/** Returns a function that lists where the focus can go once this control is removed, nearest first. */
function placesNear(control: Element): () => (HTMLElement | null | undefined)[] {
  const conversation = control.closest(".conversation");
  const parts = conversation ? [".card", "article"] : [".card", "li", "section"];
  const around = parts.map((part) => control.closest<HTMLElement>(part));
  return () => [
    ...around,
    // In a box that holds a draft, one more Enter would send it.
    conversation?.querySelector(".composer textarea:placeholder-shown"),
    conversation?.querySelector(".composer"),
    document.querySelector("main"),
  ];
}

/**
 * Keeps the keyboard's place when a button that a key pressed goes away, as Approve, Stop, Retry and Publish do. The
 * focus moves to the card or row that held it, or else to the composer or the page. Dialogs see to their own focus.
 */
export function keepKeyboardFocus(): void {
  let watched: { control: Element; places: ReturnType<typeof placesNear> } | undefined;
  const observer = new MutationObserver(() => {
    if (!watched || watched.control.isConnected) return;
    const place = watched.places().find((it) => it?.isConnected);
    stop();
    if (!place || document.activeElement !== document.body) return;
    if (place.tabIndex < 0) place.tabIndex = -1;
    place.focus({ preventScroll: true });
    // That may go too, as a page's placeholder does once the page has loaded.
    watch(place);
  });
  function watch(control: Element): void {
    watched = { control, places: placesNear(control) };
    observer.observe(document.body, { childList: true, subtree: true });
  }
  function stop(): void {
    watched = undefined;
    observer.disconnect();
  }
  // `detail` is 0 for a click that a key made.
  function onClick({ detail, target }: MouseEvent): void {
    if (detail > 0 || !(target instanceof HTMLButtonElement) || target.closest("[role=dialog]")) return;
    if (document.activeElement) watch(document.activeElement);
  }

  addEventListener("click", onClick, { capture: true });
  addEventListener("focusin", stop);
  addEventListener("pointerdown", stop);
}
