import { ChevronDown, ChevronRight } from "lucide-react";
import type { ReactNode } from "react";

/** The button that shows or hides a folded part of a job. */
export function Fold(props: { label: string; isOpen: boolean; toggle(isOpen: boolean): void }): ReactNode {
  const { label, isOpen, toggle } = props;
  return (
    <button type="button" className="link quiet" aria-expanded={isOpen} onClick={() => toggle(!isOpen)}>
      {label} {isOpen ? <ChevronDown /> : <ChevronRight />}
    </button>
  );
}
