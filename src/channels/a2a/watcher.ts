import { Alarm, SECOND } from "../../kernel/clock.ts";
import type { Core } from "../../kernel/gate/core.ts";
import type { JobStore } from "../../kernel/jobs/job-store.ts";
import { awaitedBy } from "../../kernel/jobs/states.ts";
import type { JobRow } from "../../kernel/store/schema/jobs.ts";
import { stateOf } from "./rows.ts";

/**
 * How often a waiting request checks again. Signals can be lost, credentials expire, and another server signals no
 * change that posts no message.
 */
const LOOK_MS = 5 * SECOND;
const AFTER_SIGNAL_MS = 50;

/** Returns a string that changes whenever the caller would see a change in the task. */
export function progressKeyOf(job: JobRow): string {
  return `${stateOf(job)} ${awaitedBy(job) === "approval"} ${job.reply}`;
}

export interface TaskWatch {
  /** Waits for a wake-up, unless one came since the last call. Returns the job if this server changed it. */
  next(): Promise<JobRow | undefined>;
  /** Chooses which of this server's changes wake the watch. Another server's changes always do. */
  wanted: (job: JobRow) => boolean;
  wake(job?: JobRow): void;
  close(): void;
}

/** Wakes the requests that are waiting for a task to change. */
export class TaskWatcher {
  readonly #byJob = new Map<string, Set<TaskWatch>>();
  readonly #alarm: Alarm;

  constructor(core: Core, jobStore: JobStore) {
    this.#alarm = new Alarm(core.clock, () => {
      for (const watches of this.#byJob.values()) for (const watch of watches) watch.wake();
      this.#wakeAllIn(LOOK_MS);
    });
    jobStore.on("change", (job) => {
      for (const watch of this.#byJob.get(job.id) ?? []) if (watch.wanted(job)) watch.wake(job);
    });
    core.store.watch("events", (remote) => remote && this.#wakeAllIn(AFTER_SIGNAL_MS));
    core.store.watch("access", () => this.#wakeAllIn(AFTER_SIGNAL_MS));
    core.config.onChange(() => this.#wakeAllIn(0));
  }

  watch(id: string, wanted: TaskWatch["wanted"]): TaskWatch {
    let woken = false;
    let changed: JobRow | undefined;
    let resume: (() => void) | undefined;
    const watches = this.#byJob.get(id) ?? new Set();
    const watch: TaskWatch = {
      wanted,
      async next() {
        if (!woken) await new Promise<void>((resolve) => (resume = resolve));
        woken = false;
        return changed;
      },
      wake(job) {
        changed = job;
        woken = true;
        resume?.();
      },
      close: () => {
        if (watches.delete(watch) && watches.size === 0) this.#byJob.delete(id);
      },
    };
    this.#byJob.set(id, watches.add(watch));
    this.#wakeAllIn(LOOK_MS);
    return watch;
  }

  close(): void {
    this.#alarm.cancel();
  }

  #wakeAllIn(ms: number): void {
    if (this.#byJob.size > 0) this.#alarm.ringWithin(ms);
  }
}
