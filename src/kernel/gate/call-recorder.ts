import type { Audit, AuditEntry } from "../audit/audit.ts";
import { SUBJECT_SEPARATOR } from "../audit/search.ts";
import { asWardroomError, type ErrorCode } from "../errors.ts";
import { Outage } from "../store/driver.ts";
import { newId } from "../store/ids.ts";
import { combineFootprints, type Footprint, NO_LOCKS } from "../store/locks.ts";
import type { ApprovalLinks } from "../store/schema/audit.ts";
import type { Store } from "../store/store.ts";
import type { Tx } from "../store/transaction.ts";
import { askerOf, type Caller, type ResultOrError, type StepInfo, type Usage } from "./caller.ts";
import type { GateEvents } from "./events.ts";
import { storedPauses } from "./pauses.ts";
import { mergeProvenance, NO_PROVENANCE, type Provenance } from "./provenance.ts";

export type Stage = "intent" | "outcome";

/** Something that a caller does, as the audit and the job's steps record it. */
export interface Action {
  kind: StepInfo["kind"];
  name: string;
  /** Only a keyed hash of it is recorded. */
  input: string | Uint8Array;
  once: boolean;
  /** The audit records the first such action in an hour, and leaves out later ones that succeed. */
  ambient?: boolean | undefined;
  /** In a job: the key under which the result is stored, for a resumed job to find. */
  step?: string | undefined;
  /** Returns what a model call used, once it has ended. */
  usage?: () => Usage | undefined;
  /** In a job: returns whether only the job's end follows this result, so that one commit can store both. */
  isLast?(result: unknown): boolean;
  /** Returns what is stored with its intent, or with its outcome, touches. Undefined stands for everything. */
  footprint?(stage: Stage): Footprint | undefined;
}

const refusals: ErrorCode[] = ["DENIED", "CAPABILITY_NOT_FOUND", "RATE_LIMITED", "BUDGET_EXCEEDED"];

function outcomeOf({ result, error }: ResultOrError): string {
  if (!error) return (result as { isError?: unknown } | undefined)?.isError === true ? "error" : "ok";
  if (error.inDoubt) return "unknown";
  return refusals.includes(error.code) ? "denied" : "error";
}

/** Records one action in the audit and in its job's steps: the intent before it runs, and the outcome after. */
export class CallRecorder {
  entry: AuditEntry;
  readonly step: StepInfo;
  /** The trace context to pass to whatever the action calls, when traces are on. */
  readonly traceparent: string | undefined;
  /** The provenance of the result. */
  read: Provenance = NO_PROVENANCE;
  /** The handler's changes, which are stored only together with its result. */
  readonly changes: ((tx: Tx) => Promise<void>)[] = [];
  #repeat = false;
  #subject: string | undefined;

  constructor(
    private readonly parts: { store: Store; audit: Audit; events: GateEvents },
    private readonly caller: Caller,
    private readonly action: Action,
    private readonly now: number,
  ) {
    const { kind, name, input, once, step } = action;
    const { principal, via, job } = caller;
    const asker = job ? askerOf(caller).id : null;
    const hash = parts.audit.hashInput(input);
    const { origin } = askerOf(caller);
    this.entry = { actor: principal.id, via, asker, origin, job: job?.id ?? null, capability: name, input: hash };
    this.step = { key: step ?? (job ? newId("call", now) : ""), kind, name, once, keep: step !== undefined };
    this.traceparent = parts.events.trace?.(this.step, job);
  }

  collect(provenance: Provenance): void {
    if (this.caller.job) this.read = mergeProvenance(this.read, provenance);
  }

  /** Names whom or what the action is done to. */
  setSubject(names: string | string[] = []): void {
    this.#subject = [names].flat().join(SUBJECT_SEPARATOR);
  }

  /** Joins the action's later records to an approval and its decision. */
  link(links: ApprovalLinks): void {
    this.entry = { ...this.entry, ...links };
  }

  #withSubject(): AuditEntry {
    return this.#subject ? { ...this.entry, subject: this.#subject } : this.entry;
  }

  /** Returns the footprint of the unit that stores the intent or the outcome. */
  footprint(stage: Stage): Footprint | undefined {
    const { parts, action } = this;
    if (parts.store.dialect === "sqlite") return undefined;
    return combineFootprints(
      { locks: [], prefetch: (tx) => [parts.audit.prefetch(tx), storedPauses(tx)] },
      this.caller.job?.footprint(this.step) ?? NO_LOCKS,
      action.footprint ? action.footprint(stage) : NO_LOCKS,
    );
  }

  async begin(tx: Tx): Promise<void> {
    await this.caller.job?.begin(tx, this.step);
    const { audit } = this.parts;
    this.#repeat = !!this.action.ambient && audit.isRepeat(tx, this.entry);
    if (!this.#repeat) audit.record(tx, this.#withSubject(), "started");
  }

  async end(tx: Tx, ending: ResultOrError): Promise<void> {
    const outcome = outcomeOf(ending);
    // The name in a failed call may be nobody's, and so only the caller's text. An admin's is recorded all the same.
    const entry = ending.error && !this.caller.principal.admin ? this.entry : this.#withSubject();
    if (!this.#repeat || outcome !== "ok") this.parts.audit.record(tx, entry, outcome);
    await this.caller.job?.end(tx, this.step, outcome, ending, this.read, this.action.usage?.());
    const { events } = this.parts;
    if (events.listenerCount("call") === 0) return;
    const { step, traceparent, now: startedAt, caller, action } = this;
    const end = { endedAt: tx.now, outcome, code: ending.error?.code, usage: action.usage?.() };
    tx.afterCommit(() => events.emit("call", { step, job: caller.job, traceparent, startedAt, ...end }));
  }

  /** Runs the effect and records its outcome. Call it only after `begin` has been committed. */
  async run<T>(
    effect: () => Promise<T> | T,
    after?: (tx: Tx, ending: ResultOrError<T>) => Promise<void> | void,
  ): Promise<T> {
    let ending: ResultOrError<T>;
    try {
      ending = { result: await effect() };
    } catch (error) {
      ending = { error: asWardroomError(error) };
    }
    return this.close(ending, after);
  }

  /**
   * Records the outcome, and returns the result or throws the error. A job waits until that is stored, even through an
   * outage. A job's last outcome, and any outside a job, is stored with the next commit instead.
   */
  async close<T>(
    ending: ResultOrError<T>,
    after?: (tx: Tx, ending: ResultOrError<T>) => Promise<void> | void,
  ): Promise<T> {
    const unit = async (tx: Tx): Promise<void> => {
      await after?.(tx, ending);
      if (this.changes.length > 0 && !ending.error && ((await this.caller.job?.isHeld(tx)) ?? true))
        for (const change of this.changes) await change(tx);
      await this.end(tx, ending);
    };
    const touched = after && !this.action.footprint ? undefined : this.footprint("outcome");
    const awaited = ending.error ? !(ending.error instanceof Outage) : !this.action.isLast?.(ending.result);
    if (this.caller.job && awaited) await this.parts.store.writeWithRetry(unit, touched);
    else this.parts.store.later(unit, touched);
    if (ending.error) throw ending.error;
    return ending.result;
  }
}
