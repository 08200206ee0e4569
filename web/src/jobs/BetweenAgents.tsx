import type { ReactNode } from "react";
import type { RoomEvent } from "../server/calls.ts";

/** Folds away what one agent asked another, and the answer, since the asker gets the result in the end. */
export function BetweenAgents({ event, children }: { event: RoomEvent; children: ReactNode }): ReactNode {
  if (!event.delegated || event.kind === "question") return children;
  return (
    <details className="between-agents">
      <summary>{event.kind === "request" ? `Its request to ${event.jobs?.[0]?.agent}` : "Its answer"}</summary>
      {children}
    </details>
  );
}
