import { Bot, Eraser, Hash, Users } from "lucide-react";
import type { ReactNode } from "react";
import { Confirm } from "../controls/Confirm.tsx";
import { Dialog } from "../controls/Dialog.tsx";
import { Conversation } from "../messages/Conversation.tsx";
import type { Room } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { rpc } from "../server/rpc.ts";
import { PageHeader } from "../shell/PageHeader.tsx";
import { Members } from "./Members.tsx";
import { Thread } from "./Thread.tsx";
import { useSeen } from "./unread.ts";

export function RoomPage({ room, thread }: { room: Room; thread: number | undefined }): ReactNode {
  const hasAgents = useDirectory().agents.some(({ name }) => room.members.includes(name));
  useSeen(room.name);
  const forget = (
    <button type="button" className="icon" aria-label="Make agents forget" title="Make agents forget">
      <Eraser />
    </button>
  );
  const members = (
    <button type="button" className="button small" aria-label={`Members: ${room.members.length}`}>
      <Users /> {room.members.length}
    </button>
  );
  return (
    <main className={thread ? "panes threaded" : "panes"}>
      <div className="pane">
        <PageHeader icon={room.agent ? <Bot /> : <Hash />} title={room.agent ?? room.name}>
          <span className="grow">{room.agent && <span className="pill">private</span>}</span>
          {hasAgents && (
            <Confirm
              title="Make agents forget this room?"
              trigger={forget}
              action="Forget"
              run={() => rpc("rooms_forget", { room: room.name })}
            >
              Their next jobs start with no memory of what was said here so far. The messages stay in the room.
            </Confirm>
          )}
          {!room.agent && (
            <Dialog title={`Members of #${room.name}`} trigger={members}>
              {() => <Members room={room} />}
            </Dialog>
          )}
        </PageHeader>
        <Conversation room={room} />
      </div>
      {thread && <Thread key={thread} room={room} thread={thread} />}
    </main>
  );
}
