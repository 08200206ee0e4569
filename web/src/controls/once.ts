import { type UseMutationOptions, type UseMutationResult, useMutation } from "@tanstack/react-query";
import { useCallback, useState } from "react";

/**
 * Runs an action once: `useMutation`, except that a call is ignored while one with the same input is under way. Calls
 * with other inputs go ahead, so that a slow link does not hold up the next row of a list.
 */
export function useAction<Result, Input = void>(
  run: (input: Input) => Promise<Result>,
  options?: Omit<UseMutationOptions<Result, Error, Input>, "mutationFn">,
): UseMutationResult<Result, Error, Input> {
  const mutation = useMutation({ ...options, mutationFn: run });
  const [underWay] = useState(() => new Map<string, Promise<Result>>());
  const start = mutation.mutateAsync;
  const mutateAsync: typeof start = useCallback(
    (...call) => {
      const key = JSON.stringify(call[0], (_, value) => (value instanceof File ? [value.name, value.size] : value));
      const running = underWay.get(key) ?? start(...call).finally(() => underWay.delete(key));
      underWay.set(key, running);
      return running;
    },
    [start, underWay],
  );
  // A failure is reported as the mutation's `error`.
  const mutate: typeof mutation.mutate = useCallback(
    (...call) => void mutateAsync(...call).catch(() => {}),
    [mutateAsync],
  );
  return { ...mutation, mutate, mutateAsync };
}

const CONTROLS = "button, a[href], [role=option], [role=menuitem], .backdrop";
/** Clicks or taps this close in time and place are one gesture. Nobody reads a control and chooses it that quickly. */
const REPEAT = { ms: 350, pixels: 24 };

/**
 * Drops the rest of a double click, a double tap or a held Enter, anywhere in the app. By then its start has opened a
 * dialog or moved a list, and the rest would act on whatever has taken the control's place. A press somewhere else
 * always counts, and so does each new press of a key.
 */
export function ignoreRepeatedPresses(): void {
  const capture = { capture: true };
  /** The last click that counted, if it was on a control and no key has been pressed since. */
  let last: MouseEvent | undefined;
  let isFinger = false;

  function drop(event: Event): void {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
  // `detail` counts clicks in a row, and is 0 for a click that a key made. Phones count taps each in their own way.
  function isRepeat(event: MouseEvent): boolean {
    if (!last?.detail || !event.detail) return false;
    if (Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) >= REPEAT.pixels) return false;
    const isQuick = event.timeStamp - last.timeStamp < REPEAT.ms;
    // A mouse's double click is as slow as its owner has set it. Whoever clicks on after it means to.
    return isFinger ? isQuick : event.detail === 2 || (event.detail > 2 && isQuick);
  }
  function onClick(event: MouseEvent): void {
    if (!event.isTrusted) return;
    if (isRepeat(event)) drop(event);
    else last = event.target instanceof Element && event.target.closest(CONTROLS) ? event : undefined;
  }
  function onKey(event: KeyboardEvent): void {
    if (event.key === "Enter" && event.repeat && last?.detail === 0) drop(event);
    else last = undefined;
  }

  addEventListener("pointerdown", ({ pointerType }) => (isFinger = pointerType === "touch"), capture);
  addEventListener("mousedown", (event) => isRepeat(event) && drop(event), capture);
  addEventListener("click", onClick, capture);
  addEventListener("keydown", onKey, capture);
}
