import type { ReactNode } from "react";
import { useNames } from "../controls/Name.tsx";
import { useDirectory } from "../server/directory.ts";
import { useTypists } from "../server/presence.ts";

const MOST_NAMED = 3;

export function Typing({ room }: { room: string }): ReactNode {
  const { me } = useDirectory();
  const named = useNames();
  const names = useTypists(room).filter((name) => name !== me.name);
  if (names.length === 0) return null;
  const who = names.length > MOST_NAMED ? "Several people" : named(names);
  return (
    <p className="typing clip">
      {who} {names.length === 1 ? "is" : "are"} typing…
    </p>
  );
}
