import { z } from "zod";
import { Timestamp } from "../../kernel/gate/results.ts";
import { Checks, RecordedResult } from "./cases.ts";

export const SavedCase = z.object({
  id: z.string(),
  name: z.string(),
  request: z.string(),
  checks: Checks,
  results: z.array(RecordedResult).optional().describe("Only for a case that was written by hand."),
  replays: z.array(z.string()).describe("The tools for which it has results."),
  job: z.string().optional().describe("The job from whose transcript it was saved."),
  savedBy: z.string(),
  at: Timestamp,
});
export type SavedCase = z.infer<typeof SavedCase>;

export const ReplayedCall = z.object({
  name: z.string(),
  input: z.unknown(),
  outcome: z
    .enum(["replayed", "unrecorded", "refused"])
    .describe("`unrecorded`: the case has no result for this tool. `refused`: the rules or the tool's schema deny it."),
  asks: z.boolean().describe("In a job it would have needed an approval."),
});
export type ReplayedCall = z.infer<typeof ReplayedCall>;

export const CheckResult = z.object({ check: z.string(), passed: z.boolean(), reason: z.string().optional() });
export type CheckResult = z.infer<typeof CheckResult>;

export const CaseResult = z.object({
  name: z.string(),
  passed: z.boolean(),
  error: z.string().optional().describe("Why it could not be run or judged. It has then not passed."),
  answer: z.string(),
  calls: z.array(ReplayedCall),
  checks: z.array(CheckResult),
  notices: z.array(z.string()).describe("What the run had to do without."),
  tokens: z.object({ input: z.number(), output: z.number() }),
  costUsd: z.number().nullable().describe("What the agent's own model calls cost. Null if a model has no price."),
  verdictCostUsd: z.number().nullable().optional(),
  ms: z.number(),
});
export type CaseResult = z.infer<typeof CaseResult>;
