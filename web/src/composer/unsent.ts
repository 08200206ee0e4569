import type { Result } from "../server/calls.ts";
import type { Place } from "../server/history.ts";
import { type Live, live } from "../server/live.ts";

/** A file that goes with a message. */
export interface Attaching {
  key: string;
  name: string;
  size: number;
  /** Set once the server has it. */
  stored?: Result<"attachments_add">;
}

/** A message that has left the box, and is not known to have arrived. */
export interface Outgoing extends Place {
  /** Every try goes under this key, so the message is never posted twice. */
  key: string;
  text: string;
  files: Attaching[];
  /** The agent that it asks without a typed mention. */
  asks?: string;
  /** The job that it is added to. */
  steers?: string;
  /** Why the last try failed. The messages behind it wait. */
  problem?: string;
  /** It was on its way when the page began to unload. That fails its request, so the next page tries again unasked. */
  isInterrupted?: boolean;
}

export interface Unsent {
  text: string;
  files: Attaching[];
  /** Why files were not attached. */
  refusals: string[];
  queue: Outgoing[];
  /** A message that is being edited, and its new text. */
  editing?: { id: number; text: string };
}

const NOTHING: Unsent = { text: "", files: [], refusals: [], queue: [] };
const kept = new Map<string, Live<Unsent>>();

const prefixOf = (person: string): string => `writing ${person} `;

/** What a person has written in one place. It outlives a change of room and a reload, but not the tab. */
export function unsentIn(person: string, { room, thread }: Place): Live<Unsent> {
  return unsentNamed(`${prefixOf(person)}${room} ${thread ?? ""}`);
}

export function allUnsent(person: string): Live<Unsent>[] {
  const names = Object.keys(sessionStorage).filter((name) => name.startsWith(prefixOf(person)));
  return names.map(unsentNamed);
}

function unsentNamed(name: string): Live<Unsent> {
  const known = kept.get(name);
  if (known) return known;
  const earlier: Unsent = JSON.parse(sessionStorage.getItem(name) ?? "null") ?? NOTHING;
  const cutOff = earlier.files.filter(({ stored }) => !stored);
  const unsent = live<Unsent>({
    ...earlier,
    files: earlier.files.filter(({ stored }) => stored),
    refusals: cutOff.map(describeCutOff),
    queue: earlier.queue.map(({ isInterrupted, problem, ...rest }) => (isInterrupted ? rest : { ...rest, problem })),
  });
  unsent.subscribe(() => {
    try {
      sessionStorage.setItem(name, JSON.stringify(unsent.get()));
    } catch {
      // Past the browser's quota, the text is kept in memory alone.
    }
  });
  kept.set(name, unsent);
  return unsent;
}

export function describeCutOff({ name }: Attaching): string {
  return `The page was reloaded before ${name} had been uploaded. Attach it again.`;
}

export function changeUnsent(unsent: Live<Unsent>, change: (now: Unsent) => Partial<Unsent>): void {
  unsent.set({ ...unsent.get(), ...change(unsent.get()) });
}

/** `crypto.randomUUID` is missing on a page that is served without TLS. */
export function newKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
