import { createContext, lazy, type ReactNode, Suspense, useState } from "react";
import { Boundary } from "../controls/Boundary.tsx";
import { Problem } from "../controls/Problem.tsx";

const CitationPane = lazy(() => import("../knowledge/CitationPane.tsx"));

export interface Citation {
  passage: string;
  /** It gets the focus back. */
  link: HTMLElement;
}

/** Opens a passage beside the messages. It is absent outside a conversation. */
export const OpenCitation = createContext<((citation: Citation) => void) | undefined>(undefined);

export function WithCitations({ children }: { children: ReactNode }): ReactNode {
  const [citation, open] = useState<Citation>();

  function close(): void {
    open(undefined);
    // On a narrow screen the link is hidden until the pane has gone.
    requestAnimationFrame(() => citation?.link.focus());
  }

  return (
    <div className="beside">
      <OpenCitation value={open}>{children}</OpenCitation>
      {citation && (
        <Boundary fallback={<Problem error={new Error("The passage cannot be shown. Reload the page.")} />}>
          <Suspense>
            <CitationPane key={citation.passage} id={citation.passage} close={close} />
          </Suspense>
        </Boundary>
      )}
    </div>
  );
}
