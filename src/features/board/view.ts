import type { Config } from "../../kernel/config/schema.ts";
import { WardroomError } from "../../kernel/errors.ts";
import { type Audience, type Label, mayRead, roomLabel } from "../../kernel/gate/audience.ts";
import { askerOf } from "../../kernel/gate/caller.ts";
import type { Call } from "../../kernel/gate/capability.ts";
import { ceilingAdmits, comesFromAny, mergeProvenance, NO_PROVENANCE } from "../../kernel/gate/provenance.ts";
import { audienceForReading, isOutsideJobRoom, readableRoom } from "../../kernel/rooms/audience.ts";
import { provenanceIn } from "../../kernel/rooms/events.ts";
import { findRoom, roomNamesOf } from "../../kernel/rooms/rooms.ts";
import type { Reader } from "../../kernel/store/transaction.ts";
import { commonLabel, isShared } from "./prefixes.ts";
import { COMMON, entriesAt, roomsWithKey } from "./rows.ts";
import type { EntryRow, VersionRow } from "./tables.ts";

/** A key, and the board on which to look: a room's, the common one (null), or wherever the caller finds it. */
export interface KeyAddress {
  key: string;
  room?: string | null | undefined;
}

export interface Lookup {
  room: string;
  /** The entry that a write on this board would replace. It may be deleted, or hidden from this job. */
  entry: EntryRow | undefined;
  /** The same entry, when it has a value to show. */
  live: (EntryRow & { value: string }) | undefined;
}

/** The fields that decide who may read a version. */
type AccessFields = Pick<EntryRow, "room" | "key" | "provenance" | "flagged">;

const FLAGGED = { ...NO_PROVENANCE, flagged: ["the blackboard"] };

export function keyNotFound(key: string): WardroomError {
  return new WardroomError("NOT_FOUND", `There is no key "${key}" on the blackboard.`);
}

/** The blackboard as one call may see it, at one moment. */
export class BoardView {
  readonly #audiences = new Map<string, Promise<Audience>>();

  constructor(
    readonly reader: Reader,
    readonly call: Call,
    readonly config: Config,
    readonly now: number,
  ) {}

  /** Returns the board that the caller named, or else the caller's default board for that key. */
  async boardOf({ key, room }: KeyAddress): Promise<string> {
    const { caller } = this.call;
    if (room) return (await readableRoom(this.reader, caller, room, this.config)).name;
    const { job } = caller;
    return room === null || !job || job.isGuest || isShared(this.config.board, key) ? COMMON : job.room;
  }

  /**
   * Finds a key. A room's value takes precedence over the common one, for both its jobs and its members. If no board
   * has the key, the result is for the caller's default board.
   */
  async find(address: KeyAddress): Promise<Lookup> {
    const { key } = address;
    const own = await this.on(await this.boardOf(address), key);
    if (address.room !== undefined || isShared(this.config.board, key)) return own;
    // Anyone can create a room, so a key that is limited to some readers is never looked up in one.
    if (!this.call.caller.job)
      return commonLabel(this.config.board, key).readers ? own : ((await this.#findInRooms(key)) ?? own);
    if (own.live) return own;
    const common = await this.on(COMMON, key);
    return common.live ? common : ((await this.#findInRooms(key)) ?? own);
  }

  /**
   * Finds a key on one board. Entries that the caller may not read are skipped, so it can neither overwrite nor detect
   * them.
   */
  async on(room: string, key: string): Promise<Lookup> {
    let entry: EntryRow | undefined;
    for (const row of await entriesAt(this.reader, room, key)) {
      if (!(await this.#mayRead(row))) continue;
      const { value, expiresAt } = row;
      if (value !== null && !this.expired(expiresAt) && !this.#isExcludedFromJob(row)) {
        return { room, entry: row, live: { ...row, value } };
      }
      entry ??= row;
    }
    return { room, entry, live: undefined };
  }

  expired(expiresAt: number | null): boolean {
    return expiresAt !== null && expiresAt <= this.now;
  }

  async isVisible(row: AccessFields): Promise<boolean> {
    return !this.#isExcludedFromJob(row) && this.#mayRead(row);
  }

  /** Records that the calling job has read this version. Listing a key counts, because its writer chose the key too. */
  recordRead(row: AccessFields): void {
    const { caller, read } = this.call;
    if (!caller.job) return;
    read(row.flagged ? mergeProvenance(provenanceIn(row), FLAGGED) : provenanceIn(row));
    if (row.room === COMMON) read({ voices: [], ...commonLabel(this.config.board, row.key.toString()) });
    else if (row.room !== caller.job.room) read(roomLabel(row.room));
  }

  async admits(room: string, label: Label): Promise<boolean> {
    const { caller, ceiling } = this.call;
    if (!caller.job && !label.readers) return ceilingAdmits(ceiling, label.level);
    const audience = this.#audiences.get(room) ?? audienceForReading(this.reader, caller, room, this.config);
    this.#audiences.set(room, audience);
    return mayRead(await audience, label);
  }

  async #mayRead(row: AccessFields): Promise<boolean> {
    if (row.room === COMMON && !(await this.admits(COMMON, commonLabel(this.config.board, row.key.toString())))) {
      return false;
    }
    return this.admits(row.room, provenanceIn(row));
  }

  #isExcludedFromJob(row: Pick<VersionRow, "provenance">): boolean {
    const without = this.call.caller.job?.without ?? [];
    return without.length > 0 && comesFromAny(provenanceIn(row), without);
  }

  async #findInRooms(key: string): Promise<Lookup | undefined> {
    const { reader, config } = this;
    const { caller } = this.call;
    const rooms = await roomsWithKey(reader, key);
    if (rooms.length === 0) return undefined;
    const asker = askerOf(caller);
    const memberOf = new Set(asker.kind === "operator" ? rooms : await roomNamesOf(reader, asker.id));
    let only: Lookup | undefined;
    for (const room of rooms.filter((it) => memberOf.has(it))) {
      if (!(await findRoom(reader, caller, room, config))) continue;
      if (isOutsideJobRoom(caller, room) && !(await this.admits(room, roomLabel(room)))) continue;
      const found = await this.on(room, key);
      if (!found.live) continue;
      if (!only) only = found;
      // A job has a board of its own to fall back on. Anyone else would write to one that they did not mean.
      else if (caller.job) return undefined;
      else {
        const message = `Several of your rooms have a key "${key}". Give one as room, or null for the common board.`;
        throw new WardroomError("INVALID_INPUT", message);
      }
    }
    return only;
  }
}
