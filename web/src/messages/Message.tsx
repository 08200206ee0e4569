import { MessageCircleQuestion, MessageSquare, Paperclip } from "lucide-react";
import { memo, type ReactNode } from "react";
import { Avatar } from "../controls/Avatar.tsx";
import { Time } from "../controls/Time.tsx";
import { ReceiptButton } from "../jobs/Receipt.tsx";
import type { RoomEvent } from "../server/calls.ts";
import { useAgent, useDirectory } from "../server/directory.ts";
import { roomLink } from "../shell/route.ts";
import { Markdown } from "./Markdown.tsx";
import { fileSize } from "./size.ts";

interface Props {
  event: RoomEvent;
  /** It follows on from its sender's last message, and needs no name. */
  continues: boolean;
  /** Absent inside a thread. */
  replies: number | undefined;
  /** What a job in its thread is doing. */
  threadStatus: string | undefined;
  /** Set while it is a question that waits for this person. */
  answerer: string | undefined;
}

export const Message = memo(({ event, continues, replies, threadStatus, answerer }: Props): ReactNode => {
  const { id, room, sender, text, at, attachments, kind, job } = event;
  const { me } = useDirectory();
  const agent = useAgent(sender);
  return (
    <article className={continues ? "message continues" : "message"}>
      {!continues && <Avatar name={sender} />}
      <div className={continues ? "unseen" : "byline"}>
        <strong>{sender}</strong>
        {agent && <span className="pill">agent</span>}
        <Time at={at} />
      </div>
      <Markdown text={text} />
      {attachments && (
        <div className="row">
          {attachments.map((file) => (
            <a key={file.id} className="chip" href={`/attachments/${file.id}`} download>
              <Paperclip /> <span className="clip">{file.name}</span>
              <span className="muted">{fileSize(file.size)}</span>
            </a>
          ))}
        </div>
      )}
      {answerer && (
        <p className="callout info">
          <MessageCircleQuestion />
          {answerer === me.name ? "Your next message here answers this question." : `Only ${answerer} can answer this.`}
        </p>
      )}
      {(kind === "reply" || !!replies) && (
        <div className="row after">
          {kind === "reply" && job && <ReceiptButton job={job} />}
          {!!replies && (
            <a className="link" href={roomLink(room, id)}>
              <MessageSquare /> {replies} {replies === 1 ? "reply" : "replies"}
            </a>
          )}
          {threadStatus && <span className="muted">{threadStatus}</span>}
        </div>
      )}
      {replies !== undefined && (
        <a className="icon reply" href={roomLink(room, id)} aria-label="Reply in thread" title="Reply in thread">
          <MessageSquare />
        </a>
      )}
    </article>
  );
});
