import { WardroomError } from "../../../src/kernel/errors.ts";
import { noticeSignOut, refresh } from "../server/cache.ts";
import { type Live, live } from "../server/live.ts";
import { rpc } from "../server/rpc.ts";
import { outage } from "../server/stream.ts";
import { say } from "../surface/say.ts";
import { withMention } from "./addressing.ts";
import { allUnsent, changeUnsent, newKey, type Outgoing, type Unsent } from "./unsent.ts";
import { uploaded } from "./uploads.ts";

// The one send queue. Each place's messages go one at a time, in the order in which they were written, and a message
// stays in the queue until the server has it or its writer takes it back.

const sending = new Set<Live<Unsent>>();

/** The messages that hold up a queue. */
export const failed = live<Outgoing[]>([]);

/** Moves what is in the box to the end of the queue. */
export function send(unsent: Live<Unsent>, destination: Pick<Outgoing, "room" | "thread" | "asks" | "steers">): void {
  const { text, files, queue } = unsent.get();
  if (text.trim() === "" && files.length === 0) return;
  const message = { ...destination, key: newKey(), text: text.trimEnd(), files };
  changeUnsent(unsent, () => ({ text: "", files: [], refusals: [], queue: [...queue, message] }));
  void flush(unsent);
}

/**
 * Goes on with the messages that were on their way when the last page unloaded. One that had failed still waits for its
 * writer. Returns the function that stops watching for this page's own unloading.
 */
export function resumeSending(person: string): () => void {
  const places = allUnsent(person);
  failed.set(places.flatMap((unsent) => unsent.get().queue.filter(({ problem }) => problem)));
  for (const unsent of places) void flush(unsent);
  addEventListener("beforeunload", noteInterrupted);
  return () => removeEventListener("beforeunload", noteInterrupted);
}

function noteInterrupted(): void {
  for (const unsent of sending)
    changeUnsent(unsent, ({ queue }) => ({ queue: queue.map((it) => ({ ...it, isInterrupted: true })) }));
}

export function tryAgain(unsent: Live<Unsent>, { key }: Outgoing): void {
  setProblem(unsent, key, undefined);
  forgetFailure(key);
  void flush(unsent);
}

export function discard(unsent: Live<Unsent>, { key }: Outgoing): void {
  changeUnsent(unsent, ({ queue }) => ({ queue: queue.filter((other) => other.key !== key) }));
  forgetFailure(key);
  void flush(unsent);
}

/** Puts a message that failed back in the box, before whatever has been typed since. */
export function takeBack(unsent: Live<Unsent>, message: Outgoing): void {
  changeUnsent(unsent, ({ text, files }) => ({
    text: [message.text, text].filter(Boolean).join("\n"),
    files: [...message.files.filter(({ stored }) => stored), ...files],
    refusals: message.files.filter(({ stored }) => !stored).map(({ name }) => `${name} is no longer attached.`),
  }));
  discard(unsent, message);
}

async function flush(unsent: Live<Unsent>): Promise<void> {
  if (sending.has(unsent)) return;
  sending.add(unsent);
  for (let [next] = unsent.get().queue; next && !next.problem; [next] = unsent.get().queue) {
    try {
      await deliver(unsent, next);
      discard(unsent, next);
    } catch (error) {
      noticeSignOut(error);
      setProblem(unsent, next.key, (error as Error).message);
      failed.set([...failed.get(), next]);
    }
  }
  sending.delete(unsent);
}

function forgetFailure(key: string): void {
  failed.set(failed.get().filter((message) => message.key !== key));
}

function setProblem(unsent: Live<Unsent>, key: string, problem: string | undefined): void {
  changeUnsent(unsent, ({ queue }) => ({ queue: queue.map((it) => (it.key === key ? { ...it, problem } : it)) }));
}

async function deliver(unsent: Live<Unsent>, message: Outgoing): Promise<void> {
  const { room, thread, key, text, files, asks, steers } = message;
  const stored = await Promise.all(files.map((file) => uploaded(room, unsent, file)));
  if (!steers || !(await steer(steers, text, key)))
    await say({ room, thread, key, text: withMention(text, asks), attachments: stored.map(({ id }) => id) });
  if (outage.get()) void refresh({ queryKey: ["history", room] });
}

/** Returns false if the job has just ended, so that the text goes as a new message instead. */
async function steer(id: string, text: string, key: string): Promise<boolean> {
  try {
    await rpc("jobs_steer", { id, text, key });
    return true;
  } catch (error) {
    if (error instanceof WardroomError && error.code === "CONFLICT") return false;
    throw error;
  }
}
