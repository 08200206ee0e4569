import { Link, type LucideIcon, MessageSquare, Pencil, SmilePlus, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { ActionForm } from "../controls/Action.tsx";
import { CopyButton } from "../controls/CopyButton.tsx";
import { Dialog } from "../controls/Dialog.tsx";
import { Problem } from "../controls/Problem.tsx";
import { usePinButton } from "../rooms/Pin.tsx";
import type { Room, RoomEvent } from "../server/calls.ts";
import { rpc } from "../server/rpc.ts";
import { roomLink } from "../shell/route.ts";
import { EmojiPicker, useReacting } from "./Reactions.tsx";
import type { Rights } from "./rights.ts";

const QUICK = ["👍", "✅", "👀"];

export type Asking = "emoji" | "delete" | undefined;

interface Props {
  room: Room;
  event: RoomEvent;
  rights: Rights;
  /** A thread can start under it. */
  threaded: boolean;
  /** The dialog that is open. */
  asking: Asking;
  ask(next: Asking): void;
  edit(message: RoomEvent): void;
}

export function Actions({ room, event, rights, threaded, asking, ask, edit }: Props): ReactNode {
  const { toggle, error } = useReacting(event);
  const { pinButton, pinProblem } = usePinButton(event);
  const action = (label: string, Icon: LucideIcon, onClick: () => void): ReactNode => (
    <button type="button" className="icon" aria-label={label} title={label} onClick={onClick}>
      <Icon />
    </button>
  );
  const link = new URL(roomLink(room.name, event.thread, event.id), location.href).href;
  return (
    <>
      <div className="message-actions">
        {rights.react &&
          QUICK.map((emoji) => (
            <button
              key={emoji}
              type="button"
              className="icon quick"
              aria-label={`React with ${emoji}`}
              onClick={() => toggle(emoji)}
            >
              {emoji}
            </button>
          ))}
        {rights.react && action("Add a reaction", SmilePlus, () => ask("emoji"))}
        {threaded && (
          <a className="icon" href={roomLink(room.name, event.id)} aria-label="Reply in thread" title="Reply in thread">
            <MessageSquare />
          </a>
        )}
        {event.text && !event.withheld && <CopyButton label="Copy text" text={event.text} />}
        <CopyButton label="Copy link" text={link} icon={Link} />
        {rights.react && pinButton}
        {rights.edit && action("Edit", Pencil, () => edit(event))}
        {rights.remove && action("Delete", Trash2, () => ask("delete"))}
      </div>
      <Problem error={error} />
      {pinProblem}
      {asking && (
        <Dialog title={asking === "emoji" ? "Add a reaction" : "Delete this message?"} closed={() => ask(undefined)}>
          {(close) =>
            asking === "emoji" ? <EmojiPicker event={event} done={close} /> : <Deletion {...{ room, event, close }} />
          }
        </Dialog>
      )}
    </>
  );
}

function Deletion({ room, event, close }: { room: Room; event: RoomEvent; close(): void }): ReactNode {
  return (
    <ActionForm action="Delete" run={() => rpc("rooms_delete", { room: room.name, id: event.id })} close={close}>
      {event.text && <p className="callout quoted">{event.text.slice(0, 300)}</p>}
      <p>
        Its words and files go for everyone, and its open jobs are stopped. What an agent has already read or quoted
        stays.{room.evidence === "keep" && " This room's evidence keeps a copy."}
      </p>
    </ActionForm>
  );
}
