import { CirclePause, Pin, Settings2, Users } from "lucide-react";
import type { ReactNode } from "react";
import { Dialog } from "../controls/Dialog.tsx";
import { TranscriptNotice } from "../evals/TranscriptLink.tsx";
import { Conversation } from "../messages/Conversation.tsx";
import type { Room } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { onDemand } from "../shell/on-demand.tsx";
import { PageHeader } from "../shell/PageHeader.tsx";
import { NewConversation } from "./NewConversation.tsx";
import { iconOf, isMirrored, isShared, labelOf, otherPersonIn, titleOf } from "./naming.ts";
import { PresentAvatar } from "./PresentAvatar.tsx";
import { Thread } from "./Thread.tsx";

const Members = onDemand(async () => (await import("./Members.tsx")).Members);
const PinnedMessages = onDemand(async () => (await import("./PinnedMessages.tsx")).PinnedMessages);
const Settings = onDemand(async () => (await import("./Settings.tsx")).Settings);

export function RoomPage({ room, thread }: { room: Room; thread: number | undefined }): ReactNode {
  const { me, agents } = useDirectory();
  const [title, Icon] = [titleOf(room, me), iconOf(room)];
  const hasAgents = agents.some(({ name }) => room.members.includes(name));
  const other = otherPersonIn(room, me);
  const detail = [other && other !== title && `@${other}`, room.topic].filter(Boolean).join(" · ");
  const pinned = (
    <button type="button" className="icon" aria-label="Pinned messages" title="Pinned messages">
      <Pin />
    </button>
  );
  const settings = (
    <button type="button" className="icon" aria-label="Room settings" title="Room settings">
      <Settings2 />
    </button>
  );
  const members = (
    <button type="button" className="button small" aria-label={`Members: ${room.members.length}`}>
      <Users /> <span className="roomy">{room.members.length}</span>
    </button>
  );
  return (
    <main className={thread ? "panes threaded" : "panes"}>
      <div className="pane">
        <PageHeader icon={other ? <PresentAvatar name={other} /> : <Icon />} title={title} detail={detail}>
          <span className="grow">{!isShared(room) && <span className="pill roomy">private</span>}</span>
          {hasAgents && !room.archived && <NewConversation room={room} />}
          {!isMirrored(room) && (
            <Dialog title={`Pinned in ${labelOf(room, me)}`} at="end" trigger={pinned}>
              {(close) => <PinnedMessages room={room} close={close} />}
            </Dialog>
          )}
          <Dialog title={`Settings of ${labelOf(room, me)}`} trigger={settings}>
            {(close) => <Settings room={room} close={close} />}
          </Dialog>
          {isShared(room) && (
            <Dialog title={`Members of ${labelOf(room, me)}`} trigger={members}>
              {() => <Members room={room} />}
            </Dialog>
          )}
        </PageHeader>
        <div role="status">
          {room.paused?.map((pause) => (
            <p key={pause} className="banner paused">
              <CirclePause /> {pause}
            </p>
          ))}
        </div>
        <TranscriptNotice room={room} />
        <Conversation room={room} />
      </div>
      {thread && <Thread key={thread} room={room} thread={thread} />}
    </main>
  );
}
