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
const REPEAT_MS = 350;
const FINGER_PIXELS = 24;

/**
 * Drops the second half of a double click, a double tap or a doubled Enter, anywhere in the app. By then the first half
 * has opened a dialog or moved a list, and the second would act on whatever has taken the control's place.
 */
export function ignoreRepeatedPresses(): void {
  const capture = { capture: true };
  /** The last click, if it was on a control and nothing has been typed since. */
  let last: MouseEvent | undefined;
  let isFinger = false;

  const isRecent = (event: Event, earlier: Event): boolean => event.timeStamp - earlier.timeStamp < REPEAT_MS;
  function drop(event: Event): void {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
  // `detail` counts a mouse's clicks in a row, and is 0 for a click that a key made. Not every phone counts taps.
  function isRepeat(event: MouseEvent): boolean {
    if (!last?.detail || !event.detail) return false;
    const distance = Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY);
    return event.detail > 1 || (isFinger && isRecent(event, last) && distance < FINGER_PIXELS);
  }
  function onClick(event: MouseEvent): void {
    if (!event.isTrusted) return;
    if (isRepeat(event)) drop(event);
    else last = event.target instanceof Element && event.target.closest(CONTROLS) ? event : undefined;
  }
  function onKey(event: KeyboardEvent): void {
    if (event.key === "Enter" && last?.detail === 0 && (event.repeat || isRecent(event, last))) drop(event);
    else last = undefined;
  }

  addEventListener("pointerdown", ({ pointerType }) => (isFinger = pointerType === "touch"), capture);
  addEventListener("mousedown", (event) => isRepeat(event) && drop(event), capture);
  addEventListener("click", onClick, capture);
  addEventListener("keydown", onKey, capture);
  addEventListener("input", () => (last = undefined), capture);
}
