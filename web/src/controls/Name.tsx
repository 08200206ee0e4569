import type { ReactNode } from "react";
import { useDirectory, useDisplayName } from "../server/directory.ts";

const list = new Intl.ListFormat("en");

/** A person's display name, or else their handle. Anyone can choose any display name, so a byline adds the handle. */
export function Name({ handle, withHandle }: { handle: string; withHandle?: boolean }): ReactNode {
  const name = useDisplayName(handle);
  if (name === handle) return handle;
  return (
    <>
      <bdi title={`@${handle}`}>{name}</bdi>
      {withHandle && <span className="handle"> @{handle}</span>}
    </>
  );
}

/** Returns a function that names people in a sentence, as in "Ada Lovelace and bob". */
export function useNames(): (handles: string[]) => string {
  const { people } = useDirectory();
  return (handles) => list.format(handles.map((handle) => people.get(handle)?.displayName ?? handle));
}
