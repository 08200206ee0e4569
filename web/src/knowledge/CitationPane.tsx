import { BookOpen, Maximize2, X } from "lucide-react";
import type { KeyboardEvent, ReactNode } from "react";
import { Passage, usePassage } from "./Passage.tsx";

/** A cited passage, beside the answer that cites it. */
export default function CitationPane({ id, close }: { id: string; close(): void }): ReactNode {
  const [title, reading] = usePassage(id);

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== "Escape") return;
    // Otherwise the thread would close too.
    event.preventDefault();
    close();
  }

  return (
    <section className="citation" aria-label="Citation" tabIndex={-1} ref={takeFocus} onKeyDown={onKeyDown}>
      <div className="bar">
        <BookOpen />
        <h2 className="grow clip" title={title}>
          {title.replace(/^.*\/(?=.)/, "")}
        </h2>
        <a className="icon" href={`#/passages/${id}`} aria-label="Open as a page" title="Open as a page">
          <Maximize2 />
        </a>
        <button type="button" className="icon" aria-label="Close citation" onClick={close}>
          <X />
        </button>
      </div>
      <Passage reading={reading} />
    </section>
  );
}

function takeFocus(pane: HTMLElement | null): void {
  pane?.focus();
}
