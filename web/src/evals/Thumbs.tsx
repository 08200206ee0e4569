import { ThumbsDown, ThumbsUp } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Dialog } from "../controls/Dialog.tsx";
import { useAction } from "../controls/once.ts";
import { Problem } from "../controls/Problem.tsx";
import { useRead } from "../server/cache.ts";
import type { RoomEvent } from "../server/calls.ts";
import { useAgent } from "../server/directory.ts";
import { onDemand } from "../shell/on-demand.tsx";
import { rate } from "./rate.ts";

const CommentForm = onDemand(async () => (await import("./CommentForm.tsx")).CommentForm);

const THUMBS = [
  ["up", "Good answer", ThumbsUp],
  ["down", "Bad answer", ThumbsDown],
] as const;

/** Rates a reply at one press. A second press on the same thumb takes the rating back. */
export function Thumbs({ event }: { event: RoomEvent }): ReactNode {
  const { room, id, sender } = event;
  const agent = useAgent(sender);
  const own = useRead("rooms_ratings", { room }).data?.ratings.find((it) => it.id === id);
  const { mutate, error } = useAction((rating: "up" | "down" | null) => rate({ room, id, rating }, { rating }));
  const [isCommenting, setCommenting] = useState(false);
  if (!agent || event.withheld) return null;
  return (
    <>
      {THUMBS.map(([rating, label, Icon]) => (
        <button
          key={rating}
          type="button"
          className="icon thumb"
          aria-label={label}
          title={label}
          aria-pressed={rating === own?.rating}
          onClick={() => mutate(rating === own?.rating ? null : rating)}
        >
          <Icon />
        </button>
      ))}
      {own && (
        <button type="button" className="link" onClick={() => setCommenting(true)}>
          {own.comment ? "Change your comment" : "Say why"}
        </button>
      )}
      {own && isCommenting && (
        <Dialog title={`Tell ${sender}'s owners why`} closed={() => setCommenting(false)}>
          {(close) => <CommentForm event={event} own={own} close={close} />}
        </Dialog>
      )}
      <Problem error={error} />
    </>
  );
}
