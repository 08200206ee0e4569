import { posix } from "node:path";
import { asWardroomError, WardroomError } from "../../kernel/errors.ts";
import { mergeProvenance, NO_PROVENANCE, type Provenance } from "../../kernel/gate/provenance.ts";
import type { Entry, ServerFiles } from "./protocol.ts";

export interface FileNode {
  provenance: Provenance;
  size?: number;
  read(): Promise<Uint8Array>;
}

export interface FolderNode {
  provenance: Provenance;
  children(): Promise<Children>;
}

export type TreeNode = FileNode | FolderNode;
export type Children = Map<string, TreeNode>;

/** Returns a function that calls `load` the first time, and gives the same result ever after. */
export function once<T>(load: () => Promise<T>): () => Promise<T> {
  let loading: Promise<T> | undefined;
  return () => (loading ??= load());
}

/** A folder whose entries are found when a command first looks inside. */
export function folderOf(load: () => Promise<Children> | Children, provenance = NO_PROVENANCE): FolderNode {
  return { provenance, children: once(async () => load()) };
}

/** Arranges nodes by their relative paths. A folder that has no node of its own takes the provenance of its first entry. */
export function childrenFrom(nodes: [path: string, node: FileNode | Pick<FolderNode, "provenance">][]): Children {
  const children: Children = new Map();
  const inside = new Map<string, typeof nodes>();
  for (const [path, node] of nodes) {
    const [name = "", ...rest] = path.split("/");
    if (rest.length === 0 && "read" in node) {
      children.set(name, node);
      continue;
    }
    const entries = inside.get(name) ?? [];
    if (!inside.has(name))
      children.set(
        name,
        folderOf(() => childrenFrom(entries), node.provenance),
      );
    inside.set(name, entries);
    if (rest.length > 0) entries.push([rest.join("/"), node]);
  }
  return children;
}

/** Returns the name itself if it is free, and otherwise a name such as `report-2.csv`. */
export function freeName(taken: { has(name: string): boolean }, wanted: string): string {
  const safe = wanted.replaceAll("/", "_").replace(/^\.{0,2}$/, "file");
  const { name, ext } = posix.parse(safe);
  let free = safe;
  for (let number = 2; taken.has(free); number++) free = `${name}-${number}${ext}`;
  return free;
}

/** Serves a tree to one command, and collects the provenance of every name and file that the command is given. */
export class WatchedTree implements ServerFiles {
  provenance = NO_PROVENANCE;
  /** Why some files could not be read. Most commands would report only that the file does not exist. */
  readonly problems = new Set<string>();
  readonly #seen = new Set<TreeNode>();

  constructor(private readonly root: FolderNode) {}

  async find(path: string): Promise<Entry | undefined> {
    const node = await this.#walk(path);
    return node && entryOf(posix.basename(path), node);
  }

  async list(path: string): Promise<Entry[]> {
    const node = await this.#walk(path);
    const children = node && "children" in node ? await this.#attempt(path, node.children) : [];
    return [...children].map(([name, child]) => entryOf(name, this.#see(child)));
  }

  async read(path: string): Promise<Uint8Array> {
    const node = await this.#walk(path);
    if (!node || !("read" in node)) throw new WardroomError("NOT_FOUND", "There is no such file.");
    return this.#attempt(path, node.read);
  }

  async #walk(path: string): Promise<TreeNode | undefined> {
    let node: TreeNode | undefined = this.root;
    for (const name of path.split("/").filter(Boolean)) {
      if (!("children" in node)) return undefined;
      node = (await this.#attempt<Children>(posix.dirname(path), node.children)).get(name);
      if (!node) return undefined;
      this.#see(node);
    }
    return node;
  }

  #see(node: TreeNode): TreeNode {
    if (!this.#seen.has(node)) this.provenance = mergeProvenance(this.provenance, node.provenance);
    this.#seen.add(node);
    return node;
  }

  /** A failure of the server's own is not the command's to work around, so it is thrown on as it is. */
  async #attempt<T>(path: string, load: () => Promise<T>): Promise<T> {
    try {
      return await load();
    } catch (thrown) {
      const error = asWardroomError(thrown);
      if (isFaultOfFile(error)) this.problems.add(`${path} cannot be read. ${error.message}`);
      throw error;
    }
  }
}

export function isFaultOfFile({ code }: WardroomError): boolean {
  return code === "INVALID_INPUT" || code === "TOO_LARGE" || code === "NOT_FOUND";
}

function entryOf(name: string, node: TreeNode): Entry {
  return "read" in node ? { name, isFolder: false, size: node.size } : { name, isFolder: true };
}
