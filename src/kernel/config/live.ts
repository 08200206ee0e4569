import { EventEmitter } from "node:events";
import { WardroomError } from "../errors.ts";
import { readText } from "./files.ts";
import type { ConfigCheck, ConfigFormat } from "./format.ts";
import { type Environment, loadConfig } from "./load.ts";
import type { Config } from "./schema.ts";

type Listener = (config: Config) => unknown;

interface Events {
  /** The secret files that a reload named, even one that was rejected: a file may appear after its mention. */
  files: [files: Set<string>];
  /** A new configuration is in force. A change to the keys in `needRestart` is not. */
  reloaded: [needRestart: string[]];
  /** A listener failed to follow the configuration in force. `retryListeners` calls it again. */
  listenerFailed: [error: unknown];
}

/** Adds to the file's settings those that are kept in the database. */
interface StoredSettings {
  /** Returns the configuration that is in force when the file gives `written`. It never throws. */
  addTo(written: Config): Config;
  /** Reads what other servers have stored since the last time, and calls `remerge` if anything changed. */
  catchUp(): Promise<void>;
}

/** The configuration in force. Read `current` at each use: a valid change replaces it whole. */
export class LiveConfig extends EventEmitter<Events> {
  current: Config;
  /** The part of `current` that the file gives. */
  written: Config;
  stored: StoredSettings | undefined;
  /** It is false when a program gave the settings themselves. */
  isFromFile = true;
  /** Run on every reload and preview, after the format's own checks. They must store nothing. */
  readonly checks: ConfigCheck[] = [];
  readonly #preparations: Listener[] = [];
  readonly #env: Environment;
  readonly #functions: string[];
  readonly #listeners: Listener[] = [];
  #failed: Listener[] = [];
  #queue: Promise<unknown> = Promise.resolve();

  constructor(
    config: Config,
    readonly format: ConfigFormat,
    env: Environment,
    functions: string[] = [],
  ) {
    super();
    this.current = config;
    this.written = config;
    this.#functions = functions;
    this.#env = env;
  }

  /** `prepare` stores what a valid configuration needs, just before it takes effect. If it throws, nothing changes. */
  beforeChange(prepare: Listener): void {
    this.#preparations.push(prepare);
  }

  /** A listener that throws is called again later, so it must be safe to repeat. */
  onChange(listener: Listener): void {
    this.#listeners.push(listener);
  }

  /** Returns the configuration that the file would give if it held this text. */
  preview(text: string, files?: Set<string>, file = this.current.file): Promise<Config> {
    const format = { ...this.format, checks: [...this.format.checks, ...this.checks] };
    return loadConfig(file, this.#env, format, { text, files, functions: this.#functions });
  }

  /**
   * Puts the whole file in force, or rejects and changes nothing. It also changes nothing if `accept` returns false.
   * Resolves to the changed keys that need a restart.
   */
  reload(accept: (next: Config) => boolean = () => true): Promise<string[]> {
    return this.#inTurn(async () => {
      const before = this.current;
      const { file, listen, database, directDatabase, bus } = before;
      // An editor's save passes through an empty or missing file, which must not read as "no agents".
      const text = readText(file);
      if (text.trim() === "") throw new WardroomError("INVALID_INPUT", `${file} is missing or empty.`);
      const files = new Set<string>();
      const written = await this.preview(text, files).finally(() => this.emit("files", files));
      const fixed = {
        listen,
        database: withNewLogin(database, written.database),
        directDatabase: withNewLogin(directDatabase, written.directDatabase),
        bus: withNewLogin(bus, written.bus),
      };
      const next = { ...written, ...fixed };
      if (!accept(next)) return [];

      for (const prepare of this.#preparations) await prepare(next);
      this.written = next;
      this.current = this.stored?.addTo(next) ?? next;
      await this.#notify(this.#listeners);
      const [atStart, wanted] = [this.format.readAtStart(before), this.format.readAtStart(next)];
      const needRestart = [
        ...(["listen", "database", "directDatabase", "bus"] as const).filter((key) => written[key] !== fixed[key]),
        ...Object.keys(wanted).filter((path) => wanted[path] !== atStart[path]),
      ];
      this.emit("reloaded", needRestart);
      return needRestart;
    });
  }

  /** Puts a change of the stored settings in force at once. It resolves when the listeners have followed. */
  remerge(): Promise<void> {
    const merged = this.stored?.addTo(this.written) ?? this.written;
    this.current = merged;
    // Of several changes in quick succession, the listeners need only the last.
    return this.#inTurn(async () => (this.current === merged ? this.#notify(this.#listeners) : undefined));
  }

  retryListeners(): Promise<void> {
    return this.#inTurn(() => this.#notify(this.#failed));
  }

  /** Every listener is called, whichever of the others fail. */
  async #notify(listeners: Listener[]): Promise<void> {
    this.#failed = [];
    await Promise.all(
      listeners.map(async (listener) => {
        try {
          await listener(this.current);
        } catch (error) {
          this.#failed.push(listener);
          this.emit("listenerFailed", error);
        }
      }),
    );
  }

  #inTurn<T>(task: () => Promise<T>): Promise<T> {
    const done = this.#queue.then(task);
    this.#queue = done.catch(() => {});
    return done;
  }
}

/** An address keeps its place until a restart, but takes a new user or password at once. */
function withNewLogin(address: string | undefined, next: string | undefined): string | undefined {
  const placeOf = (url = ""): string => url.replace(/^(\w+:\/\/)[^/]*@/, "$1");
  return placeOf(address) === placeOf(next) ? next : address;
}
