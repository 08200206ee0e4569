import { z } from "zod";
import { Timestamp } from "../gate/results.ts";
import { jobStates } from "./states.ts";

const state = z.enum(jobStates);

export const JobView = z.object({
  id: z.string(),
  state,
  status: z
    .string()
    .describe("One sentence for a person: what it is doing, what it waits for, or why it ended and what to do next."),
  waitingFor: z.enum(["agent", "answer", "approval", "children", "connection", "pause", "remote"]).optional(),
  agent: z.string(),
  asker: z.string(),
  room: z.string(),
  thread: z.int().optional(),
  event: z.int().describe("The message that asked for it."),
  parent: z.string().optional(),
  delegated: z.literal(true).optional().describe("Its parent asked it with `agents_ask`, and gets its answer."),
  createdAt: Timestamp,
  startedAt: Timestamp.optional(),
  retriedAs: z.string().optional().describe("The later attempt at the same request."),
});
export type JobView = z.infer<typeof JobView>;

export const JobDetails = JobView.extend({
  behind: z.string().optional().describe("The job that holds its lane."),
  elapsedSeconds: z.number().optional().describe("For an open job: how long ago it was asked for."),
  inDoubt: z
    .literal(true)
    .optional()
    .describe("A write was sent and its outcome is unknown, so a retry needs `confirm`."),
  resumes: z
    .enum(["steps", "answer"])
    .optional()
    .describe("What a retry would continue from: the stored steps, or an answer that was cut off."),
  alreadyRan: z.array(z.string()).optional().describe("The writes that a retry from the beginning could repeat."),
});
export type JobDetails = z.infer<typeof JobDetails>;

export const RetriedJob = JobDetails.pick({ id: true, state: true, alreadyRan: true });

const tokens = z
  .object({ input: z.number(), cachedInput: z.number(), output: z.number() })
  .describe("`input` includes `cachedInput`, which the provider read from its cache.");

export const ModelUse = z.object({
  model: z.string(),
  tokens,
  costUsd: z.number().nullable().describe("Null if the model has no price."),
  estimated: z.boolean().describe("The provider gave no usage, or has fees for it that the price leaves out."),
  prices: z.string().nullable().describe("The version of the price list that gave the cost."),
});
export type ModelUse = z.infer<typeof ModelUse>;

export const Spending = z.object({
  tokens,
  costUsd: z.number().nullable().describe("Null if a model that it used has no price."),
  accuracy: z
    .enum(["exact", "estimated", "unknown"])
    .describe("`estimated`: a provider gave no usage for a call. `unknown`: an agent spends on its own side."),
});
export type Spending = z.infer<typeof Spending>;

const OwnReceipt = JobView.extend({
  ...Spending.shape,
  finishedAt: Timestamp.nullable(),
  calls: z.array(z.object({ name: z.string(), outcome: z.string() })),
  steps: z.array(
    z.object({
      kind: z.enum(["model", "tool", "remote"]),
      name: z.string(),
      outcome: z.string(),
      at: Timestamp,
      ms: z.number().nullable(),
      summary: z.literal(true).optional(),
      allowed: z
        .object({ by: z.string(), always: z.boolean(), approval: z.string() })
        .optional()
        .describe("If it ran unasked under a standing permission: who gave that, and with which approval."),
    }),
  ),
  modelCalls: z.array(ModelUse),
  approvals: z.array(
    z.object({
      id: z.string(),
      capability: z.string(),
      state: z.string(),
      decider: z.string().nullable(),
      at: Timestamp,
      decidedAt: Timestamp.nullable(),
      expiresAt: Timestamp,
    }),
  ),
  total: Spending.describe("With all its descendants."),
});

/** A type that holds itself needs a name, or the published declarations would cut it off. */
export interface Receipt extends z.infer<typeof OwnReceipt> {
  children: Receipt[];
}
export const Receipt: z.ZodType<Receipt> = OwnReceipt.extend({
  children: z.array(z.lazy(() => Receipt)).describe("The receipts of the jobs that it started."),
});

export const PauseView = z.object({
  agent: z.string().optional(),
  room: z.string().optional(),
  everything: z.literal(true).optional(),
  by: z.string(),
  reason: z.string(),
  at: Timestamp,
});
export type PauseView = z.infer<typeof PauseView>;

export const PauseList = z.object({ pauses: z.array(PauseView) });
