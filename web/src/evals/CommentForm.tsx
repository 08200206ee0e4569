import "./evals.css";
import type { ReactNode } from "react";
import { ActionForm } from "../controls/Action.tsx";
import type { Edit } from "../controls/changes.ts";
import type { Fields } from "../controls/fields.ts";
import { Lines, Tick } from "../controls/Inputs.tsx";
import { change } from "../server/cache.ts";
import type { Result, RoomEvent } from "../server/calls.ts";
import { useAgent, useDirectory } from "../server/directory.ts";
import { rpc } from "../server/rpc.ts";
import { rate } from "./rate.ts";

interface Props {
  event: RoomEvent;
  own: Result<"rooms_ratings">["ratings"][number];
  close(): void;
}

export function CommentForm({ event: { room, sender, job }, own, close }: Props): ReactNode {
  const isPrivate = !!useDirectory().rooms.find(({ name }) => name === room)?.agent;
  const keepsTranscripts = !!useAgent(sender)?.keepTranscripts;

  async function send({ share, transcript }: Fields, { changed }: Edit): Promise<void> {
    await rate({ ...own, room }, { ...("comment" in changed && { comment: changed.comment }), share: !!share });
    if (!transcript || !job) return;
    const { owners, sharedWith, sharesNotes } = await rpc("jobs_transcript", { id: job });
    await change("jobs_share", { id: job, people: [...sharedWith, ...owners], notes: sharesNotes }, "jobs_transcript");
  }
  return (
    <ActionForm action="Send" run={send} close={close}>
      <Lines
        label="Comment"
        name="comment"
        className="sentences"
        maxLength={4000}
        spellCheck
        defaultValue={own.comment}
      />
      {isPrivate ? (
        <Tick
          name="share"
          label="Let the owners read my name, this comment, my request and the answer"
          hint="Otherwise they see only the thumb."
          defaultChecked={own.share || !own.comment}
        />
      ) : (
        <p className="muted">The owners who are in this room can read it. Any other owner sees only the thumb.</p>
      )}
      {isPrivate && keepsTranscripts && (
        <Tick
          name="transcript"
          label="Share the transcript too"
          hint="It holds the earlier part of this conversation."
        />
      )}
    </ActionForm>
  );
}
