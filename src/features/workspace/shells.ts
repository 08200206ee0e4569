import { realpathSync } from "node:fs";
import { join } from "node:path";
import { SECOND } from "../../kernel/clock.ts";
import type { Sheet } from "../../kernel/documents/document.ts";
import { asWardroomError, WardroomError } from "../../kernel/errors.ts";
import type { Core } from "../../kernel/gate/core.ts";
import type { Child, Launch } from "../../kernel/sandbox/child.ts";
import { programPaths } from "../../kernel/sandbox/paths.ts";
import { packageRoot } from "../../kernel/version.ts";
import { Semaphore } from "../tools/semaphore.ts";
import { processesFor } from "./config.ts";
import { workspaceLimits } from "./limits.ts";
import {
  type Changes,
  type FromShell,
  NO_CHANGES,
  type Output,
  type ServerFiles,
  type ToShell,
  withoutChanges,
} from "./protocol.ts";
import { isFaultOfFile } from "./tree.ts";

/** The exit codes that a shell gives a command which `timeout` ended, and one that was killed. */
const [TIMED_OUT, KILLED] = [124, 137];

/** A process that runs one conversation's commands, one at a time. It never serves another conversation. */
interface Shell {
  conversation: string;
  child: Child;
  /** Its conversation's spreadsheets as CSV, which are kept for as long as the process is. */
  converted: Map<string, Sheet[]>;
}

interface Request {
  conversation: string;
  asker: string;
  command: string;
  timeZone: string;
  signal: AbortSignal;
  filesFor(converted: Shell["converted"]): ServerFiles;
}

interface Ending {
  output: Output;
  changes: Changes;
  spent?: boolean;
}

/** Runs commands in child processes. A process starts with a conversation's first command, and ends when it is idle. */
export class Shells {
  readonly #processes: number;
  readonly #slots: Semaphore;
  readonly #askers = new Map<string, { slots: Semaphore; commands: number }>();
  readonly #busy = new Set<Shell>();
  /** Each idle shell, oldest first, with the function that cancels its end. */
  readonly #idle = new Map<Shell, () => void>();
  /** The commands that have a slot, including those whose process is still starting. */
  #running = 0;
  #closed = false;

  constructor(private readonly core: Core) {
    this.#processes = processesFor(core.config.current.workspace);
    this.#slots = new Semaphore(this.#processes);
  }

