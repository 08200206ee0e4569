import { type Clock, SECOND } from "../clock.ts";
import { WardroomError } from "../errors.ts";
import type { Access } from "../sandbox/access.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { WorkerProcess } from "../sandbox/worker-process.ts";
import { type Document, type DocumentFile, type ReadingLimits, type Sheet, settingOf } from "./document.ts";
import { documentLimits } from "./limits.ts";
import type { ExtractPiece, ExtractTask } from "./worker/main.ts";

const IDLE_MS = 5 * SECOND;
const CHUNK_BYTES = 2 ** 18;

export interface DocumentReader {
  /**
   * Returns a file's text. If the file is at fault, it throws `INVALID_INPUT` or `TOO_LARGE`, with a message such as
   * "It is encrypted. Save a copy without the password." that can follow the file's name.
   */
  read(file: DocumentFile, signal: AbortSignal): Promise<Document>;
  /** Returns a PDF that has only these pages of another, in base64. They are counted from 1. */
  copyPages(pdf: Uint8Array, pages: number[], signal: AbortSignal): Promise<string>;
  /** Returns a spreadsheet's sheets as CSV. It throws as `read` does. */
  readSheets(data: Uint8Array, signal: AbortSignal): Promise<Sheet[]>;
  close(): void;
}

interface Lane {
  worker: WorkerProcess<ExtractTask, ExtractPiece>;
  tasks: number;
  cancelIdleStop?(): void;
}

/**
 * Parsers run in child processes with no files and no network, under a cap on memory and time. A further process starts
 * only while the others are busy, so that a slow file does not hold up the next.
 */
export function createDocumentReader(
  { clock, sandbox }: { clock: Clock; sandbox: Sandbox },
  currentLimits = (): ReadingLimits => documentLimits,
  processes: number = documentLimits.readers,
): DocumentReader {
  const access = (): Access => ({ files: "listed", readable: [], writable: [], network: false });
  const lanes = Array.from(
    { length: processes },
    (): Lane => ({
      worker: new WorkerProcess(sandbox, { name: "extract", env: {}, cwd: "/", access }),
      tasks: 0,
    }),
  );
  let closed = false;

  async function run(task: ExtractTask, data: Uint8Array, signal: AbortSignal): Promise<Document> {
    const { extractSeconds } = task.limits;
    const problem = `Reading it took more than ${extractSeconds} s${settingOf(task.limits, "extractSeconds")}.`;
    const watch = (kill: (problem: string) => void) => clock.after(extractSeconds * SECOND, () => kill(problem));
    const lane = lanes.reduce((best, it) => (it.tasks < best.tasks ? it : best));
    lane.tasks++;
    lane.cancelIdleStop?.();
    try {
      const pieces = await lane.worker.ask(task, { signal, watch, input: () => chunksOf(data) });
      const [facts, ...text] = pieces as [Omit<Document, "text">, ...string[]];
      return { ...facts, text: text.join("") };
    } finally {
      if (--lane.tasks === 0 && !closed) lane.cancelIdleStop = clock.after(IDLE_MS, () => lane.worker.stopWhenIdle());
    }
  }

  return {
    async read({ name, data }, signal) {
      const limits = currentLimits();
      checkSize(data.length, limits);
      return run({ name, limits }, data, signal);
    },
    async copyPages(pdf, pages, signal) {
      return (await run({ name: "", limits: currentLimits(), pages }, pdf, signal)).text;
    },
    async readSheets(data, signal) {
      return JSON.parse((await run({ name: "", limits: currentLimits(), sheets: true }, data, signal)).text);
    },
    close() {
      closed = true;
      for (const { worker, cancelIdleStop } of lanes) {
        worker.close();
        cancelIdleStop?.();
      }
    },
  };
}

export function checkSize(bytes: number, limits: ReadingLimits): void {
  if (bytes === 0) throw new WardroomError("INVALID_INPUT", "It is empty.");
  if (bytes <= limits.fileMegabytes * 2 ** 20) return;
  const message = `It is over ${limits.fileMegabytes} MB${settingOf(limits, "fileMegabytes")}. Split it.`;
  throw new WardroomError("TOO_LARGE", message);
}

async function* chunksOf(data: Uint8Array): AsyncGenerator<Uint8Array> {
  for (let at = 0; at < data.length; at += CHUNK_BYTES) yield data.subarray(at, at + CHUNK_BYTES);
}
