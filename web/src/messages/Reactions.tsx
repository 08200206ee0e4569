import type { UseMutationResult } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { useNames } from "../controls/Name.tsx";
import { Problem } from "../controls/Problem.tsx";
import { useWrite } from "../server/cache.ts";
import type { RoomEvent } from "../server/calls.ts";
import { useDirectory } from "../server/directory.ts";

const COMMON = "👍 👎 ✅ ❌ 👀 🎉 ❤️ 🙏 😄 😂 😮 😢 🤔 🔥 🚀 💯 👏 🙌 💡 ⚠️ 🐛 ⏳ 📌 ☕".split(" ");

/** `toggle` adds this person's reaction, or takes it back. */
export function useReacting(
  { room, id, reactions }: RoomEvent,
  onSuccess?: () => void,
): Pick<UseMutationResult, "error"> & { toggle(emoji: string): void } {
  const { me } = useDirectory();
  const { mutate, error } = useWrite("rooms_react");
  const isMine = (emoji: string): boolean =>
    Object.entries(reactions ?? {}).some(([it, handles]) => it === emoji && handles.includes(me.name));
  return { error, toggle: (emoji) => mutate({ room, id, emoji, on: !isMine(emoji) }, { onSuccess }) };
}

export function Reactions({ event }: { event: RoomEvent }): ReactNode {
  const { me } = useDirectory();
  const named = useNames();
  const { toggle, error } = useReacting(event);
  return (
    <>
      <div className="row reactions">
        {Object.entries(event.reactions ?? {}).map(([emoji, handles]) => (
          <button
            key={emoji}
            type="button"
            aria-pressed={handles.includes(me.name)}
            title={named(handles)}
            onClick={() => toggle(emoji)}
          >
            {emoji} <span>{handles.length}</span>
          </button>
        ))}
      </div>
      <Problem error={error} />
    </>
  );
}

export function EmojiPicker({ event, done }: { event: RoomEvent; done(): void }): ReactNode {
  const { toggle, error } = useReacting(event, done);
  const [other, setOther] = useState("");
  return (
    <>
      <div className="emoji">
        {COMMON.map((emoji) => (
          <button key={emoji} type="button" onClick={() => toggle(emoji)}>
            {emoji}
          </button>
        ))}
      </div>
      <form
        className="field"
        onSubmit={(submitted) => {
          submitted.preventDefault();
          toggle(other.trim());
        }}
      >
        <input
          aria-label="Another emoji"
          placeholder="Or type any emoji, then Enter"
          value={other}
          onChange={({ target }) => setOther(target.value)}
        />
      </form>
      <Problem error={error} />
    </>
  );
}
