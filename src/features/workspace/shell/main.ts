import { constants, getPriority, setPriority } from "node:os";
import { setFlagsFromString } from "node:v8";
import { isMainThread, Worker } from "node:worker_threads";
import type { FromShell, ToShell } from "../protocol.ts";

const WATCH_MS = 10;
/** On a busy machine this gives a command a third of the share that the server has. */
const NICENESS = 5;

/**
 * Runs the shell in a worker thread, and watches the process's size while a command runs. A heap limit would miss the
 * memory of Python, JavaScript and SQLite, which run as WebAssembly.
 */
function supervise(): void {
  // A busy command must not take the processor from the server.
  setPriority(Math.min(getPriority() + NICENESS, constants.priority.PRIORITY_LOW));
  // Python is compiled anew for each program, and optimising it would take longer than most programs run.
  setFlagsFromString("--no-wasm-dynamic-tiering --no-wasm-tier-up");
  const worker = new Worker(new URL(import.meta.url));
  let limit = 0;
  let watch: NodeJS.Timeout | undefined;
  const used = (): number => process.memoryUsage.rss() / 2 ** 20;
  const die = (): unknown => process.kill(process.pid, "SIGKILL");
  function outOfMemory(): void {
    clearInterval(watch);
    process.send?.({ outOfMemory: true } satisfies FromShell, die);
  }

  process.on("message", (message: ToShell) => {
    if ("run" in message) {
      limit = message.run.megabytes;
      watch = setInterval(() => used() > limit && outOfMemory(), WATCH_MS);
    }
    worker.postMessage(message);
  });
  worker.on("message", (message: FromShell) => {
    if ("output" in message) clearInterval(watch);
    process.send?.("output" in message ? { ...message, spent: used() > limit / 2 } : message);
  });
  worker.on("error", (error: NodeJS.ErrnoException) =>
    error.code === "ERR_WORKER_OUT_OF_MEMORY" ? outOfMemory() : die(),
  );
  process.on("disconnect", die);
}

if (isMainThread) supervise();
else await import("./interpreter.ts");
