import * as Radix from "@radix-ui/react-dialog";
import { X } from "lucide-react";
import { type ReactElement, type ReactNode, useRef, useState } from "react";
import { isTouch } from "./touch.ts";

interface Props {
  title: string;
  /** Without one it is open from the start, and `closed` must take it away. */
  trigger?: ReactElement;
  closed?(): void;
  /** `start` and `end` make it a sheet along that edge. */
  at?: "centre" | "start" | "end";
  /** Rendered only while it is open. */
  children(close: () => void): ReactNode;
}

/** Returns an element and those around it, as far as its page or dialog. */
function outwardsFrom(element: Element | null): HTMLElement[] {
  if (!(element instanceof HTMLElement) || element === document.body) return [];
  const parent = element.parentElement;
  return [element, ...(parent?.closest("main, aside, [role=dialog]") ? outwardsFrom(parent) : [])];
}

export function Dialog({ title, trigger, closed, at = "centre", children }: Props): ReactNode {
  const [open, show] = useState(!trigger);
  const button = useRef<HTMLButtonElement>(null);
  /** Where the focus can go back to: the control that opened it, and then each part of the page around that. */
  const waysBack = useRef(trigger ? [] : outwardsFrom(document.activeElement));
  // A stray click outside must not throw away what was entered, or a secret that came back. The palette, which has no trigger, holds nothing to lose.
  const hasEntries = useRef(false);
  function setOpen(next: boolean): void {
    hasEntries.current = false;
    if (next) waysBack.current = outwardsFrom(button.current);
    show(next);
    if (!next) closed?.();
  }
  // Radix gives the focus back to a trigger alone. A page that the dialog led to may have taken it already.
  function refocus(): void {
    // The action may have removed or hidden its own button. The next Tab then goes on from there, not from the top.
    for (const place of waysBack.current) {
      if (document.activeElement !== document.body) return;
      if (place.tabIndex < 0) place.tabIndex = -1;
      place.focus({ preventScroll: true });
    }
  }
  // The palette, which has no trigger, is there to be typed in.
  function holdKeyboard(event: Event): void {
    if (!trigger || !isTouch()) return;
    event.preventDefault();
    (event.target as HTMLElement).focus();
  }
  return (
    <Radix.Root open={open} onOpenChange={setOpen}>
      {trigger && (
        <Radix.Trigger asChild ref={button}>
          {trigger}
        </Radix.Trigger>
      )}
      {open && (
        <Radix.Portal>
          {/* Radix's own overlay adds a style element, which the content security policy refuses. */}
          <div className="backdrop" aria-hidden onClick={() => (trigger && hasEntries.current) || setOpen(false)} />
          <Radix.Content
            className={`dialog ${at}`}
            aria-describedby={undefined}
            onInput={() => (hasEntries.current = true)}
            onSubmit={() => (hasEntries.current = true)}
            // The backdrop closes it instead, on a whole click. Radix would do so on the second press of a double click.
            onInteractOutside={(event) => event.preventDefault()}
            onOpenAutoFocus={holdKeyboard}
            onCloseAutoFocus={refocus}
          >
            <Radix.Title>{title}</Radix.Title>
            {children(() => setOpen(false))}
            <Radix.Close className="icon close" aria-label="Close">
              <X />
            </Radix.Close>
          </Radix.Content>
        </Radix.Portal>
      )}
    </Radix.Root>
  );
}
