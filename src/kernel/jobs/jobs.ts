import { approvalCapabilities } from "../approvals/capabilities.ts";
import { agentNamed } from "../config/schema.ts";
import type { Caller } from "../gate/caller.ts";
import type { Capability } from "../gate/capability.ts";
import type { Core } from "../gate/core.ts";
import type { PauseTarget } from "../gate/pauses.ts";
import { withoutMessageIds } from "../gate/provenance.ts";
import type { Credential } from "../identity/identity.ts";
import { detailIn } from "../rooms/events.ts";
import type { Feed } from "../rooms/feed.ts";
import { messageChangeCapabilities } from "../rooms/message-changes.ts";
import { Presence, presenceCapabilities } from "../rooms/presence.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import type { Tx } from "../store/transaction.ts";
import { jobCapabilities } from "./capabilities.ts";
import { forgetCapability } from "./contexts.ts";
import { type Executor, Executors } from "./executor.ts";
import { checkPulledHandOff } from "./hand-off.ts";
import { Intake, jobCeiling } from "./intake.ts";
import type { CheckedJob } from "./job-run.ts";
import { JobStore } from "./job-store.ts";
import { createTextRemover, type OnMessagesRemoved, type RemoveText } from "./message-removal.ts";
import { JobDenied } from "./outcome.ts";
import { pause, pauseCapabilities } from "./pauses.ts";
import { MessagePoster, type RecheckSources, sayCapability } from "./post-message.ts";
import { jobById, openJobsFor, openJobsIn } from "./rows.ts";
import { checkJob } from "./run.ts";
import { Scope, tokenFence } from "./scope.ts";
import { awaitedBy } from "./states.ts";
import { Worker } from "./worker.ts";

export interface Jobs {
  capabilities: Capability[];
  worker: Worker;
  jobStore: JobStore;
  poster: MessagePoster;
  executors: Executors;
  presence: Presence;
  /** Returns the caller behind a job's token, for as long as the job lasts. */
  callerOf(credential: Credential): Promise<Caller | undefined>;
  /** Pauses an agent, a room or, given neither, everything. Returns false if that was paused already. */
  pause(tx: Tx, target: PauseTarget, by: string, reason: string): Promise<boolean>;
  /** Checks a job that an agent is about to pull. Returns nothing while the job must wait, or throws JobDenied. */
  checkPulled(job: JobRow): Promise<CheckedJob | undefined>;
  removeText: RemoveText;
  recheckSources: RecheckSources;
  cancelInRoom(tx: Tx, room: string, member: string, by: string): Promise<void>;
  cancelAllInRoom(tx: Tx, room: string, reason: string): Promise<void>;
  cancelAskedBy(tx: Tx, asker: string): Promise<void>;
  /** Wakes the jobs that wait for this person to connect an account. */
  resumeJobsOf(tx: Tx, person: string): Promise<void>;
}

export function createJobs(
  core: Core,
  feed: Feed,
  executorList: Executor[],
  recheckSources: RecheckSources = async (_, provenance) => withoutMessageIds(provenance),
  removalListeners: OnMessagesRemoved[] = [],
) {
  const executors = new Executors(core.config, executorList);
  const jobStore: JobStore = new JobStore(core, feed, executors, () => worker);
  const intake = new Intake(core, executors);
  const presence = new Presence(core.clock, core.bus);
  const poster = new MessagePoster(core, intake, jobStore, presence, recheckSources);
  const services = { core, feed, executors, intake, jobStore, poster, recheckSources };
  const removeText = createTextRemover(services, removalListeners);
  const worker: Worker = new Worker(services);
  const hasPresence = ({ principal, job }: Caller): boolean => !job || executors.pulling(principal.id) !== undefined;
  return {
    capabilities: [
      sayCapability(core, executors, poster),
      ...jobCapabilities(services),
      forgetCapability(core),
      ...approvalCapabilities(services),

      ...presenceCapabilities(core, feed, presence, hasPresence),
      ...messageChangeCapabilities(core, { inRoom: openJobsIn, removeText }),
      ...pauseCapabilities(services),
    ],
    pause: (...args) => pause(services, ...args),
    removeText,
    recheckSources,
    jobStore,
    poster,
    worker,
    executors,
    presence,
    async checkPulled(job) {
      const checked = await checkJob(core, job);
      if (detailIn(checked.message).deleted) throw new JobDenied("The message was deleted.");
      return (await checkPulledHandOff(services, checked)) ? checked : undefined;
    },
    async callerOf({ id: tokenId, job: id, principal }) {
      const job = id && (await jobById(core.store, id));
      const asker = job && tokenFence(job) && (await core.identity.principal(job.asker));
      const agent = agentNamed(core.config.current, principal.id);
      if (!job || !asker || !agent) return undefined;
      const ceiling = jobCeiling(core.config.current, agent, job.ceiling);
      return { principal, via: "job", job: new Scope(services, job, asker, ceiling, tokenFence, tokenId) };
    },
    async cancelInRoom(tx, room, member, by) {
      const theirs = (await openJobsIn(tx, room)).filter(({ agent, asker }) => agent === member || asker === member);
      await jobStore.cancelEach(
        tx,
        theirs,
        member === by ? `${by} left the room.` : `${by} removed ${member} from the room.`,
      );
    },
    cancelAllInRoom: async (tx, room, reason) => jobStore.cancelEach(tx, await openJobsIn(tx, room), reason),
    async resumeJobsOf(tx, person) {
      for (const job of await openJobsFor(tx, person))
        if (awaitedBy(job) === "connection") await jobStore.wake(tx, job);
    },
    cancelAskedBy: async (tx, asker) =>
      jobStore.cancelEach(tx, await openJobsFor(tx, asker), `${asker}'s account was disabled.`),
  } satisfies Jobs;
}
