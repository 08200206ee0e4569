import { type Clock, every, SECOND } from "../clock.ts";
import { WardroomError } from "../errors.ts";
import { columns, query } from "../store/query.ts";
import { pauseChanged } from "../store/removals.ts";
import type { PauseRow } from "../store/schema/pauses.ts";
import type { Store } from "../store/store.ts";
import type { Reader, Tx } from "../store/transaction.ts";
import { Underway } from "../underway.ts";
import { describeRoom } from "../wording.ts";
import type { Caller } from "./caller.ts";
import type { Capability } from "./capability.ts";
import type { CatalogView } from "./views.ts";

/** How long a lost signal can leave a model call running, or a listing out of date. */
const POLL_MS = 2 * SECOND;

export type PauseKey = Pick<PauseRow, "kind" | "name">;

/** The agent and the room that a piece of work belongs to. */
export interface PauseTarget {
  agent?: string | undefined;
  room?: string | undefined;
}

const all = query((db) => db.selectFrom("pauses").selectAll().orderBy("at")).with({ cached: true });
const insert = query((db, $: PauseRow) =>
  db
    .insertInto("pauses")
    .values(columns($, "kind", "name", "by", "reason", "at"))
    .onConflict((conflict) => conflict.doNothing()),
);
const updateReason = query((db, $: Omit<PauseRow, "at">) =>
  db
    .updateTable("pauses")
    .set(columns($, "by", "reason"))
    .where("kind", "=", $.kind)
    .where("name", "=", $.name),
);
const remove = query((db, $: PauseKey) =>
  db.deleteFrom("pauses").where("kind", "=", $.kind).where("name", "=", $.name),
);

/** Thrown when nothing ran because of a pause. The job is held, and makes the same call after the pause. */
export class Paused extends WardroomError {
  constructor(pause: PauseRow) {
    super("UNAVAILABLE", describePause(pause));
  }
}

export function nameOfPause({ kind, name }: PauseKey): string {
  return { everything: "everything", agent: name, room: describeRoom(name) }[kind];
}

export function describePause(pause: PauseRow): string {
  const reason = pause.reason && ` (${pause.reason})`;
  return `${pause.by} paused ${nameOfPause(pause)}${reason}. Work goes on when an admin resumes it.`;
}

export function covers({ kind, name }: PauseKey, subject: PauseTarget): boolean {
  return kind === "everything" || subject[kind] === name;
}

export function storedPauses(reader: Reader): Promise<PauseRow[]> {
  return reader.all(all, {});
}

/**
 * Returns undefined if no pause can stop this call. People keep Wardroom's own capabilities, and the operator keeps
 * all.
 */
function subjectOf({ principal, via, job }: Caller, capability?: Capability): PauseTarget | undefined {
  if (principal.kind === "agent") return { agent: principal.id, room: job?.room };
  return principal.kind !== "operator" && (via === "model" || capability?.upstream) ? {} : undefined;
}

/**
 * Tracks what is paused. A call is checked in the commit that stores its intent, so none begins after a pause on any
 * server. The copy in memory is used only for listings and for stopping calls that are under way.
 */
export class Pauses {
  readonly #calls = new Underway<{ caller: Caller; stop(): void }>();
  #known: PauseRow[] = [];

  constructor(private readonly parts: { store: Store; clock: Clock }) {}

  /** Keeps the copy in memory up to date, until the returned function is called. */
  async follow(): Promise<() => void> {
    const { store, clock } = this.parts;
    const learn = async (): Promise<void> => this.#learn(await storedPauses(store));
    // A failure can be ignored, because no call begins while the database is down.
    const refresh = (): void => void learn().catch(() => {});
    await learn();
    const stops = [store.watch("pauses", (remote) => remote && refresh()), every(clock, POLL_MS, refresh)];
    return () => {
      for (const stop of stops) stop();
    };
  }

  async covering(reader: Reader, subject: PauseTarget): Promise<PauseRow | undefined> {
    return (await storedPauses(reader)).find((pause) => covers(pause, subject));
  }

  /** Throws Paused if a pause covers this call. */
  async check(tx: Tx, caller: Caller, capability?: Capability): Promise<void> {
    const subject = subjectOf(caller, capability);
    const pause = subject && (await this.covering(tx, subject));
    if (pause) throw new Paused(pause);
  }

  /** Calls `stop` if the caller is paused before the returned function is called. */
  watch(caller: Caller, stop: () => void): () => void {
    return this.#calls.add({ caller, stop });
  }

  /** Returns the view with each paused capability marked as unavailable, with the reason. */
  markPaused(view: CatalogView, caller: Caller): CatalogView {
    if (!this.#knownOver({ agent: caller.principal.id, room: caller.job?.room })) return view;
    const entries = view.entries.map((entry) => {
      const pause = this.#knownOver(subjectOf(caller, entry.capability));
      return pause ? { ...entry, capability: { ...entry.capability, unavailable: () => describePause(pause) } } : entry;
    });
    return { ...view, entries };
  }

  /** Stores a pause, and returns false if it existed already. Use `jobs.pause`, which also holds the affected jobs. */
  async add(tx: Tx, pause: PauseRow): Promise<boolean> {
    if ((await tx.run(insert, pause)) === 0) return false;
    await this.#changed(tx, pause, true);
    return true;
  }

  /** Gives a pause that is in force another reason, in the name of whoever gave it. */
  async explain(tx: Tx, pause: Omit<PauseRow, "at">): Promise<void> {
    await tx.run(updateReason, pause);
    await this.#changed(tx, pause, true);
  }

  async remove(tx: Tx, key: PauseKey): Promise<boolean> {
    if ((await tx.run(remove, key)) === 0) return false;
    await this.#changed(tx, key, false);
    return true;
  }

  async #changed(tx: Tx, { kind, name }: PauseKey, paused: boolean): Promise<void> {
    await pauseChanged.record(tx, { kind, name, paused });
    const pauses = await storedPauses(tx);
    tx.afterCommit(() => this.#learn(pauses));
    tx.signal("pauses");
  }

  #learn(pauses: PauseRow[]): void {
    this.#known = pauses;
    if (pauses.length === 0) return;
    for (const { caller, stop } of this.#calls.all()) if (this.#knownOver(subjectOf(caller))) stop();
  }

  #knownOver(subject: PauseTarget | undefined): PauseRow | undefined {
    return subject && this.#known.find((pause) => covers(pause, subject));
  }
}
