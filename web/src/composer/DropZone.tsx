import { Paperclip } from "lucide-react";
import { type DragEvent, type ReactNode, useState } from "react";
import type { Live } from "../server/live.ts";
import type { Unsent } from "./unsent.ts";
import { attach } from "./uploads.ts";

/** Files that are dropped anywhere on a conversation go to its message box, if it has one. */
export function DropZone(props: { room: string; unsent: Live<Unsent>; children: ReactNode }): ReactNode {
  const { room, unsent, children } = props;
  const [isOver, setOver] = useState(false);
  const boxIn = (event: DragEvent): HTMLElement | null => event.currentTarget.querySelector(".composer textarea");

  function onDragOver(event: DragEvent): void {
    if (!event.dataTransfer.types.includes("Files") || !boxIn(event)) return;
    event.preventDefault();
    setOver(true);
  }

  function onDrop(event: DragEvent): void {
    setOver(false);
    if (event.dataTransfer.files.length === 0 || !boxIn(event)) return;
    event.preventDefault();
    attach(room, unsent, [...event.dataTransfer.files]);
    boxIn(event)?.focus();
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the keyboard's way is the Attach files button
    <div
      className="conversation"
      onDragOver={onDragOver}
      onDragLeave={({ currentTarget, relatedTarget }) =>
        currentTarget.contains(relatedTarget as Node) || setOver(false)
      }
      onDrop={onDrop}
    >
      {children}
      {isOver && (
        <p className="drop-here">
          <Paperclip /> Drop files to attach them
        </p>
      )}
    </div>
  );
}
