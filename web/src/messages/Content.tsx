import { EyeOff, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { formatTime } from "../controls/Time.tsx";
import type { RoomEvent } from "../server/calls.ts";
import { useAgent } from "../server/directory.ts";
import { Attachment } from "./Attachment.tsx";
import { Markdown } from "./Markdown.tsx";

/** A message's words and files, or why there are none. */
export function Content({ event }: { event: RoomEvent }): ReactNode {
  const { sender, job, text, attachments, edited, deleted, withheld } = event;
  const isTyped = !useAgent(sender) && !job;
  if (deleted || withheld) {
    return (
      <p className="placeholder">
        {deleted ? <Trash2 /> : <EyeOff />}
        {deleted ? "This message was deleted." : "This message drew on something that you may not read."}
      </p>
    );
  }
  return (
    <>
      <Markdown text={text} isTyped={isTyped} />
      {edited && (
        <p className="edited" title={formatTime(edited, "dateAndTime")}>
          (edited)
        </p>
      )}
      {attachments && (
        <div className="row attachments">
          {attachments.map((file) => (
            <Attachment key={file.id} file={file} />
          ))}
        </div>
      )}
    </>
  );
}
