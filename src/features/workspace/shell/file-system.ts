import { posix } from "node:path";
import { type FsStat, InMemoryFs } from "just-bash";
import { workspaceLimits } from "../limits.ts";
import { type Changes, type Entry, isInside, KEPT_FOLDERS, OUT, RESULTS, type ServerFiles } from "../protocol.ts";

const SERVED_FOLDERS = [...KEPT_FOLDERS, RESULTS, "/skills"];
/** Modes are not kept, so every file may be run. */
const EXECUTABLE = { mode: 0o755 };

/** Python can be given only this much at once, so it reads a larger file from `/.parts/0/PATH`, `/.parts/1/PATH` and so on. */
const PART_BYTES = 2 ** 23;
const PART = /^\/\.parts(?:\/(\d+)(\/.*)?)?$/s;

type Args<Method extends keyof InMemoryFs> = Parameters<InMemoryFs[Method]>;

/**
 * Files in memory, which are fetched from the server as a command comes upon them. A file that has been found but not
 * read is an empty placeholder. The base class copies, moves and removes a folder by calling these methods for each entry.
 */
export class WorkspaceFs extends InMemoryFs {
  readonly #found = new Map<string, Promise<void>>();
  readonly #listed = new Map<string, Promise<void>>();
  /** The placeholders, with the sizes of their files. */
  readonly #unread = new Map<string, number | undefined>();
  /** Every path that the server has, and whether it is still as the server has it. */
  readonly #unchanged = new Map<string, boolean>();

  constructor(private readonly server: ServerFiles) {
    super(undefined, { maxTotalBytes: workspaceLimits.runningBytes });
    for (const path of [...SERVED_FOLDERS, OUT]) {
      this.#place(path, { name: "", isFolder: true });
      this.#found.set(path, Promise.resolve());
    }
  }

  /** Returns what differs from the server's files, in the folders that it keeps. */
  async changes(): Promise<Changes> {
    const isKept = (path: string): boolean => KEPT_FOLDERS.some((folder) => isInside(folder, path));
    const present = new Set(this.getAllPaths().filter(isKept));
    const written: Changes["written"] = [];
    for (const path of present) {
      if (this.#unchanged.get(path)) continue;
      const { isFile } = await super.stat(path);
      if (path !== OUT) written.push({ path, data: isFile ? await super.readFileBuffer(path) : undefined });
    }
    return { written, removed: [...this.#unchanged.keys()].filter((path) => isKept(path) && !present.has(path)) };
  }

  override async exists(path: string): Promise<boolean> {
    await this.#find(path);
    return super.exists(path);
  }

  override async stat(given: string): Promise<FsStat> {
    const part = PART.exec(given);
    if (part) return this.stat(part[2] ?? "/");
    const path = await this.#find(given);
    // A file that cannot be made must not keep its folder from being listed.
    if (this.#unread.get(path) === undefined) await this.#load(path).catch(() => {});
    const stat = await super.stat(path);
    return { ...stat, size: this.#unread.get(path) ?? stat.size };
  }

  override lstat(path: string): Promise<FsStat> {
    return this.stat(path);
  }

  override async realpath(path: string): Promise<string> {
    return super.realpath(await this.#find(path));
  }

  override async readdirWithFileTypes(given: string): ReturnType<InMemoryFs["readdirWithFileTypes"]> {
    const path = await this.#find(given);
    if (this.#unchanged.has(path) && !this.#listed.has(path)) this.#listed.set(path, this.#list(path));
    await this.#listed.get(path);
    return super.readdirWithFileTypes(path);
  }

  override async readFileBuffer(given: string): Promise<Uint8Array> {
    const [, index, path = given] = PART.exec(given) ?? [];
    const data = await super.readFileBuffer(await this.#load(path));
    return index ? data.subarray(Number(index) * PART_BYTES, (Number(index) + 1) * PART_BYTES) : data;
  }

  override async writeFile(...[given, ...rest]: Args<"writeFile">): Promise<void> {
    const path = await this.#find(given);
    if ((await super.exists(path)) && (await super.stat(path)).isDirectory)
      throw new Error(`EISDIR: illegal operation on a directory, write '${given}'`);
    this.writeFileSync(path, ...rest, EXECUTABLE);
    this.#changed(path);
  }

  override async appendFile(...[given, ...rest]: Args<"appendFile">): Promise<void> {
    const path = await this.#load(given);
    await super.appendFile(path, ...rest);
    this.#changed(path);
  }

  override async createExclusive(...[path, options]: Args<"createExclusive">): Promise<void> {
    await super.createExclusive(await this.#find(path), options);
  }

  override async mkdir(...[path, options]: Args<"mkdir">): Promise<void> {
    await super.mkdir(await this.#find(path), options);
  }

  override async chmod(...[path, mode]: Args<"chmod">): Promise<void> {
    await super.chmod(await this.#find(path), mode);
  }

  override async utimes(...[path, ...times]: Args<"utimes">): Promise<void> {
    await super.utimes(await this.#find(path), ...times);
  }

  override async rm(...[given, options]: Args<"rm">): Promise<void> {
    const path = await this.#find(given);
    await super.rm(path, options);
    this.#changed(path);
  }

  override async cp(...[from, to, options]: Args<"cp">): Promise<void> {
    const [source, target] = [await this.#load(from), await this.#find(to)];
    await super.cp(source, target, options);
    this.#changed(target);
  }

  override async mv(from: string, to: string): Promise<void> {
    const [source, target] = [await this.#load(from), await this.#find(to)];
    await super.mv(source, target);
    for (const path of source === target ? [] : [source, target]) this.#changed(path);
  }

  /** A link would be a second path to a file, by which it could be read without being fetched. */
  override async symlink(_target: string, path: string): Promise<void> {
    throw new Error(`ENOTSUP: the workspace has no links, so copy the file to '${path}'`);
  }

  override link(target: string, path: string): Promise<void> {
    return this.symlink(target, path);
  }

  /** Asks the server about a path and the folders above it, once. Returns the path in its normal form. */
  async #find(given: string): Promise<string> {
    const path = posix.resolve("/", given);
    if (!SERVED_FOLDERS.some((folder) => isInside(folder, path))) return path;
    if (!this.#found.has(path)) this.#found.set(path, this.#fetchEntry(path));
    await this.#found.get(path);
    return path;
  }

  async #fetchEntry(path: string): Promise<void> {
    const folder = await this.#find(posix.dirname(path));
    const entry = this.#unchanged.has(folder) && (await this.server.find(path));
    if (entry) this.#place(path, entry);
  }

  async #list(folder: string): Promise<void> {
    for (const entry of await this.server.list(folder)) {
      const path = `${folder}/${entry.name}`;
      if (!this.#found.has(path)) this.#found.set(path, Promise.resolve(this.#place(path, entry)));
      await this.#found.get(path);
    }
  }

  #place(path: string, { isFolder, size }: Entry): void {
    this.#unchanged.set(path, true);
    if (isFolder) this.mkdirSync(path, { recursive: true });
    else this.writeFileSync(path, "", undefined, EXECUTABLE);
    if (!isFolder) this.#unread.set(path, size);
  }

  async #load(given: string): Promise<string> {
    const path = await this.#find(given);
    const data = this.#unread.has(path) && (await this.server.read(path));
    if (data && this.#unread.has(path)) this.writeFileSync(path, data, undefined, EXECUTABLE);
    this.#unread.delete(path);
    return path;
  }

  #changed(path: string): void {
    this.#unread.delete(path);
    if (this.#unchanged.has(path)) this.#unchanged.set(path, false);
  }
}
