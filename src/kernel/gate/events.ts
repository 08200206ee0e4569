import { EventEmitter } from "node:events";
import type { ErrorCode } from "../errors.ts";
import type { JobRow } from "../store/schema/jobs.ts";
import type { JobScope, StepInfo, Usage } from "./caller.ts";

/** A call, without its input, its result or its caller. */
export interface CallEvent {
  step: StepInfo;
  job: Pick<JobScope, "id" | "root"> | undefined;
  /** Its W3C trace context, if it is traced. */
  traceparent: string | undefined;
  startedAt: number;
  endedAt: number;
  outcome: string;
  code: ErrorCode | undefined;
  usage: Usage | undefined;
}

/** The keys of `limits` that turn work away. */
export const capacityLimits = [
  "queue",
  "roomQueue",
  "callsPerMinute",
  "storedMegabytesPerDay",
  "streamsPerCaller",
  "waitingCalls",
  "megabytesInFlight",
  "jobsPerMinutePerSender",
  "jobsPerMinutePerRoom",
  "agentMentionsPerHour",
  "asksPerRequest",
  "hops",
] as const;
export type CapacityLimit = (typeof capacityLimits)[number];

/**
 * The events from which all metrics and traces are made. `call` and `job` are emitted once the end is committed.
 * `refusal` names the limit that turned work away.
 */
export class GateEvents extends EventEmitter<{ call: [CallEvent]; job: [JobRow]; refusal: [CapacityLimit] }> {
  /** Returns a step's trace context. It is set only while traces are exported. */
  trace: ((step: StepInfo, job: CallEvent["job"]) => string | undefined) | undefined;
}
