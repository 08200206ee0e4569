import { NARROWED } from "../../features/knowledge/hidden-results.ts";
import { detailIn, eventById, eventIds, SERVER, settledEventId } from "../../kernel/rooms/events.ts";
import { endOfPage } from "../../kernel/rooms/pages.ts";
import { readMeta, writeMeta } from "../../kernel/store/meta.ts";
import { query } from "../../kernel/store/query.ts";
import type { RestoreStep } from "../../kernel/store/restore-steps.ts";
import type { JobRow } from "../../kernel/store/schema/jobs.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";
import type { Store } from "../../kernel/store/store.ts";
import type { Collector, Reader, Tx } from "../../kernel/store/transaction.ts";

const PAGE = { rows: 1000, bytes: 2 ** 20 };

export type EventHeader = Pick<EventRow, "id" | "room" | "sender" | "key" | "type">;

interface Bridge {
  /** The `meta` row that holds the id of the last event that was read for forwarding. */
  cursor: string;
  isOwnRoom(room: string): boolean;
  needsForwarding(event: EventHeader): boolean;
  /** Queues the event's deliveries. `cause` is the latest message of its room, which is the one that a refusal refuses. */
  forward(tx: Tx, event: EventRow, cause: EventHeader | undefined): Promise<void>;
}

const eventHeaders = query((db, $: { after: number; upTo: number }) =>
  db
    .selectFrom("events")
    .select(["id", "room", "sender", "key", "type", (eb) => eb.fn<number>("octet_length", ["text"]).as("bytes")])
    .where("id", ">", $.after)
    .where("id", "<=", $.upTo)
    .orderBy("id")
    .limit(PAGE.rows),
);

async function eventHeadersAfter(
  reader: Reader,
  after: number,
): Promise<{ page: EventHeader[]; full: boolean; isBehind: boolean }> {
  const { id: upTo, isBehind } = await eventIds.settled(reader);
  const headers = await reader.all(eventHeaders, { after, upTo });
  const end = endOfPage(headers, PAGE);
  return { page: headers.filter(({ id }) => id <= (end ?? id)), full: end !== undefined, isBehind };
}

/** If this event is the notice that a search left out documents, returns the id of its job. */
export function narrowedJob({ sender, key }: EventHeader): string | undefined {
  return sender === SERVER && key?.startsWith(NARROWED) ? key.slice(NARROWED.length) : undefined;
}

/** Returns whether the event says that a mention started no job. */
export function isRefusal(event: EventRow, job: JobRow | undefined): boolean {
  const { kind } = detailIn(event);
  return kind === "suppressed" || (kind === "outcome" && job?.state === "denied" && job.startedAt === null);
}

/** Returns the step that a restore needs, because events that were still to be forwarded may have been sent already. */
export function skipUnforwardedEvents(cursor: string): RestoreStep {
  return { run: async (tx) => writeMeta(tx, cursor, String(await settledEventId(tx))) };
}

/** Reads the new events of all rooms, and hands each one that a bridge has yet to show to that bridge, once. */
export class EventFollower {
  /** Some events had to wait for a commit with earlier ids, which may be another server's. */
  isBehind = false;
  /** Can be ahead of the stored cursor, which is not updated for events that need no forwarding. */
  #readUpTo = 0;
  #storedCursor = 0;

  constructor(
    private readonly store: Store,
    private readonly bridge: Bridge,
  ) {}

  async open(): Promise<void> {
    this.#readUpTo = this.#storedCursor = await this.store.write(async (tx) => {
      const cursor = (await readMeta(tx, this.bridge.cursor)) ?? String(await settledEventId(tx));
      await writeMeta(tx, this.bridge.cursor, cursor);
      return Number(cursor);
    });
  }

  async forwardEvents(): Promise<void> {
    const { store, bridge } = this;
    for (let more = true; more; ) {
      const { page, full, isBehind } = await eventHeadersAfter(store, this.#readUpTo);
      this.isBehind = isBehind;
      const last = page.at(-1)?.id ?? 0;
      const waiting = page.some((event) => event.id > this.#storedCursor && bridge.needsForwarding(event));
      if (waiting || last - this.#storedCursor >= PAGE.rows) await store.write((tx) => this.#forwardPage(tx, page));
      this.#readUpTo = Math.max(this.#readUpTo, last);
      more = full;
    }
  }

  /**
   * A listener for the job store's `finish`. It queues a reply in the commit that ends its job, which saves a disk sync.
   * If that fails, `forwardEvents` queues it later.
   */
  readonly onJobFinished = (tx: Tx, { room }: JobRow): void => tx.defer(this.#forwardFinishedJobs, room);

  readonly #forwardFinishedJobs: Collector<string> = async (tx, rooms) => {
    if (tx.isAlone && rooms.some(this.bridge.isOwnRoom))
      await tx.attempt(async () => this.#forwardPage(tx, (await eventHeadersAfter(tx, this.#readUpTo)).page));
  };

  async #forwardPage(tx: Tx, page: EventHeader[]): Promise<void> {
    const { bridge } = this;
    const [cursor, last] = [Number(await readMeta(tx, bridge.cursor)), page.at(-1)?.id ?? 0];
    const causes = new Map<string, EventHeader>();
    for (const header of page) {
      if (header.type === "message") causes.set(header.room, header);
      const event = header.id > cursor && bridge.needsForwarding(header) && (await eventById(tx, header.id));
      // A bridge is told of no change to an event, so it would show a checklist's first version for ever.
      if (event && detailIn(event).kind !== "checklist") await bridge.forward(tx, event, causes.get(event.room));
    }
    if (last > cursor) await writeMeta(tx, bridge.cursor, String(last));
    tx.afterCommit(() => (this.#storedCursor = Math.max(this.#storedCursor, last)));
  }
}
