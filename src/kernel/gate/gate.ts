import { checkApproval, requiredApproval } from "../approvals/check.ts";
import type { ApprovalRequirement } from "../approvals/rows.ts";
import type { Audit } from "../audit/audit.ts";
import type { Bus } from "../bus/bus.ts";
import type { Clock } from "../clock.ts";
import type { LiveConfig } from "../config/live.ts";
import { asWardroomError, type WardroomError } from "../errors.ts";
import type { Identity } from "../identity/identity.ts";
import type { Keys } from "../identity/keys.ts";
import { NO_LOCKS } from "../store/locks.ts";
import type { ApprovalRow } from "../store/schema/approvals.ts";
import type { Store } from "../store/store.ts";
import type { Tx } from "../store/transaction.ts";
import { personalReaders } from "./audience.ts";
import { type Action, CallRecorder } from "./call-recorder.ts";
import { askerOf, type Caller, ceilingOf, isClick, provenanceOf, type ResultOrError } from "./caller.ts";
import { CallerLimits } from "./caller-limits.ts";
import type { Call, Capability, Input, Progress } from "./capability.ts";
import type { Catalog } from "./catalog.ts";
import { GateEvents } from "./events.ts";
import { FairQueue } from "./fair-queue.ts";
import { asInput } from "./input.ts";
import { readsLikeInstruction } from "./instruction-detector.ts";
import type { Pauses } from "./pauses.ts";
import { effectivePermissions, runsWithoutApproval } from "./policy.ts";
import { type Provenance, untrustedVoice, withoutMessageIds } from "./provenance.ts";
import { type CatalogOverlay, type CatalogView, CatalogViews } from "./views.ts";

export interface CallOptions {
  signal?: AbortSignal | undefined;
  progress?: ((progress: Progress) => void) | undefined;
  confirm?: Call["confirm"];
  transfer?: Call["transfer"];
  /** In a job: the key under which the result is stored. */
  step?: string;
  /** In a job: names the model turn that chose the call. The approvals of one turn share a card. */
  card?: string;
  /** In a job: what it had read when it chose this call, if that is less than it has read by now. */
  provenance?: Provenance;
  /** In a job: requests the approval that the call needs, if any, but does not run it. Its result is then undefined. */
  onlyAsk?: boolean;
  /** For a capability with a `commit` handler: runs in the same transaction, and undoes the call if it throws. */
  commitWith?(tx: Tx, result: unknown): Promise<void>;
}

/** A call either ran and has a result, or waits for an approval. */
export type Outcome = { result: unknown; approval?: never } | { approval: ApprovalRow; result?: never };

/** An action that is not a capability, such as a model call or a request to another agent. */
export interface Effect<T> extends Action {
  /** How many bytes `before` stores. They count against `limits.storedMegabytesPerDay`. */
  storedBytes?: number;
  /** Bypasses the fair queue. It is for a source that limits itself and whose order must be kept. */
  skipQueue?: boolean;
  /** Bypasses the caller's rate limit. It is for the server's own bounded work, which nobody would retry. */
  skipLimits?: boolean;
  /** Commits with the intent. If it throws, the effect does not happen. */
  before?(tx: Tx): Promise<void> | void;
  /** Takes the error that kept the intent from being stored, and returns whether to try again as the same call. */
  recover?(error: unknown): Promise<boolean>;
  /** Performs the effect. It calls `read` with the provenance of its result. */
  run(read: (provenance: Provenance) => void, traceparent: string | undefined): Promise<T>;
  /** Commits with the outcome, even if the job has ended or passed to another worker. */
  after?(tx: Tx, ending: ResultOrError<T>): Promise<void> | void;
}

export interface GateParts {
  config: LiveConfig;
  store: Store;
  bus: Bus;
  audit: Audit;
  identity: Identity;
  keys: Keys;
  catalog: Catalog;
  clock: Clock;
  pauses: Pauses;
}

/** A call whose input is valid and which the policy does not deny. */
interface CheckedCall {
  capability: Capability;
  input: Input;
  call: Call;
  recorder: CallRecorder;
  requirement: ApprovalRequirement | undefined;
  /** How many bytes the call stores. */
  bytes: number;
}

/** The one path from a caller to an effect. Every door, and every job, calls through it. */
export class Gate {
  readonly events = new GateEvents();
  readonly views: CatalogViews;
  readonly #parts: GateParts & { events: GateEvents };
  readonly #queue: FairQueue;
  readonly #limits: CallerLimits;

  constructor(parts: GateParts, overlays: CatalogOverlay[] = []) {
    this.#parts = { ...parts, events: this.events };
    this.#queue = new FairQueue(parts.store);
    this.#limits = new CallerLimits(this.#parts, this.#queue);
    this.views = new CatalogViews(parts, overlays);
  }

