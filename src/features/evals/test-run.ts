import { BILLION } from "../../kernel/budgets/usage.ts";
import type { AgentConfig } from "../../kernel/config/agents.ts";
import { WardroomError } from "../../kernel/errors.ts";
import type { Caller, ResultOrError, StepInfo, Usage } from "../../kernel/gate/caller.ts";
import type { Core } from "../../kernel/gate/core.ts";
import { mergeProvenance, NO_PROVENANCE, type Provenance } from "../../kernel/gate/provenance.ts";
import type { Principal } from "../../kernel/identity/principals.ts";
import type { JobRun, RunScope } from "../../kernel/jobs/executor.ts";
import { jobCeiling } from "../../kernel/jobs/intake.ts";
import { type StoredResult, stepLimitMessage } from "../../kernel/jobs/steps.ts";
import type { Membership } from "../../kernel/rooms/rooms.ts";
import { newId } from "../../kernel/store/ids.ts";
import { type Footprint, NO_LOCKS } from "../../kernel/store/locks.ts";
import type { JobRow } from "../../kernel/store/schema/jobs.ts";
import type { EventRow } from "../../kernel/store/schema/rooms.ts";
import type { Tx } from "../../kernel/store/transaction.ts";

// A test gives the model loop a run that is shaped like a job's, but that lives only in memory and is in no room.

/** No room has an empty name, so a test reads no conversation and no notes. */
const NO_ROOM = "";

function notInTest(): never {
  throw new WardroomError("INTERNAL", "The agent tried something that needs a stored job, which a test does not have.");
}

/** What the gate knows of a test. It counts steps and spending as a job's scope does, and stores nothing. */
export class TestScope implements RunScope {
  readonly id: string;
  readonly root: string;
  readonly room = NO_ROOM;
  readonly thread = null;
  readonly depth = 0;
  readonly without = [];
  readonly steers = [];
  readonly results = new Map<string, StoredResult>();
  provenance = NO_PROVENANCE;
  readonly #usage: Usage[] = [];
  #steps = 0;

  constructor(
    private readonly core: Core,
    private readonly agent: string,
    readonly asker: Principal,
    readonly ceiling: JobRow["ceiling"],
  ) {
    this.id = newId("test", core.clock.now());
    this.root = this.id;
  }

  get caller(): Caller & { job: TestScope } {
    return { principal: { id: this.agent, kind: "agent", admin: false, groups: [] }, via: "job", job: this };
  }

  /** Returns what the model calls have used since this was last called. */
  takeSpending(): { tokens: { input: number; output: number }; costUsd: number | null } {
    const calls = this.#usage.splice(0);
    const sum = (key: keyof Usage): number => calls.reduce((total, usage) => total + (usage[key] ?? 0), 0);
    const costUsd = calls.some(({ cost }) => cost === null) ? null : sum("cost") / BILLION;
    return { tokens: { input: sum("input"), output: sum("output") }, costUsd };
  }

  countStep(): void {
    const { stepsPerJob } = this.core.config.current.limits;
    if (++this.#steps > stepsPerJob) throw new WardroomError("DENIED", stepLimitMessage(stepsPerJob));
  }

  async begin(tx: Tx): Promise<void> {
    this.countStep();
    await this.core.pauses.check(tx, this.caller);
  }

  async end(
    tx: Tx,
    { key }: StepInfo,
    _outcome: string,
    { result }: ResultOrError,
    _read: Provenance,
    usage?: Usage,
  ): Promise<void> {
    tx.afterCommit(() => {
      if (usage) this.#usage.push(usage);
      if (result !== undefined) this.results.set(key, { result });
    });
  }

  footprint = (): Footprint => NO_LOCKS;
  isHeld = async (): Promise<boolean> => false;
  hasAsked = async (): Promise<boolean> => false;
  approvalAhead = async (): Promise<undefined> => undefined;
  storeWith(): void {}
  suspended = notInTest;
  held = notInTest;
}

interface TestRequest {
  name: string;
  agent: AgentConfig;
  tester: Principal;
  text: string;
  signal: AbortSignal;
  /** Gets what a job would tell its room. */
  onNotice(text: string): void;
}

export function createTestRun(core: Core, request: TestRequest): JobRun & { caller: { job: TestScope } } {
  const { name, agent, tester, text, signal, onNotice } = request;
  const now = core.clock.now();
  const ceiling = jobCeiling(core.config.current, agent, "restricted");
  const scope = new TestScope(core, name, tester, ceiling);
  const provenance = JSON.stringify(NO_PROVENANCE);
  const place = { room: NO_ROOM, thread: null };
  const job = { ...place, id: scope.id, root: scope.id, agent: name, asker: tester.id, seq: 0, event: 1, depth: 0 };
  const message: EventRow = {
    ...{ ...place, id: job.event, type: "message", sender: tester.id, text, provenance, at: now },
    ...{ job: null, key: null, detail: null, revised: null },
  };
  const notice = async (_key: string, text: string): Promise<void> => onNotice(text);
  const ignore = async (): Promise<void> => {};
  return {
    job: { ...job, steers: "[]", provenance, createdAt: now, startedAt: now, retryOf: null } as JobRow,
    room: { name: NO_ROOM, agent: null, ceiling, retentionMs: null, forgot: 0 } as Membership,
    // A test leaves no transcript.
    agent: { ...agent, keepTranscripts: undefined },
    ...{ message, signal, caller: scope.caller, cleanUpCaller: scope.caller, results: scope.results },
    ...{ answer: undefined, memo: undefined, unfinished: undefined, steps: [] },
    collect(read) {
      scope.provenance = mergeProvenance(scope.provenance, read);
    },
    filesOf: async () => [],
    ...{
      reportOutage: notice,
      reportCompaction: notice,
      draft: ignore,
      showReasoning: ignore,
      progress: ignore,
      setActivity: ignore,
    },
    ...{ remember: notInTest, token: notInTest, keepWaiting: notInTest, wake: notInTest, leave: notInTest },
  };
}
