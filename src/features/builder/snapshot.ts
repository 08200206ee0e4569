import { isDeepStrictEqual } from "node:util";
import { every, SECOND } from "../../kernel/clock.ts";
import type { Config } from "../../kernel/config/schema.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { changesSince, latestChange } from "../../kernel/identity/access-changes.ts";
import type { Principal } from "../../kernel/identity/principals.ts";
import type { Reader, Tx } from "../../kernel/store/transaction.ts";
import { type People, peopleOf, type ResolvedAgent, readPeople, resolveAgent } from "./resolve.ts";
import { AGENTS_TOPIC, type AgentChange, type AgentVersion, changesSinceRevision } from "./rows.ts";

/** How long a lost signal can leave a server with an older version. */
const POLL_MS = 2 * SECOND;

/** What has changed in the store since this server last looked. */
interface News {
  agents: AgentChange[];
  people: People;
  /** The newest change of anyone's access that `people` includes. */
  accessCursor: number;
}

/** This server's copy of the stored agents, which it merges into the configuration. */
export class StoredAgents {
  readonly #versions = new Map<string, AgentVersion>();
  readonly #people = new Map<string, Principal | undefined>();
  /** It is dropped when the file or one of the people changes. */
  #resolved = new WeakMap<AgentVersion, ResolvedAgent>();
  #resolvedUnder: Config | undefined;
  #revision = 0;
  #accessCursor = 0;

  constructor(private readonly core: Core) {}

  get size(): number {
    return this.#versions.size;
  }

  /** Returns the versions in force, drafts included. */
  all(): AgentVersion[] {
    return [...this.#versions.values()];
  }

  addTo(written: Config): Config {
    if (this.#versions.size === 0) return written;
    if (this.#resolvedUnder !== written) [this.#resolved, this.#resolvedUnder] = [new WeakMap(), written];
    const known = this.#resolved;
    const resolve = (version: AgentVersion): ResolvedAgent => {
      const resolved = known.get(version) ?? resolveAgent(version, this.#people, written, this.core.config.format);
      known.set(version, resolved);
      return resolved;
    };
    const [agents, triggers] = [{ ...written.agents }, { ...written.triggers }];
    for (const [name, version] of this.#versions) {
      // The file wins a clash.
      if (Object.hasOwn(agents, name)) continue;
      // Most of a thousand agents are not asked for a long time, so each is resolved when it is first read.
      Object.defineProperty(agents, name, { enumerable: true, get: () => resolve(version).agent });
      if (version.definition.schedules) Object.assign(triggers, Object.fromEntries(resolve(version).triggers));
    }
    return { ...written, agents, triggers };
  }

  async catchUp(): Promise<void> {
    this.#apply(await this.#readNews(this.core.store));
  }

  /** Call it after a change in `tx`. The change is then in force on this server before its caller is answered. */
  async applyOnCommit(tx: Tx): Promise<void> {
    const news = await this.#readNews(tx);
    tx.afterCommit(() => this.#apply(news));
  }

  /** Keeps the copy up to date, until the returned function is called. */
  follow(): () => void {
    const { store, clock, log } = this.core;
    const catchUp = (): void =>
      void this.catchUp().catch((err) => log.debug({ err }, "The stored agents could not be read yet."));
    const stops = [
      store.watch(AGENTS_TOPIC, catchUp),
      store.watch("access", () => this.#versions.size > 0 && catchUp()),
      ...(store.cluster ? [every(clock, POLL_MS, catchUp)] : []),
    ];
    return () => {
      for (const stop of stops) stop();
    };
  }

  async #readNews(reader: Reader): Promise<News> {
    const after = this.#accessCursor;
    const [agents, changes] = await Promise.all([
      changesSinceRevision(reader, this.#revision),
      this.#people.size > 0 ? changesSince(reader, after) : undefined,
    ]);
    const accessCursor =
      changes?.at(-1)?.changed ?? (!changes && agents.length > 0 ? await latestChange(reader) : after);
    const changed = (changes ?? []).map(({ handle }) => handle).filter((handle) => this.#people.has(handle));
    const named = agents.flatMap(({ current }) => (current ? peopleOf(current) : []));
    return { agents, accessCursor, people: await readPeople(reader, this.core.config.written, [...changed, ...named]) };
  }

  /** Reads can overlap, so whatever is older than what is known already is ignored. */
  #apply({ agents, people, accessCursor }: News): void {
    const newer = agents.filter(({ revision }) => revision > this.#revision);
    for (const { name, revision, current } of newer) {
      if (current) this.#versions.set(name, current);
      else this.#versions.delete(name);
      this.#revision = revision;
    }
    let havePeopleChanged = false;
    for (const [handle, person] of people) {
      const isKnown = this.#people.has(handle);
      if (isKnown && (accessCursor < this.#accessCursor || isDeepStrictEqual(this.#people.get(handle), person)))
        continue;
      this.#people.set(handle, person);
      havePeopleChanged ||= isKnown;
    }
    // Going back only means that some changes are read again, which a person who was unknown until now needs.
    this.#accessCursor = newer.length > 0 ? accessCursor : Math.max(accessCursor, this.#accessCursor);
    if (havePeopleChanged) this.#resolved = new WeakMap();
    if (newer.length > 0 || havePeopleChanged) void this.core.config.remerge();
  }
}
