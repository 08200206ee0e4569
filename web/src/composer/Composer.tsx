import { ArrowUp, Paperclip } from "lucide-react";
import { type ClipboardEvent, type ReactNode, useRef, useState } from "react";
import { mentionsIn } from "../../../src/kernel/rooms/mentions.ts";
import { Tick } from "../controls/Inputs.tsx";
import { Problem } from "../controls/Problem.tsx";
import { labelOf } from "../rooms/naming.ts";
import type { Room } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";
import { useLive } from "../server/live.ts";
import { forgetTyping, tellTyping } from "../server/presence.ts";
import { useRoute } from "../shell/route.ts";
import { Editor } from "./Editor.tsx";
import { Files } from "./Files.tsx";
import { send } from "./send.ts";
import { useSteering } from "./steering.ts";
import { changeUnsent, unsentIn } from "./unsent.ts";
import { attach, detach } from "./uploads.ts";

interface Props {
  room: Room;
  thread: number | undefined;
  /** The agent whose question the next message answers. */
  answering: string | undefined;
  /** The agent with which the writer is alone in this thread. */
  partner: string | undefined;
  sent(): void;
  /** Up in an empty box: to edit the last message or, with Shift, to move among them. */
  upwards(toMessages: boolean): void;
}

export function Composer({ room, thread, answering, partner, sent, upwards }: Props): ReactNode {
  const place = { room: room.name, thread };
  const { me, agents } = useDirectory();
  const unsent = unsentIn(me.name, place);
  const { text, files, refusals } = useLive(unsent);
  const route = useRoute();
  const picker = useRef<HTMLInputElement>(null);
  const [isForPartner, setForPartner] = useState(true);
  const isKnown = (name: string): boolean => room.members.includes(name) || agents.some((it) => it.name === name);
  // A message that names someone is for them.
  const offersPartner = !answering && room.members.includes(partner ?? "") && !mentionsIn(text, isKnown).some(isKnown);
  const asks = offersPartner && isForPartner ? partner : undefined;
  const steering = useSteering(room, thread, { text, files }, asks);
  const steers = steering?.chosen && !answering ? steering.job.id : undefined;
  const ready = text.trim() !== "" || files.length > 0;
  const label = thread ? "Reply in thread" : `Message ${labelOf(room, me)}`;

  function submit(): void {
    if (!ready) return;
    forgetTyping(room.name);
    send(unsent, { ...place, asks, steers });
    setForPartner(true);
    sent();
  }

  function onPaste(event: ClipboardEvent): void {
    const { files: pasted, types } = event.clipboardData;
    // A word processor copies a picture of the text along with it.
    if (pasted.length === 0 || (types.includes("text/plain") && types.includes("text/html"))) return;
    event.preventDefault();
    attach(room.name, unsent, [...pasted]);
  }

  return (
    <form
      className="composer"
      onSubmit={(event) => {
        event.preventDefault();
        submit();
      }}
      onPaste={onPaste}
    >
      <Problem error={refusals.length > 0 ? new Error(refusals.join(" ")) : undefined} />
      <Files files={files} remove={(file) => detach(unsent, file)} />
      {offersPartner && (
        <Tick
          label={`Send to ${partner}`}
          checked={isForPartner}
          onChange={({ target }) => setForPartner(target.checked)}
        />
      )}
      {steering && !answering && (
        <Tick
          label={`Add this to what ${steering.job.agent} is working on`}
          hint={steering.job.waitingFor === "approval" ? "(this withdraws its open approvals)" : undefined}
          checked={steering.chosen}
          onChange={({ target }) => steering.choose(target.checked)}
        />
      )}
      <div className="entering">
        <Editor
          room={room}
          label={label}
          placeholder={answering ? `Answer ${answering}` : asks ? `Reply to ${asks}` : label}
          foremost={route.page === "room" && route.thread === thread}
          text={text}
          change={(next) => {
            changeUnsent(unsent, () => ({ text: next }));
            if (!room.agent) tellTyping(room.name, next !== "");
          }}
          upwards={upwards}
          submit={submit}
        />
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            attach(room.name, unsent, [...(target.files ?? [])]);
            target.value = "";
          }}
        />
        <button type="button" className="icon" aria-label="Attach files" onClick={() => picker.current?.click()}>
          <Paperclip />
        </button>
        <button type="submit" className="icon primary" aria-label="Send" disabled={!ready}>
          <ArrowUp />
        </button>
      </div>
    </form>
  );
}
