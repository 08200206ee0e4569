import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { type Clock, SECOND } from "../../clock.ts";

export interface Launch {
  command: string[];
  cwd: string;
  env: Record<string, string>;
}

export interface Exit {
  code: number | null;
  signal: string | null;
  /** The system refused to start it. */
  error?: Error;
}

const TERM_MS = 2 * SECOND;

/**
 * Leaves a watcher in the process group, then becomes the program. The watcher waits on a pipe that only we hold
 * open, so the group is killed even if we are. It also keeps the group's id from being reused before we signal it.
 */
const WATCHED = `(trap '' TERM; read _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-`;

/** A program and all that it starts, as one process group. */
export class Child {
  readonly process: ChildProcessWithoutNullStreams;
  /** Once this resolves, the rest of its group has been killed too. */
  readonly exited: Promise<Exit>;
  readonly #clock: Clock;
  #over = false;

  constructor({ command, cwd, env }: Launch, clock: Clock) {
    this.#clock = clock;
    this.process = spawn("/bin/sh", ["-c", WATCHED, "sh", ...command], {
      cwd,
      env,
      detached: true,
      stdio: ["pipe", "pipe", "pipe", "pipe"],
    });
    // A broken pipe is reported by the exit that causes it.
    for (const stream of this.process.stdio ?? []) stream?.on("error", () => {});
    this.exited = new Promise((resolve) => {
      const end = (exit: Exit): void => {
        this.#signal("SIGKILL");
        this.#over = true;
        resolve(exit);
      };
      this.process.on("error", (error) => end({ code: null, signal: null, error }));
      this.process.on("exit", (code, signal) => end({ code, signal }));
    });
  }

  /** Asks first, so that it can end what it started in other groups. */
  async stop(): Promise<void> {
    this.#signal("SIGTERM");
    const cancel = this.#clock.after(TERM_MS, () => this.#signal("SIGKILL"));
    await this.exited;
    cancel();
    for (const stream of this.process.stdio ?? []) stream?.destroy();
  }

  #signal(signal: NodeJS.Signals): void {
    if (this.#over || this.process.pid === undefined) return;
    try {
      process.kill(-this.process.pid, signal);
    } catch {
      // The group is already empty.
    }
  }
}