  /**
   * Calls a capability: finds it as the caller sees it, validates the input, applies the policy, commits the intent and
   * then runs the handler. A handler is declared with `defineCapability`, beside the code that it uses. For example, that
   * of `rooms_say` is `sayCapability` in src/kernel/jobs/post-message.ts.
   */
  async call(caller: Caller, name: string, raw: unknown, options: CallOptions = {}): Promise<Outcome> {
    const { config, identity } = this.#parts;
    const rejection = this.#limits.countCall(caller);
    if (rejection) return rejection;
    let recorder: CallRecorder | undefined;
    let checked: CheckedCall;
    try {
      const found = await this.views.find(caller, name);
      const { signal, card: turn } = options;
      const { capability, permissions } = found.bindInputs ? await found.bindInputs({ signal, turn }) : found;
      const upload = options.transfer?.upload;
      const input = capability.parse({ ...asInput(raw), ...permissions.bound }, upload);
      if (capability.check) await capability.check(input, caller);

      const json = JSON.stringify(input);
      const once = capability.effect === "write" && !capability.atomic;
      const ambient = capability.ambient && caller.via === "session";
      const footprint: Action["footprint"] = (stage) =>
        stage === "intent" && capability.commit ? capability.footprint?.(input, caller) : NO_LOCKS;
      recorder = this.#recorder(caller, {
        kind: "tool",
        name,
        input: json,
        once,
        ambient,
        step: options.step,
        footprint,
      });
      const call = this.#callOf(caller, recorder, options);
      const requirement = await requiredApproval(call, capability, permissions, input, config.current, identity);
      await capability.prepare?.(call, input);
      if (capability.subject) recorder.setSubject(await capability.subject(input, caller, this.#parts.store));

      // Admin capabilities do not count as stored bytes, so that an admin is never locked out.
      const isCounted = capability.commit && capability.access !== "admins";
      const bytes = isCounted ? Buffer.byteLength(json) + (upload?.size ?? 0) : 0;
      checked = { capability, input, call, recorder, requirement, bytes };
      // A call that requests or uses up an approval locks everything.
      const touched = requirement || options.commitWith ? undefined : recorder.footprint("intent");
      const outcome = await this.#queue.write(caller, (tx) => this.#commitIntent(tx, checked, options), touched, bytes);
      if (outcome) return outcome;
    } catch (error) {
      recorder ??= this.#recorderForUnparsed(caller, name, options.step);
      return recorder.close<never>({ error: asWardroomError(error) });
    }
    return { result: await recorder.run(() => runHandler(checked)) };
  }

  /**
   * Checks pauses, uses up or requests the approval, and records the intent, all in one transaction. A `commit` handler
   * runs in that transaction too. Returns undefined if a `run` handler must now be called.
   */
  async #commitIntent(tx: Tx, checked: CheckedCall, options: CallOptions): Promise<Outcome | undefined> {
    const { capability, input, call, recorder, requirement, bytes } = checked;
    const { caller } = call;
    const { card, onlyAsk, transfer, commitWith } = options;
    await this.#parts.pauses.check(tx, caller, capability);
    if (recorder.step.once && caller.job && !capability.ambient && !transfer?.upload) {
      const isContained = capability.contained?.(input, caller.job) === true;
      const replayed = await caller.job.replayWrite?.(tx, { step: recorder.step, input, isContained });
      if (replayed) return replayed;
    }
    const request = { caller, recorder, input, requirement, card, onlyAsk };
    const approval = await checkApproval(tx, this.#parts, this.#limits, request);
    if (approval) return { approval };
    if (onlyAsk) return { result: undefined };

    await recorder.begin(tx);
    if (!capability.commit) return undefined;
    this.#limits.countStoredBytes(tx, caller, bytes);
    const result = (await capability.commit(input, call, tx)) ?? {};
    if (commitWith) await commitWith(tx, result);
    await recorder.end(tx, { result });
    return { result };
  }

  /** Runs an effect that is not a capability, with the same limits, pauses and records as a call. */
  async perform<T>(caller: Caller, effect: Effect<T>): Promise<T> {
    const recorder = await this.begin(caller, effect);
    const run = () => effect.run((provenance) => recorder.collect(provenance), recorder.traceparent);
    return recorder.run(run, effect.after);
  }

