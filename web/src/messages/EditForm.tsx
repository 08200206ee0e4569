import { type KeyboardEvent, type ReactNode, useEffect, useRef } from "react";
import { changeUnsent, type Unsent } from "../composer/unsent.ts";
import { Problem } from "../controls/Problem.tsx";
import { isTouch } from "../controls/touch.ts";
import { useWrite } from "../server/cache.ts";
import type { RoomEvent } from "../server/calls.ts";
import { type Live, useLive } from "../server/live.ts";

export function EditForm({ event, unsent, done }: { event: RoomEvent; unsent: Live<Unsent>; done(): void }): ReactNode {
  const text = useLive(unsent).editing?.text ?? event.text;
  const setText = (next: string): void => changeUnsent(unsent, () => ({ editing: { id: event.id, text: next } }));
  const box = useRef<HTMLTextAreaElement>(null);
  const edit = useWrite("rooms_edit");
  const save = (): void => edit.mutate({ room: event.room, id: event.id, text: text.trimEnd() }, { onSuccess: done });
  useEffect(() => {
    box.current?.focus();
    box.current?.setSelectionRange(box.current.value.length, box.current.value.length);
  }, []);

  function onKeyDown(key: KeyboardEvent): void {
    const action = { Escape: done, Enter: isTouch() ? undefined : save }[key.key];
    if (!action || key.shiftKey || key.nativeEvent.isComposing) return;
    key.preventDefault();
    action();
  }

  return (
    <div className="amending">
      <textarea
        ref={box}
        aria-label="Edit message"
        rows={Math.min(text.split("\n").length + 1, 12)}
        value={text}
        onChange={({ target }) => setText(target.value)}
        onKeyDown={onKeyDown}
      />
      <Problem error={edit.error} />
      <div className="row">
        <span className="muted grow">An edit gives no agent a job.</span>
        <button type="button" className="button small" onClick={done}>
          Cancel
        </button>
        <button type="button" className="button small primary" onClick={save}>
          Save
        </button>
      </div>
    </div>
  );
}
