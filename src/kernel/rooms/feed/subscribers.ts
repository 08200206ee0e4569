import type { Writable } from "node:stream";
import { WardroomError } from "../../errors.ts";
import type { Audience } from "../../gate/audience.ts";
import type { Core } from "../../gate/core.ts";
import { changesSince, latestChange } from "../../identity/access-changes.ts";
import { OPERATOR } from "../../identity/principals.ts";
import { liveFrame } from "./frames.ts";

const CHECKS_PER_TURN = 100;
const NOBODY: ReadonlySet<Subscriber> = new Set();

/**
 * A heartbeat that a page can see. Browsers hide SSE comments, so a page could not otherwise notice a dead connection.
 */
const ALIVE = liveFrame("alive", {});

export interface Access {
  rooms: string[];
  audience: Audience;
  /** Changes whenever the reader's admin flag or groups do. */
  role: string;
}

export interface Subscription {
  handle: string;
  stream: Writable;
  /** Whether it also wants live updates: drafts, job status, and changes to events, approvals and pauses. */
  live: boolean;
  /** Returns what it may read now. Throws once its credential or its room is gone, which ends the stream. */
  access(): Promise<Access>;
}

export interface Subscriber extends Subscription, Access {
  /** It reads from the store at its own pace, until it has caught up. */
  behind: boolean;
  /** It was too slow to be sent a changed event, and will be told to read its rooms again. */
  stale: boolean;
}

/** The open streams, and what each may read. */
export class Subscribers {
  readonly all = new Set<Subscriber>();
  readonly #byRoom = new Map<string, Set<Subscriber>>();
  readonly #counts = new Map<string, number>();
  /** Access has been checked up to this change, and under this configuration. */
  #checked = 0;
  #config: unknown;
  #sweeping = false;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(private readonly core: Core) {}

  /**
   * Runs subscribing, access checks and sending one at a time, so that nothing is sent under access that was already
   * lost.
   */
  runInOrder<T>(action: () => Promise<T> | T): Promise<T> {
    const result = this.#turn.then(action);
    this.#turn = result.catch(() => {});
    return result;
  }

  inRoom(room: string): ReadonlySet<Subscriber> {
    return this.#byRoom.get(room) ?? NOBODY;
  }

  /** Returns the subscriber, or undefined if its stream closed in the meantime. */
  async add(subscription: Subscription): Promise<Subscriber | undefined> {
    const { handle, stream } = subscription;
    const limit = this.core.config.current.limits.streamsPerCaller;
    if ((this.#counts.get(handle) ?? 0) >= limit) {
      const message = `${handle} already has ${limit} event streams open (limits.streamsPerCaller). Close one first. One stream can follow every room.`;
      this.core.gate.events.emit("refusal", "streamsPerCaller");
      throw new WardroomError("RATE_LIMITED", message);
    }
    if (this.all.size === 0) {
      this.#config = this.core.config.current;
      this.#checked = await latestChange(this.core.store);
    }
    const { rooms, audience, role } = await subscription.access();
    if (stream.destroyed) return undefined;
    const subscriber: Subscriber = { ...subscription, audience, role, rooms: [], behind: false, stale: false };
    this.all.add(subscriber);
    this.#count(handle, 1);
    this.#move(subscriber, rooms);
    stream.once("close", () => this.#drop(subscriber));
    return subscriber;
  }

  end(subscriber: Subscriber): void {
    this.#drop(subscriber);
    if (subscriber.stream.writableNeedDrain) subscriber.stream.destroy();
    else subscriber.stream.end();
  }

  /** Checks again the subscribers whose access may have changed since the last check. */
  async recheck(): Promise<void> {
    const { store, config, identity } = this.core;
    const changes = await changesSince(store, this.#checked);
    const everyone = this.#config !== config.current;
    if (!everyone && changes.length === 0) return;
    // The signal of a change on another server may not have arrived yet, so the cache may be out of date.
    identity.clearCache();
    this.#config = config.current;
    this.#checked = changes.at(-1)?.changed ?? this.#checked;
    const changed = new Set(changes.map(({ handle }) => handle));
    // The operator follows every room.
    const due = [...this.all].filter(({ handle }) => everyone || changed.has(handle) || handle === OPERATOR.id);
    for (const subscriber of due) await this.#check(subscriber);
  }

  /**
   * Sends heartbeats and ends streams whose tokens have expired. It takes a few at a time, so that events are not
   * delayed.
   */
  async sweep(): Promise<void> {
    if (this.#sweeping) return;
    this.#sweeping = true;
    for (const waiting = [...this.all]; waiting.length > 0; await new Promise(setImmediate)) {
      await this.runInOrder(async () => {
        for (const subscriber of waiting.splice(0, CHECKS_PER_TURN)) {
          const { stream, live } = subscriber;
          if ((await this.#check(subscriber)) && !stream.writableNeedDrain) stream.write(live ? ALIVE : ":\n\n");
        }
      });
    }
    this.#sweeping = false;
  }

  /** Updates a subscriber's access, and returns whether its stream is still open. */
  async #check(subscriber: Subscriber): Promise<boolean> {
    const access = await subscriber.access().catch(() => undefined);
    if (!access) this.end(subscriber);
    if (!access || !this.all.has(subscriber)) return false;
    subscriber.audience = access.audience;
    if (subscriber.live && access.role !== subscriber.role) subscriber.stream.write(liveFrame("role", {}));
    subscriber.role = access.role;
    if (access.rooms.join() !== subscriber.rooms.join()) {
      this.#move(subscriber, access.rooms);
      if (subscriber.live) subscriber.stream.write(liveFrame("rooms", {}));
    }
    return true;
  }

  #move(subscriber: Subscriber, rooms: string[]): void {
    for (const room of subscriber.rooms) {
      const present = this.#byRoom.get(room);
      if (present?.delete(subscriber) && present.size === 0) this.#byRoom.delete(room);
    }
    subscriber.rooms = rooms;
    for (const room of rooms) this.#byRoom.set(room, (this.#byRoom.get(room) ?? new Set<Subscriber>()).add(subscriber));
  }

  #drop(subscriber: Subscriber): void {
    if (!this.all.delete(subscriber)) return;
    this.#move(subscriber, []);
    this.#count(subscriber.handle, -1);
  }

  #count(handle: string, change: number): void {
    this.#counts.set(handle, (this.#counts.get(handle) ?? 0) + change);
  }
}
