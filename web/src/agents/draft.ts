import { useEffect, useState } from "react";
import { useChanges } from "../controls/changes.ts";
import type { Definition } from "./definition.ts";

/** All that a builder has entered and not yet published. */
interface Unpublished {
  changed: Definition;
  name: string | undefined;
  /** Files are uploaded only when the draft is tried or published, since who may read them depends on its askers. */
  files: File[];
  /** The version that the changes were made to. */
  base: number | undefined;
}

/** A draft outlives its form, so that a look at another tab or room loses nothing. */
const kept = new Map<string, Unpublished>();

addEventListener("beforeunload", (event) => kept.size > 0 && event.preventDefault());

/** Returns the changes that are waiting in an agent's form, if there are any. */
export function unpublishedChanges(key: string): Definition | undefined {
  return kept.get(key)?.changed;
}

export interface Draft extends Unpublished {
  values: Definition;
  isEdited: boolean;
  set(change: Definition): void;
  setName(name: string): void;
  setFiles(files: File[]): void;
  /** Accepts that the changes go on top of the version that is now in force. */
  rebase(): void;
  /** Forgets everything that was entered. */
  discard(): void;
}

export function useDraft(key: string, start: Definition, version: number | undefined): Draft {
  const [earlier] = useState(kept.get(key));
  const { values, changed, set } = useChanges(start, earlier?.changed);
  const [name, setName] = useState(earlier?.name);
  const [files, setFiles] = useState(earlier?.files ?? []);
  const [base, setBase] = useState(earlier ? earlier.base : version);
  const isEdited = Object.keys(changed).length > 0 || files.length > 0;
  if (!isEdited && base !== version) setBase(version);
  useEffect(() => {
    if (isEdited) kept.set(key, { changed, name, files, base });
    else kept.delete(key);
  }, [key, isEdited, changed, name, files, base]);

  function discard(): void {
    kept.delete(key);
    set(Object.fromEntries(Object.keys(changed).map((it) => [it, start[it as keyof Definition]])));
    setFiles([]);
  }
  return {
    values,
    changed,
    name,
    files,
    base,
    isEdited,
    set,
    setName,
    setFiles,
    discard,
    rebase: () => setBase(version),
  };
}
