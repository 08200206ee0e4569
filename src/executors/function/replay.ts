import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate } from "node:timers/promises";
import canonicalize from "canonicalize";
import { ASK, finalResult } from "../../features/delegation/answers.ts";
import { approvalsOfJob } from "../../kernel/approvals/rows.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { checkNesting } from "../../kernel/gate/input.ts";
import type { JobRun, MessageContent, RunResult } from "../../kernel/jobs/executor.ts";
import { LostJob } from "../../kernel/jobs/scope.ts";
import type { StoredResult } from "../../kernel/jobs/steps.ts";
import type { ApprovalRow } from "../../kernel/store/schema/approvals.ts";

interface StepRequest {
  kind: "call" | "model" | "own" | "question";
  name: string;
  input: unknown;
}

/** Runs the step through the gate under this key, or returns the approval or the question that it must wait for. */
// biome-ignore lint/suspicious/noConfusingVoidType: most steps never wait, and return nothing.
type TakeStep = (key: string) => Promise<ApprovalRow | MessageContent | undefined | void>;

const insideUserStep = new AsyncLocalStorage<Replay>();

/**
 * One run of a function. A step is known by what it asks for, and not by its place, so steps may run side by side.
 * One that cannot go on never settles, so that no `catch` in the function mistakes a wait for a failure.
 */
export class Replay {
  readonly #seen = new Map<string, number>();
  readonly #reached = new Set<string>();
  readonly #pending = new Set<Promise<unknown>>();
  readonly #approvals: ApprovalRow[] = [];
  /** The causes of this run's errors, by step key. They are for the log, and are not stored. */
  readonly #causes = new Map<string, unknown>();
  /** Only one question is put at a time. The others come up again in the next run. */
  #question: MessageContent | undefined;
  #awaitsChildren = false;
  #fault: { error: unknown } | undefined;
  #interrupt = (): void => {};
  #over = false;

  constructor(
    private readonly core: Core,
    private readonly run: JobRun,
  ) {}

  async execute(body: () => Promise<string>): Promise<RunResult> {
    const reply = body();
    await new Promise<unknown>((resolve) => {
      this.#interrupt = () => resolve(undefined);
      reply.then(resolve, resolve);
    });
    // Waits for every step that was sent, and for the steps that follow from them at once.
    while (this.#pending.size > 0) await Promise.all(this.#pending).then(() => setImmediate());
    this.#over = true;
    if (this.#fault) throw this.#fault.error;
    if (this.#approvals.length > 0) {
      await this.#refuseAskingAgain();
      return { approvals: this.#approvals };
    }
    if (this.#question) return { question: this.#question };
    return this.#awaitsChildren ? { awaitsChildren: true } : { reply: { text: await reply } };
  }

  async step<Value>(request: StepRequest, take: TakeStep): Promise<Value> {
    if (insideUserStep.getStore() === this) {
      throw new WardroomError("INVALID_INPUT", "A later run skips what is inside step(), so call the job outside it.");
    }
    const key = this.#keyOf(request);
    const { results } = this.run;
    const mayAct = (): boolean => !this.#over && !this.#fault;
    if (!results.has(key) && mayAct()) await this.#track(this.#take(request, key, take));
    let stored = results.get(key);
    if (stored && request.kind === "call" && request.name === ASK)
      stored = mayAct() ? await this.#track(this.#answerTo(key)) : undefined;
    if (!stored) return new Promise(() => this.#interrupt());
    if (stored.error)
      throw new WardroomError(stored.error.code, stored.error.message, { cause: this.#causes.get(key) });
    return JSON.parse(JSON.stringify(stored.result));
  }

  /** Keeps the run open until this work, which never rejects, has ended. */
  #track<Value>(work: Promise<Value>): Promise<Value> {
    const tracked = work.finally(() => this.#pending.delete(tracked));
    this.#pending.add(tracked);
    return tracked;
  }

  async #answerTo(key: string): Promise<StoredResult | undefined> {
    try {
      const answer = await finalResult(this.core, this.run, ASK, key);
      this.#awaitsChildren ||= !answer;
      return answer;
    } catch (error) {
      this.#fault ??= { error };
      return undefined;
    }
  }

  #keyOf(request: StepRequest): string {
    checkNesting(request.input, 0);
    const hash = this.core.audit.digest(canonicalize(request) as string);
    const repeats = this.#seen.get(hash) ?? 0;
    this.#seen.set(hash, repeats + 1);
    const key = `${hash}:${repeats}`;
    this.#reached.add(key);
    return key;
  }

  async #take({ kind, name }: StepRequest, key: string, take: TakeStep): Promise<void> {
    const { run } = this;
    try {
      if (kind === "call") await this.#refuseWritingAgain(name);
      run.signal.throwIfAborted();
      const awaited = await (kind === "own" ? insideUserStep.run(this, take, key) : take(key));
      if (awaited && "text" in awaited) this.#question ??= awaited;
      else if (awaited) this.#approvals.push(awaited);
      else if (!run.results.has(key)) throw new LostJob();
    } catch (error) {
      // An error that was stored as the step's result is thrown to the function. Any other error stops the run.
      if (run.results.has(key) && !run.signal.aborted) this.#causes.set(key, (error as Error).cause);
      else this.#fault ??= { error };
    }
  }

  /** Throws if a write's input has changed since the last run, since the write would otherwise happen twice. */
  async #refuseWritingAgain(name: string): Promise<void> {
    const skipped = (): boolean =>
      this.run.steps.some((step) => step.once && step.name === name && !this.#reached.has(step.key));
    if (!skipped()) return;
    // Stored results take no time, so by then every other branch of the function has caught up.
    await setImmediate();
    if (skipped()) throw inputChangedError(name);
  }

  /** Throws if an approved call's input has changed, since its approver would otherwise be asked without end. */
  async #refuseAskingAgain(): Promise<void> {
    if (this.run.job.controls === 0) return;
    for (const { id, state, capability, card } of await approvalsOfJob(this.core.store, this.run.job.id)) {
      const skipped = state === "approved" && !this.#approvals.some((it) => it.id === id);
      if (skipped && this.#approvals.some((it) => it.capability === capability && it.card !== card))
        throw inputChangedError(capability);
    }
  }
}

function inputChangedError(name: string): WardroomError {
  return new WardroomError(
    "CONFLICT",
    `When its function ran again, it called ${name} with another input than before. Put what varies inside step().`,
  );
}
