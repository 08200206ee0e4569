import { z } from "zod";
import { Timestamp } from "../../kernel/gate/results.ts";

const calls = z.array(z.object({ name: z.string(), input: z.unknown() }));

export const SentMessage = z.object({
  role: z.enum(["system", "user", "assistant", "tool"]),
  text: z.string(),
  calls: calls.optional(),
});
export type SentMessage = z.infer<typeof SentMessage>;

const withheld = z
  .enum(["readers", "notes", "approval"])
  .optional()
  .describe(
    "Why text is left out: the job had read something that you may not, or its asker's own notes, or had asked for an approval that you may not see.",
  );

export const ModelEntry = z.object({
  kind: z.literal("model"),
  model: z.string(),
  at: Timestamp,
  ms: z.number().optional().describe("Absent if the call has not ended, or was stopped."),
  summary: z.literal(true).optional().describe("The call wrote a summary, so that the job would fit the context."),
  tokens: z.object({ input: z.number(), output: z.number() }).optional(),
  costUsd: z.number().nullable().optional().describe("Null if the model has no price."),
  error: z.string().optional(),
  sent: z
    .object({
      kept: z.int().describe("How many of the previous turn's messages came first, unchanged."),
      messages: z.array(SentMessage).describe("The messages after those."),
      tools: z.array(z.string()).optional().describe("The tools that were offered, if they differ from before."),
    })
    .optional()
    .describe("Absent if it is withheld, or if the call repeats one that failed."),
  said: z.object({ text: z.string(), calls, finish: z.string() }).optional(),
  withheld,
});
export type ModelEntry = z.infer<typeof ModelEntry>;

export const ToolEntry = z.object({
  kind: z.literal("tool"),
  name: z.string(),
  at: Timestamp,
  ms: z.number(),
  outcome: z.string(),
  input: z.unknown().optional(),
  result: z.string().optional().describe("The whole result. The next request shows how much of it the model was sent."),
  withheld,
});
export type ToolEntry = z.infer<typeof ToolEntry>;

export const TranscriptSummary = z.object({
  id: z.string().describe("The job's id."),
  agent: z.string(),
  room: z.string(),
  asker: z.string(),
  at: Timestamp,
  expiresAt: Timestamp,
  request: z.string().describe("The start of the message that asked."),
});
export type TranscriptSummary = z.infer<typeof TranscriptSummary>;

export const Transcript = TranscriptSummary.extend({
  sharedWith: z.array(z.string()),
  sharesNotes: z.boolean(),
  owners: z.array(z.string()).describe("The agent's owners."),
  isOwner: z.boolean().describe("You are one of them, and so may save it as a test case."),
  entries: z.array(z.discriminatedUnion("kind", [ModelEntry, ToolEntry])),
});
export type Transcript = z.infer<typeof Transcript>;
