import { type ReactNode, useState } from "react";
import { CopyButton } from "../controls/CopyButton.tsx";
import { Thumbs } from "../evals/Thumbs.tsx";
import { TranscriptLink } from "../evals/TranscriptLink.tsx";
import type { RoomEvent } from "../server/calls.ts";
import { Fold } from "./Fold.tsx";
import { Reasoning, useReasoning } from "./Reasoning.tsx";
import { ReceiptButton } from "./Receipt.tsx";
import { Steps } from "./Steps.tsx";

/** Under an agent's reply: how it came about, folded away until someone asks. */
export function ReplyFooter({ job, event }: { job: string; event: RoomEvent }): ReactNode {
  const [showsSteps, showSteps] = useState(false);
  const [showsReasoning, showReasoning] = useState(false);
  const reasoning = useReasoning(job);
  return (
    <>
      <div className="row after">
        <ReceiptButton job={job} />
        <TranscriptLink job={job} agent={event.sender} />
        <Fold label="Steps" isOpen={showsSteps} toggle={showSteps} />
        {reasoning && <Fold label="Reasoning" isOpen={showsReasoning} toggle={showReasoning} />}
        {event.text && !event.withheld && <CopyButton label="Copy answer" text={event.text} />}
        <Thumbs event={event} />
      </div>
      {showsSteps && <Steps job={job} agent={event.sender} />}
      {showsReasoning && <Reasoning text={reasoning} />}
    </>
  );
}
