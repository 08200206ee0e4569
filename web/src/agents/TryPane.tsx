import { ScrollText, X } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { periodInWords } from "../../../src/kernel/wording.ts";
import { Problem } from "../controls/Problem.tsx";
import { isTouch } from "../controls/touch.ts";
import { Conversation } from "../messages/Conversation.tsx";
import { useDirectory } from "../server/directory.ts";

interface Props {
  room: string;
  keepTranscripts: string | undefined;
  error: Error | null;
  /** Given once the form has changed since the draft was started. */
  update: (() => void) | undefined;
  close(): void;
}

/** A real conversation with the draft. Its tools run, and ask, as the published agent's will. */
export function TryPane({ room: name, keepTranscripts, error, update, close }: Props): ReactNode {
  const room = useDirectory().rooms.find((it) => it.name === name);
  const pane = useRef<HTMLElement>(null);
  const isReady = Boolean(room) && !update;
  useEffect(() => {
    if (isReady) pane.current?.querySelector<HTMLElement>(isTouch() ? "button" : ".composer textarea")?.focus();
  }, [isReady]);
  return (
    <section ref={pane} className="pane thread" aria-label="Try the draft">
      <div className="bar">
        <h2>Try the draft</h2>
        <span className="grow muted clip">Only you see it. Its tools are real.</span>
        <button type="button" className="icon" aria-label="Close the draft" onClick={close}>
          <X />
        </button>
      </div>
      {keepTranscripts && (
        <p className="banner calm">
          <ScrollText /> This draft keeps transcripts for {periodInWords(keepTranscripts)}.
        </p>
      )}
      <div role="status">
        {update && (
          <p className="banner">
            You have changed the draft.
            <button type="button" className="button small" onClick={update}>
              Try the changes
            </button>
          </p>
        )}
      </div>
      <Problem error={error} />
      {room && <Conversation room={room} />}
    </section>
  );
}