  /** Stores the intent, which is the first half of `perform`. A job's step that outlasts one run is closed with `end`. */
  async begin(caller: Caller, effect: Omit<Effect<unknown>, "run" | "after">): Promise<CallRecorder> {
    const rejection = !effect.skipLimits && this.#limits.countCall(caller, !effect.skipQueue);
    if (rejection) return rejection;
    const recorder = this.#recorder(caller, effect);
    const touched = effect.before && !effect.footprint ? undefined : recorder.footprint("intent");
    try {
      const unit = async (tx: Tx): Promise<void> => {
        // A job's scope checks pauses itself, because a job that has ended may still stop what it began outside.
        if (!caller.job) await this.#parts.pauses.check(tx, caller);
        await recorder.begin(tx);
        this.#limits.countStoredBytes(tx, caller, effect.storedBytes ?? 0);
        await effect.before?.(tx);
      };
      for (;;) {
        try {
          await (effect.skipQueue ? this.#parts.store.write(unit, touched) : this.#queue.write(caller, unit, touched));
          return recorder;
        } catch (error) {
          if (!(await effect.recover?.(error))) throw error;
        }
      }
    } catch (error) {
      return recorder.close<never>({ error: asWardroomError(error) });
    }
  }

  /** Stores the outcome of a step that this run or an earlier one began. Returns its result or throws its error. */
  end<T>(caller: Caller, action: Action & { step: string }, ending: ResultOrError<T>): Promise<T> {
    return this.#recorder(caller, action).close(ending);
  }

  /**
   * Asks a person about something that happens outside the gate, such as a coding agent's shell command. Returns the
   * approval while it is pending, and undefined once it is granted, which uses it up. Throws DENIED if it was denied.
   */
  async requireApproval(
    caller: Caller,
    name: string,
    input: Input,
    requirement: ApprovalRequirement,
    step: string,
  ): Promise<ApprovalRow | undefined> {
    const recorder = this.#recorder(caller, { kind: "tool", name, input: JSON.stringify(input), once: false, step });
    const request = { caller, recorder, input, requirement: { ...requirement, ruleless: true } };
    try {
      return await this.#parts.store.write(async (tx) => {
        await this.#parts.pauses.check(tx, caller);
        const approval = await checkApproval(tx, this.#parts, this.#limits, request);
        if (approval) return approval;
        await recorder.begin(tx);
        await recorder.end(tx, { result: {} });
        return undefined;
      });
    } catch (error) {
      return recorder.close<never>({ error: asWardroomError(error) });
    }
  }

  /** Returns the capabilities that the caller has. It is the same object until the catalog or the configuration changes. */
  async view(caller: Caller): Promise<CatalogView> {
    return this.#parts.pauses.markPaused(await this.views.of(caller), caller);
  }

  /** Returns whether the policy would let this call run without approval. A stream checks this for what it sends. */
  allows(caller: Caller, name: string, input: Input): boolean {
    const capability = this.#parts.catalog.get(name);
    const permissions = capability && effectivePermissions(caller, capability, this.#parts.config.current);
    if (!permissions) return false;
    const bound = Object.entries(permissions.bound ?? {});
    if (bound.some(([key, value]) => key in input && input[key] !== value)) return false;
    if (isClick(caller) && permissions.inherent) return true;
    return runsWithoutApproval(caller, askerOf(caller), name, permissions, input);
  }

  /** Returns the error that the caller's next call would get for its rate, if any. It does not count as a call. */
  rateRefusal(caller: Caller): WardroomError | undefined {
    return this.#limits.rateRefusal(caller);
  }

  /** Returns the error that the caller would get for storing this many bytes, if any. It counts nothing. */
  storageRefusal(caller: Caller, bytes: number): WardroomError | undefined {
    return this.#limits.storageRefusal(caller, bytes);
  }

  #recorder(caller: Caller, action: Action): CallRecorder {
    return new CallRecorder(this.#parts, caller, action, this.#parts.clock.now());
  }

  /** A name that is not in the catalog is the caller's own text, which neither the audit nor a receipt may hold. */
  #recorderForUnparsed(caller: Caller, name: string, step: string | undefined): CallRecorder {
    const known = this.#parts.catalog.get(name) ? name : "unknown";
    return this.#recorder(caller, { kind: "tool", name: known, input: name, once: false, step });
  }

  #callOf(caller: Caller, recorder: CallRecorder, options: CallOptions): Call {
    const { signal, progress, confirm, transfer, provenance } = options;
    const config = this.#parts.config.current;
    return {
      caller,
      ceiling: ceilingOf(caller, config),
      provenance: withoutMessageIds(provenance ?? provenanceOf(caller, config)),
      read: (found) => recorder.collect(found),
      commitWithResult: (unit, storedBytes) => {
        // The commit of a result must not fail, so the limit is checked before it.
        this.#limits.requireStorage(caller, storedBytes);
        recorder.changes.push(unit, async (tx) => this.#limits.spendStorage(tx, caller, storedBytes));
      },
      signal,
      turn: options.card,
      progress,
      confirm,
      transfer,
      traceparent: recorder.traceparent,
    };
  }
}

/** Runs a `run` handler. The result's provenance is collected first, because an error can hold the source's words too. */
async function runHandler({ capability, input, call }: CheckedCall): Promise<unknown> {
  const { source, classification: level = "public" } = capability;
  if (source && call.caller.job?.without.includes(source)) {
    // A job that must do without a source can still write to it, but learns no more than whether that worked.
    const { isError = false } = ((await capability.run?.(input, call)) ?? {}) as { isError?: boolean };
    const text = `The call ${isError ? "failed" : "ran"}. Its result is withheld, because this job does without ${source}.`;
    return { content: [{ type: "text", text }], isError };
  }
  call.read({ voices: source ? [untrustedVoice(source)] : [], level });
  if (capability.personal && !capability.shareResults) {
    call.read({ voices: [], level, readers: [personalReaders(askerOf(call.caller), call.caller.principal)] });
  }
  const result = (await capability.run?.(input, call)) ?? {};
  if (source && call.caller.job && readsLikeInstruction(JSON.stringify(result))) {
    call.read({ voices: [], level, flagged: [source] });
  }
  return result;
}