  async run(request: Request): Promise<Ending> {
    const asker = this.#askers.get(request.asker) ?? {
      slots: new Semaphore(Math.min(workspaceLimits.commandsPerAsker, Math.ceil(this.#processes / 2))),
      commands: 0,
    };
    this.#askers.set(request.asker, asker);
    asker.commands++;
    const releases = [await asker.slots.take(), await this.#slots.take()];
    this.#running++;
    try {
      request.signal.throwIfAborted();
      return await this.#runIn(await this.#shellFor(request.conversation), request);
    } finally {
      this.#running--;
      for (const release of releases) release();
      if (--asker.commands === 0) this.#askers.delete(request.asker);
    }
  }

  close(): void {
    this.#closed = true;
    for (const shell of [...this.#busy, ...this.#idle.keys()]) this.#end(shell);
  }

  async #runIn(shell: Shell, request: Request): Promise<Ending> {
    let isReusable = false;
    try {
      const ending = await execute(this.core, shell, request);
      isReusable = !ending.spent && !this.#closed;
      return ending;
    } finally {
      this.#busy.delete(shell);
      const end = (): void => this.#end(shell);
      if (isReusable) this.#idle.set(shell, this.core.clock.after(workspaceLimits.idleSeconds * SECOND, end));
      else end();
    }
  }

  async #shellFor(conversation: string): Promise<Shell> {
    const [oldest, ...others] = this.#idle.keys();
    const warm = [oldest, ...others].find((it) => it?.conversation === conversation && it.child.verify());
    if (warm) this.#takeFromIdle(warm);
    else if (oldest && this.#running + this.#idle.size > this.#processes) this.#end(oldest);
    const shell = warm ?? (await this.#start(conversation));
    this.#busy.add(shell);
    return shell;
  }

  async #start(conversation: string): Promise<Shell> {
    const child = await this.core.sandbox.start(shellLaunch(), {
      files: "listed",
      readable: [],
      writable: [],
      network: false,
    });
    child.process.stdout.resume();
    child.process.stderr.resume();
    const shell = { conversation, child, converted: new Map() };
    void child.exited.then(() => {
      child.closePipes();
      this.#takeFromIdle(shell);
    });
    return shell;
  }

  #takeFromIdle(shell: Shell): void {
    this.#idle.get(shell)?.();
    this.#idle.delete(shell);
  }

  #end(shell: Shell): void {
    this.#takeFromIdle(shell);
    shell.child.kill();
  }
}

/**
 * Node's own permissions keep the process from the host's files and programs, also on a machine with no sandbox. They are
 * set in NODE_OPTIONS, because the library starts its thread for JavaScript without the flags of the command line.
 */
export function shellLaunch(): Launch {
  const flag = process.allowedNodeEnvironmentFlags.has("--permission") ? "--permission" : "--experimental-permission";
  const code = new Set(programPaths().flatMap((path) => [path, realpathSync(path)]));
  const flags = [flag, "--allow-worker", ...[...code].map((path) => `--allow-fs-read=${path}`)];
  return {
    command: [process.execPath, realpathSync(join(packageRoot, "dist", "shell.js"))],
    cwd: "/",
    env: { NODE_OPTIONS: flags.map((it) => JSON.stringify(it)).join(" ") },
    ipc: true,
  };
}

/** Runs one command, and answers its questions about files until it ends or passes a limit. */
async function execute({ clock, config }: Core, { child, converted }: Shell, request: Request): Promise<Ending> {
  const { command, timeZone, signal } = request;
  const { seconds, megabytes } = config.current.workspace;
  const files = request.filesFor(converted);
  const send = (message: ToShell): Promise<unknown> => new Promise((sent) => child.process.send(message, sent));
  const stopped = (exitCode: number, cause: string): Ending => ({
    output: withoutChanges({ stdout: "", stderr: "", exitCode }, cause),
    changes: NO_CHANGES,
    spent: true,
  });
  const cleanUps: (() => unknown)[] = [];
  // A command can ask for a hundred files at once. They are fetched and sent one by one, so that the server holds only one.
  let answering = Promise.resolve();
  let hasEnded = false;

  return new Promise<Ending>((resolve, reject) => {
    async function answer({ question, method, path }: Extract<FromShell, { question: number }>): Promise<void> {
      if (hasEnded) return;
      try {
        const value = await (method === "read"
          ? files.read(path)
          : method === "list"
            ? files.list(path)
            : files.find(path));
        await send({ answerTo: question, value });
      } catch (thrown) {
        const error = asWardroomError(thrown);
        if (isFaultOfFile(error)) await send({ answerTo: question, problem: error.message });
        else reject(error);
      }
    }
    function onMessage(message: FromShell): void {
      if ("question" in message) answering = answering.then(() => answer(message));
      else if ("output" in message) resolve(message);
      else resolve(stopped(KILLED, `The command needed more than ${megabytes} MB of memory (workspace.megabytes).`));
    }
    const onExit = (): void =>
      reject(new WardroomError("UNAVAILABLE", "The workspace's process ended. It may have run out of memory."));
    const onAbort = (): void => reject(signal.reason);
    const onTimeout = (): void =>
      resolve(stopped(TIMED_OUT, `The command was stopped after ${seconds} seconds (workspace.seconds).`));

    signal.throwIfAborted();
    signal.addEventListener("abort", onAbort);
    child.process.on("message", onMessage).on("exit", onExit).on("error", onExit);
    cleanUps.push(
      clock.after(seconds * SECOND, onTimeout),
      () => signal.removeEventListener("abort", onAbort),
      () => child.process.off("message", onMessage).off("exit", onExit).off("error", onExit),
    );
    void send({ run: { command, timeZone, megabytes } });
  }).finally(() => {
    hasEnded = true;
    for (const cleanUp of cleanUps) cleanUp();
  });
}
