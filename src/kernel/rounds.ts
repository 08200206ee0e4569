import { Alarm, MINUTE, SECOND } from "./clock.ts";
import type { Core } from "./gate/core.ts";
import type { Service } from "./service.ts";
import type { Topic } from "./store/transaction.ts";

/** A timer does not notice that the machine slept, that its clock was set, or that another server's signal was lost. */
const LONGEST_WAIT_MS = MINUTE;
const RETRY_MS = 5 * SECOND;

interface Rounds {
  /** A commit that signals one of these starts a round. */
  topics: Topic[];
  /** What the log says when a round fails. */
  failure: string;
  /** Does a bounded amount of what is due, and returns the time at which more will be. */
  round(): Promise<number | undefined>;
}

/** Runs background work that falls due at stored times, one round at a time. */
export function runInRounds(
  { store, clock, log }: Pick<Core, "store" | "clock" | "log">,
  { topics, failure, round }: Rounds,
): Required<Pick<Service, "start" | "close">> {
  let [isOpen, isQueued] = [false, false];
  let last = Promise.resolve();
  const alarm = new Alarm(clock, queue);

  function queue(): void {
    if (isQueued) return;
    isQueued = true;
    last = last.then(async () => {
      isQueued = false;
      if (!isOpen) return;
      const next = await round().catch((err) => {
        log.warn({ err }, failure);
        return clock.now() + RETRY_MS;
      });
      alarm.ringWithin(Math.min((next ?? Number.POSITIVE_INFINITY) - clock.now(), LONGEST_WAIT_MS));
    });
  }

  return {
    start() {
      isOpen = true;
      for (const topic of topics) store.watch(topic, queue);
      queue();
    },
    async close() {
      isOpen = false;
      await last;
      alarm.cancel();
    },
  };
}
