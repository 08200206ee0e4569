import { useState } from "react";
import type { Fields } from "./fields.ts";

// A form can stay open while someone else changes what it shows. Saving only what its user changed keeps their work.

/** What a user did to a form. */
export interface Edit {
  /** The fields as the form first showed them. */
  opened: Fields;
  /** The fields that now differ. One that was emptied or unticked is "", and one that was left alone is absent. */
  changed: Fields;
}

export function editOf(opened: Fields, now: Fields): Edit {
  const names = Object.keys({ ...opened, ...now }).filter((name) => opened[name] !== now[name]);
  return { opened, changed: Object.fromEntries(names.map((name) => [name, now[name] ?? ""])) };
}

/** For a changed text that may be removed. Capabilities take null for that, and leave alone what is undefined. */
export function nullIfEmptied(text: string | undefined): string | null | undefined {
  return text === "" ? null : text;
}

/** For a field that holds a list, so that adding one item does not put back another that has since been removed. */
export function listChanges(opened: string[], now: string[]): { added: string[]; removed: string[] } {
  return { added: now.filter((it) => !opened.includes(it)), removed: opened.filter((it) => !now.includes(it)) };
}

/**
 * The same for a form that keeps its values in state. Save `changed`. In `values`, whatever the user has left alone
 * follows what is stored.
 */
export function useChanges<Values extends object>(
  stored: Values,
  changedAtFirst: Partial<Values> = {},
): { values: Values; changed: Partial<Values>; set(change: Partial<Values>): void } {
  const [changed, setChanged] = useState(changedAtFirst);
  function set(change: Partial<Values>): void {
    const differs = ([name, value]: [string, unknown]): boolean =>
      JSON.stringify(value) !== JSON.stringify(stored[name as keyof Values]);
    setChanged(
      (earlier) => Object.fromEntries(Object.entries({ ...earlier, ...change }).filter(differs)) as typeof change,
    );
  }
  return { values: { ...stored, ...changed }, changed, set };
}
