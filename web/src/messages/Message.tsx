import { MessageCircleQuestion, MessageSquare, Zap } from "lucide-react";
import { type KeyboardEvent, memo, type ReactNode, useRef, useState } from "react";
import type { Unsent } from "../composer/unsent.ts";
import { Avatar } from "../controls/Avatar.tsx";
import { Name } from "../controls/Name.tsx";
import { Time } from "../controls/Time.tsx";
import { BetweenAgents } from "../jobs/BetweenAgents.tsx";
import { ReplyFooter } from "../jobs/ReplyFooter.tsx";
import { PinnedBy } from "../rooms/Pin.tsx";
import type { Room, RoomEvent } from "../server/calls.ts";
import { useAgent, useDirectory } from "../server/directory.ts";
import type { Live } from "../server/live.ts";
import { go, roomLink } from "../shell/route.ts";
import { Actions, type Asking } from "./Actions.tsx";
import { Content } from "./Content.tsx";
import { EditForm } from "./EditForm.tsx";
import { Reactions } from "./Reactions.tsx";
import { rightsOver } from "./rights.ts";

interface Props {
  room: Room;
  event: RoomEvent;
  /** It follows on from its sender's last message, and needs no name. */
  continues: boolean;
  /** Absent inside a thread. */
  replies: number | undefined;
  newReplies: boolean;
  /** What a job in its thread is doing. */
  threadStatus: string | undefined;
  /** Set while it is a question that waits for this person. */
  answerer: string | undefined;
  target: boolean;
  /** Tab stops at this one, and the arrows lead to the others. */
  last: boolean;
  /** Set while it is being edited, to where the new text is kept. */
  editing: Live<Unsent> | undefined;
  edit(message: RoomEvent | undefined): void;
}

export const Message = memo((props: Props): ReactNode => {
  const { room, event, continues, replies, newReplies, threadStatus, answerer, target, last, editing, edit } = props;
  const { id, sender, at, kind, job, trigger } = event;
  const isFollowUp = trigger?.startsWith("trg_");
  const { me } = useDirectory();
  const agent = useAgent(sender);
  const article = useRef<HTMLElement>(null);
  const [hovered, setHovered] = useState(false);
  const [focused, setFocused] = useState(false);
  const [asking, ask] = useState<Asking>();
  const rights = rightsOver(event, room, me);
  const toComposer = (): void =>
    article.current?.closest(".conversation")?.querySelector<HTMLElement>(".composer textarea")?.focus();

  function step(by: number): void {
    const all = [...(article.current?.parentElement?.querySelectorAll<HTMLElement>("[data-event]") ?? [])];
    const next = all[all.indexOf(article.current as HTMLElement) + by];
    if (next) next.focus();
    else if (by > 0) toComposer();
  }

  function onKeyDown(key: KeyboardEvent): void {
    if (key.target !== article.current || key.ctrlKey || key.metaKey || key.altKey) return;
    const actions: Record<string, false | (() => void)> = {
      ArrowUp: () => step(-1),
      ArrowDown: () => step(1),
      Escape: toComposer,
      t: replies !== undefined && (() => go(roomLink(room.name, id))),
      r: rights.react && (() => ask("emoji")),
      e: rights.edit && (() => edit(event)),
      Delete: rights.remove && (() => ask("delete")),
      Backspace: rights.remove && (() => ask("delete")),
    };
    const action = actions[key.key];
    if (!action) return;
    key.preventDefault();
    action();
  }

  return (
    <article
      ref={article}
      className={["message", continues && "continues", target && "target"].filter(Boolean).join(" ")}
      data-event={id}
      tabIndex={last ? 0 : -1}
      onKeyDown={onKeyDown}
      onPointerEnter={({ pointerType }) => setHovered(pointerType === "mouse")}
      onPointerLeave={() => setHovered(false)}
      onFocus={() => setFocused(true)}
      onBlur={({ currentTarget, relatedTarget }) => setFocused(currentTarget.contains(relatedTarget))}
    >
      {!continues && <Avatar name={sender} />}
      <div className={continues ? "unseen" : "byline"}>
        <strong className="clip">
          <Name handle={sender} withHandle />
        </strong>
        {agent && <span className="pill">agent</span>}
        {kind === "partial" && <span className="pill warn">cut off</span>}
        {event.steers && <span className="pill">added to the request</span>}
        {isFollowUp && (
          <span className="pill trigger" title={`This was scheduled earlier, and posted in the name of ${sender}.`}>
            <Zap /> scheduled{event.scheduledBy && ` by ${event.scheduledBy}`}
          </span>
        )}
        {trigger && !isFollowUp && (
          <span className="pill trigger" title={`The trigger ${trigger} said this in the name of ${sender}.`}>
            <Zap /> trigger: {trigger}
          </span>
        )}
        <Time at={at} />
      </div>
      {editing && rights.edit ? (
        <EditForm
          event={event}
          unsent={editing}
          done={() => {
            toComposer();
            edit(undefined);
          }}
        />
      ) : (
        <BetweenAgents event={event}>
          <Content event={event} />
        </BetweenAgents>
      )}
      {answerer && (
        <p className="callout info">
          <MessageCircleQuestion />
          {answerer === me.name ? (
            "Your next message here answers this question."
          ) : (
            <span>
              Only <Name handle={answerer} /> can answer this.
            </span>
          )}
        </p>
      )}
      {event.pinnedBy && <PinnedBy name={event.pinnedBy} />}
      {event.reactions && <Reactions event={event} />}
      {kind === "reply" && job && <ReplyFooter job={job} event={event} />}
      {(!!replies || threadStatus) && (
        <div className="row after">
          {!!replies && (
            <a className="link" href={roomLink(room.name, id)}>
              <MessageSquare /> {replies} {replies === 1 ? "reply" : "replies"}
              {newReplies && <span className="pill info">new</span>}
            </a>
          )}
          {threadStatus && <span className="muted">{threadStatus}</span>}
        </div>
      )}
      {/* Drawn on demand: a window of messages would otherwise hold thousands of buttons. */}
      {(hovered || focused || asking) && !editing && (
        <Actions {...{ room, event, rights, asking, ask, edit }} threaded={replies !== undefined} />
      )}
    </article>
  );
});
