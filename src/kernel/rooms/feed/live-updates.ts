import { mayDecide } from "../../approvals/rows.ts";
import { type Audience, type Label, mayRead, predatesJoin } from "../../gate/audience.ts";
import type { Core } from "../../gate/core.ts";
import { NO_PROVENANCE } from "../../gate/provenance.ts";
import { query } from "../../store/query.ts";
import type { ApprovalRow } from "../../store/schema/approvals.ts";
import type { EventRow } from "../../store/schema/rooms.ts";
import { eventForAudience, showEvent } from "../events.ts";
import { liveFrame } from "./frames.ts";
import type { Subscriber, Subscribers } from "./subscribers.ts";

/** The least time between two `approvals` updates. Every tab that gets one reads its approvals again. */
const APPROVALS_GAP_MS = 200;

/**
 * Sends the updates that are not stored events, such as drafts and job status. A slow or absent subscriber misses them.
 */
export class LiveUpdates {
  readonly #lookAtApprovals: ReturnType<typeof watchApprovals>;
  #approvals: { again: boolean; cancel(): void } | undefined;

  /** `wake` queues a check of access, which then runs before anything that is queued after it. */
  constructor(
    private readonly core: Core,
    private readonly subscribers: Subscribers,
    wake: () => void,
  ) {
    this.#lookAtApprovals = watchApprovals(core);
    core.store.watch("approvals", () => this.#approvalsChanged());
    for (const list of ["pauses", "people"]) core.store.watch(list, () => this.#send(subscribers.all, list));
    core.bus.on<[string, string, unknown, Label]>("flash", ([room, name, data, label]) => {
      // A loss of access may have been committed on a third server, whose signal has not come.
      if (anyLive(subscribers.inRoom(room))) wake();
      this.#send(subscribers.inRoom(room), name, () => data, label);
    });
  }

  toRoom(room: string, name: string, data: () => unknown, label: Label): void {
    this.#send(this.subscribers.inRoom(room), name, data, label);
    this.core.bus.send("flash", () => [room, name, data(), label]);
  }

  /** Sends a changed event. Call it inside `runInOrder`. */
  revised(row: EventRow): void {
    for (const subscriber of this.subscribers.inRoom(row.room)) {
      const { live, stale, stream, audience } = subscriber;
      if (!live || stale || predatesJoin(audience, row)) continue;
      subscriber.stale = stream.writableNeedDrain;
      if (!subscriber.stale) stream.write(liveFrame("revised", showEvent(eventForAudience(row, audience))));
      else
        stream.once("drain", () => {
          subscriber.stale = false;
          stream.write(liveFrame("rooms", {}));
        });
    }
  }

  close(): void {
    this.#approvals?.cancel();
  }

  /** Sends the first change at once, and all further changes within `APPROVALS_GAP_MS` as one update. */
  #approvalsChanged(): void {
    const { all } = this.subscribers;
    if (this.#approvals) this.#approvals.again = true;
    if (this.#approvals || !anyLive(all)) return;
    void this.subscribers.runInOrder(async () => {
      const concerns = await this.#lookAtApprovals().catch(() => () => true);
      const concerned = [...all].filter(({ live, audience }) => live && concerns(audience));
      this.#send(concerned, "approvals");
    });
    const cancel = this.core.clock.after(APPROVALS_GAP_MS, () => {
      const again = this.#approvals?.again;
      this.#approvals = undefined;
      if (again) this.#approvalsChanged();
    });
    this.#approvals = { again: false, cancel };
  }

  #send(to: Iterable<Subscriber>, name: string, data = (): unknown => ({}), label: Label = NO_PROVENANCE): void {
    if (!anyLive(to)) return;
    const frame = liveFrame(name, data());
    // The update is queued, so that it follows the events and changes of access that came before it.
    void this.subscribers.runInOrder(() => {
      for (const { live, stream, audience } of to) {
        if (live && stream.writable && !stream.writableNeedDrain && mayRead(audience, label)) stream.write(frame);
      }
    });
  }
}

function anyLive(subscribers: Iterable<Subscriber>): boolean {
  for (const { live } of subscribers) if (live) return true;
  return false;
}

const RECENT = 200;
const FIELDS = ["id", "state", "asker", "need"] as const;

const pending = query((db, $: { now: number }) =>
  db.selectFrom("approvals").select(FIELDS).where("state", "=", "pending").where("expiresAt", ">", $.now),
);
/** Recent approvals are read too, because one can be requested and decided between two checks. */
const recent = query((db) => db.selectFrom("approvals").select(FIELDS).orderBy("id", "desc").limit(RECENT));

/**
 * A signal does not say which approval changed. The returned function finds out, and returns a test for whom that
 * concerns.
 */
function watchApprovals({ store, clock }: Core): () => Promise<(audience: Audience) => boolean> {
  let seen = new Map<string, Pick<ApprovalRow, (typeof FIELDS)[number]>>();
  return async () => {
    const rows = [...(await store.all(recent, {})), ...(await store.all(pending, { now: clock.now() }))];
    const before = seen;
    seen = new Map(rows.map((row) => [row.id, row]));
    const changed = [
      ...[...seen.values()].filter(
        ({ id, state, need }) => before.get(id)?.state !== state || before.get(id)?.need !== need,
      ),
      // The earlier version is included for those who are no longer its approvers.
      ...[...before.values()].filter(({ id, state, need }) => state === "pending" && seen.get(id)?.need !== need),
    ];
    return ({ viewers }) =>
      changed.length >= RECENT ||
      viewers.every((principal) => changed.some((row) => row.asker === principal.id || mayDecide(principal, row)));
  };
}
