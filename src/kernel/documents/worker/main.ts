import { isMainThread, parentPort, Worker } from "node:worker_threads";
import { asWardroomError, messageOf, WardroomError } from "../../errors.ts";
import type { Chunk, Reply } from "../../sandbox/worker-process.ts";
import { type Document, type ReadingLimits, settingOf } from "../document.ts";
import { copyPages } from "./copy-pages.ts";
import { documentOf } from "./formats.ts";

export interface ExtractTask {
  name: string;
  limits: ReadingLimits;
  /** Asks for a copy of these pages of a PDF, in base64, in place of its text. */
  pages?: number[];
  /** Asks for a spreadsheet's sheets, as JSON, in place of its text. */
  sheets?: boolean;
}

/** The first piece of a reply describes the document, and the rest are its text. */
export type ExtractPiece = Omit<Document, "text"> | string;

const MEGABYTE = 2 ** 20;
const PIECE_CHARACTERS = 2 ** 18;
const WATCH_MS = 10;

/**
 * Runs the parser in a worker thread, and watches the process's size. A heap limit would miss what an archive inflates
 * into.
 */
function supervise(): void {
  const worker = new Worker(new URL(import.meta.url));
  let [limit, setting] = [Number.POSITIVE_INFINITY, ""];
  const used = (): number => process.memoryUsage.rss() / MEGABYTE;
  const die = (): unknown => process.kill(process.pid, "SIGKILL");
  const tooLarge = (): void => {
    const problem = `Reading it needs more than ${limit} MB of memory${setting}. Split it into smaller files.`;
    process.send?.({ end: true, problem, spent: true }, die);
  };
  setInterval(() => used() > limit && tooLarge(), WATCH_MS);
  worker.on("error", tooLarge);
  worker.on("message", (reply: Reply<ExtractPiece>) =>
    process.send?.("end" in reply ? { ...reply, spent: used() > limit / 3 } : reply),
  );
  const chunks: Uint8Array[] = [];
  process.on("message", (message: Chunk | ExtractTask) => {
    if ("chunk" in message) return void chunks.push(message.chunk);
    [limit, setting] = [message.limits.extractMegabytes, settingOf(message.limits, "extractMegabytes")];
    // The array is allocated by hand so that it can be transferred: a small Buffer shares its memory with others.
    const bytes = new Uint8Array(chunks.reduce((sum, { length }) => sum + length, 0));
    let offset = 0;
    for (const chunk of chunks.splice(0)) {
      bytes.set(chunk, offset);
      offset += chunk.length;
    }
    worker.postMessage({ ...message, bytes: bytes.buffer }, [bytes.buffer]);
  });
  process.on("disconnect", die);
}

async function perform({ bytes, name, pages, sheets }: ExtractTask & { bytes: ArrayBuffer }): Promise<Document> {
  if (pages) return copyPages(bytes, pages);
  if (!sheets) return documentOf(name, Buffer.from(bytes));
  const { sheetsOf } = await import("./office/sheets.ts");
  return { format: "spreadsheet", text: JSON.stringify(await sheetsOf(Buffer.from(bytes))), scannedPages: [] };
}

async function extract(task: ExtractTask & { bytes: ArrayBuffer }): Promise<void> {
  const { limits } = task;
  const send = (reply: Reply<ExtractPiece>): void => parentPort?.postMessage(reply);
  try {
    const { text, ...facts } = await perform(task);
    if (text.length > limits.fileMegabytes * MEGABYTE) {
      throw new WardroomError(
        "TOO_LARGE",
        `It holds more than ${limits.fileMegabytes} MB of text${settingOf(limits, "fileMegabytes")}.`,
      );
    }
    send({ piece: facts });
    for (let at = 0; at < text.length; at += PIECE_CHARACTERS) send({ piece: text.slice(at, at + PIECE_CHARACTERS) });
    send({ end: true });
  } catch (error) {
    const { message: problem, cause } = asWardroomError(error);
    send({ end: true, problem, cause: messageOf(cause ?? error) });
  }
}

if (isMainThread) supervise();
else {
  parentPort?.on("message", extract);
  // PDF.js reads ahead, and drops what it then does not need. A failure of that must not end this file or the next.
  process.on("unhandledRejection", () => {});
}
